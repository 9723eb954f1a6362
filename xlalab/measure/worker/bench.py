"""An experiment's variants, run in a worker. A crash or an endless loop fails only one of them."""

import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from xlalab.errors import InputError
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.schedule.passes import Watch
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.timers.interface import VariantError
from xlalab.measure.worker import state
from xlalab.measure.worker.activity import Stage
from xlalab.measure.worker.process import Worker, WorkerDiedError, WorkerError, pickled
from xlalab.measure.worker.warm import warm_worker

# Compiling and setting up may take this many times the limit of one call, and at least a minute.
PATIENCE = 15
_WORTH_NAMING = 2.0  # seconds in one call


class WorkerBench:
    def __init__(self, experiment: Experiment, own_worker: Mapping[str, str] | None = None) -> None:
        """With `own_worker`, each process is a new worker with these variables, not the warm one."""
        self._experiment = experiment
        self._pickled = pickled(replace(experiment, cases=()))
        self._environment = own_worker
        self._worker: Worker | None = None
        self._sent: set[str] = set()  # the cases that this worker holds

    def end_process(self) -> None:
        worker, self._worker = self._worker, None
        if worker and worker.alive and self._environment is None:
            with contextlib.suppress(WorkerError):
                worker.call(state.release)
        elif worker:
            worker.close()

    def _call(self, job: Callable[..., Any], case: Case, *arguments: Any, watch: Watch) -> Any:
        """Gives `job(case's name, the pickled case unless the worker has it, *arguments)`."""
        try:
            worker = self._started(case, watch)
            first = None if case.name in self._sent else pickled(case)
            value = worker.call(job, case.name, first, *arguments, watch=self._watchdog(worker, case, watch))
        except WorkerDiedError as error:
            raise VariantError(self._culprit(), "crashed", {"error": str(error)}) from None
        except (WorkerError, InputError) as error:
            raise VariantError(None, "raised", {"error": str(error)}) from None
        self._sent.add(case.name)
        return value

    def _started(self, case: Case, watch: Watch) -> Worker:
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
        return self._worker

    def _owner(self) -> str:
        """The same for all runs of a study, and for a sweep until its code changes."""
        code = Fingerprint((self._experiment.setup, self._experiment.variants))
        return self._experiment.name + Fingerprint(code.functions).hex

    def _culprit(self) -> str | None:
        position = self._worker.activity.variant if self._worker else -1
        return list(self._experiment.variants)[position] if position >= 0 else None

    def _watchdog(self, worker: Worker, case: Case, watch: Watch) -> Callable[[], None]:
        seen, since = worker.activity, time.monotonic()
        timeout = self._experiment.timeout

        def check() -> None:
            nonlocal seen, since
            if (now := worker.activity) != seen:
                seen, since = now, time.monotonic()
            waited, running = time.monotonic() - since, now.stage == Stage.RUNNING
            slow = running and waited > min(_WORTH_NAMING, timeout / 2)
            watch(f"{case.name}: waiting for a long call of {self._culprit()}" if slow else None)
            if waited > (limit := timeout if running else max(timeout * PATIENCE, 60)):
                raise VariantError(self._culprit(), "timed_out", {"seconds": limit})

        return check
