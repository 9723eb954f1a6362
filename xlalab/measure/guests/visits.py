"""The worker's part of a run with guests: it starts them, watches the core, and times them in turn."""

import contextlib
import functools
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xlalab import system
from xlalab.measure.checks.allowance import Allowance, Outcome
from xlalab.measure.child.activity import Stage
from xlalab.measure.costs.metrics import METRICS, record_of
from xlalab.measure.guests.bench import PickledExperiment
from xlalab.measure.guests.guest import Guest
from xlalab.measure.guests.program import Examination, PickledCase
from xlalab.measure.presets import Preset
from xlalab.measure.schedule import planning, rounds
from xlalab.measure.schedule.processor import this_processor
from xlalab.measure.schedule.visit import Site, surveyed, timed
from xlalab.measure.timers.interface import Timing
from xlalab.measure.worker.state import held, loaded
from xlalab.results.notes import note
from xlalab.results.records import CLOCKS, Probe, Record, Visit

_CALIBRATING_ROUNDS = 6


@dataclass
class Findings:
    """What the first processes found out about a case."""

    examined: dict[str, Examination]  # the variants that were admitted
    calibration: planning.Calibration
    allowance: Allowance


class _GuestsProcessor:
    """This processor, but it reports the waiting of the guests' threads, not the worker's."""

    def __init__(self, guests: Iterable[Guest]) -> None:
        self._guests = guests

    def __getattr__(self, name: str) -> Any:
        return getattr(this_processor(), name)

    @contextlib.contextmanager
    def threads_apart(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for guest in self._guests:
                stack.enter_context(system.threads_apart(guest.pid))
            yield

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
    known: Findings | None,
) -> tuple[list[Record], Findings]:
    name = case.name
    records: list[Record] = []
    if known is None:
        records, known = _examine(case, _started(variants, _seed(salt, process), scratch))
    guests = _started([each for each in variants if each in known.examined], _seed(salt, process), scratch)
    if not guests:
        return records, known

    start, seed = time.perf_counter(), _seed(salt, name, number)
    closing = Visit(name, number, process, tuple(guests), data="rebuilt")
    needs = {variant: found.needs for variant, found in known.examined.items()}
    with contextlib.ExitStack() as visiting:
        most = []
        for variant in next(rounds.orders([*guests], salt + name, number)):
            visiting.enter_context(guests[variant].visiting())
            guests[variant].call("scatter", seed)
            most.append(guests[variant].call("open", case, needs, seed, process))
        if all(found.timed for found in known.examined.values()):
            _calibrate(known.calibration, guests, min(most))
            placed = all(found.placed for found in known.examined.values())
            site = _site(guests, salt, process if placed else None)
            if known.calibration.pauses is None:
                records += surveyed(name, known.calibration, preset, site)
                start = time.perf_counter()
            timings, closing = timed(closing, known.calibration, preset, site)
            records += timings
        records += _costs(closing, guests)
        seconds = time.perf_counter() - start
        known.allowance.earn(seconds)
        records += _recheck(name, guests, known.allowance)
    return [*records, replace(closing, seconds=round(seconds, 4))], known


def _recheck(case: str, guests: Mapping[str, Guest], allowance: Allowance) -> Sequence[Record]:
    """Compare the answers to the input that this visit drew, if that is due."""
    if not (due := allowance.due([*guests])):
        return []
    start = time.perf_counter()
    expected = guests[due[0]].call("answers", allowance.seconds / len(due))
    notes = [found for name in due[1:] for found in guests[name].call("compare", case, expected)]
    allowance.spend(Outcome(notes, time.perf_counter() - start))
    return notes


def _seed(*parts: object) -> int:
    return zlib.crc32(ascii(parts).encode())


def _started(variants: Sequence[str], seed: int, scratch: Path) -> dict[str, Guest]:
    """Start any guests that are not running. They end when the worker clears `held`."""
    experiment = loaded().experiment
    assert isinstance(experiment, PickledExperiment)
    missing = [name for name in variants if not (name in held and held[name].alive)]
    for name in next(rounds.orders(missing, str(seed), 0)):
        program, isolation = experiment.programs[name]
        held[name] = Guest(name, list(experiment.variants).index(name), isolation, seed, scratch)
        held[name].start_loading(program)
    for name in variants:
        held[name].finish_loading()
    return {name: held[name] for name in variants}


def _examine(case: PickledCase, guests: Mapping[str, Guest]) -> tuple[list[Record], Findings]:
    records: list[Record] = []
    compiled: dict[str, float] = {}
    name, admitted, agreeing, reference = case.name, {}, [], None
    for variant, guest in guests.items():
        with guest.visiting():
            found: Examination = guest.call("examine", case, reference, stage=Stage.COMPILING)
        records += [
            *(note(each.code, name, each.variant, **each.details) for each in found.notes),
            *found.records,
        ]
        if found.admitted:
            reference = found.reference if reference is None else reference
            admitted[variant] = Examination(
                timed=found.timed, needs=found.needs, placed=found.placed, inputs=found.inputs
            )
            agreeing += [variant] * found.agrees
            compiled |= {variant: found.call_seconds} if found.placed else {}
    if len({found.placed for found in admitted.values()}) > 1:
        # All are then called from Python, which a guest could not know when it probed that call.
        records = [
            record for record in records if not (isinstance(record, Probe) and record.kind != "inputs")
        ]
        records += (note("compiled_time", name, v, seconds=s) for v, s in compiled.items())
    calls = max((found.inputs for found in admitted.values()), default=1)
    return records, Findings(
        admitted, planning.Calibration(calls, in_guests=True, touching="none"), Allowance(agreeing)
    )


def _calibrate(calibration: planning.Calibration, guests: Mapping[str, Guest], most: int) -> None:
    calibration.most_iterations, seconds = most, calibration.seconds
    new = {name: guest for name, guest in guests.items() if name not in seconds}
    for name, guest in new.items():
        guest(1)
        seconds[name] = rounds.call_seconds(functools.partial(_gross, guest), most)
        iterations = min(rounds.iterations_for(seconds[name]), most)
        others = functools.partial(guest.call, "other_threads_seconds")
        if rounds.uses_threads(guest, iterations, others, time.perf_counter):
            calibration.threaded.add(name)
    # So few calls were mostly the cold start after a switch of process. Warm blocks follow, in turns, so
    # that equal variants get equal counts whatever the core does meanwhile.
    for name in [name for name in new if seconds[name] < 2 * rounds.LONG_CALL] * _CALIBRATING_ROUNDS:
        block = min(rounds.iterations_for(seconds[name], planning.GUESTS_BLOCK), most)
        seconds[name] = min(seconds[name], _gross(new[name], block, block)["time"])


def _gross(guest: Guest, iterations: int, warming: int = 0) -> Timing:
    timing = guest(iterations, warming)
    return {"time": timing.get("gross", timing["time"])}


def _site(guests: Mapping[str, Guest], salt: str, placement: int | None) -> Site:
    processor: Any = _GuestsProcessor(guests.values())
    clocks = {m: processor.clock_seconds[m] for m in loaded().experiment.metrics if m in CLOCKS}
    return Site(processor, time.perf_counter, clocks, salt, lambda _: iter([guests]), placement=placement)


def _costs(visit: Visit, guests: Mapping[str, Guest]) -> Iterator[Record]:
    for name, guest in guests.items():
        for metric, value in guest.call("costs", stage=Stage.COMPILING).items():
            yield METRICS[metric]
            yield record_of(value, visit.benchmark, name, metric, visit.process)
