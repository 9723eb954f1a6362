"""Two Google Benchmark executables, run in turn, in random order, in fresh processes."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from xlalab.errors import InputError
from xlalab.formats.readers.names import benchmarks_named
from xlalab.measure.experiment import Case
from xlalab.measure.journal import Destination, Journal, new_header
from xlalab.measure.presets import Preset
from xlalab.measure.progress import SECONDS_BETWEEN_LINES, progress_bar
from xlalab.measure.schedule import rounds
from xlalab.measure.schedule.passes import Scheduler, Watch
from xlalab.measure.shipping.fingerprint import Fingerprint, file_hash
from xlalab.measure.timers.executable import Executable, ExecutableTimer
from xlalab.results import Results
from xlalab.results.notes import note
from xlalab.results.records import DEFAULT_MARGIN, Note, Record, Sample, Visit
from xlalab.results.results import check_margin

_MOST_PROCESSES = 1000


@dataclass(frozen=True)
class Settings:
    filter: str = "."
    processes: int = 10  # for each executable and benchmark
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


class Duel(Scheduler):
    """A pass runs each benchmark in a new process of each executable. The constructor checks the input."""

    def __init__(
        self,
        old: Path,
        new: Path,
        settings: Settings,
        out: Path | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        destination = Destination(out, resume, overwrite)
        executables = {"old": Executable(old, settings.timeout), "new": Executable(new, settings.timeout)}
        if out and out.exists() and any(out.samefile(each.path) for each in executables.values()):
            raise InputError(f"{out} is one of the executables; choose another name for the results")
        listed = {name: each.benchmarks(settings.filter or ".") for name, each in executables.items()}
        names = list(dict.fromkeys([*listed["old"], *listed["new"]]))
        if not names:
            raise InputError(f"no benchmark of either executable matches {settings.filter!r}")

        preset = Preset("duel", settings.processes)
        code = Fingerprint([settings.min_time, *(file_hash(each.path) for each in executables.values())])
        header = new_header(
            f"{old.name} vs {new.name}", tuple(executables), settings.margin, preset, code.hex
        )
        journal = Journal(replace(header, design="duel"), list(benchmarks_named(names)), destination)
        journal.add([note("one_layout")])
        bench = _ExecutableBench(executables, listed, settings.min_time)
        super().__init__([Case(name, {}) for name in names], bench, journal, preset)


def duel(
    old: str | Path,
    new: str | Path,
    filter: str | None = None,
    *,
    processes: int = Settings.processes,
    min_time: float = Settings.min_time,
    timeout: float = Settings.timeout,
    margin: float = DEFAULT_MARGIN,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Results:
    """Run two Google Benchmark executables in turn. The options are those of `xlalab duel`."""
    settings = Settings(filter or ".", processes, min_time, timeout, margin)
    before, after, file = Path(old).expanduser(), Path(new).expanduser(), Path(out) if out else None
    with progress_bar(SECONDS_BETWEEN_LINES) as show:
        return Duel(before, after, settings, file, resume=resume, overwrite=overwrite).execute(show)


@dataclass
class _ExecutableBench:
    executables: Mapping[str, Executable]
    listed: Mapping[str, Sequence[str]]  # each variant's benchmarks
    min_time: float
    seed: str = field(default_factory=lambda: os.urandom(8).hex())

    def visit(
        self, case: Case, variants: Sequence[str], pass_number: int, process: int, watch: Watch
    ) -> Sequence[Record]:
        start = time.monotonic()
        timers = {
            name: ExecutableTimer(self.executables[name], name, case.name, self.min_time)
            for name in variants
            if case.name in self.listed[name]
        }
        order = next(rounds.orders(list(timers), self.seed + case.name, pass_number))
        samples = [
            Sample(case.name, name, metric, value, process)
            for name, timing in rounds.one_round(timers, order, dict.fromkeys(order, 1)).items()
            for metric, value in timing.items()
        ]
        records = [record for timer in timers.values() for record in timer.records]
        lost = {record.variant for record in records if isinstance(record, Note) and record.stops_variant}
        timed = tuple(name for name in variants if name not in lost)
        closing = Visit(case.name, pass_number, process, timed, None, round(time.monotonic() - start, 4))
        return [*records, *samples, closing]

    def end_process(self) -> None:
        pass

    def close(self) -> None:
        pass
