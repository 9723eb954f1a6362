"""An experiment's variants, run in a worker. A crash or an endless loop fails only one of them."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from xlalab.errors import one_line
from xlalab.jit.parts import UnsupportedNumbaError
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.schedule.passes import Watch
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.timers.interface import VariantError
from xlalab.measure.worker import state
from xlalab.measure.worker.activity import Stage
from xlalab.measure.worker.caller import Caller
from xlalab.measure.worker.process import Worker, WorkerDiedError, WorkerError
from xlalab.measure.worker.warm import warm_worker

# Compiling and setting up may take this many times the limit of one call, and at least a minute.
_UNTIMED_FACTOR = 15
_WORTH_NAMING = 2.0  # A call that takes this many seconds is named in the progress line.


class WorkerBench:
    def __init__(self, experiment: Experiment, own_worker: Mapping[str, str] | None = None) -> None:
        """With `own_worker`, each process is a new worker with these environment variables.

        Otherwise the warm worker is used.
        """
        self._experiment = experiment
        self._environment = own_worker
        self._worker: Worker | None = None
        self._sent: set[str] = set()  # the cases that this worker holds
        self._caller = Caller(experiment)
        self._in_caller: dict[str, str] = {}  # the cases that the worker cannot run, each with the reason
        self._fail_anywhere: set[str | None] = set()  # variants, and None for the set-up
        # Pickled now, since the user may edit the code while the run waits for the measurement lock.
        self._pickled: bytes | VariantError
        try:
            self._pickled = _pickled(replace(experiment, cases=()))
        except VariantError as error:
            self._pickled = error

    def end_process(self) -> None:
        self._caller.release()
        worker, self._worker = self._worker, None
        if worker and worker.alive and self._environment is None:
            if not worker.is_behind:  # Otherwise the next run lets go of it.
                with contextlib.suppress(WorkerError):
                    worker.call(state.release)
        elif worker:
            worker.close()

    def close(self) -> None:
        """Nothing outlasts a process here."""

    def _call(self, job: Callable[..., Any], case: Case, *arguments: Any, watch: Watch) -> Any:
        """Call `job(case's name, case, *arguments)`, in the worker if it can run there.

        The case is None if that process has already received it.
        """
        if case.name not in self._in_caller:
            try:
                return self._call_worker(job, case, arguments, watch)
            except VariantError as error:
                reason = str(error.details.get("error"))
                if error.code == "in_caller":
                    self._in_caller[case.name] = reason
                elif not (error.code == "raised" and self._moves_to_caller(case, {error.variant: reason})):
                    raise
        return self._caller.call(job, case, arguments)

    def _moves_to_caller(self, case: Case, errors: Mapping[str | None, str]) -> bool:
        """Move the case to the user's process if any of these variants raises only in the worker.

        The worker lacks whatever the user's process has registered. Returns whether the case moved.
        """
        if not self._experiment.own_code or case.name in self._in_caller:
            return False
        suspects = [n for n, e in errors.items() if n not in self._fail_anywhere and "MemoryError" not in e]
        working = self._caller.able_to_run(case, suspects) if suspects else []
        self._fail_anywhere.update(set(suspects) - set(working))
        if working:
            self._in_caller[case.name] = errors[working[0]]
        return bool(working)

    def _call_worker(
        self, job: Callable[..., Any], case: Case, arguments: Sequence[Any], watch: Watch
    ) -> Any:
        try:
            worker = self._started(case, watch)
            first = None if case.name in self._sent else _pickled(case)
            watchdog = self._watchdog(worker, case, watch)
            value = worker.call(state.with_case, job, case.name, first, *arguments, watch=watchdog)
        except WorkerDiedError as error:
            raise VariantError(self._culprit(), "crashed", {"error": str(error)}) from None
        except WorkerError as error:
            raise VariantError(None, "raised", {"error": str(error)}) from None
        self._sent.add(case.name)
        return value

    def _started(self, case: Case, watch: Watch) -> Worker:
        if isinstance(self._pickled, VariantError):
            raise self._pickled
        if not (self._worker and self._worker.alive):
            self._sent.clear()
            worker = warm_worker(self._owner()) if self._environment is None else Worker(self._environment)
            self._worker = worker
            try:
                worker.start_up(lambda: watch(None))
                worker.call(state.load, self._pickled, watch=self._watchdog(worker, case, watch))
            except WorkerError:
                worker.close()
                raise
            except VariantError as error:
                if error.code == "in_caller":
                    self._pickled = error
                raise
        return self._worker

    def _owner(self) -> str:
        """Identifies the code for the warm worker.

        It is the same for all runs of a study, and for a sweep until its code changes.
        """
        code = Fingerprint((self._experiment.setup, self._experiment.variants))
        return self._experiment.name + Fingerprint(code.functions).hex

    def _culprit(self) -> str | None:
        position = self._worker.activity.variant if self._worker else -1
        return list(self._experiment.variants)[position] if position >= 0 else None

    def _watchdog(self, worker: Worker, case: Case, watch: Watch) -> Callable[[], None]:
        seen, since = worker.activity, time.monotonic()
        timeout = self._experiment.timeout * self._experiment.input_count

        def check() -> None:
            nonlocal seen, since
            if (now := worker.activity) != seen:
                seen, since = now, time.monotonic()
            waited, running = time.monotonic() - since, now.stage == Stage.RUNNING
            slow = running and waited > min(_WORTH_NAMING, timeout / 2)
            watch(f"{case.name}: waiting for a long call of {self._culprit()}" if slow else None)
            if waited > (limit := timeout if running else max(timeout * _UNTIMED_FACTOR, 60)):
                raise VariantError(self._culprit(), "timed_out", {"seconds": limit})

        return check


def _pickled(value: Any) -> bytes:
    try:
        return pickling.dumps(pickling.Surrounded(value))
    except UnsupportedNumbaError:
        raise
    except Exception as error:
        raise VariantError(None, "in_caller", {"error": one_line(error)}) from None
