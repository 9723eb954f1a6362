"""Values and ratios as people read them, in a sentence, in a table or on an axis."""

import math
from collections.abc import Callable, Iterable

from xlalab import units
from xlalab.results.records import CLOCKS, Metric

_PREFIXES = [(units.unprefixed(1.0, prefix), prefix) for prefix in "TGMk"]
_MISSING = "-"
BYTE_UNITS = ("B", "B/op", "B/s", "byte", "bytes")


def amount(value: float | None, metric: Metric) -> str:
    """A value to three digits, with its unit where the metric's name does not give it."""
    if value is None:
        return _MISSING
    if metric.name in CLOCKS or metric.unit in ("s", "s/op", "sec/op"):
        return units.duration(value)
    if metric.unit in BYTE_UNITS:
        return units.size(value) + ("/s" if metric.unit == "B/s" else "")
    factor, prefix = next((pair for pair in _PREFIXES if abs(value) >= 0.9995 * pair[0]), (1, ""))
    return f"{value / factor:.3g}{prefix} {'' if metric.unit == metric.name else metric.unit}".rstrip()


def number(value: float) -> str:
    """A parameter's value."""
    return f"{value:,.0f}" if value == round(value) and abs(value) < 1e9 else f"{value:.4g}"


def times(ratio: float) -> str:
    """How many times as large the larger side is, to two digits or to the first that is not 0."""
    factor = max(ratio, 1 / ratio)
    digits = 2 if factor >= 1.095 else 3 if factor >= 1.005 else 4
    return f"{float(f'{factor:.{digits}g}'):,.9g}×"


def notation(ratios: Iterable[float]) -> Callable[[float], str]:
    """One way to write them all: percentages, or factors if any is large.

    -99.9% and -99.99% look alike, yet are ten times apart.
    """
    return _factor if any(ratio >= 10 or 0 < ratio < 0.01 for ratio in ratios) else units.change


def percent_or_factor(ratio: float) -> str:
    return notation([ratio])(ratio)


def change_and_interval(ratio: float, ends: tuple[float, float] | None) -> tuple[str, str]:
    written = notation((ratio, *(ends or ())))
    return written(ratio), interval(ends, written)


def interval(ends: tuple[float, float] | None, written: Callable[[float], str]) -> str:
    """Factors on one side of 1 share their word, as in `2× to 3× lower`."""
    if ends is None:
        return ""
    (low, _, word), (high, _, other_word) = (written(end).partition(" ") for end in ends)
    if word and word == other_word:
        return f"{high} to {low} {word}" if ends[1] < 1 else f"{low} to {high} {word}"
    return " to ".join(map(written, ends))


def _factor(ratio: float) -> str:
    factor = max(ratio, 1 / ratio) if ratio else math.inf
    digits = f"{float(f'{factor:.3g}'):,.9g}" if math.isfinite(factor) else "∞"
    return "1×" if digits == "1" else f"{digits}× {'lower' if ratio < 1 else 'higher'}"
