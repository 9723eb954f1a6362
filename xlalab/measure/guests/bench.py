"""An experiment's variants, each in a fresh process for every pass, driven by the warm worker."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from xlalab.errors import InputError, one_line
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.guests.program import GuestSpec, Isolation, PickledCase
from xlalab.measure.presets import Preset
from xlalab.measure.schedule.passes import Watch
from xlalab.measure.shipping import pickling
from xlalab.measure.worker.bench import WorkerBench
from xlalab.measure.worker.process import StartError
from xlalab.measure.worker.scratch import Scratch
from xlalab.results.records import Record


@dataclass(frozen=True)
class PickledExperiment(Experiment):
    """What the worker gets. It holds no live code, since the worker must not import what the guests run."""

    programs: Mapping[str, tuple[bytes, Isolation]] = field(default_factory=dict)  # by variant


class GuestBench(WorkerBench):
    def __init__(self, experiment: Experiment, guests: Mapping[str, GuestSpec], preset: Preset) -> None:
        programs = {
            name: (_pickled(spec.program, "the set-up", spec.by_value), spec.isolation)
            for name, spec in guests.items()
        }
        names_only: Any = dict.fromkeys(guests)
        options: Any = {name: getattr(experiment, name) for name in ("timeout", "metrics", "inputs")}
        super().__init__(
            PickledExperiment(experiment.name, (), dict, names_only, programs=programs, **options)
        )
        self._cases = {c.name: PickledCase(c.name, _pickled(c.params, "the grid")) for c in experiment.cases}
        self._preset, self._salt = preset, os.urandom(8).hex()
        self._scratch: Scratch | None = None
        self._surveys: dict[str, Any] = {}  # by case

    def visit(
        self, case: Case, variants: Sequence[str], pass_number: int, process: int, watch: Watch
    ) -> Sequence[Record]:
        try:
            self._scratch = self._scratch or Scratch()
        except OSError as error:
            raise StartError(f"cannot make a temporary folder: {error.strerror}") from None
        job = self._cases[case.name], variants, pass_number, process, self._preset, self._salt
        records, self._surveys[case.name] = self._call_worker(
            _visit, replace(case, params={}), (*job, self._scratch.path, self._surveys.get(case.name)), watch
        )
        return list(records)

    def close(self) -> None:
        scratch, self._scratch = self._scratch, None
        if scratch:
            scratch.remove()


def _pickled(value: Any, what: str, by_value: Sequence[ModuleType] = ()) -> bytes:
    try:
        with pickling.by_value(by_value):
            return pickling.dumps(value)
    except Exception as error:
        raise InputError(f"{what} cannot be sent to another process: {one_line(error)}") from None


def _visit(name: str, case: Case | None, *job: Any) -> Any:
    from xlalab.measure.guests.visits import visit  # in the worker alone, since it imports numba

    return visit(*job)
