"""Each `best` against XLA's newest released C++, in one run. It downloads the releases."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import xlalab
from benchmarks.components.report import Line, speedup
from benchmarks.headlines import HEADLINES
from xlalab import native
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.experiment import Call
from xlalab.measure.guests.program import Examination, GuestSpec, PickledCase
from xlalab.measure.run import Run
from xlalab.measure.timers.interface import Timing
from xlalab.studies.catalog import ffi
from xlalab.studies.releases import release_experiment
from xlalab.xla.ffi import designs
from xlalab.xla.ffi.handlers import entry_point
from xlalab.xla.ffi.layout import HANDLER

TARGET = 2
AT_THE_FLOOR = {"memory"}  # One object costs no more than the timing loop, so it has no target.


def _handler_alone(given: ffi.Input) -> Call:
    """The study also fills a frame for each call, as XLA's runtime does. The C++ driver does not."""
    handler = entry_point(given.signature.binding().operands, ffi.body(0), designs.BEST)

    @native.kernel
    def call(frame: Any) -> int:
        return native.address(native.call_indirect(HANDLER, native.opaque(native.address_of(handler)), frame))

    if call(given.frame.record):
        raise RuntimeError("the handler refused the frame")
    return Call(call, (given.frame.record,), keep=given)


@dataclass
class BestProgram:
    """A study's `best` in a process of its own, as a release is. `grid` checks its answers."""

    study: str

    def examine(self, case: PickledCase, reference: Any) -> Examination:
        return Examination(placed=True)

    def open(self, case: PickledCase, needs: Mapping[str, Any], seed: int, process: int) -> int:
        study = xlalab.study(self.study)
        prepare = _handler_alone if self.study == "ffi" else study.variants["best"]
        self._block = CompiledLoop(prepare(study.setup(**pickle.loads(case[1])))).place(process)
        return 2**30

    def time(self, iterations: int) -> Timing:
        return {"time": self._block(iterations)[0] / iterations}

    def costs(self) -> Mapping[str, float]:
        return {}

    def close(self) -> None:
        vars(self).pop("_block", None)


def measure() -> Iterator[Line]:
    for name, headline in HEADLINES.items():
        if not (study := xlalab.study(name)).releases:
            continue
        newest = study.releases.versions[-1]
        real = release_experiment(study, {f"{study.releases.package} {newest}": newest})
        guests = {**real.guests, "best": GuestSpec(BestProgram(name))}
        experiment = replace(real, variants=dict.fromkeys(guests), guests=guests, metrics=("time",))
        rows = {row.benchmark.name: row for row in Run(experiment).execute().comparisons}
        least = max(rows.values(), key=lambda row: row.ratio).benchmark.name
        for case in study.experiment(headline).cases:
            yield speedup(
                f"{name}: {case.name}", rows.pop(case.name), None if name in AT_THE_FLOOR else TARGET
            )
        if least in rows:
            yield speedup(f"{name}: {least}, the published row with the least lead", rows[least])
