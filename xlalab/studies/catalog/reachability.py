"""HloReachabilityMap::Build with a hash table that grows, against one that is reserved."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from xlalab import native
from xlalab.errors import InputError
from xlalab.measure.experiment import Call, Case
from xlalab.studies.parameter import Choice, Size
from xlalab.studies.study import Study, StudyParts
from xlalab.studies.your_turn import YourTurn
from xlalab.xla.hlo import Computation, Module
from xlalab.xla.reachability import Graph, bit_matrix, compressed, families, row_blocks
from xlalab.xla.reachability.room import NO_LIMIT, matrix_bytes
from xlalab.xla.reachability.storage import CompressedStorage, store

_BENCHMARK = "BM_HloReachabilityBuild"
_PUBLISHED_SIZES = (1, 64, 128, 256, 512, 4096, 32768)  # 262,144 needs 8 GiB, so it runs only on request
# The table doubles when 7/8 full: these pairs lie on either side of a growth.
_AROUND_GROWTH = (112, 113, 224, 225, 448, 449, 896, 897)
_STOPS = sorted({1, 16, *(2**k for k in range(6, 19)), *(3 * 2**k for k in range(5, 14))})
_MALLOC_OVERHEAD = 16
_BYTES_PER_EDGE = 96  # at the peak, while a graph is generated and the answers are checked
_CHECKED_PAIRS = 2**16


@functools.cache
def _build_and_destroy(build: Any, destroy: Any) -> Any:
    """XLA's benchmark times both."""

    @native.kernel
    def build_and_destroy(*args: Any) -> None:
        reachability = build(*args)
        if native.is_null(reachability):
            raise MemoryError("no memory for the reachability map")
        native.barrier(reachability)
        destroy(reachability)

    return build_and_destroy


def _answers(graph: Graph, query: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """On every edge, both ways, and on every pair of a small graph or a sample of a large one's."""
    n = len(graph)
    pairs = (
        np.arange(n * n)
        if n * n <= _CHECKED_PAIRS
        else np.random.default_rng(0).integers(n * n, size=_CHECKED_PAIRS)
    )
    edges = graph.edges().T
    sources, targets = np.hstack([edges, edges[::-1], np.divmod(pairs, n)]).astype(np.int32, order="C")
    return query(sources, targets)


def _old(graph: Graph) -> Call:
    kernel = _build_and_destroy(bit_matrix.build_old, bit_matrix.destroy)
    return Call(kernel, (graph.adjacency(),), answer=lambda: _answers(graph, store(graph, "old").query))


def _new(graph: Graph) -> Call:
    kernel = _build_and_destroy(bit_matrix.build_new, bit_matrix.destroy)
    return Call(kernel, (graph.adjacency(),), answer=lambda: _answers(graph, store(graph, "new").query))


def _today(graph: Graph) -> Call:
    kernel = _build_and_destroy(row_blocks.build_today, row_blocks.destroy)
    return Call(kernel, (graph.adjacency(),), answer=lambda: _answers(graph, store(graph, "today").query))


def _best(graph: Graph) -> Call:
    return _compressed(graph, compressed.build_best)


def _triangular(graph: Graph) -> Call:
    """`best` with neither intervals nor shared words."""
    return _compressed(graph, compressed.build_triangular)


def _compressed(graph: Graph, build: Any) -> Call:
    kernel = _build_and_destroy(build, compressed.destroy)
    return Call(
        kernel,
        (graph.adjacency(), NO_LIMIT),  # The engine has checked the case's memory.
        answer=lambda: _answers(graph, CompressedStorage(graph, build).query),
    )


def _yours(kernel: Any, graph: Graph) -> Call:
    """`kernel(starts, inputs)` gives a row of 64-bit words for each node, with a bit for each ancestor."""
    arguments = (np.array(graph.starts, np.int32), np.array(graph.inputs, np.int32))

    def query(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        words = kernel(*arguments)[targets, sources // 64].astype(np.uint64)
        return (words >> (sources % 64).astype(np.uint64) & np.uint64(1)).astype(bool)

    return Call(kernel, arguments, answer=lambda: _answers(graph, query))


def _case(name: str, family: str, graph: str, n: int, edges: int) -> Case:
    # One map is alive at a time, and XLA's is the largest.
    memory = matrix_bytes(n) + n * _MALLOC_OVERHEAD + edges * _BYTES_PER_EDGE
    return Case(
        name, {"graph": graph, "n": n}, family, elements=n, memory=memory, working_set=matrix_bytes(n)
    )


def _given_case(name: str, graph: Graph) -> Case:
    return _case(f"{_BENCHMARK}/{name}", f"{_BENCHMARK}/programs", name, len(graph), len(graph.inputs))


def case(n: int, graph: str) -> Case:
    if graph in families.DUMPS:
        return _given_case(graph, families.dump(graph))
    family = _BENCHMARK if graph == "chain" else f"{_BENCHMARK}/{graph}"
    return _case(f"{family}/{n}", family, graph, n, n * families.GENERATED[graph].most_inputs)


def setup(n: int, graph: str) -> Graph:
    return families.dump(graph) if graph in families.DUMPS else families.generate(graph, n)


STUDY = Study(
    name="reachability",
    question="Does reserving the hash index speed up building a reachability map, and up to what size?",
    parameters=[
        Size("n", "instructions; a dump has its own", 512, 1, 2**20, _STOPS, sweep=(64, 4096)),
        Choice("graph", "a generated graph, or a dump", "chain", [*families.GENERATED, *families.DUMPS]),
    ],
    published_cases=[{"n": n} for n in _PUBLISHED_SIZES],
    case=case,
    setup=setup,
    variants={"old": _old, "new": _new, "today": _today, "best": _best},
    ablations={"triangular": _triangular},
    your_turn=YourTurn(_yours),
    parts=StudyParts(
        {
            "rehashing": ["resize"],
            "inserting and looking up": ["insert", "find", "reserve", "module_of"],
            "making and freeing the rows": ["allocate_rows", "index_rows", "destroy"],
            "ORing the rows": ["take_in_inputs"],
            "ordering the graph": ["post_order", "scan_channels"],
        },
        {"n": [64, 256, 1024, 4096, 8192, 16384]},
        ["old", "new"],
    ),
    recordings={
        "growth": {"variants": ["old", "new"], "grid": {"n": _AROUND_GROWTH}},
        "ablations": {
            "variants": ["today", "triangular", "best"],
            "grid": {"graph": ["chain", "random", "layered", "transformer24"], "n": [8192]},
        },
    },
)


def on_graphs(given: Mapping[str, Any] | Module | Computation | Graph) -> Study:
    """This study on your own graph, or on several by name. A module stands for its entry computation."""
    if not isinstance(given, Mapping):
        given = {getattr(given, "name", "graph"): given}
    graphs = {str(name): _as_graph(each) for name, each in given.items()}
    if not graphs or not all(graphs.values()):
        raise InputError("give at least one graph, each with at least one node")
    return dataclasses.replace(
        STUDY,
        parameters=[Choice("graph", "which of your graphs", next(iter(graphs)), list(graphs))],
        published_cases=[{"graph": name} for name in graphs],
        case=lambda graph: _given_case(graph, graphs[graph]),
        setup=lambda graph, n: graphs[graph],
        identity={name: f"{len(each)} nodes, {len(each.inputs)} edges" for name, each in graphs.items()},
        recordings={},
    )


def _as_graph(given: Any) -> Graph:
    return Graph.of(given.entry if isinstance(given, Module) else given)
