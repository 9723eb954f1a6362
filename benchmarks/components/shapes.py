"""The flat walk beside XLA's recursive one, jaxlib's Shape and jax.tree_util."""

import functools
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import njit

import xlalab
from benchmarks.components.report import Line, speedup
from xlalab import units
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.run import Run
from xlalab.results.comparison import Comparison
from xlalab.xla import shapes
from xlalab.xla.shapes import kernels

TARGET = 2.5
USUAL, TENFOLD = [(4, 8), (1, 1000)], [(4, 15), (1, 10_000)]
TINY = {"depth": [0, 1], "fan_out": 1, "visitor": ["count", "checksum"]}
VARIED_LEAVES = 10_000


def as_pytree(shape: shapes.Shape, leaf: Any = 0) -> Any:
    return tuple(as_pytree(child, leaf) for child in shape.children) if shape.is_tuple else leaf


def from_python(ours: Callable[..., Call], **peers: Callable[..., Call]) -> dict[str, Comparison]:
    """Our way against each peer's, all called from Python on the shape 4/8."""
    case = Case("4/8", {"depth": 4, "fan_out": 8})
    runs = {
        name: Run(Experiment("peers", [case], shapes.nested, {name: peer, "xlalab": ours})).execute()
        for name, peer in peers.items()
    }
    return {name: results.comparisons[0] for name, results in runs.items()}


@njit
def _add_leaf(subshape: Any, index: Any, total: Any) -> None:
    total[0] += 1


@njit
def _add_index(subshape: Any, index: Any, total: Any) -> None:
    for i in range(len(index)):
        total[0] += index[i]


def _compiled_walk(visitor: Any, shape: shapes.Shape) -> int:
    total = np.zeros(1, np.int64)
    shapes.for_each_subshape(shape, visitor, total, order="leaves")
    return int(total[0])


def _walking(visitor: Any) -> Callable[..., Call]:
    return lambda shape: Call(functools.partial(_compiled_walk, visitor, shape))


def _first_walk(shape: shapes.Shape) -> Call:
    children = shapes.parse(str(shape)).children  # as read from text, so that no two tuples are one object
    return Call(lambda: _compiled_walk(_add_index, shapes.tuple_of(children)))


def _python_walk(shape: shapes.Shape) -> Call:
    return Call(lambda: sum(sum(index) for index, _ in shapes.subshapes(shape, "leaves")))


def _jaxlib_shape(text: str) -> Any:
    from jaxlib import xla_client

    return xla_client.Shape(text)


def _jaxlib_leaves(shape: shapes.Shape) -> Call:
    theirs = _jaxlib_shape(str(shape))
    return Call(lambda: theirs.leaf_count())


def _pytree_leaves(shape: shapes.Shape) -> Call:
    from jax import tree_util

    tree = as_pytree(shape)
    return Call(lambda: len(tree_util.tree_leaves(tree)))


def _pytree_paths(shape: shapes.Shape) -> Call:
    from jax import tree_util

    tree = as_pytree(shape)
    return Call(lambda: sum(key.idx for path, _ in tree_util.tree_leaves_with_path(tree) for key in path))


def _parsing(parse: Callable[[str], Any]) -> Callable[..., Call]:
    return lambda shape: Call(parse, (str(shape),), answer=lambda: str(parse(str(shape))))


def _printing(parse: Callable[[str], Any]) -> Callable[..., Call]:
    return lambda shape: Call(functools.partial(str, parse(str(shape))))


def _printing_as_made(shape: shapes.Shape) -> Call:
    return Call(functools.partial(str, shape))


def _varied(job: Callable[..., Call]) -> Callable[..., Call]:
    """4/8 has one leaf, which we parse or print once. These are more than the parser remembers."""
    return lambda _: job(shapes.tuple_of(shapes.Shape("f32", (n, 64), (1, 0)) for n in range(VARIED_LEAVES)))


def _peers() -> Iterator[Line]:
    paths = {"jax.tree_util": _pytree_paths}
    jobs = {
        "the stored leaf count, which is not a walk": from_python(
            lambda shape: Call(shapes.leaf_count, (shape,)), jaxlib=_jaxlib_leaves
        ),
        "count the leaves, numba visitor": from_python(
            _walking(_add_leaf), **{"jaxlib": _jaxlib_leaves, "jax.tree_util": _pytree_leaves}
        ),
        "sum the leaves' indices, numba visitor": from_python(_walking(_add_index), **paths),
        "the same on a new shape, laying it out included": from_python(_first_walk, **paths),
        "the same in plain Python": from_python(_python_walk, **paths),
        "parse, all leaves alike": from_python(_parsing(shapes.parse), jaxlib=_parsing(_jaxlib_shape)),
        "print, all leaves alike": from_python(_printing(shapes.parse), jaxlib=_printing(_jaxlib_shape)),
    }
    for job, rows in jobs.items():
        for peer, row in rows.items():
            yield speedup(f"4/8 from Python against {peer}: {job}", row, at_least=1, target="ahead")
    for job, ours, theirs in (
        ("parse", _parsing(shapes.parse), _parsing),
        ("print", _printing_as_made, _printing),
    ):
        row = from_python(_varied(ours), jaxlib=_varied(theirs(_jaxlib_shape)))["jaxlib"]
        yield speedup(f"{VARIED_LEAVES:,} different leaves against jaxlib: {job}", row, 0.5)


def _memory(depth: int, fan_out: int, variant: str) -> str:
    shape = shapes.nested(depth, fan_out)
    tracemalloc.start()
    kernels.lay_out(shape, variant)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{variant} {units.size(kept)} ({units.size(peak)} at the peak of laying it out)"


def measure() -> Iterator[Line]:
    study = xlalab.study("shapes")
    for depth, fan_out in USUAL + TENFOLD:
        grid = {"depth": depth, "fan_out": fan_out, "visitor": ["count", "checksum"]}
        usual = (depth, fan_out) in USUAL
        for row in study.run(grid, variants=["new", "best"]).comparisons:
            what = f"walk, {row.benchmark.name}{'' if usual else ', ten times the size'}"
            yield speedup(what, row, TARGET if usual else None)
    for row in study.run(TINY, variants=["A+B+C", "best"]).comparisons:
        yield speedup(f"walk, {row.benchmark.name}, against `A+B+C`", row, 1 / 1.1, "within 1.1×")
    for depth, fan_out in TENFOLD:
        held = ", ".join(_memory(depth, fan_out, variant) for variant in ("best", "new"))
        yield Line(f"memory, {depth}/{fan_out}", held)
    stored = study.run({"depth": 4, "fan_out": 8}, variants=["new", "stored-count"]).comparisons[0]
    yield speedup("saved work: the stored count of 4/8, which is not a walk", stored)
    yield from _peers()
