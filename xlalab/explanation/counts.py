"""Counts the work of one call. Runs in the instrumented worker."""

import contextlib
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from xlalab.jit import runtime
from xlalab.jit.decorated import is_compiled
from xlalab.measure.child.activity import announce_running, call_once
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.copies import clone
from xlalab.measure.costs import elf_patching, heap
from xlalab.measure.experiment import Call, Experiment
from xlalab.measure.timers.jax_work import waiting_like
from xlalab.measure.undone import Wait
from xlalab.native.counting import take_counts

TRACED_PEAK = "traced peak bytes"
# numba's runtime allocates through CPython.
_HOOKED = (*heap.MALLOC_FAMILY, "mmap", "munmap", "PyMem_RawMalloc", "PyMem_RawRealloc", "PyMem_RawFree")


@dataclass(frozen=True)
class Counted:
    counts: dict[str, int]
    remark: str = ""  # follows the variant's name


def count_call(call: Call, experiment: Experiment) -> Counted:
    if experiment.fresh_input or not experiment.writes_arguments:
        call = replace(call, args=clone(call.args))  # the next variant must find the input as it was
    if not is_compiled(call.kernel):
        return _count_interpreted(call, experiment)
    count = _compiled_counter(call)
    announce_running()
    first = count()
    counts = first if experiment.fresh_input else count()
    if not elf_patching.SUPPORTED:
        return Counted(counts, "has no allocation counts: they need 64-bit Linux with glibc.")
    if varying := [name for name in counts if counts[name] != first[name]]:
        return Counted(counts, f"differs from call to call in {', '.join(varying)}; this is its second call.")
    return Counted(counts)


@contextlib.contextmanager
def counting_compiled_code() -> Iterator[dict[str, int]]:
    """Count the allocations of numba's runtime and typed containers too."""
    try:
        with heap.counting(dict.fromkeys(runtime.ALLOCATING_LIBRARIES, heap.hooks(_HOOKED))) as counts:
            runtime.reload_allocator()
            yield counts
    finally:
        runtime.reload_allocator()


def _compiled_counter(call: Call) -> Callable[[], dict[str, int]]:
    run = CompiledLoop(call).place(0, heap.hooks(_HOOKED) if elf_patching.SUPPORTED else None)

    def count() -> dict[str, int]:
        take_counts()
        if not elf_patching.SUPPORTED:
            run(1)
            return take_counts()
        with counting_compiled_code() as heap_counts:
            run(1)
        return heap_counts | take_counts()

    return count


def _count_interpreted(call: Call, experiment: Experiment) -> Counted:
    # The first call may import or compile.
    first_arguments = clone(call.args) if experiment.fresh_input else call.args
    function = Wait(waiting_like(call_once(call.kernel, *first_arguments))).after(call.kernel)
    announce_running()
    take_counts()
    tracemalloc.start()
    try:
        call_once(function, *call.args)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return Counted(
        {TRACED_PEAK: peak} | take_counts(),
        "is not a numba kernel, so its allocations cannot be counted. Its traced peak covers Python objects "
        "and numpy arrays, but not what JAX or another library allocates by itself.",
    )
