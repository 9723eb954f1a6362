"""A run's records, in memory and on disk: starting a file, or continuing one."""

import contextlib
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from xlalab.errors import InputError
from xlalab.measure.presets import Preset
from xlalab.results import Results, library, machine, runfile
from xlalab.results.notes import note
from xlalab.results.records import (
    Benchmark,
    Design,
    End,
    Finished,
    Header,
    Metric,
    Note,
    Record,
    Sample,
    Side,
)


@dataclass(frozen=True)
class Destination:
    out: str | Path | None = None  # by default a new file among the user's saved runs
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.out, str | os.PathLike | None):
            raise InputError(f"out is a file's name, not {self.out!r}")
        if self.resume and self.overwrite:
            raise InputError("resume and overwrite exclude each other")
        if (self.resume or self.overwrite) and self.out is None:
            raise InputError(f"{'resume' if self.resume else 'overwrite'} needs the file's name as out")


def new_header(name: str, variants: tuple[str, ...], margin: float, preset: Preset, code_hash: str) -> Header:
    now = datetime.now(UTC)
    return Header(
        name,
        variants,
        margin,
        created=now.isoformat(timespec="seconds"),
        machine=machine.current(),
        code_hash=code_hash,
        run_name=f"{now.astimezone():%d %b %H:%M:%S}",
        processes=preset.processes,
        passes=preset.passes,
        design="interleaved",
    )


def thread_sides(variants: Iterable[str], counts: Collection[int], design: Design) -> dict[str, Side]:
    """Each variant at each count of threads, by its label."""
    sides = (Side(variant, design, count) for variant in variants for count in counts)
    return {side.label: side for side in sides}


class Journal:
    def __init__(self, header: Header, benchmarks: Sequence[Benchmark], to: Destination | None) -> None:
        """With no destination, nothing is saved. The file is locked against other runs until `close`."""
        self.header = header
        self.records: list[Record] = list(benchmarks)
        self._writer: runfile.Writer | None = None
        with contextlib.ExitStack() as lock:
            if to and to.out is not None:
                path = Path(to.out).expanduser()
                lock.enter_context(runfile.locked(path))
                self.header = replace(header, run_name=path.stem)
                if to.resume and path.exists():
                    self._continue(path)
                else:
                    self._create(path, to.overwrite)
            elif to:
                self._create_in_library(lock)
            self._lock = lock.pop_all()
        self._seen = {_gist(r) for r in self.records if isinstance(r, Metric | Note)}

    @property
    def path(self) -> Path | None:
        return self._writer.path if self._writer else None

    def add(self, records: Sequence[Record]) -> None:
        """Append records. Every process repeats its metrics and notes, so only the first of each is kept."""
        fresh = []
        for record in records:
            if isinstance(record, Metric | Note):
                if _gist(record) in self._seen:
                    continue
                self._seen.add(_gist(record))
            fresh.append(record)
        self.records += fresh
        if self._writer:
            self._writer.append(fresh)

    def results(self) -> Results:
        return Results(self.header, self.records, self.path)

    def close(self) -> None:
        self._lock.close()

    def _create(self, path: Path, overwrite: bool) -> None:
        self._writer = runfile.Writer(path, self.header, self.records, overwrite=overwrite)

    def _create_in_library(self, lock: contextlib.ExitStack) -> None:
        path = library.new_path(self.header.name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.enter_context(runfile.locked(path))
            self._create(path, overwrite=False)
        except (OSError, runfile.SaveError) as error:
            self.records.append(note("not_saved", error=str(error)))

    def _continue(self, path: Path) -> None:
        saved, records = runfile.load(path, like=[self.header, *self.records])
        records = runfile.whole_visits(records)
        if reason := _why_not(saved, self.header, records, self.records):
            raise InputError(f"cannot resume {path}: {reason}")
        self.header = replace(saved, margin=self.header.margin)
        self.records += [record for record in _reopened(records) if not isinstance(record, Benchmark)]
        self._create(path, overwrite=True)


def _gist(record: Metric | Note) -> Metric | Note:
    """Drop a note's times and answers, which differ in each process, so that its repeats compare equal."""
    if isinstance(record, Note) and {"seconds", "how"} & set(record.details or {}):
        return replace(record, details=None)
    return record


def _reopened(records: Sequence[Record]) -> list[Record]:
    """The records to keep on resuming.

    What failed or was skipped is dropped, so that it is tried again: its cause may have been put right.
    """
    failures = [r for r in records if isinstance(r, Note) and r.stops_variant]
    cases = {failure.benchmark for failure in failures}
    sampled = {(r.benchmark, r.variant, r.process) for r in records if isinstance(r, Sample)}

    def is_void(record: Record) -> bool:
        if isinstance(record, Sample):  # If its partner failed in this process, both are sampled again.
            own = (failure for failure in failures if failure.benchmark == record.benchmark)
            return any((record.benchmark, each.variant, record.process) not in sampled for each in own)
        if isinstance(record, Finished):
            return record.benchmark in cases
        return isinstance(record, End) or (isinstance(record, Note) and record in failures)

    return [record for record in records if not is_void(record)]


def _why_not(
    saved: Header, now: Header, saved_records: Sequence[Record], cases: Sequence[Record]
) -> str | None:
    """Why the saved run cannot be resumed, or None if it can."""
    if saved.design != now.design:
        return f"it was measured in another way ({saved.design}, not {now.design})"
    if saved.machine != now.machine:
        where = machine.label(saved) or "unnamed"
        return f"it was measured on another machine ({where}), and machines are never pooled"
    for what, before, after in (
        ("variants", ", ".join(saved.variants), ", ".join(now.variants)),
        ("experiment", saved.name, now.name),
        ("preset", saved.preset, now.preset),
        ("number of processes", saved.processes, now.processes),
        *((name, saved.versions.get(name), version) for name, version in now.versions.items()),
    ):
        if before != after:
            return f"its {what} changed from {before} to {after}"
    # A full disk may have cut the list of cases short.
    saved_cases = [record.name for record in saved_records if isinstance(record, Benchmark)]
    if saved_cases != [case.name for case in cases if isinstance(case, Benchmark)][: len(saved_cases)]:
        return "it has other cases; give the same grid"
    if saved.code_hash != now.code_hash:
        return "the measured code, its grid or its settings have changed"
    return None
