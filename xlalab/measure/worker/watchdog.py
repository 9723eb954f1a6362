"""Guards around a job in a worker: enough memory before it, and a limit on each call during it."""

import time
from collections.abc import Callable

from xlalab import system, units
from xlalab.measure.experiment import Case
from xlalab.measure.worker.activity import Stage
from xlalab.measure.worker.process import Worker, WorkerError

# Compiling and setting up may take this many times the limit of one call, and at least a minute.
PATIENCE = 15
USABLE_MEMORY = 0.9


class StuckError(WorkerError):
    pass


def memory_shortage(case: Case) -> str | None:
    if case.memory > USABLE_MEMORY * (free := system.free_memory()):
        return f"needs {units.size(case.memory)} of memory, and {units.size(free)} is free"
    return None


def watchdog(worker: Worker, timeout: float, also: Callable[[], object]) -> Callable[[], None]:
    """A `watch` for `Worker.stream`, which calls `also`, and raises once the worker is stuck."""
    seen, since = worker.activity, time.monotonic()

    def watch() -> None:
        nonlocal seen, since
        also()
        if (now := worker.activity) != seen:
            seen, since = now, time.monotonic()
        limit = timeout if now.stage == Stage.RUNNING else max(timeout * PATIENCE, 60)
        if time.monotonic() - since > limit:
            raise StuckError(f"no answer within {limit:g} s, as from an endless loop")

    return watch
