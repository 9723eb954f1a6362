"""Interval-coded reachability beside XLA's bit matrix and rustworkx."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import rustworkx

import xlalab
from benchmarks.components.report import Line, speedup
from xlalab import explanation, units
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.run import Run
from xlalab.results.comparison import Comparison
from xlalab.studies.catalog.reachability import on_graphs
from xlalab.xla import reachability
from xlalab.xla.reachability import Graph, families
from xlalab.xla.reachability.room import matrix_bytes
from xlalab.xla.reachability.storage import store

STUDY = xlalab.study("reachability")
PAIR = ["new", "best"]
LARGE = {"graph": ["chain", "transformer96"], "n": 32_768}
QUERIES = 65_536
PEER_QUERIES = 100
SMALL = 8192
TOO_LARGE_TO_GUESS = 32_769


def _label(row: Any) -> str:
    return f"{row.benchmark.params['graph']}, {row.benchmark.params['n']:,} nodes"


def _builds() -> Iterator[Line]:
    for row in STUDY.run(LARGE, variants=PAIR).comparisons:
        yield speedup(f"build, {_label(row)}", row, at_least=30)
    for row in STUDY.run({"graph": ["chain", "transformer2"], "n": 512}, variants=PAIR).comparisons:
        yield speedup(f"build, {_label(row)}", row)
    scattered = {"graph": ["random", "layered", "dense"], "n": [64, 8192]}
    for row in STUDY.run(scattered, variants=PAIR).comparisons:
        yield speedup(f"build, {_label(row)}", row, 1 / 1.1, "within 1.1× of new")
    chains_and_dumps = {"graph": ["chain", *families.DUMPS], "n": [512, 1024, 2048, 4096, 32_768]}
    for row in STUDY.run(chains_and_dumps, variants=["today", "best"]).comparisons:
        yield speedup(f"build against `today`, {_label(row)}", row, 2 if row.benchmark.elements >= 512 else 1)
    # A shuffled graph must be ordered first. About a large one `best` makes no guess, and tries intervals.
    graphs = {name: families.generate(name, SMALL) for name in families.GENERATED}
    unkind = {
        "shuffled random": _shuffled(graphs["random"]),
        "large random": families.generate("random", TOO_LARGE_TO_GUESS),
    }
    for row in on_graphs(unkind).run(variants=PAIR).comparisons:
        yield speedup(f"build, {_label(row)}", row, 1 / 1.1, "within 1.1× of new")
    for row in on_graphs(graphs | unkind).run(variants=["triangular", "best"]).comparisons:
        yield speedup(f"build against `triangular`, {_label(row)}", row, 1 / 1.1, "within 1.1×")


def _shuffled(graph: Graph) -> Graph:
    """The same graph with its nodes stored in a random order."""
    return Graph.from_edges(np.random.default_rng(0).permutation(len(graph))[graph.edges()], len(graph))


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
    graphs = {name: families.dump(name) for name in ("mlp", "transformer2", "transformer24")}
    graphs["shuffled transformer2"] = _shuffled(graphs["transformer2"])
    graphs |= {name: families.generate(name, n) for name, n in (("random", 2048), ("chain", SMALL))}
    variants = {variant: functools.partial(_querying, variant) for variant in PAIR}
    built = on_graphs(graphs).experiment()
    experiment = Experiment("queries", built.cases, built.setup, variants, writes_arguments=True)
    for row in Run(experiment).execute().comparisons:
        target = (1 / 1.2, "within 1.2× of a bit test") if row.benchmark.elements < SMALL else ()
        yield speedup(f"{QUERIES:,} random queries, {_label(row)}", row, *target)


def _edge_list(graph: Graph) -> list[tuple[int, ...]]:
    return list(map(tuple, graph.edges().tolist()))


def _rustworkx_graph(n: int, edges: list[tuple[int, ...]]) -> Any:
    theirs = rustworkx.PyDiGraph()
    theirs.add_nodes_from(range(n))
    theirs.add_edges_from_no_data(edges)
    return theirs


def _their_paths(graph: Graph, pairs: list[list[int]]) -> Call:
    theirs = _rustworkx_graph(len(graph), _edge_list(graph))
    return Call(lambda: [rustworkx.has_path(theirs, a, b) for a, b in pairs])


def _our_paths(graph: Graph, pairs: list[list[int]], *, at_once: bool = False) -> Call:
    def ask() -> list[bool]:
        reaches = reachability.build(graph)
        return [reaches.is_reachable(a, b) for a, b in pairs]

    def build_and_ask() -> list[bool]:
        reaches = reachability.build(graph)
        reaches.nbytes  # noqa: B018  (builds the map)
        return [reaches.is_reachable(a, b) for a, b in pairs]

    return Call(build_and_ask if at_once else ask)


def _their_ancestors(graph: Graph, node: int) -> Call:
    theirs = _rustworkx_graph(len(graph), _edge_list(graph))
    return Call(lambda: len(rustworkx.ancestors(theirs, node)))


def _our_ancestors(graph: Graph, node: int) -> Call:
    return Call(lambda: len(reachability.build(graph).ancestors(node)))


def _compare(jobs: dict[str, tuple[Any, ...]], sides: dict[str, Callable[..., Call]]) -> list[Comparison]:
    """Each job is the arguments of both sides."""
    cases = [Case(job, {"job": job}) for job in jobs]
    variants = {name: functools.partial(_spread, side) for name, side in sides.items()}
    return list(Run(Experiment("peers", cases, lambda job: jobs[job], variants)).execute().comparisons)


def _spread(side: Callable[..., Call], arguments: tuple[Any, ...]) -> Call:
    return side(*arguments)


def _telling_pairs(graph: Graph) -> dict[str, list[int]]:
    """The nearest and the farthest consumer, with a path and without, of a node a quarter of the way in."""
    source = len(graph) // 4
    later = np.arange(source + 1, len(graph))
    reached = reachability.build(graph).is_reachable(source, later)
    return {
        f"{distance}, {kind}": [source, int(targets[end])]
        for kind, targets in (("a path", later[reached]), ("no path", later[~reached]))
        for distance, end in (("near", 0), ("far", -1))
    }


def _first_answers() -> Iterator[Line]:
    """Each library has its own graph object ready, and is called from Python. Every call makes a new map."""
    graphs = {name: families.dump(name) for name in ("transformer24", "mlp")}
    paths = {
        f"first query, {name}: {kind}": (graph, [pair])
        for name, graph in graphs.items()
        for kind, pair in _telling_pairs(graph).items()
    }
    for row in _compare(paths, {"rustworkx": _their_paths, "xlalab": _our_paths}):
        yield speedup(row.benchmark.name, row, 0.5)
    sets = {
        f"first ancestor set, {name}: {kind}": (graph, node)
        for name, graph in graphs.items()
        for kind, node in (("the root's", len(graph) - 1), ("the middle's", len(graph) // 2), ("empty", 0))
    }
    for row in _compare(sets, {"rustworkx": _their_ancestors, "xlalab": _our_ancestors}):
        yield speedup(row.benchmark.name, row, 1)


def _their_graph_and_path(graph: Graph, pair: list[int], as_array: bool) -> Call:
    """Always from a list."""
    edges = _edge_list(graph)
    return Call(lambda: rustworkx.has_path(_rustworkx_graph(len(graph), edges), *pair))


def _our_graph_and_path(graph: Graph, pair: list[int], as_array: bool) -> Call:
    edges = graph.edges() if as_array else _edge_list(graph)
    return Call(lambda: reachability.build(edges, nodes=len(graph)).is_reachable(*pair))


def _from_edges() -> Iterator[Line]:
    """A search needs each node's users, which are listed when the graph is made."""
    graph = families.dump("transformer24")
    pair = _telling_pairs(graph)["far, a path"]
    jobs = {
        f"making the graph and a first query, transformer24: {given}": (graph, pair, as_array)
        for given, as_array in (("both from a list of edges", False), ("xlalab from an array", True))
    }
    sides: dict[str, Callable[..., Call]] = {
        "rustworkx": _their_graph_and_path,
        "xlalab": _our_graph_and_path,
    }
    for row in _compare(jobs, sides):
        yield speedup(row.benchmark.name, row)


def _many_answers() -> Iterator[Line]:
    """Searching first is a loss where the map gets built in the end."""
    graph = families.dump("transformer24")
    pairs = np.sort(np.random.default_rng(0).choice(len(graph), (2000, 2), replace=False)).tolist()
    jobs = {f"{count:,} single queries, transformer24": (graph, pairs[:count]) for count in (30, 300, 2000)}
    sides = {"built at once": functools.partial(_our_paths, at_once=True), "searching first": _our_paths}
    for row in _compare(jobs, sides):
        yield speedup(row.benchmark.name, row)
    jobs = {f"{PEER_QUERIES} single queries, transformer24": (graph, pairs[:PEER_QUERIES])}
    for row in _compare(jobs, {"rustworkx": _their_paths, "xlalab": _our_paths}):
        yield speedup(row.benchmark.name, row, 1, "ahead")


def measure() -> Iterator[Line]:
    yield from _builds()
    yield from _memory_and_scale()
    yield from _queries()
    yield from _first_answers()
    yield from _from_edges()
    yield from _many_answers()
