"""Axes for sizes, values and ratios, whose ticks thin out until their labels have room."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from xlalab.results.amounts import BYTE_UNITS, amount, number, times
from xlalab.results.records import Metric

_CHARACTER, _LINE = 5.6, 17.0  # points that a tick label's character, and a line with its gap, take
# Beyond about this log ratio the axis compresses, so that a 100× gain leaves a 10% one legible.
_KNEE = 0.25
_LEAST_PERCENTAGE, _MOST_PERCENTAGE = 0.3, 2.0  # ratios
_ROUND_FACTORS = [2, 10, 100, 1e3, 1e4, 1e6, 1.2, 4, 1.5, 1.1, 30]


class _SpacedTicks(Locator):
    """Takes the candidates in order, and keeps each whose label clears those kept before it."""

    def __init__(self, candidates: Callable[[float, float], Iterable[float]], label: Callable[[float], str]):
        self._candidates, self._label = candidates, label

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        ticks = [tick for tick in self._candidates(low, high) if low <= tick <= high]
        start, end, *places = axis.get_transform().transform(np.array([low, high, *ticks], dtype=float))
        across = axis.axis_name == "x"
        box = axis.axes.bbox
        points = (box.width if across else box.height) * 72 / axis.figure.dpi / (end - start)
        kept: dict[float, tuple[float, float]] = {}
        for tick, place in zip(ticks, places, strict=True):
            reach = ((len(self._label(tick)) + 1.5) * _CHARACTER if across else _LINE) / 2
            if all(abs(place - other) * points >= reach + room for other, room in kept.values()):
                kept[tick] = place, reach
        return sorted(kept)


def size_axis(axis: Axis, sizes: Iterable[float]) -> None:
    """Ticks at the sizes themselves, on a log scale where they allow it."""
    stops = sorted(set(sizes))
    if stops[0] > 0:
        _scale(axis, "log")
    elif stops[-1] > 16:
        _scale(axis, "symlog", linthresh=min(abs(stop) for stop in stops if stop))
    _ticks(axis, lambda *_: [stops[0], stops[-1], *stops], number)
    low, high = axis.get_transform().transform(np.array([stops[0], stops[-1]]))
    pad = 0.05 * (high - low)
    _limits(axis, *axis.get_transform().inverted().transform(np.array([low - pad, high + pad])))


def value_axis(axis: Axis, values: Sequence[float], metric: Metric) -> None:
    """A log scale, unless a value is zero or less."""
    if not values:
        axis.set_major_locator(NullLocator())
    elif min(values) > 0:
        _scale(axis, "log")
        pad = max(1.1, (max(values) / min(values)) ** 0.07)
        _limits(axis, min(values) / pad, max(values) * pad)
        rounded = _round_sizes if metric.unit in BYTE_UNITS else _round_values
        _ticks(axis, rounded, lambda value: amount(value, metric))
    else:
        is_size = metric.unit in BYTE_UNITS and max(values) > 1
        unit = 1024 ** math.floor(math.log(max(values), 1024)) if is_size else 1
        _ticks(
            axis,
            lambda low, high: [unit * tick for tick in MaxNLocator(5).tick_values(low / unit, high / unit)],
            lambda value: amount(value, metric),
        )


def ratio_axis(axis: Axis, ratios: Sequence[float], metric: Metric) -> None:
    """Gains and losses of the same factor lie equally far from no change."""
    _scale(axis, "function", functions=(compressed, _expanded))
    places = compressed(np.array([0.97, 1.03, *ratios]))
    pad = 0.1 * np.ptp(places)
    _limits(axis, _expanded(places.min() - pad), _expanded(places.max() + pad))
    _ticks(
        axis,
        _round_percentages if _suit_percentages(ratios) else _round_factors,
        ratio_labels(ratios, metric),
    )


def compressed(ratio: Any) -> Any:
    return np.arcsinh(np.log(np.clip(ratio, 1e-30, 1e30)) / _KNEE)


def ratio_labels(ratios: Iterable[float], metric: Metric) -> Callable[[float], str]:
    """One notation for them all: percentages, or factors where any change is too large for those."""

    def percentage(ratio: float) -> str:
        percent = round((ratio - 1) * 100, 1 if 0.9 < ratio < 1.1 else 0)
        return f"{percent:+g}%".replace("-", "−") if percent else "0%"

    def factor(ratio: float) -> str:
        lower, higher = ("faster", "slower") if metric.name == "time" else ("lower", "higher")
        return "same" if ratio == 1 else f"{times(ratio)} {lower if ratio < 1 else higher}"

    return percentage if _suit_percentages(ratios) else factor


def _suit_percentages(ratios: Iterable[float]) -> bool:
    return all(_LEAST_PERCENTAGE <= ratio <= _MOST_PERCENTAGE for ratio in ratios)


def _expanded(place: Any) -> Any:
    return np.exp(np.sinh(np.clip(place, -7, 7)) * _KNEE)


def _round_values(low: float, high: float) -> Iterable[float]:
    decades = math.log10(high / low)
    if decades < 0.7:
        return MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    multiples = (1,) if decades > 3 else (1, 3) if decades > 2 else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return [multiple * 10.0**power for multiple in multiples for power in powers]


def _round_sizes(low: float, high: float) -> Iterable[float]:
    """Round in KiB and MiB, and not only in bytes."""
    unit = 1024 ** max(0, math.floor(math.log(high, 1024)))
    if high < 8 * low:
        return [unit * tick for tick in _round_values(low / unit, high / unit)]
    powers = range(math.floor(math.log2(low)), math.ceil(math.log2(high)) + 1)
    return [2.0**power for step in (10, 2, 1) for power in powers if power % step == 0 and power >= 0]


def _round_factors(low: float, high: float) -> Iterable[float]:
    return [1, *(ratio for factor in _ROUND_FACTORS for ratio in (1 / factor, factor))]


def _round_percentages(low: float, high: float) -> Iterable[float]:
    """A side of no change that the steps pass over gets finer ones."""
    changes = sorted(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low - 1, high - 1), key=abs)
    for end in (low - 1, high - 1):
        if not any(0 < change * end <= end**2 for change in changes):
            changes += sorted(MaxNLocator(2, steps=[1, 2, 5, 10]).tick_values(0, end), key=abs, reverse=True)
    return [1 + change for change in changes]


def _ticks(
    axis: Axis, candidates: Callable[[float, float], Iterable[float]], label: Callable[[float], str]
) -> None:
    axis.set_major_locator(_SpacedTicks(candidates, label))
    axis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    axis.set_minor_locator(NullLocator())


def _scale(axis: Any, name: str, **options: Any) -> None:
    getattr(axis.axes, f"set_{axis.axis_name}scale")(name, **options)


def _limits(axis: Any, low: float, high: float) -> None:
    axis.axes.set(**{f"{axis.axis_name}lim": (low, high)})
