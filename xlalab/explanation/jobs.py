"""Examines each variant of each case in a worker, so that a crash costs only that variant."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from xlalab.errors import InputError
from xlalab.measure.built import refreshed
from xlalab.measure.child.activity import Stage, announce
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.grid import Grid
from xlalab.measure.guests.guest import temporary_guest
from xlalab.measure.guests.program import PickledCase
from xlalab.measure.journal import Journal
from xlalab.measure.presets import Preset
from xlalab.measure.revisions.sweeps import guests_of
from xlalab.measure.revisions.variants import Elsewhere
from xlalab.measure.schedule import passes
from xlalab.measure.shipping.edits import edits_since
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.shipping.stale import refuse_stale
from xlalab.measure.timers.interface import blaming
from xlalab.measure.worker import state
from xlalab.measure.worker.bench import WorkerBench
from xlalab.results.notes import sentence
from xlalab.results.records import Header, Record, Visit
from xlalab.studies.study import Study

_T = TypeVar("_T")
Task = Callable[[Call, Experiment], _T]
CaseTask = Callable[[Mapping[str, Call], Experiment], dict[str, _T]]
Found = tuple[dict[str, dict[str, _T]], list[str]]
Watch = Callable[[], None]  # called while waiting; it may raise to give up


def experiment_of(study: Study | Experiment, grid: Grid | None, variants: Iterable[str] | None) -> Experiment:
    """A study's cases, chosen as for `study.run`, or all the cases of an experiment."""
    if isinstance(study, Study):
        return study.experiment(grid, variants)
    if not isinstance(study, Experiment):
        raise InputError(f"this takes a study, such as xlalab.study('ffi'), not {type(study).__name__}")
    if grid is not None or variants is not None:
        raise InputError("an experiment has its own cases and variants; grid and variants are for a study")
    return study


def apply_to_calls(
    experiment: Experiment, task: Task[_T], watch: Watch, own_worker: Mapping[str, str] | None = None
) -> Found[_T]:
    """What `task` gives, by case and variant, and a sentence on each that it gave nothing for."""
    if _is_elsewhere(experiment) and own_worker is None:
        return _in_guests(experiment, task, watch)
    return _applied(experiment, functools.partial(_on_each, task), watch, own_worker, together=False)


def apply_to_cases(
    experiment: Experiment, task: CaseTask[_T], watch: Watch, own_worker: Mapping[str, str] | None = None
) -> Found[_T]:
    """For a task that is given all the calls of a case. It works on each in that variant's `turn_of`."""
    return _applied(experiment, task, watch, own_worker, together=True)


@contextlib.contextmanager
def turn_of(variant: str, experiment: Experiment) -> Iterator[None]:
    """A crash or an error inside the block is this variant's."""
    announce(Stage.COMPILING, list(experiment.variants).index(variant))
    with blaming(variant):
        yield


def _is_elsewhere(experiment: Experiment) -> bool:
    return any(isinstance(function, Elsewhere) for function in (experiment.functions or {}).values())


def _in_guests(experiment: Experiment, task: Task[_T], watch: Watch) -> Found[_T]:
    refuse_stale(refreshed(experiment))
    found: dict[str, dict[str, _T]] = {case.name: {} for case in experiment.cases}
    problems = []
    for name, spec in guests_of(experiment).items():
        try:
            with temporary_guest(spec, f"Nothing to show: {name} failed", watch) as guest:
                for case in experiment.cases:
                    pickled = PickledCase(case.name, spec.pickled(case.params, "the grid"))
                    found[case.name][name] = guest.call("apply", pickled, task)
        except InputError as error:
            problems.append(f"{error}.")
    return found, problems


def _applied(
    experiment: Experiment,
    task: CaseTask[_T],
    watch: Watch,
    own_worker: Mapping[str, str] | None,
    together: bool,
) -> Found[_T]:
    if _is_elsewhere(experiment):
        shown = "For revisions and environments, only the source, the machine code and the HLO are shown."
        return {case.name: {} for case in experiment.cases}, [shown]
    refuse_stale(code := refreshed(experiment))
    if experiment.functions:
        edits_since(code, experiment.functions)
    bench = _TaskBench(experiment, code, task, own_worker, together)
    journal = Journal(Header(experiment.name, tuple(experiment.variants)), [], None)
    results = passes.Scheduler(experiment.cases, bench, journal, Preset("once")).execute(watch=watch)
    problems = [f"Nothing to show: {sentence(note)}." for note in results.notes]
    return {case.name: bench.found[case.name] for case in experiment.cases}, problems


class _TaskBench(WorkerBench, Generic[_T]):
    def __init__(
        self,
        experiment: Experiment,
        reached: Fingerprint,
        task: CaseTask[_T],
        own_worker: Mapping[str, str] | None,
        together: bool,
    ) -> None:
        super().__init__(experiment, reached, own_worker)
        self._task, self._together = task, together
        self.found: defaultdict[str, dict[str, _T]] = defaultdict(dict)

    def visit(
        self, case: Case, variants: Sequence[str], pass_number: int, process: int, watch: passes.Watch
    ) -> Sequence[Record]:
        found = self.found[case.name]
        for names in [variants] if self._together else ([name] for name in variants if name not in found):
            found |= self.call(_do_task, case.name, names, self._task, watch=watch)
        return [Visit(case.name, pass_number, process, tuple(variants))]


def _do_task(name: str, variants: Sequence[str], task: CaseTask[_T]) -> dict[str, _T]:
    experiment, case = state.loaded().experiment, state.loaded().cases[name]
    if name not in state.held:
        state.held.clear()
        if shortage := state.memory_shortage(case):
            raise shortage
        state.held[name] = state.loaded().set_up(case, 1)
    calls = {}
    for variant in variants:
        with turn_of(variant, experiment):
            calls[variant] = experiment.call(variant, state.held[name])
    return task(calls, experiment)


def _on_each(task: Task[_T], calls: Mapping[str, Call], experiment: Experiment) -> dict[str, _T]:
    [(variant, call)] = calls.items()
    with turn_of(variant, experiment):
        return {variant: task(call, experiment)}
