"""CPU time that this process's own clock does not show apart: of other processes, and of single threads."""

import contextlib
import os
import sys
import time

import psutil

# Linux numbers a CPU clock by its owner's id and these flags, as `clock_getcpuclockid` does.
_SCHEDULED_TIME, _OF_THREAD = 2, 4


def children_seconds() -> float:
    """The CPU time of all the processes that this one has started, whether they have ended or not."""
    if sys.platform == "win32":
        return _running_seconds()
    import resource

    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime + _running_seconds()


def thread_seconds(native_id: int) -> float | None:
    """None for a thread that has ended. Only Linux has this clock."""
    try:
        return time.clock_gettime(~native_id << 3 | _OF_THREAD | _SCHEDULED_TIME)
    except OSError:
        return None


def wants_a_core(native_id: int) -> bool:
    """Whether a thread runs or is ready to. Only Linux lists a thread as it does a process."""
    try:
        return bool(psutil.Process(native_id).status() == psutil.STATUS_RUNNING)
    except psutil.Error:
        return False


def _running_seconds() -> float:
    if sys.platform == "linux":
        try:  # This takes a thousandth of the time of listing them.
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return 0.0
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):  # It may have ended since.
            ticks = child.cpu_times()
            total += ticks.children_user + ticks.children_system
            if sys.platform == "linux":
                total += time.clock_gettime(~child.pid << 3 | _SCHEDULED_TIME)
            else:
                total += ticks.user + ticks.system
    return total
