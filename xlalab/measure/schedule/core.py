"""The state of the core: quiet, or shared with another hardware thread.

A busy sibling thread slows code that fills the pipeline, and hardly touches code that waits on one result
after another. The sentinel times a loop of each kind. Their ratio has one sharp value on a quiet core,
whatever the clock speed, and is far higher on a shared one.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

TOLERANCE = 0.05
_PEAK_WIDTH = 0.03
_PEAK_SHARE, _PEAK_READINGS = 0.4, 20
# Readings further under a peak than this come from an interruption of the narrow loop.
_UNDER_A_PEAK = 0.75
_STRAY_SHARE, _STRAY_SHARE_OF_PEAK = 0.01, 0.1


class CoreReading(NamedTuple):
    sentinel_ratio: float
    reference_loop_seconds: float  # the narrow loop, which follows the clock speed


class Processor(Protocol):
    quiet_level: float  # infinite until a sharp value has been seen

    def read(self) -> CoreReading: ...

    def change_cpu(self) -> None: ...

    def threads_apart(self) -> AbstractContextManager[object]:
        """Inside the block, the threads that spin keep off the CPU of the one that is timed."""

    def start_on_a_fast_cpu(self) -> None: ...

    def learn(self, readings: Sequence[CoreReading]) -> None:
        """Lower the quiet level, if these readings show a lower one."""

    def queued_seconds(self) -> float:
        """How long the process's threads have waited for a CPU, in all."""


def is_quiet(reading: CoreReading, level: float) -> bool:
    return abs(reading.sentinel_ratio / level - 1) <= TOLERANCE


def lowered(level: float, readings: Sequence[CoreReading]) -> float:
    """The quiet level after these readings: their peak, if they have a sharp one that is below `level`."""
    logs = np.sort(np.log([reading.sentinel_ratio for reading in readings]))
    ends = np.searchsorted(logs, logs + _PEAK_WIDTH)
    counts = ends - np.arange(len(logs))
    if not len(logs) or counts.max() < max(_PEAK_READINGS, _PEAK_SHARE * len(logs)):
        return level
    start = counts.argmax()
    peak = math.exp(np.median(logs[start : ends[start]]))
    return peak if peak < level * (1 - TOLERANCE / 2) else level


def is_undercut(level: float, readings: Sequence[CoreReading]) -> bool:
    """Whether many readings lie below this level.

    It then comes from a steadily busy sibling thread, and not from a quiet core.
    """
    relative = np.array([reading.sentinel_ratio for reading in readings]) / level
    under = np.sum((relative > _UNDER_A_PEAK) & (relative < 1 - TOLERANCE))
    at_peak = np.sum(abs(relative - 1) < _PEAK_WIDTH)
    return bool(under > max(_STRAY_SHARE * len(readings), _STRAY_SHARE_OF_PEAK * at_peak))
