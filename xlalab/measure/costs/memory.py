"""The most memory that one call holds at once, with its result and without its input.

Three counts are taken, and the largest is reported. Python's tracer sees small objects, which come from
Python's own pools. Counting calls of `malloc` and `mmap` sees the buffers of every library, JAX's among them.
The system's count of resident pages sees whatever else is touched, such as a mapped file, but it is coarse.
"""

import contextlib
import re
import statistics
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from xlalab.measure import undone
from xlalab.measure.child.activity import call_once
from xlalab.measure.copies import clone
from xlalab.measure.costs import cpu, elf_patching, heap
from xlalab.measure.costs.metrics import Cost
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.calls import CallTimer, using_threads
from xlalab.results.gc_pause import without_collection

_COUNTS_MALLOC = elf_patching.SUPPORTED and heap.IS_GLIBCS
_TRIES = 3
_NOTHING = 256  # A peak under this many bytes is only the call's frames and boxed numbers, and counts as 0.
_COARSE = 2**20  # bytes by which the count of resident pages may be off
_OWN_POOLS = frozenset({"polars", "pyarrow"})  # They reuse memory that they keep, so no count sees it.


def get_ready() -> None:
    if _COUNTS_MALLOC:
        heap.hooks(heap.MALLOC_FAMILY + heap.MMAP_FAMILY)


@without_collection()
def peak_bytes(timer: CallTimer) -> Cost:
    call = timer.loop.call
    kernel: Any = call.kernel
    function = getattr(timer.loop, "wait", undone.Wait()).after(kernel)
    if _OWN_POOLS & {*Fingerprint(kernel).names, *map(undone.package_of, undone.parts(call.args))}:
        return "memory_in_pool"

    def peak(count: Callable[[Callable[[], Any]], int]) -> int:
        jax_work.wait_for(arguments := clone(call.args) if timer.fresh_input else call.args)
        if isinstance(kernel, CppFunction):  # What Python allocates to call it is not its own.
            return 0 if count is _traced else count(kernel.ready(arguments))
        return count(lambda: call_once(function, *arguments))

    # The median leaves out what only a first call allocates, and what another thread allocates.
    def usual(count: Callable[[Callable[[], Any]], int]) -> float:
        return statistics.median(peak(count) for _ in range(_TRIES))

    with using_threads(call.threads):
        if usual(_works_elsewhere):
            return "memory_elsewhere"
        most = max(usual(_traced), usual(_allocated) if _COUNTS_MALLOC else 0)
        # Pages also hold the allocators' own waste, so they stand only where the exact counts miss the most.
        if (resident := usual(_resident)) > 2 * most + _COARSE:
            most = resident
    return float(most) if most >= _NOTHING else 0.0


def _traced(call: Callable[[], Any]) -> int:
    with contextlib.ExitStack() as stack:
        if not tracemalloc.is_tracing():
            tracemalloc.start()
            stack.callback(tracemalloc.stop)
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        call()
        return tracemalloc.get_traced_memory()[1] - before


def _allocated(call: Callable[[], Any]) -> int:
    malloc, both = heap.hooks(heap.MALLOC_FAMILY), heap.hooks(heap.MALLOC_FAMILY + heap.MMAP_FAMILY)
    # The interpreter maps its pools a mebibyte at a time, and the tracer counts what they hold.
    hooks = {name: both if name and "libpython" not in name else malloc for name in elf_patching.libraries()}
    with heap.counting(hooks) as counts:
        call()
    return counts[heap.PEAK_BYTES]


def _resident(call: Callable[[], Any]) -> int:
    def highest() -> int:
        return 1024 * int(re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())[0])

    try:
        Path("/proc/self/clear_refs").write_text("5")  # The highest count starts again from the present one.
    except OSError:
        return 0
    before = highest()
    call()
    return highest() - before


def _works_elsewhere(call: Callable[[], Any]) -> bool:
    before = cpu.children_seconds()
    call()
    return cpu.children_seconds() > before
