"""What each of several versions bought over the one before it."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xlalab.plots import scales, spots
from xlalab.plots.sheet import Frame, label_right, sheet, shortened, told_apart
from xlalab.plots.style import INK, MUTED, VERDICT_COLOURS, colours, plain, tidy
from xlalab.results.amounts import amount
from xlalab.results.comparison import Comparison
from xlalab.results.facets import spread
from xlalab.results.summary import findings

_MOST_CASES = 4
_RUNG = 0.32  # inches


def ladder_figure(rows: Sequence[Comparison], variants: Sequence[str], frame: Frame, label: str) -> Figure:
    """For cases that lie on no curve: a rung for each variant, joined to the one before."""
    cases = defaultdict(list)
    for row in rows:
        cases[row.benchmark.name].append(row)
    shown = spread(list(cases.values()), _MOST_CASES)
    if len(shown) < len(cases):
        frame = frame.with_footer(f"Showing {len(shown)} of {len(cases)} cases.")
    figure, grid = sheet(frame, {}, [(0.85 + _RUNG * len(variants), 1)] * len(shown))
    for (axes,), own in zip(grid, shown, strict=True):
        tidy(axes, shortened(own[0].benchmark.name, 60) * (len(cases) > 1), label)
        _draw(axes, own, variants)
    return figure


def _draw(axes: Axes, rows: Sequence[Comparison], variants: Sequence[str]) -> None:
    metric, palette = rows[0].metric, colours(variants)
    steps = {row.variant: row for row in rows}
    values = {row.base: row.base_value for row in rows} | {str(row.variant): row.value for row in rows}
    words, inks = [], []
    for rung, name in enumerate(variants):
        row, value = steps.get(name), values.get(name)
        bought = (findings([row]) or row.outcome) if row else ""
        words.append(f"{amount(value, metric)}{bought and ':  '}{bought}")
        inks.append(VERDICT_COLOURS[row.verdict] if row and row.verdict in ("better", "worse") else INK)
        if value is None:
            continue
        axes.plot(value, rung, "o", color=palette[name], markersize=7, zorder=3)
        if band := row.band if row else rows[0].base_band:
            axes.hlines(rung, *band, color=palette[name], linewidth=4, alpha=0.4)
        spots.mark(axes, value, rung, row or rows[0])
        if row and row.base_value is not None:
            axes.plot(
                [row.base_value, row.base_value, value], [rung - 1, rung, rung], color=MUTED, linewidth=1
            )
    scales.value_axis(axes.xaxis, [value for value in values.values() if value is not None], metric)
    axes.set_yticks(range(len(variants)), list(map(plain, told_apart(variants, 30))))
    axes.set_ylim(len(variants) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    for text, ink in zip(label_right(axes, words), inks, strict=True):
        text.set_color(ink)
