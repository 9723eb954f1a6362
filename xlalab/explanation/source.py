"""The difference between variants in their Python source. Nothing is compiled."""

import functools
import inspect
import itertools
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xlalab.document.blocks import Block, Folded, Heading, Paragraph
from xlalab.document.report import Report
from xlalab.errors import unknown
from xlalab.explanation.diff import compare, listing
from xlalab.explanation.specialise import specialised
from xlalab.measure.built import Built
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.shipping.functions import global_names
from xlalab.measure.shipping.origins import user_file

if TYPE_CHECKING:
    from xlalab.studies.study import Study

Sources = Mapping[str, Sequence[Callable[..., Any]]]

_CONTEXT = 12  # most functions are shown whole
_MAX_FUNCTIONS = 12


@dataclass(frozen=True, repr=False)
class Source(Report):
    functions: Mapping[str, Sequence[str]]  # for each variant, the text of its functions; the base is first
    language: str = "python"

    def blocks(self) -> Iterator[Block]:
        base, *others = self.functions
        if not others:
            yield Heading(f"Source: {base}")
            own = "\n\n".join(self.functions[base])
            yield listing(own, self.language) if own else Paragraph("There is no Python source to show.")
        for variant in others:
            yield Heading(f"Source: {variant} against {base}")
            yield from self._compare(base, variant)

    def _compare(self, base: str, variant: str) -> Iterator[Block]:
        left, right = self.functions[base], self.functions[variant]
        shared = [text for text in left if text in right]
        own = [[text for text in side if text not in shared] for side in (left, right)]
        if missing := [name for name in (base, variant) if not self.functions[name]]:
            yield Paragraph(f"There is no Python source to show for {' or '.join(missing)}.")
        elif not any(own):
            yield Paragraph(
                "The source is the same. Any difference is in options, globals, arguments or callees."
            )
        if any(own):
            pairs = list(itertools.zip_longest(own[0], own[1], fillvalue=""))
            yield compare((base, variant), pairs, self.language, context=_CONTEXT)
        if shared:
            yield Folded("Shared by both", listing("\n\n".join(shared), self.language))


def source_diff(study: "Study", base: str = "old", variant: str = "new") -> Source:
    """The functions that tell two variants of a study apart, side by side."""
    for name in (base, variant):
        if name not in study.sources:
            raise unknown("variant", name, study.sources)
    study.experiment(variants=[base, variant])  # refuses one variant given twice
    return source_of({name: study.sources[name] for name in (base, variant)})


def source_of(sources: Sources) -> Source:
    texts = {name: [text for text in map(_text, found) if text] for name, found in sources.items()}
    is_cpp = all(isinstance(function, CppFunction) for found in sources.values() for function in found)
    return Source(texts, "cpp" if is_cpp and any(texts.values()) else "python")


def with_callees(kernel: Callable[..., Any]) -> list[Callable[..., Any]]:
    """A function and the compiled functions that it names, since a change often lies in one of those."""
    found = [kernel]
    for function in found:
        plain = _unwrapped(function)
        if inspect.isfunction(plain):
            used = inspect.getclosurevars(plain)
            values = [*used.nonlocals.values(), *used.globals.values()]
            modules = [value for value in values if inspect.ismodule(value) and user_file(value)]
            values += [vars(module).get(name) for module in modules for name in global_names(plain.__code__)]
            for value in values:
                if hasattr(value, "py_func") and value not in found:
                    found.append(value)
    return found[:_MAX_FUNCTIONS]


def _unwrapped(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.unwrap(getattr(function, "py_func", function))


def _text(function: Callable[..., Any]) -> str:
    if isinstance(built := _unwrapped(function), Built):
        return textwrap.dedent(built.source).strip()
    try:
        text = textwrap.dedent(inspect.getsource(_unwrapped(function))).rstrip()
    except (OSError, TypeError):
        return ""
    if hasattr(function, "prototype") and not text.startswith("@"):
        return f"# Compiled out of line, so that each use is a call.\n{text}"
    if not isinstance(function, functools.partial):
        return text
    bound = (getattr(function.func, "__kwdefaults__", None) or {}) | function.keywords
    switches = {name: value for name, value in bound.items() if isinstance(value, bool)}
    return specialised(text, switches) if switches else text
