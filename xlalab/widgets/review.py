"""The panel that judges a pasted table or uploaded result files."""

import functools
import html
from collections.abc import Callable

import ipywidgets as w

from xlalab.results import Results
from xlalab.results.records import DEFAULT_MARGIN
from xlalab.widgets import parts
from xlalab.widgets.models.review import Review
from xlalab.widgets.models.view import View
from xlalab.widgets.notebook import current_cell
from xlalab.widgets.viewer import Viewer

# By cell and first text. Running all cells makes a panel anew, and must not lose what the reader gave it.
_given: dict[tuple[str, str], Review] = {}


class ReviewPanel(parts.Frame):
    """`results` holds what is shown, against the chosen base and margin; None when nothing was read."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self._read: Results | None = None
        self._filling = False
        self.message = parts.Message().add_class("xlalab-status")
        self.paste = w.Textarea(
            review.text, rows=3, placeholder="Paste a benchmark table, or a whole pull request"
        )
        self.upload = w.FileUpload(multiple=True, description="Add files", tooltip="Old first, then new")
        self.path = parts.path_box(
            lambda path: self._change(lambda: self.review.add_path(path)), self.message
        )
        self.clear_button = parts.button("Clear", self.clear, "Forget the text and the files")
        self.source = w.ToggleButtons(options=[("the text", False), ("the files", True)])
        self._sources = parts.field("show", self.source)
        self.files = w.VBox()
        self.base_files = w.SelectMultiple(rows=4, layout={"width": "420px"})
        pooling = "Optional: these files are the base, and all others are pooled into one variant"
        self._pooling = parts.field("base files", self.base_files, w.HTML(parts.hint(pooling)))
        self.base = w.Dropdown(description="base")
        self.viewer = Viewer(
            View("paste a table or add files"), choices=[self.base], changed=self._keep_outcome
        )
        inputs = parts.row(self.upload, self.path, self.clear_button, self.message)
        super().__init__(self.paste, inputs, self.files, self._sources, self._pooling, self.viewer)

        self._on(self.paste, lambda text: self.review.paste(text))
        self._on(self.upload, self._uploaded)
        self._on(self.source, lambda files: setattr(self.review, "shows_files", files))
        self._on(self.base_files, lambda names: setattr(self.review, "base_files", list(names)))
        self.base.observe(lambda _: self._choices_changed(), "value")
        self.viewer.margin.observe(lambda _: self._choices_changed(), "value")
        self._change(lambda: None)

    @property
    def results(self) -> Results | None:
        return self.viewer.shown and self.viewer.view.judged()

    def still(self) -> bytes:
        return self.viewer.picture()

    def clear(self) -> None:
        self._change(lambda: vars(self.review).update(vars(Review())))

    def _outcome(self) -> str:
        return self.viewer.as_html()

    def _on(self, control: w.Widget, action: Callable[..., None]) -> None:
        control.observe(lambda change: self._change(lambda: action(change.new)), "value")

    def _uploaded(self, files: tuple[dict, ...]) -> None:
        if files:
            self.review.add((file["name"], bytes(file["content"])) for file in files)

    def _change(self, action: Callable[[], None]) -> None:
        """Act on the model, read its input again, and show both."""
        if self._filling:
            return
        action()
        review, self._read = self.review, None
        with self.message.catching():
            self._read = review.read()
            what = ", ".join(review.readable) if review.shows_files else "the text"
            self.message.say(f"Read {what}." if self._read else "")
            if review.shows_files and review.text_problem:
                self.message.value += " " + parts.problem(f"The text is left out: {review.text_problem}")
        self._filling = True
        try:
            self._show_inputs()
            self._show()
        finally:
            self._filling = False

    def _choices_changed(self) -> None:
        if not self._filling:
            choices = self.review.choices
            choices.base, choices.margin = self.base.value, self.viewer.margin.value
            self._show()

    def _show_inputs(self) -> None:
        review = self.review
        if not review.text:  # Otherwise it came from the box, in which the user may have typed on.
            self.paste.value = ""
        self.upload.value = ()  # or adding the same files again would be no change
        (self.paste.add_class if review.shows_files else self.paste.remove_class)("xlalab-unused")
        self.files.children = list(map(self._file_line, review.files))
        self.source.value = review.shows_files
        parts.set_visible(self._sources, bool(review.files and review.text.strip()))
        self.base_files.options = review.readable
        self.base_files.value = review.base_files
        parts.set_visible(self._pooling, review.shows_files and len(review.readable) > 2)
        variants = self._read.header.variants if self._read else ()
        parts.set_options(self.base, [(name, name) for name in variants], review.choices.base)
        parts.set_visible(self.base, len(variants) > 1)

    def _file_line(self, name: str) -> w.HBox:
        remove = functools.partial(self._change, functools.partial(self.review.remove, name))
        problem = self.review.unread.get(name)
        said = parts.problem(f"Left out: {problem}") if problem else html.escape(name)
        return w.HBox([parts.button("Remove", remove, f"Remove {name}"), w.HTML(said)]).add_class(
            "xlalab-file"
        )

    def _show(self) -> None:
        read, margin = self._read, self.review.choices.margin
        if margin is None:  # A saved run brings its own.
            margin = read.header.margin if read else DEFAULT_MARGIN
        self.viewer.change(results=read and self.review.against_base(read), margin=margin)


def review_panel(text: str = "") -> ReviewPanel:
    """A paste box and a file upload, with the figures and verdicts of whatever they are given."""
    cell = current_cell()
    return ReviewPanel(_given.setdefault((cell, text), Review(text)) if cell else Review(text))
