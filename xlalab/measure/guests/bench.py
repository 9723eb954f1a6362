"""An experiment's variants, each in a fresh process for every pass, driven by the warm worker."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from xlalab.measure.child import scratch
from xlalab.measure.child.process import StartError
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.guests.program import GuestSpec, Isolation, PickledCase
from xlalab.measure.presets import Preset
from xlalab.measure.schedule.passes import Watch
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.worker.bench import WorkerBench
from xlalab.results.records import Record


@dataclass(frozen=True)
class PickledExperiment(Experiment):
    """What the worker gets. It holds no live code, since the worker must not import what the guests run."""

    programs: Mapping[str, tuple[bytes, Isolation]] = field(default_factory=dict)  # by variant


class GuestBench(WorkerBench):
    def __init__(self, experiment: Experiment, guests: Mapping[str, GuestSpec], preset: Preset) -> None:
        programs = {
            name: (spec.pickled(spec.program, "the set-up"), spec.isolation) for name, spec in guests.items()
        }
        names_only: Any = dict.fromkeys(guests)
        options: Any = {name: getattr(experiment, name) for name in ("timeout", "metrics", "inputs")}
        sent = PickledExperiment(experiment.name, (), dict, names_only, programs=programs, **options)
        super().__init__(sent, Fingerprint(None))
        furthest = replace(max(guests.values(), key=lambda spec: bool(spec.isolation.python)), by_value=())
        self._cases = {
            c.name: PickledCase(c.name, furthest.pickled(c.params, "the grid")) for c in experiment.cases
        }
        self._preset, self._salt = preset, os.urandom(8).hex()
        self._folder: Path | None = None
        self._findings: dict[str, Any] = {}  # by case

    def visit(
        self, case: Case, variants: Sequence[str], pass_number: int, process: int, watch: Watch
    ) -> Sequence[Record]:
        try:
            self._folder = self._folder or scratch.new_folder()
        except OSError as error:
            raise StartError(f"cannot make a temporary folder: {error.strerror}") from None
        job = self._cases[case.name], variants, pass_number, process, self._preset, self._salt
        records, self._findings[case.name] = self.call(
            _visit, case.name, *job, self._folder, self._findings.get(case.name), watch=watch
        )
        return list(records)

    def close(self) -> None:
        folder, self._folder = self._folder, None
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def _visit(name: str, *job: Any) -> Any:
    from xlalab.measure.guests.visits import visit  # in the worker alone, since it imports numba

    return visit(*job)
