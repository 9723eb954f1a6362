"""The scheduler: passes over all cases, each of which survives a failure and is saved as it goes."""

import functools
import random
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, median
from typing import Protocol

from xlalab.measure.child.process import StartError, StoppedError
from xlalab.measure.experiment import Case
from xlalab.measure.journal import Journal
from xlalab.measure.presets import Preset, further
from xlalab.measure.progress import Progress
from xlalab.measure.schedule.lock import measurement_lock
from xlalab.measure.schedule.tally import Tally
from xlalab.measure.timers.interface import VariantError
from xlalab.results import Results
from xlalab.results.gate import suspects
from xlalab.results.notes import note
from xlalab.results.records import End, Finished, Note, Record
from xlalab.results.runfile import SaveError

# Within a pass, progress is reported no more often than this, since showing it disturbs the machine.
_REPORT_SECONDS = 1.0
FURTHER_PASSES = ("further_passes", "settled")  # the notes on a case that gets them

# Called now and then during a visit, with a description of anything that is taking long. It raises to stop
# the visit.
Watch = Callable[[str | None], None]


class Bench(Protocol):
    """Where the variants run."""

    def visit(
        self, case: Case, variants: Sequence[str], pass_number: int, process: int, watch: Watch
    ) -> Sequence[Record]:
        """The records of one visit, the last being its Visit if anything ran. May raise VariantError."""

    def end_process(self) -> None:
        """Let go of all that the visits so far have set up."""

    def close(self) -> None:
        """Let go of what was kept from one process to the next. The run is over."""


class Scheduler:
    def __init__(
        self,
        cases: Sequence[Case],
        bench: Bench,
        journal: Journal,
        preset: Preset,
        rng: random.Random | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.preset = preset
        # Says why a case is too large to be measured unasked, if it is.
        self.why_large: Callable[[Case], str | None] = lambda case: None
        self._cases, self._bench, self._journal = cases, bench, journal
        self._rng, self._clock = rng or random.Random(), clock
        self._tally = Tally(journal.header.variants, preset, journal.records)
        self._stop = threading.Event()
        self._on_progress: Callable[[Progress], None] | None = None
        self._reported = 0.0
        self._patience = 0.0  # seconds that this process may still wait for a quiet core
        self._preparing: list[float] = []  # what each first visit in a process took, besides its timing
        self._timed_out: list[tuple[Case, str | None]] = []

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

    def execute(
        self,
        on_progress: Callable[[Progress], None] | None = None,
        watch: Callable[[], None] = lambda: None,
        *,
        gate: float | None = None,
    ) -> Results:
        """Measure what is left. `watch` is called while waiting, and may raise to give up.

        `gate` is the percentage at which the run will be gated. Its suspects then get further passes.
        """
        self._on_progress = on_progress
        told = functools.cache(lambda words: self._report(words, timing=True))

        def wait(words: str | None) -> None:
            watch()
            if self.stopped:
                raise StoppedError
            if words:
                told(words)

        try:
            with measurement_lock(lambda: wait("waiting for another run")):
                self._run_processes(wait)
                if gate is not None:
                    self._add(
                        [note("further_passes", name) for name in suspects(self.results.comparisons, gate)]
                    )
                if self._narrow():
                    self._run_processes(wait)
            self._add([End(datetime.now(UTC).isoformat(timespec="seconds"))])
        except StoppedError:
            pass
        except (SaveError, StartError) as error:
            self._journal.records.append(note("cannot_go_on", error=str(error)))
        except KeyboardInterrupt as interrupt:
            self.stop()
            if self.path:
                interrupt.add_note(f"What was measured is in {self.path}")
            raise
        finally:
            self._journal.close()
            self._bench.close()
        self._report("done" if self._steps_done() == self._steps else "stopped")
        return self.results

    def _run_processes(self, watch: Watch) -> None:
        for process in range(self.preset.processes):
            self._run_process(process, watch)

    def _narrow(self) -> bool:
        """Plan the further passes of the cases that a gate suspects, or that are to be settled."""
        chosen = {each.benchmark for each in self.results.of_kind(Note) if each.code in FURTHER_PASSES}
        if not chosen:
            return False
        self._cases = [case for case in self._cases if case.name in chosen]
        self.preset = further(self.preset)
        # With one process, the further passes belong to that which was finished.
        reopens = self.preset.processes == 1
        records = (
            record for record in self._journal.records if not (reopens and isinstance(record, Finished))
        )
        self._tally = Tally(self._journal.header.variants, self.preset, records)
        return True

    def _run_process(self, process: int, watch: Watch) -> None:
        self._patience = self.preset.patience
        try:
            while cases := self._next_pass(process):
                self._reported = -_REPORT_SECONDS
                for case in cases:
                    self._take_turn(case, process, watch)
                    if not self._wants_more(case, process):
                        self._add([Finished(case.name, process)])
        finally:
            self._bench.end_process()

    def _wants_more(self, case: Case, process: int) -> bool:
        waits = self._patience > 0 and self._tally.lacks_quiet(case.name, process)
        return waits or self._tally.is_due(case.name, process)

    def _take_turn(self, case: Case, process: int, watch: Watch) -> None:
        """Visit a case once or, after a slow set-up, for long enough to make the set-up worth its time."""
        spent = 0.0
        while self._wants_more(case, process):
            waiting = not self._tally.is_due(case.name, process)
            self._patience -= self._visit(case, process, watch) * waiting
            visits = self._tally.visits(case.name, process)
            if not visits or (spent := spent + visits[-1].seconds) >= (visits[-1].turn_seconds or 0):
                return

    def _next_pass(self, process: int) -> list[Case]:
        """The open cases that are furthest behind, so that a resumed run first completes its pass."""
        tally = self._tally
        made = {c.name: len(tally.visits(c.name, process)) for c in self._cases}
        still_open = [case for case in self._cases if not tally.is_closed(case.name, process)]
        fewest = min((made[case.name] for case in still_open), default=0)
        cases = [case for case in still_open if made[case.name] == fewest]
        if process == fewest == 0:
            # Small cases go first, so that the first point comes soon. An endless loop is then waited for
            # only once, since larger cases are skipped.
            return sorted(cases, key=lambda case: case.elements or 0)
        return self._rng.sample(cases, len(cases))

    def _visit(self, case: Case, process: int, watch: Watch) -> float:
        """Visit a case, and return the seconds taken.

        After a failure, it tries again without that variant.
        """
        made = len(self._tally.visits(case.name, process))
        if not (made or process) or self._clock() - self._reported >= _REPORT_SECONDS:
            self._report(self._label(case, process, made))
        watch(None)
        start = self._clock()
        self._skip_what_timed_out(case)
        if not (made or process) and (why := self.why_large(case)):
            self._add([note("large", case.name, why=why)])
        while variants := self._tally.variants(case.name):
            try:
                self._add(self._bench.visit(case, variants, self._tally.next_pass(case.name), process, watch))
                break
            except VariantError as error:
                self._add([note(error.code, case.name, error.variant, **error.details)])
                if error.code == "timed_out":
                    self._timed_out.append((case, error.variant))
        took = self._clock() - start
        if not made:
            self._preparing.append(took - sum(v.seconds for v in self._tally.visits(case.name, process)))
        return took

    def _skip_what_timed_out(self, case: Case) -> None:
        for smaller, variant in self._timed_out:
            left = self._tally.variants(case.name)
            if left and variant in (None, *left) and _is_larger(case, smaller):
                self._add([note("timed_out_smaller", case.name, variant, smaller=smaller.name)])

    def _add(self, records: Sequence[Record]) -> None:
        self._journal.add(records)
        self._tally.add(records)

    def _label(self, case: Case, process: int, made: int) -> str:
        if not (made or process):
            return case.name
        if made >= self.preset.passes:
            return "waiting for a quiet core"
        return f"pass {process * self.preset.passes + made + 1} of {self._steps // len(self._cases)}"

    @property
    def _steps(self) -> int:
        return len(self._cases) * self.preset.processes * self.preset.passes

    def _steps_done(self) -> int:
        return sum(self._tally.steps_done(case.name) for case in self._cases)

    def _report(self, label: str, timing: bool = False) -> None:
        if self._on_progress:
            left = self._seconds_left()
            self._on_progress(Progress(self._steps_done(), self._steps, label, left, self.results, timing))
        self._reported = self._clock()

    def _seconds_left(self) -> float | None:
        # The first case also paid for starting the worker, so it is no guide alone.
        if len(self._preparing) < 2:
            return None
        steps = [(case.name, process) for case in self._cases for process in range(self.preset.processes)]
        steps = [step for step in steps if not self._tally.is_closed(*step)]
        timing = [self._tally.seconds_left(*step) for step in steps]
        usual = fmean([seconds for seconds in timing if seconds is not None] or [self.preset.seconds])
        unprepared = sum(not self._tally.visits(*step) for step in steps)
        # Once every case has been prepared, the mean holds the compiling that each new process repeats.
        each = fmean(self._preparing) if None not in timing else median(self._preparing[1:])
        return unprepared * each + sum(usual if seconds is None else seconds for seconds in timing)


def _is_larger(case: Case, other: Case) -> bool:
    """Whether `case` has more elements than `other`, and differs from it in only one parameter."""
    if case.family != other.family or not (case.elements and other.elements):
        return False
    changed = [name for name, value in case.params.items() if repr(value) != repr(other.params.get(name))]
    return case.elements > other.elements and len(changed) == 1
