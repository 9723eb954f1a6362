"""A run's records, in memory and on disk: starting a file, or continuing one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xlalab.errors import InputError
from xlalab.results import Results, library, machine, runfile
from xlalab.results.records import Benchmark, Finished, Header, Note, Record


class Journal:
    def __init__(
        self,
        header: Header,
        benchmarks: Sequence[Benchmark],
        out: Path | None,
        *,
        resume: bool,
        overwrite: bool,
    ) -> None:
        self.header = header
        self.records: list[Record] = list(benchmarks)
        self._writer: runfile.Writer | None = None
        if out and resume and out.exists():
            self._continue(out)
        elif out:
            self._create(out, overwrite)
        else:
            self._create_in_library()

    @property
    def path(self) -> Path | None:
        return self._writer.path if self._writer else None

    def finished(self) -> set[tuple[str, int]]:
        return {(record.benchmark, record.process) for record in self.records if isinstance(record, Finished)}

    def add(self, records: Sequence[Record]) -> None:
        self.records += records
        if self._writer:
            self._writer.append(records)

    def results(self) -> Results:
        return Results(self.header, self.records, self.path)

    def _create(self, path: Path, overwrite: bool) -> None:
        writer = runfile.Writer(path, self.header, overwrite=overwrite)
        writer.append(self.records)
        self._writer = writer

    def _create_in_library(self) -> None:
        path = library.new_path(self.header.name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._create(path, overwrite=False)
        except (OSError, runfile.SaveError) as error:
            self.records.append(Note(f"this run is not being saved ({error}); choose a file for it"))

    def _continue(self, path: Path) -> None:
        saved, records = runfile.load(path)
        records = runfile.whole_cases(records)
        if reason := _why_not(saved, self.header, records, self.records):
            raise InputError(f"cannot resume {path}: {reason}")
        self.header = replace(saved, margin=self.header.margin)
        self.records += [record for record in records if not isinstance(record, Benchmark)]
        runfile.save(path, self.header, self.records, overwrite=True)
        self._writer = runfile.Writer(path, None)


def _why_not(
    saved: Header, now: Header, saved_records: Sequence[Record], cases: Sequence[Record]
) -> str | None:
    if saved.machine != now.machine:
        where = machine.label(saved) or "unnamed"
        return f"it was measured on another machine ({where}), and machines are never pooled"
    for what, before, after in (
        ("variants", ", ".join(saved.variants), ", ".join(now.variants)),
        ("experiment", saved.name, now.name),
        ("preset", saved.preset, now.preset),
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
