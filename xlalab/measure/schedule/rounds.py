"""One visit to a case: rounds in which every variant runs a short block, and their summary."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from xlalab.measure.schedule.core import CoreReading, Host, is_quiet
from xlalab.measure.timers.interface import Timer, Timing
from xlalab.results.records import Batch, Core

BLOCK_SECONDS = 100e-6
# Where the variants' speeds are far apart: the least seconds for the fastest block, and the most for the
# slowest.
SHORTEST_BLOCK, LONGEST_BLOCK = 20e-6, 2e-3
LONG_CALL = 1e-3
# A call shorter than this runs once untimed before each block, to refill the caches that the other variants
# emptied.
_WARMED_CALL = 5e-3
# A pool of threads takes several calls to wake up fully.
_WARMING_THREADS, _MOST_WARMING_CALLS = 1.5e-3, 10
# If threads wait for a CPU for longer than both limits in one call, they are sharing a CPU, and not merely
# waking up.
_WAKING_SECONDS, _QUEUED_SHARE = 60e-6, 0.2
# A running thread's CPU time is updated only at the system's ticks, so threads are watched for longer than
# one tick.
_WATCHING_THREADS, _THREADS_SHARE = 0.01, 0.1
_WARM_UP_SHARE = 0.1
_SHARED_BEFORE_MOVING = 3  # rounds in a row
_LEAST_ROUNDS = 3  # the fewest whose median withstands one interruption
# Quiet rounds count only if this many come in a row. After a shorter pause, the sibling thread is probably
# active between the readings too.
_QUIET_IN_A_ROW, _QUIET_IN_A_ROW_LONG = 4, 2  # rounds, under and over a millisecond each

Order = Sequence[str]


@dataclass(frozen=True)
class Plan:
    call_seconds: Mapping[str, float]  # roughly, by variant
    iterations: int  # in a block; one count for all variants
    seconds: float  # of quiet rounds
    stretch: float = 1.5  # the visit may last this many times `seconds` to get them
    threaded: frozenset[str] = frozenset()  # the variants that keep other threads at work
    calls: int = 1  # in an iteration, each on an input of its own

    @property
    def round_seconds(self) -> float:
        return sum((self.iterations + self.warming_calls(n)) * s for n, s in self.call_seconds.items())

    def warming_calls(self, variant: str) -> int:
        wanted = round(_WARMING_THREADS / self.call_seconds[variant]) if variant in self.threaded else 1
        return max(1, min(wanted, _MOST_WARMING_CALLS))

    def divided(self, most: int) -> list["Plan"]:
        """Split the plan into at most `most` equal parts, each long enough for several rounds."""
        count = max(1, min(most, int(self.seconds / (2 * _LEAST_ROUNDS * self.round_seconds))))
        return [replace(self, seconds=self.seconds / count)] * count


@dataclass(frozen=True)
class Round:
    timings: Mapping[str, Timing]  # by variant
    readings: Sequence[CoreReading]  # of the sentinel, before and after

    @property
    def threads_queued(self) -> bool:
        return any(
            timing.get("queued", 0) > max(_WAKING_SECONDS, _QUEUED_SHARE * timing["time"])
            for timing in self.timings.values()
        )

    def core(self, level: float) -> Core:
        quiet = all(is_quiet(reading, level) for reading in self.readings) and not self.threads_queued
        return "quiet" if quiet else "shared"


def call_seconds(timer: Timer, most_iterations: int) -> float:
    """The seconds of one iteration, from a block that is grown until the clock can resolve it."""
    iterations = 1
    while True:
        seconds = timer(iterations)["time"]
        if seconds * iterations < 20 * LONG_CALL:
            seconds = min(seconds, *(timer(iterations)["time"] for _ in range(2)))
        if seconds * iterations >= SHORTEST_BLOCK or iterations >= most_iterations:
            return max(seconds, 1e-11)
        iterations = min(most_iterations, iterations * 8)


def uses_threads(
    timer: Timer, iterations: int, other_threads_seconds: Callable[[], float], clock: Callable[[], float]
) -> bool:
    before, start = other_threads_seconds(), clock()
    while (seconds := clock() - start) < _WATCHING_THREADS:
        timer(iterations)
    return other_threads_seconds() - before > _THREADS_SHARE * seconds


def iterations_for(call_seconds: Sequence[float]) -> int:
    fastest, slowest = min(call_seconds), max(call_seconds)
    return max(1, round(max(BLOCK_SECONDS / slowest, min(SHORTEST_BLOCK / fastest, LONGEST_BLOCK / slowest))))


def orders(variants: Sequence[str], seed: str, pass_number: int) -> Iterator[Order]:
    """Random orders, each followed by its reverse, so that no variant goes first more often.

    An odd pass starts with the reverse of the pass before, in case each has time for one round only.
    """
    rng = random.Random(f"{seed} {pass_number // 2}")
    while True:
        order = rng.sample(variants, len(variants))
        yield from (order[::-1], order) if pass_number % 2 else (order, order[::-1])


def one_round(timers: Mapping[str, Timer], order: Order, iterations: int) -> dict[str, Timing]:
    return {name: timers[name](iterations) for name in order}


def take_rounds(
    timers: Mapping[str, Timer],
    plan: Plan,
    round_orders: Iterator[Order],
    host: Host,
    clock: Callable[[], float],
) -> list[Round]:
    """Time rounds until the plan is met.

    When to stop and when to change CPU depend on the sentinel and the clock, never on the timings.
    """
    warmed = {name: _warmed(name, timer, plan, host) for name, timer in timers.items()}
    first = next(round_orders)
    _warm_up(timers, first, plan, clock)
    rounds: list[Round] = []
    quiet_seconds, shared_in_a_row = 0.0, 0
    deadline = clock() + plan.stretch * plan.seconds
    before = host.read() if plan.threaded else _seek_quiet(host)
    for order in itertools.chain([first], round_orders):
        start = clock()
        timings = one_round(warmed, order, plan.iterations)
        rounds.append(Round(timings, (before, before := host.read())))
        took = clock() - start
        if rounds[-1].core(host.quiet_level) == "quiet":
            quiet_seconds, shared_in_a_row = quiet_seconds + took, 0
        else:
            shared_in_a_row += 1
        # Stop half a round early, so that long rounds overshoot the plan no more than they fall short.
        if quiet_seconds + took / 2 >= plan.seconds or clock() + took / 2 >= deadline:
            break
        if plan.threaded:
            # Another CPU may be running one of the kernel's threads, so only move to get away from one.
            if rounds[-1].threads_queued:
                host.change_cpu()
        elif shared_in_a_row >= _SHARED_BEFORE_MOVING or (shared_in_a_row and took > _WARMED_CALL):
            before, shared_in_a_row = _seek_quiet(host), 0
    return rounds


def _warmed(name: str, timer: Timer, plan: Plan, host: Host) -> Timer:
    def timed(iterations: int) -> Timing:
        if plan.call_seconds[name] < _WARMED_CALL:
            timer(plan.warming_calls(name))
        if name not in plan.threaded:
            return timer(iterations)
        before = host.queued_seconds()
        timing = timer(iterations)
        return {**timing, "queued": (host.queued_seconds() - before) / iterations}

    return timed


def _warm_up(timers: Mapping[str, Timer], order: Order, plan: Plan, clock: Callable[[], float]) -> None:
    """Run untimed rounds, in which a new process and new data take their page faults."""
    deadline = clock() + _WARM_UP_SHARE * plan.seconds
    one_round(timers, order, plan.iterations)
    while clock() < deadline:
        one_round(timers, order, plan.iterations)


def _seek_quiet(host: Host) -> CoreReading:
    if is_quiet(reading := host.read(), host.quiet_level):
        return reading
    host.change_cpu()
    return host.read()


def batches(
    blank: Batch, rounds: Sequence[Round], plan: Plan, level: float, clock_seconds: Mapping[str, float]
) -> list[Batch]:
    """A batch for each metric in `clock_seconds` and each state of the core.

    A state with only a few rounds is left out.
    """
    cores = [one.core(level) for one in rounds]
    if not _has_quiet_stretch(cores, plan):
        cores = ["shared"] * len(rounds)
    by_core: dict[Core, list[Round]] = {"quiet": [], "shared": []}
    for one, core in zip(rounds, cores, strict=True):
        by_core[core].append(one)
    return [
        _summary(replace(blank, host=core, metric=metric), own, plan, seconds)
        for core, own in by_core.items()
        if len(own) >= min(_LEAST_ROUNDS, len(rounds) / 2)
        for metric, seconds in clock_seconds.items()
    ]


def core_of(batches: Sequence[Batch]) -> Core:
    """A visit counts as quiet if any of its batches is."""
    return "quiet" if any(batch.core == "quiet" for batch in batches) else "shared"


def _has_quiet_stretch(cores: Sequence[Core], plan: Plan) -> bool:
    longest = max((len([*own]) for core, own in itertools.groupby(cores) if core == "quiet"), default=0)
    wanted = _QUIET_IN_A_ROW if plan.round_seconds < LONG_CALL else _QUIET_IN_A_ROW_LONG
    return longest >= min(wanted, len(cores) / 2)


def _summary(blank: Batch, rounds: Sequence[Round], plan: Plan, clock_seconds: float) -> Batch:
    """Fill in each variant's median, and the medians of the rounds' log ratios."""
    names = list(plan.call_seconds)
    seconds = np.array([[one.timings[name][blank.metric] for name in names] for one in rounds])
    centres = np.median(seconds, axis=0)
    log_ratios = np.median(np.log(seconds / seconds[:, :1]), axis=0)
    crowding, tick = map(median, zip(*(reading for one in rounds for reading in one.readings), strict=True))
    return replace(
        blank,
        pairs=len(rounds),
        values={name: float(f"{c / plan.calls:.6g}") for name, c in zip(names, centres, strict=True)},
        log_ratios={n: round(float(ratio), 6) for n, ratio in zip(names[1:], log_ratios[1:], strict=True)},
        resolution=float(f"{clock_seconds / (centres.min() * plan.iterations):.2g}"),
        crowding=float(f"{crowding:.3g}"),
        tick=float(f"{tick:.5g}"),
        threaded=tuple(name for name in names if name in plan.threaded) or None,
    )
