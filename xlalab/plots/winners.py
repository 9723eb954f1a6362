"""Many variants at a glance: how far each lies behind the best one, case by case."""

import math
from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from xlalab.errors import InputError
from xlalab.plots import spots
from xlalab.plots.sheet import Frame, sheet, shortened, told_apart
from xlalab.plots.style import INK, MUTED, VERDICT_COLOURS, plain, tidy
from xlalab.results import Results
from xlalab.results.amounts import number
from xlalab.results.comparison import Comparison
from xlalab.results.facets import Facet
from xlalab.results.winners import Standing, standings

_BEST, _TIED = VERDICT_COLOURS["better"], "#a9dfcc"
_LINE = 0.27  # inches
_DARKEST = 10  # the factor behind the best that gets the darkest shade
_MOST_NUMBERED = 16  # with more columns, the cells have no room for text
_MOST_LEVEL_CHARACTERS = 75  # with more in all, the column labels are turned upright


def winners_figure(
    results: Results, rows: Sequence[Comparison], facets: Sequence[Facet], frame: Frame
) -> Figure:
    variants = results.header.variants
    if results.header.bases or len(variants) < 2 or not rows or not rows[0].metric.direction_known:
        raise InputError(
            "a winner needs one run of two or more variants, in a metric with a better direction"
        )
    found = {s.benchmark.name: s for s in standings(results.header, results.records, rows, facets[0].x)}
    legend = {
        "best": Patch(color=_BEST),
        "cannot be told from the best": Patch(color=_TIED),
        "behind, by this factor": Patch(color=_shade(3)),
        "the lead changes hands": Line2D([], [], color=INK, linewidth=2),
    }
    heights = [(_LINE * len(variants) + (0.9 if facet.x else 1.7), 1) for facet in facets]
    figure, grid = sheet(frame, legend, heights)
    for (axes,), facet in zip(grid, facets, strict=True):
        tidy(axes, shortened(facet.title, 70) if len(facets) > 1 else "", shortened(facet.x or "", 40))
        _draw(axes, facet, variants, found)
        columns = {case.name: column for column, case in enumerate(facet.in_order())}
        for row in rows:
            if row.benchmark.name in columns and row.variant:
                spots.mark_cell(axes, columns[row.benchmark.name], variants.index(row.variant), row)
    return figure


def _draw(axes: Axes, facet: Facet, variants: Sequence[str], found: Mapping[str, Standing]) -> None:
    cases = facet.in_order()
    for column, case in enumerate(cases):
        standing = found[case.name]
        for line, name in enumerate(variants):
            colour, ink, text = _cell(standing, name)
            axes.add_patch(Rectangle((column - 0.5, line - 0.5), 1, 1, facecolor=colour, edgecolor="white"))
            if len(cases) <= _MOST_NUMBERED:
                axes.text(column, line, text, ha="center", va="center", size=8, color=ink)
        if standing.overtakes:
            axes.axvline(column - 0.5, color=INK, linewidth=2)
    labels = [number(facet.position(c) or 0) if facet.x else plain(shortened(c.name, 24)) for c in cases]
    turned = max(map(len, labels)) * len(labels) > _MOST_LEVEL_CHARACTERS
    axes.set_xticks(range(len(cases)), labels, rotation=90 * turned)
    axes.set_yticks(range(len(variants)), list(map(plain, told_apart(variants, 36))))
    axes.set(xlim=(-0.5, len(cases) - 0.5), ylim=(len(variants) - 0.5, -0.5))
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _cell(standing: Standing, name: str) -> tuple[str, str, str]:
    """Its colour, that of its text, and the text."""
    if name == standing.best:
        return _BEST, "white", "best"
    if name not in (behind := standing.behind or {}):
        return "white", MUTED, "left out"
    ratio = behind[name]
    factor = max(ratio, 1 / ratio) if ratio else math.inf
    text = "" if math.isinf(factor) else f"×{factor:.2f}" if factor < 10 else f"×{factor:,.0f}"
    return _TIED if name in standing.ties else _shade(factor), INK, text


def _shade(factor: float) -> str:
    return to_hex(colormaps["Oranges"](0.05 + 0.45 * min(1, math.log(factor, _DARKEST))))
