"""The warm worker, which stays between runs with its compiled code. Hold the measurement lock to use it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

from xlalab import system
from xlalab.measure.child import forks
from xlalab.measure.child.process import Child, JobError, StartError, Watch
from xlalab.measure.schedule.lock import measurement_lock
from xlalab.measure.shipping import settings
from xlalab.measure.shipping.settings import Settings
from xlalab.measure.worker import state
from xlalab.measure.worker.caller import Caller

# numba never frees what it has compiled, and every edit adds to that.
MOST_GROWTH = 200 * 2**20


@dataclass
class _Warm:
    worker: Child
    start: settings.Start
    owner: str | None = None  # whose code it ran last
    first_size: int | None = None  # in bytes, after its first run
    ran_own_code: bool = False

    def suits(self, wanted: Settings, owner: str | None, watch: Watch) -> bool:
        if self.start != wanted.start or not self.worker.alive or self._may_hold_old_library():
            return False
        with contextlib.suppress(JobError, psutil.Error):
            if not self.worker.call(state.can_serve, wanted, watch=watch):
                return False
            if owner is None or self.owner in (None, owner):
                return True
            size = psutil.Process(self.worker.pid).memory_info().rss
            self.first_size = self.first_size or size
            # Threads that other code has left would keep this code's passes from being forked.
            return size - self.first_size <= MOST_GROWTH and not self.worker.call(forks.has_lasting_threads)
        return False

    def _may_hold_old_library(self) -> bool:
        if not (libraries := system.loaded_libraries(self.worker.pid)):
            return self.ran_own_code  # This system does not list them.
        try:
            return any(gone or f.stat().st_ctime > self.worker.replied_at for f, gone in libraries.items())
        except OSError:
            return True


_warm: _Warm | None = None


def warm_worker(
    wanted: Settings | None = None,
    owner: str | None = None,
    own_code: bool = False,
    watch: Watch = lambda: None,
) -> Child:
    """`owner` names the code that is about to run."""
    global _warm
    wanted = wanted or settings.current()
    if _warm is None or not _warm.suits(wanted, owner, watch):
        if _warm:
            _warm.worker.close()
        _warm = _Warm(Child.spawned(given=wanted.start.variables), wanted.start)
    _warm.owner = owner or _warm.owner
    _warm.ran_own_code |= own_code
    return _warm.worker


def start_up(worker: Child | Caller, wanted: Settings, watch: Watch = lambda: None) -> None:
    """Have it take on the settings and compile the sentinel. A failure here is no variant's fault."""
    try:
        worker.call(state.start_up, wanted, watch=watch)
    except JobError as error:
        raise StartError(f"cannot start a worker: {error}") from None


@contextlib.contextmanager
def shared_worker() -> Iterator[Child]:
    with measurement_lock():
        wanted = settings.current()
        start_up(worker := warm_worker(wanted), wanted)
        yield worker
