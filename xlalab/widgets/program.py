"""The panel that opens a user's HLO module and answers what depends on what."""

import html
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as w

from xlalab import paths
from xlalab.document import markdown, text
from xlalab.document.blocks import Paragraph
from xlalab.errors import InputError
from xlalab.widgets import parts
from xlalab.xla import hlo, reachability, summary
from xlalab.xla.hlo.files import parse_bytes

_EXAMPLE = "transformer2.before.hlo"
_NAMES_OFFERED = 2000  # a browser is slow with more; any other name can still be typed
# Running all cells makes the panel anew, and must not swap the reader's dump for the example.
_last_opened: list[tuple[hlo.Module, str]] = []
_last_chosen: dict[str, str] = {}  # each module's computation, by name


class ProgramPanel(parts.Frame):
    """`module` is what is open, `computation` the chosen part of it, and `map` its reachability map."""

    module: hlo.Module
    map: reachability.ReachabilityMap

    def __init__(self, module: hlo.Module, called: str = "") -> None:
        self.upload = w.FileUpload(description="Upload a dump", tooltip="HLO text, plain or gzipped")
        dumps = sorted(path.name for path in (paths.DATA / "hlo").glob("*.hlo*"))
        self.examples = w.Dropdown(options=dumps, value=None, description="or open")
        self.message = parts.Message().add_class("xlalab-status")
        self.path = parts.path_box(self._path_given, self.message)
        self.summary = parts.prose_box()
        self.computations = w.Dropdown(layout={"width": "420px"})
        self.first, self.second = (w.Combobox(placeholder="an instruction's name") for _ in range(2))
        self.answer = parts.Message().add_class("xlalab-status")
        super().__init__(
            parts.row(self.upload, self.path, self.examples, self.message),
            self.summary,
            parts.field("computation", self.computations),
            parts.field("instructions", self.first, self.second),
            self.answer,
        )
        self.upload.observe(lambda _: self._uploaded(), "value")
        self.examples.observe(lambda _: self._example_chosen(), "value")
        self.computations.observe(lambda _: self._computation_chosen(), "value")
        for name in (self.first, self.second):
            name.observe(lambda _: self._ask(), "value")
        self.show(module, called)

    @property
    def computation(self) -> hlo.Computation:
        return self.computations.value

    def show(self, module: hlo.Module, called: str = "") -> None:
        self._blocks = [
            *([Paragraph(f"Showing {called}.")] if called else []),
            *summary.summarize(module).blocks(),
        ]
        self.module = module
        self.summary.value = f"<pre>{html.escape(text.render(self._blocks).rstrip())}</pre>"
        by_size = sorted(
            module.computations, key=lambda each: (each is not module.entry, -len(each.instructions))
        )
        labels = [f"{each.name} ({len(each.instructions):,} instructions)" for each in by_size]
        chosen = next((each for each in by_size if each.name == _last_chosen.get(module.name)), module.entry)
        self.computations.options = list(zip(labels, by_size, strict=True))
        self.computations.value = chosen
        self._keep_outcome()

    def _outcome(self) -> str:
        return self.summary.value

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = super()._repr_mimebundle_(**options)
        return bundle | {"text/markdown": f"{markdown.render(self._blocks)}\n{bundle['text/markdown']}"}

    def _uploaded(self) -> None:
        if self.upload.value:
            (file,) = self.upload.value
            self.upload.value = ()
            self.examples.value = None
            self._read(file.name, lambda: parse_bytes(file.content.tobytes(), file.name))

    def _example_chosen(self) -> None:
        if name := self.examples.value:
            self._read(f"the example {name}", lambda: hlo.load(paths.DATA / "hlo" / name))

    def _path_given(self, path: str) -> None:
        self.examples.value = None
        self._read(path, lambda: hlo.load(Path(path.strip()).expanduser()))

    def _read(self, name: str, read: Callable[[], hlo.Module]) -> None:
        self.message.say(f"Reading {name}…")
        with self.message.catching():
            self.show(module := read(), name)
            _last_opened[:] = [(module, name)]
            self.message.say(f"Read {name}.")

    def _computation_chosen(self) -> None:
        if self.computation is None:
            return
        _last_chosen[self.module.name] = self.computation.name
        with self.answer.catching():
            self.map = reachability.build(self.computation)
            self.first.options = self.second.options = self.map.nodes[:_NAMES_OFFERED]
            self.first.value = (self.computation.parameters or self.computation.instructions)[0].name
            self.second.value = self.computation.root.name
            self._ask()

    def _ask(self) -> None:
        names = [name for box in (self.first, self.second) if (name := box.value.strip().removeprefix("%"))]
        with self.answer.catching():
            self.answer.say(summary.dependence(self.map, names[0], names[-1]) if names else "")


def program_panel(program: Any = None, *args: Any, **options: Any) -> ProgramPanel:
    """Open a Module, a path, or a JAX function with its arguments. By default, the last that was opened."""
    if program is None and not (args or options):
        example = paths.DATA / "hlo" / _EXAMPLE
        return ProgramPanel(*(_last_opened or [(hlo.load(example), f"the example {_EXAMPLE}")])[0])
    if hasattr(program, "as_text"):  # lowered or compiled by JAX
        return ProgramPanel(
            hlo.parse(program.as_text("hlo") if hasattr(program, "compile") else program.as_text())
        )
    if callable(program):
        return ProgramPanel(hlo.from_jax(program, *args, **options))
    if args or options:
        raise InputError("arguments go with a function, not with a dump")
    if isinstance(program, hlo.Module):
        return ProgramPanel(program)
    if not isinstance(program, str | os.PathLike):
        raise InputError(f"expected a Module, a path or a function, not {type(program).__name__}")
    return ProgramPanel(hlo.load(program))
