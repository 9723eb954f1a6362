"""The panel that judges a pasted table or uploaded result files."""

import ipywidgets as w

from xlalab import formats
from xlalab.results import Results
from xlalab.results.records import DEFAULT_MARGIN
from xlalab.widgets import parts
from xlalab.widgets.viewer import Viewer


class ReviewPanel(parts.Frame):
    """`results` holds what is shown, against the chosen base and margin; None when nothing was read."""

    def __init__(self, text: str) -> None:
        self._files: dict[str, bytes] = {}
        self._read: Results | None = None
        self.paste = w.Textarea(text, rows=9, placeholder="Paste a benchmark table, or a whole pull request")
        self.upload = w.FileUpload(multiple=True, description="Add files", tooltip="Old first, then new")
        self.clear_button = parts.button("Clear", self.clear, "Forget the text and the files")
        self.base_files = w.SelectMultiple(rows=4, layout={"width": "420px"})
        pooling = "Optional: these files are the base, and all others are pooled into one variant"
        self._pooling = parts.field("base files", self.base_files, w.HTML(parts.hint(pooling)))
        self.message = parts.Message().add_class("xlalab-status")
        self.base = w.Dropdown(description="base")
        self.viewer = Viewer([self.base], empty="paste a table or add files")
        super().__init__(
            self.paste, parts.row(self.upload, self.clear_button, self.message), self._pooling, self.viewer
        )
        self.paste.observe(lambda _: self._pasted(), "value")
        self.upload.observe(lambda _: self._uploaded(), "value")
        self.base_files.observe(lambda _: self._read_input(), "value")
        self.base.observe(lambda _: self._show(), "value")
        self._read_input()

    @property
    def results(self) -> Results | None:
        return self.viewer.shown and self.viewer.shown.with_margin(self.viewer.margin.value)

    def still(self) -> bytes:
        return self.viewer.picture()

    def _outcome(self) -> str:
        return self.viewer.as_html()

    def clear(self) -> None:
        self._files.clear()
        self.paste.value = ""
        self._read_input()

    def _pasted(self) -> None:
        if self.paste.value.strip():
            self._files.clear()
        if not self._files:
            self._read_input()

    def _uploaded(self) -> None:
        if not self.upload.value:
            return
        for file in self.upload.value:
            # Both sides are often called results.json, in two folders.
            name = (
                file["name"] if file["name"] not in self._files else f"{len(self._files) + 1}-{file['name']}"
            )
            self._files[name] = bytes(file["content"])
        self._read_input()

    def _read_input(self) -> None:
        self._read = None
        if list(self.base_files.options) != list(self._files):
            self.base_files.options = list(self._files)
        if not self._files:
            self.upload.value = ()  # or adding the same files again would be no change
        (self.paste.add_class if self._files else self.paste.remove_class)("xlalab-unused")
        parts.set_visible(self._pooling, len(self._files) > 2)
        self.message.say("")
        with self.message.catching():
            if self._files:
                self._read = formats.read_contents(
                    list(self._files.items()), base=list(self.base_files.value)
                )
                self.message.say(f"Read {', '.join(self._files)}.")
            elif self.paste.value.strip():
                self._read = formats.read_text(self.paste.value)
                self.message.say("Read the pasted text.")
        if self._read and self._read.header.margin != DEFAULT_MARGIN:
            self.viewer.margin.value = self._read.header.margin  # a saved run brings its own
        variants = self._read.header.variants if self._read else ()
        parts.set_visible(self.base, len(variants) > 1)
        before = self.base.value
        if tuple(self.base.options) != variants:
            self.base.options = variants
            self.base.index = 0 if variants else None
        if self.base.value == before:
            self._show()

    def _show(self) -> None:
        shown = self._read
        if self._read and self.base.value not in (None, self._read.header.variants[0]):
            shown = None
            with self.message.catching():
                shown = formats.with_base(self._read, self.base.value)
        self.viewer.show(shown)
        self._keep_outcome()


def review_panel(text: str = "") -> ReviewPanel:
    """A paste box and a file upload, with the figures and verdicts of whatever they are given."""
    return ReviewPanel(text)
