"""Short blocks of every variant in random order, over resampled placements, summarised as batches."""

import gc
import math
import os
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xlalab.measure.copies import clone, footprint
from xlalab.measure.presets import Preset
from xlalab.measure.schedule.host import State, this_host
from xlalab.measure.timers.compiled import CompiledLoop, Timer
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.measure.worker.activity import Stage, announce
from xlalab.results.records import Batch

BLOCK_SECONDS = 100e-6
# Where variants are far apart: the least for the fastest block, and the most for the slowest.
SHORTEST_BLOCK, LONGEST_BLOCK = 20e-6, 2e-3
LONG_CALL = 1e-3
# A call shorter than this runs once untimed before each block, to win back the caches from the other side.
WARMED_CALL = 5e-3
MIN_PAIRS = 6
MIN_PLACEMENTS = 8
MIN_VISITS = 2
ROUNDS_A_VISIT = 2
PLACING_SECONDS = 1.0  # for one side; a large kernel gets fewer placements, down to the minimum
PAIR_GROUPS = 16
MIN_BATCH = 5
FRESH_COPIES, FRESH_BYTES = 64, 2**18
_METRICS = ("time", "cpu")
_process_salt = os.urandom(8)


@dataclass
class Side:
    name: str
    position: int
    loop: CompiledLoop | PythonLoop
    fresh_input: bool
    call_seconds: float = math.nan

    def timer(self, placement: int, salt: int = 0) -> Timer:
        announce(Stage.COMPILING, self.position)
        return self.loop.place((_process_salt, salt, self.name, placement))

    def block(self, timer: Timer, iterations: int) -> tuple[float, float]:
        fresh = [clone(self.loop.call.args) for _ in range(iterations)] if self.fresh_input else None
        announce(Stage.RUNNING, self.position)
        try:
            return timer(iterations, fresh)
        except (Exception, SystemExit) as error:
            raise SideError(self) from error

    @property
    def most_iterations(self) -> int:
        if not self.fresh_input:
            return 2**30
        return max(1, min(FRESH_COPIES, FRESH_BYTES // max(1, footprint(self.loop.call.args))))


class SideError(Exception):
    def __init__(self, side: Side) -> None:
        self.side = side


@dataclass(frozen=True)
class _Round:
    placement: int | None
    iterations: int
    crowding: float
    seconds: Sequence[tuple[float, float]]  # each side's wall and CPU time for one call


def measure(
    sides: Sequence[Side],
    preset: Preset,
    metrics: Sequence[str],
    benchmark: str,
    process: int,
) -> list[Batch]:
    gc.collect(0)
    gc.disable()
    try:
        for side in sides:
            side.call_seconds = _call_seconds(side, side.timer(0, preset.salt))
        rounds = list(_rounds(sides, preset))
    finally:
        gc.enable()
    announce(Stage.IDLE)
    names = [side.name for side in sides]
    return [
        Batch(benchmark, metric, process, placement, state, len(group), *_summary(names, group, metric))
        for placement, state, group in _grouped(rounds)
        for metric in metrics
    ]


def _call_seconds(side: Side, timer: Timer) -> float:
    """Grow a block until the clock can see it."""
    iterations, most = 1, side.most_iterations
    while True:
        seconds = side.block(timer, iterations)[0]
        if seconds < 20 * LONG_CALL:
            seconds = min(seconds, *(side.block(timer, iterations)[0] for _ in range(2)))
        if seconds >= SHORTEST_BLOCK or iterations >= most:
            return max(seconds / iterations, 1e-11)
        iterations = min(most, iterations * 8)


def iterations_for(call_seconds: Sequence[float]) -> int:
    """One count for all sides."""
    fastest, slowest = min(call_seconds), max(call_seconds)
    return max(1, round(max(BLOCK_SECONDS / slowest, min(SHORTEST_BLOCK / fastest, LONGEST_BLOCK / slowest))))


def _rounds(sides: Sequence[Side], preset: Preset) -> Iterator[_Round]:
    call_seconds = [side.call_seconds for side in sides]
    iterations = min(iterations_for(call_seconds), *(side.most_iterations for side in sides))
    long_calls = max(call_seconds) > LONG_CALL
    placements = range(1 if long_calls else _affordable_placements(sides, preset))
    # Made in turn, so that neither side has its copies all in one stretch of memory.
    timers = [[side.timer(placement, preset.salt) for side in sides] for placement in placements]
    resampled = len(placements) > 1
    least = MIN_VISITS * len(placements) * ROUNDS_A_VISIT if resampled else MIN_PAIRS
    host, rng = this_host(), random.Random()
    budget = (preset.long_seconds if long_calls else preset.seconds) * max(1, len(sides) / 2)
    deadline = time.perf_counter() + budget

    for done, (placement, order) in enumerate(_visits(len(placements), len(sides), rng)):
        if done >= least and done % ROUNDS_A_VISIT == 0 and time.perf_counter() > deadline:
            return
        seconds = [(0.0, 0.0)] * len(sides)
        for i in order:
            if sides[i].call_seconds < WARMED_CALL:
                sides[i].block(timers[placement][i], 1)
            wall, cpu = sides[i].block(timers[placement][i], iterations)
            # A coarse clock can read 0, which has no logarithm.
            seconds[i] = (max(wall, 1e-9) / iterations, max(cpu, 1e-9) / iterations)
        yield _Round(placement if resampled else None, iterations, host.crowding(), seconds)


def _affordable_placements(sides: Sequence[Side], preset: Preset) -> int:
    costs = [side.loop.place_seconds for side in sides if isinstance(side.loop, CompiledLoop)]
    if not costs:
        return 1
    return min(preset.placements, max(MIN_PLACEMENTS, int(PLACING_SECONDS / max(*costs, 1e-3))))


def _visits(placements: int, sides: int, rng: random.Random) -> Iterator[tuple[int, list[int]]]:
    """Each visit to a placement runs a random order and its reverse, so that no side is first more often."""
    while True:
        for placement in rng.sample(range(placements), placements):
            order = rng.sample(range(sides), sides)
            yield placement, order
            yield placement, order[::-1]


def _grouped(rounds: Sequence[_Round]) -> Iterator[tuple[int | None, State, list[_Round]]]:
    """By placement and host state. Without placements, stretches of consecutive rounds take their place."""
    units: defaultdict[tuple[int | None, int], list[int]] = defaultdict(list)
    for i, one in enumerate(rounds):
        units[one.placement, i * PAIR_GROUPS // len(rounds) if one.placement is None else 0].append(i)
    states = this_host().states([one.crowding for one in rounds])
    for (placement, _), members in units.items():
        for state, chosen in by_state(members, states).items():
            yield placement, state, [rounds[i] for i in chosen]


def by_state(members: Sequence[int], states: Sequence[State]) -> dict[State, list[int]]:
    """A few rounds stay with the rest, since their own median could not withstand one interruption."""
    (usual, _), *others = Counter(states[i] for i in members).most_common()
    if not others or others[0][1] < MIN_BATCH:
        return {usual: list(members)}
    return {state: [i for i in members if states[i] == state] for state in (usual, others[0][0])}


def _summary(
    names: Sequence[str], rounds: Sequence[_Round], metric: str
) -> tuple[dict[str, float], dict[str, float], float]:
    """Each side's median, the medians of the pairs' log ratios, and the clock's share of a block."""
    clock = _METRICS.index(metric)
    seconds = np.array([one.seconds for one in rounds])[:, :, clock]
    centres = np.median(seconds, axis=0)
    log_ratios = np.median(np.log(seconds / seconds[:, :1]), axis=0)
    resolution = this_host().clock_seconds[clock] / (centres.min() * rounds[0].iterations)
    return (
        {name: float(f"{centre:.6g}") for name, centre in zip(names, centres, strict=True)},
        {name: round(float(ratio), 6) for name, ratio in zip(names[1:], log_ratios[1:], strict=True)},
        float(f"{resolution:.2g}"),
    )
