"""The ratio over two parameters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from xlalab.plots import scales, spots
from xlalab.plots.sheet import Frame, sheet, shortened
from xlalab.plots.style import INK, plain, tidy
from xlalab.results.amounts import number
from xlalab.results.comparison import Comparison
from xlalab.results.curves import is_number, params_text
from xlalab.results.facets import spread, varying
from xlalab.results.records import Value

_MOST_MAPS = 6
_MOST_LABELLED = 16  # columns; past that, the cells have no room for text
_SHADES = LinearSegmentedColormap.from_list("change", ["#0b5d94", "#8fc1e3", "#f7f7f5", "#f3b183", "#b8420a"])
# Where nothing says which way is better, one hue shows the size of a change, and its label the sign.
_NEUTRAL = LinearSegmentedColormap.from_list("size", ["#4b5563", "#b4bac2", "#f7f7f5", "#b4bac2", "#4b5563"])


@dataclass(frozen=True)
class HeatMap:
    title: str
    x: str
    y: str
    rows: Sequence[Comparison]


def heat_maps(rows: Sequence[Comparison], x: str | None = None) -> list[HeatMap]:
    """One for each variant and each value of any third parameter. Empty unless two parameters vary."""
    rows = [row for row in rows if row.variant is not None]
    # A study may start a family for each value of a parameter; its cases still make one grid.
    benchmarks = {row.benchmark.name: row.benchmark for row in rows}.values()
    one_grid = len({frozenset(b.params.items()) for b in benchmarks}) == len(benchmarks)
    one_grid = one_grid and len({frozenset(b.params) for b in benchmarks}) == 1
    groups = defaultdict(list)
    for row in rows:
        groups["" if one_grid else row.benchmark.family, f"{row.variant} against {row.base}"].append(row)
    return [found for names, group in groups.items() for found in _maps(names, group, x)]


def heat_map_figure(maps: Sequence[HeatMap], frame: Frame) -> Figure:
    shown = spread(maps, _MOST_MAPS)
    known = maps[0].rows[0].metric.direction_known
    caption = "Blue is better, orange is worse;" if known else "Darker is a larger change, either way;"
    caption += " ? marks an inconclusive cell, – one without a ratio."
    if len(shown) < len(maps):
        caption += f" Showing {len(shown)} of {len(maps)} maps."
    heights = [0.95 + 0.38 * min(len(_values(each, each.y)), 14) for each in shown]
    figure, axes = sheet(frame.with_footer(caption), {}, [(height, 1) for height in heights])
    deepest = max([0.5, *(abs(_shade(row)) for each in shown for row in each.rows if row.ratio)])
    for each, (chart,) in zip(shown, axes, strict=True):
        _draw(chart, each, deepest)
    return figure


def _maps(names: tuple[str, str], rows: list[Comparison], x: str | None) -> list[HeatMap]:
    changing = varying(row.benchmark for row in rows)
    shared = [name for name in changing if all(name in row.benchmark.params for row in rows)]
    if len(shared) < 2:
        return []
    across, down, *_ = sorted(shared, key=lambda name: (name != x, -len(changing[name])))
    slices = defaultdict(list)
    for row in rows:
        fixed = {k: v for k, v in row.benchmark.params.items() if k in changing and k not in (across, down)}
        slices[params_text(fixed)].append(row)
    maps = [HeatMap(", ".join(filter(None, (*names, fixed))), across, down, s) for fixed, s in slices.items()]
    return [
        each for each in maps if len(each.rows) > max(len(_values(each, across)), len(_values(each, down)))
    ]


def _values(heat_map: HeatMap, parameter: str) -> list[Value]:
    benchmarks = [row.benchmark for row in heat_map.rows]
    return varying(benchmarks).get(parameter, [benchmarks[0].params[parameter]])


def _shade(row: Comparison) -> float:
    return float(scales.compressed(row.ratio)) * (-1 if row.metric.higher_is_better else 1)


def _draw(axes: Axes, heat_map: HeatMap, deepest: float) -> None:
    xs, ys = _values(heat_map, heat_map.x), _values(heat_map, heat_map.y)
    shades = np.full((len(ys), len(xs)), np.nan)
    written = scales.ratio_labels([row.ratio for row in heat_map.rows if row.ratio], heat_map.rows[0].metric)
    for row in heat_map.rows:
        column, line = xs.index(row.benchmark.params[heat_map.x]), ys.index(row.benchmark.params[heat_map.y])
        spots.mark_cell(axes, column, line, row)
        text = "–"
        if row.ratio is not None and row.ratio > 0:
            shades[line, column] = _shade(row)
            text = written(row.ratio).replace(" ", "\n") + ("?" if row.verdict == "inconclusive" else "")
        if max(len(xs), len(ys)) <= _MOST_LABELLED:
            ink = "white" if abs(shades[line, column]) > 0.72 * deepest else INK
            axes.text(column, line, text, ha="center", va="center", size=9 if len(xs) < 12 else 7, color=ink)
    edges = np.arange(len(xs) + 1) - 0.5, np.arange(len(ys) + 1) - 0.5
    palette = _SHADES if heat_map.rows[0].metric.direction_known else _NEUTRAL
    axes.pcolormesh(*edges, shades, cmap=palette, vmin=-deepest, vmax=deepest, edgecolor="white", linewidth=1)
    tidy(axes, shortened(heat_map.title, 90), shortened(heat_map.x, 40), shortened(heat_map.y, 16))
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    for axis, values in ((axes.xaxis, xs), (axes.yaxis, ys)):
        labels = [number(v) if is_number(v) else shortened(str(v), 20) for v in values]  # type: ignore[arg-type]
        room = 105 // (max(map(len, labels)) + 2) if axis is axes.xaxis else _MOST_LABELLED
        places = range(0, len(values), -(-len(values) // room))
        axis.set_ticks(places, [plain(labels[place]) for place in places])
