"""Times one visit to a case, whether its variants are in a worker or in guests."""

import functools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xlalab.measure import redraw
from xlalab.measure.presets import Preset
from xlalab.measure.schedule import pages, rounds, survey
from xlalab.measure.schedule.core import Processor
from xlalab.measure.schedule.planning import Calibration
from xlalab.measure.timers.interface import Timer
from xlalab.results.notes import note
from xlalab.results.records import Batch, Record, Visit

_SURVEYED = 0.2  # of a survey's time: longer calls are too few in it for a pause to stand out
_TOUCHES_ALL = 0.05  # A round that takes longer than this, in seconds, touches all of its input by itself.


@dataclass(frozen=True)
class Site:
    """Where a visit is timed."""

    processor: Processor
    clock: Callable[[], float]
    clock_seconds: Mapping[str, float]  # by metric, the least that its clock can see
    salt: str  # for the order of the variants
    draws: Callable[[Sequence[str]], Iterator[Mapping[str, Timer]]]  # timers, each time in a new layout
    most_draws: int = 1
    placement: int | None = None  # of the code
    apart: Callable[[Callable[[], Any]], Any] = lambda timing: timing()  # runs the timing, as in a fork


def surveyed(case: str, found: Calibration, preset: Preset, site: Site) -> list[Record]:
    """Look for each variant's pauses, unless that has been done. Returns notes on those that came once."""
    if found.pauses is not None or not preset.survey_seconds:
        return []
    names = [name for name, seconds in found.seconds.items() if seconds < _SURVEYED * preset.survey_seconds]

    def look() -> dict[str, survey.Pauses]:
        timers = next(_draws := site.draws(names))  # What they have set up lasts as long as they do.
        timers = {
            n: rounds.with_queueing(t, site.processor) if n in found.threaded else t
            for n, t in timers.items()
        }
        return {n: survey.pauses(timers[n], found.iterations([n])[n], preset.survey_seconds) for n in names}

    pauses = found.pauses = site.apart(look) if names else {}
    return [note("lone_pause", case, name, seconds=own.lone) for name, own in pauses.items() if own.lone]


def timed(visit: Visit, found: Calibration, preset: Preset, site: Site) -> tuple[list[Record], Visit]:
    """The visit's records, and the visit with what it met. `found` learns from it too."""
    name, processor, plan = visit.benchmark, site.processor, found.plan(visit.variants, preset)
    round_orders = rounds.orders(visit.variants, f"{site.salt} {name}", visit.pass_number)
    taken, found.touching = site.apart(functools.partial(_take, plan, round_orders, found.touching, site))
    processor.learn([one.readings[-1] for one in taken])
    blank = Batch(name, "", visit.process, site.placement, None, 0, {}, {}, pass_number=visit.pass_number)
    batches = rounds.batches(blank, taken, plan, processor.quiet_level, site.clock_seconds)
    core = rounds.core_of(batches)
    found.shared_in_a_row = found.shared_in_a_row + 1 if core == "shared" else 0
    found.crowded = rounds.is_crowded(taken)
    notes = [note("new_pages", name)] if found.touching == "endless" else []
    return [*notes, *batches], replace(visit, core_state=core, long_calls=found.long_calls)


def _take(
    plan: rounds.Plan, round_orders: Iterator[rounds.Order], touched: pages.Touching | None, site: Site
) -> tuple[list[rounds.Round], pages.Touching]:
    site.processor.start_on_a_fast_cpu()
    taken: list[rounds.Round] = []
    touching: pages.Touching = "none"
    may_touch = touched != "none" and sum(plan.call_seconds.values()) < _TOUCHES_ALL
    for part, timers in zip(plan.divided(site.most_draws), site.draws([*plan.call_seconds]), strict=False):
        take = functools.partial(rounds.take_rounds, timers, part, round_orders, site.processor, site.clock)
        if may_touch and not taken:
            touching = pages.touch_all(
                functools.partial(rounds.one_round, timers, [*timers], plan.iterations)
            )
        taken += redraw.at_random_depth(take, random.Random())
    return taken, touching
