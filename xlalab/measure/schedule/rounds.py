"""One visit to a case: rounds in which every variant runs a short block, and their summary."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from xlalab.measure.schedule.core import CoreReading, Processor, is_quiet
from xlalab.measure.timers.interface import Timer, Timing
from xlalab.results.records import Batch, Core

BLOCK_SECONDS = 100e-6
SHORTEST_BLOCK = 20e-6
LONG_CALL = 1e-3
# A block that takes this many times the usual one holds a pause. A busy sibling thread slows it less.
PAUSE = 2.5
_LONGEST_PAUSE = 2.0  # seconds
_LONG_ROUND = 5e-3
# If threads wait for a CPU for longer than both limits in one call, they are sharing a CPU, and not merely
# waking up.
_WAKING_SECONDS, _QUEUED_SHARE = 60e-6, 0.2
# A running thread's CPU time is updated only at the system's ticks, so threads are watched for longer than
# one tick.
_WATCHING_THREADS, _THREADS_SHARE = 0.01, 0.1
_CROWDED_SHARE = 0.25
_WARM_UP_SHARE = 0.1
_SHARED_BEFORE_MOVING = 3  # rounds in a row
_LEAST_ROUNDS, _LEAST_OF_PLAN = 3, 0.35
# Quiet rounds count only if this many come in a row. After a shorter pause, the sibling thread is probably
# active between the readings too.
_QUIET_IN_A_ROW, _QUIET_IN_A_ROW_LONG = 4, 2  # rounds, under and over a millisecond each

Order = Sequence[str]


@dataclass(frozen=True)
class Plan:
    call_seconds: Mapping[str, float]  # roughly, by variant
    iterations: Mapping[str, int]  # in a block
    warming: Mapping[str, int]  # untimed iterations before a block
    seconds: float  # of quiet rounds
    stretch: float = 1.5  # the visit may last this many times `seconds` to get them
    threaded: frozenset[str] = frozenset()  # the variants that keep other threads at work
    calls: int = 1  # in an iteration, each on an input of its own
    periods: Mapping[str, int] = field(default_factory=dict)  # the rounds between a variant's pauses
    # A typical call's share of the mean, where every block holds a pause and so cannot show it.
    typical: Mapping[str, float] = field(default_factory=dict)
    # The error of charging a block one collection, when its calls earn a little more or less.
    rounding: float = 0.0

    @property
    def round_seconds(self) -> float:
        return sum((self.iterations[n] + self.warming[n]) * s for n, s in self.call_seconds.items())

    @property
    def period(self) -> int:
        return max(self.periods.values(), default=1)

    @property
    def fewest_rounds(self) -> int:
        """So that a stall, which uses up a visit's time, does not leave one round to stand for it."""
        return 1 if self.periods else int(_LEAST_OF_PLAN * self.seconds / self.round_seconds)

    def divided(self, most: int) -> list["Plan"]:
        """Split the plan into at most `most` equal parts, each long enough for several rounds."""
        count = max(1, min(most, int(self.seconds / (2 * _LEAST_ROUNDS * self.round_seconds))))
        return [self] if self.periods else [replace(self, seconds=self.seconds / count)] * count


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


def call_seconds(timer: Callable[[int], Timing], most_iterations: int) -> float:
    """The seconds of one iteration, from a block that is grown until the clock can resolve it."""
    iterations = 1
    while True:
        seconds = timer(iterations)["time"]
        if seconds * iterations < 20 * LONG_CALL:
            seconds = min(seconds, *(timer(iterations)["time"] for _ in range(2)))
        elif seconds * iterations < _LONGEST_PAUSE:
            seconds = min(seconds, timer(iterations)["time"])  # The first may have held a pause.
        if seconds * iterations >= SHORTEST_BLOCK or iterations >= most_iterations:
            return max(seconds, 1e-11)
        iterations = min(most_iterations, iterations * 8)


def uses_threads(
    timer: Timer, iterations: int, other_threads_seconds: Callable[[], float], clock: Callable[[], float]
) -> bool:
    before, start, cpu = other_threads_seconds(), clock(), 0.0
    while (seconds := clock() - start) < _WATCHING_THREADS:
        timing = timer(iterations)
        cpu += iterations * timing.get("cpu", timing["time"])
    # On a busy machine, most of the clock's time may have gone to others.
    return other_threads_seconds() - before > _THREADS_SHARE * min(seconds, max(cpu, seconds / 4))


def iterations_for(call_seconds: float, block_seconds: float = BLOCK_SECONDS) -> int:
    return max(1, round(block_seconds / call_seconds))


def orders(variants: Sequence[str], seed: str, pass_number: int) -> Iterator[Order]:
    """Random orders, each followed by its reverse, so that no variant goes first more often.

    An odd pass starts with the reverse of the pass before, in case each has time for one round only.
    """
    rng = random.Random(f"{seed} {pass_number // 2}")
    while True:
        order = rng.sample(variants, len(variants))
        yield from (order[::-1], order) if pass_number % 2 else (order, order[::-1])


def one_round(
    timers: Mapping[str, Callable[[int], Timing]], order: Order, iterations: Mapping[str, int]
) -> dict[str, Timing]:
    return {name: timers[name](iterations[name]) for name in order}


def take_rounds(
    timers: Mapping[str, Timer],
    plan: Plan,
    round_orders: Iterator[Order],
    processor: Processor,
    clock: Callable[[], float],
) -> list[Round]:
    """Time rounds until the plan is met, and on to the end of a period.

    When to stop and when to change CPU depend on the sentinel and the clock, never on the timings.
    """
    rng = random.Random(clock())
    warmed = {name: _warmed(name, timer, plan, processor, rng) for name, timer in timers.items()}
    first = next(round_orders)
    # Passes start from one state. Without this, a collection would fall into the same block in them all.
    for name in plan.periods:
        timers[name](rng.randint(1, plan.iterations[name]))
    _warm_up(timers, first, plan, clock)
    rounds: list[Round] = []
    quiet_seconds, shared_in_a_row = 0.0, 0
    deadline = clock() + plan.stretch * plan.seconds
    before = processor.read() if plan.threaded else _seek_quiet(processor)
    for order in itertools.chain([first], round_orders):
        start = clock()
        timings = one_round(warmed, order, plan.iterations)
        rounds.append(Round(timings, (before, before := processor.read())))
        took = clock() - start
        if rounds[-1].core(processor.quiet_level) == "quiet":
            quiet_seconds, shared_in_a_row = quiet_seconds + took, 0
        else:
            shared_in_a_row += 1
        # Stop half a round early, so that long rounds overshoot the plan no more than they fall short.
        ahead = took / 2 if plan.period == 1 else plan.period * plan.round_seconds / 2
        is_met = quiet_seconds + ahead >= plan.seconds or clock() + ahead >= deadline
        if is_met and len(rounds) >= plan.fewest_rounds and len(rounds) % plan.period == 0:
            break
        is_stuck = shared_in_a_row >= _SHARED_BEFORE_MOVING or (shared_in_a_row and took > _LONG_ROUND)
        if is_stuck and not plan.threaded:  # Another CPU may be running one of the kernel's threads.
            before, shared_in_a_row = _seek_quiet(processor), 0
    return rounds


def _warmed(
    name: str, timer: Timer, plan: Plan, processor: Processor, rng: random.Random
) -> Callable[[int], Timing]:
    watched = with_queueing(timer, processor) if plan.threaded else timer
    # A fixed count could keep a cost that recurs every few calls out of all timed blocks, or in all.
    return lambda count: watched(count, plan.warming[name] and plan.warming[name] + rng.getrandbits(1))


def with_queueing(timer: Timer, processor: Processor) -> Timer:
    """For a case with threads. A timing also gives the seconds for which they waited for a CPU."""

    def timed(iterations: int, warming: int = 0) -> Timing:
        if warming:
            timer(1)
        # A pool that slept while another variant ran may wake on the caller's CPU, and stay there.
        with processor.threads_apart():
            # Read before the untimed calls, since a pool would fall asleep again during the reading.
            before = processor.queued_seconds()
            timing = timer(iterations, warming)
            return {**timing, "queued": (processor.queued_seconds() - before) / iterations}

    return timed


def is_crowded(rounds: Sequence[Round]) -> bool:
    """Whether threads waited for a CPU in so many rounds that the machine has none to spare for them."""
    return sum(one.threads_queued for one in rounds) > _CROWDED_SHARE * len(rounds)


def less_queueing(timings: Sequence[Timing]) -> np.ndarray:
    """The times, without what the threads' waiting explains of the slower ones.

    Threads wait side by side, so their waits may add up to more than the call has lost.
    """
    seconds, queued = (np.array([one.get(key, 0.0) for one in timings]) for key in ("time", "queued"))
    return np.maximum(seconds - queued, np.minimum(seconds, np.quantile(seconds, 0.25)))


def _warm_up(timers: Mapping[str, Timer], order: Order, plan: Plan, clock: Callable[[], float]) -> None:
    """Run untimed rounds, in which a new process and new data take their page faults."""
    deadline = clock() + _WARM_UP_SHARE * plan.seconds
    one_round(timers, order, plan.iterations)
    while clock() < deadline:
        one_round(timers, order, plan.iterations)


def _seek_quiet(processor: Processor) -> CoreReading:
    if is_quiet(reading := processor.read(), processor.quiet_level):
        return reading
    processor.change_cpu()
    return processor.read()


def batches(
    blank: Batch, rounds: Sequence[Round], plan: Plan, level: float, clock_seconds: Mapping[str, float]
) -> list[Batch]:
    """A batch for each metric in `clock_seconds` and each state of the core.

    A state with only a few rounds is left out.
    """
    cores = [one.core(level) for one in rounds]
    if not _has_quiet_stretch(cores, plan):
        cores = ["shared"] * len(rounds)
    by_core: dict[Core, list[int]] = {"quiet": [], "shared": []}
    for position, core in enumerate(cores):
        by_core[core].append(position)
    return [
        _summary(replace(blank, core_state=core, metric=metric), rounds, own, plan, seconds)
        for core, own in by_core.items()
        if len(own) >= min(_LEAST_ROUNDS, len(rounds) / 2)
        for metric, seconds in clock_seconds.items()
    ]


def core_of(batches: Sequence[Batch]) -> Core:
    """A visit counts as quiet if any of its batches is."""
    return "quiet" if any(batch.core_state == "quiet" for batch in batches) else "shared"


def _has_quiet_stretch(cores: Sequence[Core], plan: Plan) -> bool:
    longest = max((len([*own]) for core, own in itertools.groupby(cores) if core == "quiet"), default=0)
    wanted = _QUIET_IN_A_ROW if plan.round_seconds < LONG_CALL else _QUIET_IN_A_ROW_LONG
    return longest >= min(wanted, len(cores) / 2)


def _mean(seconds: np.ndarray, chosen: Sequence[int], period: int) -> float:
    """The mean of the chosen blocks, with their share of the pauses.

    A round with a pause is long, and so less often quiet. The pauses therefore come from all the rounds.
    """
    usual = np.median(seconds)
    even = np.where(seconds > PAUSE * usual, usual, seconds)
    whole = len(seconds) // period * period or len(seconds)
    return float(even[chosen].mean() * seconds[:whole].sum() / even[:whole].sum())


def _summary(
    blank: Batch, every: Sequence[Round], chosen: list[int], plan: Plan, clock_seconds: float
) -> Batch:
    """Fill in each variant's mean and typical time, in the chosen rounds."""
    rounds, names = [every[position] for position in chosen], list(plan.call_seconds)
    timings = {name: [one.timings[name] for one in every] for name in names}
    # Where threads keep waiting for a CPU, their wait cannot be told from their work, and so it counts.
    waiting = plan.threaded if blank.core_state == "shared" and is_crowded(every) else ()
    seconds = {
        name: less_queueing(own)
        if blank.metric == "time" and name not in waiting
        else np.array([one[blank.metric] for one in own])
        for name, own in timings.items()
    }
    means = {name: _mean(seconds[name], chosen, plan.periods.get(name, 1)) for name in names}
    first = seconds[names[0]][chosen]
    typical = {
        name: np.median(first) * np.median(seconds[name][chosen] / first) * plan.typical.get(name, 1)
        for name in names
    }
    shortest = min(means[name] * plan.iterations[name] for name in names)
    ratio, loop = map(median, zip(*(reading for one in rounds for reading in one.readings), strict=True))
    return replace(
        blank,
        rounds=len(rounds),
        values={name: float(f"{mean / plan.calls:.6g}") for name, mean in means.items()},
        log_ratios={name: round(math.log(means[name] / means[names[0]]), 6) for name in names[1:]},
        typical={name: float(f"{own / plan.calls:.6g}") for name, own in typical.items()},
        uneven=tuple(name for name in names if name in plan.periods) or None,
        resolution=float(f"{clock_seconds / shortest + plan.rounding:.2g}"),
        sentinel_ratio=float(f"{ratio:.3g}"),
        reference_loop_seconds=float(f"{loop:.5g}"),
        threaded=tuple(name for name in names if name in plan.threaded) or None,
    )
