"""Runs an experiment: sends each case to a worker, survives its failures, and saves what comes back."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from xlalab.errors import InputError
from xlalab.measure import presets
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.journal import Journal
from xlalab.measure.progress import Progress
from xlalab.measure.shipping import settings
from xlalab.measure.shipping.fingerprint import Fingerprint, instrument_hash
from xlalab.measure.shipping.stale import refuse_stale
from xlalab.measure.worker import activity
from xlalab.measure.worker.lock import take_turn
from xlalab.measure.worker.process import (
    StartError,
    Worker,
    WorkerDiedError,
    WorkerError,
    pickled,
    warm_worker,
)
from xlalab.measure.worker.watchdog import StuckError, memory_shortage, watchdog
from xlalab.results import Results, machine
from xlalab.results.records import DEFAULT_MARGIN, Finished, Header, Note, Record
from xlalab.results.results import check_margin
from xlalab.results.runfile import SaveError


class _StoppedError(Exception):
    pass


class Run:
    def __init__(
        self,
        experiment: Experiment,
        preset: str | presets.Preset = "quick",
        margin: float = DEFAULT_MARGIN,
        out: str | Path | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        check_margin(margin)
        if activity.in_worker():
            raise InputError(
                'a module starts a run when it is imported: put that under if __name__ == "__main__"'
            )
        if not isinstance(out, str | os.PathLike | None):
            raise InputError(f"out is a file's name, not {out!r}")
        if resume and overwrite:
            raise InputError("resume and overwrite exclude each other")
        if (resume or overwrite) and out is None:
            raise InputError(f"{'resume' if resume else 'overwrite'} needs the file's name as out")
        self.experiment = experiment
        self.preset = presets.find(preset)
        code = Fingerprint(replace(experiment, timeout=0))  # A run may be resumed with more patience.
        refuse_stale(code)
        self._pickled = pickled(replace(experiment, cases=()))
        header = Header(
            experiment.name,
            tuple(experiment.variants),
            margin,
            self.preset.name,
            datetime.now(UTC).isoformat(timespec="seconds"),
            machine.describe(),
            machine.versions(),
            Fingerprint((code.hex, instrument_hash(), settings.current())).hex,
        )
        path = None if out is None else Path(out).expanduser()
        self._journal = Journal(header, experiment.benchmarks(), path, resume=resume, overwrite=overwrite)
        self._stop = threading.Event()
        self._own_worker: Worker | None = None
        self._durations: dict[str, list[float]] = {}

    @property
    def path(self) -> Path | None:
        return self._journal.path

    @property
    def stopped(self) -> bool:
        return self._stop.is_set()

    @property
    def results(self) -> Results:
        return self._journal.results()

    def stop(self) -> None:
        """Make `execute` return what it has. Safe from any thread."""
        self._stop.set()

    def execute(self, on_progress: Callable[[Progress], None] | None = None) -> Results:
        """Measure what is left. `on_progress` is called between cases, while nothing is being timed."""

        def report(label: str) -> None:
            if on_progress:
                total, left = self.preset.processes * len(self.experiment.cases), self._left()
                on_progress(Progress(total - len(left), total, label, self._seconds_left(left), self.results))

        announce_wait = functools.cache(lambda: report("waiting for another run"))

        def wait() -> None:
            self._check_stop()
            announce_wait()

        try:
            with take_turn(wait):
                self._measure_all(report)
        except _StoppedError:
            pass
        except (SaveError, StartError) as error:
            self._journal.records.append(
                Note(f"{error}; the run can be resumed once that is put right", kind="failed")
            )
        except KeyboardInterrupt as interrupt:
            self.stop()
            if self.path:
                interrupt.add_note(f"The finished cases are in {self.path}")
            raise
        report("stopped" if self._left() else "done")
        return self.results

    def _measure_all(self, report: Callable[[str], None]) -> None:
        for process in range(self.preset.processes):
            try:
                for case in (case for case, in_process in self._left() if in_process == process):
                    report(case.name)
                    self._check_stop()
                    start = time.monotonic()
                    self._journal.add(list(self._measure(case, process)))
                    self._durations.setdefault(case.name, []).append(time.monotonic() - start)
            finally:
                if self._own_worker:
                    self._own_worker.close()

    def _measure(self, case: Case, process: int) -> Iterator[Record]:
        """A case's records. After a crash it starts again without the variant at fault."""
        variants = self._variants_left(case)
        if variants and (shortage := memory_shortage(case)):
            yield Note(f"skipped: {shortage}", case.name, kind="skipped")
            variants = []
        while variants:
            worker = self._worker()
            watch = watchdog(worker, self.experiment.timeout, self._check_stop)
            try:
                job = (self._pickled, case, variants, self.preset, process)
                yield from list(worker.stream(_measure_case, *job, watch=watch))
                return
            except (WorkerError, InputError) as error:
                position = worker.activity.variant if isinstance(error, WorkerDiedError | StuckError) else -1
                culprit = variants[position] if position >= 0 else None
                yield Note(_failure(culprit, case, error), case.name, culprit, "failed")
                variants = [name for name in variants if culprit not in (name, None)]
        yield Finished(case.name, process)

    def _worker(self) -> Worker:
        if self.preset.processes == 1:
            return warm_worker()
        if not (self._own_worker and self._own_worker.usable):
            self._own_worker = Worker()
        return self._own_worker

    def _check_stop(self) -> None:
        if self.stopped:
            raise _StoppedError

    def _variants_left(self, case: Case) -> list[str]:
        """What failed or was skipped in one process is not tried again in the next."""
        notes = (r for r in self._journal.records if isinstance(r, Note) and r.benchmark == case.name)
        out = {note.variant for note in notes if note.kind in ("failed", "skipped")}
        return [] if None in out else [name for name in self.experiment.variants if name not in out]

    def _left(self) -> list[tuple[Case, int]]:
        finished = self._journal.finished()
        steps = (
            (case, process) for process in range(self.preset.processes) for case in self.experiment.cases
        )
        return [(case, process) for case, process in steps if (case.name, process) not in finished]

    def _seconds_left(self, left: Sequence[tuple[Case, int]]) -> float | None:
        # The first case also paid for starting the worker, so the later ones are the better guide.
        if sum(map(len, self._durations.values())) < 2:
            return None
        latest = [durations[-1] for durations in self._durations.values()][-3:]
        usual = sorted(latest)[(len(latest) - 1) // 2]
        return sum(self._durations.get(case.name, [usual])[-1] for case, _ in left)


def _failure(variant: str | None, case: Case, error: Exception) -> str:
    verb = "crashed" if isinstance(error, WorkerDiedError) else "failed"
    remedy = "; if it is only slow, raise timeout=" if isinstance(error, StuckError) else ""
    return f"{variant or 'the set-up'} {verb} in {case.name}: {error}{remedy}"


def _measure_case(*job: Any) -> Iterator[Record]:
    # Imported in the worker alone: the parent of a sweep of numpy functions never needs numba.
    from xlalab.measure.job import measure_case

    return measure_case(*job)
