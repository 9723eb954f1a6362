"""Literal::Broadcast, built from a description: a general copy of each element, against a specialised one."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from xlalab import native
from xlalab.errors import InputError
from xlalab.measure.experiment import Call, Case
from xlalab.studies.literals import discard
from xlalab.studies.parameter import Choice, Size
from xlalab.studies.study import Study, StudyParts
from xlalab.studies.your_turn import YourTurn
from xlalab.xla.broadcast import visiting
from xlalab.xla.broadcast.rows import row_filler, strided
from xlalab.xla.core.element_types import ELEMENT_TYPES
from xlalab.xla.core.literal import Literal, allocate_like, describe, empty

_FAMILY = "BM_BroadcastVectorToMatrix"
_ELEMENTS = ("s8", "bf16", "f32", "s64", "c128")  # one of each size
_DIMENSION = {"down": 0, "across": 1}
_ROW_MAJOR = (1, 0)
_STOPS = [4**power for power in range(7)]


@dataclass(frozen=True)
class Input:
    vector: np.ndarray
    dimension: int
    shape: tuple[int, int]

    def empty_result(self) -> np.ndarray:
        return empty(self.shape, _ROW_MAJOR, self.vector.dtype)


def _case(rows: int, columns: int, element: str, vector: str) -> Case:
    name = f"{_FAMILY}/{rows}/{columns}"
    name += "" if element == "s64" else f"/element:{element}"
    name += "" if vector == "down" else f"/vector:{vector}"
    size = rows * columns * ELEMENT_TYPES[element].dtype.itemsize
    return Case(
        name,
        {"rows": rows, "columns": columns, "element": element, "vector": vector},
        family=_FAMILY,
        elements=rows * columns,
        memory=12 * size,  # a result, and the answers that are compared
        working_set=size,
    )


def _setup(rows: int, columns: int, element: str, vector: str) -> Input:
    shape, dimension = (rows, columns), _DIMENSION[vector]
    return Input(np.arange(shape[dimension]).astype(ELEMENT_TYPES[element].dtype), dimension, shape)


@functools.cache
def _allocating(fill: Any) -> Any:
    @native.kernel
    def broadcast(shape: Any, source: Any, dimensions: Any) -> None:
        result = native.stack(Literal, 1)
        allocate_like(result, shape)
        fill(result, source, dimensions)
        discard(result, shape)

    return broadcast


def _call(given: Input, kernel: Any, *args: Any) -> Call:
    shape = describe(given.empty_result(), _ROW_MAJOR)
    shape.data = None

    def answer() -> np.ndarray:
        result = given.empty_result()
        kernel(describe(result, _ROW_MAJOR), *args)
        return result.view(np.uint8)  # A copy must agree in every bit.

    return Call(kernel, (shape, *args), answer, keep=given)


def _visiting(variant: str, given: Input) -> Call:
    kernel = _allocating(visiting.filler(variant, given.vector.itemsize))
    return _call(given, kernel, describe(given.vector, (0,)), np.array([given.dimension], np.int64))


def _best(given: Input) -> Call:
    kernel = _allocating(row_filler(given.vector.itemsize))
    return _call(given, kernel, strided(given.vector), np.array([given.dimension], np.int64))


def _yours(kernel: Any, given: Input) -> Call:
    """`kernel(vector, columns)` gives the matrix whose rows each repeat one element."""
    arguments = (given.vector, given.shape[1])

    def answer() -> np.ndarray:
        result = np.asarray(kernel(*arguments))
        if (result.shape, result.dtype, result.flags.c_contiguous) != (given.shape, given.vector.dtype, True):
            raise InputError(
                f"the result is a row-major {given.vector.dtype} matrix of the shape {given.shape}"
            )
        return result.view(np.uint8)

    return Call(kernel, arguments, answer)


_VISITING = {variant: functools.partial(_visiting, variant) for variant in visiting.DESIGNS}

STUDY = Study(
    name="broadcast",
    question="What does Literal::Broadcast gain from a fixed element size? (built from a description)",
    parameters=(
        Size("rows", "rows of the result", 16, 1, 2**16, _STOPS),
        Size("columns", "columns of the result", 1024, 1, 2**16, _STOPS, (16, 4096)),
        Choice("element", "element type", "s64", _ELEMENTS),
        Choice("vector", "the way that the vector runs", "down", tuple(_DIMENSION)),
    ),
    published_cases=[
        {"rows": rows, "columns": columns} for rows, columns in ((16, 16), (16, 1024), (1024, 1024))
    ],
    case=_case,
    setup=_setup,
    variants={"old": _VISITING["old"], "new": _VISITING["new"], "best": _best},
    ablations={name: prepare for name, prepare in _VISITING.items() if name not in ("old", "new")},
    your_turn=YourTurn(_yours, {"vector": "down"}),
    parts=StudyParts(
        {
            "the call for the shape": ["shape_by_call"],
            "copying the element": ["copy_any_size", "copy_fixed_size", "memcpy"],
            "offsets from the layouts": ["linear_index", "offset_with_shortcut"],
            "the rest of the visitor": ["visit"],
            "the loop over indices": ["_for_each_index"],
        },
        {"columns": [4, 16, 64, 256, 1024]},
        ["old", "new"],
    ),
    recordings={
        "ablations": {
            "variants": list(visiting.DESIGNS),
            "grid": {"rows": [16], "columns": [1024]},
            "preset": "thorough",
        },
        "sizes": {"grid": {"rows": [1, 4, 16, 64, 256, 1024]}},
        "elements": {"variants": ["old", "new"], "grid": {"element": list(_ELEMENTS)}},
    },
)
