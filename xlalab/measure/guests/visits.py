"""The worker's part of a run with guests: it starts them, watches the core, and times them in turn."""

import contextlib
import functools
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xlalab import system
from xlalab.measure.costs.metrics import METRICS
from xlalab.measure.guests.bench import PickledExperiment
from xlalab.measure.guests.process import Guest
from xlalab.measure.guests.program import Examination, PickledCase
from xlalab.measure.presets import Preset
from xlalab.measure.schedule import planning, rounds
from xlalab.measure.schedule.core import CoreReading
from xlalab.measure.schedule.host import this_host
from xlalab.measure.timers.interface import Timing
from xlalab.measure.worker.activity import Stage
from xlalab.measure.worker.state import experiment_loaded, held
from xlalab.results.gc_pause import without_collection
from xlalab.results.notes import note
from xlalab.results.records import CLOCKS, Batch, Record, Sample, Visit


@dataclass
class Survey:
    """What the first processes found out about a case."""

    examined: dict[str, Examination]  # the variants that were admitted
    calibration: planning.Calibration


class _GuestsHost:
    """This machine as a Host, but it reports the waiting of the guests' threads, not the worker's."""

    def __init__(self, guests: Sequence[Guest]) -> None:
        self._guests, self.quiet_level = guests, this_host().quiet_level

    def read(self) -> CoreReading:
        return this_host().read()

    def change_cpu(self) -> None:
        this_host().change_cpu()

    def queued_seconds(self) -> float:
        return sum(system.queued_seconds(guest.pid) for guest in self._guests)


def visit(
    case: PickledCase,
    variants: Sequence[str],
    number: int,
    process: int,
    preset: Preset,
    salt: str,
    scratch: Path,
    survey: Survey | None,
) -> tuple[list[Record], Survey]:
    name, guests = case.name, _started(variants, _seed(salt, process), scratch)
    records: list[Record] = []
    if survey is None:
        records, survey = _examine(case, guests)
    guests = {variant: guest for variant, guest in guests.items() if variant in survey.examined}
    if not guests:
        return records, survey

    start, seed = time.perf_counter(), _seed(salt, name, number)
    closing = Visit(name, number, process, tuple(guests), data="rebuilt")
    advice = {variant: found.advice for variant, found in survey.examined.items()}
    with contextlib.ExitStack() as visiting:
        most = []
        for variant in next(rounds.orders([*guests], salt + name, number)):
            visiting.enter_context(guests[variant].visiting())
            guests[variant].call("scatter", seed)
            most.append(guests[variant].call("open", case, advice, seed, process))
        if all(found.timed for found in survey.examined.values()):
            _calibrate(survey.calibration, guests, min(most))
            closing = replace(closing, long_calls=survey.calibration.long_calls)
            batches = _timed(closing, guests, survey, min(most), preset, salt)
            closing = replace(closing, core=rounds.core_of(batches))
            records += batches
        records += _costs(closing, guests)
    return [*records, replace(closing, seconds=round(time.perf_counter() - start, 4))], survey


def _seed(*parts: object) -> int:
    return zlib.crc32(ascii(parts).encode())


def _started(variants: Sequence[str], seed: int, scratch: Path) -> dict[str, Guest]:
    """Start any guests that are not running. They end when the worker clears `held`."""
    experiment = experiment_loaded()
    assert isinstance(experiment, PickledExperiment)
    missing = [name for name in variants if not (name in held and held[name].alive)]
    for name in next(rounds.orders(missing, str(seed), 0)):
        program, isolation = experiment.programs[name]
        held[name] = Guest(name, list(experiment.variants).index(name), isolation, seed, scratch)
        held[name].start_loading(program)
    for name in variants:
        held[name].finish_loading()
    return {name: held[name] for name in variants}


def _examine(case: PickledCase, guests: Mapping[str, Guest]) -> tuple[list[Record], Survey]:
    records: list[Record] = []
    name, admitted, reference = case.name, {}, None
    for variant, guest in guests.items():
        with guest.visiting():
            found: Examination = guest.call("examine", case, reference, stage=Stage.COMPILING)
        records += [
            *(note(each.code, name, each.variant, **each.details) for each in found.notes),
            *found.records,
        ]
        if found.admitted:
            reference = found.reference if reference is None else reference
            admitted[variant] = Examination(timed=found.timed, advice=found.advice, placed=found.placed)
    if len({found.placed for found in admitted.values()}) > 1:
        records += (
            note("mixed_timing", name, variant) for variant in admitted if not admitted[variant].placed
        )
    return records, Survey(admitted, planning.Calibration(experiment_loaded().input_count))


def _calibrate(calibration: planning.Calibration, guests: Mapping[str, Guest], most: int) -> None:
    for name, guest in guests.items():
        if name not in calibration.seconds:
            guest(1)
            seconds = rounds.call_seconds(functools.partial(_gross, guest), most)
            iterations = min(rounds.iterations_for([seconds]), most)
            others = functools.partial(guest.call, "other_threads_seconds")
            if rounds.uses_threads(guest, iterations, others, time.perf_counter):
                calibration.threaded.add(name)
            calibration.seconds[name] = seconds


def _gross(guest: Guest, iterations: int) -> Timing:
    timing = guest(iterations)
    return {"time": timing.get("gross", timing["time"])}


def _timed(
    visit: Visit, guests: Mapping[str, Guest], survey: Survey, most: int, preset: Preset, salt: str
) -> list[Batch]:
    experiment, host = experiment_loaded(), this_host()
    plan = planning.in_guests(survey.calibration, [*guests], preset, most)
    host.start_on_a_fast_cpu()
    round_orders = rounds.orders([*guests], salt + visit.benchmark, visit.pass_number)
    with without_collection():
        taken = rounds.take_rounds(
            guests, plan, round_orders, _GuestsHost([*guests.values()]), time.perf_counter
        )
    host.learn([one.readings[-1] for one in taken])
    placement = visit.process if any(found.placed for found in survey.examined.values()) else None
    blank = Batch(
        visit.benchmark, "", visit.process, placement, None, 0, {}, {}, pass_number=visit.pass_number
    )
    clocks = {metric: host.clock_seconds[metric] for metric in experiment.metrics if metric in CLOCKS}
    return rounds.batches(blank, taken, plan, host.quiet_level, clocks)


def _costs(visit: Visit, guests: Mapping[str, Guest]) -> Iterator[Record]:
    for name, guest in guests.items():
        for metric, value in guest.call("costs", stage=Stage.COMPILING).items():
            yield METRICS[metric]
            yield Sample(visit.benchmark, name, metric, value, visit.process, "measured")
