"""The processor, as the worker sees it: its sentinel, its clocks and the floor of its timing loop."""

import collections
import contextlib
import functools
import hashlib
import inspect
import math
import os
import time
from collections.abc import Sequence

import llvmlite.binding as llvm
import numba
import numpy as np

from xlalab import native, paths, system
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.experiment import Call
from xlalab.measure.schedule.core import CoreReading, is_quiet, is_undercut, lowered
from xlalab.results import machine

_SENTINEL_TRIPS = 2000
_SURVEY_SECONDS = 0.5
_READINGS_PER_CPU, _RECENT_READINGS = 100, 20_000
# A level that has not been seen for this long is forgotten, so that a wrong one cannot last.
_REMEMBERED_SECONDS = 7 * 24 * 3600


@native.inline
def _and_copy(value: int) -> int:
    kept: int = native.opaque(value)
    native.opaque(kept)
    return kept


@native.kernel
def _wide() -> None:
    """Additions and register copies, as many as the core can start in a cycle."""
    a = b = c = d = native.opaque(1)
    for _ in range(native.opaque(_SENTINEL_TRIPS // 4)):
        # Unrolled, since a short loop that straddles two cache lines is limited by instruction fetch, and a
        # busy sibling thread would hardly slow it.
        for _ in range(8):
            a, b, c, d = _and_copy(a + 1), _and_copy(b + 2), _and_copy(c + 3), _and_copy(d ^ a)


@native.kernel
def _narrow() -> None:
    x = native.opaque(3)
    for _ in range(native.opaque(_SENTINEL_TRIPS)):
        x = native.opaque(x * x)


@native.kernel
def _empty() -> None:
    pass


class ThisProcessor:
    def __init__(self) -> None:
        self._wide, self._narrow, empty = (CompiledLoop(Call(k)).place(0) for k in (_wide, _narrow, _empty))
        self.floor = min(empty(20_000)[0] for _ in range(10)) / 20_000
        # An interval with almost nothing in it is the cost of reading the clock.
        costs = np.median([empty(1) for _ in range(101)], axis=0).tolist()
        self.clock_seconds: dict[str, float] = dict(zip(("time", "cpu"), costs, strict=True))
        self._cpus = system.fastest_cpus()
        # Virtual machines of different generations can report the same processor name.
        model = machine.current(), llvm.get_host_cpu_name()
        options = [
            str(vars(numba.config)[name]) for name in ("OPT", "CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")
        ]
        identity = repr((model, options, llvm.llvm_version_info, inspect.getsource(_wide)))
        self._file = paths.home() / "quiet-levels" / hashlib.sha256(identity.encode()).hexdigest()[:12]
        self._saved = math.inf
        self._recent: collections.deque[CoreReading] = collections.deque(maxlen=_RECENT_READINGS)
        self.quiet_level = self._remembered()
        if self.quiet_level == math.inf:
            self.survey(_SURVEY_SECONDS)

    def read(self) -> CoreReading:
        # A kernel may have pushed the loops out of the caches.
        self._wide(1), self._narrow(1)
        wide, narrow = (max(loop(2)[0], 1e-9) for loop in (self._wide, self._narrow))
        return CoreReading(wide / narrow, narrow)

    def change_cpu(self) -> None:
        system.move_to_another_cpu(self._cpus)

    def threads_apart(self) -> contextlib.AbstractContextManager[object]:
        return system.threads_apart(os.getpid())

    def queued_seconds(self) -> float:
        return system.queued_seconds()

    def start_on_a_fast_cpu(self) -> None:
        if system.current_cpu() not in self._cpus:
            self.change_cpu()

    def learn(self, readings: Sequence[CoreReading]) -> None:
        self._recent += readings
        self._look_for_peak(readings)

    def _look_for_peak(self, readings: Sequence[CoreReading]) -> None:
        level = lowered(self.quiet_level, readings)
        if level < self.quiet_level and not is_undercut(level, self._recent):
            self.quiet_level = level
        if self._saved != self.quiet_level and lowered(math.inf, readings) < 1.05 * self.quiet_level:
            self._saved = self.quiet_level
            with contextlib.suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.write_text(repr(self.quiet_level))

    def survey(self, seconds: float) -> float:
        """Watch the CPUs in turn, and give the share of the time for which they were quiet."""
        seen: list[CoreReading] = []
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.change_cpu()
            seen += [self.read() for _ in range(_READINGS_PER_CPU)]
        self._recent += seen  # Added first, so that a late reading can refute an early peak.
        for start in range(0, len(seen), _READINGS_PER_CPU):
            self._look_for_peak(seen[start : start + _READINGS_PER_CPU])
        return sum(is_quiet(reading, self.quiet_level) for reading in seen) / len(seen)

    def _remembered(self) -> float:
        with contextlib.suppress(OSError, ValueError):
            level = float(self._file.read_text())
            if level > 0 and time.time() - self._file.stat().st_mtime < _REMEMBERED_SECONDS:
                return level
        return math.inf


this_processor = functools.cache(ThisProcessor)
