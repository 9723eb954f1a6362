"""An experiment's variants, run away from the user's objects. A crash or an endless loop fails only one."""

import contextlib
import functools
import io
from collections.abc import Callable, Mapping
from typing import Any

from xlalab import system
from xlalab.errors import InputError
from xlalab.measure.child import forks, scratch
from xlalab.measure.child.activity import Stage
from xlalab.measure.child.process import Child, DiedError, JobError
from xlalab.measure.copies import disarm
from xlalab.measure.experiment import Experiment
from xlalab.measure.schedule.passes import Watch
from xlalab.measure.shipping import parcel, settings
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.shipping.stale import compile_edits, refuse_replaced_libraries
from xlalab.measure.timers.interface import VariantError
from xlalab.measure.worker import state
from xlalab.measure.worker.caller import Caller
from xlalab.measure.worker.warm import start_up, warm_worker
from xlalab.results.notes import note
from xlalab.results.records import Note

# Compiling and setting up may take this many times the limit of one call, and at least a minute.
_UNTIMED_FACTOR = 15
# What takes the first seconds is named in the progress line, and again after each of the second.
_WORTH_NAMING, _REMINDERS = 2.0, 5.0
_AWAITED = {
    Stage.RUNNING: "a long call",
    Stage.SETUP: "the set-up",
    Stage.COMPILING: "the imports, compiling or first call",
    Stage.CHECKING: "the checks",
}


class WorkerBench:
    """Code goes to a worker. What cannot be sent runs in a fork of the user's process, or else on copies."""

    def __init__(
        self, experiment: Experiment, reached: Fingerprint, own_worker: Mapping[str, str] | None = None
    ) -> None:
        """`reached` is the experiment's fingerprint.

        With `own_worker`, each process is a new worker with these variables. Otherwise the warm one is used.
        """
        self._experiment, self._reached, self._variables = experiment, reached, own_worker
        self._settings = settings.current()
        self._worker: Child | Caller | None = None
        self._parcel: parcel.Parcel | None = None
        self._here: Experiment | None = None  # what runs in the user's own process
        self.remarks: list[Note] = []  # on where the code runs
        if not experiment.isolate:
            refuse_replaced_libraries(reached)
            self._here, self.remarks = experiment, [note("not_isolated")]
            return
        try:
            # Packed now, since the user may edit the code while the run waits for the measurement lock.
            self._parcel = parcel.packed(experiment, reached)
        except parcel.StaysError as error:
            self._stay(str(error))

    def end_process(self) -> None:
        worker, self._worker = self._worker, None
        if worker and worker.alive and self._parcel and self._variables is None:
            if not worker.is_behind:  # Otherwise the next run lets go of it.
                with contextlib.suppress(JobError):
                    worker.call(state.release)
        elif worker:
            worker.close()

    def close(self) -> None:
        """Nothing outlasts a process here."""

    def call(self, job: Callable[..., Any], case: str, *arguments: Any, watch: Watch) -> Any:
        """Call `job(case, *arguments)` where the experiment is loaded."""
        try:
            if not (self._worker and self._worker.alive):
                self._start(case, watch)
            assert self._worker
            return self._worker.call(state.do, job, case, *arguments, watch=self._watchdog(case, watch))
        except DiedError as error:
            culprit = self._culprit()
            if self._worker:
                self._worker.close()
            raise VariantError(culprit, "crashed", {"error": str(error)}) from None
        except JobError as error:
            raise VariantError(None, "raised", {"error": str(error)}) from None

    def _start(self, case: str, watch: Watch) -> None:
        waiting = functools.partial(watch, None)
        if self._parcel:
            self._worker = self._new_worker(waiting)
            start_up(self._worker, self._settings, waiting)
            load = state.load, self._parcel, self._settings
            if not (reason := self._worker.call(state.do, *load, watch=self._watchdog(case, watch))):
                return
            self.end_process()
            self._stay(reason)
        if self._here:
            self._worker = Caller(self._settings)
            _hold(self._here, self._settings, None if self._experiment.isolate else self._reached)
        else:
            self._worker = Child.forked(
                functools.partial(_hold_in_fork, self._experiment, self._settings, self._reached)
            )
            self._worker.receive(self._watchdog(case, watch))
        start_up(self._worker, self._settings, waiting)

    def _new_worker(self, watch: Callable[[], None]) -> Child:
        if self._variables is not None:
            return Child.spawned(self._variables, self._settings.start.variables)
        # The owner is the same for all runs of a study, and for a sweep until its code changes.
        owner = self._experiment.name + Fingerprint([f.__code__ for f in self._reached.functions]).hex
        return warm_worker(
            self._settings, owner, bool(self._reached.functions or self._experiment.own_code), watch
        )

    def _stay(self, reason: str) -> None:
        """Choose a place for code that cannot be sent."""
        self._parcel = None
        refuse_replaced_libraries(self._reached)
        if not (obstacle := _against_fork(self._reached)):
            self.remarks = [note("in_fork", error=reason)]
            return
        try:
            self._here = parcel.copied(self._experiment, self._reached)
        except parcel.StaysError as error:
            raise InputError(
                f"this code cannot be kept apart from your objects: it cannot be copied ({error}), and "
                f"{obstacle}. Make that object inside setup, or pass isolate=False to use the real ones"
            ) from None
        self.remarks = [note("on_copies", error=reason)]

    def _culprit(self) -> str | None:
        position = self._worker.activity.variant if self._worker else -1
        # Until the first job has begun, the board is still that of the run before.
        return dict(enumerate(self._experiment.variants)).get(position)

    def _watchdog(self, case: str, watch: Watch) -> Callable[[], None]:
        worker = self._worker
        assert worker
        seen, unchanged = worker.activity, system.Stopwatch()
        timeout = self._experiment.timeout * self._experiment.input_count

        def check() -> None:
            nonlocal seen, unchanged
            if (now := worker.activity) != seen:
                seen, unchanged = now, system.Stopwatch()
            waited, running = unchanged.seconds(), now.stage == Stage.RUNNING
            what, culprit = _AWAITED.get(Stage(now.stage), "the worker"), self._culprit()
            words = f"{case}: waiting for {what}" + f" of {culprit}" * bool(culprit)
            so_far = f", {waited // _REMINDERS * _REMINDERS:.0f} s so far" * (waited > _REMINDERS)
            watch(words + so_far if waited > min(_WORTH_NAMING, timeout / 2) else None)
            if waited > (limit := timeout if running else max(timeout * _UNTIMED_FACTOR, 60)):
                raise VariantError(self._culprit(), "timed_out", {"seconds": limit})

        return check


def _hold(experiment: Experiment, given: settings.Settings, compiled_here: Fingerprint | None) -> None:
    if compiled_here:
        compile_edits(compiled_here)
    state.hold(experiment, given)


def _hold_in_fork(experiment: Experiment, given: settings.Settings, reached: Fingerprint) -> None:
    disarm(reached.objects)
    _hold(experiment, given, reached)


def _against_fork(reached: Fingerprint) -> str | None:
    """Why a fork would not protect the user's objects, or could not run their code."""
    if any(isinstance(item, io.IOBase) and not item.closed and item.writable() for item in reached.objects):
        return "it holds a file that is open for writing"
    if any(not file.is_relative_to(scratch.root()) for file in system.shared_for_writing()):
        return "a fork of your process could write to its shared memory"
    return None if forks.is_safe() else "your process cannot safely be forked"
