"""One case explained: its source, the time of its lines, its machine code and its work."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from xlalab.document.blocks import Block
from xlalab.document.report import Report
from xlalab.errors import InputError, unknown
from xlalab.explanation.callees import with_callees
from xlalab.explanation.code import Code, code_of
from xlalab.explanation.hlo import Hlo, hlo_of
from xlalab.explanation.jobs import Watch
from xlalab.explanation.lines.report import Lines, lines_of
from xlalab.explanation.options import differences
from xlalab.explanation.source import Source, Sources, source_of, study_sources
from xlalab.explanation.work import Work, work_of
from xlalab.jit.decorated import is_dispatcher
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.own import function_of, own_experiment
from xlalab.measure.revisions.variants import InEnvironment
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.studies.study import Study


class Explanation(Report):
    """Each part is made when it is first used, and kept."""

    def __init__(self, experiment: Experiment, sources: Sources, watch: Watch) -> None:
        self._experiment, self._watch = experiment, watch
        source = source_of({name: sources.get(name, ()) for name in experiment.variants})
        self.source: Source = replace(source, options=list(differences(experiment.functions or {})))

    @functools.cached_property
    def code(self) -> Code:
        return code_of(self._experiment, self._experiment.cases[0], self._watch)

    @functools.cached_property
    def lines(self) -> Lines:
        return lines_of(self._experiment, self._experiment.cases[0], self._watch)

    @functools.cached_property
    def hlo(self) -> Hlo:
        return hlo_of(self._experiment, self._experiment.cases[0], self._watch)

    @functools.cached_property
    def work(self) -> Work:
        return work_of(self._experiment, self._watch)

    def compiled(self) -> list[Report]:
        """The machine code of numba variants, and the HLO of JAX ones."""
        functions = [*map(_given, (self._experiment.functions or {}).values())]
        uses_jax = [bool(Fingerprint(function).libraries & {"jax", "jaxlib"}) for function in functions]
        if not any(uses_jax):
            return [self.code]
        return [self.code, self.hlo] if any(map(is_dispatcher, functions)) else [self.hlo]

    def blocks(self) -> Iterator[Block]:
        for part in (self.source, self.lines, *self.compiled(), self.work):
            yield from part.blocks()


def explain(variants: Mapping[str, Callable[..., Any]], *args: Any) -> Explanation:
    """Why functions differ in speed when called with these arguments, each against the first."""
    experiment = own_experiment(variants, lambda: args, fresh_input=True)
    case = Case(f"({', '.join(map(_described, args))})", {})
    return explain_case(experiment, case)


def explain_study(
    study: Study, params: Mapping[str, Any], variants: Iterable[str] | None = None
) -> Explanation:
    """Parameters that are not given take their defaults."""
    defaults = {parameter.name: parameter.default for parameter in study.parameters}
    experiment = study.experiment(defaults | dict(params), variants)
    if len(experiment.cases) > 1:
        raise InputError("explain takes one value for each parameter; work_sweep counts over several")
    return explain_case(experiment, experiment.cases[0], study_sources(study, experiment))


def explain_case(
    experiment: Experiment, case: Case | str, sources: Sources | None = None, *, watch: Watch = lambda: None
) -> Explanation:
    """`sources` has each variant's functions. `watch` is called while waiting, and may raise to give up."""
    if isinstance(case, str):
        cases = {known.name: known for known in experiment.cases}
        if case not in cases:
            raise unknown("case", case, cases)
        case = cases[case]
    return Explanation(replace(experiment, cases=[case]), sources or _own_sources(experiment), watch)


def _given(function: Any) -> Any:
    return function.target.function() if isinstance(function, InEnvironment) else function


def _own_sources(experiment: Experiment) -> Sources:
    return {name: with_callees(_given(function_of(prepare))) for name, prepare in experiment.variants.items()}


def _described(argument: Any) -> str:
    if hasattr(argument, "dtype") and getattr(argument, "ndim", 0) > 0:
        return f"{argument.dtype}{list(argument.shape)}"
    return repr(argument) if isinstance(argument, int | float) else type(argument).__name__
