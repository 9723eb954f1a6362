"""A curve taken apart: each variant's time, stacked by its largest parts."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from xlalab import units
from xlalab.errors import InputError
from xlalab.explanation.lines.parts import REST, Parts
from xlalab.plots.sheet import Frame, sheet, shortened, told_apart
from xlalab.plots.style import INK, plain, tidy
from xlalab.results.amounts import number
from xlalab.results.curves import ELEMENTS, Curve, find_curves
from xlalab.results.records import Benchmark

# Paul Tol's muted colours, which no variant has.
_COLOURS = ("#cc6677", "#332288", "#ddcc77", "#117733", "#88ccee", "#882255", "#44aa99", "#999933")
_GREY = "#c4c9ce"
_MOST_CURVES, _MOST_COLUMNS = 3, 4
_LINEAR_RANGE = 8  # Where bars would differ by more, they show shares.


def parts(found: Parts, title: str | None = None) -> Figure:
    """A chart for each variant, with a bar for each case: for each element where the cases count them."""
    if not found.variants:
        raise InputError(f"nothing was profiled. {' '.join(found.notes[:1])}")
    curves: list[Curve | None] = [*find_curves(found.benchmarks)] or [None]
    variants, shown = found.variants[:_MOST_COLUMNS], curves[:_MOST_CURVES]
    palette = {
        name: _GREY if name == REST else _COLOURS[i % len(_COLOURS)] for i, name in enumerate(found.names)
    }
    origin = (
        f"{'Recorded' if found.recorded else 'Measured here'} on {found.machine}, by profiling each variant."
    )
    left_out = " The table has the other variants and curves." * (
        variants != found.variants or shown != curves
    )
    frame = Frame(title or f"Where the time goes in {found.name}", origin + left_out)
    legend = {name: Patch(color=colour) for name, colour in palette.items()}
    figure, rows = sheet(frame, legend, [(3.0, len(variants))] * len(shown))
    for curve, charts in zip(shown, rows, strict=True):
        by_name = {benchmark.name: benchmark for benchmark in found.benchmarks}
        cases = [by_name[name] for name in (curve.sizes if curve else by_name)]
        _draw_row(dict(zip(variants, charts, strict=True)), found, cases, curve, palette, len(shown) > 1)
    return figure


def _draw_row(
    charts: Mapping[str, Axes],
    found: Parts,
    cases: Sequence[Benchmark],
    curve: Curve | None,
    palette: Mapping[str, str],
    named: bool,
) -> None:
    seconds = np.array(
        [[[found.seconds[c.name].get(v, {}).get(part, 0) for c in cases] for part in palette] for v in charts]
    )  # by variant, part and case
    per_element = all(case.elements for case in cases)
    heights = seconds / np.array([case.elements for case in cases]) if per_element else seconds
    tallest = heights.sum(axis=1).max(axis=0)
    as_shares = tallest.max() > _LINEAR_RANGE * tallest[tallest > 0].min(initial=np.inf)
    heights = heights / np.where(tallest > 0, tallest, 1) if as_shares else heights
    what = (
        "share of the slowest variant's time"
        if as_shares
        else f"time per {'element' if per_element else 'call'}"
    )
    labels = (
        [number(curve.sizes[c.name]) for c in cases] if curve else told_apart([c.name for c in cases], 18)
    )
    is_crowded = sum(len(label) + 2 for label in labels) * len(charts) > 100
    for position, ((variant, axes), own) in enumerate(zip(charts.items(), heights, strict=True)):
        title = f"{variant}, {curve.label}" if curve and named else variant
        tidy(axes, shortened(title, 40), (curve.axis or ELEMENTS) if curve else "", "" if position else what)
        for height, bottom, colour in zip(own, own.cumsum(axis=0) - own, palette.values(), strict=True):
            axes.bar(range(len(cases)), height, 0.8, bottom, color=colour, edgecolor="white", linewidth=0.4)
        axes.set_xticks(range(len(cases)), map(plain, labels), rotation=45 * is_crowded, color=INK)
        axes.set_ylim(0, 1.04 * heights.sum(axis=1).max())
        axes.grid(False, axis="x")
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        in_time = FuncFormatter(lambda value, _: units.duration(value) if value else "0")
        axes.yaxis.set_major_formatter(PercentFormatter(1) if as_shares else in_time)
        axes.tick_params(labelleft=not position)
