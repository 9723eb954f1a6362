"""The worker's side of a run: it prepares each case once, and times each visit in a process of its own."""

import functools
import gc
import os
import pickle
import random
import time
from collections.abc import Iterator, Sequence

import numpy as np

from xlalab import system
from xlalab.measure import redraw
from xlalab.measure.experiment import Case
from xlalab.measure.presets import Preset
from xlalab.measure.schedule import rounds
from xlalab.measure.schedule.host import this_host
from xlalab.measure.worker import forking, pages
from xlalab.measure.worker.prepared import Prepared
from xlalab.measure.worker.state import experiment_loaded, held, memory_shortage
from xlalab.results.gc_pause import without_collection
from xlalab.results.notes import note
from xlalab.results.records import Batch, Core, Record, Visit

# Of a case's limit, the share that is meant for quiet rounds. The rest goes on forks and on waiting.
_QUIET_SHARE, _QUIET_SHARE_LONG = 0.24, 0.4
_TOUCHES_ALL = 0.05  # seconds in which one round can touch all of its input
_MOST_DRAWS = 4  # of data, heap and stack in one visit
_salt = os.urandom(8).hex()


def visit(
    name: str, pickled_case: bytes | None, variants: Sequence[str], number: int, process: int, preset: Preset
) -> list[Record]:
    """The case itself comes with the first visit only."""
    records: list[Record] = []
    for other in held.keys() - {name}:
        held[other].end_turn()
    if pickled_case is not None:
        _make_room(case := pickle.loads(pickled_case))
        held[name] = Prepared(experiment_loaded(), case, variants, (_salt, preset.salt), number)
        records += held[name].notes
    prepared: Prepared = held[name]
    variants = [variant for variant in variants if variant in prepared.call_seconds]
    if not variants:
        return records
    prepared.place(variants)

    start = time.perf_counter()
    if not prepared.has_input:
        _make_room(prepared.case)
        prepared.start_turn(variants)
    share = _QUIET_SHARE_LONG if prepared.long_calls else _QUIET_SHARE
    plan = prepared.plan(variants, share * preset.limit(len(variants), prepared.long_calls) / preset.passes)
    timing = functools.partial(_time, prepared, plan, rounds.orders(variants, f"{_salt} {name}", number))
    system.release_free_memory()
    forked = forking.is_safe()
    taken, prepared.touching = forking.in_child(timing) if forked else timing()
    if prepared.touching == "endless":
        records.append(note("new_pages", name))
    if not forked:
        records.append(note("not_forked", name))
    if not prepared.is_small:
        forking.wait_for_children()

    this_host().learn([one.readings[-1] for one in taken])
    placement = prepared.placement if prepared.programs else None
    blank = Batch(name, "", process, placement, None, 0, {}, {}, pass_number=number)
    batches = rounds.batches(blank, taken, plan, this_host().quiet_level, prepared.clock_seconds)
    core: Core = "quiet" if any(batch.core == "quiet" for batch in batches) else "shared"
    prepared.visited(core)
    closing = Visit(
        *(name, number, process, tuple(variants), core),
        seconds=round(time.perf_counter() - start, 4),
        long_calls=prepared.long_calls,
        forked=forked,
        data=prepared.data,
        turn_seconds=prepared.turn_seconds,
        compile_seconds=None if pickled_case is None else prepared.compile_seconds,
    )
    return [*records, *batches, closing]


def _time(
    prepared: Prepared, plan: rounds.Plan, turns: Iterator[rounds.Order]
) -> tuple[list[rounds.Round], pages.Touching]:
    host, rng = this_host(), random.Random()
    np.random.seed(rng.getrandbits(32))  # Otherwise every fork would draw the same "random" input.
    host.start_on_a_fast_cpu()
    parts = plan.divided(_MOST_DRAWS if prepared.is_small else 1)
    draws = prepared.draws(list(plan.call_seconds), rng)
    taken: list[rounds.Round] = []
    touching: pages.Touching = "none"
    may_touch = prepared.touching != "none" and sum(plan.call_seconds.values()) < _TOUCHES_ALL
    for part, timers in zip(parts, draws, strict=False):
        take = functools.partial(rounds.take_rounds, timers, part, turns, host, time.perf_counter)
        with without_collection():
            if may_touch and not taken:
                touching = pages.touch_all(
                    functools.partial(rounds.one_round, timers, [*timers], plan.iterations)
                )
            taken += redraw.at_random_depth(take, rng)
    return taken, touching


def _make_room(case: Case) -> None:
    if memory_shortage(case):
        gc.collect()
        system.release_free_memory()
        if shortage := memory_shortage(case):
            raise shortage
