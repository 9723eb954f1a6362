"""Each pass's own ratio, in the order of the passes, over the row's mean and interval."""

import math
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from xlalab.errors import InputError
from xlalab.plots.sheet import Frame, sheet, shortened
from xlalab.plots.style import INK, MUTED, colours, tidy
from xlalab.results.amounts import notation
from xlalab.results.comparison import Comparison

_MOST_ROWS = 6
_HEIGHT = 2.5  # inches
_BAND_ALPHA = 0.15
_WIDE = 4  # an axis that spans this factor is logarithmic


def passes_figure(rows: Sequence[Comparison], variants: Sequence[str], frame: Frame) -> Figure:
    drawable = [row for row in rows if row.passes]
    if not drawable:
        raise InputError("a picture of the passes needs two variants that were measured in one run")
    telling = sorted(drawable, key=lambda row: (not row.groups, min(row.passes) / max(row.passes)))
    chosen = {row.key for row in telling[:_MOST_ROWS]}
    shown = [row for row in drawable if row.key in chosen]
    if len(shown) < len(drawable):
        frame = frame.with_footer(
            f"Showing the {len(shown)} of {len(drawable)} rows whose passes differ most."
        )
    legend: dict[str, Artist] = {
        "a pass": Line2D([], [], color=MUTED, marker="o", linestyle=""),
        "the row": Line2D([], [], color=MUTED),
        "its 95% interval": Patch(color=MUTED, alpha=_BAND_ALPHA),
    }
    if any(row.groups for row in shown):
        legend["a group of passes"] = Line2D([], [], color=INK, linewidth=0.8, linestyle=":")
    layout = [(_HEIGHT, min(2, len(shown) - done)) for done in range(0, len(shown), 2)]
    figure, grid = sheet(frame, legend, layout)
    colour_of = colours(variants)
    for axes, row in zip((axes for line in grid for axes in line), shown, strict=True):
        _draw(axes, row, colour_of[str(row.variant)])
    return figure


def _draw(axes: Axes, row: Comparison, colour: str) -> None:
    name = f"{shortened(row.benchmark.name, 26)}: {shortened(str(row.variant), 18)}"
    tidy(axes, name, "pass", f"change from {shortened(row.base, 16)}")
    axes.plot(range(1, len(row.passes) + 1), row.passes, "o", color=colour, markersize=4.5)
    axes.axhline(row.ratio or 1, color=colour, linewidth=1.5)
    for ratio in row.groups.ratios if row.groups else ():
        axes.axhline(ratio, color=INK, linewidth=0.8, linestyle=":")
    least, most = min(row.passes), max(row.passes)
    if row.interval:
        # The interval of two passes can be far wider than they lie apart, and would squeeze them into one.
        ends = max(row.interval[0], least / 2), min(row.interval[1], most * 2)
        axes.axhspan(*row.interval, color=colour, alpha=_BAND_ALPHA, linewidth=0)
        least, most = min(least, ends[0]), max(most, ends[1])
    room = max(most / least, 1.02) ** 0.08
    if most / least > _WIDE:
        axes.set_yscale("log")
        axes.set_yticks(_round_factors(least / room, most * room))
        axes.yaxis.set_minor_locator(NullLocator())
    axes.set_ylim(least / room, most * room)
    written = notation((least, most))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda ratio, _: written(ratio)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _round_factors(least: float, most: float) -> list[float]:
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    steps = (1, 2, 5) if len(powers) <= 4 else (1,)
    return [tick for power in powers for step in steps if least <= (tick := step * 10.0**power) <= most]
