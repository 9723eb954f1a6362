"""Where things lie in a figure that has been drawn, so that a panel or a page can answer the pointer."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from xlalab.results.amounts import amount, change_and_interval
from xlalab.results.comparison import Comparison

Box = tuple[float, float, float, float]  # left, top, width, height, as shares of the picture


@dataclass
class _Marks:
    points: list[tuple[float, float, Comparison, str]] = field(default_factory=list)
    names: list[tuple[str, weakref.ref[Text]]] = field(default_factory=list)
    parameter: str | None = None
    are_cells: bool = False


_marks: weakref.WeakKeyDictionary[Axes, _Marks] = weakref.WeakKeyDictionary()
_legends: weakref.WeakKeyDictionary[Figure, Sequence[str | None]] = weakref.WeakKeyDictionary()


class Spot(NamedTuple):
    x: float
    y: float
    chart: int
    row: Comparison
    beside: str = ""  # the name of the row's overlay
    cell: Box | None = None  # all of which stands for the row

    @property
    def words(self) -> str:
        """A line for each fact."""
        row = self.row
        of = "published" if row.source == "published" else self.beside
        sides = ((row.base, row.base_value), (row.variant, row.value))
        lines = [f"{row.benchmark.name}, {of}" if of else row.benchmark.name]
        lines += [f"{name}: {amount(value, row.metric)}" for name, value in sides if value is not None]
        if row.ratio is not None:
            change, interval = change_and_interval(row.ratio, row.interval)
            lines.append(f"{change} ({interval})" if interval else change)
        if row.variant is not None:
            lines.append(row.outcome + ", on a shared core" * (row.core == "shared"))
        return "\n".join(lines)


class Chart(NamedTuple):
    box: Box
    parameter: str | None  # along its x axis, if it shows curves
    size_at: Callable[[float], float]  # from a share of the picture's width


class Spots(NamedTuple):
    points: list[Spot]
    charts: list[Chart]
    names: list[tuple[str, Box]]  # of series, by key: at the end of a line, or in the legend


def mark(axes: Axes, x: float, y: float, row: Comparison, beside: str = "") -> None:
    _marks.setdefault(axes, _Marks()).points.append((x, y, row, beside))


def mark_cell(axes: Axes, column: int, line: int, row: Comparison) -> None:
    mark(axes, column, line, row)
    _marks[axes].are_cells = True


def mark_curves(axes: Axes, parameter: str) -> None:
    _marks.setdefault(axes, _Marks()).parameter = parameter


def mark_name(axes: Axes, key: str, text: Text) -> None:
    # The text refers to its axes, which would then never leave the table.
    _marks.setdefault(axes, _Marks()).names.append((key, weakref.ref(text)))


def mark_legend(figure: Figure, keys: Sequence[str | None]) -> None:
    _legends[figure] = keys


def spots_of(figure: Figure) -> Spots:
    """A figure is laid out as it is drawn, so draw it first."""
    found = Spots([], [], [])
    # The picture was drawn at another dpi, so its texts must be laid out again.
    renderer = RendererAgg(1, 1, figure.dpi)
    for axes in figure.axes:
        if marks := _marks.get(axes):
            to_share = axes.transData + figure.transFigure.inverted()
            own = []
            for x, y, row, beside in marks.points:
                left, up = map(float, to_share.transform((x, y)))
                cell = Bbox.from_bounds(x - 0.5, y - 0.5, 1, 1).transformed(axes.transData)
                box = _box(figure, cell) if marks.are_cells else None
                own.append(Spot(left, 1 - up, len(found.charts), row, beside, box))
            found.points.extend(
                sorted(own, key=lambda spot: (spot.x, spot.y) if marks.parameter else (spot.y, spot.x))
            )
            found.charts.append(Chart(_box(figure, axes.bbox), marks.parameter, _size_finder(to_share)))
            texts = ((key, text()) for key, text in marks.names)
            found.names.extend((key, _box(figure, t.get_window_extent(renderer))) for key, t in texts if t)
    for legend in figure.legends:
        legend.draw(renderer)
        entries = zip(_legends.get(figure, ()), legend.legend_handles, legend.texts, strict=False)
        for key, handle, text in entries:
            if key and handle:
                both = Bbox.union([handle.get_window_extent(), text.get_window_extent()])
                found.names.append((key, _box(figure, both)))
    return found


def _size_finder(to_share: Any) -> Callable[[float], float]:
    return lambda share: float(to_share.inverted().transform((share, 0.5))[0])


def _box(figure: Figure, pixels: Any) -> Box:
    box = pixels.transformed(figure.transFigure.inverted())
    return float(box.xmin), 1 - float(box.ymax), float(abs(box.width)), float(abs(box.height))
