"""One sample of each variant's memory or compile time."""

import pickle
import sys
import time
from collections.abc import Iterator, Mapping, Sequence

from xlalab.measure.child.activity import Stage, announce, call_once
from xlalab.measure.copies import clone
from xlalab.measure.costs import memory
from xlalab.measure.costs.metrics import METRICS, Cost, record_of
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.timers.interface import blaming
from xlalab.measure.undone import Wait
from xlalab.results.records import Record, Visit


def get_ready(metrics: Sequence[str]) -> None:
    """Compile what sampling needs. Call it before forking, so that it is done only once."""
    if "memory" in metrics:
        memory.get_ready()


def samples(metrics: Sequence[str], timers: Mapping[str, CallTimer], visit: Visit) -> Iterator[Record]:
    """Each sample's `process` is the pass number, so that the samples of one pass are paired when judged."""
    for metric in metrics:
        yield METRICS[metric]
        for name, timer in timers.items():
            announce(Stage.COMPILING, timer.position)
            with blaming(name):
                cost = memory.peak_bytes(timer) if metric == "memory" else _compile_seconds(timer)
            yield record_of(cost, visit.benchmark, name, metric, visit.pass_number)


def _compile_seconds(timer: CallTimer) -> Cost:
    """The first call of a new copy of the variant, less a later call. 0 for code that uses no compiler."""
    call = timer.loop.call
    if isinstance(call.kernel, CppFunction):
        return call.kernel.build.compile_again()
    libraries = Fingerprint(call.kernel).libraries
    wait = getattr(timer.loop, "wait", Wait())
    uses_jax = wait.uses_jax or bool(libraries & {"jax", "jaxlib"})
    if not (uses_jax or "numba" in libraries):
        return 0.0
    try:
        pickled = pickling.dumps_anew(call.kernel)
    except Exception:
        return "not_compiled_anew"
    first, later = clone(call.args), clone(call.args)
    jax_work.wait_for((first, later))
    if uses_jax:
        sys.modules["jax"].clear_caches()
    if wait.fences_jax:
        jax_work.wait_for_all()  # The function that waits for the device has to compile again too.
    start = time.perf_counter()
    function = wait.after(pickle.loads(pickled))  # Declared signatures compile here.
    call_once(function, *first)
    middle = time.perf_counter()
    call_once(function, *later)
    return max(0.0, round((middle - start) - (time.perf_counter() - middle), 4))
