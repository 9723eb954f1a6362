"""The figures of any Results: a study's run, your own sweep, imported samples or a published table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from xlalab.errors import InputError, unknown
from xlalab.plots import spots
from xlalab.plots.charts import LEGEND_ORDER, Charts, Look, Series
from xlalab.plots.heat_map import heat_map_figure, heat_maps
from xlalab.plots.sheet import headed, sheet, shortened
from xlalab.plots.speed_up import speed_up_figure
from xlalab.plots.style import MUTED
from xlalab.plots.winners import winners_figure
from xlalab.results import Results, machine
from xlalab.results.comparison import Comparison
from xlalab.results.curves import is_number
from xlalab.results.facets import Facet, facets, spread
from xlalab.results.notes import sentence
from xlalab.results.records import CLOCKS, Benchmark, Header, Metric
from xlalab.studies.scorecard.evidence import Evidence, machine_names

VIEWS = ("overview", "curves", "ratio", "per element", "heat map", "best", "speed-up")

_MANY_VARIANTS = 8  # Their curves could not be told apart, so the overview shows the winners.
_MOST_CURVES = 6
_MOST_LISTED = 40
_CURVE_HEIGHT = 2.9  # inches
_METRIC_LABELS = {"time": "time", "cpu": "CPU time", "compile": "compile time"}


def overview(
    results: Results,
    *,
    view: str = "overview",
    metric: str | None = None,
    family: str | None = None,
    x: str | None = None,
    title: str | None = None,
    published: Sequence[Comparison] = (),
    look: Look | None = None,
    releases: Evidence | None = None,
) -> Figure:
    """Values beside ratios, or another of `VIEWS`, for one metric: by default the first.

    `x` names the parameter along the curves. `published` rows and XLA's `releases` lie beside the run's own.
    """
    if view not in VIEWS:
        raise unknown("view", view, VIEWS)
    rows = select(results, metric, family)
    metric = rows[0].metric.name if rows else metric or next((row.metric.name for row in published), None)
    published = [row for row in published if row.metric.name == metric]
    benchmarks = _charted(results, rows) or [row.benchmark for row in published]
    benchmarks = [benchmark for benchmark in benchmarks if family in (None, benchmark.family)]
    title = title or results.header.name
    if not benchmarks or not (rows or published):
        return headed(title, "Nothing has been measured.", {}, 0.1)
    numeric = {name: None for b in benchmarks for name, value in b.params.items() if is_number(value)}
    if x is not None and x not in numeric:
        raise unknown("numeric parameter", x, numeric or ["none"])
    shown = (rows or published)[0].metric
    header = results.header
    if (
        view == "overview"
        and rows
        and len(header.variants) >= _MANY_VARIANTS
        and not (header.bases or published)
    ):
        view = "best" if shown.direction_known else view
    caption = origin(results, rows, intervals=view not in ("heat map", "best"))
    if view == "best":
        charted, left_out = _within_limits(facets((row.benchmark for row in rows or published), x), rows)
        return winners_figure(
            results, rows, charted, f"{title}: the best {metric_label(shown)}", caption + left_out
        )
    if view == "speed-up":
        return speed_up_figure(results, rows, f"{title}: speed-up with threads", caption)
    if view != "heat map":
        theirs = [row for row in releases.rows if row.metric.name == metric] if releases else []
        charts = Charts(rows, published, header, look, theirs, of_model=releases is not None)
        found = facets(benchmarks, x)
        if releases and (not releases.rows or any(map(charts.shows_releases, found))):
            caption += f" {_of_releases(releases, header)}"
        return _facet_figure(charts, found, view, shown, title, caption, rows)
    if not (maps := heat_maps(rows, x)):
        raise InputError("a heat map needs two variants and two parameters that vary")
    return heat_map_figure(maps, f"{title}: change in {metric_label(shown)}", caption)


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


def origin(results: Results, rows: Sequence[Comparison], *, intervals: bool = True) -> str:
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


def metric_label(metric: Metric) -> str:
    unit = "" if metric.unit in ("s", "", metric.name) else f" ({metric.unit})"
    return shortened(_METRIC_LABELS.get(metric.name, metric.name) + unit, 26)


def _of_releases(releases: Evidence, own: Header) -> str:
    """What the releases are, and their machine if it is not that of the figure's own run."""
    header = releases.header
    if header is None:
        return releases.about + " They have not been measured." * releases.possible
    where = "the same machine"
    if header.machine != own.machine or not own.machine:
        theirs, ours = machine_names([header, own])
        where = f"{theirs}, and our model on {ours}" if own.machine else theirs
    preset = f" with the {header.preset} preset" if header.preset not in (None, "", own.preset) else ""
    unfinished = f" {releases.unfinished}." if releases.unfinished else ""
    return f"{releases.about} The releases were {header.how_made}{preset} on {where}.{unfinished}"


def _charted(results: Results, rows: Sequence[Comparison]) -> list[Benchmark]:
    """The benchmarks of `rows`, and those that a run has yet to reach, so that the axes stay fixed."""
    own = {row.benchmark.name: row.benchmark for row in rows}
    elsewhere = {row.benchmark.name for row in results.comparisons} - set(own)
    declared = {b.name: b for b in results.of_kind(Benchmark) if b.name not in elsewhere}
    return list((declared | own).values())


def _facet_figure(
    charts: Charts,
    found: list[Facet],
    view: str,
    metric: Metric,
    title: str,
    caption: str,
    rows: Sequence[Comparison],
) -> Figure:
    shown, left_out = _within_limits(found, rows)
    shown = [replace(facet, title=f"{facet.title}, ".removeprefix(f"{title}, ")[:-2]) for facet in shown]
    if view == "overview" and rows and all(row.base_value is None and row.ratio for row in rows):
        view = "ratio"  # a table that prints changes, but values in no known unit
    values: list[list[Series] | None] = [
        None if view == "ratio" else charts.values(facet, per_element=view == "per element")
        for facet in shown
    ]
    one_sided = bool(rows) and all(row.variant is None for row in rows)
    with_ratios = view == "ratio" or (view == "overview" and not one_sided)
    ratios = [charts.ratios(facet) if with_ratios else None for facet in shown]
    if view == "per element" and rows and not any(values):
        raise InputError("the time per element needs an element count or a numeric parameter that varies")

    drawn = [series for lines in (*values, *ratios) for series in lines or ()]
    drawn.sort(key=lambda series: LEGEND_ORDER.index(series.kind))
    each = 2 if with_ratios and view == "overview" else 1
    layout = _layout(shown, each, len({series.label for series in drawn}))
    legend = charts.legend(drawn, margin=with_ratios)
    figure, grid = sheet(title, caption + left_out, legend, layout)
    spots.mark_legend(figure, [label if any(s.label == label for s in drawn) else None for label in legend])
    for label, text in zip(legend, figure.legends[0].texts if legend else (), strict=True):
        text.set_alpha(0.35 if charts.hides(label) else None)
    free = iter([axes for row in grid for axes in row])
    bases = charts.bases or {"old"}
    against = f"change from {shortened(bases.pop(), 22) if len(bases) == 1 else 'the base'}"
    for facet, value_lines, ratio_lines in zip(shown, values, ratios, strict=True):
        if value_lines is not None:
            charts.draw_values(next(free), facet, value_lines, _value_label(metric, facet, view), metric)
        if ratio_lines is not None:
            axes: Any = next(free)
            charts.draw_ratios(axes, facet, ratio_lines, against)
            if value_lines is not None:
                axes.set_title(_direction(metric) if facet.x else "", loc="left", size=8.5, color=MUTED)
                axes.tick_params(labelleft=facet.x is not None)
    return figure


def _direction(metric: Metric) -> str:
    better = "higher" if metric.higher_is_better else "lower"
    return f"{better} is better" if metric.direction_known else ""


def _value_label(metric: Metric, facet: Facet, view: str) -> str:
    label = metric_label(metric)
    if view != "per element":
        return f"{label} per operation" if metric.name in CLOCKS else label
    counted = facet.x is None or any(member.elements for member in facet.benchmarks)
    return f"{label} per element" if counted else f"{label} / {shortened(facet.x or '', 12)}"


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
    return shown, left_out


def _layout(shown: list[Facet], charts_each: int, series: int) -> list[tuple[float, int]]:
    """Curves go two charts to a row. The list has a row to itself."""
    count = charts_each * sum(facet.x is not None for facet in shown)
    height = _CURVE_HEIGHT if count > 2 else 3.3
    rows = [(height, min(2, count - done)) for done in range(0, count, 2)]
    if shown[-1].x is None:
        lines = len(shown[-1].benchmarks) * min(0.5, 0.18 + 0.045 * series)
        rows.append((0.7 + max(lines, 0.8), charts_each))
    return rows
