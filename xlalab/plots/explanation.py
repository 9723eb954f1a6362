"""Figures that say why: work counts against size, and the cost model."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from xlalab.explanation.cost import CostModel, cost_model
from xlalab.explanation.scaling import Scaling
from xlalab.plots import scales
from xlalab.plots.sheet import sheet, shortened
from xlalab.plots.style import INK, MUTED, colours, tidy
from xlalab.results import Results

__all__ = ["cost", "work"]

_MAX_CURVES = 6
_CACHE = {"color": MUTED, "linestyle": ":", "linewidth": 1.1}
_CROSSING = {"linestyle": "-.", "linewidth": 1.1}
_END = {"linestyle": "--", "linewidth": 1.1}


def cost(model: CostModel | Results) -> Figure:
    """For each curve: the cost with its fit, the cost per element, and the saving per element."""
    model = model if isinstance(model, CostModel) else cost_model(model)
    shown = model.scalings[:_MAX_CURVES]
    palette = colours(name for scaling in shown for name in scaling.series)
    caption = f"Points are {model.source}. Lines are fits on relative error, with 95% bands."
    caption += _left_out(len(model.scalings))
    title = f"Cost model of {', '.join(dict.fromkeys(scaling.curve.family for scaling in shown))}"
    figure, rows = sheet(title, caption, _cost_legend(shown, palette), [(2.9, 3)] * len(shown))
    for scaling, (whole, each, saved) in zip(shown, rows, strict=True):
        name, element, size = scaling.metric.name, scaling.element, f"n ({shortened(scaling.curve.axis, 30)})"
        _draw_costs(tidy(whole, shortened(scaling.curve.label, 60), size, name), scaling, palette, power=0)
        _draw_costs(tidy(each, "", size, f"{name} per {element}"), scaling, palette, power=1)
        _draw_savings(tidy(saved, "", size, f"saving per {element}"), scaling, palette)
        for axes in (whole, each, saved):
            _finish_sizes(axes, scaling, palette)
    return figure


def _cost_legend(scalings: Sequence[Scaling], palette: dict[str, str]) -> dict[str, Artist]:
    legend: dict[str, Artist] = {}
    for name, colour in palette.items():
        growths = [scaling.series[name].growth for scaling in scalings if name in scaling.series]
        law = growths[0].law if len(growths) == 1 and growths[0] else None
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
    """Costs over size to this power."""
    drawn: list[float] = []
    for name, series in scaling.series.items():
        values = np.divide(series.values, np.power(series.sizes, power))
        axes.plot(series.sizes, values, "o", color=palette[name], markersize=4.5)
        drawn += values.tolist()
        if series.growth:
            sizes, fit = np.geomspace(series.sizes[0], series.sizes[-1], 100), series.growth.fit
            centre, half = fit.predict(sizes) / sizes**power, fit.half_width(sizes) / sizes**power
            axes.plot(sizes, centre, color=palette[name], linewidth=1.3)
            low = np.maximum(centre - half, centre / 100)
            axes.fill_between(sizes, low, centre + half, color=palette[name], alpha=0.13, linewidth=0)
    scales.value_axis(axes.yaxis, drawn, scaling.metric)


def _draw_savings(axes: Axes, scaling: Scaling, palette: dict[str, str]) -> None:
    axes.axhline(0, color=MUTED, linewidth=0.8)
    for name, gain in scaling.gains.items():
        points = [(step.size, step.saving_per_element) for step in gain.steps]
        axes.plot(*zip(*points, strict=True), "o-", color=palette[name], markersize=4.5, linewidth=1.3)
        for step in gain.steps:
            if step.interval:
                ends = [step.base * (1 - min(ratio, 2 * step.ratio)) / step.size for ratio in step.interval]
                axes.vlines(step.size, *ends, color=palette[name], alpha=0.5)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: scaling.amount(value)))


def _finish_sizes(axes: Axes, scaling: Scaling, palette: dict[str, str]) -> None:
    for cache, size in scaling.caches.items():
        axes.axvline(size, **_CACHE)
        axes.text(
            size, 0.99, f" {cache}", transform=axes.get_xaxis_transform(), va="top", size=8, color=MUTED
        )
    for name, gain in scaling.gains.items():
        for threshold, style in [*((crossing, _CROSSING) for crossing in gain.crossings), (gain.end, _END)]:
            if threshold and threshold.between:
                axes.axvline(threshold.size, color=palette[name], **style)
    scales.size_axis(axes.xaxis, (size for series in scaling.series.values() for size in series.sizes))


def _left_out(curves: int) -> str:
    return f" Only the first {_MAX_CURVES} of {curves} curves are drawn." if curves > _MAX_CURVES else ""
