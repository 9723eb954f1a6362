"""Times the calls of a suite's benchmark, in its guest. Nothing here imports numpy."""

import functools
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xlalab import system
from xlalab.measure.timers.interface import Timing
from xlalab.measure.timers.written_call import written_calls

Arguments = tuple[Sequence[Any], Mapping[str, Any]]

_loop = functools.cache(written_calls)  # A process serves one benchmark, so no two share a loop.


@dataclass(frozen=True)
class SuiteCalls:
    function: Callable[..., Any]
    prepare: Callable[[], Arguments]  # is not timed
    with_cpu: bool
    clock: Callable[[], float] = time.perf_counter

    def in_one_block(self, iterations: int) -> Timing:
        """All the calls get the same arguments."""
        whole, begun = system.OwnTime(), time.perf_counter()
        arguments, own = self.prepare(), system.OwnTime()
        seconds, cpu = self._timed(arguments, iterations)
        if self.clock is time.perf_counter:
            seconds = own.of(seconds)
        return self._timing(iterations, seconds, whole.of(time.perf_counter() - begun), cpu)

    def each_prepared(self, iterations: int) -> Timing:
        """A system call between two short calls would leave the second cold.

        So the machine's part is found for the whole block, and CPU time is read only `with_cpu`.
        """
        calls, set_ups, cpu = [], [], 0.0
        whole, begun = system.OwnTime(), time.perf_counter()
        for _ in range(iterations):
            start = time.perf_counter()
            arguments = self.prepare()
            set_ups.append(time.perf_counter() - start)
            seconds, own_cpu = self._timed(arguments, 1)
            calls.append(seconds)
            cpu += own_cpu
        gross = whole.of(wall := time.perf_counter() - begun)
        is_wall = self.clock is time.perf_counter
        seconds = _less_waiting(calls, set_ups, wall - gross) if is_wall else sum(calls)
        return self._timing(iterations, seconds, gross, cpu)

    def _timed(self, given: Arguments, count: int) -> tuple[float, float]:
        arguments, keywords = given
        loop = _loop(len(arguments), tuple(keywords))
        rows = itertools.repeat((*arguments, *keywords.values()), count)
        if not self.with_cpu:
            return loop(self.function, rows, self.clock), 0.0
        start = time.process_time()
        return loop(self.function, rows, self.clock), time.process_time() - start

    def _timing(self, iterations: int, seconds: float, gross: float, cpu: float) -> Timing:
        found = {"time": seconds, "gross": max(seconds, gross), **({"cpu": cpu} if self.with_cpu else {})}
        return {name: max(each, 1e-9) / iterations for name, each in found.items()}


def _less_waiting(calls: Sequence[float], set_ups: Sequence[float], waited: float) -> float:
    """The calls' seconds, without that part of the wait for a CPU which no slow set-up accounts for."""
    in_set_ups = sum(set_ups) - len(set_ups) * min(set_ups)
    return max(sum(calls) - max(waited - in_set_ups, 0), len(calls) * min(calls))
