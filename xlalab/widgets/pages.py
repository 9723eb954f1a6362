"""Tabs whose pages are drawn only when they are looked at."""

import base64
import threading
from collections.abc import Callable, Iterable, Mapping

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab.errors import InputError
from xlalab.plots.style import png, shown_width
from xlalab.results.gc_pause import without_collection
from xlalab.widgets.parts import Message, hint, report, set_visible

# Panels draw on their own threads and the kernel's, and matplotlib's text layout is not thread-safe.
_drawing = threading.RLock()


class Page(w.VBox):
    """Shows the figure and the HTML that `content` gives, under any controls of its own."""

    def __init__(self, content: Callable[[], Iterable[Figure | str]], *controls: w.Widget) -> None:
        self._content = content
        self.image = w.Image(format="png", layout={"display": "none"})
        self.text, self.problem = report(), Message()
        super().__init__([*controls, self.problem, self.image, self.text])

    def refresh(self) -> None:
        picture, text = b"", ""
        with _drawing, without_collection():  # a full collection can double the time of a draw
            self.problem.value = ""
            with self.problem.catching():
                try:
                    for part in self._content():
                        if isinstance(part, Figure):
                            if text:  # a table need not wait for its figure
                                self.text.value = text
                            picture, self.image.width = png(part, quickly=True), shown_width(part)
                        else:
                            text += part
                except InputError as error:  # this view does not apply to these results
                    text += hint(f"Nothing to show: {error}.")
            set_visible(self.image, bool(picture))
            self.image.value, self.text.value = picture, text

    def as_html(self) -> str:
        source = f"data:image/png;base64,{base64.b64encode(self.image.value).decode()}"
        return (
            f'<img src="{source}" width="{self.image.width}">' if self.image.value else ""
        ) + self.text.value


class Tabs(w.Tab):
    def __init__(self, pages: Mapping[str, Page]) -> None:
        self.pages = pages
        self._stale = set(pages)
        super().__init__(list(pages.values()), titles=list(pages))
        self.observe(lambda _: self._draw_open_page(), "selected_index")

    def select(self, title: str) -> Page:
        self.selected_index = list(self.pages).index(title)
        return self.pages[title]

    def refresh(self) -> None:
        self._stale = set(self.pages)
        self._draw_open_page()

    def drawn(self, title: str) -> Page:
        """The page, up to date whether it is open or not."""
        if title in self._stale:
            self._stale.discard(title)
            self.pages[title].refresh()
        return self.pages[title]

    def _draw_open_page(self) -> None:
        self.drawn(list(self.pages)[self.selected_index or 0])
