"""Whether two answers are the same, and if not, where they part."""

import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

_SHOWN = 60


class IncomparableError(Exception):
    """The values are of a type that has no notion of equality."""


@dataclass(frozen=True)
class Tolerance:
    relative: float | None = None  # None allows for rounding, and only between floats
    epsilon: float = 0.0  # of the coarsest float that went into the answers

    @classmethod
    def for_arguments(cls, relative: float | None, arguments: Sequence[Any]) -> "Tolerance":
        """numba returns a float32 as a Python float, so only the input shows its precision."""
        return cls(relative, max((_epsilon(a.dtype) for a in arguments if hasattr(a, "dtype")), default=0.0))


EXACT = Tolerance(0.0)


def difference(a: Any, b: Any, tolerance: Tolerance) -> str | None:
    """The first difference in words, or None."""
    return next(_differences(a, b, tolerance, ""), None)


def _differences(a: Any, b: Any, tolerance: Tolerance, where: str) -> Iterator[str]:
    if a is b:
        return
    if isinstance(a, Mapping) and isinstance(b, Mapping) and set(a) == set(b):
        for key in a:
            yield from _differences(a[key], b[key], tolerance, f"{where}[{key!r}]")
    elif _is_sequence(a) and _is_sequence(b) and len(a) == len(b):
        for i, (x, y) in enumerate(zip(a, b, strict=True)):
            yield from _differences(x, y, tolerance, f"{where}[{i}]")
    elif (_is_array(a) or _is_array(b)) and (arrays := _as_arrays(a, b)):
        yield from _array_differences(*arrays, tolerance, where)
    elif type(a) is type(b) and type(a).__eq__ is object.__eq__:
        if not getattr(a, "__dict__", None):
            raise IncomparableError(type(a).__name__)
        yield from _differences(vars(a), vars(b), tolerance, where)
    elif _is_array(a) or _is_array(b) or a != b:
        yield _against(a, b, where)


def _array_differences(a: np.ndarray, b: np.ndarray, tolerance: Tolerance, where: str) -> Iterator[str]:
    if a.shape != b.shape:
        yield f"shape {a.shape} against {b.shape}{_at(where)}"
    elif a.dtype.names and a.dtype.names == b.dtype.names:
        for name in a.dtype.names:
            yield from _array_differences(a[name], b[name], tolerance, f"{where}[{name!r}]")
    elif not (agree := _agree(a, b, tolerance)).all():
        index = tuple(int(i) for i in np.unravel_index(np.argmin(agree), a.shape))
        yield _against(a.item(index), b.item(index), f"{where}{list(index) or ''}")


def _agree(a: np.ndarray, b: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    epsilon = max(_epsilon(a.dtype), _epsilon(b.dtype))
    numeric = all(x.dtype.kind in "biu" or _epsilon(x.dtype) for x in (a, b))
    if not numeric or not (epsilon or tolerance.relative):
        return np.asarray(np.equal(a, b, dtype=object) if not numeric else a == b, bool)
    if tolerance.relative == 0:
        return np.asarray((a == b) | ((a != a) & (b != b)))
    epsilon = max(epsilon, tolerance.epsilon)
    # Summing in another order keeps well over half of the digits.
    relative = tolerance.relative or epsilon**0.6
    wide = complex if "c" in (a.dtype.kind, b.dtype.kind) else float
    a, b = a.astype(wide), b.astype(wide)
    # An element that cancels to nearly nothing carries the rounding of the large ones.
    absolute = min(relative, 8 * epsilon) * np.abs(a[np.isfinite(a)]).max(initial=0)
    return np.asarray(np.isclose(b, a, rtol=relative, atol=absolute, equal_nan=True))


def _epsilon(dtype: Any) -> float:
    try:
        return float(ml_dtypes.finfo(dtype).eps)
    except (TypeError, ValueError):
        return 0.0


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)


def _is_array(value: Any) -> bool:
    return isinstance(value, numbers.Number) or hasattr(value, "__array__")


def _as_arrays(a: Any, b: Any) -> tuple[np.ndarray, np.ndarray] | None:
    try:
        return np.asarray(a), np.asarray(b)
    except ValueError:
        return None


def _against(a: Any, b: Any, where: str) -> str:
    return f"{a!r:.{_SHOWN}} against {b!r:.{_SHOWN}}{_at(where)}"


def _at(where: str) -> str:
    return f" at {where}" if where else ""
