"""Reads shapes in XLA's text syntax."""

import functools
import re

from xlalab.errors import InputError
from xlalab.xla.shapes.shape import MAX_NESTING, UNBOUNDED, Shape, resized

_MAX_SIZE = 2**63 - 1
_GAP = r"\s*+"
# An unclosed comment is matched too, so that the text after it is read only once.
_COMMENT = re.compile(r"/(?:(\*.*?\*/|/[^\n]*+)|\*.*)", re.DOTALL)
# A layout's details may hold a physical shape, and so one more level of braces.
_ARRAY = r"\w++\[[^\[\]]*+\](?:\{(?:[^{}]++|\{[^{}]*+\})*+\})?"
_SKIP = re.compile(_GAP)
_ELEMENT = re.compile(rf"{_GAP}(?:(?P<leaf>{_ARRAY}|b\({_ARRAY}\))|(?P<empty>\({_GAP}\))|(?P<open>\())")
_LEAF = re.compile(rf"(?P<leaf>{_ARRAY})")
_LEAVES = re.compile(rf"(?:{_GAP}{_ARRAY}{_GAP},)++")  # the bulk of a wide tuple
_SEPARATOR = re.compile(rf"{_GAP}([,)])")
_ARRAY_PARTS = re.compile(r"(\w+)\[([^\]]*)\](?:\{([^:]*)(?::(.*))?\})?", re.DOTALL)
# An array with fixed sizes and no details, spelled just as it prints.
_NUMBERS = r"(?:0|[1-9][0-9]{0,17}+)(?:,(?:0|[1-9][0-9]{0,17}+))*+"
_PLAIN = re.compile(rf"(\w++)\[({_NUMBERS})\](\{{{_NUMBERS}\}})?")
_ELEMENT_TYPE = re.compile(
    r"pred|[su](?:1|2|4|8|16|32|64)|f(?:16|32|64)|bf16|c(?:64|128)|f[468]e[0-9]m[0-9][a-z0-9]*|token|opaque"
)
_DIMENSION = re.compile(rf"{_GAP}(?:\?|(?P<bounded><=)?\s*(?P<size>[0-9]{{1,19}})){_GAP}")
_EMPTY_TUPLE = Shape("tuple")


class ShapeSyntaxError(InputError):
    """Text that is not a shape. `position` is where in the text the fault lies."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


def parse(text: str) -> Shape:
    """The shape that `text` spells, such as `(f32[8,<=4]{1,0:T(8,128)}, token[])`."""
    if not isinstance(text, str):
        raise InputError(f"a shape's text must be a string, not {type(text).__name__}")
    text = without_comments(text)
    shape, end = _scan(text)
    if _skip(text, end) < len(text):
        raise _expected("nothing after the shape", text, end)
    return shape


def without_comments(text: str) -> str:
    """Text that holds no strings, with its comments blanked out. All else keeps its position."""
    return _COMMENT.sub(lambda match: " " * len(match[0]) if match[1] else match[0], text)


def _scan(text: str) -> tuple[Shape, int]:
    """The shape that the text starts with, and the position just after it."""
    position = 0
    open_tuples: list[list[Shape]] = []
    while True:
        if open_tuples and (run := _LEAVES.match(text, position)):
            open_tuples[-1] += _leaves(text, *run.span())
            position = run.end()
        element = _ELEMENT.match(text, position)
        if element is None:
            raise _expected("a shape such as f32[8,4] or (s32[], token[])", text, position)
        position = element.end()
        if element.lastgroup == "leaf":
            shape = _placed_leaf(element)
        elif len(open_tuples) == MAX_NESTING:
            raise ShapeSyntaxError(
                f"tuples nest more than {MAX_NESTING} deep", element.start(element.lastgroup or 0)
            )
        elif element.lastgroup == "empty":
            shape = _EMPTY_TUPLE
        else:
            open_tuples.append([])
            continue
        while open_tuples:
            open_tuples[-1].append(shape)
            separator = _SEPARATOR.match(text, position)
            if separator is None:
                raise _expected("',' or ')' in a tuple shape", text, position)
            position = separator.end()
            if separator[1] == ",":
                break
            shape = Shape("tuple", children=tuple(open_tuples.pop()))
        else:
            return shape, position


def _leaves(text: str, start: int, end: int) -> list[Shape]:
    try:
        return [*map(_leaf, _LEAF.findall(text, start, end))]
    except InputError:  # Read them one by one, to say where the fault lies.
        return [*map(_placed_leaf, _LEAF.finditer(text, start, end))]


def _placed_leaf(found: re.Match[str]) -> Shape:
    try:
        return _leaf(found["leaf"])
    except InputError as error:
        raise ShapeSyntaxError(f"{error}, in the shape {found['leaf'][:60]!r}", found.start("leaf")) from None


def _skip(text: str, position: int) -> int:
    gap = _SKIP.match(text, position)
    return gap.end() if gap else position


def _expected(what: str, text: str, position: int) -> ShapeSyntaxError:
    position = _skip(text, position)
    found = repr(text[position : position + 30]) if position < len(text) else "the end of the text"
    return ShapeSyntaxError(f"expected {what}, found {found}", position)


@functools.lru_cache(maxsize=4096)  # a module spells the same few shapes thousands of times
def _leaf(text: str) -> Shape:
    if plain := _PLAIN.fullmatch(text):
        element_type, sizes, layout = plain.groups("")
        dimensions = tuple(map(int, sizes.split(",")))
        return resized(_of_ones(element_type, len(dimensions), layout), dimensions)
    return Shape("buffer", held=_leaf(text[2:-1])) if text.startswith("b(") else _array(text)


@functools.lru_cache(maxsize=1024)
def _of_ones(element_type: str, rank: int, layout: str) -> Shape:
    """Checks a type and a layout once, for arrays of any sizes."""
    return _array(f"{element_type}[{','.join('1' * rank)}]{layout}")


def _array(text: str) -> Shape:
    parts = _ARRAY_PARTS.fullmatch(text)
    if parts is None:
        raise InputError("malformed layout")
    element_type, sizes, order, details = parts.groups()
    if not _ELEMENT_TYPE.fullmatch(element_type):
        raise InputError(f"unknown element type {element_type[:30]!r}")
    dimensions = [_dimension(size) for size in _items(sizes)]
    if dimensions and element_type in ("token", "opaque"):
        raise InputError(f"{element_type} takes no dimensions")
    details = (details or "").strip()
    if details.count("(") != details.count(")"):
        raise InputError("unbalanced parentheses in the layout")
    return Shape(
        element_type,
        tuple(size for size, _ in dimensions),
        # XLA prints no braces for a scalar's plain layout, so `f32[]{}` is `f32[]`.
        _permutation(order, len(dimensions))
        if order is not None and (order.strip() or dimensions or details)
        else None,
        dynamic_dimensions=tuple(i for i, (_, dynamic) in enumerate(dimensions) if dynamic),
        layout_details=details,
    )


def _items(text: str) -> list[str]:
    return text.split(",") if text.strip() else []


@functools.lru_cache(maxsize=4096)
def _dimension(text: str) -> tuple[int, bool]:
    """A dimension's size, and whether it is dynamic."""
    dimension = _DIMENSION.fullmatch(text)
    if dimension is None or int(dimension["size"] or 0) > _MAX_SIZE:
        raise InputError(f"{text.strip()[:30]!r} is not a dimension size")
    if dimension["size"] is None:
        return UNBOUNDED, True
    return int(dimension["size"]), bool(dimension["bounded"])


@functools.lru_cache(maxsize=4096)
def _permutation(text: str, rank: int) -> tuple[int, ...]:
    order = [item.strip() for item in _items(text)]
    if sorted(order) != sorted(map(str, range(rank))):
        raise InputError(f"the layout must name each of the {rank} dimensions once")
    return tuple(map(int, order))
