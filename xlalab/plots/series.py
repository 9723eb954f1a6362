"""The series of a facet, each with its look: the variants' values, and their ratios to the base."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from matplotlib.colors import to_hex, to_rgb

from xlalab.plots.style import INK, MUTED, colours
from xlalab.results.comparison import Comparison
from xlalab.results.facets import Facet
from xlalab.results.overlay import Overlay
from xlalab.results.records import Header

# For each run that is laid over another: its marker, its dashes, and how much lighter its colours are.
_RUN_STYLES = [("o", "-", 0.0), ("s", ":", 0.45), ("^", "-.", 0.25), ("v", (0, (1, 3)), 0.6)]
_PUBLISHED: dict[str, Any] = {"marker": "D", "markersize": 4.5, "markerfacecolor": "white", "linestyle": "--"}
_MEASURED_ELSEWHERE: dict[str, Any] = {
    "marker": "X",
    "markersize": 6,
    "markeredgewidth": 0,
    "linestyle": "-.",
}
_ELSEWHERE_COLOUR = "#8a5fa8"
PREVIOUS = "previous run"
# A gap of under this share of a chart's height is hard to see.
_VISIBLE_GAP = 1 / 8
_WORTH_DIVIDING = 0.7  # of the height that the curves take otherwise


class Point(NamedTuple):
    position: float
    value: float
    band: tuple[float, float] | None
    row: Comparison | None = None


@dataclass
class Series:
    key: str  # by which a reader hides it: a variant, or an overlay
    label: str
    style: dict[str, Any]
    points: list[Point] = field(default_factory=list)
    beside: str = ""  # the name of its overlay
    lane: str = ""  # in a list, series of one lane lie at the same height

    @property
    def is_line(self) -> bool:
        return self.style.get("linestyle") != "" and self.key != PREVIOUS

    def extent(self) -> list[float]:
        """What an axis must show. A wild interval runs off the chart and does not flatten the rest."""
        ends = [(point.value, end) for point in self.points for end in point.band or (point.value,)]
        return [min(max(end, value / 1.5), value * 1.5) if value > 0 else value for value, end in ends]


class Rows:
    """The rows of one metric, with any overlays and an earlier run that stays behind as faint curves."""

    def __init__(
        self,
        own: Sequence[Comparison],
        header: Header,
        overlays: Sequence[Overlay] = (),
        previous: Sequence[Comparison] = (),
    ) -> None:
        self.own, self._header = own, header
        self._overlays, self._previous = overlays, Overlay(PREVIOUS, previous)
        everything = (*own, *(row for overlay in overlays for row in overlay.rows), *previous)
        # A variant's own name has the colour, and its run the marker.
        sides = [
            header.side(name) for row in everything for name in (row.base, row.variant) if name is not None
        ]
        self._colours = colours(side.name for side in sides)
        self._runs = list(dict.fromkeys(side.run for side in sides))
        self.margin = next((row.margin for row in everything), 0.0)
        self.bases = {header.side(row.base).name for row in own}

    def values(self, facet: Facet, *, per_element: bool = False, overlays: bool = False) -> list[Series]:
        lines = []
        for source in (None, *(self._overlays if overlays or not self.own else ()), self._previous):
            found: defaultdict[str, dict[float, Point]] = defaultdict(dict)
            for row, place in self._placed(facet, source):
                count = (row.benchmark.elements or (facet.x and place)) if per_element else 1
                sides = (row.base, row.base_value, row.base_band), (row.variant, row.value, row.band)
                for name, value, band in sides:
                    if name is not None and value is not None and math.isfinite(value) and count:
                        scaled = (band[0] / count, band[1] / count) if band else None
                        found[name].setdefault(place, Point(place, value / count, scaled, row))
            lines += [self._series(name, source, [*points.values()]) for name, points in found.items()]
        return lines

    def ratios(self, facet: Facet) -> list[Series]:
        claims = Series("claimed", "claimed, with no test", _symbols("*", 11), lane="published")
        unchanged = Series("~", "published as ~ (not significant)", _symbols(r"$\sim$", 9), lane="published")
        lines = []
        for source in (None, *self._overlays, self._previous):
            found: defaultdict[str, list[Point]] = defaultdict(list)
            for row, place in self._placed(facet, source):
                if row.variant is None or (source and self.bases and row.base not in self.bases):
                    continue
                if _printed_as_not_significant(row):
                    unchanged.points.append(Point(place, 1.0, None, row))
                elif row.ratio is not None and 0 < row.ratio < math.inf:
                    is_claim = source and row.source == "published" and row.value is None
                    points = claims.points if is_claim else found[row.variant]
                    points.append(Point(place, row.ratio, row.interval, row))
            lines += [self._series(name, source, own, alone=len(found) == 1) for name, own in found.items()]
        return [series for series in (*lines, claims, unchanged) if series.points]

    def gains_by_division(self, facet: Facet) -> bool:
        """Whether the variants lie on top of each other, and the value per element would part them."""
        whole, each = (self.values(facet, per_element=divided) for divided in (False, True))
        if not facet.x or [len(s.points) for s in whole] != [len(s.points) for s in each]:
            return False
        if any(point.value <= 0 for series in each for point in series.points):
            return False
        gaps = defaultdict(list)
        for row, _ in self._placed(facet, None):
            if row.ratio:
                gaps[row.variant].append(abs(math.log(row.ratio)))
        gap = min(map(median, gaps.values()), default=math.inf)
        return gap < _VISIBLE_GAP * _height(whole) and _height(each) < _WORTH_DIVIDING * _height(whole)

    def _placed(self, facet: Facet, source: Overlay | None) -> Iterator[tuple[Comparison, float]]:
        """Each row with its position. An overlay is cut to the range of a user's own run."""
        places = {member.name: facet.position(member) for member in facet.benchmarks}
        own = [place for place in places.values() if place is not None]
        fitted = facet.x and self.own and not self._header.recorded
        low, high = (min(own), max(own)) if fitted else (-math.inf, math.inf)
        for row in source.rows if source else self.own:
            place = facet.position(row.benchmark) if source else places.get(row.benchmark.name)
            if place is not None and low <= place <= high:
                yield row, place

    def _series(
        self, variant: str, source: Overlay | None, points: list[Point], alone: bool = False
    ) -> Series:
        """An overlay's only series goes by the overlay's name, in a colour that no variant has."""
        points = sorted(points, key=lambda point: point.position)
        side = self._header.side(variant)
        colour = self._colours[side.name]
        if source is self._previous:
            faint = {"color": colour, "marker": ".", "markersize": 4, "linewidth": 1.2, "alpha": 0.3}
            bare = [Point(point.position, point.value, None) for point in points]
            return Series(PREVIOUS, PREVIOUS, faint | {"zorder": 1.5}, bare)
        if source:
            style, neutral = (
                (_MEASURED_ELSEWHERE, _ELSEWHERE_COLOUR) if source.header else (_PUBLISHED, MUTED)
            )
            style = style | {"color": neutral if alone else colour, "linewidth": 1, "zorder": 2}
            label = source.name if alone else f"{variant}, {source.name}"
            lane = "published" * (alone and not source.header)
            return Series(source.name, label, style, points, source.name, lane)
        marker, dashes, lighter = _RUN_STYLES[self._runs.index(side.run) % len(_RUN_STYLES)]
        red, green, blue = (part + (1 - part) * lighter for part in to_rgb(colour))
        style = {"color": to_hex((red, green, blue)), "marker": marker, "linestyle": dashes, "zorder": 3}
        style |= {"markersize": 4.5 if len(points) < 25 else 2.5, "linewidth": 1.9}
        return Series(variant, variant, style, points)


def _height(lines: Sequence[Series]) -> float:
    """On a logarithmic axis."""
    values = [point.value for series in lines if series.key != PREVIOUS for point in series.points]
    return math.log(max(values) / min(values)) if values and min(values) > 0 else 0.0


def _printed_as_not_significant(row: Comparison) -> bool:
    """Uses the printed verdict: the final one is also inconclusive after a doubt or with no direction."""
    return row.source == "published" and row.p is not None and row.bare_verdict == "inconclusive"


def _symbols(marker: str, size: float) -> dict[str, Any]:
    return {"marker": marker, "markersize": size, "color": INK, "linestyle": "", "markeredgewidth": 0.3}
