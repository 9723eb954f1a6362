"""ShapeUtil::ForEach: accessor calls and a push for every child, against a loop that hoists them."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from xlalab.errors import InputError
from xlalab.measure.experiment import Call, Case
from xlalab.studies.parameter import Choice, Size
from xlalab.studies.study import Study, StudyParts
from xlalab.studies.your_turn import YourTurn
from xlalab.xla import shapes
from xlalab.xla.core.variants import VARIANTS
from xlalab.xla.shapes import Shape, flat, kernels
from xlalab.xla.shapes.shape import nested_size

_VISITORS = {"count": kernels.count, "checksum": kernels.checksum}
_VISITOR = Choice("visitor", "what is done at each subshape", "count", list(_VISITORS))
_BYTES_PER_SUBSHAPE = 600  # both layouts, and the Python lists that they are built from
_CACHE_LINE = 64  # a walk touches one of the five in each record

Input = tuple[Shape, str]


def _case(label: str, subshapes: int, params: Mapping[str, Any]) -> Case:
    family = f"BM_Shape{params['visitor'].title()}"
    return Case(
        f"{family}/{label}",
        params,
        family=family,
        elements=subshapes,
        memory=subshapes * _BYTES_PER_SUBSHAPE,
        working_set=subshapes * _CACHE_LINE,
    )


def case(depth: int, fan_out: int, visitor: str) -> Case:
    params = {"depth": depth, "fan_out": fan_out, "visitor": visitor}
    return _case(f"{depth}/{fan_out}", nested_size(depth, fan_out), params)


def setup(depth: int, fan_out: int, visitor: str) -> Input:
    return shapes.nested(depth, fan_out), visitor


def _walk(variant: str, given: Input) -> Call:
    shape, visitor = given
    laid_out = kernels.lay_out(shape, variant)
    return Call(kernels.total(variant, _VISITORS[visitor]), (laid_out.root,), keep=laid_out)


def _stored_count(given: Input) -> Call:
    shape, visitor = given
    if visitor != "count":
        raise InputError("stored-count runs no visitor, so it goes with visitor=count alone")
    laid_out = flat.lay_out(shape)
    return Call(flat.stored_count, (laid_out.root,), keep=laid_out)


def _yours(kernel: Any, given: Input) -> Call:
    """`kernel(type_codes, child_counts)`, on the subshapes in pre-order, gives what `checksum` adds up."""
    nodes = flat.lay_out(given[0]).storage[0]
    return Call(kernel, (nodes["type_code"].astype("int64"), nodes["child_count"].astype("int64")))


_PUBLISHED = [(0, 0), (2, 8), (4, 8), (1, 1000)]

STUDY = Study(
    name="shapes",
    question="Does hoisting accessors and index pushes out of the loop speed up a walk over nested tuples?",
    parameters=[
        Size("depth", "tuples within tuples", 2, 0, shapes.MAX_NESTING, range(7), sweep=(1, 4)),
        Size("fan_out", "elements of each tuple", 8, 0, 10_000_000, (1, 2, 4, 8, 16, 32, 100, 1000)),
        _VISITOR,
    ],
    published_cases=[{"depth": depth, "fan_out": fan_out} for depth, fan_out in _PUBLISHED],
    case=case,
    setup=setup,
    variants={name: functools.partial(_walk, name) for name in VARIANTS},
    ablations={name: functools.partial(_walk, name) for name in kernels.ABLATIONS}
    | {"stored-count": _stored_count},
    saving_work=["stored-count"],
    your_turn=YourTurn(_yours, {"visitor": "checksum"}),
    parts=StudyParts(
        {
            "accessors": ["accessor", "as_tuple", "tuple_element_count", "tuple_shape"],
            "the index": ["push", "pop", "increment_last"],
            "the walk and its visitor": ["walk"],
        },
        {"depth": [1, 2, 3, 4, 5]},
        ["old", "new"],
    ),
    recordings={
        "widths": {"grid": {"depth": [1], "fan_out": [2, 8, 32, 128, 512, 2048]}},
        "depths": {"grid": {"depth": [2, 3, 4, 5, 6], "fan_out": [8]}},
        "ablations": {
            "variants": [
                "old",
                "A-hoist-access",
                "B-hoist-push",
                "C-no-status",
                "new",
                "A+B+C",
                "old-inlined",
            ],
            "grid": {"depth": [2, 4], "fan_out": [8]},
        },
        "best": {
            "variants": ["new", "best"],
            "grid": {"depth": [2, 4], "fan_out": [8], "visitor": ["count", "checksum"]},
        },
        "stored": {"variants": ["best", "stored-count"], "grid": {"depth": [2, 4], "fan_out": [8]}},
    },
)


def on_shapes(given: Mapping[str, Shape | str] | Iterable[Shape | str] | Shape | str) -> Study:
    """This study on your own shapes, or their text. Its parameters are `shape`, by name, and `visitor`."""
    if isinstance(given, Shape | str) or not isinstance(given, Iterable):
        given = [given]
    pairs = given.items() if isinstance(given, Mapping) else ((f"shape{i}", s) for i, s in enumerate(given))
    named = {str(name): s if isinstance(s, Shape) else shapes.parse(s) for name, s in pairs}
    if not named:
        raise InputError("there are no shapes to walk; give at least one")

    def own_case(shape: str, visitor: str) -> Case:
        return _case(shape, shapes.subshape_count(named[shape]), {"shape": shape, "visitor": visitor})

    return dataclasses.replace(
        STUDY,
        parameters=[Choice("shape", "which of your shapes", next(iter(named)), list(named)), _VISITOR],
        published_cases=[{"shape": name} for name in named],
        case=own_case,
        setup=lambda shape, visitor: (named[shape], visitor),
        identity={name: f"{shapes.subshape_count(each)} subshapes" for name, each in named.items()},
        recordings={},
    )
