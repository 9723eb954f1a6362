"""Any Results: the answer, the figure, and all else in a few groups under them."""

import functools
import html
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab import explanation
from xlalab.plots import explanation as explanation_plots
from xlalab.plots.figures import VIEWS
from xlalab.plots.style import WIDTH, png
from xlalab.results import Results
from xlalab.results.amounts import number
from xlalab.results.comparison import Comparison
from xlalab.widgets.models.view import View, Zoom
from xlalab.widgets.pages import Page, Tabs, drawing, picture_html
from xlalab.widgets.parts import Message, button, field, hint, row, set_options, set_visible
from xlalab.widgets.share import SharePage

_WIDTH_BESIDE_CONTROLS = 7.2  # inches


class Viewer(w.VBox):
    def __init__(
        self,
        view: View,
        *,
        buttons: Sequence[w.Widget] = (),
        beside: Sequence[w.Widget] = (),
        below: Sequence[w.Widget] = (),
        choices: Sequence[w.Widget] = (),
        groups: Mapping[str, Page] | None = None,
        why: Mapping[str, Page] | None = None,
        when_zoomed: Sequence[w.Widget] = (),
        open_case: Callable[[Comparison], None] = lambda row: None,
        changed: Callable[[], None] = lambda: None,
    ) -> None:
        """`buttons` stand by the answer, `beside` and `below` by the figure. The rest joins its own."""
        self.view, self.open_case, self._changed = view, open_case, changed
        self._width = _WIDTH_BESIDE_CONTROLS if beside else WIDTH
        self._changing = threading.RLock()
        self._filling = False
        self.answer = w.HTML().add_class("xlalab-answer")
        self.figure = Page(self._figure, listener=self).add_class("xlalab-figure")
        self.metric, self.family = w.Dropdown(description="metric"), w.Dropdown(description="family")
        self.kind = w.ToggleButtons(options=VIEWS)
        self.along = w.Dropdown(description="x axis")
        self.margin = w.BoundedFloatText(view.margin, min=0, max=99, step=0.5, description="margin, %")
        self.margin.layout.width = "140px"
        self.margin.tooltip = "A change must lie wholly beyond this to be called better or worse"
        self.on_curves = w.Checkbox(description="published and released times on the curves", indent=False)
        set_visible(self.on_curves, any(overlay.rows for overlay in view.overlays))
        self._range = Message()
        self.whole_button = button("Zoom out", lambda: self.zoom(None), "Show all sizes")
        self._zoom_bar = row(self._range, self.whole_button, *when_zoomed)
        set_visible(self._zoom_bar, False)
        self.why = Tabs({**(why or {}), "Cost model": Page(self._cost)})
        self.tabs = Tabs(
            {
                "Table": Page(self._table),
                "Figure": Page(
                    list, field("view", self.kind), field("", self.along, self.margin, self.on_curves)
                ),
                **(groups or {}),
                "Why": self.why,
                "Share": SharePage(view.to_share),
            }
        )
        for name in ("metric", "family", "along", "margin", "kind", "on_curves"):
            getattr(self, name).observe(functools.partial(self._chosen, name), "value")
        side = [w.VBox(beside).add_class("xlalab-side")] if beside else []
        super().__init__(
            [
                w.HBox([self.answer, *buttons]).add_class("xlalab-head"),
                w.HBox([self.figure, *side]).add_class("xlalab-stage"),
                self._zoom_bar,
                *below,
                row(*choices, self.metric, self.family),
                self.tabs,
            ]
        )

    @property
    def shown(self) -> Results | None:
        return self.view.results

    @property
    def hidden(self) -> Collection[str]:
        return self.view.hidden

    def zoom(self, to: Zoom | None) -> None:
        if to != self.view.zoom:
            self.change(zoom=to)

    def toggle(self, series: str) -> None:
        self.change(hidden=self.view.hidden ^ {series})

    def change(self, **fields: object) -> None:
        """Set these in the view, and show it."""
        with self._changing:
            vars(self.view).update(fields)
            self.view.settle()
            self._filling = True
            try:
                self._show_choices()
            finally:
                self._filling = False
            self.answer.value = f"{hint(self.view.label)}<p>{html.escape(self.view.summary())}</p>"
            self.figure.refresh()
            self.tabs.refresh()
        if not self.view.measuring:
            self._changed()

    def picture(self) -> bytes:
        """The figure with its own heading, for where the panel is not."""
        if not self.figure.image.value:
            return b""
        with drawing:
            return png(self.view.figure(), quickly=True)

    def as_html(self) -> str:
        if not self.shown:
            return ""
        answer = f"<p><b>{html.escape(self.view.summary())}</b></p>"
        return answer + picture_html(self.figure.image) + self.view.table()

    def _chosen(self, name: str, change: Mapping[str, object]) -> None:
        with self._changing:
            if not self._filling:
                self.change(**{name: None if change["new"] == "" else change["new"]})

    def _show_choices(self) -> None:
        view = self.view
        for control, unset, names, value in (
            (self.family, [("all", "")], view.families, view.family),
            (self.metric, [], view.metrics, view.metric),
            (self.along, [("automatic", "")], view.axes, view.along),
        ):
            set_options(control, [*unset, *((name, name) for name in names)], value)
            set_visible(control, len(names) > 1)
        self.margin.value = view.margin
        set_visible(self._zoom_bar, view.zoom is not None)
        if view.zoom:
            low, high = (number(float(f"{end:.3g}")) for end in view.zoom[1:])
            self._range.say(f"{view.zoom.parameter} from {low} to {high}")

    def _figure(self) -> Iterator[Figure]:
        if self.shown is not None:
            yield self.view.figure(headed=False, width=self._width)

    def _table(self) -> Iterator[str]:
        if self.shown is not None and (self.shown.comparisons or self.shown.warnings):
            yield self.view.table()

    def _cost(self) -> Iterator[Figure | str]:
        model = explanation.cost_model(self.view.narrowed(), self.view.metric, self.view.along)
        yield model._repr_html_()
        yield explanation_plots.cost(model)
