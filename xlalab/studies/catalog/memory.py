"""MaybeOwningDeviceMemory: a variant whose default is a null owner, against one whose default is borrowed."""

import functools
from typing import Any, NamedTuple

import numpy as np

from xlalab.errors import InputError
from xlalab.measure.experiment import Call, Case
from xlalab.studies.parameter import Choice, Size
from xlalab.studies.study import Study, StudyParts
from xlalab.studies.your_turn import YourTurn
from xlalab.xla import shapes
from xlalab.xla.core.variants import VARIANTS
from xlalab.xla.memory import cells, stores, trees
from xlalab.xla.shapes.shape import nested_size

_BYTES_PER_SUBSHAPE = 700  # the shape, and the tree that is checked
_BYTES_PER_NODE = 400  # a node and an entry, in vectors that double and are copied
_INDEX_ENTRY_BYTES = 8
_TREE_BYTES, _NODE_BYTES = 128, 88  # touched for each; a node with its table entry


class Trees(NamedTuple):
    shape: shapes.Shape
    size: int  # of the vector


def case(subject: str, trees: int, depth: int, fan_out: int) -> Case:
    if subject == "object":
        return Case("BM_DefaultConstructed", {"subject": subject}, family="BM_DefaultConstructed", elements=1)
    subshapes = nested_size(depth, fan_out)
    per_node = _BYTES_PER_NODE + depth * _INDEX_ENTRY_BYTES
    return Case(
        f"BM_ShapeTrees/{trees}/{depth}/{fan_out}",
        {"subject": subject, "trees": trees, "depth": depth, "fan_out": fan_out},
        family="BM_ShapeTrees",
        elements=trees * subshapes,
        memory=subshapes * (_BYTES_PER_SUBSHAPE + trees * per_node),
        working_set=trees * (_TREE_BYTES + (subshapes * _NODE_BYTES if subshapes > 1 else 0)),
    )


def setup(subject: str, trees: int = 1, depth: int = 0, fan_out: int = 0) -> Trees | None:
    return None if subject == "object" else Trees(shapes.nested(depth, fan_out), trees)


def _prepare(variant: str, given: Trees | None) -> Call:
    if given is None:
        kernel = cells.default_constructed(cells.cell_type(variant))
        return Call(kernel, answer=lambda: _contents(stores.LoneStore(variant), 0))
    kind, source, keep = stores.tree_recipe(given.shape, variant)
    answer = functools.partial(_default_contents, given.shape, variant)
    return Call(trees.vector_of_trees(kind), (source, given.size), answer, keep)


def _contents(store: stores.Store, number: int) -> tuple[int, int, int]:
    """What the variants must agree on. Ownership is left out, since the change is in its default."""
    memory = store.slot(number).memory
    return number, memory.address or 0, memory.size


def _default_contents(shape: shapes.Shape, variant: str) -> list[Any]:
    """The last node at each level of a new tree."""
    store, contents = stores.tree_store(shape, variant), []
    index: shapes.ShapeIndex = ()
    while True:
        contents.append(_contents(store, store.find(index)))
        if not shape.children:
            return contents
        shape, index = shape.children[-1], (*index, len(shape.children) - 1)


def _yours(kernel: Any, given: Trees) -> Call:
    """`kernel(trees, subshapes)` gives an array of each slot's address, size and ownership."""
    arguments = (given.size, shapes.subshape_count(given.shape))

    def answer() -> list[Any]:
        slots = np.asarray(kernel(*arguments))
        is_laid_out = (slots.shape, slots.itemsize, slots.flags.c_contiguous) == ((*arguments, 3), 8, True)
        if not is_laid_out or slots.any():
            raise InputError(
                f"default trees are an array of zeros: row-major int64, of the shape {(*arguments, 3)}"
            )
        numbers = [number for number, _, _ in _default_contents(given.shape, "best")]
        return [(number, *slots[-1, number, :2].tolist()) for number in numbers]

    return Call(kernel, arguments, answer)


_VECTORS = [1, 4, 16, 64, 256, 1024, 4096]
_INLINING = ("old-free-called", "new-free-called", "old-inlined", "new-inlined")

STUDY = Study(
    name="memory",
    question="Does the order of a std::variant's types change what a default object costs?",
    parameters=[
        Choice("subject", "a vector of ShapeTrees, or one object", "trees", ["trees", "object"]),
        Size("trees", "trees in the vector", 1, 1, 100_000_000, _VECTORS, sweep=(1, 1024)),
        Size("depth", "tuples within tuples, in each tree", 1, 0, shapes.MAX_NESTING, range(6)),
        Size("fan_out", "elements of each tuple", 8, 0, 10_000_000, (1, 2, 4, 8, 16, 32, 100, 1000)),
    ],
    published_cases=[{"subject": "object"}],
    case=case,
    setup=setup,
    variants={name: functools.partial(_prepare, name) for name in VARIANTS},
    ablations={name: functools.partial(_prepare, name) for name in (*_INLINING, "best-shared-table")},
    saving_work=["best-shared-table"],
    your_turn=YourTurn(_yours, {"subject": "trees"}),
    parts=StudyParts(
        {
            "malloc and free": ["malloc", "free"],
            "the objects' destructors": ["destroy_owner"],
            "moving nodes as the vector grows": ["grow"],
            "appending nodes": ["append"],
            "the index table": ["_enter"],
            "walking the shape": ["walk"],
        },
        {"depth": [1, 2, 3, 4]},
        ["old", "new"],
    ),
    recordings={
        "trees": {"grid": {"trees": _VECTORS[:-1]}},
        "ablations": {"variants": ["old", "new", *_INLINING], "grid": {"subject": ["object", "trees"]}},
        "best": {
            "variants": ["new", "best", "best-shared-table"],
            "grid": {"depth": [0, 1, 2, 3, 4]},
        },
    },
)
