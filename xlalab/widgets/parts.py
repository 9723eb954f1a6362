"""The small pieces that all panels are made of."""

import base64
import contextlib
import html
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

import ipywidgets as w
from IPython.display import display, update_display

from xlalab.errors import XlalabError
from xlalab.widgets.notebook import Keeper, current_cell, when_its_cell_runs_again

_STYLE, _SAVED_STYLE = (
    resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
    for name in ("panel.css", "saved.css")
)
_NOT_LIVE = "> A live panel appears here once the notebook runs: **Run ▸ Run All Cells**."
_NO_KERNEL = "This is the panel as it was last saved. Run its cell for the controls."
_LARGE_FILES = "Only a server that `xlalab lab` started takes uploads of over 10 MB. A path always works."
SAVED_CLASS = "xlalab-saved"


class Frame(w.VBox):
    """The outside of a panel."""

    _displayed = False

    def __init__(self, *children: w.Widget) -> None:
        self._keeper = Keeper()
        super().__init__(
            [w.HTML(f"<style>{_STYLE}</style>", layout={"display": "none"}), *children, self._keeper]
        )
        self.add_class("xlalab-panel")

    def __repr__(self) -> str:
        return "<xlalab panel>"

    def still(self) -> bytes:
        """A PNG that stands for the panel in a notebook that has no kernel; empty if there is none."""
        return b""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        still = self.still()
        fallback = {"image/png": base64.b64encode(still).decode()} if still else {"text/markdown": _NOT_LIVE}
        return super()._repr_mimebundle_(**options) | fallback

    def _ipython_display_(self) -> None:
        """A saved widget shows "model not found", so a static copy follows it, which a live panel hides."""
        self._keeper.cell = current_cell()
        display(self._repr_mimebundle_(), raw=True)
        display(self._saved_output(), raw=True, display_id=self.model_id)
        self._displayed = True
        when_its_cell_runs_again(self._leave)

    def _leave(self) -> None:
        """Called when the panel's cell runs again, which removes the panel."""

    def _outcome(self) -> str:
        """What a notebook that is saved now should keep of the panel, as HTML."""
        return ""

    def _keep_outcome(self) -> None:
        if self._displayed:
            output = self._saved_output()
            update_display(output, raw=True, display_id=self.model_id)
            self._keeper.saved = {"mark": self._mark, "data": output}

    @property
    def _mark(self) -> str:
        return f'data-panel="{self.model_id}"'

    def _saved_output(self) -> dict[str, str]:
        content = f"<style>{_SAVED_STYLE}</style><blockquote>{_NO_KERNEL}</blockquote>{self._outcome()}"
        return {"text/html": f'<div class="{SAVED_CLASS}" {self._mark}>{content}</div>'}


class Message(w.HTML):
    """One line of status, or the problem that was met."""

    def say(self, text: str) -> None:
        self.value = html.escape(text)

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Show what goes wrong, since an exception in a callback or a thread would vanish."""
        try:
            yield
        except Exception as error:
            text = str(error) if isinstance(error, XlalabError) else f"{type(error).__name__}: {error}"
            self.value = problem(text)


def problem(text: str) -> str:
    return f'<span class="xlalab-problem" role="alert">{html.escape(text)}</span>'


def hint(text: str) -> str:
    return f'<span class="xlalab-hint">{html.escape(text)}</span>'


def prose_box() -> w.HTML:
    """For tables and prose, which JupyterLab then styles as it does a cell's output."""
    return w.HTML().add_class("jp-RenderedHTMLCommon").add_class("xlalab-report")


def button(label: str, action: Any, tooltip: str = "", **options: Any) -> w.Button:
    made = w.Button(description=label, tooltip=tooltip, **options)
    made.on_click(lambda _: action())
    return made


def row(*children: w.Widget) -> w.HBox:
    return w.HBox(children).add_class("xlalab-row")


def field(name: str, *controls: w.Widget, tooltip: str = "") -> w.HBox:
    """Controls behind a name. The names of a panel line up."""
    label = w.HTML(f'<span title="{html.escape(tooltip or name)}">{html.escape(name)}</span>')
    return w.HBox([label.add_class("xlalab-name"), row(*controls)]).add_class("xlalab-field")


def set_visible(widget: w.Widget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def set_options(dropdown: w.Dropdown, options: list[tuple[str, Any]], chosen: Any) -> None:
    """The first is chosen, unless `chosen` is on offer."""
    if list(dropdown.options) != options:
        dropdown.options = options
    values = [value for _, value in options]
    dropdown.index = values.index(chosen) if chosen in values else 0 if values else None


def path_box(add: Callable[[str], None], message: Message) -> w.Text:
    """For a file that is too large to upload, or that lies beside the kernel."""

    def entered(change: Any) -> None:
        if change.new.strip():
            with message.catching():
                add(change.new)
                box.value = ""

    box = w.Text(placeholder="or a file's path, then Enter", continuous_update=False, tooltip=_LARGE_FILES)
    box.observe(entered, "value")
    return box
