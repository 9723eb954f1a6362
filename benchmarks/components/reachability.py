"""Interval-coded reachability beside XLA's bit matrix, rustworkx and networkx."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import xlalab
from benchmarks.components.report import Line, speedup
from xlalab import explanation, units
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.run import Run
from xlalab.studies.catalog.reachability import on_graphs
from xlalab.xla import reachability
from xlalab.xla.reachability import Graph, families
from xlalab.xla.reachability.storage import matrix_bytes, store

STUDY = xlalab.study("reachability")
PAIR = ["new", "best"]
LARGE = {"graph": ["chain", "transformer96"], "n": 32_768}
QUERIES = 65_536
PEER_QUERIES = 100


def _label(row: Any) -> str:
    return f"{row.benchmark.params['graph']}, {row.benchmark.params['n']:,} nodes"


def _builds() -> Iterator[Line]:
    for row in STUDY.run(LARGE, variants=PAIR).comparisons:
        yield speedup(f"build, {_label(row)}", row, at_least=30)
    scattered = {"graph": ["random", "layered", "dense"], "n": [64, 2048, 8192]}
    for row in STUDY.run(scattered, variants=PAIR).comparisons:
        yield speedup(f"build, {_label(row)}", row, 1 / 1.25, "within 1.25× of new")


def _in_series(graph: Graph, copies: int) -> Graph:
    """Each copy's first node takes in the last node of the copy before."""
    firsts = np.arange(copies) * len(graph)
    links = np.column_stack([firsts[1:] - 1, firsts[1:]])
    return Graph.from_edges(
        np.vstack([links, *(graph.edges() + first for first in firsts)]), copies * len(graph)
    )


def _without_new(graphs: dict[str, Graph]) -> Experiment:
    """`best` against itself, on graphs whose bit matrix would not fit."""
    experiment = on_graphs(graphs).experiment()
    cases = [dataclasses.replace(case, memory=0) for case in experiment.cases]
    return dataclasses.replace(
        experiment, cases=cases, variants=dict.fromkeys(["best", "again"], STUDY.variants["best"])
    )


def _memory_and_scale() -> Iterator[Line]:
    huge = _without_new(
        {
            "chain": families.generate("chain", 262_144),
            "ten times the chain": families.generate("chain", 327_680),
            "ten times transformer96": _in_series(families.dump("transformer96"), 10),
        }
    )
    usual = STUDY.experiment(LARGE, PAIR)
    for case, counts in zip(usual.cases, explanation.work_sweep(usual).by_case.values(), strict=True):
        new, best = (counts[variant]["peak bytes"] for variant in PAIR)
        measured = f"{best / new:.2%}: best {units.size(best)}, new {units.size(new)}"
        what = f"peak memory, {case.params['graph']}, {case.elements:,} nodes"
        yield Line(what, measured, "at most 2% of new", best <= 0.02 * new)
    work = explanation.work_sweep(huge).by_case
    for row in Run(huge).execute().comparisons:
        peak, n = work[row.benchmark.name]["best"]["peak bytes"], row.benchmark.elements
        measured = f"{units.duration(row.base_value)} in {units.size(peak)}"
        measured += f"; new would need {units.size(matrix_bytes(n))}"
        target = ("under 64 MiB", peak < 64 * 2**20) if n == 262_144 else ()
        yield Line(f"build and peak memory, {_label(row)}", measured, *target)


def _querying(variant: str, graph: Graph) -> Call:
    storage = store(graph, variant)
    sources, targets = np.random.default_rng(0).integers(len(graph), size=(2, QUERIES), dtype=np.int32)
    arguments = (storage.struct, storage.row_of, sources, targets, np.empty(QUERIES, np.bool_))
    return Call(storage.kernels.query, arguments, lambda: storage.query(sources, targets), keep=storage)


def _queries() -> Iterator[Line]:
    points = [("mlp", 0), ("transformer2", 0), ("random", 2048), ("dense", 1024), ("transformer96", 0)]
    points += [("chain", 32_768), ("layered", 8192)]
    cases = [STUDY.case(graph=graph, n=n) for graph, n in points]
    variants = {variant: functools.partial(_querying, variant) for variant in PAIR}
    for row in (
        Run(Experiment("queries", cases, STUDY.setup, variants, writes_arguments=True)).execute().comparisons
    ):
        yield speedup(f"{QUERIES:,} random queries, {_label(row)}", row, 1 / 3, "within 3× of a bit test")


def _peer_graph(library: str, graph: Graph) -> tuple[Any, Any]:
    edges = list(map(tuple, graph.edges().tolist()))
    if library == "networkx":
        import networkx

        theirs = networkx.empty_graph(len(graph), networkx.DiGraph)
        theirs.add_edges_from(edges)
        return networkx, theirs
    import rustworkx

    theirs = rustworkx.PyDiGraph()
    theirs.add_nodes_from(range(len(graph)))
    theirs.add_edges_from_no_data(edges)
    return rustworkx, theirs


def _pairs(graph: Graph, count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(len(graph), (count, 2), replace=False)


def _their_paths(library: str, count: int, graph: Graph) -> Call:
    module, theirs = _peer_graph(library, graph)
    pairs = _pairs(graph, count).tolist()
    return Call(lambda: [module.has_path(theirs, a, b) for a, b in pairs])


def _our_paths(count: int, graph: Graph) -> Call:
    pairs = _pairs(graph, count)
    return Call(lambda: reachability.build(graph).is_reachable(*pairs.T).tolist())


def _our_single_paths(graph: Graph) -> Call:
    reaches, pairs = reachability.build(graph), _pairs(graph, PEER_QUERIES).tolist()
    return Call(lambda: [reaches.is_reachable(a, b) for a, b in pairs])


def _their_ancestors(library: str, graph: Graph) -> Call:
    module, theirs = _peer_graph(library, graph)
    return Call(lambda: len(module.ancestors(theirs, len(graph) - 1)))


def _our_ancestors(graph: Graph) -> Call:
    return Call(lambda: len(reachability.build(graph).ancestors(len(graph) - 1)))


def _peers() -> Iterator[Line]:
    """Each library starts from its own graph object, and is called from Python."""
    graph = families.dump("transformer24")
    for library in ("rustworkx", "networkx"):
        paths = functools.partial(_their_paths, library)
        jobs: dict[str, tuple[Callable[..., Call], Callable[..., Call]]] = {
            f"build, then {PEER_QUERIES} queries": (
                functools.partial(paths, PEER_QUERIES),
                functools.partial(_our_paths, PEER_QUERIES),
            ),
            f"{PEER_QUERIES} single queries of a built map": (
                functools.partial(paths, PEER_QUERIES),
                _our_single_paths,
            ),
            "build, then the root's ancestors": (
                functools.partial(_their_ancestors, library),
                _our_ancestors,
            ),
            "build, then one query": (functools.partial(paths, 1), functools.partial(_our_paths, 1)),
        }
        for job, (theirs, ours) in jobs.items():
            experiment = Experiment(
                "peers", [Case(job, {})], lambda: graph, {library: theirs, "xlalab": ours}
            )
            (row,) = Run(experiment).execute().comparisons
            yield speedup(f"transformer24 against {library}: {job}", row, 1, "ahead")


def measure() -> Iterator[Line]:
    yield from _builds()
    yield from _memory_and_scale()
    yield from _queries()
    yield from _peers()
