"""Every call that depends on the operating system, each with a portable fallback."""

import contextlib
import ctypes
import functools
import hashlib
import io
import os
import platform
import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from multiprocessing import connection
from pathlib import Path
from typing import Any

import psutil

WALL_CLOCK = getattr(time, "CLOCK_MONOTONIC_RAW", 0) if sys.platform == "darwin" else 1
CPU_CLOCK = getattr(time, "CLOCK_PROCESS_CPUTIME_ID", 2)
_PR_SET_PDEATHSIG = 1
_FLOAT_SETTINGS_BYTES = 256  # larger than any platform's fenv_t
_ADDR_NO_RANDOMIZE, _ASK_PERSONALITY = 0x40000, 0xFFFFFFFF
_CPU_FIELD = 36  # of a thread's `stat`, counted from its state
_SPINNING_SECONDS = 200e-6  # An idle thread that still runs after this long is spinning.
_OWN_MEMORY = "/proc/self/smaps_rollup"
_LARGEST_KEPT_BLOCK = 31 << 20  # glibc's threshold goes no higher
_READING_SECONDS = 10e-6  # the most that reading a thread's account should take
_HELPERS_SHARE = 0.05  # of a time, from which other threads count as having worked in it
_LONGEST_GAP = 0.25  # seconds between two readings of a stopwatch
_SAME_KIND_OF_CORE = 0.9  # a core with this share of the highest frequency is no efficiency core
# For cgroup v2 and v1: the mount, and the names of the limit, the usage and the reclaimable cache.
_CGROUPS = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)

_thread = threading.local()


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


def clock_tick(clock: Callable[[], float]) -> float:
    """The smallest step that a clock is seen to take. Its declared resolution can be far finer."""
    steps = []
    for _ in range(3):
        start = clock()
        while (now := clock()) == start:
            pass
        steps.append(now - start)
    return min(steps)


@functools.cache
def _libc() -> Any:
    return ctypes.CDLL(None) if sys.platform == "linux" else None


def fastest_cpus() -> list[int]:
    """The CPUs that we may use, without any efficiency cores. Empty where a process cannot choose."""
    speeds = {
        cpu: int(_text(f"/sys/devices/system/cpu/cpu{cpu}/cpufreq/cpuinfo_max_freq").strip() or 0)
        for cpu in allowed_cpus()
    }
    return [cpu for cpu, speed in speeds.items() if speed >= _SAME_KIND_OF_CORE * max(speeds.values())]


def current_cpu() -> int | None:
    return int(_libc().sched_getcpu()) if _libc() else None


def move_to_another_cpu(cpus: Sequence[int]) -> None:
    """Move the calling thread to another of these CPUs.

    It may use all of its CPUs again at once, since any thread that it starts would inherit the restriction.
    """
    allowed = allowed_cpus()
    if others := allowed.intersection(cpus) - {current_cpu()}:
        confine(0, {random.SystemRandom().choice(list(others))})
        confine(0, allowed)


@contextlib.contextmanager
def threads_apart(pid: int) -> Iterator[None]:
    """Inside the block, a process's spinning threads keep off its main thread's CPU, if they fit elsewhere.

    Two threads that spin for each other on one CPU take a turn of the system's, some milliseconds, a call.
    """
    time.sleep(_SPINNING_SECONDS)
    tasks = {int(task.name): _text(task / "stat") for task in Path(f"/proc/{pid}/task").glob("*")}
    fields = {thread: text.rpartition(")")[2].split() for thread, text in tasks.items() if text}
    main = fields.pop(pid, None)
    running = [thread for thread, own in fields.items() if own[0] == "R"]
    with contextlib.ExitStack() as afterwards:
        with contextlib.suppress(OSError):
            if main and running and len(running) < len(os.sched_getaffinity(pid)):
                own = {int(main[_CPU_FIELD])}
                for thread in (pid, *running):
                    afterwards.callback(confine, thread, allowed := os.sched_getaffinity(thread))
                    confine(thread, own if thread == pid else allowed - own)
        yield


def other_threads_seconds() -> float:
    """The CPU time of all this process's threads but the caller."""
    return time.process_time() - time.thread_time()


def confine(pid: int, cpus: Collection[int]) -> None:
    """Restrict a thread to these CPUs. A `pid` of 0 means the calling thread."""
    if cpus:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(pid, cpus)


def allowed_cpus() -> set[int]:
    """The CPUs that this thread may run on. Empty where the system offers no choice."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()


def queued_seconds(pid: int | str = "self", without: int | None = None) -> float:
    """How long a process's threads have been ready to run and had no CPU. Only Linux says."""
    tasks = (task for task in Path(f"/proc/{pid}/task").glob("*") if task.name != str(without))
    statistics = (_text(task / "schedstat").split() for task in tasks)
    return 1e-9 * sum(int(fields[1]) for fields in statistics if fields)


def other_threads_queued() -> float:
    return queued_seconds(without=threading.get_native_id())


class OwnTime:
    """Takes the machine's part off a time that this thread measures from now on.

    The evidence is the system's account of the thread. Where it keeps none, a time stays as it is.
    """

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._before = _account() if _keeps_account() else None

    def of(self, wall: float) -> float:
        if not self._before:
            return wall
        queued, sleeps, own, total = (now - then for now, then in zip(_account(), self._before, strict=True))
        if total - own > _HELPERS_SHARE * wall + _READING_SECONDS:
            return wall  # Other threads went on while this one waited for a CPU.
        # A thread that never slept was either running, or kept from it by the system or a hypervisor.
        return min(wall, time.perf_counter() - self._start - queued if sleeps else own)


def _account() -> tuple[float, int, float, float]:
    """This thread's seconds in the queue, how often it slept, its CPU time, and that of the whole process."""
    import resource

    if getattr(_thread, "process", None) != os.getpid():
        _thread.process, _thread.statistics = os.getpid(), io.FileIO("/proc/thread-self/schedstat")
    queued = 1e-9 * int(os.pread(_thread.statistics.fileno(), 64, 0).split()[1])
    return (
        queued,
        resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw,
        time.thread_time(),
        time.process_time(),
    )


@functools.cache
def _keeps_account() -> bool:
    """A sandbox may offer the same calls, and count no sleeps or only whole ticks."""
    if not _text("/proc/thread-self/schedstat"):
        return False
    sleeps = _account()[1]
    time.sleep(_READING_SECONDS * 50)
    return _account()[1] > sleeps and clock_tick(time.thread_time) < _READING_SECONDS


def settle_allocator() -> None:
    """Free one large block, after which glibc keeps freed memory for reuse.

    This is for a model of a long-running program. A plain loop may pay a page fault for every 4 KiB.
    """
    bytes(_LARGEST_KEPT_BLOCK)


def release_free_memory() -> None:
    """Give the heap's unused pages back, so that whatever is allocated next gets new ones."""
    if hasattr(_libc(), "malloc_trim"):
        _libc().malloc_trim(0)


@contextlib.contextmanager
def keeping_float_settings() -> Iterator[None]:
    """Restore the thread's rounding mode and its handling of subnormal numbers after the block."""
    saved, library = ctypes.create_string_buffer(_FLOAT_SETTINGS_BYTES), _libc()
    if library and hasattr(library, "fegetenv"):
        library.fegetenv(saved)
    try:
        yield
    finally:
        if library and hasattr(library, "fesetenv"):
            library.fesetenv(saved)


@contextlib.contextmanager
def starting_at_fixed_addresses() -> Iterator[None]:
    """Turn off address randomisation for the programs that this thread starts inside the block.

    Where the system forbids it, as some containers do, they start as usual.
    """
    before = _libc().personality(ctypes.c_ulong(_ASK_PERSONALITY)) if _libc() else -1
    if before >= 0:
        _libc().personality(ctypes.c_ulong(before | _ADDR_NO_RANDOMIZE))
    try:
        yield
    finally:
        if before >= 0:
            _libc().personality(ctypes.c_ulong(before))


def touched_memory() -> int:
    """A count of bytes that grows whenever this process first touches a page, or copies one after a fork."""
    sizes = re.findall(r"^(?:Private_Dirty|Shared_Clean|Private_Clean): +(\d+) kB", _text(_OWN_MEMORY), re.M)
    return 1024 * sum(map(int, sizes))


def loaded_libraries(pid: int) -> dict[Path, bool]:
    """The files whose code a process has mapped, and whether each was deleted since.

    Empty where the system does not say.
    """
    mapped = re.findall(r"^\S+ r-xp \S+ \S+ \S+ +(/.*?)( \(deleted\))?$", _text(f"/proc/{pid}/maps"), re.M)
    return {Path(name): bool(deleted) for name, deleted in mapped}


def shared_for_writing() -> list[Path]:
    """The files and segments that this process has mapped so that a fork's writes would reach them.

    Semaphores hold no data, and numba and progress bars make them unasked.
    """
    mapped = map(Path, re.findall(r"^\S+ .w.s \S+ \S+ \S+ *(.*)$", _text("/proc/self/maps"), re.M))
    return [file for file in mapped if not file.match("/dev/shm/sem.*")]


def writable_memory() -> list[range]:
    """This process's addresses. Empty where the system does not say."""
    spans = re.findall(r"^(\w+)-(\w+) .w", _text("/proc/self/maps"), re.M)
    return [range(int(low, 16), int(high, 16)) for low, high in spans]


def thread_name(thread: int) -> str:
    return _text(f"/proc/self/task/{thread}/comm")


def free_memory() -> int:
    """Bytes that a new allocation could take, within the limits of this process and of any container."""
    return min([psutil.virtual_memory().available, *container_room(Path("/")), *_address_room()])


def _address_room() -> Iterator[int]:
    if limit := re.search(r"^Max address space +(\d+)", _text("/proc/self/limits"), re.M):
        yield int(limit[1]) - psutil.Process().memory_info().vms


def container_room(root: Path) -> Iterator[int]:
    """The free bytes under each memory limit of this process's control group and its ancestors."""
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


def passing_on(handle: int) -> dict[str, Any]:
    """The options of `Popen` with which a child inherits one end of a connection."""
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    return {"pass_fds": [handle]}


def passed_connection(handle: int) -> Any:
    """The child's side of `passing_on`."""
    if sys.platform == "win32":
        return connection.PipeConnection(handle)
    os.set_inheritable(handle, False)
    return connection.Connection(handle)


class Stopwatch:
    """Counts the time for which this process was awake, if it is read several times a second.

    A longer gap means that the machine slept or that we were stopped, and what we wait for with us.
    """

    def __init__(self) -> None:
        self._seconds, self._read_at = 0.0, time.monotonic()

    def seconds(self) -> float:
        before, self._read_at = self._read_at, time.monotonic()
        self._seconds += min(self._read_at - before, _LONGEST_GAP)
        return self._seconds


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
    """End a process that leads a session, with its descendants and any orphans that they left."""
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with contextlib.suppress(psutil.Error):
                process.kill()
    kill_group(pid)


def kill_group(pid: int) -> None:
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exit code {exit_code}"
    if -exit_code == getattr(signal, "SIGKILL", None):
        return "killed, perhaps for lack of memory"
    return (signal.strsignal(-exit_code) or f"signal {-exit_code}").lower()


def cpu_name() -> str:
    model = re.search(r"^model name\s*: (.+)$", _text("/proc/cpuinfo"), re.MULTILINE)
    if model:
        return re.sub(r"\((R|TM)\)", "", model[1])
    import llvmlite.binding as llvm

    # A chip that LLVM does not know must not pass for another that it does not know.
    name = str(llvm.get_host_cpu_name())
    return f"unknown {platform.machine()} processor {short_identity()}" if name in ("", "generic") else name


def identity() -> str:
    return _text("/etc/machine-id").strip() or platform.node()


def short_identity() -> str:
    """Tells two machines of one model apart. It is too short to reveal the host's name."""
    return hashlib.sha256(f"xlalab {identity()}".encode()).hexdigest()[:4]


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
