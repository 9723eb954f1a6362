"""Work that a call leaves undone is no gain.

Work that is queued on a device is awaited, and so timed. Where reading the result would still do the work,
the variant gets no verdict. The result's type may say so. Otherwise a reading is timed.
"""

import contextlib
import dataclasses
import functools
import inspect
import io
import itertools
import multiprocessing.process
import statistics
import subprocess
import sys
import threading
import time
import types
from collections import deque
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np

from xlalab import system
from xlalab.measure.child.activity import call_once, in_caller
from xlalab.measure.copies import clone
from xlalab.measure.costs.cpu import thread_seconds, wants_a_core
from xlalab.measure.experiment import Call
from xlalab.measure.shipping.origins import is_installed
from xlalab.measure.timers import jax_work

Fence = Callable[[], Any]  # returns when a device has done all its work
Device = tuple[str, int | None]  # the module that drives it, and its number or None for the current one

_JAX: Device = ("jax", None)
_DRIVERS = ("torch.cuda", "torch.mps", "torch.xpu", "cupy", "numba.cuda")
_MOST_PARTS, _MOST_ITEMS = 500, 32  # of a result, and of each container in it
_MOST_READ = 100_000  # items of an iterable, which may have no end
_TRIES = 3
_NOTICEABLE, _SHARE = 10e-6, 0.25  # seconds, and of the call's time
_WATCH_SECONDS, _LONGEST_WATCH, _LONG_CALL = 0.002, 0.5, 0.1
_SLOWEST_FAULT = 2e-6  # seconds
_PAGE, _LEAST_FRESH = 4096, 2**17  # bytes; the allocator reuses smaller blocks, whose pages are touched

# By package, the classes that only describe or promise a result.
_PLANS = {
    "concurrent": {"Future"},
    "duckdb": {"DuckDBPyRelation"},
    "ibis": {"Expr"},
    "multiprocessing": {"ApplyResult"},
    "narwhals": {"LazyFrame"},
    "pandas": {"BaseGroupBy", "BaseWindow"},
    "polars": {"LazyFrame", "LazyGroupBy", "GroupBy", "Expr"},
    "pyarrow": {"Dataset", "Scanner", "RecordBatchReader"},
    "pyspark": {"DataFrame", "RDD"},
    "ray": {"ObjectRef", "Dataset"},
    "xarray": {"GroupBy", "Rolling"},
}
# What else these return is complete, however long it takes to convert. JAX's arrays are awaited.
_EAGER = {
    "builtins",
    "collections",
    "jax",
    "jaxlib",
    "numba",
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "scipy",
}


def parts(value: Any) -> list[Any]:
    """The value, and what it holds in containers and in objects of the user's own classes."""
    found, seen = [value], {id(value)}
    for part in found:
        for inner in itertools.islice(_inside(part), _MOST_ITEMS):
            if id(inner) not in seen and len(found) < _MOST_PARTS:
                seen.add(id(inner))
                found.append(inner)
    return found


def _inside(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return dict.values(value)
    if isinstance(value, tuple | list | set | frozenset | deque):
        return value
    if isinstance(value, type) or callable(value):
        return ()
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if isinstance(value, types.SimpleNamespace):
        return vars(value).values()
    if is_installed(type(value).__module__):
        return ()
    # An object may keep an iterator for its own use, such as a counter.
    return [each for each in getattr(value, "__dict__", {}).values() if not isinstance(each, Iterator)]


def package_of(value: Any) -> str:
    return _package(type(value))


def _package(kind: type) -> str:
    return str(kind.__module__).partition(".")[0].lstrip("_")


def unevaluated(result: Any, arguments: Any) -> str | None:
    """The name of the type that shows the result's work is yet to be done. An input may be passed on."""
    given = {id(part) for part in parts(arguments)}
    return next((_name(part) for part in parts(result) if id(part) not in given and _is_lazy(part)), None)


def _name(value: Any) -> str:
    package, name = package_of(value), type(value).__name__
    return name if package == "builtins" or not is_installed(type(value).__module__) else f"{package} {name}"


def _is_lazy(value: Any) -> bool:
    if inspect.isawaitable(value) or isinstance(value, AsyncIterable):
        return True
    if any(kind.__name__ in _PLANS.get(_package(kind), ()) for kind in type(value).__mro__):
        return True
    if isinstance(value, threading.Thread | multiprocessing.process.BaseProcess):
        return value.is_alive()
    if isinstance(value, subprocess.Popen):
        return value.returncode is None
    if hasattr(type(value), "__dask_graph__"):
        return value.__dask_graph__() is not None
    if not isinstance(value, Iterator) or isinstance(value, io.IOBase):
        return False
    # Another library's iterator may be only a receipt, as a database's cursor is after an insert.
    return package_of(value) in ("builtins", "itertools") or any(True for _ in value)


@dataclasses.dataclass(frozen=True)
class Wait:
    """What each call is followed by, inside the timing. It holds only names, so a guest can be sent it."""

    for_result: Callable[[Any], Any] | None = None  # JAX's arrays can be awaited themselves
    devices: tuple[Device, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.for_result or self.devices)

    @property
    def fences_jax(self) -> bool:
        return _JAX in self.devices

    @property
    def uses_jax(self) -> bool:
        return bool(self.for_result) or self.fences_jax

    def fencing_jax(self) -> "Wait":
        return self if self.fences_jax else Wait(None, (*self.devices, _JAX))

    def after(self, function: Callable[..., Any]) -> Callable[..., Any]:
        for_result, fences = self.for_result, [fence for fence in map(_fence, self.devices) if fence]
        awaited = (lambda *args: for_result(function(*args))) if for_result else function

        def fenced(*args: Any) -> Any:
            result = awaited(*args)
            for fence in fences:
                fence()
            return result

        return fenced if fences else awaited


def wait_for(call: Call, sample: Any) -> Wait:
    """How to await the work of a user's call, of which `sample` is a result."""
    wait = Wait(jax_work.waiting_like(sample), _devices_of(call))
    is_behind = jax_work.may_be_running() and jax_work.leaves_work_behind(call, wait.for_result)
    return wait.fencing_jax() if is_behind else wait


def _devices_of(call: Call) -> tuple[Device, ...]:
    """The devices of torch, cupy and numba.cuda that hold a call's arrays, or that it keeps busy."""
    if not (current := _current_devices()):
        return ()
    arguments = clone(call.args)
    held = {
        device
        for part in parts((call_once(call.kernel, *arguments), arguments))
        if (device := _device_of(part))
    }
    # The arrays may lie on several devices, and be worked on by a library other than their own.
    named = {device for device in held if _fence(device)}
    unnamed = [device for device in current if device[0] not in dict(named)]
    return (*sorted(named, key=str), *(each for each in unnamed if held - named or _keeps_busy(call, each)))


def _current_devices() -> list[Device]:
    return [(name, None) for name in _DRIVERS if _fence((name, None))]


def _device_of(value: Any) -> Device | None:
    if package_of(value) in _EAGER - {"numba"} or isinstance(value, type):
        return None
    for kind in ("cuda", "xpu", "mps"):
        if getattr(value, f"is_{kind}", None) is True:
            return f"torch.{kind}", getattr(getattr(value, "device", None), "index", None)
    if not hasattr(value, "__cuda_array_interface__"):
        return None
    return ("cupy", value.device.id) if package_of(value) == "cupy" else ("some library", None)


def _fence(device: Device) -> Fence | None:
    """None unless the library is loaded and has that device."""
    name, number = device
    chosen = () if number is None else (number,)
    try:
        match name.split("."):
            case ["torch", "mps"] if sys.modules["torch"].backends.mps.is_available():
                fence: Fence = sys.modules["torch"].mps.synchronize
            case ["torch", "cuda" | "xpu" as kind] if getattr(sys.modules["torch"], kind).is_initialized():
                fence = functools.partial(getattr(sys.modules["torch"], kind).synchronize, *chosen)
            case ["jax"] if "jax" in sys.modules:
                return jax_work.wait_for_all
            case ["cupy"]:
                fence = sys.modules["cupy"].cuda.Device(*chosen).synchronize
            case ["numba", "cuda"]:
                fence = sys.modules["numba.cuda"].synchronize
            case _:
                return None
        fence()
    except Exception:  # Each library has its own error for a missing device.
        return None
    return fence


def _keeps_busy(call: Call, device: Device) -> bool:
    wait, busy, idle = Wait(devices=(device,)).after(lambda: None), [], []
    for _ in range(_TRIES):
        arguments = clone(call.args)
        wait()
        idle.append(_seconds(wait))
        call_once(call.kernel, *arguments)
        busy.append(_seconds(wait))
    return statistics.median(busy) > 2 * statistics.median(idle) + _NOTICEABLE / 2


def left_to_reader(function: Callable[..., Any], arguments: tuple[Any, ...], sample: Any) -> float | None:
    """The seconds of work that are done only as a result is read, if that is a large part of the whole.

    `function` awaits what can be awaited, and `sample` is one of its results.
    """
    if not any(map(_may_be_lazy, parts(sample))):
        return None
    awaits_devices = bool(_current_devices())  # If so, reading one of their arrays only copies it.
    found = []
    for _ in range(_TRIES):
        copy = clone(arguments)
        start = time.perf_counter()
        result = call_once(function, *copy)
        call_seconds = time.perf_counter() - start
        # The first reading must follow at once, or a device would have time to catch up.
        first = [
            (part, *_read(part))
            for part in parts(result)
            if _may_be_lazy(part) and not (awaits_devices and _device_of(part))
        ]
        given = {id(part) for part in parts(copy)}
        work = sum(_work_in(*reading, call_seconds) for reading in first if id(reading[0]) not in given)
        if work < _NOTICEABLE + _SHARE * call_seconds:
            return None
        found.append(work)
    return min(found)


def _may_be_lazy(value: Any) -> bool:
    kind = type(value)
    readable = hasattr(kind, "__array__") or hasattr(kind, "__iter__")
    is_plain = isinstance(value, np.ndarray | tuple | list | dict | set | frozenset | str | bytes | io.IOBase)
    return readable and not is_plain and _package(kind) not in _EAGER


def _read(value: Any) -> tuple[float, Any]:
    content: Any = []
    start = time.perf_counter()
    with contextlib.suppress(Exception):  # It may refuse to be read this way.
        if hasattr(type(value), "__array__"):
            content = np.asarray(value)
        else:
            content = list(
                itertools.islice(value.values() if isinstance(value, Mapping) else value, _MOST_READ)
            )
    return time.perf_counter() - start, content


def _work_in(value: Any, first: float, content: Any, call_seconds: float) -> float:
    """Either the first reading does work that a later one does not, or each far outlasts the call."""
    later = _read(value)[0]
    if first > 3 * later:
        return first - later
    is_container = isinstance(value, Sized) and isinstance(content, list)  # It is slow to walk, and complete.
    return later if not is_container and later > 2 * call_seconds else 0.0


def left_to_threads(function: Callable[..., Any], arguments: tuple[Any, ...], first_seconds: float) -> bool:
    """Whether each call sets a Python thread to work that outlasts it. One call has just been made."""
    if sys.platform != "linux" or in_caller():  # The user's own process has threads of its own.
        return False
    if first_seconds > _LONG_CALL and threading.active_count() == 1:
        return False
    for _ in range(_TRIES):
        call_once(function, *clone(arguments))
        if not _threads_are_working():
            return False
    return True


def _threads_are_working() -> bool:
    """Native threads do not count by themselves, since those of BLAS and OpenMP spin when they are idle."""
    ids = [each.native_id for each in threading.enumerate() if each is not threading.current_thread()]
    before = {each: seconds for each in ids if each and (seconds := thread_seconds(each)) is not None}
    if not before:
        return False
    all_before, deadline = system.other_threads_seconds(), time.monotonic() + _LONGEST_WATCH
    while True:
        time.sleep(_WATCH_SECONDS)
        moved = any(thread_seconds(each) != seconds for each, seconds in before.items())
        if moved and system.other_threads_seconds() - all_before > _WATCH_SECONDS / 10:
            return True
        # On a busy machine a thread with work to do may not have had a core yet.
        if not any(map(wants_a_core, before)) or time.monotonic() > deadline:
            return False


def first_write_seconds(
    function: Callable[..., Any], arguments: tuple[Any, ...], sample: Any
) -> float | None:
    """What the first write to a result costs more than a later one, where that exceeds the call's own time.

    A new array may be only reserved, as `np.zeros` leaves it. The system finds each page when it is written.
    """
    if not (size := sum(each.nbytes for each in _buffers(sample))):
        return None
    found = []
    for _ in range(_TRIES):
        copy = clone(arguments)
        start = time.perf_counter()
        buffers = _buffers(call_once(function, *copy))
        if (call_seconds := time.perf_counter() - start) > size / _PAGE * _SLOWEST_FAULT:
            return None
        # What a second call returns too is not new, and is not ours to write to.
        old = _buffers((call_once(function, *copy), copy))
        new = [each for each in buffers if not any(np.may_share_memory(each, other) for other in old)]
        pages = [each.ravel("K").view(np.uint8)[::_PAGE] for each in new]
        first, later = (sum(_seconds(functools.partial(p.__ior__, 0)) for p in pages) for _ in range(2))
        if first - 2 * later < call_seconds + _NOTICEABLE:
            return None
        found.append(first - later)
    return min(found)


def _buffers(value: Any) -> list[np.ndarray]:
    """The large blocks of numpy's or numba's own memory that the arrays in a value lie in."""
    found = {}
    for part in parts(value):
        while isinstance(part, np.ndarray) and isinstance(part.base, np.ndarray):
            part = part.base
        if type(part) is not np.ndarray or part.nbytes < _LEAST_FRESH or part.dtype.hasobject:
            continue
        if part.flags.writeable and (part.base is None or type(part.base).__name__ == "_MemInfo"):
            found[id(part)] = part
    return list(found.values())


def _seconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
