"""Examines each variant of each case in a worker, so that a crash costs only that variant."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from xlalab.measure.built import refreshed
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.journal import Journal
from xlalab.measure.presets import Preset
from xlalab.measure.revisions.variants import Revision
from xlalab.measure.schedule import passes
from xlalab.measure.shipping.edits import edits_since
from xlalab.measure.shipping.stale import refuse_stale
from xlalab.measure.timers.interface import blaming
from xlalab.measure.worker import state
from xlalab.measure.worker.activity import Stage, announce
from xlalab.measure.worker.bench import WorkerBench
from xlalab.results.notes import sentence
from xlalab.results.records import Header, Record, Visit

_T = TypeVar("_T")
Task = Callable[[Call, Experiment], _T]
Watch = Callable[[], None]  # called while waiting; it may raise to give up


def apply_to_calls(
    experiment: Experiment, task: Task[_T], watch: Watch, own_worker: Mapping[str, str] | None = None
) -> tuple[dict[str, dict[str, _T]], list[str]]:
    """What `task` gives, by case and variant, and a sentence on each that it gave nothing for."""
    if any(isinstance(function, Revision) for function in (experiment.functions or {}).values()):
        return {case.name: {} for case in experiment.cases}, ["For revisions, only the source is shown."]
    refuse_stale(code := refreshed(experiment))
    if experiment.functions:
        edits_since(code, experiment.functions)
    bench = _TaskBench(experiment, task, own_worker)
    journal = Journal(Header(experiment.name, tuple(experiment.variants)), [], None)
    results = passes.Scheduler(experiment.cases, bench, journal, Preset("once")).execute(watch=watch)
    problems = [f"Nothing to show: {sentence(note)}." for note in results.notes]
    return {case.name: bench.found[case.name] for case in experiment.cases}, problems


class _TaskBench(WorkerBench, Generic[_T]):
    def __init__(self, experiment: Experiment, task: Task[_T], own_worker: Mapping[str, str] | None) -> None:
        super().__init__(experiment, own_worker)
        self._task = task
        self.found: defaultdict[str, dict[str, _T]] = defaultdict(dict)

    def visit(
        self, case: Case, variants: Sequence[str], pass_number: int, process: int, watch: passes.Watch
    ) -> Sequence[Record]:
        found = self.found[case.name]
        for name in variants:
            if name not in found:
                found[name] = self._call(_do_task, case, name, self._task, watch=watch)
        return [Visit(case.name, pass_number, process, tuple(variants))]


def _do_task(name: str, case: Case | None, variant: str, task: Task[Any]) -> Any:
    experiment = state.experiment_loaded()
    if case is not None:
        state.held.clear()
        if shortage := state.memory_shortage(case):
            raise shortage
        announce(Stage.SETUP)
        with blaming(None):
            state.held[name] = experiment.setup(**case.params)
    announce(Stage.COMPILING, list(experiment.variants).index(variant))
    with blaming(variant):
        return task(experiment.call(variant, [state.held[name]]), experiment)
