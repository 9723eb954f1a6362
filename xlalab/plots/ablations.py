"""What each part of a change, or each modelling choice, is worth."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from xlalab.errors import InputError
from xlalab.plots import scales
from xlalab.plots.figures import frame_of, metric_label, select
from xlalab.plots.sheet import framed, label_right, shortened
from xlalab.plots.style import INK, MUTED, colours, plain, tidy
from xlalab.results import Results
from xlalab.results.amounts import amount
from xlalab.results.comparison import Comparison
from xlalab.results.facets import spread

_MOST_CASES = 6


def ablation(results: Results, *, metric: str | None = None, title: str | None = None) -> Figure:
    """For each case, a bar for every variant, as a share of the base."""
    rows = select(results, metric)
    cases = defaultdict(list)
    for row in rows:
        if row.ratio is not None and row.ratio > 0:
            cases[row.benchmark.name].append(row)
    if not cases:
        raise InputError("an ablation needs a case that was measured in two variants or more")
    shown = spread(list(cases.values()), _MOST_CASES)
    caption = "? marks an inconclusive change."
    if len(shown) < len(cases):
        caption += f" Showing {len(shown)} of {len(cases)} cases."
    variants = list(dict.fromkeys(str(name) for row in rows for name in (row.base, row.variant)))
    lines = -(-len(shown) // 2)
    figure = framed(
        frame_of(results, rows, title).with_footer(caption), {}, lines * (0.95 + 0.27 * len(variants))
    )
    charts = list(figure.subplots(lines, min(2, len(shown)), squeeze=False).flat)
    longest = max(row.ratio or 1 for case in shown for row in case)
    for index, (axes, case) in enumerate(zip(charts, shown, strict=False)):
        _draw(axes, case, colours(variants), max(longest, 1) * 1.06)
        axes.tick_params(labelleft=index % 2 == 0)
    for axes in charts[len(shown) :]:
        axes.set_axis_off()
    return figure


def _draw(axes: Axes, rows: Sequence[Comparison], palette: Mapping[str, str], limit: float) -> None:
    variants, first = list(palette), rows[0]
    figures = dict.fromkeys(variants, "")
    written = scales.ratio_labels([row.ratio or 1 for row in rows], first.metric)
    for row in rows:
        figures[row.base] = amount(row.base_value, row.metric)
        place, ratio = variants.index(str(row.variant)), row.ratio or 1
        axes.barh(place, ratio, 0.66, color=palette[str(row.variant)])
        if row.interval:
            axes.hlines(place, row.interval[0], min(row.interval[1], limit), color=INK, linewidth=1.2)
        doubt = "?" if row.verdict == "inconclusive" else ""
        figures[str(row.variant)] = f"{amount(row.value, row.metric)}  {written(ratio)}{doubt}"
    for base in dict.fromkeys(row.base for row in rows):
        axes.barh(variants.index(base), 1, 0.66, color=palette[base])
    axes.axvline(1, color=MUTED, linewidth=0.8)
    share = f"{metric_label(first.metric)}, as a share of {shortened(first.base, 16)}"
    tidy(axes, shortened(first.benchmark.name, 44), share)
    axes.set(xlim=(0, limit), ylim=(len(variants) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_yticks(range(len(variants)), [plain(shortened(variant, 28)) for variant in variants])
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    label_right(axes, list(figures.values()))
