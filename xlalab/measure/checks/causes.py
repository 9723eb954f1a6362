"""How two answers differ, and the source of a `check=` that accepts them.

Each cause is a way to rewrite an answer that removes the difference, as sorting removes one of order. The
source is run on the two answers before it is offered.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from xlalab.measure.checks import answers
from xlalab.measure.checks.answers import Tolerance
from xlalab.measure.checks.libraries import as_numpy, library_of
from xlalab.measure.copies import footprint

_LARGEST = 2**26  # bytes of an answer that we are willing to sort
_MOST_PARTS = 6  # that a check names one by one
_RELATIVE = [10.0**power for power in range(-8, -2)]
_ABSOLUTE = [10.0**power for power in range(-12, -3)]

# In the order in which they are tried. `{0}` stands for an answer.
_FOR_ARRAYS = (
    ("shape", "np.ravel({0})"),
    ("order", "np.sort({0})"),
    ("order", "sorted(np.asarray({0}).tolist())"),
)
_FOR_COLLECTIONS = (("order", "sorted({0})"), ("order", "sorted({0}, key=repr)"))
_SORTED_VALUES = "dict(zip({0}, map(sorted, {0}.values())))"
_SORTED_ROWS = {
    "pandas": "{0}.sort_values(list({0}.columns), ignore_index=True)",
    "polars": "{0}.sort({0}.columns)",
    "pyarrow": "{0}.sort_by([(c, 'ascending') for c in {0}.column_names])",
}


Place = tuple[str, str]  # source for a part of each of the answers `a` and `b`


class Cause(NamedTuple):
    name: str | None  # as in the notes' codes; None if it is unknown
    check: str  # source, which may use `np`


UNKNOWN = Cause(None, "False")


def cause_of(
    a: Any,
    b: Any,
    tolerance: Tolerance,
    arguments: Sequence[Any] = (),
    places: Sequence[Place] = (("a", "b"),),
) -> Cause:
    """For two answers that differ, and the arguments that they were computed from. Only `places` count."""
    if footprint(a) > _LARGEST:
        return UNKNOWN
    with answers.quietly():
        found = _Search(a, b, tolerance).cause(places)
        if (among := _tied_among(a, b, arguments)) is None:
            return found
        # Where only some positions are picked, another input may give other ones, and not just another order.
        return Cause("ties", found.check if np.size(a) == among else UNKNOWN.check)


def same_shape_check(a: Any, b: Any) -> str:
    """All that can be asked of answers that are random."""
    test = "np.shape(a) == np.shape(b)"
    with answers.quietly():
        return f"lambda a, b: {test}" if _holds(test, a, b) else UNKNOWN.check


@dataclass(frozen=True)
class _Search:
    """Works on expressions in `a` and `b`, the whole answers."""

    a: Any
    b: Any
    tolerance: Tolerance

    def cause(self, places: Sequence[Place]) -> Cause:
        for relative in _RELATIVE:
            # A given tolerance covers integers too, but those are never off by rounding.
            looser = replace(self.tolerance, relative=relative), Tolerance.keeping(relative)
            if all(self._agree(*place, tolerance) for place in places for tolerance in looser):
                return Cause("rounding", f"{10 * relative:g}")  # with room for other inputs
        found = [self._explained(*part) for place in places for part in self._parts(*place)]
        if None in found:
            return UNKNOWN
        names = [each.name for each in found if each and each.name]
        test = " and ".join(each.check for each in found if each)
        return Cause(names[0], f"lambda a, b: {test}") if names else UNKNOWN

    def _parts(self, x: str, y: str, depth: int = 2) -> Iterator[Place]:
        """The parts of an answer that holds a few different things, such as values and vectors."""
        steps = _steps(self._value(x)) if depth else []
        if 0 < len(steps) <= _MOST_PARTS and sorted(steps) == sorted(_steps(self._value(y))):
            for step in steps:
                yield from self._parts(x + step, y + step, depth - 1)
        else:
            yield x, y

    def _explained(self, x: str, y: str) -> Cause | None:
        """Why one part differs, if it does, and a test that it passes."""
        for name, left, right in self._rewritings(x, y):
            if self._agree(left, right, self.tolerance) and (test := self._equality(left, right)):
                return Cause(name, test)
        relative = min(self.tolerance.relative_at(np.finfo(float).eps.item()), 1e-5)  # as allclose has
        for absolute in _ABSOLUTE if _holds_floats(self._value(x)) or _holds_floats(self._value(y)) else ():
            if absolute**2 > max(self.tolerance.epsilon, np.finfo(float).eps):
                break
            if self._holds(f"np.allclose({x}, {y}, rtol={relative:g}, atol={absolute:g})"):
                if library_of(self._value(x)):
                    break  # Its labels may be what differs.
                return Cause("near_zero", f"np.allclose({x}, {y}, atol={100 * absolute:g})")
        tests = [
            self._agree(*bare, self.tolerance) and self._equality(*bare) for bare in self._unlabelled(x, y)
        ]
        return Cause("labels", " and ".join(map(str, tests))) if tests and all(tests) else None

    def _unlabelled(self, x: str, y: str) -> list[Place]:
        """Two labelled values as plain arrays. A frame goes by columns, or its ids would become floats."""
        p, q = self._value(x), self._value(y)
        if not (library_of(p) or library_of(q)):
            return []
        names = _column_names(p), _column_names(q)
        if not (names[0] and names[1]) or all(_holds_floats(p[name]) for name in names[0]):
            return [(f"np.asarray({x})", f"np.asarray({y})")]
        columns = zip(*names, strict=True) if len(names[0]) == len(names[1]) else ()
        return [(f"np.asarray({x}[{i!r}])", f"np.asarray({y}[{j!r}])") for i, j in columns]

    def _rewritings(self, x: str, y: str) -> Iterator[tuple[str | None, str, str]]:
        yield None, x, y
        p, q = self._value(x), self._value(y)
        if (keyed := (_with_keys(x, p, q), _with_keys(y, q, p))) != (x, y):
            yield from ((name or "shape", left, right) for name, left, right in self._rewritings(*keyed))
            return
        if isinstance(p, Mapping) and not library_of(p):
            yield "order", _SORTED_VALUES.format(x), _SORTED_VALUES.format(y)
            return
        if library_of(p) == library_of(q) == "pandas":
            yield "order", f"{x}.sort_index()", f"{y}.sort_index()"
        if library_of(p) == library_of(q) == "xarray":
            yield "order", x, f"{y}.transpose(*{x}.dims)"
            yield "order", f"{x}.sortby(list({x}.indexes))", f"{y}.sortby(list({y}.indexes))"
        if _column_names(p) and _column_names(q):
            yield "order", x, _selected(y, q, _column_names(p))
            # Sorting drops pandas' index, which may be all that differs.
            if not all(self._agree(*bare, self.tolerance) for bare in self._unlabelled(x, y)):
                yield "order", _SORTED_ROWS[library_of(p)].format(x), _SORTED_ROWS[library_of(q)].format(y)
            return
        is_collection = all(isinstance(v, list | tuple | set | frozenset) for v in (p, q))
        # Rewriting a labelled array as a plain one would hide that its labels are what differs.
        if not self._agree(f"np.asarray({x})", f"np.asarray({y})", self.tolerance):
            for name, form in (*_FOR_COLLECTIONS * is_collection, *_FOR_ARRAYS):
                yield name, form.format(x), form.format(y)
            if _turns_whole_vectors(p, q):
                yield "signs", f"np.abs({x})", f"np.abs({y})"

    def _equality(self, x: str, y: str) -> str | None:
        """Floats are never asked to be equal, since they may be so on this input alone."""
        value = self._value(x)
        if names := _column_names(value):
            floats = [name for name in names if _holds_floats(value[name])]
            close = f"np.allclose(x[c], y[c], equal_nan=True) if c in {floats!r} else " * bool(floats)
            columns = f"for x, y in [({x}, {y})] for c in {names!r}"
            tests = [f"all({close}np.array_equal(x[c], y[c]) {columns})", f"{x}.equals({y})"]
        elif _holds_floats(value):
            tests = [
                f"np.allclose({x}, {y}{more})" for more in ("", ", equal_nan=True", ", 1e-3, 1e-5, True")
            ]
        else:
            tests = [f"np.array_equal({x}, {y})"] if hasattr(value, "__array__") else [f"{x} == {y}"]
            tests.append(f"np.array_equal({x}, {y})")
        test = next(filter(self._holds, tests), None)
        if test and x.endswith(".sort_index()"):
            return f"{x}.index.equals({y}.index) and {test}"
        return test

    def _agree(self, x: str, y: str, tolerance: Tolerance) -> bool:
        try:
            return answers.difference(self._value(x), self._value(y), tolerance) is None
        except Exception:
            return False

    def _holds(self, test: str) -> bool:
        return _holds(test, self.a, self.b)

    def _value(self, expression: str) -> Any:
        return _evaluated(expression, self.a, self.b)


def _evaluated(expression: str, a: Any, b: Any) -> Any:
    return eval(expression, {"np": np, "a": a, "b": b})


def _holds(test: str, a: Any, b: Any) -> bool:
    try:
        return bool(_evaluated(test, a, b))
    except Exception:
        return False


def _steps(value: Any) -> list[str]:
    """How each part of a small structure is reached. A list of numbers is one part."""
    if isinstance(value, Mapping) and not library_of(value):
        return [f"[{key!r}]" for key in value] if all(type(key) in (str, int) for key in value) else []
    if dataclasses.is_dataclass(value):
        return [f".{each.name}" for each in dataclasses.fields(value) if each.compare]
    if isinstance(value, tuple) or (isinstance(value, list) and value and hasattr(value[0], "shape")):
        return [f"[{i}]" for i in range(min(len(value), _MOST_PARTS + 1))]
    return []


def _column_names(value: Any) -> list[Any]:
    """Empty for what is no frame, or has names that cannot be written as source."""
    if library_of(value) not in _SORTED_ROWS or len(getattr(value, "shape", ())) != 2:
        return []
    names = list(value.column_names if library_of(value) == "pyarrow" else value.columns)
    return names if all(type(name) in (str, int) for name in names) else []


def _with_keys(expression: str, value: Any, other: Any) -> str:
    """What pandas keeps in its index, as after grouping, the other may keep in columns."""
    if library_of(value) != "pandas" or not hasattr(value, "reset_index"):
        return expression
    are_columns = set(value.index.names) <= set(_column_names(other)) - set(_column_names(value))
    return f"{expression}.reset_index()" if are_columns else expression


def _selected(expression: str, frame: Any, names: list[Any]) -> str:
    if sorted(map(repr, names)) != sorted(map(repr, _column_names(frame))):
        return expression
    return f"{expression}[{names!r}]" if library_of(frame) == "pandas" else f"{expression}.select({names!r})"


def _holds_floats(value: Any) -> bool:
    try:
        return bool(answers.epsilon_of(np.asarray(as_numpy(value)).dtype))
    except Exception:
        return False


def _turns_whole_vectors(a: Any, b: Any) -> bool:
    """Whether signs change only by whole rows or columns, as a decomposition leaves them open."""
    if not (_holds_floats(a) and _holds_floats(b) and np.shape(a) == np.shape(b) != ()):
        return False
    product = np.asarray(a) * np.conj(np.asarray(b))
    unit = np.abs(product).max(initial=0) * answers.epsilon_of(product.dtype)
    kept, turned = product.real > unit, product.real < -unit
    return any(not np.any(kept.any(axis) & turned.any(axis)) for axis in range(-min(product.ndim, 2), 0))


def _tied_among(a: Any, b: Any, arguments: Sequence[Any]) -> int | None:
    """If the answers are positions in an argument, where it holds the same values: that argument's size."""
    for argument in arguments:
        with contextlib.suppress(Exception):
            if footprint(argument) > _LARGEST:
                continue
            i, j, values = np.asarray(a), np.asarray(b), np.asarray(argument)
            if i.shape != j.shape or not {i.dtype.kind, j.dtype.kind} <= {"i", "u"} or np.array_equal(i, j):
                return None
            if i.ndim == values.ndim > 1 or i.ndim == values.ndim - 1 > 0:
                i, j = (k.reshape(*values.shape[:-1], -1) for k in (i, j))
                picked = np.take_along_axis(values, i, -1), np.take_along_axis(values, j, -1)
            else:
                picked = values.flat[i], values.flat[j]
            # In an input of one value, any two numbers would pass for ties.
            if min(i.min(), j.min()) >= 0 and np.array_equal(*picked) and np.any(values != values.flat[0]):
                return values.size
    return None
