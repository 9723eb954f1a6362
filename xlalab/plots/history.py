"""A timeline: a value against commits or releases, with each step marked."""

import math
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xlalab.plots import scales, spots
from xlalab.plots.sheet import Frame, sheet, shortened, told_apart
from xlalab.plots.style import INK, MUTED, VERDICT_COLOURS, plain, tidy
from xlalab.results import history
from xlalab.results.amounts import percent_or_factor
from xlalab.results.comparison import Comparison
from xlalab.results.records import Header

_MOST_CASES, _MOST_LABELS, _MOST_WORDED = 4, 14, 4
_TALL = 0.3  # of the chart's height
_BOX = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.85}


def history_figure(
    header: Header, rows: Sequence[Comparison], steps: Sequence[Comparison], frame: Frame, label: str
) -> Figure:
    """`rows` are against the first variant, and `steps` each against the one before."""
    cases = defaultdict(list)
    for row in rows:
        cases[row.benchmark.name].append(row)
    moved = {row.benchmark.name for row in steps if history.is_step(row)}
    shown = sorted(cases, key=lambda name: name not in moved)[:_MOST_CASES]
    if len(shown) < len(cases):
        frame = frame.with_footer(f"Showing {len(shown)} of {len(cases)} cases, those with a step first.")
    figure, grid = sheet(frame, {}, [(3.2 if len(shown) == 1 else 2.4, 1)] * len(shown))
    for (axes,), name in zip(grid, (name for name in cases if name in shown), strict=True):
        tidy(axes, shortened(name, 70) * (name != "call"), "", label)
        draw_history(axes, header, cases[name], [row for row in steps if row.benchmark.name == name])
    return figure


def draw_history(axes: Axes, header: Header, rows: Sequence[Comparison], steps: Sequence[Comparison]) -> None:
    variants, first = header.variants, next((row for row in rows if row.base_value), rows[0])
    start, by_variant = first.base_value or math.nan, {row.variant: row for row in rows}
    stepping = {row.variant: row for row in steps}
    # Each is the first one's value times its own ratio, which holds none of the machine's drift.
    values = [
        start,
        *(start * (((row := by_variant.get(name)) and row.ratio) or math.nan) for name in variants[1:]),
    ]
    axes.step(range(len(variants)), values, where="mid", color=MUTED, linewidth=1)
    axes.plot(values, "o", color=INK, markersize=4 if len(variants) < 40 else 2.5)
    drawn = [value for value in values if not math.isnan(value)]
    for place, name in enumerate(variants[1:], 1):
        if (row := by_variant.get(name)) and row.interval:
            drawn += (ends := [start * end for end in row.interval])
            axes.vlines(place, ends[0], ends[1], color=INK, linewidth=3, alpha=0.25)
        if name in stepping and not math.isnan(values[place]):
            spots.mark(axes, place, values[place], stepping[name], history.subject_of(header, name))
    scales.value_axis(axes.yaxis, drawn, first.metric)
    marked = [(variants.index(str(row.variant)), row) for row in steps if history.is_step(row)]
    worded = sorted(marked, key=lambda pair: -abs(math.log(pair[1].ratio or 1)))[:_MOST_WORDED]
    for place, row in marked:
        colour = VERDICT_COLOURS[row.verdict]
        axes.vlines(place - 0.5, values[place - 1], values[place], color=colour, linewidth=3, zorder=3)
        if (place, row) in worded:
            subject = shortened(history.subject_of(header, variants[place]), 32)
            words = f"{percent_or_factor(row.ratio or 1)} {subject}"
            _label_step(axes, plain(words.strip()), place, values, colour)
    gap = math.ceil(len(variants) / _MOST_LABELS)
    ticks: list[int] = []
    for place in (*(place for place, _ in worded), 0, len(variants) - 1, *range(len(variants))):
        ticks += [place] * all(abs(place - other) >= gap for other in ticks)
    names = told_apart(variants, 16)
    slanted = max(map(len, names)) * len(variants) / gap > 80
    labels = [plain(names[place]) for place in sorted(ticks)]
    axes.set_xticks(sorted(ticks), labels, rotation=90 * slanted)
    axes.set_xlim(-0.6, len(variants) - 0.4)
    axes.grid(False, axis="x")


def _label_step(axes: Axes, words: str, place: int, values: Sequence[float], colour: str) -> None:
    """Beside a tall step. A short one's label would hide the points, so it goes towards the middle."""
    low, high = sorted(values[place - 1 : place + 1])
    bottom, top = axes.get_ylim()
    is_left = place < 0.7 * len(values)
    if bottom <= 0 or high / low > (top / bottom) ** _TALL:
        height, offset = math.sqrt(abs(low * high)), (6 if is_left else -6, 0)
    else:
        height, rise = (high, 12) if low * high < bottom * top else (low, -12)
        offset = (-16 if is_left else 16, rise)
    axes.annotate(
        words,
        (place - 0.5, height),
        xytext=offset,
        textcoords="offset points",
        ha="left" if is_left else "right",
        va="center",
        color=colour,
        size=8.5,
        bbox=_BOX,
    )
