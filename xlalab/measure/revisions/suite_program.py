"""An asv suite, in a guest."""

import contextlib
import gc
import os
import sys
import time
import timeit
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xlalab import system
from xlalab.errors import XlalabError, one_line
from xlalab.measure.guests.program import CaseNote, Examination, PickledCase
from xlalab.measure.revisions import asv_benchmarks as asv
from xlalab.measure.timers.interface import MOST_ITERATIONS, Timing
from xlalab.measure.worker.activity import announce_running

KINDS = {"time": "time", "peakmemory": "peakmem"}  # asv's kinds of benchmark, and the metric of each
# A set-up empties the processor's caches. That can explain a slow call of up to these seconds, and is
# reported if it slows the call by this factor.
_COLD_CALL, _FAR_SLOWER = 200e-6, 3
_TRIES, _PROBE_SECONDS = 3, 0.2


class Listed(NamedTuple):
    name: str
    kind: str
    parameters: Sequence[tuple[str, list[str]]]  # each value as its repr
    version: str  # a hash of its code and its set-up's
    timeout: float | None


class Unimported(NamedTuple):
    module: str
    error: str
    is_skip: bool


class Entry(NamedTuple):
    """Where one side finds a case."""

    root: Path
    benchmark: str
    values: Sequence[str]
    is_new: bool = False  # This side's own suite lacks the benchmark, so it may well fail here.


@dataclass
class SuiteProgram:
    name: str
    root: Path
    others: str = ""  # the other side's name
    # By case; a note says why a case is not run.
    entries: Mapping[str, Entry | CaseNote] = field(default_factory=dict)
    folders: Sequence[Path] = ()  # of the code that it is to measure
    contents: str = ""  # a hash of the suite's files, so that an edited suite is not resumed

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        os.environ["ASV"] = "true"
        self._benchmark: Any = None
        self._found = asv.discover(self.root)

    def listing(self) -> tuple[list[Listed], list[Unimported]]:
        listed = [
            Listed(name, asv.kind_of(b), [*zip(b.param_names, b.params, strict=True)], b.version, b.timeout)
            for name, b in self._found.items()
        ]
        errors = asv.import_errors(self.root.name)
        return listed, [Unimported(name, one_line(error), asv.is_skip(error)) for name, error in errors]

    def examine(self, case: PickledCase, reference: str | None) -> Examination:
        """The reference is the digest of the base's cache, once the base has run the case."""
        entry = self.entries[case.name]
        if isinstance(entry, CaseNote):
            return Examination([entry], admitted=False)
        try:
            if self._set_up(entry, 0):
                raise asv.SkipNotImplemented
            announce_running()
            self._benchmark.func(*self._benchmark._build_params())
        except asv.SkipNotImplemented:
            code = "skipped_itself" if reference is None else "skips_now"
            return Examination([CaseNote(code, self.name, {"side": self.others})], admitted=False)
        except Exception as error:
            with contextlib.suppress(Exception):  # A teardown that fails too would hide the cause.
                self.close()
            if not entry.is_new:
                raise
            details = {"side": self.others, "error": one_line(error)}
            return Examination([CaseNote("one_side_raised", self.name, details)], admitted=False)
        if not self._uses_its_side():
            return Examination([CaseNote("nothing_of_it", self.name, {})], admitted=False)
        timed, digest = self._benchmark.type == "time", asv.cache_digest(self._benchmark)
        notes = list(self._cold_call()) if timed and self._benchmark._setups else []
        if reference and digest and digest != reference and asv.cache_varies(self._benchmark):
            notes.append(CaseNote("other_cache", None, {}))
        return Examination(notes, timed=timed, reference=digest)

    def open(self, case: PickledCase, advice: Mapping[str, Any], seed: int, process: int) -> int:
        entry = self.entries[case.name]
        assert isinstance(entry, Entry)
        if self._set_up(entry, seed):
            raise XlalabError("it skips itself in some processes and not in others")
        self._used = False
        return MOST_ITERATIONS

    def time(self, iterations: int) -> Timing:
        """As in asv, a benchmark with a set-up gets it before every call, and the collector is off."""
        benchmark = self._benchmark
        function, arguments, clock = benchmark.func, benchmark._build_params(), benchmark.timer
        repeats, calls = (iterations, range(1)) if benchmark._setups else (1, range(iterations))
        seconds, begun = 0.0, time.perf_counter()
        for _ in range(repeats):
            if benchmark._setups and self._used:
                benchmark.do_teardown()
                benchmark.do_setup()
            self._used = True
            gc.disable()
            start = clock()
            for _ in calls:
                function(*arguments)
            seconds += clock() - start
            gc.enable()
        gross = time.perf_counter() - begun
        return {"time": max(seconds, 1e-9) / iterations, "gross": gross / iterations}

    def costs(self) -> Mapping[str, float]:
        is_timed = self._benchmark.type == "time"
        return {} if is_timed else {KINDS[self._benchmark.type]: float(self._benchmark.do_run())}

    def close(self) -> None:
        benchmark, self._benchmark = self._benchmark, None
        if benchmark:
            benchmark.do_teardown()

    def _set_up(self, entry: Entry, seed: int) -> bool:
        """Set a case up, and return whether it skips itself. This process is a fork that serves one case."""
        benchmark = (self._found if entry.root == self.root else asv.discover(entry.root))[entry.benchmark]
        skips = asv.set_up(benchmark, entry.root, entry.values, seed)
        self._benchmark, self._used = None if skips else benchmark, True
        return skips

    def _uses_its_side(self) -> bool:
        modules = (
            module for name, module in [*sys.modules.items()] if name.partition(".")[0] != self.root.name
        )
        files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
        return any(isinstance(file, str) and file.startswith(tuple(map(str, self.folders))) for file in files)

    def _cold_call(self) -> Iterator[CaseNote]:
        first = self.time(1)
        tries = _TRIES if first["gross"] < _PROBE_SECONDS else 0
        if first["time"] > _FAR_SLOWER * _COLD_CALL:
            return
        cold = min([first["time"], *(self.time(1)["time"] for _ in range(tries))])
        function, arguments, warm = self._benchmark.func, self._benchmark._build_params(), cold
        # Without its set-up it may fail, or never end.
        with contextlib.suppress(Exception), system.interrupt_after(_PROBE_SECONDS):
            warm = min(timeit.repeat(lambda: function(*arguments), number=1, repeat=_TRIES))
        if _FAR_SLOWER * warm < cold < _COLD_CALL:
            yield CaseNote("cold_call", self.name, {"seconds": cold, "later": warm})
