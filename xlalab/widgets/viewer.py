"""The figures and the table of any Results, as tabs."""

import functools
import threading
from collections.abc import Iterator, Mapping, Sequence

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab import explanation
from xlalab.errors import InputError
from xlalab.formats.html import to_html
from xlalab.plots import explanation as explanation_plots
from xlalab.plots import overview
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.facets import is_number, varying
from xlalab.results.records import DEFAULT_MARGIN
from xlalab.widgets.pages import Page, Tabs
from xlalab.widgets.parts import hint, row, set_options, set_visible
from xlalab.widgets.share import SharePage

_MOST_ROWS = 500


class Viewer(w.VBox):
    def __init__(
        self,
        controls: Sequence[w.Widget],
        pages: Mapping[str, Page] | None = None,
        *,
        published: Sequence[Comparison] = (),
        empty: str,
        speed_up: bool = False,
    ) -> None:
        """`controls` and `pages` join the viewer's own. `empty` says how to get something to show."""
        self.shown: Results | None = None
        self._published, self._empty = published, empty
        self._title: str | None = None
        self._changing = threading.RLock()
        self._filling = False
        self.metric, self.family = w.Dropdown(description="metric"), w.Dropdown(description="family")
        self.along = w.Dropdown(description="x axis")
        self.margin = w.BoundedFloatText(DEFAULT_MARGIN, min=0, max=99, step=0.5, description="margin, %")
        self.margin.layout.width = "140px"
        self.margin.tooltip = "A change must lie wholly beyond this to be called better or worse"
        self.tabs = Tabs(
            {
                "Overview": Page(self._overview),
                "Per element": Page(functools.partial(self._figure, "per element")),
                "Heat map": Page(functools.partial(self._figure, "heat map")),
                "Best": Page(functools.partial(self._figure, "best")),
                **({"Speed-up": Page(functools.partial(self._figure, "speed-up"))} if speed_up else {}),
                "Cost model": Page(self._cost),
                **(pages or {}),
                "Share": SharePage(self._judged),
            }
        )
        for control in (self.metric, self.family, self.along, self.margin):
            control.observe(lambda _: self._chosen(), "value")
        super().__init__([row(*controls, self.metric, self.family, self.along, self.margin), self.tabs])

    def show(self, results: Results | None, title: str | None = None) -> None:
        with self._changing:
            self.shown, self._title = results, title
            self._chosen()

    def picture(self) -> bytes:
        return bytes(self.tabs.pages["Overview"].image.value)

    def as_html(self) -> str:
        return self.tabs.drawn("Overview").as_html() if self.shown else ""

    def _chosen(self) -> None:
        with self._changing:
            if self._filling:
                return
            self._filling = True
            try:
                self._offer_choices()
            finally:
                self._filling = False
            self.tabs.refresh()

    def _offer_choices(self) -> None:
        rows = self.shown.comparisons if self.shown else []
        families = dict.fromkeys(row.benchmark.family for row in rows)
        set_options(self.family, [("all", None), *((name, name) for name in families)])
        rows = [row for row in rows if self.family.value in (None, row.benchmark.family)]
        metrics = dict.fromkeys(row.metric.name for row in rows)
        set_options(self.metric, [(name, name) for name in metrics])
        changing = varying(row.benchmark for row in rows)
        numeric = [name for name, values in changing.items() if all(map(is_number, values))]
        set_options(self.along, [("automatic", None), *((name, name) for name in numeric)])
        for control, choices in ((self.family, families), (self.metric, metrics), (self.along, numeric)):
            set_visible(control, len(choices) > 1)

    def _judged(self) -> Results:
        if self.shown is None:
            raise InputError(self._empty)
        return self.shown.with_margin(self.margin.value)

    def _narrowed(self) -> Results:
        """The records of the chosen metric and family."""
        results = self._judged()
        names = {
            row.benchmark.name
            for row in results.comparisons
            if self.family.value in (None, row.benchmark.family)
        }
        records = [
            record
            for record in results.records
            if getattr(record, "benchmark", None) in names or getattr(record, "benchmark", None) is None
            if getattr(record, "metric", self.metric.value) == self.metric.value
        ]
        return Results(results.header, records)

    def _figure(self, view: str) -> Iterator[Figure]:
        yield overview(
            self._judged(),
            view=view,
            metric=self.metric.value,
            family=self.family.value,
            x=self.along.value,
            title=self._title,
            published=self._published,
        )

    def _overview(self) -> Iterator[Figure | str]:
        if self.shown is None:
            yield hint(f"{self._empty[0].upper()}{self._empty[1:]}.")
            return
        if self.shown.comparisons or self.shown.warnings:
            yield to_html(self._narrowed(), most_rows=_MOST_ROWS)
        yield from self._figure("overview")

    def _cost(self) -> Iterator[Figure | str]:
        results = self._narrowed()
        model = explanation.cost_model(results, self.metric.value, self.along.value)
        yield model._repr_html_()
        yield explanation_plots.cost(model)
