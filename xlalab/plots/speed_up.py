"""What more threads gain: each function against itself on the fewest threads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from xlalab.errors import InputError
from xlalab.plots import spots
from xlalab.plots.sheet import Frame, sheet, shortened
from xlalab.plots.style import MUTED, tidy
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.facets import spread

_MOST_CASES = 8
_HEIGHT = 3.2  # inches
_IDEAL: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": "--"}


def speed_up_figure(results: Results, rows: Sequence[Comparison], frame: Frame) -> Figure:
    sides = {label: results.header.side(label) for label in results.header.variants}
    threads = {label: side.threads for label, side in sides.items() if side.threads}
    if len(set(threads.values())) < 2 or not rows:
        raise InputError("a speed-up needs a sweep over thread counts, such as threads=[1, 2, 4]")
    functions = defaultdict(list)
    for variant in sorted(threads, key=threads.__getitem__):
        functions[replace(sides[variant], threads=None).label].append(variant)
    cases = spread(list(dict.fromkeys(row.benchmark.name for row in rows)), _MOST_CASES)
    colours = {case: colormaps["viridis"](0.85 * i / max(1, len(cases) - 1)) for i, case in enumerate(cases)}
    legend: dict[str, Artist] = {case: Line2D([], [], color=c, marker="o") for case, c in colours.items()}
    legend["ideal"] = Line2D([], [], **_IDEAL)
    layout = [(_HEIGHT, min(2, len(functions) - done)) for done in range(0, len(functions), 2)]
    figure, grid = sheet(frame, legend, layout)

    for axes, (name, variants) in zip((a for row in grid for a in row), functions.items(), strict=True):
        counts = [threads[variant] for variant in variants]
        tidy(axes, shortened(name, 46), "threads", f"speed-up over {counts[0]} thread{'s' * (counts[0] > 1)}")
        axes.plot(counts, [count / counts[0] for count in counts], **_IDEAL)
        header = replace(results.header, variants=tuple(variants), bases={})
        judged = Results(header, results.records).comparisons
        for place, case in enumerate(cases):
            own = [r for r in judged if (r.benchmark.name, r.metric) == (case, rows[0].metric) and r.ratio]
            # A little apart, so that the bars do not hide each other.
            shift = 0.008 * (counts[-1] - counts[0]) * (place - (len(cases) - 1) / 2)
            _draw_case(axes, counts[0], {threads[str(r.variant)] + shift: r for r in own}, colours[case])
        axes.set_xticks(counts)
        axes.set_ylim(0, min(axes.get_ylim()[1], 2 * counts[-1] / counts[0]))
    return figure


def _draw_case(axes: Axes, fewest: int, rows: dict[float, Comparison], colour: tuple[float, ...]) -> None:
    gains = [1 / (row.ratio or 1) for row in rows.values()]
    axes.plot([fewest, *rows], [1, *gains], color=colour, marker="o", markersize=4.5, linewidth=1.7)
    for (place, row), gain in zip(rows.items(), gains, strict=True):
        spots.mark(axes, place, gain, row)
        if row.interval:
            axes.vlines(
                place, 1 / row.interval[1], 1 / row.interval[0], color=[colour], linewidth=1, alpha=0.7
            )
