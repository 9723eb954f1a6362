"""The figures of any Results: a study's run, your own sweep, imported samples or a published table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from matplotlib.figure import Figure

from xlalab.errors import InputError, unknown
from xlalab.plots import charts, spots
from xlalab.plots.heat_map import heat_map_figure, heat_maps
from xlalab.plots.history import history_figure
from xlalab.plots.passes import passes_figure
from xlalab.plots.series import Rows, Series
from xlalab.plots.sheet import Frame, framed, sheet, shortened
from xlalab.plots.speed_up import speed_up_figure
from xlalab.plots.steps import ladder_figure
from xlalab.plots.style import WIDTH
from xlalab.plots.winners import winners_figure
from xlalab.results import Results, machine
from xlalab.results.comparison import Comparison
from xlalab.results.curves import is_number
from xlalab.results.facets import Facet, facets, spread
from xlalab.results.notes import sentence
from xlalab.results.overlay import Overlay
from xlalab.results.records import CLOCKS, Benchmark, Header, Metric
from xlalab.results.summary import summary

VIEWS = (
    "overview",
    "curves",
    "ratio",
    "per element",
    "steps",
    "history",
    "heat map",
    "best",
    "speed-up",
    "passes",
)

_MANY_VARIANTS = 8  # Their curves could not be told apart, so the overview shows the winners.
_MOST_CURVES = 6
_MOST_LISTED = 40
_CURVE_HEIGHT = 2.9  # inches
_METRIC_LABELS = {"time": "time", "cpu": "CPU time", "compile": "compile time"}


@dataclass(frozen=True)
class Look:
    """How a panel or a page shows a figure."""

    hidden: Collection[str] = ()  # series, by key
    previous: Sequence[Comparison] = ()  # an earlier run, to stay behind as faint curves
    headed: bool = True  # False where the summary stands above it already
    width: float = WIDTH


def overview(
    results: Results,
    *,
    view: str = "overview",
    metric: str | None = None,
    family: str | None = None,
    x: str | None = None,
    title: str | None = None,
    overlays: Sequence[Overlay] = (),
    on_curves: bool = False,
    look: Look | None = None,
) -> Figure:
    """Values beside ratios, or another of `VIEWS`, for one metric: by default the first.

    `x` names the parameter along the curves. `overlays` lie on the change, and on the values if `on_curves`.
    """
    if view not in VIEWS:
        raise unknown("view", view, VIEWS)
    look, header = look or Look(), results.header
    judged = results.stepwise() if view == "steps" else results
    rows = select(judged, metric, family)
    theirs = [row for overlay in overlays for row in overlay.rows if metric in (None, row.metric.name)]
    shown = next((row.metric for row in (*rows, *theirs)), None)
    overlays = [] if view == "steps" else [_of_metric(overlay, shown) for overlay in overlays]
    benchmarks = _charted(results, rows) or [row.benchmark for each in overlays for row in each.rows]
    benchmarks = [benchmark for benchmark in benchmarks if family in (None, benchmark.family)]
    if not (benchmarks and shown) or (view == "steps" and not rows):
        return framed(Frame(title or header.name, "Nothing has been measured."), {}, 0.1)
    numeric = {name: None for b in benchmarks for name, value in b.params.items() if is_number(value)}
    if x is not None and x not in numeric:
        raise unknown("numeric parameter", x, numeric or ["none"])
    if rows and (
        view == "history" or (view == "overview" and header.timeline and not (header.bases or overlays))
    ):
        answer = results.summary() if header.timeline else summary(rows, results.notes)
        frame = Frame(title or answer, provenance(results, rows, True), answer * bool(title), look.width)
        frame = frame if look.headed else frame._replace(title="", subtitle="")
        return history_figure(
            header, rows, select(results.stepwise(), shown.name, family), frame, metric_label(shown)
        )
    if view == "overview" and rows and len(header.variants) >= _MANY_VARIANTS and shown.direction_known:
        view = view if header.bases or overlays else "best"

    told = rows if metric else [row for row in judged.comparisons if family in (None, row.benchmark.family)]
    frame = frame_of(results, told, title, intervals=view not in ("heat map", "best", "passes"))
    frame = (frame if look.headed else Frame("", frame.footer))._replace(width=look.width)
    if view == "best":
        charted, left_out = _within_limits(facets((row.benchmark for row in rows or theirs), x), rows)
        frame = _about(frame.with_footer(left_out), f"The best {metric_label(shown)} in each case")
        return winners_figure(results, rows, charted, frame)
    if view == "speed-up":
        return speed_up_figure(results, rows, frame)
    if view == "passes":
        return passes_figure(rows, header.variants, _about(frame, f"The {metric_label(shown)}, pass by pass"))
    if view == "heat map":
        if not (maps := heat_maps(rows, x)):
            raise InputError("a heat map needs two variants and two parameters that vary")
        return heat_map_figure(maps, _about(frame, f"The change in {metric_label(shown)}"))
    found = facets(benchmarks, x)
    if view == "steps" and not any(facet.x for facet in found):
        return ladder_figure(rows, header.variants, frame, metric_label(shown))
    drawing = _Drawing(
        Rows(rows, header, overlays, look.previous), header, view, shown, look.hidden, on_curves
    )
    return drawing.figure(found, frame, overlays)


def select(results: Results, metric: str | None = None, family: str | None = None) -> list[Comparison]:
    """The rows of one metric, by default the first, and of one family or all."""
    rows = results.comparisons
    families = dict.fromkeys(row.benchmark.family for row in rows)
    if rows and family is not None and family not in families:
        raise unknown("family", family, families)
    rows = [row for row in rows if family in (None, row.benchmark.family)]
    metrics = list(dict.fromkeys(row.metric.name for row in rows))
    if rows and metric is not None and metric not in metrics:
        raise unknown("metric", metric, metrics)
    return [row for row in rows if row.metric.name == (metric or metrics[0])]


def frame_of(
    results: Results, rows: Sequence[Comparison], title: str | None, *, intervals: bool = True
) -> Frame:
    """The rows' summary heads a figure, under any title that was given."""
    answer = summary(rows, results.notes) if rows else ""
    footer = provenance(results, rows, intervals)
    if title or not answer:
        return Frame(title or results.header.name, footer, answer)
    return Frame(answer, f"{shortened(results.header.name, 70)}. {footer}")


def metric_label(metric: Metric) -> str:
    unit = "" if metric.unit in ("s", "", metric.name) else f" ({metric.unit})"
    return shortened(_METRIC_LABELS.get(metric.name, metric.name) + unit, 26)


def _about(frame: Frame, topic: str) -> Frame:
    return frame._replace(subtitle=f"{frame.subtitle} {topic}.".strip())


def _of_metric(overlay: Overlay, metric: Metric | None) -> Overlay:
    return replace(overlay, rows=[row for row in overlay.rows if metric and row.metric.name == metric.name])


def provenance(results: Results, rows: Sequence[Comparison], intervals: bool) -> str:
    """Says whether the figures were measured, and where, or imported or published."""
    header, sources = results.header, {row.source for row in rows}
    sentences = []
    if "measured" in sources and (header.machine or not header.runs):
        where = f" on {machine.label(header)}" if header.machine else ""
        sentences.append(
            f"{header.how_made.capitalize()}{where}{f', {header.preset} preset' if header.preset else ''}."
        )
    if "imported" in sources:
        sentences.append("Imported samples.")
    if any(row.source == "published" and row.interval for row in rows):
        sentences.append("Published figures, with intervals where the printed figures give one.")
    elif "published" in sources or not rows:
        sentences.append("Published figures, which come with no interval.")
    said = (n for n in results.notes if n.benchmark is None and n.code in ("measured_on", "unfinished"))
    sentences += [f"{sentence(note)}." for note in said]
    if shared := len({row.benchmark.name for row in rows if row.core == "shared"}):
        sentences.append(f"On a shared core in {shared} case{'s' * (shared > 1)}.")
    if intervals and any(row.estimate for row in rows):
        sentences.append("Bands and bars are 95% intervals.")
    empty = (row for row in rows if (row.base_value, row.value, row.ratio) == (None, None, None))
    if absent := list(dict.fromkeys(row.benchmark.name for row in empty)):
        more = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
        sentences.append(f"Skipped or failed: {shortened(absent[0], 60)}{more}.")
    return " ".join(sentences)


def _origin_of(overlay: Overlay, own: Header) -> str:
    """What an overlay is, and its machine if that is not the figure's own."""
    if (header := overlay.header) is None:
        return overlay.about
    is_same = header.machine == own.machine and header.recorded == own.recorded
    where = "the same machine" if is_same else machine.told_apart([header, own])[0]
    preset = f" with the {header.preset} preset" if header.preset not in (None, "", own.preset) else ""
    return f"{overlay.about} They were {header.how_made}{preset} on {where}."


def _charted(results: Results, rows: Sequence[Comparison]) -> list[Benchmark]:
    """The benchmarks of `rows`, and those that a run has yet to reach, so that the axes stay fixed."""
    own = {row.benchmark.name: row.benchmark for row in rows}
    elsewhere = {row.benchmark.name for row in results.comparisons} - set(own)
    declared = {b.name: b for b in results.of_kind(Benchmark) if b.name not in elsewhere}
    return list((declared | own).values())


@dataclass(frozen=True)
class _Chart:
    facet: Facet
    lines: Sequence[Series]
    label: str
    of_ratios: bool


@dataclass(frozen=True)
class _Drawing:
    """The views that are made of curves and lists."""

    rows: Rows
    header: Header
    view: str
    metric: Metric
    hidden: Collection[str]
    on_curves: bool

    def figure(self, found: list[Facet], frame: Frame, overlays: Sequence[Overlay]) -> Figure:
        shown, left_out = _within_limits(found, self.rows.own)
        if len(shown) == 1:
            shown = [replace(shown[0], title="")]  # The footer names it.
        own_name = f"{self.header.name}, "
        groups = [self._charts(replace(facet, title=facet.title.removeprefix(own_name))) for facet in shown]
        every = [chart for group in groups for chart in group]
        drawn = [series for chart in every for series in chart.lines]
        if self.view == "per element" and self.rows.own and not drawn:
            raise InputError("the time per element needs an element count or a numeric parameter that varies")

        beside = {series.beside for series in drawn}
        origins = [_origin_of(each, self.header) for each in overlays if each.name in beside or not each.rows]
        margin = self.rows.margin * any(chart.of_ratios for chart in every)
        legend, keys = charts.legend([(chart.facet, chart.lines) for chart in every], self.hidden, margin)
        layout = _layout(shown, len(groups[0]), len({series.label for series in drawn}))
        figure, grid = sheet(frame.with_footer(" ".join(filter(None, [*origins, left_out]))), legend, layout)
        spots.mark_legend(figure, keys)
        for key, text in zip(keys, figure.legends[0].texts if legend else (), strict=True):
            text.set_alpha(0.35 if key in self.hidden else None)
        free = (axes for row in grid for axes in row)
        for group in groups:
            for place, (chart, axes) in enumerate(zip(group, free, strict=False)):
                lines = [series for series in chart.lines if series.key not in self.hidden]
                facet = replace(chart.facet, title="") if place else chart.facet
                if chart.of_ratios:
                    charts.draw_ratios(axes, facet, lines, chart.label, self.metric, self.rows.margin)
                else:
                    charts.draw_values(axes, facet, lines, chart.label, self.metric)
                axes.tick_params(labelleft=bool(facet.x) or not place)
        return figure

    def _charts(self, facet: Facet) -> list[_Chart]:
        own, view = self.rows.own, self.view
        if view in ("overview", "steps") and own and all(row.base_value is None and row.ratio for row in own):
            view = "ratio"  # a table that prints changes, but values in no known unit
        found = []
        if view != "ratio":
            divided = view == "per element" or (view != "curves" and self.rows.gains_by_division(facet))
            lines = self.rows.values(facet, per_element=divided, overlays=self.on_curves)
            found.append(_Chart(facet, lines, self._value_label(facet, divided), of_ratios=False))
        one_sided = bool(own) and all(row.variant is None for row in own)
        if view == "ratio" or (view in ("overview", "steps") and not one_sided):
            found.append(_Chart(facet, self.rows.ratios(facet), self._ratio_label(), of_ratios=True))
        return found

    def _value_label(self, facet: Facet, divided: bool) -> str:
        label = metric_label(self.metric)
        if not divided:
            return f"{label} per call" if self.metric.name in CLOCKS else label
        counted = facet.x is None or any(member.elements for member in facet.benchmarks)
        return f"{label} per element" if counted else f"{label} / {shortened(facet.x or '', 12)}"

    def _ratio_label(self) -> str:
        base, *others = self.rows.bases or ["old"]
        against = "the one before" if self.view == "steps" else "the base" if others else shortened(base, 16)
        better = "higher" if self.metric.higher_is_better else "lower"
        gap = " " if len(against) < 8 else "\n"
        return f"change from {against}" + f"{gap}({better} is better)" * self.metric.direction_known


def _within_limits(found: list[Facet], rows: Sequence[Comparison]) -> tuple[list[Facet], str]:
    """What fits in a figure, and a sentence on what does not."""
    curves = [facet for facet in found if facet.x]
    shown, left_out = spread(curves, _MOST_CURVES), ""
    if len(shown) < len(curves):
        left_out += f" Showing {len(shown)} of {len(curves)} curves; choose a family or a smaller grid."
    if found[-1].x is None:
        listed = found[-1].benchmarks
        if len(listed) > _MOST_LISTED:
            moved = {row.benchmark.name: max(row.ratio, 1 / row.ratio) for row in rows if row.ratio}
            left_out += f" Listing the {_MOST_LISTED} of {len(listed)} benchmarks that changed most."
            listed = sorted(listed, key=lambda member: -moved.get(member.name, 0))[:_MOST_LISTED]
        shown.append(Facet("", listed))
    return shown, left_out.strip()


def _layout(shown: list[Facet], charts_each: int, series: int) -> list[tuple[float, int]]:
    """Curves go two charts to a row. The list has a row to itself."""
    count = charts_each * sum(facet.x is not None for facet in shown)
    rows = [(_CURVE_HEIGHT, min(2, count - done)) for done in range(0, count, 2)]
    if shown[-1].x is None:
        lines = len(shown[-1].benchmarks) * min(0.5, 0.18 + 0.045 * series)
        rows.append((0.7 + max(lines, 0.8), charts_each))
    return rows
