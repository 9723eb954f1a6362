"""Finds the costs that short passes would miss: a pause now and then, and an input that is seldom drawn.

A false alarm costs only time, since the passes then take the mean of more calls.
"""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xlalab import system
from xlalab.measure.schedule.rounds import PAUSE, less_queueing
from xlalab.measure.timers.interface import Timer, Timing

_NEIGHBOURS = 2  # on each side of a block. The machine's speed changes more slowly than that.
# Blocks that take so many times as long as the shortest, or the median, of their neighbours matter if they
# add this share of the time.
_MATTERING = ((PAUSE, 0.0, 0.015), (1.4, 0.5, 0.05))
_LARGE = 1 / 3  # of the longest pause: those that set the period
_PATIENCE = 4  # times the survey's length, for a pause to come again
_WORTH_NAMING = 0.1  # of the survey's time, for a pause that did not

_DRAWS, _DRAWING_SECONDS = 48, 1.5  # enough to meet one input in ten, 99 times in 100
_SLOW_INPUT, _SLOW_INPUTS_SHARE, _QUEUED_SHARE = 1.8, 0.05, 0.2
_FEWEST_INPUTS, _MOST_INPUTS, _ROTATION_SECONDS = 16, 512, 0.06


class Pauses(NamedTuple):
    period: float | None = None  # the iterations from one to the next
    lone: float | None = None  # the seconds of a long one that did not come again
    typical: float = 1.0  # a call without one, as a share of the mean


def pauses(timer: Timer, iterations: int, seconds: float) -> Pauses:
    """Call a variant without a break, until it has run for `seconds` besides its pauses."""
    timer(iterations)
    blocks: list[float] = []
    for _ in range(_PATIENCE):
        blocks += _blocks(timer, iterations, seconds)
        found = _recurring(np.array(blocks))
        if not found.lone:
            break
    if found.period:
        return Pauses(found.period * iterations, typical=found.typical)
    return found if found.lone and found.lone > _WORTH_NAMING * sum(blocks) else Pauses()


def _blocks(timer: Timer, iterations: int, seconds: float) -> list[float]:
    blocks: list[float] = []
    timings: list[Timing] = []
    while seconds > 0 or len(blocks) <= 2 * _NEIGHBOURS:
        timings.append(timing := timer(iterations))
        blocks.append(timing["time"] * iterations)
        untimed = timing.get("gross", timing["time"]) - timing["time"]
        seconds -= min(blocks[-1], PAUSE * min(blocks[-_NEIGHBOURS - 1 :])) + untimed * iterations
    return list(iterations * less_queueing(timings))


def _recurring(blocks: np.ndarray) -> Pauses:
    """The period is in blocks."""
    around, lone = sliding_window_view(np.pad(blocks, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1), None
    for factor, quantile, share in _MATTERING:
        usual = np.quantile(around, quantile, axis=1)
        excess = np.where(blocks > factor * usual, blocks - usual, 0)
        while excess.sum() > share * usual.sum():
            large = np.flatnonzero(excess >= _LARGE * excess.max())
            if len(large) > 1:
                return Pauses((large[-1] - large[0]) / (len(large) - 1), lone, usual.sum() / blocks.sum())
            lone, excess[large] = lone or float(excess.max()), 0
    return Pauses(lone=lone)


def inputs_needed(draws: Iterable[Mapping[str, Timer]], setup_seconds: Callable[[], float]) -> int:
    """How many inputs a pass must go round for its mean to hold the slow ones. Each draw has a new one."""
    seconds: defaultdict[str, list[float]] = defaultdict(list)
    fastest: dict[str, tuple[Timer, float]] = {}
    start = time.process_time()
    for timers in itertools.islice(draws, _DRAWS):
        for name, timer in timers.items():
            waited = system.other_threads_queued()
            known, least = fastest.get(name) or (timer, _repeated(timer))
            own = first = timer(1)["time"]
            # A slow call is repeated beside the fastest input's, since the machine may be slow just now.
            if own > _SLOW_INPUT * least:
                own = min(own, least * max(1, _repeated(timer) / _repeated(known)))
            # Threads that wait for a CPU would make any input look slow.
            if system.other_threads_queued() - waited < _QUEUED_SHARE * first:
                seconds[name].append(own)
                fastest[name] = (timer, own) if own < least else (known, least)
        if time.process_time() - start > _DRAWING_SECONDS:
            break
    if not any(map(_has_slow_ones, seconds.values())):
        return 1
    each = sum(map(fmean, seconds.values())) + setup_seconds()
    return max(_FEWEST_INPUTS, min(round(_ROTATION_SECONDS / each), _MOST_INPUTS))


def _repeated(timer: Timer) -> float:
    return min(timer(1)["time"] for _ in range(2))


def _has_slow_ones(seconds: Sequence[float]) -> bool:
    usual = float(np.quantile(seconds, 0.25))
    return fmean(s - usual if s > _SLOW_INPUT * usual else 0 for s in seconds) > _SLOW_INPUTS_SHARE * usual
