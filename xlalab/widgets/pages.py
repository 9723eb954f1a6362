"""Tabs whose pages are drawn only when they are looked at."""

import base64
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab.errors import InputError
from xlalab.plots.style import png, shown_width
from xlalab.results.gc_pause import without_collection
from xlalab.widgets.layer import Layer, Listener
from xlalab.widgets.parts import Message, hint, prose_box, set_visible

# Panels draw on their own threads and the kernel's, and matplotlib's text layout is not thread-safe.
drawing = threading.RLock()


class Page(w.VBox):
    """Shows the figure and the HTML that `content` gives, under any controls of its own."""

    def __init__(
        self,
        content: Callable[[], Iterable[Figure | str]],
        *controls: w.Widget,
        listener: Listener | None = None,
    ) -> None:
        """With a `listener`, its figure answers the mouse."""
        self._content = content
        self.image = w.Image(format="png", layout={"display": "none"})
        self.text, self.problem = prose_box(), Message()
        self.layer = listener and Layer(listener, self._catching)
        picture = w.Box([self.image, self.layer] if self.layer else [self.image]).add_class("xlalab-picture")
        super().__init__([*controls, self.problem, picture, self.text])
        self.add_class("xlalab-page")

    def refresh(self) -> None:
        picture, text, figure = b"", "", None
        with drawing, without_collection():  # a full collection can double the time of a draw
            self.problem.value = ""
            with self._catching():
                try:
                    for part in self._content():
                        if isinstance(part, Figure):
                            picture, self.image.width = png(part, quickly=True), shown_width(part)
                            figure = part
                        else:
                            text += part
                except InputError as error:  # this view does not apply to these results
                    text += hint(f"Nothing to show: {error}.")
            set_visible(self.image, bool(picture))
            set_visible(self.text, bool(text))
            self.image.value, self.text.value = picture, text
            if self.layer:
                self.layer.cover(figure)

    @contextlib.contextmanager
    def _catching(self) -> Iterator[None]:
        with self.problem.catching():
            yield
        set_visible(self.problem, bool(self.problem.value))

    def as_html(self) -> str:
        return picture_html(self.image) + self.text.value


def picture_html(image: w.Image) -> str:
    source = f"data:image/png;base64,{base64.b64encode(image.value).decode()}"
    return f'<img src="{source}" width="{image.width}">' if image.value else ""


class Tabs(w.VBox):
    """Buttons and pages. The stock tabs stop answering once JupyterLab has rebuilt them out of view."""

    def __init__(self, pages: Mapping[str, "Page | Tabs"]) -> None:
        self.pages = pages
        self.bar = w.ToggleButtons(options=list(pages)).add_class("xlalab-tabs")
        set_visible(self.bar, len(pages) > 1)
        super().__init__([self.bar, *pages.values()])
        self.bar.observe(lambda _: self.refresh(), "value")
        self._show_open_page()

    def select(self, title: str) -> Any:
        self.bar.value = title
        return self.pages[title]

    def refresh(self) -> None:
        self._show_open_page()
        self.pages[self.bar.value].refresh()

    def _show_open_page(self) -> None:
        for title, page in self.pages.items():
            set_visible(page, title == self.bar.value)
