"""Whether two answers are the same, and if not, their first difference."""

import array
import contextlib
import copy
import copyreg
import dataclasses
import functools
import itertools
import math
import numbers
import operator
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from types import NoneType, SimpleNamespace
from typing import Any

import numpy as np

from xlalab.errors import one_line
from xlalab.jit.decorated import instance_fields
from xlalab.measure.checks.libraries import BLOCK, Pair, as_numpy, float_types, library_of, library_parts
from xlalab.measure.shipping.fingerprint import attributes

_SHOWN = 60
_SCALARS = frozenset({int, float, str, bool, bytes, range, NoneType})
_IMMUTABLE_TYPE = 1 << 8  # CPython's flag, which no class statement sets
_DIGITS_KEPT = 0.6  # Summing in another order keeps well over half of the digits.


class IncomparableError(Exception):
    """We cannot tell whether the values are equal. The message names their type."""


@dataclass(frozen=True)
class Tolerance:
    relative: float | None = None  # None allows for rounding, and only between floats
    epsilon: float = 0.0  # of the coarsest float that went into the answers
    # For places in the answers, the size up to which a float is nothing but rounding error.
    noise: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def for_arguments(cls, relative: float | None, arguments: Sequence[Any]) -> "Tolerance":
        """numba returns a float32 as a Python float, so only the input shows its precision."""
        with quietly():
            return cls(relative, _coarsest(arguments))

    @classmethod
    def keeping(cls, relative: float) -> "Tolerance":
        """As for floats so coarse that this much is rounding."""
        return cls(None, relative ** (1 / _DIGITS_KEPT))

    def relative_at(self, epsilon: float) -> float:
        return max(epsilon, self.epsilon) ** _DIGITS_KEPT if self.relative is None else self.relative


EXACT = Tolerance(0.0)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """The user may have made errors of numpy's and Python's warnings, but not for our arithmetic."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def difference(a: Any, b: Any, tolerance: Tolerance) -> str | None:
    """The first difference in words, or None.

    IncomparableError is raised only if some part cannot be compared and no other part differs.
    """
    return _Walk(tolerance, functools.partial(_array_difference, tolerance)).first_difference(a, b)


def identical(a: Any, b: Any) -> bool:
    """Whether a value and its copy are still exactly equal. What cannot be compared counts as equal."""
    try:
        return difference(a, b, EXACT) is None
    except IncomparableError:
        return True


def floats_of(a: Any, b: Any) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each place at which two answers hold floats, the same sample of each one's."""
    found = {}

    def sample(x: np.ndarray, y: np.ndarray, where: str) -> None:
        if epsilon_of(x.dtype) and epsilon_of(y.dtype):
            found[where] = _widened(*(np.asarray(v).flat[:: v.size // BLOCK + 1] for v in (x, y)))

    with contextlib.suppress(IncomparableError):
        _Walk(EXACT, sample).first_difference(a, b)
    return found


@dataclass
class _Walk:
    """Takes two values apart side by side. It does not recurse, since a linked list may be long."""

    tolerance: Tolerance
    compare_arrays: Callable[[np.ndarray, np.ndarray, str], str | None]

    def first_difference(self, a: Any, b: Any) -> str | None:
        pending: list[tuple[type, Iterator[Pair]]] = [(type(a), iter([(a, b, "")]))]
        opened: dict[tuple[int, int], Pair] = {}
        incomparable = None
        with quietly():
            while pending:
                kind, parts = pending[-1]
                try:
                    if (pair := next(parts, None)) is None:
                        pending.pop()
                        continue
                    a, b, where = pair
                    kind = type(a)
                    if a is b or (id(a), id(b)) in opened:
                        continue
                    if isinstance(found := self._compare(a, b, where), str):
                        return found
                    if found is not None:
                        opened[id(a), id(b)] = pair  # Kept alive, so that no other pair gets their ids.
                        pending.append((kind, found))
                except IncomparableError:
                    incomparable = kind.__name__
                except Exception as error:
                    incomparable = f"{kind.__name__} ({one_line(error)})"
        if incomparable:
            raise IncomparableError(incomparable)
        return None

    def _compare(self, a: Any, b: Any, where: str) -> Iterator[Pair] | str | None:
        """The parts that decide, or else the difference, or None for none."""
        if _plainly_equal(a, b):
            return None
        if isinstance(a, array.array | memoryview) and isinstance(b, array.array | memoryview):
            return self._arrays(a, b, where)
        if _is_sequence(a) and _is_sequence(b) and not (library_of(a) or library_of(b)):
            return self._items(a, b, where) if len(a) == len(b) else _against(a, b, where)
        if parts := library_parts(a, b):
            return ((x, y, where + place) for x, y, place in parts)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            return _entries(a, b, where)
        if isinstance(a, Set) and isinstance(b, Set):
            return _members(a, b, where)
        if type(a) is type(b) and (parts := _fields(_state(a), _state(b), where)):
            return _then_incomparable(parts) if _hides_state(a) and instance_fields(a) is None else parts
        try:
            if _is_array(a) or _is_array(b):
                return self._arrays(a, b, where)
            if type(a) is type(b) and type(a).__eq__ is object.__eq__ and not attributes(a) | attributes(b):
                raise IncomparableError
            if a == b:
                return None
        except Exception:
            if parts := _plain_fields(a, b, where):
                return parts
            raise
        # Its `==` may allow for no rounding, or hold a part equal only to itself, and these are copies.
        if parts := _plain_fields(a, b, where):
            return parts
        if type(a) is type(b) and _equal_only_to_themselves([a]):
            raise IncomparableError
        return _against(a, b, where)

    def _items(self, a: Iterable[Any], b: Iterable[Any], where: str) -> Iterator[Pair]:
        """Leaves out the plain items that agree, which in a long list saves most of the time."""
        relative = self.tolerance.relative_at(sys.float_info.epsilon)
        for i, (x, y) in enumerate(zip(a, b, strict=True)):
            is_close = type(x) is type(y) is float and math.isclose(x, y, rel_tol=relative)
            if not (is_close or _plainly_equal(x, y)):
                yield x, y, f"{where}[{i}]"

    def _arrays(self, a: Any, b: Any, where: str) -> Iterator[Pair] | str | None:
        try:
            x, y = (v if isinstance(v, np.ma.MaskedArray) else np.asarray(v) for v in (a, b))
        except ValueError:
            if _is_sequence(a) or _is_sequence(b):
                return _against(a, b, where)  # It is ragged.
            raise
        if x.shape != y.shape:
            return f"shape {x.shape} against {y.shape}{_at(where)}"
        if x.dtype.names or y.dtype.names:
            if x.dtype.names != y.dtype.names:
                return _against(x.dtype.names, y.dtype.names, f"{where}.dtype.names")
            return ((x[name], y[name], f"{where}[{name!r}]") for name in x.dtype.names or ())
        if np.ma.is_masked(x) or np.ma.is_masked(y):
            p, q = (np.broadcast_to(np.ma.getmask(v), v.shape) for v in (x, y))
            if how := _array_difference(EXACT, p, q, f"{where}.mask"):
                return how
        if x.ndim and (_holds_objects(x) or _holds_objects(y)):
            return self._items(_listed(x), _listed(y), where) if x.ndim == 1 else self._items(x, y, where)
        return self.compare_arrays(x, y, where)


def _plainly_equal(a: Any, b: Any) -> bool:
    """A short cut for scalars, and for the flat rows that most long containers hold."""
    if (kind := type(a)) is not type(b):
        return False
    if kind in (tuple, list, dict):
        items = itertools.chain(a.values(), b.values()) if kind is dict else itertools.chain(a, b)
        return _SCALARS.issuperset(map(type, items)) and bool(a == b)
    return kind in _SCALARS and bool(a == b)


def _listed(values: np.ndarray) -> Iterator[Any]:
    return itertools.chain.from_iterable(values[block].tolist() for block in _blocks(values.shape))


def _entries(a: Mapping[Any, Any], b: Mapping[Any, Any], where: str) -> Iterator[Pair] | str:
    if a.keys() == b.keys():
        return ((a[key], b[key], f"{where}[{key!r}]") for key in a if not _plainly_equal(a[key], b[key]))
    own = [[key for key in x if key not in y] for x, y in ((a, b), (b, a))]
    if len(a) == len(b) and _equal_only_to_themselves(own[0]):
        return iter([(list(a.items()), list(b.items()), f"{where}.items()")])
    return f"the keys {_against(own[0], own[1], where)}"


def _members(a: Set[Any], b: Set[Any], where: str) -> Iterator[Pair] | str | None:
    own = [[member for member in x if member not in y] for x, y in ((a, b), (b, a))]
    if not any(own):
        return None
    if len(a) != len(b) or not _equal_only_to_themselves(own[0]):
        return f"the members {_against(own[0], own[1], where)}"
    if len(own[0]) > 1:
        raise IncomparableError  # Nothing tells which is the copy of which.
    return iter([(own[0][0], own[1][0], f"{where}.pop()")])


def _equal_only_to_themselves(values: list[Any]) -> bool:
    """As sentinels are. `==` then says nothing about their copies."""
    return not any(map(operator.eq, values, copy.deepcopy(values)))


def _fields(a: Mapping[str, Any] | None, b: Mapping[str, Any] | None, where: str) -> Iterator[Pair] | None:
    if a and b and a.keys() == b.keys():
        return ((a[name], b[name], f"{where}.{name}") for name in a)
    return None


def _state(value: Any) -> Mapping[str, Any] | None:
    """The attributes of an object, where its own `==` would not allow for arrays and rounding."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value) if f.compare}
    if isinstance(value, np.ndarray | np.generic) or callable(value):
        return None
    if type(value).__name__ == "PRNGKeyArray":
        return {"key_data": sys.modules["jax"].random.key_data(value)}
    if (compiled := instance_fields(value)) is not None:
        return compiled
    if isinstance(value, SimpleNamespace) or (type(value).__eq__ is object.__eq__ and not _is_array(value)):
        return attributes(value)
    return None


def _hides_state(value: Any) -> bool:
    """Whether its class is written in C, as a regular expression's match is. Attributes are then not all."""
    in_c = (kind for kind in type(value).__mro__ if kind.__flags__ & _IMMUTABLE_TYPE)
    return any(kind.__basicsize__ > object.__basicsize__ and kind is not SimpleNamespace for kind in in_c)


def _then_incomparable(parts: Iterator[Pair]) -> Iterator[Pair]:
    yield from parts
    raise IncomparableError


def _plain_fields(a: Any, b: Any, where: str) -> Iterator[Pair] | None:
    """The attributes of two objects of one class, if they hold nothing else."""
    if type(a) is not type(b) or not (_is_only_attributes(a) or (_is_array(a) and attributes(a))):
        return None
    if not attributes(a) | attributes(b):
        raise IncomparableError
    return _fields(attributes(a), attributes(b), where)


def _is_only_attributes(value: Any) -> bool:
    if type(value).__getstate__ is not object.__getstate__:
        return False
    try:
        maker, arguments, _, *items = value.__reduce_ex__(2)
    except Exception:
        return False
    return maker is vars(copyreg)["__newobj__"] and len(arguments) == 1 and not any(items)


def _array_difference(tolerance: Tolerance, a: np.ndarray, b: np.ndarray, where: str) -> str | None:
    """Two arrays of one shape, whose masks agree."""
    hidden = np.broadcast_to(np.ma.getmask(a), a.shape) if np.ma.is_masked(a) else None
    a, b = np.asarray(a), np.asarray(b)
    epsilon = max(epsilon_of(a.dtype), epsilon_of(b.dtype))
    numeric = all(x.dtype.kind in "biu" or epsilon_of(x.dtype) for x in (a, b))
    relative = tolerance.relative_at(epsilon) if numeric and (epsilon or tolerance.relative) else 0
    epsilon, absolute = max(epsilon, tolerance.epsilon), None
    for block in _blocks(a.shape, by_columns=a.flags.f_contiguous):
        agree = _equal_elements(a[block], b[block])
        if hidden is not None:
            agree |= hidden[block]
        if relative and not agree.all():
            if absolute is None:
                # An element that cancels to nearly zero keeps the rounding error of the largest elements.
                absolute = min(relative, 8 * epsilon) * _scale(a, b, hidden, epsilon)
            x, y = _widened(a[block], b[block])
            agree |= np.isclose(y, x, rtol=relative, atol=absolute)
            agree |= np.maximum(np.abs(x), np.abs(y)) <= tolerance.noise.get(where, 0)
        if not agree.all():
            inside = np.unravel_index(np.argmin(agree), agree.shape)
            index = tuple(int(part.start + i) for part, i in zip(block[:-1], inside, strict=True))
            return _against(_element(a, index), _element(b, index), f"{where}{list(index) or ''}")
    return None


def _blocks(shape: tuple[int, ...], by_columns: bool = False) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into small ones of the same rank."""
    steps, room = [1] * len(shape), BLOCK
    for axis in range(len(shape)) if by_columns else reversed(range(len(shape))):
        steps[axis] = max(min(shape[axis], room), 1)
        room //= steps[axis]
    cuts = ([slice(i, i + step) for i in range(0, n, step)] for n, step in zip(shape, steps, strict=True))
    return ((*block, ...) for block in itertools.product(*cuts))


def _equal_elements(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """NaN counts as equal to NaN."""
    kinds = {a.dtype.kind, b.dtype.kind}
    if len(kinds) > 1 and kinds & {"m", "M"} and "O" not in kinds:
        return np.zeros(a.shape, bool)  # numpy would take a duration for its number of units.
    equal = np.asarray(a == b, bool)
    return equal if equal.all() else np.asarray(equal | ((a != a) & (b != b)), bool)


def _widened(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    wide = complex if "c" in (a.dtype.kind, b.dtype.kind) else float
    return a.astype(wide), b.astype(wide)


def _scale(a: np.ndarray, b: np.ndarray, hidden: np.ndarray | None, epsilon: float) -> float:
    """The size of the largest element.

    A huge value that both answers hold exactly stands for infinity. It is left out, or it would excuse any
    error.
    """
    largest = 0.0
    for block in _blocks(a.shape, by_columns=a.flags.f_contiguous):
        x, y = _widened(a[block], b[block])
        counts = np.isfinite(x) & ~((x == y) & (np.abs(x) * epsilon**_DIGITS_KEPT > 1))
        largest = np.abs(x).max(initial=largest, where=counts if hidden is None else counts & ~hidden[block])
    return float(largest)


def _element(values: np.ndarray, index: tuple[int, ...]) -> Any:
    return str(values[index]) if values.dtype.kind in "mM" else values.item(index)


def epsilon_of(dtype: Any) -> float:
    """0 for a type that is no float."""
    try:
        # ml_dtypes takes a second to import, and an answer of one of its types has imported it.
        return float(sys.modules.get("ml_dtypes", np).finfo(dtype).eps)
    except (TypeError, ValueError):
        return 0.0


def _coarsest(value: Any, depth: int = 4) -> float:
    """The largest epsilon among the floats in a value. Only the first items of a long container are read."""
    if type(value) in _SCALARS:
        return 0.0
    if isinstance(value, np.dtype):
        return max((_coarsest(value[name].base) for name in value.names or ()), default=epsilon_of(value))
    try:
        if library_of(value):
            return max(map(_coarsest, float_types(value)), default=0.0)
        if isinstance(dtype := getattr(as_numpy(value), "dtype", None), np.dtype):
            return _coarsest(dtype)
        value = _state(value) or value
        items = value.values() if isinstance(value, Mapping) else value if _is_sequence(value) else ()
        return max((_coarsest(item, depth - 1) for item in itertools.islice(items, 64) if depth), default=0.0)
    except Exception:
        return 0.0  # An input that we cannot read loosens nothing.


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)


def _is_array(value: Any) -> bool:
    return isinstance(value, numbers.Number) or hasattr(type(value), "__array__")


def _holds_objects(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _against(a: Any, b: Any, where: str) -> str:
    return f"{_shown(a)} against {_shown(b)}{_at(where)}"


def _shown(value: Any) -> str:
    try:
        return " ".join(repr(value)[:_SHOWN].splitlines())
    except Exception:
        return f"a {type(value).__name__}"


def _at(where: str) -> str:
    return f" at {where}" if where else ""
