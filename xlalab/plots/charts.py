"""Draws series as curves that are named where they end, or as a list."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from xlalab.plots import scales, spots
from xlalab.plots.series import PREVIOUS, Point, Series
from xlalab.plots.sheet import shortened, told_apart
from xlalab.plots.style import MUTED, plain, tidy
from xlalab.results.facets import Facet
from xlalab.results.records import Metric

_MARGIN_COLOUR = "#d9dde1"
_SHARED = "on a shared core"
_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 10,
    "fillstyle": "none",
    "color": MUTED,
    "linestyle": "",
}
_MOST_NAMED, _LONGEST_NAME = 7, 18  # lines that are named at their ends, and the characters of such a name
_NAME_HEIGHT = 0.075  # as a share of a chart's
_NAMES_AT, _NEAR_THE_EDGE = 0.99, 0.9  # as shares of its width
_NAME: dict[str, Any] = {"size": 8.5, "va": "center"}
_LEADER: dict[str, Any] = {"linewidth": 0.6, "linestyle": ":", "alpha": 0.7}


def legend(
    charts: Sequence[tuple[Facet, Sequence[Series]]], hidden: Collection[str], margin: float = 0
) -> tuple[dict[str, Artist], list[str | None]]:
    """The entries for whatever is not named in full on a chart, and the key of each that is a series."""
    handles: dict[str, Artist] = {}
    keys: dict[str, str] = {}
    for facet, lines in charts:
        named = [
            series.label for series in _named(facet, lines, hidden) if len(series.label) <= _LONGEST_NAME
        ]
        for series in (series for series in lines if series.label not in named):
            style: dict[str, Any] = series.style | ({"color": MUTED} if series.key == PREVIOUS else {})
            style |= {"alpha": 0.15} if series.key in hidden else {}
            handles[series.label], keys[series.label] = Line2D([], [], **style), series.key
    if any(_on_shared_core(point) for _, lines in charts for series in lines for point in series.points):
        handles[_SHARED] = Line2D([], [], **_RING)
    if margin:
        handles[f"margin ±{margin:g}%"] = Patch(color=_MARGIN_COLOUR)
    return handles, list(map(keys.get, handles))


def draw_values(axes: Axes, facet: Facet, lines: Sequence[Series], label: str, metric: Metric) -> None:
    axis = _draw(axes, facet, lines, label)
    scales.value_axis(axis, [value for series in lines for value in series.extent()], metric)
    _name_ends(axes, _named(facet, lines))


def draw_ratios(
    axes: Axes, facet: Facet, lines: Sequence[Series], label: str, metric: Metric, margin: float
) -> None:
    axis = _draw(axes, facet, lines, label)
    span, line = (axes.axhspan, axes.axhline) if facet.x else (axes.axvspan, axes.axvline)
    below, above = 1 - margin / 100, 1 + margin / 100
    span(below, above, color=_MARGIN_COLOUR, alpha=0.8, linewidth=0, zorder=0.6)
    line(1, color=MUTED, linewidth=0.8, zorder=1)
    scales.ratio_axis(axis, [below, above, *(ratio for series in lines for ratio in series.extent())], metric)
    _name_ends(axes, _named(facet, lines))


def _named(facet: Facet, lines: Sequence[Series], hidden: Collection[str] = ()) -> list[Series]:
    shown = [series for series in lines if series.is_line and series.key not in hidden]
    return shown if facet.x and len(shown) <= _MOST_NAMED else []


def _name_ends(axes: Axes, lines: Sequence[Series]) -> None:
    to_share = axes.transScale + axes.transLimits
    lines = sorted(lines, key=lambda series: series.points[-1].value)
    ends = [to_share.transform(series.points[-1][:2]) for series in lines]
    names = told_apart([series.label for series in lines], _LONGEST_NAME)
    for series, name, end, y in zip(lines, names, ends, _apart([y for _, y in ends]), strict=True):
        colour, weight = series.style["color"], "normal" if series.beside else "bold"
        text = axes.text(
            _NAMES_AT, y, plain(name), color=colour, weight=weight, transform=axes.transAxes, **_NAME
        )
        spots.mark_name(axes, series.key, text)
        if end[0] < _NEAR_THE_EDGE:
            leader = Line2D(
                [end[0], _NAMES_AT], [end[1], y], color=colour, transform=axes.transAxes, **_LEADER
            )
            axes.add_artist(leader)


def _apart(heights: Sequence[float]) -> list[float]:
    """The rising heights, moved as little as lets a line of text stand at each."""
    steps = _NAME_HEIGHT * np.arange(len(heights))
    lowered = np.array(heights) - steps
    level = (np.maximum.accumulate(lowered) + np.minimum.accumulate(lowered[::-1])[::-1]) / 2
    return list(np.clip(level, _NAME_HEIGHT / 2, 1 - _NAME_HEIGHT * (len(heights) - 0.5)) + steps)


def _draw(axes: Axes, facet: Facet, lines: Sequence[Series], label: str) -> Any:
    """Returns the axis along which the values lie."""
    if facet.x is None:
        tidy(axes, shortened(facet.title, 70), label)
        _draw_list(axes, facet, lines)
        return axes.xaxis
    tidy(axes, "\n".join(filter(None, (shortened(facet.title, 38), label))), shortened(facet.x, 40))
    _draw_curves(axes, facet, lines)
    spots.mark_curves(axes, facet.x)
    return axes.yaxis


def _draw_curves(axes: Axes, facet: Facet, lines: Sequence[Series]) -> None:
    for series in lines:
        axes.plot([p.position for p in series.points], [p.value for p in series.points], **series.style)
        _mark(axes, series, [(point.position, point.value) for point in series.points])
        if banded := [(point.position, *_finite(point)) for point in series.points if point.band]:
            places, lows, highs = zip(*banded, strict=True)
            if not series.beside:
                axes.fill_between(places, lows, highs, color=series.style["color"], alpha=0.18, linewidth=0)
            axes.vlines(places, lows, highs, color=series.style["color"], alpha=0.5, linewidth=0.8)
    own = [place for member in facet.benchmarks if (place := facet.position(member)) is not None]
    scales.size_axis(axes.xaxis, own + [point.position for series in lines for point in series.points])


def _draw_list(axes: Axes, facet: Facet, lines: Sequence[Series]) -> None:
    lanes = list(dict.fromkeys(series.lane or id(series) for series in lines))
    step = min(0.26, 0.6 / max(len(lanes) - 1, 1))  # apart, so that equal values do not hide each other
    for series in lines:
        shift = (lanes.index(series.lane or id(series)) - (len(lanes) - 1) / 2) * step
        places = [(point.value, point.position + shift) for point in series.points]
        (marks,) = axes.plot(*zip(*places, strict=True), **series.style)
        marks.set_linestyle("")
        _mark(axes, series, places)
        if banded := [(point.position + shift, *_finite(point)) for point in series.points if point.band]:
            axes.hlines(*zip(*banded, strict=True), color=series.style["color"], linewidth=1.4, alpha=0.6)
    names = list(map(plain, told_apart([member.name for member in facet.benchmarks], 42)))
    axes.set_yticks(range(len(names)), names)
    axes.set_yticks([index + 0.5 for index in range(len(names) - 1)], minor=True)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(False, axis="y")
    axes.grid(axis="y", which="minor", color=_MARGIN_COLOUR, linewidth=0.7)


def _mark(axes: Axes, series: Series, places: Sequence[tuple[float, float]]) -> None:
    """Lets a pointer find the points, and rings those that were measured on a shared core."""
    for point, (x, y) in zip(series.points, places, strict=True):
        if point.row:
            spots.mark(axes, x, y, point.row, series.beside)
        if _on_shared_core(point):
            axes.plot(x, y, **_RING)


def _on_shared_core(point: Point) -> bool:
    return point.row is not None and point.row.core == "shared"


def _finite(point: Point) -> tuple[float, float]:
    low, high = point.band or (point.value, point.value)
    return (max(low, point.value / 1e3), min(high, point.value * 1e3)) if point.value > 0 else (low, high)
