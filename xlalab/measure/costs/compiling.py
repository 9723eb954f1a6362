"""How long a variant takes to compile: the first call of a new copy of it, less a later call."""

import pickle
import sys
import time

from xlalab.measure.child.activity import call_once
from xlalab.measure.copies import clone
from xlalab.measure.costs.metrics import Cost
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.undone import Wait


def compile_seconds(timer: CallTimer) -> Cost:
    """0 for code that uses no compiler."""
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
