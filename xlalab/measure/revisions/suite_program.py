"""An asv suite, in a guest. asv's own runner finds, sets up and tears down its benchmarks."""

import gc
import hashlib
import os
import pickle
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xlalab.errors import XlalabError, describe
from xlalab.measure.guests.program import Examined, Said, Sealed
from xlalab.measure.timers.interface import Timing
from xlalab.measure.worker.activity import announce_running

KINDS = {"time": "time", "peakmemory": "peakmem"}  # asv's, and the metric of each


class Listed(NamedTuple):
    name: str
    kind: str
    parameters: Mapping[str, list[str]]  # each value as its repr
    version: str  # a hash of its code and its set-up's
    timeout: float | None


class Entry(NamedTuple):
    """Where one side finds a case."""

    root: Path
    benchmark: str
    combination: int | None
    is_new: bool = False  # The side's own suite lacks it, so it may well fail there.


@dataclass
class SuiteProgram:
    name: str
    root: Path
    others: str = ""  # the other side's name
    entries: Mapping[str, Entry | Said] = field(default_factory=dict)  # by case; a note in place of a run
    contents: str = ""  # a hash of the suite's files, so that an edited suite is not resumed

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        os.environ["ASV"] = "true"
        self._benchmark: Any = None
        self._found: dict[str, Any] | None = None
        if self.entries:
            self._found = self._discover(self.root, strict=False)

    def listing(self, strict: bool) -> list[Listed]:
        """Unless `strict`, a module that cannot be imported is left out."""
        return [
            Listed(name, b.type, dict(zip(b.param_names, b.params, strict=True)), b.version, b.timeout)
            for name, b in self._discover(self.root, strict).items()
        ]

    def examine(self, case: Sealed, reference: Any) -> Examined:
        from asv_runner.benchmarks.mark import SkipNotImplemented

        entry = self.entries[case[0]]
        if isinstance(entry, Said):
            return Examined([entry], admitted=False)
        try:
            if self._set_up(entry):
                raise SkipNotImplemented
            announce_running()
            self._benchmark.func(*self._benchmark._build_params())
        except SkipNotImplemented:
            return Examined([Said("skipped_itself", self.name, {})], admitted=False)
        except Exception as error:
            self._benchmark = None  # Its teardown would only hide the cause.
            if not entry.is_new:
                raise
            details = {"side": self.others, "error": describe(error)}
            return Examined([Said("one_side_raised", self.name, details)], admitted=False)
        return Examined(timed=self._benchmark.type == "time")

    def open(self, case: Sealed, advice: Mapping[str, Any], seed: int, process: int) -> int:
        entry = self.entries[case[0]]
        assert isinstance(entry, Entry)
        if self._set_up(entry):
            raise XlalabError("it skips itself in some processes and not in others")
        self._used = False
        return 2**30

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
        if self._benchmark:
            self._benchmark.do_teardown()

    def _set_up(self, entry: Entry) -> bool:
        """Whether it skips itself. This is a fork, which serves one case."""
        from asv_runner.benchmarks.mark import SkipNotImplemented

        found = self._found if entry.root == self.root else self._discover(entry.root, strict=False)
        benchmark = (found or {})[entry.benchmark]
        if entry.combination is not None:
            benchmark.set_param_idx(entry.combination)
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(_cache_of(benchmark, entry.root))
        try:
            skips = benchmark.do_setup()
        except SkipNotImplemented:
            skips = True
        self._benchmark = None if skips else benchmark
        return bool(skips)

    def _discover(self, root: Path, strict: bool) -> dict[str, Any]:
        from asv_runner.discovery import disc_benchmarks, update_sys_path

        for name in [name for name in sys.modules if name.partition(".")[0] == root.name]:
            del sys.modules[name]
        update_sys_path(str(root))
        return {each.name: each for each in disc_benchmarks(str(root), ignore_import_errors=not strict)}


def _cache_of(benchmark: Any, root: Path) -> Any:
    """`setup_cache` runs once for each side, in a folder where its benchmarks then run too."""
    folder = Path(hashlib.sha256(f"{root} {benchmark.setup_cache_key}".encode()).hexdigest()[:12])
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    if not (saved := Path("cache.pickle")).exists():
        saved.write_bytes(pickle.dumps(benchmark.do_setup_cache()))
    return pickle.loads(saved.read_bytes())
