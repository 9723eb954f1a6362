"""The difference between variants in their Python source."""

import difflib
import functools
import re
import reprlib
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xlalab.document.blocks import Block, Folded, Heading, Paragraph
from xlalab.document.report import Report
from xlalab.explanation.callees import with_bound_functions, with_callees
from xlalab.explanation.diff import compare, listing
from xlalab.explanation.specialise import own_names, plain_function, source_as_compiled
from xlalab.measure.built import Built
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.experiment import Experiment
from xlalab.studies.parameter import Size

if TYPE_CHECKING:
    from xlalab.studies.study import Study

Sources = Mapping[str, Sequence[Callable[..., Any]]]

_CONTEXT = 12  # most functions are shown whole
_MOST_SHOWN = 12  # functions, or pairs of them
_ALIKE = 0.5  # from this share of common words on, two functions stand side by side


@dataclass(frozen=True, repr=False)
class Source(Report):
    functions: Mapping[str, Sequence[str]]  # for each variant, the text of its functions; the base is first
    language: str = "python"
    options: Sequence[str] = ()  # a sentence on each difference in them

    def blocks(self) -> Iterator[Block]:
        base, *others = self.functions
        yield from map(Paragraph, self.options)
        if not others:
            yield Heading(f"Source: {base}")
            own = "\n\n".join(self.functions[base][:_MOST_SHOWN])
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
            elsewhere = " Any difference is in options, outer variables, arguments or callees."
            yield Paragraph("The source is the same." + elsewhere * (not self.options))
        if pairs := _paired(own[0], own[1]):
            yield compare((base, variant), pairs[:_MOST_SHOWN], self.language, context=_CONTEXT)
        if len(pairs) > _MOST_SHOWN:
            yield Paragraph(
                f"Differences in functions further from the kernel: {len(pairs) - _MOST_SHOWN} more."
            )
        if shared:
            title = "Shared by both" + (f" (the first {_MOST_SHOWN})" if len(shared) > _MOST_SHOWN else "")
            yield Folded(title, listing("\n\n".join(shared[:_MOST_SHOWN]), self.language))


def _paired(left: Sequence[str], right: Sequence[str]) -> list[tuple[str, str]]:
    """Each function beside the one most like it, or beside nothing. The nearest to the kernel come first."""
    likeness = {
        (i, j): difflib.SequenceMatcher(None, _words(one), _words(other), autojunk=False).ratio()
        for i, one in enumerate(left)
        for j, other in enumerate(right)
    }
    partners: dict[int, int] = {}
    for i, j in sorted(likeness, key=lambda pair: -likeness[pair]):
        if i not in partners and j not in partners.values() and (likeness[i, j] >= _ALIKE or i == j == 0):
            partners[i] = j
    pairs = [(i, one, right[partners[i]] if i in partners else "") for i, one in enumerate(left)]
    pairs += [(j, "", other) for j, other in enumerate(right) if j not in partners.values()]
    return [(one, other) for _, one, other in sorted(pairs, key=lambda pair: pair[0])]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def source_diff(study: "Study", base: str = "old", variant: str = "new") -> Source:
    """The functions that tell two variants of a study apart, side by side, at its default parameters."""
    defaults = {parameter.name: parameter.default for parameter in study.parameters}
    return source_of(study_sources(study, study.experiment(defaults, [base, variant])))


def study_sources(study: "Study", experiment: Experiment) -> Sources:
    """What each variant's kernel is compiled from in the first case, unless the study lists its `sources`."""
    # The set-up runs in this process, so a large case is scaled down to the default size.
    largest = {each.name: each.default for each in study.parameters if isinstance(each, Size)}
    params = experiment.cases[0].params
    given = functools.cache(
        lambda: study.setup(**{k: min(v, largest[k]) if k in largest else v for k, v in params.items()})
    )
    found: dict[str, Sequence[Callable[..., Any]]] = {}
    for name, prepare in experiment.variants.items():
        try:
            found[name] = study.sources.get(name) or with_callees(prepare(given()).kernel)
        except Exception:  # The Code and Work parts say why a variant cannot be prepared.
            found[name] = []
    # Variants that run the same code differ in the arguments that they prepare.
    texts = [set(each) for each in source_of(found).functions.values()]
    return {
        name: [*with_bound_functions(experiment.variants[name]), *functions]
        if own and texts.count(own) > 1
        else functions
        for (name, functions), own in zip(found.items(), texts, strict=True)
    }


def source_of(sources: Sources) -> Source:
    callees = iter(own_names([function for found in sources.values() for function in found]))
    texts = {
        name: list(dict.fromkeys(filter(None, map(_text, found, callees)))) for name, found in sources.items()
    }
    is_cpp = all(isinstance(function, CppFunction) for found in sources.values() for function in found)
    return Source(texts, "cpp" if is_cpp and any(texts.values()) else "python")


def _text(function: Callable[..., Any], callees: Mapping[str, str]) -> str:
    if isinstance(built := plain_function(function), Built):
        return textwrap.dedent(built.source).strip()
    try:
        text = source_as_compiled(function, callees)
    except (OSError, TypeError):
        return ""
    if hasattr(function, "prototype") and not text.startswith("@"):
        return f"# Compiled out of line, so that each use is a call.\n{text}"
    if isinstance(function, functools.partial) and (bound := _bound_arguments(function)):
        return f"# Called with {bound}.\n{text}"
    return text


def _bound_arguments(function: functools.partial[Any]) -> str:
    def shown(value: Any) -> str:
        return getattr(value, "__name__", None) or reprlib.repr(value)

    keywords = (f"{name}={shown(value)}" for name, value in function.keywords.items())
    return ", ".join([*map(shown, function.args), *keywords])
