"""When a process can be forked, and what keeps a fork of the user's from changing anything of theirs."""

import contextlib
import gc
import os
import signal
import stat
import sys
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import psutil

from xlalab import system

_T = TypeVar("_T")
# No measured code waits for these: the threads of a notebook's kernel, of our own and of an allocator.
_BYSTANDING_MODULES = ("IPython.", "ipykernel.", "rich.", "xlalab.measure.", "xlalab.widgets.")
_BYSTANDING_NAMES = ("ZMQbg", "jemalloc")

_lasting: set[int] = set()
_callers_streams: list[object] = []


class Fork:
    """A fork that runs `live`. It has the part of `Popen`'s interface that a Child needs."""

    def __init__(self, live: Callable[[], object]) -> None:
        parent = os.getpid()
        self._status: int | None = None
        with warnings.catch_warnings(action="ignore"):  # about threads, which `is_safe` has looked at
            self.pid = os.fork()
        if self.pid == 0:
            try:
                gc.freeze()  # The parent's garbage must be finalised there alone.
                system.die_with_parent(parent)
                live()
            finally:
                os._exit(1)

    def poll(self) -> int | None:
        return self._collected(os.WNOHANG)

    def wait(self) -> int | None:
        return self._collected(0)

    def _collected(self, options: int) -> int | None:
        if self._status is None:
            try:
                ended, status = os.waitpid(self.pid, options)
            except ChildProcessError:  # The user's code has collected it.
                ended, status = self.pid, 0
            self._status = os.waitstatus_to_exitcode(status) if ended else None
        return self._status


def finalising(function: Callable[[], _T]) -> _T:
    """Call it, and then free what the fork has made, so that a set-up's temporary files are removed."""
    try:
        return function()
    finally:
        gc.collect()


def is_safe() -> bool:
    """A fork has only the thread that made it, so JAX, OpenMP or a pool would hang or run on one thread."""
    return sys.platform == "linux" and not has_lasting_threads()


def has_lasting_threads() -> bool:
    if sys.platform != "linux":
        return False
    with contextlib.suppress(KeyError, ValueError):
        # Once numba has chosen OpenMP it ends any fork that uses it, even if no thread has started yet.
        if sys.modules["numba"].threading_layer() == "omp":
            return True
    harmless = _restarting_threads()
    if len(threads := _other_threads()) > harmless and not threads <= _lasting:
        # OpenBLAS stops its threads for a fork and restarts them later. A trial fork shows which stay.
        Fork(lambda: None).wait()
        _lasting.update(threads := _other_threads())
    return len(threads) > harmless


def _restarting_threads() -> int:
    """numexpr, which pandas imports if it can, starts a pool at once, and another one in a fork."""
    count = getattr(sys.modules.get("numexpr"), "get_num_threads", int)()
    return count if count > 1 and not _callers_streams else 0


def _other_threads() -> set[int]:
    bystanders = {thread.native_id for thread in threading.enumerate() if _is_bystander(thread)}
    others = {thread.id for thread in psutil.Process().threads()}
    others -= {os.getpid(), threading.get_native_id(), *bystanders}
    return {thread for thread in others if not system.thread_name(thread).startswith(_BYSTANDING_NAMES)}


def _is_bystander(thread: threading.Thread) -> bool:
    work = getattr(thread, "_target", None) or getattr(thread, "function", None) or type(thread)
    return str(getattr(work, "__module__", "")).startswith(_BYSTANDING_MODULES)


def leave_caller(log: Path, keep: int) -> None:
    """In a fork of the user's process, cut every tie to it but the descriptor `keep`.

    A file that was open can still be read, at a position of its own. Any other use of a descriptor fails.
    """
    os.setsid()
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    inherited = {int(entry.name) for entry in Path("/proc/self/fd").iterdir()} - {0, 1, 2, keep}
    for descriptor in inherited:
        with contextlib.suppress(OSError):  # The listing's own is closed already.
            _replace(descriptor, _for_reading_only(descriptor))
    _replace(0, os.open(os.devnull, os.O_RDONLY))
    _replace(1, os.open(os.devnull, os.O_WRONLY))
    _replace(2, os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND))
    # The streams that these replace stay alive, since a notebook's would send what they hold.
    _callers_streams[:] = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = (os.fdopen(number, "w", closefd=False) for number in (1, 2))


def _for_reading_only(descriptor: int) -> int:
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        with contextlib.suppress(OSError):
            again = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
            os.lseek(again, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
            return again
    return os.open("/", os.O_PATH)


def _replace(descriptor: int, by: int) -> None:
    os.dup2(by, descriptor, inheritable=descriptor <= 2)
    os.close(by)
