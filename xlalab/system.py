"""Every call that depends on the operating system, each with a portable fallback."""

import contextlib
import ctypes
import functools
import os
import platform
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

WALL_CLOCK = getattr(time, "CLOCK_MONOTONIC_RAW", 0) if sys.platform == "darwin" else 1
CPU_CLOCK = getattr(time, "CLOCK_PROCESS_CPUTIME_ID", 2)
_PR_SET_PDEATHSIG = 1
# For cgroup v2 and v1: the mount, and the names of the limit, the usage and the reclaimable cache.
_CGROUPS = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


@functools.cache
def clock_function() -> Any:
    """`clock_gettime`, for compiled code to call."""
    if hasattr(time, "clock_gettime"):
        return ctypes.CDLL(None).clock_gettime

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_int64))
    def clock_gettime(clock: int, timespec: Any) -> int:
        now = time.process_time_ns() if clock == CPU_CLOCK else time.perf_counter_ns()
        timespec[0], timespec[1] = divmod(now, 10**9)
        return 0

    return clock_gettime


def clock_name() -> str:
    return time.get_clock_info("perf_counter").implementation


def free_memory() -> int:
    """Bytes that a new allocation could take, within the limits of any container."""
    return min([psutil.virtual_memory().available, *container_room(Path("/"))])


def container_room(root: Path) -> Iterator[int]:
    """The room under each memory limit of this process's control group and its ancestors."""
    try:
        groups = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    for mount, limit, usage, cache in _CGROUPS:
        for group in (Path(path.lstrip("/")) for _, kinds, path in groups if mount in kinds.split(",")):
            for folder in (root / "sys/fs/cgroup" / mount / part for part in (group, *group.parents)):
                # A group with no limit has no file, or the word "max" in it.
                with contextlib.suppress(OSError, ValueError):
                    stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                    used = int((folder / usage).read_text()) - int(stats.get(cache, 0))
                    yield max(0, int((folder / limit).read_text()) - used)


def die_with_parent(parent: int) -> None:
    """End this process when its parent ends, however that happens."""
    if sys.platform == "linux":
        # The kernel does it, so that it works even while an endless loop holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)
        return

    def watch() -> None:
        with contextlib.suppress(psutil.Error):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def interrupt_after(seconds: float) -> Iterator[None]:
    """Raise TimeoutError in the main thread's Python code once the time is up."""
    if not hasattr(signal, "setitimer"):
        yield
        return

    def interrupt(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def kill_tree(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with contextlib.suppress(psutil.Error):
                process.kill()


def cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exit code {exit_code}"
    if -exit_code == getattr(signal, "SIGKILL", None):
        return "killed, perhaps for lack of memory"
    return (signal.strsignal(-exit_code) or f"signal {-exit_code}").lower()


def cpu_name() -> str:
    model = re.search(r"^model name\s*: (.+)$", _text("/proc/cpuinfo"), re.MULTILINE)
    return re.sub(r"\((R|TM)\)", "", model[1]) if model else platform.processor() or "unknown CPU"


def identity() -> str:
    return _text("/etc/machine-id").strip() or platform.node()


def data_caches() -> dict[str, int]:
    sizes = {}
    for cache in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*")):
        level, kind, size = (_text(cache / name).strip() for name in ("level", "type", "size"))
        if kind != "Instruction" and re.fullmatch(r"\d+K", size):
            sizes[f"cache_l{level}"] = int(size[:-1]) * 1024
    return sizes


def _text(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""
