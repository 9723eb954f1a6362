"""The thin layer that lets a picture answer the mouse and the keyboard."""

from collections.abc import Callable, Collection
from importlib import resources
from typing import Any, Protocol

import anywidget
import traitlets
from matplotlib.figure import Figure

from xlalab.plots.spots import Spots, spots_of
from xlalab.results.comparison import Comparison
from xlalab.widgets.models.view import Zoom


class Listener(Protocol):
    @property
    def hidden(self) -> Collection[str]: ...

    def open_case(self, row: Comparison) -> None: ...

    def zoom(self, to: Zoom | None) -> None: ...

    def toggle(self, series: str) -> None: ...


class Layer(anywidget.AnyWidget):
    _esm = resources.files(__package__).joinpath("layer.js").read_text(encoding="utf-8")
    spots: Any = traitlets.Dict({"points": [], "charts": [], "legend": []}).tag(sync=True)

    def __init__(self, listener: Listener, catching: Callable[[], Any]) -> None:
        super().__init__()
        self.add_class("xlalab-layer")
        self._listener, self._catching = listener, catching
        self._found = Spots([], [], [])
        self.on_msg(lambda _, message, __: self.answer(message))

    def cover(self, figure: Figure | None) -> None:
        """Sends the browser the places of the figure's points. The figure must have been drawn."""
        self._found = found = spots_of(figure) if figure else Spots([], [], [])
        seen: dict[tuple[int, str], int] = {}
        points = []
        has_own = any(point.row.source != "published" for point in found.points)
        for spot in found.points:
            x, y, chart, row, of, cell = spot
            seen[chart, row.key] = seen.get((chart, row.key), 0) + 1
            beside = bool(of) or (row.source == "published" and has_own)
            place = {
                "x": round(x, 4),
                "y": round(y, 4),
                "chart": chart,
                "id": f"{row.key} {seen[chart, row.key]}",
            }
            points.append(place | {"row": row.key, "beside": beside, "cell": cell, "text": spot.words})
        self.spots = {
            "points": points,
            "charts": [{"box": chart.box, "curves": chart.parameter is not None} for chart in found.charts],
            "legend": [
                {"series": series, "box": box, "hidden": series in self._listener.hidden}
                for series, box in found.names
            ],
        }

    def answer(self, message: dict[str, Any]) -> None:
        """Acts on a message from the browser, which may refer to a figure that has since been redrawn."""
        with self._catching():
            match message:
                case {"kind": "case", "row": key}:
                    if row := next((point.row for point in self._found.points if point.row.key == key), None):
                        self._listener.open_case(row)
                case {"kind": "range", "chart": number} if number < len(self._found.charts):
                    _, parameter, size_at = self._found.charts[number]
                    # A range that ends on a point holds it, whatever the rounding.
                    left, right = sorted((message["from"], message["to"]))
                    self._listener.zoom(Zoom(str(parameter), size_at(left - 1e-3), size_at(right + 1e-3)))
                case {"kind": "whole"}:
                    self._listener.zoom(None)
                case {"kind": "series", "series": series}:
                    self._listener.toggle(series)
