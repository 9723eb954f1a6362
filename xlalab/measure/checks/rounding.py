"""Tells a true answer of zero, of which floats give only rounding error, from an answer that is small.

The variants are called again with their float inputs scaled by a hair. A small answer moves by a hair of its
size. Rounding error is drawn anew, and moves by about its whole size.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xlalab.measure.checks import answers
from xlalab.measure.checks.answers import Tolerance
from xlalab.measure.checks.libraries import as_numpy, float_types, library_of

_SCALINGS = (0.37, -0.61, 0.83, -0.29, 1.13, -0.97)  # in hairs
_HAIR = 64  # in epsilons: enough to round every step anew
_SPREAD = 32  # One draw of an error is seldom more than this many times the gap between two others.

Again = Callable[[float], Any]  # a variant's answer to its arguments, scaled by a factor


def wider_tolerances(
    tolerance: Tolerance, arguments: tuple[Any, ...], variants: Sequence[Again]
) -> Iterator[Tolerance]:
    """Ever better knowledge of what is only rounding error. Each step calls each variant once."""
    with answers.quietly():
        limit = _largest_error(arguments)
    if not 0 < limit < math.inf:
        return
    epsilon = max(tolerance.epsilon, sys.float_info.epsilon)
    hair, noise = min(_HAIR * epsilon, tolerance.relative_at(epsilon)), dict[str, float]()
    before: list[Any] = []
    for scaling in _SCALINGS:
        now = [again(1 + scaling * hair) for again in variants]
        if before:
            for pair in zip(before, now, strict=True):
                for where, floats in answers.floats_of(*pair).items():
                    noise[where] = max(noise.get(where, 0.0), _noise(*floats, limit))
            yield replace(tolerance, noise=dict(noise))
        before = now


def could_be_noise(a: Any, b: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether the answers differ in floats that are small enough, which takes no further call to see."""
    with answers.quietly():
        limit, floats = _largest_error(arguments), answers.floats_of(a, b).values()
        return any(np.any((x != y) & (np.maximum(np.abs(x), np.abs(y)) <= limit)) for x, y in floats)


def _noise(before: np.ndarray, now: np.ndarray, limit: float) -> float:
    """The size up to which these floats are drawn anew."""
    with answers.quietly():
        gap, size = np.abs(now - before), np.maximum(np.abs(now), np.abs(before))
        is_redrawn = (gap > size / _SPREAD) & (size <= limit)
        level = min(_SPREAD * float(gap.max(initial=0, where=is_redrawn)), limit)
        # A few that jump, as across a threshold, say nothing about the others of their size.
        return level if 2 * is_redrawn.sum() >= np.sum((size > 0) & (size <= level)) else 0.0


def _largest_error(value: Any) -> float:
    """About the most that adding up these floats, or their squares, one by one can be off by."""
    if type(value) in (tuple, list, dict) and not _is_floats(value):
        return sum(map(_largest_error, value.values() if isinstance(value, dict) else value))
    if columns := _float_columns(value):
        return sum(_largest_error(np.asarray(value[name])) for name in columns)
    if not _is_floats(value):
        return 0.0
    floats = np.asarray(as_numpy(value))
    if not floats.size:
        return 0.0
    sample = np.abs(floats.flat[:: max(floats.size // 4096, 1)]).astype(float)
    size = float(np.mean(np.maximum(sample, sample**2), where=np.isfinite(sample)))
    return 8 * answers.epsilon_of(floats.dtype) * size * floats.size**1.5


def scaled(value: Any, factor: float) -> Any:
    if type(value) in (tuple, list):
        return type(value)(scaled(item, factor) for item in value)
    if type(value) is dict:
        return {key: scaled(item, factor) for key, item in value.items()}
    with answers.quietly():
        if columns := _float_columns(value):
            import narwhals

            frame = narwhals.from_native(value, eager_only=True)
            return frame.with_columns(frame.get_column(name) * factor for name in columns).to_native()
        return value * factor if _is_floats(value) else value


def _float_columns(value: Any) -> list[str]:
    """Their names, for a frame of any library."""
    if not (library_of(value) and hasattr(value, "columns")):
        return []
    import narwhals

    return [name for name, kind in narwhals.from_native(value).collect_schema().items() if kind.is_float()]


def _is_floats(value: Any) -> bool:
    if type(value) in (tuple, list):
        return bool(value) and all(type(item) is float for item in value)
    if library_of(value):
        return hasattr(value, "__mul__") and hasattr(value, "dtype") and bool(float_types(value))
    if not hasattr(type(value), "__array__"):
        return isinstance(value, float)
    dtype = getattr(as_numpy(value), "dtype", None)
    return isinstance(dtype, np.dtype) and bool(answers.epsilon_of(dtype))
