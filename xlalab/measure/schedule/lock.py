"""The measurement lock. Two measurements at once, from any threads or notebooks, would disturb each other."""

import contextlib
import threading
from collections.abc import Callable, Iterator

import filelock

from xlalab import paths

_POLL_SECONDS = 0.05
_in_this_process = threading.Lock()


@contextlib.contextmanager
def measurement_lock(while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Wait until nothing else measures. `while_waiting` is called now and then, and may raise to give up."""
    with contextlib.ExitStack() as held:
        while not _in_this_process.acquire(timeout=_POLL_SECONDS):
            while_waiting()
        held.callback(_in_this_process.release)
        while True:
            try:
                held.enter_context(filelock.FileLock(paths.home() / "measuring.lock", timeout=_POLL_SECONDS))
            except filelock.Timeout:
                while_waiting()
                continue
            except OSError:
                pass  # With no folder to share, only this process's runs can be kept apart.
            break
        yield
