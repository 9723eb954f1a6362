"""Figures that say why: the parts of the time, work counts against size, and the cost model."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from xlalab.errors import InputError, unknown
from xlalab.explanation.cost import CostModel, cost_model
from xlalab.explanation.scaling import Scaling
from xlalab.explanation.work import Work
from xlalab.plots import scales
from xlalab.plots.figures import metric_label
from xlalab.plots.parts import parts
from xlalab.plots.sheet import Frame, sheet, shortened
from xlalab.plots.style import INK, MUTED, colours, plain, tidy
from xlalab.results import Results
from xlalab.results.amounts import amount
from xlalab.results.curves import ELEMENTS, Curve, find_curves
from xlalab.results.records import Benchmark, Metric
from xlalab.stats.growth import SIZES_TO_NAME

__all__ = ["cost", "parts", "work"]

_MAX_CURVES = 6
_COLUMNS = 4
_LINEAR_RANGE = 30  # values that differ by a larger factor get a logarithmic axis
# Variants often do exactly the same work, so each mark is open and smaller than the one before.
_MARKS = [("o", 8.5, "-"), ("s", 5.5, "--"), ("^", 3.5, ":"), ("D", 2.5, "-.")]
_CACHE: dict[str, Any] = {"color": MUTED, "linestyle": ":", "linewidth": 1.1}
_CACHE_LABEL: dict[str, Any] = {"color": MUTED, "size": 8, "ha": "center", "va": "bottom"}
_CROSSING: dict[str, Any] = {"linestyle": "-.", "linewidth": 1.1}
_END: dict[str, Any] = {"linestyle": "--", "linewidth": 1.1}


def work(counted: Work, counters: Iterable[str] | None = None, per_element: bool = False) -> Figure:
    """One chart for each counter: against size, or as bars where the cases lie on no curve."""
    if not counted.counters:
        raise InputError(f"nothing was counted. {' '.join(counted.notes[:1])}")
    asked = [counters] if isinstance(counters, str) else list(counters or ())
    for counter in asked:
        if counter not in counted.counters:
            raise unknown("counter", counter, counted.counters)
    palette = colours(counted.variants)
    styles: dict[str, Any] = {
        name: dict(
            zip(("marker", "markersize", "linestyle"), marks, strict=True), color=colour, fillstyle="none"
        )
        for (name, colour), marks in zip(palette.items(), itertools.cycle(_MARKS))
    }
    curves = find_curves(counted.benchmarks, of_growth=True)
    on_curves = {name for curve in curves for name in curve.sizes}
    rest = [benchmark for benchmark in counted.benchmarks if benchmark.name not in on_curves]
    groups: list[tuple[Curve | None, list[str]]] = [
        (curve, asked or _moved(counted, curve.sizes)) for curve in curves[:_MAX_CURVES]
    ]
    if rest:
        groups.append((None, asked or _moved(counted, [benchmark.name for benchmark in rest])))

    grids = [_grid(len(chosen)) for _, chosen in groups]
    caption = f"Counted in an instrumented build of the same source.{_left_out(len(curves))}"
    legend = {name: Line2D([], [], **style) for name, style in styles.items()}
    figure, rows = sheet(
        Frame(f"Work in {counted.name}", caption), legend, [row for grid in grids for row in grid]
    )
    unused = iter(rows)
    for (curve, chosen), grid in zip(groups, grids, strict=True):
        charts = [axes for row in itertools.islice(unused, len(grid)) for axes in row]
        for axes, counter in zip(charts, chosen, strict=False):
            if curve:
                _draw_counts(axes, counted, counter, curve, styles, per_element)
            else:
                _draw_bars(axes, counted, counter, rest, palette, per_element)
        if curve and len(groups) > 1:
            charts[0].set_title(plain(f"{shortened(curve.label, 50)}\n{chosen[0]}"), loc="left", size=10)
        for axes in charts[len(chosen) :]:
            axes.set_axis_off()
    return figure


def _moved(counted: Work, cases: Iterable[str]) -> list[str]:
    """The counters that are not zero in all these cases, or else the first."""
    found = [own for case in cases for own in counted.by_case[case].values()]
    return [name for name in counted.counters if any(own.get(name) for own in found)] or counted.counters[:1]


def _grid(charts: int) -> list[tuple[float, int]]:
    rows = math.ceil(charts / _COLUMNS)
    return [(2.4, max(2, math.ceil(charts / rows)))] * rows


def _draw_counts(
    axes: Axes, counted: Work, counter: str, curve: Curve, styles: dict[str, Any], per_element: bool
) -> None:
    unit = ("element" if curve.axis == ELEMENTS else "unit of size") if per_element else "operation"
    tidy(axes, shortened(counter, 36), shortened(curve.axis, 30), f"per {unit}")
    drawn: list[float] = []
    for variant, style in styles.items():
        points = {
            size: count / (size if per_element else 1)
            for name, size in curve.sizes.items()
            if (count := counted.by_case[name].get(variant, {}).get(counter)) is not None
        }
        axes.plot(list(points), list(points.values()), linewidth=1.3, **style)
        drawn += points.values()
    scales.size_axis(axes.xaxis, curve.sizes.values())
    _count_axis(axes, drawn, counter)


def _draw_bars(
    axes: Axes,
    counted: Work,
    counter: str,
    benchmarks: Sequence[Benchmark],
    palette: dict[str, str],
    per_element: bool,
) -> None:
    per_element = per_element and all(benchmark.elements for benchmark in benchmarks)
    tidy(axes, shortened(counter, 36), "", "per element" if per_element else "per operation")
    width, drawn = 0.8 / len(palette), []
    for place, benchmark in enumerate(benchmarks):
        for index, (variant, colour) in enumerate(palette.items()):
            if (count := counted.by_case[benchmark.name].get(variant, {}).get(counter)) is not None:
                drawn.append(count / (benchmark.elements or 1) if per_element else count)
                bar = axes.bar(place - 0.4 + (index + 0.5) * width, drawn[-1], width, color=colour)
                if len(benchmarks) <= 2 or not count:  # a zero has no bar to be seen
                    axes.bar_label(bar, [amount(drawn[-1], Metric(counter, counter))], size=7.5, color=colour)
    names = [plain(shortened(benchmark.name, 26)) for benchmark in benchmarks]
    slanted = len(names) > 1
    axes.set_xticks(range(len(names)), names, rotation=30 * slanted, ha="right" if slanted else "center")
    axes.set_xlim(-0.9, len(names) - 0.1)
    axes.grid(False, axis="x")
    _count_axis(axes, [0, *drawn], counter)


def _count_axis(axes: Axes, counts: Sequence[float], counter: str) -> None:
    """Logarithmic where the counts span decades, with room for zero, which is often the point."""
    metric = Metric(counter, counter)
    positive = [count for count in counts if count > 0] or [1]
    if max(positive) < _LINEAR_RANGE * min(positive):
        axes.set_ylim(-0.06 * max(positive), 1.12 * max(positive))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=all(count % 1 == 0 for count in counts)))
    elif len(positive) == len(counts):
        scales.value_axis(axes.yaxis, counts, metric)
    else:
        low, high = math.floor(math.log10(min(positive))), math.ceil(math.log10(max(positive)))
        axes.set_yscale("symlog", linthresh=10.0**low)
        axes.set_yticks([0, *(10.0**power for power in range(low, high + 1, (high - low) // 6 + 1))])
        axes.set_ylim(-0.3 * 10.0**low, 2 * max(positive))
        axes.minorticks_off()
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: amount(value, metric)))


def cost(model: CostModel | Results) -> Figure:
    """For each curve: the cost with its fit, the cost per element, and the saving per element."""
    model = model if isinstance(model, CostModel) else cost_model(model)
    shown = model.scalings[:_MAX_CURVES]
    palette = colours(name for scaling in shown for name in scaling.series)
    caption = (
        f"Points are {model.source}. Solid lines are fits, with 95% bands; dotted lines only join points."
    )
    caption += _left_out(len(model.scalings))
    title = f"Cost model of {', '.join(dict.fromkeys(scaling.curve.family for scaling in shown))}"
    figure, rows = sheet(Frame(title, caption), _cost_legend(shown, palette), [(2.9, 3)] * len(shown))
    for scaling, (whole, each, saved) in zip(shown, rows, strict=True):
        name, element, size = (
            metric_label(scaling.metric),
            scaling.element,
            "n" if scaling.curve.axis == "n" else f"n ({shortened(scaling.curve.axis, 30)})",
        )
        _draw_costs(tidy(whole, shortened(scaling.curve.label, 60), size, name), scaling, palette, power=0)
        _draw_costs(tidy(each, "", size, f"{name} per {element}"), scaling, palette, power=1)
        _draw_savings(tidy(saved, "", size, f"saving per {element}"), scaling, palette)
        for axes in (whole, each, saved):
            _finish_sizes(axes, scaling, palette)
    return figure


def _cost_legend(scalings: Sequence[Scaling], palette: dict[str, str]) -> dict[str, Artist]:
    legend: dict[str, Artist] = {}
    for name, colour in palette.items():
        curves = [scaling.series[name] for scaling in scalings if name in scaling.series]
        law = curves[0].growth.law if len(curves) == 1 and curves[0].growth else None
        legend[f"{name}: {law}" if law else name] = Line2D([], [], color=colour, marker="o", markersize=4.5)
    gains = [gain for scaling in scalings for gain in scaling.gains.values()]
    if any(crossing.between for gain in gains for crossing in gain.crossings):
        legend["curves cross"] = Line2D([], [], color=INK, **_CROSSING)
    if any(gain.end and gain.end.between for gain in gains):
        legend["gain falls under the margin"] = Line2D([], [], color=INK, **_END)
    if any(scaling.caches for scaling in scalings):
        legend["working set fills a cache"] = Line2D([], [], **_CACHE)
    return legend


def _draw_costs(axes: Axes, scaling: Scaling, palette: dict[str, str], power: int) -> None:
    """Draws cost / size ** power: 0 gives the whole cost, and 1 the cost per element."""
    drawn: list[float] = []
    for name, series in scaling.series.items():
        values = np.divide(series.values, np.power(series.sizes, power))
        # Where the sentences name no law, a fitted line would claim more than they do.
        described = series.growth and series.growth.law and len(series.sizes) >= SIZES_TO_NAME
        axes.plot(series.sizes, values, "o" if described else "o:", color=palette[name], markersize=4.5)
        drawn += values.tolist()
        if series.growth and described:
            sizes, fit = np.geomspace(series.fitted[0], series.fitted[-1], 100), series.growth.fit
            centre, half = fit.predict(sizes) / sizes**power, fit.half_width(sizes) / sizes**power
            axes.plot(sizes, centre, color=palette[name], linewidth=1.3)
            low = np.maximum(centre - half, centre / 100)
            axes.fill_between(sizes, low, centre + half, color=palette[name], alpha=0.13, linewidth=0)
    scales.value_axis(axes.yaxis, drawn, scaling.metric)


def _draw_savings(axes: Axes, scaling: Scaling, palette: dict[str, str]) -> None:
    axes.axhline(0, color=MUTED, linewidth=0.8)
    for name, gain in scaling.gains.items():
        points = [(point.size, point.saving_per_element) for point in gain.points]
        axes.plot(*zip(*points, strict=True), "o:", color=palette[name], markersize=4.5, linewidth=1.3)
        for point in gain.points:
            if point.interval:
                high, low = (point.base * (1 - min(r, 2 * point.ratio)) / point.size for r in point.interval)
                axes.vlines(point.size, low, high, color=palette[name], alpha=0.5)
    compared = [point for gain in scaling.gains.values() for point in gain.points]
    proven = [abs(point.saving_per_element) for point in compared if point.verdict in ("better", "worse")]
    if proven and max(proven) > _LINEAR_RANGE * min(proven):
        axes.set_yscale("symlog", linthresh=10.0 ** math.floor(math.log10(min(proven))))
        axes.minorticks_off()
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: scaling.amount(value)))


def _finish_sizes(axes: Axes, scaling: Scaling, palette: dict[str, str]) -> None:
    for cache, size in scaling.caches.items():
        axes.axvline(size, **_CACHE)
        axes.text(size, 1, cache, transform=axes.get_xaxis_transform(), **_CACHE_LABEL)
    if scaling.caches:
        axes.set_title(axes.get_title("left"), loc="left", size=10, color=INK, pad=14)
    for name, gain in scaling.gains.items():
        for threshold, style in [*((crossing, _CROSSING) for crossing in gain.crossings), (gain.end, _END)]:
            if threshold and threshold.between:
                axes.axvline(threshold.size, color=palette[name], **style)
    scales.size_axis(axes.xaxis, (size for series in scaling.series.values() for size in series.sizes))


def _left_out(curves: int) -> str:
    return f" Only the first {_MAX_CURVES} of {curves} curves are drawn." if curves > _MAX_CURVES else ""
