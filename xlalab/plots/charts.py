"""The two charts of a facet: each variant's values, and its ratios to the base."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from xlalab.plots import scales
from xlalab.plots.sheet import shortened
from xlalab.plots.style import INK, MUTED, colours, plain, tidy
from xlalab.results.comparison import Comparison
from xlalab.results.facets import Facet
from xlalab.results.records import Metric

_MARGIN_COLOUR = "#d9dde1"
_RUN_STYLES = [("o", "-"), ("s", ":"), ("^", "-."), ("v", (0, (1, 3)))]  # one for each run laid over


class Point(NamedTuple):
    position: float
    value: float
    band: tuple[float, float] | None


@dataclass
class Series:
    label: str
    style: dict[str, Any]
    points: list[Point] = field(default_factory=list)


class Charts:
    """Draws the rows of one metric, with `published` ones beside them, in styles that all charts share."""

    def __init__(
        self,
        rows: Sequence[Comparison],
        published: Sequence[Comparison] = (),
        split: Callable[[str], tuple[str, str]] = lambda variant: (variant, ""),
    ) -> None:
        """`split` gives a variant's own name, which has the colour, and its run, which has the marker."""
        self._rows, self._published, self.split = rows, published, split
        names = [name for row in (*rows, *published) for name in (row.base, row.variant) if name is not None]
        self._colours = colours(split(name)[0] for name in names)
        self._runs = list(dict.fromkeys(split(name)[1] for name in names))
        self._margin = next((row.margin for row in (*rows, *published)), 0.0)

    def values(self, facet: Facet, *, per_element: bool = False) -> list[Series]:
        found: dict[tuple[str, bool], dict[float, Point]] = defaultdict(dict)
        for row, place, published in self._placed(facet):
            count = (row.benchmark.elements or (facet.x and place)) if per_element else 1
            sides = (row.base, row.base_value, row.base_band), (row.variant, row.value, row.band)
            for name, value, band in sides:
                if name is not None and value is not None and math.isfinite(value) and count:
                    scaled = (band[0] / count, band[1] / count) if band else None
                    found[name, published].setdefault(place, Point(place, value / count, scaled))
        return [self._series(*key, sorted(points.values())) for key, points in found.items()]

    def ratios(self, facet: Facet) -> list[Series]:
        found: dict[tuple[str, bool], list[Point]] = defaultdict(list)
        claims = Series("claimed, with no test", _marks("*", 11, INK))
        unchanged = Series("published as ~ (not significant)", _marks(r"$\sim$", 9, INK))
        bases = {self.split(row.base)[0] for row in self._rows}
        for row, place, published in self._placed(facet):
            if row.variant is None or (published and bases and row.base not in bases):
                continue
            if _printed_as_not_significant(row):
                unchanged.points.append(Point(place, 1.0, None))
            elif row.ratio is not None and 0 < row.ratio < math.inf:
                points = claims.points if published and row.value is None else found[row.variant, published]
                points.append(Point(place, row.ratio, row.interval))
        lines = [
            self._series(*key, sorted(points, key=lambda p: p.position)) for key, points in found.items()
        ]
        return [series for series in (*lines, claims, unchanged) if series.points]

    def legend(self, drawn: Sequence[Series], *, margin: bool) -> dict[str, Artist]:
        handles: dict[str, Artist] = {series.label: Line2D([], [], **series.style) for series in drawn}
        if margin and self._margin:
            handles[f"margin ±{self._margin:g}%"] = Patch(color=_MARGIN_COLOUR)
        return handles

    def draw_values(
        self, axes: Axes, facet: Facet, lines: Sequence[Series], label: str, metric: Metric
    ) -> None:
        axis = _draw(axes, facet, lines, label)
        scales.value_axis(axis, [value for series in lines for value in extent(series)], metric)

    def draw_ratios(self, axes: Axes, facet: Facet, lines: Sequence[Series], label: str) -> None:
        axis = _draw(axes, facet, lines, label)
        span, line = (axes.axhspan, axes.axhline) if facet.x else (axes.axvspan, axes.axvline)
        below, above = 1 - self._margin / 100, 1 + self._margin / 100
        span(below, above, color=_MARGIN_COLOUR, alpha=0.8, linewidth=0, zorder=0.6)
        line(1, color=MUTED, linewidth=0.8, zorder=1)
        scales.ratio_axis(axis, [below, above, *(r for series in lines for r in extent(series))])

    def _placed(self, facet: Facet) -> list[tuple[Comparison, float, bool]]:
        places = {member.name: facet.position(member) for member in facet.benchmarks}
        own = [(row, places.get(row.benchmark.name), False) for row in self._rows]
        beside = [(row, facet.position(row.benchmark), True) for row in self._published]
        return [(row, place, published) for row, place, published in own + beside if place is not None]

    def _series(self, variant: str, published: bool, points: list[Point]) -> Series:
        name, run = self.split(variant)
        style: dict[str, Any] = {"color": self._colours[name]}
        if published:
            style |= {"marker": "D", "markersize": 5, "markerfacecolor": "white", "linestyle": (0, (4, 3))}
            return Series(f"{variant}, published", style | {"linewidth": 1, "zorder": 2}, points)
        marker, dashes = _RUN_STYLES[self._runs.index(run) % len(_RUN_STYLES)]
        style |= {"marker": marker, "markersize": 4.5 if len(points) < 25 else 2.5, "linestyle": dashes}
        label = f"{variant}, measured" if self._published and not run else variant
        return Series(label, style | {"linewidth": 1.7, "zorder": 3}, points)


def extent(series: Series) -> list[float]:
    """What an axis must show. A wild interval runs off the chart and does not flatten the rest."""
    ends = [(point.value, end) for point in series.points for end in point.band or (point.value,)]
    return [min(max(end, value / 1.5), value * 1.5) if value > 0 else value for value, end in ends]


def _printed_as_not_significant(row: Comparison) -> bool:
    """By the printed figures: a doubt or an unknown direction makes a significant row inconclusive too."""
    return row.source == "published" and row.p is not None and row.bare_verdict == "inconclusive"


def _marks(marker: str, size: float, colour: str) -> dict[str, Any]:
    return {"marker": marker, "markersize": size, "color": colour, "linestyle": "", "markeredgewidth": 0.3}


def _draw(axes: Axes, facet: Facet, lines: Sequence[Series], label: str) -> Any:
    """Returns the axis along which the values lie."""
    if facet.x is None:
        tidy(axes, shortened(facet.title, 70), label)
        _draw_list(axes, facet, lines)
        return axes.xaxis
    tidy(axes, shortened(facet.title, 46), shortened(facet.x, 40), label)
    _draw_curves(axes, facet, lines)
    return axes.yaxis


def _draw_curves(axes: Axes, facet: Facet, lines: Sequence[Series]) -> None:
    for series in lines:
        axes.plot([p.position for p in series.points], [p.value for p in series.points], **series.style)
        banded = [(point.position, *_finite(point)) for point in series.points if point.band]
        if banded:
            places, lows, highs = zip(*banded, strict=True)
            axes.fill_between(places, lows, highs, color=series.style["color"], alpha=0.18, linewidth=0)
            axes.vlines(places, lows, highs, color=series.style["color"], alpha=0.5, linewidth=0.8)
    own = [place for member in facet.benchmarks if (place := facet.position(member)) is not None]
    scales.size_axis(axes.xaxis, own + [point.position for series in lines for point in series.points])


def _draw_list(axes: Axes, facet: Facet, lines: Sequence[Series]) -> None:
    step = min(0.22, 0.6 / max(len(lines) - 1, 1))  # apart, so that equal values do not hide each other
    for index, series in enumerate(lines):
        shift = (index - (len(lines) - 1) / 2) * step
        places = [point.position + shift for point in series.points]
        (marks,) = axes.plot([point.value for point in series.points], places, **series.style)
        marks.set_linestyle("")
        banded = [(point.position + shift, *_finite(point)) for point in series.points if point.band]
        if banded:
            axes.hlines(*zip(*banded, strict=True), color=series.style["color"], linewidth=1.4, alpha=0.6)
    names = [plain(shortened(member.name, 42)) for member in facet.benchmarks]
    axes.set_yticks(range(len(names)), names)
    axes.set_yticks([index + 0.5 for index in range(len(names) - 1)], minor=True)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(False, axis="y")
    axes.grid(axis="y", which="minor", color=_MARGIN_COLOUR, linewidth=0.7)


def _finite(point: Point) -> tuple[float, float]:
    low, high = point.band or (point.value, point.value)
    return (max(low, point.value / 1e3), min(high, point.value * 1e3)) if point.value > 0 else (low, high)
