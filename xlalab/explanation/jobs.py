"""Examines each variant of a case in a worker, so that a crash costs only that variant."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from xlalab.errors import describe
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.shipping.stale import refuse_stale
from xlalab.measure.worker.activity import Stage, announce
from xlalab.measure.worker.process import Worker, WorkerError
from xlalab.measure.worker.watchdog import memory_shortage, watchdog

_T = TypeVar("_T")
Task = Callable[[Call, Experiment], _T]
Watch = Callable[[], None]  # called while waiting; it may raise to give up


def examine(
    experiment: Experiment, case: Case, task: Task[_T], worker: Callable[[], Worker], watch: Watch
) -> tuple[dict[str, _T], list[str]]:
    """What `task` gives for each variant, and a note for each that it gave nothing for."""
    refuse_stale(Fingerprint(experiment))
    if shortage := memory_shortage(case):
        return {}, [f"{case.name} is skipped: it {shortage}."]
    found: dict[str, _T] = {}
    problems: dict[str, str] = {}
    while left := {name: v for name, v in experiment.variants.items() if name not in found | problems}:
        process, rest = worker(), replace(experiment, cases=(), variants=left)
        replies = process.stream(
            _each_variant, rest, case, task, watch=watchdog(process, rest.timeout, watch)
        )
        current = None
        try:
            for current, value in replies:
                if value is not None:
                    found[current] = value
        except WorkerError as error:
            if current is None:
                return found, [f"The set-up of {case.name} failed: {error}"]
            problems[current] = f"Nothing for {current} in {case.name}: {error}"
    return found, list(problems.values())


def _each_variant(experiment: Experiment, case: Case, task: Task[Any]) -> Iterator[tuple[str, Any]]:
    announce(Stage.SETUP)
    shared = experiment.setup(**case.params)
    for name, prepare in experiment.variants.items():
        yield name, None  # names the culprit, should the next lines fail
        announce(Stage.COMPILING)
        try:
            result = task(prepare(shared), experiment)
        except Exception as error:
            raise WorkerError(describe(error)) from None  # an InputError would pass for the caller's mistake
        yield name, result
