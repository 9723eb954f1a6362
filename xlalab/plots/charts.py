"""The two charts of a facet: each variant's values, and its ratios to the base."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from xlalab.plots import scales, spots
from xlalab.plots.sheet import shortened, told_apart
from xlalab.plots.style import INK, MUTED, colours, plain, tidy
from xlalab.results.comparison import Comparison
from xlalab.results.facets import Facet
from xlalab.results.records import Header, Metric
from xlalab.studies.scorecard.evidence import MODEL, RELEASES

_MARGIN_COLOUR = "#d9dde1"
# For each run that is laid over another: its marker, its dashes, and how much lighter its colours are.
_RUN_STYLES = [("o", "-", 0.0), ("s", ":", 0.45), ("^", "-.", 0.25), ("v", (0, (1, 3)), 0.6)]
LEGEND_ORDER = ("own", "releases", "published", "claimed", "previous")
_PREVIOUS = "previous run"
_SHARED = "on a shared core"
_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 10,
    "fillstyle": "none",
    "color": MUTED,
    "linestyle": "",
}
_RELEASES_SHADE = 0.55  # of a variant's colour


class Point(NamedTuple):
    position: float
    value: float
    band: tuple[float, float] | None
    row: Comparison | None = None


@dataclass
class Series:
    kind: str  # one of LEGEND_ORDER
    label: str
    style: dict[str, Any]
    points: list[Point] = field(default_factory=list)
    beside: str = ""  # the name of its run, if that is not the figure's own
    lane: str = ""  # in a list, series of one lane lie at the same height


@dataclass(frozen=True)
class Look:
    """What a panel's reader has changed about a figure."""

    hidden: Collection[str] = ()  # series, by label
    previous: Sequence[Comparison] = ()  # an earlier run, to stay behind as faint curves


class Charts:
    """Draws the rows of one metric, beside `published` ones and those of XLA's `releases`.

    `of_model` is False if the rows time the user's own code, and not our model of XLA's.
    """

    def __init__(
        self,
        rows: Sequence[Comparison],
        published: Sequence[Comparison],
        header: Header,
        look: Look | None = None,
        releases: Sequence[Comparison] = (),
        *,
        of_model: bool = True,
    ) -> None:
        self._of_model = of_model
        self._rows, self._header, self._look = rows, header, look or Look()
        self._sets = {
            "previous": self._look.previous,
            "published": published,
            "releases": releases,
            "own": rows,
        }
        everything = (*rows, *published, *releases, *self._look.previous)
        # A variant's own name has the colour, and its run the marker.
        names = [
            header.split(name) for row in everything for name in (row.base, row.variant) if name is not None
        ]
        self._colours = colours(name for name, _ in names)
        self._runs = list(dict.fromkeys(run for _, run in names))
        self._margin = next((row.margin for row in everything), 0.0)

    @property
    def bases(self) -> set[str]:
        return {self._header.split(row.base)[0] for row in self._rows}

    def shows_releases(self, facet: Facet) -> bool:
        return any(kind == "releases" for _, _, kind in self._placed(facet))

    def values(self, facet: Facet, *, per_element: bool = False) -> list[Series]:
        found: dict[tuple[str, str], dict[float, Point]] = defaultdict(dict)
        for row, place, kind in self._placed(facet):
            count = (row.benchmark.elements or (facet.x and place)) if per_element else 1
            sides = (row.base, row.base_value, row.base_band), (row.variant, row.value, row.band)
            for name, value, band in sides:
                if name is not None and value is not None and math.isfinite(value) and count:
                    scaled = (band[0] / count, band[1] / count) if band else None
                    found[name, kind].setdefault(place, Point(place, value / count, scaled, row))
        return [self._series(*key, list(points.values())) for key, points in found.items()]

    def ratios(self, facet: Facet) -> list[Series]:
        found: dict[tuple[str, str], list[Point]] = defaultdict(list)
        claims = Series("claimed", "claimed, with no test", _symbols("*", 11, INK))
        unchanged = Series("published", "published as ~ (not significant)", _symbols(r"$\sim$", 9, INK))
        bases = self.bases
        for row, place, kind in self._placed(facet):
            if row.variant is None or (kind != "own" and bases and row.base not in bases):
                continue
            if _printed_as_not_significant(row):
                unchanged.points.append(Point(place, 1.0, None, row))
            elif row.ratio is not None and 0 < row.ratio < math.inf:
                points = (
                    claims.points if kind == "published" and row.value is None else found[row.variant, kind]
                )
                points.append(Point(place, row.ratio, row.interval, row))
        lines = [self._series(*key, points) for key, points in found.items()]
        printed = [series for series in lines if series.kind == "published"]
        for series in (claims, unchanged, *printed[:1]):
            series.lane = "published"
        return [series for series in (claims, unchanged, *lines) if series.points]

    def legend(self, drawn: Sequence[Series], *, margin: bool) -> dict[str, Artist]:
        handles: dict[str, Artist] = {}
        for series in drawn:
            style = dict(series.style)
            style |= {"color": MUTED} if series.kind == "previous" else {}
            style |= {"alpha": 0.15} if self.hides(series.label) else {}
            handles[series.label] = Line2D([], [], **style)
        if any(_on_shared_core(point) for series in drawn for point in series.points):
            handles[_SHARED] = Line2D([], [], **_RING)
        if margin and self._margin:
            handles[f"margin ±{self._margin:g}%"] = Patch(color=_MARGIN_COLOUR)
        return handles

    def hides(self, label: str) -> bool:
        return label in self._look.hidden

    def draw_values(
        self, axes: Axes, facet: Facet, lines: Sequence[Series], label: str, metric: Metric
    ) -> None:
        lines = [series for series in lines if not self.hides(series.label)]
        axis = _draw(axes, facet, lines, label)
        scales.value_axis(axis, [value for series in lines for value in extent(series)], metric)

    def draw_ratios(self, axes: Axes, facet: Facet, lines: Sequence[Series], label: str) -> None:
        lines = [series for series in lines if not self.hides(series.label)]
        axis = _draw(axes, facet, lines, label)
        span, line = (axes.axhspan, axes.axhline) if facet.x else (axes.axvspan, axes.axvline)
        below, above = 1 - self._margin / 100, 1 + self._margin / 100
        span(below, above, color=_MARGIN_COLOUR, alpha=0.8, linewidth=0, zorder=0.6)
        line(1, color=MUTED, linewidth=0.8, zorder=1)
        scales.ratio_axis(axis, [below, above, *(r for series in lines for r in extent(series))])

    def _placed(self, facet: Facet) -> list[tuple[Comparison, float, str]]:
        """Each row with its position and its set. Other rows are cut to the range of a user's own run."""
        places = {member.name: facet.position(member) for member in facet.benchmarks}
        own = [place for place in places.values() if place is not None]
        fitted = facet.x and self._rows and not self._header.recorded
        low, high = (min(own), max(own)) if fitted else (-math.inf, math.inf)
        placed = [
            (row, places.get(row.benchmark.name) if kind == "own" else facet.position(row.benchmark), kind)
            for kind, rows in self._sets.items()
            for row in rows
        ]
        return [
            (row, place, kind) for row, place, kind in placed if place is not None and low <= place <= high
        ]

    def _series(self, variant: str, kind: str, points: list[Point]) -> Series:
        points = sorted(points, key=lambda point: point.position)
        name, run = self._header.split(variant)
        style: dict[str, Any] = {"color": self._colours[name]}
        if kind == "previous":
            style |= {"marker": ".", "markersize": 4, "linewidth": 1.2, "alpha": 0.3, "zorder": 1.5}
            return Series(
                kind, _PREVIOUS, style, [Point(point.position, point.value, None) for point in points]
            )
        if kind == "published":
            style |= {"marker": "D", "markersize": 5, "markerfacecolor": "white", "linestyle": (0, (4, 3))}
            return Series(kind, f"{variant}, published", style | {"linewidth": 1, "zorder": 2}, points)
        if kind == "releases":
            red, green, blue = (part * _RELEASES_SHADE for part in to_rgb(style["color"]))
            style |= {
                "color": to_hex((red, green, blue)),
                "marker": "X",
                "markersize": 6.5,
                "linestyle": "-.",
            }
            style |= {"markeredgewidth": 0, "linewidth": 1.1, "zorder": 2.5}
            return Series(kind, f"{variant}, {RELEASES}", style, points, RELEASES)
        marker, dashes, lighter = _RUN_STYLES[self._runs.index(run) % len(_RUN_STYLES)]
        style |= {"marker": marker, "markersize": 4.5 if len(points) < 25 else 2.5, "linestyle": dashes}
        if lighter:
            red, green, blue = (part + (1 - part) * lighter for part in to_rgb(style["color"]))
            style["color"] = to_hex((red, green, blue))
        label, how_made = variant, self._header.how_made
        if self._sets["published"] and not run:
            label = model_label(variant, how_made) if self._of_model else f"{variant}, {how_made}"
        return Series(kind, label, style | {"linewidth": 1.7, "zorder": 3}, points)


def model_label(variant: str, how_made: str) -> str:
    """The label of our model's series, in a figure that also shows published or released ones."""
    return f"{variant}, {MODEL} ({how_made})"


def extent(series: Series) -> list[float]:
    """What an axis must show. A wild interval runs off the chart and does not flatten the rest."""
    ends = [(point.value, end) for point in series.points for end in point.band or (point.value,)]
    return [min(max(end, value / 1.5), value * 1.5) if value > 0 else value for value, end in ends]


def _printed_as_not_significant(row: Comparison) -> bool:
    """Uses the printed verdict: the final one is also inconclusive after a doubt or with no direction."""
    return row.source == "published" and row.p is not None and row.bare_verdict == "inconclusive"


def _symbols(marker: str, size: float, colour: str) -> dict[str, Any]:
    return {"marker": marker, "markersize": size, "color": colour, "linestyle": "", "markeredgewidth": 0.3}


def _draw(axes: Axes, facet: Facet, lines: Sequence[Series], label: str) -> Any:
    """Returns the axis along which the values lie."""
    if facet.x is None:
        tidy(axes, shortened(facet.title, 70), label)
        _draw_list(axes, facet, lines)
        return axes.xaxis
    tidy(axes, shortened(facet.title, 46), shortened(facet.x, 40), label)
    _draw_curves(axes, facet, lines)
    spots.mark_curves(axes, facet.x)
    return axes.yaxis


def _draw_curves(axes: Axes, facet: Facet, lines: Sequence[Series]) -> None:
    for series in lines:
        axes.plot([p.position for p in series.points], [p.value for p in series.points], **series.style)
        for point in series.points:
            _mark(axes, point.position, point.value, point, series)
        banded = [(point.position, *_finite(point)) for point in series.points if point.band]
        if banded:
            places, lows, highs = zip(*banded, strict=True)
            axes.fill_between(places, lows, highs, color=series.style["color"], alpha=0.18, linewidth=0)
            axes.vlines(places, lows, highs, color=series.style["color"], alpha=0.5, linewidth=0.8)
    own = [place for member in facet.benchmarks if (place := facet.position(member)) is not None]
    scales.size_axis(axes.xaxis, own + [point.position for series in lines for point in series.points])


def _draw_list(axes: Axes, facet: Facet, lines: Sequence[Series]) -> None:
    lanes = list(dict.fromkeys(series.lane or id(series) for series in lines))
    step = min(0.26, 0.6 / max(len(lanes) - 1, 1))  # apart, so that equal values do not hide each other
    for series in lines:
        shift = (lanes.index(series.lane or id(series)) - (len(lanes) - 1) / 2) * step
        places = [point.position + shift for point in series.points]
        (marks,) = axes.plot([point.value for point in series.points], places, **series.style)
        marks.set_linestyle("")
        for point, place in zip(series.points, places, strict=True):
            _mark(axes, point.value, place, point, series)
        banded = [(point.position + shift, *_finite(point)) for point in series.points if point.band]
        if banded:
            axes.hlines(*zip(*banded, strict=True), color=series.style["color"], linewidth=1.4, alpha=0.6)
    names = list(map(plain, told_apart([member.name for member in facet.benchmarks], 42)))
    axes.set_yticks(range(len(names)), names)
    axes.set_yticks([index + 0.5 for index in range(len(names) - 1)], minor=True)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(False, axis="y")
    axes.grid(axis="y", which="minor", color=_MARGIN_COLOUR, linewidth=0.7)


def _mark(axes: Axes, x: float, y: float, point: Point, series: Series) -> None:
    """Lets a panel find the point, and rings it if it was measured on a shared core."""
    if point.row:
        spots.mark(axes, x, y, point.row, series.beside)
    if _on_shared_core(point):
        axes.plot(x, y, **_RING)


def _on_shared_core(point: Point) -> bool:
    return point.row is not None and point.row.core == "shared"


def _finite(point: Point) -> tuple[float, float]:
    low, high = point.band or (point.value, point.value)
    return (max(low, point.value / 1e3), min(high, point.value * 1e3)) if point.value > 0 else (low, high)
