"""XLA's shapes as immutable Python values, and how they print."""

import functools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from xlalab.errors import InputError

MAX_NESTING = 100  # tuples within tuples; the walks recurse, as XLA's do
UNBOUNDED = -1  # the size of a dimension written `?`
_INDEX_COMMENT_EVERY = 5
_ABSURD = 10**15  # subshapes; a smaller case that does not fit is skipped instead

ShapeIndex = tuple[int, ...]


@dataclass(frozen=True, slots=True, weakref_slot=True, repr=False)
class Shape:
    """An array, a tuple of shapes, a token, an opaque value or a buffer. `str()` gives XLA's text."""

    element_type: str  # "f32", "pred" and so on, or "tuple", "token", "opaque", "buffer"
    dimensions: tuple[int, ...] = ()  # of a dynamic dimension, its bound or UNBOUNDED
    minor_to_major: tuple[int, ...] | None = None  # None when no layout is given
    children: tuple["Shape", ...] = ()  # of a tuple
    dynamic_dimensions: tuple[int, ...] = ()  # the positions of the dimensions written `<=8` or `?`
    layout_details: str = ""  # what follows the layout's colon, such as "T(8,128)S(1)"
    held: "Shape | None" = None  # the array in a buffer, `b(f32[8])`
    # Of an array with fixed sizes: its text with `%s` for each. Arrays of one type and layout share it.
    _form: str = field(default="", init=False, compare=False)

    def __post_init__(self) -> None:
        # Compiled walks trust these fields, and a list would make the shape mutable.
        for name in ("dimensions", "minor_to_major", "dynamic_dimensions"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_numbers(name, given))
        object.__setattr__(self, "children", _shapes(self.children))
        if self.children and not self.is_tuple:
            raise InputError(f"only a tuple has children, not {self.element_type}")
        if self.dimensions and (not self.is_array or min(self.dimensions) < UNBOUNDED):
            raise InputError(f"{self.element_type} cannot have the dimensions {self.dimensions}")
        if not (self.is_tuple or self.held or self.dynamic_dimensions or UNBOUNDED in self.dimensions):
            form = _form_of(self.element_type, self.rank, self.minor_to_major, self.layout_details)
            object.__setattr__(self, "_form", form)

    @property
    def is_tuple(self) -> bool:
        return self.element_type == "tuple"

    @property
    def is_array(self) -> bool:
        return self.element_type not in ("tuple", "token", "opaque", "buffer")

    @property
    def rank(self) -> int:
        return len(self.dimensions)

    @property
    def element_count(self) -> int:
        """The elements of an array, with dynamic dimensions at their bounds."""
        if not self.is_array or UNBOUNDED in self.dimensions:
            raise InputError(f"{abridged(self)} has no element count: it is not an array of bounded size")
        return math.prod(self.dimensions)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<Shape {abridged(self)}>"

    def text(self, *, layout: bool = True) -> str:
        """The shape as XLA prints it, with or without layouts."""
        if self.held is not None:
            return f"b({self.held.text(layout=layout)})"
        if not self.is_tuple:
            order, details = (self.minor_to_major, self.layout_details) if layout else (None, "")
            form = _form_of(self.element_type, self.rank, order, details)
            return form % tuple(map(self._dimension_text, range(self.rank)))
        parts, last, text = [], None, ""
        for child in self.children:
            if child is not last:  # The same leaf often comes many times over.
                last = child
                text = child._form % child.dimensions if layout and child._form else child.text(layout=layout)
            parts.append(text)
        for i in range(_INDEX_COMMENT_EVERY, len(parts), _INDEX_COMMENT_EVERY):
            parts[i] = f"/*index={i}*/{parts[i]}"
        return f"({', '.join(parts)})"

    def _dimension_text(self, position: int) -> str:
        size = self.dimensions[position]
        if size == UNBOUNDED:
            return "?"
        return f"<={size}" if position in self.dynamic_dimensions else str(size)


@functools.lru_cache(maxsize=1024)
def _form_of(element_type: str, rank: int, order: ShapeIndex | None, details: str) -> str:
    """An array's text, with `%s` for each size."""
    braces = f"{{{','.join(map(str, order or ()))}{':' * bool(details)}{details}}}"
    start, end = (text.replace("%", "%%") for text in (element_type, braces * bool(order or details)))
    return f"{start}[{','.join(['%s'] * rank)}]{end}"


# A Shape whose fields can be set, which is several times as fast as getting round the frozen class.
_THAWED = {name: getattr(object, name) for name in ("__init__", "__setattr__", "__delattr__")}
_Unfrozen: Any = type("_Unfrozen", (Shape,), {"__slots__": (), **_THAWED})


def resized(like: Shape, sizes: ShapeIndex) -> Shape:
    """The same array with other fixed sizes. The constructor would take most of the parser's time."""
    shape = _Unfrozen()
    shape.element_type, shape.dimensions, shape.minor_to_major = like.element_type, sizes, like.minor_to_major
    shape.layout_details, shape._form = like.layout_details, like._form
    shape.children, shape.dynamic_dimensions, shape.held = (), (), None
    shape.__class__ = Shape
    return shape


def tuple_of(children: Iterable[Shape]) -> Shape:
    return Shape("tuple", children=_shapes(children))


def _shapes(given: Iterable[Shape]) -> tuple[Shape, ...]:
    if not hasattr(given, "__iter__"):
        raise InputError(f"a tuple is made from a list of Shapes, not from one {type(given).__name__}")
    children = tuple(given)
    for kind in set(map(type, children)):
        if not issubclass(kind, Shape):
            raise InputError(f"a tuple holds Shapes, not {kind.__name__}")
    return children


def whole_numbers(name: str, given: Iterable[int]) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise InputError(f"{name} must be a sequence of whole numbers, not {given!r:.60}") from None


def nested_size(depth: int, fan_out: int) -> int:
    """The subshapes of `nested(depth, fan_out)`, without building it."""
    subshapes = sum(fan_out**level for level in range(depth + 1))
    if subshapes > _ABSURD:
        raise InputError(
            f"depth {depth} with fan_out {fan_out:,} gives over {_ABSURD:,} subshapes; lower one"
        )
    return subshapes


def nested(depth: int, fan_out: int) -> Shape:
    """The shape of XLA's benchmarks: an array, wrapped `depth` times in a tuple of `fan_out` copies."""
    depth, fan_out = whole_numbers("(depth, fan_out)", (depth, fan_out))
    if not 0 <= depth <= MAX_NESTING or fan_out < 0:
        raise InputError(f"depth must be 0 to {MAX_NESTING} and fan-out 0 or more, not {depth} and {fan_out}")
    shape = Shape("f32", (32, 64, 128), (2, 1, 0))
    for _ in range(depth):
        shape = tuple_of([shape] * fan_out)
    return shape


def abridged(shape: Shape, width: int = 80) -> str:
    """The start of a shape's text, for messages. Quick for a shape of any size."""
    if not shape.is_tuple:
        text = str(shape)
    else:
        text = "("
        for i, child in enumerate(shape.children):
            if len(text) > width:
                break
            text += ", " * bool(i) + abridged(child, width)
        text += ")"
    return text if len(text) <= width else text[: width - len("...")] + "..."
