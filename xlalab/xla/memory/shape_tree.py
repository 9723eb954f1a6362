"""ShapeTree: one value for every subshape of a shape, tuples included."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from xlalab.errors import InputError, unknown
from xlalab.xla import shapes
from xlalab.xla.shapes import Shape, ShapeIndex
from xlalab.xla.shapes.queries import ORDERS, as_index, once_per_shape, size_to_lay_out
from xlalab.xla.shapes.shape import abridged
from xlalab.xla.shapes.visiting import goes_on

EMPTY_TUPLE = shapes.tuple_of(())

IndexLike = Iterable[int] | int


class ShapeTree:
    """Any Python values, by shape index: `tree[0, 2]`, and `tree[()]` for the root."""

    def __init__(self, shape: Shape = EMPTY_TUPLE, fill: Any = None) -> None:
        self._shape = shape
        self._values = [fill] * size_to_lay_out(shape)

    # Where the values are. A subclass may keep them elsewhere.

    def _number(self, index: ShapeIndex) -> int:
        children, number = _child_numbers(self._shape), 0
        for position in index:
            number = children[number][position]
        return number

    def _load(self, number: int) -> Any:
        return self._values[number]

    def _put(self, number: int, value: Any) -> None:
        self._values[number] = value

    def _copy_run(self, first: int, values: list[Any]) -> None:
        self._values[first : first + len(values)] = values

    # Look-ups

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def leaf_count(self) -> int:
        return shapes.leaf_count(self._shape)

    def __len__(self) -> int:
        return shapes.subshape_count(self._shape)

    def _locate(self, index: IndexLike) -> tuple[int, Shape]:
        index = _as_index(index)
        subshape = shapes.subshape(self._shape, index)
        return self._number(index), subshape

    def __getitem__(self, index: IndexLike) -> Any:
        return self._load(self._locate(index)[0])

    def __setitem__(self, index: IndexLike, value: Any) -> None:
        self._put(self._locate(index)[0], value)

    def __contains__(self, index: IndexLike) -> bool:
        return shapes.index_is_valid(self._shape, _as_index(index))

    def get(self, index: IndexLike, default: Any = None) -> Any:
        index = _as_index(index)
        return self[index] if index in self else default  # noqa: SIM401

    def is_leaf(self, index: IndexLike) -> bool:
        return not self._locate(index)[1].is_tuple

    # Iteration

    def __iter__(self) -> Iterator[ShapeIndex]:
        return (index for index, _ in shapes.subshapes(self._shape))

    def __reversed__(self) -> Iterator[ShapeIndex]:
        return reversed(list(self))

    def items(self, order: str = "pre") -> list[tuple[ShapeIndex, Any]]:
        """Indices and values. As in XLA, "post" is "pre" reversed, so children come right to left."""
        if order not in ORDERS:
            raise unknown("order", order, ORDERS)
        items = [
            (index, self._load(number))
            for number, (index, subshape) in enumerate(shapes.subshapes(self._shape))
            if not (order == "leaves" and subshape.is_tuple)
        ]
        return items[::-1] if order == "post" else items

    def for_each(self, visitor: Callable[[ShapeIndex, Any], Any], order: str = "pre") -> bool:
        """Call `visitor(index, value)`. If it returns False, the walk stops and returns False."""
        return all(goes_on(visitor(index, value)) for index, value in self.items(order))

    # Whole trees

    def map(self, function: Callable[[Any], Any]) -> "ShapeTree":
        return _tree_of(self._shape, map(function, self._span(0, self._shape)))

    def subtree(self, index: IndexLike) -> "ShapeTree":
        """A new tree of the values at and below `index`, whose root is that index."""
        number, subshape = self._locate(index)
        return _tree_of(subshape, self._span(number, subshape))

    def copy_subtree_from(self, other: "ShapeTree", source: IndexLike = (), target: IndexLike = ()) -> None:
        """Overwrite the subtree at `target` with that of `other` at `source`. Only layouts may differ."""
        if not isinstance(other, ShapeTree):
            raise InputError(f"expected a ShapeTree, not {type(other).__name__}")
        (start, theirs), (first, ours) = other._locate(source), self._locate(target)
        _require_compatible(ours, theirs)
        self._copy_run(first, other._span(start, theirs))

    def replace_shape(self, shape: Shape) -> None:
        """Keep the values, under a shape that differs only in its layouts."""
        _require_compatible(self._shape, shape)
        self._shape = shape

    def _span(self, first: int, subshape: Shape) -> list[Any]:
        # In pre-order a subtree is one run of nodes.
        return [self._load(number) for number in range(first, first + shapes.subshape_count(subshape))]

    def __copy__(self) -> "ShapeTree":
        return self.subtree(())

    def __eq__(self, other: object) -> bool:
        """As in XLA, indices and values count, and the shapes of the leaves do not."""
        return self.items() == other.items() if isinstance(other, ShapeTree) else NotImplemented

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} over {abridged(self._shape)}>"


def _as_index(index: Any) -> ShapeIndex:
    return as_index((index,) if hasattr(index, "__index__") and not isinstance(index, Iterable) else index)


def _tree_of(shape: Shape, values: Iterable[Any]) -> ShapeTree:
    tree = ShapeTree(shape)
    tree._values = list(values)
    return tree


@once_per_shape
def _child_numbers(shape: Shape) -> dict[int, list[int]]:
    """For each tuple's number in pre-order, those of its children."""
    table: dict[int, list[int]] = {}
    numbers = itertools.count()

    def enter(node: Shape) -> int:
        number = next(numbers)
        if node.is_tuple:
            table[number] = [enter(child) for child in node.children]
        return number

    enter(shape)
    return table


def _require_compatible(ours: Shape, theirs: Shape) -> None:
    for (index, one), (_, other) in zip(shapes.subshapes(ours), shapes.subshapes(theirs), strict=True):
        if _outline(one) != _outline(other):
            raise InputError(f"the shapes differ at {index}: {abridged(one)} against {abridged(other)}")


def _outline(shape: Shape) -> tuple[Any, ...]:
    return shape.element_type, shape.dimensions, len(shape.children), shape.held and _outline(shape.held)
