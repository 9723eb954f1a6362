"""The state of the machine under the worker: its floor, and its fast and slow spells.

A busy sibling thread on the same core slows code that fills the pipeline, and hardly touches code that
waits on one result after another. The ratio of two such loops therefore shows the sibling, whatever the
clock speed.
"""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from xlalab import native
from xlalab.measure.experiment import Call
from xlalab.measure.timers.compiled import CompiledLoop
from xlalab.stats import paired

_SENTINEL_TRIPS = 2000

State = Literal["fast", "slow"]


@native.kernel
def _wide() -> None:
    a = b = c = d = e = f = g = native.opaque(1)
    for _ in range(native.opaque(_SENTINEL_TRIPS)):
        a, b, c, d = native.opaque(a + 1), native.opaque(b + 2), native.opaque(c + 3), native.opaque(d + 4)
        e, f, g = native.opaque(e ^ a), native.opaque(f ^ b), native.opaque(g ^ c)


@native.kernel
def _narrow() -> None:
    x = native.opaque(3)
    for _ in range(native.opaque(_SENTINEL_TRIPS)):
        x = native.opaque(x * x)


@native.kernel
def _empty() -> None:
    pass


class Host:
    def __init__(self) -> None:
        self._wide, self._narrow, empty = (CompiledLoop(Call(k)).place(0) for k in (_wide, _narrow, _empty))
        self.floor = min(empty(20_000)[0] for _ in range(10)) / 20_000
        # An interval with almost nothing in it is the cost of reading the clock: wall, then CPU.
        self.clock_seconds = np.median([empty(1) for _ in range(101)], axis=0)
        self._calmest = np.inf

    def crowding(self) -> float:
        return self._wide(1)[0] / max(self._narrow(1)[0], 1e-9)

    def states(self, crowding: Sequence[float]) -> list[State]:
        """Each reading's state, against the calmest that this process has seen."""
        smoothed = paired.window_medians(crowding)
        self._calmest = min(self._calmest, float(np.quantile(smoothed, 0.05)))
        return ["slow" if value > paired.SLOW_SPELL * self._calmest else "fast" for value in smoothed]


this_host = functools.cache(Host)
