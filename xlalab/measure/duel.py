"""Two Google Benchmark executables, run in turn, in random order, in fresh processes."""

import contextlib
import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from xlalab.errors import InputError
from xlalab.formats import google_benchmark_records
from xlalab.formats.names import describe
from xlalab.measure.progress import Progress
from xlalab.measure.timers.executable import Executable, ProcessFailed
from xlalab.measure.worker.lock import take_turn
from xlalab.results import Results, library, machine, runfile
from xlalab.results.records import DEFAULT_MARGIN, Benchmark, Header, Metric, Note, Record, Sample, Summary
from xlalab.results.results import check_margin

_MOST_PROCESSES = 1000
_ONE_LAYOUT = "where the linker placed each executable's code can move a time, and is not in the interval"


@dataclass(frozen=True)
class Settings:
    filter: str = "."
    processes: int = 10  # a side, for each benchmark
    min_time: float = 0.1  # seconds of measuring in one process
    timeout: float = 600.0  # seconds that one process may live
    margin: float = DEFAULT_MARGIN

    def __post_init__(self) -> None:
        check_margin(self.margin)
        if not 2 <= self.processes <= _MOST_PROCESSES:
            raise InputError(f"a duel takes 2 to {_MOST_PROCESSES} processes a side, not {self.processes}")
        if not 1e-6 <= self.min_time < self.timeout < math.inf:
            raise InputError(
                f"the minimum time ({self.min_time:g} s) must be a microsecond or more, "
                f"and under a finite timeout ({self.timeout:g} s)"
            )


class Duel:
    """Checks its input when made. Ctrl-C during `execute` keeps the finished pairs and sets `stopped`."""

    def __init__(
        self, old: Path, new: Path, settings: Settings, out: Path | None = None, *, overwrite: bool = False
    ) -> None:
        self.settings = settings
        self.stopped = False
        self._executables = {
            "old": Executable(old, settings.timeout),
            "new": Executable(new, settings.timeout),
        }
        if out and out.exists():
            if any(out.samefile(executable.path) for executable in self._executables.values()):
                raise InputError(f"{out} is one of the executables; choose another name for the results")
            if not overwrite:
                raise InputError(f"{out} exists; choose another name, or pass --overwrite")
        self._contenders: dict[str, list[str]] = {}  # for each benchmark, the sides that are still in
        for side, executable in self._executables.items():
            for name in executable.benchmarks(settings.filter or "."):
                self._contenders.setdefault(name, []).append(side)
        if not self._contenders:
            raise InputError(f"no benchmark of either executable matches {settings.filter!r}")

        self._header = Header(
            f"{old.name} vs {new.name}",
            tuple(self._executables),
            settings.margin,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            machine=machine.describe(),
        )
        self.path = out or library.new_path("duel")
        if out is None:
            with contextlib.suppress(OSError):  # the writer will say what is wrong
                self.path.parent.mkdir(parents=True, exist_ok=True)
        self._writer = runfile.Writer(self.path, self._header, overwrite=overwrite)
        self._records: list[Record] = []
        self._told: set[Metric | Note] = set()
        self._keep([*describe([*self._contenders]), Note(_ONE_LAYOUT)])

    def execute(self, on_progress: Callable[[Progress], None] | None = None) -> Results:
        schedule = list(self._schedule())
        done = 0
        try:
            with take_turn():
                start = time.monotonic()
                for process, name, order in schedule:
                    if on_progress:
                        left = (time.monotonic() - start) / done * (len(schedule) - done) if done else None
                        on_progress(Progress(done, len(schedule), name, left, self._results()))
                    sides = [side for side in order if side in self._contenders[name]]
                    self._keep([record for side in sides for record in self._measure(name, side, process)])
                    done += 1
        except KeyboardInterrupt:
            self.stopped = True
            self._keep([Note(f"stopped after {done} of {len(schedule)} pairs of processes")])
        return self._results()

    def _schedule(self) -> Iterator[tuple[int, str, list[str]]]:
        """Each round visits every benchmark, so that a slow spell costs each of them one pair at most."""
        sides, rounds = [*self._executables], self.settings.processes
        # Each side goes first equally often, in case going first helps.
        orders = [sides, sides[::-1]] * math.ceil(rounds / 2)
        shuffled = {name: random.sample(orders, rounds) for name in self._contenders}
        for process in range(rounds):
            for name in self._contenders:
                yield process, name, shuffled[name][process]

    def _measure(self, name: str, side: str, process: int) -> list[Record]:
        executable = self._executables[side]
        who = f"{side} ({executable.path.name})"
        records: list[Record]
        try:
            if text := executable.measure(name, self.settings.min_time).strip():
                records = google_benchmark_records(text, side, process)
            else:
                records = [Note(f"{who} listed this name but ran nothing under it", name, side, "skipped")]
        except ProcessFailed as failure:
            records = [Note(f"{who} {failure}", name, side, "failed")]
        except InputError as error:
            records = [Note(f"{who} wrote a result that cannot be read: {error}", name, side, "failed")]
        if any(isinstance(record, Note) and record.kind in ("failed", "skipped") for record in records):
            self._contenders[name].remove(side)
        return [_as_sample(record, process) for record in records if not isinstance(record, Benchmark)]

    def _keep(self, records: list[Record]) -> None:
        """Every process repeats its metrics and warnings, and once is enough."""
        fresh = []
        for record in records:
            if isinstance(record, Metric | Note):
                if record in self._told:
                    continue
                self._told.add(record)
            fresh.append(record)
        self._writer.append(fresh)
        self._records += fresh

    def _results(self) -> Results:
        return Results(self._header, self._records, self.path)


def _as_sample(record: Record, process: int) -> Record:
    """A benchmark may report only its aggregates. Its centre is all that is needed of one process."""
    if isinstance(record, Summary) and record.value is not None:
        return Sample(record.benchmark, record.variant, record.metric, record.value, process, "measured")
    return record
