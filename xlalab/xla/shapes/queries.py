"""Look-ups, counts and walks on a `Shape`, in plain Python."""

import dataclasses
import functools
import numbers
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from xlalab.errors import InputError, unknown
from xlalab.xla.shapes.shape import MAX_NESTING, Shape, ShapeIndex, abridged

ORDERS = ("pre", "post", "leaves")
MAX_SUBSHAPES = 100_000_000  # of a shape that is laid out in memory

T = TypeVar("T")


def once_per_shape(function: Callable[[Shape], T]) -> Callable[[Shape], T]:
    """Keep a result for as long as its shape lives. The result must not refer to the shape."""
    results: dict[int, T] = {}  # by identity, since hashing a shape is itself a walk

    @functools.wraps(function)
    def cached(shape: Shape) -> T:
        key = id(shape)
        if key not in results:
            results.setdefault(key, function(shape))  # of two threads, the first wins
            weakref.finalize(shape, results.pop, key, None)
        return results[key]

    return cached


class Census(NamedTuple):
    subshapes: int
    leaves: int
    depth: int


@once_per_shape
def census(shape: Shape) -> Census:
    """Counts a shape, visiting a tuple that occurs many times only once."""
    return _count(shape, 0, {}) if require_shape(shape).is_tuple else Census(1, 1, 0)


def _count(shape: Shape, level: int, seen: dict[int, Census]) -> Census:
    if id(shape) not in seen and level < MAX_NESTING:
        subshapes, leaves, depth = 1, 0, 0
        for child in shape.children:
            if child.element_type != "tuple":
                subshapes, leaves = subshapes + 1, leaves + 1
            else:
                part = _count(child, level + 1, seen)
                subshapes, leaves = subshapes + part.subshapes, leaves + part.leaves
                depth = max(depth, part.depth)
        seen[id(shape)] = Census(subshapes, leaves, depth + 1)
    if level == MAX_NESTING or level + seen[id(shape)].depth > MAX_NESTING:
        raise InputError(f"tuples nest more than {MAX_NESTING} deep")
    return seen[id(shape)]


def require_shape(given: object) -> Shape:
    if not isinstance(given, Shape):
        raise InputError(f"expected a Shape, not {type(given).__name__}; shapes.parse makes one from text")
    return given


def size_to_lay_out(shape: Shape) -> int:
    """The number of subshapes, for whoever is about to store something for each."""
    size = census(shape).subshapes
    if size > MAX_SUBSHAPES:
        raise InputError(f"the shape has {size:,} subshapes; at most {MAX_SUBSHAPES:,} can be laid out")
    return size


def leaf_count(shape: Shape) -> int:
    """How many subshapes are not tuples. An empty tuple is not a leaf."""
    return census(shape).leaves


def as_index(index: Iterable[int]) -> ShapeIndex:
    entries = tuple(index) if isinstance(index, Iterable) else (None,)
    if not all(isinstance(entry, int | numbers.Integral) for entry in entries):
        raise InputError(f"a shape index is a sequence of whole numbers, such as (0, 2) or (), not {index!r}")
    return entries


def subshape(shape: Shape, index: Iterable[int]) -> Shape:
    """The subshape that `index` leads to, one tuple position at a time. `()` is the shape itself."""
    index = as_index(index)
    require_shape(shape)
    for entry in index:
        if not shape.is_tuple:
            raise InputError(f"no subshape at {index}: {abridged(shape)} is not a tuple")
        if not 0 <= entry < len(shape.children):
            raise InputError(
                f"no subshape at {index}: a tuple of {len(shape.children)} has no element {entry}"
            )
        shape = shape.children[entry]
    return shape


def index_is_valid(shape: Shape, index: Iterable[int]) -> bool:
    shape, index = require_shape(shape), as_index(index)
    try:
        subshape(shape, index)
    except InputError:
        return False
    return True


def subshapes(shape: Shape, order: str = "pre") -> Iterator[tuple[ShapeIndex, Shape]]:
    """Every subshape with its index, left to right: in "pre" or "post" order, or the "leaves" alone."""
    if order not in ORDERS:
        raise unknown("order", order, ORDERS)
    census(shape)  # refuses what would nest too deep

    def walk(node: Shape, index: ShapeIndex) -> Iterator[tuple[ShapeIndex, Shape]]:
        if order == "pre":
            yield index, node
        for position, child in enumerate(node.children):
            if child.is_tuple:
                yield from walk(child, (*index, position))
            else:
                yield (*index, position), child
        if order == "post":
            yield index, node

    return walk(shape, ()) if shape.is_tuple else iter([((), shape)])


def rewrite(shape: Shape, edit: Callable[[Shape, ShapeIndex], Shape | None], order: str = "pre") -> Shape:
    """XLA's mutable walks: a copy in which `edit(subshape, index)` replaces each subshape; None keeps it.

    In pre-order the walk goes on into the replacement, so edits steer it.
    """
    if order not in ORDERS:
        raise unknown("order", order, ORDERS)

    def edited(node: Shape, index: ShapeIndex) -> Shape:
        replacement = edit(node, index)
        return node if replacement is None else require_shape(replacement)

    def walk(node: Shape, index: ShapeIndex) -> Shape:
        if order == "leaves" and not node.is_tuple:
            return edited(node, index)
        if order == "pre":
            node = edited(node, index)
        if node.is_tuple:
            if len(index) == MAX_NESTING:
                raise InputError(f"tuples nest more than {MAX_NESTING} deep")
            children = [walk(child, (*index, position)) for position, child in enumerate(node.children)]
            node = dataclasses.replace(node, children=tuple(children))
        return edited(node, index) if order == "post" else node

    return walk(require_shape(shape), ())
