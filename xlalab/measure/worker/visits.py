"""The worker's part of a run: it prepares each case once, and times each visit in a process of its own."""

import functools
import gc
import math
import operator
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from xlalab import system
from xlalab.measure.checks.allowance import Outcome
from xlalab.measure.child import activity
from xlalab.measure.child.process import in_fork, wait_for_forks
from xlalab.measure.costs import sampling
from xlalab.measure.costs.metrics import SAMPLES
from xlalab.measure.experiment import Case
from xlalab.measure.presets import Preset
from xlalab.measure.schedule.processor import this_processor
from xlalab.measure.schedule.visit import Site, surveyed, timed
from xlalab.measure.worker.prepared import Prepared
from xlalab.measure.worker.state import can_fork, held, loaded, memory_shortage
from xlalab.results.notes import note
from xlalab.results.records import CLOCKS, Record, Visit

_T = TypeVar("_T")
_MOST_DRAWS = 4  # of data, heap and stack in one visit
_salt = os.urandom(8).hex()


def visit(name: str, variants: Sequence[str], number: int, process: int, preset: Preset) -> list[Record]:
    records: list[Record] = []
    for other in held.keys() - {name}:
        held[other].end_turn()
    arrived = time.perf_counter()
    if name not in held:
        _make_room(case := loaded().cases[name])
        held[name] = Prepared(loaded(), case, variants, (_salt, preset.salt), number)
        records += held[name].findings
    preparing = time.perf_counter() - arrived
    prepared: Prepared = held[name]
    variants = [variant for variant in variants if variant in prepared.calibration.seconds]
    if not variants:
        return records
    prepared.place(variants)
    if prepared.clock_seconds and not prepared.visits:
        site = _site(prepared, prepared.draws, in_fork if can_fork() else operator.call)
        records += surveyed(name, prepared.calibration, preset, site)

    start = time.perf_counter()
    if not prepared.has_input:
        _make_room(prepared.case)
        prepared.start_turn(variants)
    closing = Visit(
        name, number, process, tuple(variants), long_calls=prepared.calibration.long_calls, data=prepared.data
    )
    checked: list[Outcome] = []
    if prepared.clock_seconds:
        timings, closing = _timed(prepared, replace(closing, forked=can_fork()), preset, checked)
        records += timings
    seconds = time.perf_counter() - start - sum(outcome.seconds for outcome in checked)
    prepared.allowance.earn(seconds)
    closing = replace(closing, seconds=round(seconds, 4), turn_seconds=prepared.turn_seconds)
    if not prepared.visits:
        closing = replace(closing, compile_seconds=prepared.compile_seconds, input_hash=prepared.input_hash)
    prepared.visits += 1
    if prepared.visits <= math.ceil(SAMPLES / preset.processes):
        records += _cost_records(prepared, closing, checked)
    for outcome in checked:
        prepared.settle(outcome)
        records += outcome.notes
    checking = preparing + sum(outcome.seconds for outcome in checked)
    return [*records, replace(closing, checking_seconds=round(checking, 4))]


def _apart(prepared: Prepared, forked: bool, checked: list[Outcome], work: Callable[[], _T]) -> _T:
    """Do some work on a new input, and then add any check of its answers to `checked`."""

    def both() -> tuple[_T, Outcome | None]:
        return work(), prepared.recheck()

    result, outcome = in_fork(both) if forked else both()
    checked += filter(None, [outcome])
    return result


def _site(prepared: Prepared, draws: Any, apart: Any) -> Site:
    return Site(
        *(this_processor(), time.perf_counter, prepared.clock_seconds, _salt, draws),
        most_draws=_MOST_DRAWS if prepared.is_small else 1,
        placement=prepared.placement if prepared.programs else None,
        apart=apart,
    )


def _timed(
    prepared: Prepared, visit: Visit, preset: Preset, checked: list[Outcome]
) -> tuple[list[Record], Visit]:
    apart = functools.partial(_apart, prepared, bool(visit.forked), checked)
    site = _site(prepared, functools.partial(prepared.draws, checked=True), apart)
    system.release_free_memory()
    records, visit = timed(visit, prepared.calibration, preset, site)
    if not (visit.forked or activity.in_caller()):
        records.insert(0, note("not_forked", visit.benchmark))
    if not prepared.is_small:
        wait_for_forks()
    prepared.end_visit()
    return records, visit


def _cost_records(prepared: Prepared, visit: Visit, checked: list[Outcome]) -> list[Record]:
    """Sample memory and compile time, in a fork where possible, since numba never frees compiled code."""

    def sample() -> list[Record]:
        timers = next(prepared.draws(visit.variants, checked=not prepared.clock_seconds))
        return list(sampling.samples(metrics, timers, visit))

    if not (metrics := [metric for metric in loaded().experiment.metrics if metric not in CLOCKS]):
        return []
    sampling.get_ready(metrics)
    return _apart(prepared, can_fork(), checked, sample)


def _make_room(case: Case) -> None:
    if memory_shortage(case):
        gc.collect()
        system.release_free_memory()
        if shortage := memory_shortage(case):
            raise shortage
