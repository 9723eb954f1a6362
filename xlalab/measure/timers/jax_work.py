"""JAX returns before its work is done, and converts numpy input at every call. Neither may bend a time."""

import contextlib
import functools
import operator
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import psutil

from xlalab.measure.child.activity import call_once
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call

Wait = Callable[[Any], Any]

_MOST_TRIES, _TRYING_SECONDS = 40, 0.01
# On a busy machine the caller can lose its CPU for long enough that the work ends unseen.
_FEWEST_TRIES, _MOST_SECONDS = 8, 0.2
_TIMED_TRIES, _CLEARLY_SLOWER = 6, 1.15


def arrays_in(value: Any) -> list[Any]:
    """The JAX arrays among the leaves of a pytree."""
    jax = sys.modules.get("jax")
    return [leaf for leaf in jax.tree_util.tree_leaves(value) if isinstance(leaf, jax.Array)] if jax else []


def is_array(value: Any) -> bool:
    return isinstance(value, jax.Array) if (jax := sys.modules.get("jax")) else False


def may_be_running() -> bool:
    """JAX starts threads when it is first used. Starting it ourselves would rule out forks."""
    return "jax" in sys.modules and psutil.Process().num_threads() > 1


def waiting_like(sample_result: Any) -> Wait | None:
    """The cheapest way to wait for results like this one."""
    if not arrays_in(sample_result):
        return None
    jax = sys.modules["jax"]
    wait: Wait = jax.block_until_ready
    return operator.methodcaller("block_until_ready") if isinstance(sample_result, jax.Array) else wait


def wait_for(value: Any) -> None:
    for array in arrays_in(value):
        array.block_until_ready()


@functools.cache
def _fences() -> list[Callable[[], Any]]:
    jax = sys.modules["jax"]
    negate = jax.jit(operator.neg)
    fences = [functools.partial(negate, jax.device_put(np.float32(0), d)) for d in jax.local_devices()]
    wait_for([fence() for fence in fences])
    return list(fences)


def wait_for_all() -> None:
    """A device runs its work in order, so one more small operation on it ends after all the rest."""
    for fence in _fences():
        fence().block_until_ready()


def leaves_work_behind(call: Call, wait: Wait | None) -> bool:
    """Whether JAX is still at work after the result was waited for, as when it lies in some other object."""
    wait_for_all()
    wait_for(arguments := clone(call.args))
    start = time.perf_counter()
    for tries in range(1, _MOST_TRIES + 1):
        result = call_once(call.kernel, *arguments)
        if wait:
            wait(result)
        # An idle device does so small an operation at once, and a busy one queues it.
        if not all(fence().is_ready() for fence in _fences()):
            return True
        if time.perf_counter() - start > (_MOST_SECONDS if tries < _FEWEST_TRIES else _TRYING_SECONDS):
            break
        wait_for(arguments := clone(call.args))
    return False


def sends_numpy_input(call: Call) -> bool:
    """Whether it hands its numpy arrays to JAX and does more than that, and can as well be given JAX's."""
    if not (jax := sys.modules.get("jax")) or not _numpy_arrays(call.args):
        return False
    try:
        with jax.transfer_guard_host_to_device("disallow_explicit"):
            call_once(call.kernel, *clone(call.args))
    except Exception as error:
        if "host-to-device" not in str(error):
            return False
        with contextlib.suppress(Exception):  # It may need what only a numpy array can do.
            given = converted(call).args
            places = {array.unsafe_buffer_pointer() for array in arrays_in(given)}
            results = arrays_in(call_once(call.kernel, *given))
            donated = any(array.is_deleted() for array in arrays_in(given))
            works = donated or not results or any(r.unsafe_buffer_pointer() not in places for r in results)
            return works and (isinstance(call.kernel, jax.stages.Wrapped) or not _slower_when_converted(call))
    return False


def _slower_when_converted(call: Call) -> bool:
    """As when it first works on the host, where each `x[i]` would become an operation of JAX."""

    def seconds(arguments: tuple[Any, ...]) -> float:
        wait_for(arguments := clone(arguments))
        start = time.perf_counter()
        call_once(call.kernel, *arguments)
        wait_for_all()
        return time.perf_counter() - start

    as_given, on_device = [], []
    for _ in range(_TIMED_TRIES):
        as_given.append(seconds(call.args))
        on_device.append(seconds(converted(call).args))
        if len(as_given) > 1 and min(on_device) < min(as_given):
            return False
    return min(on_device) > _CLEARLY_SLOWER * min(as_given)


def converted(call: Call) -> Call:
    """The call on JAX arrays in place of numpy's."""
    jax = sys.modules["jax"]
    inputs = jax.tree_util.tree_map(lambda x: jax.numpy.array(x) if _is_numpy(x) else x, call.inputs)
    wait_for(inputs)
    return replace(call, args=inputs[0], more_args=inputs[1:])


def narrowing(arguments: Any) -> str:
    """What JAX's 32-bit default does to these arguments, such as "float64 becomes float32"."""
    canonical = sys.modules["jax"].dtypes.canonicalize_dtype
    dtypes = dict.fromkeys(array.dtype for array in _numpy_arrays(arguments))
    return " and ".join(f"{d} becomes {canonical(d)}" for d in dtypes if canonical(d) != d)


def _numpy_arrays(value: Any) -> list[np.ndarray]:
    return list(filter(_is_numpy, sys.modules["jax"].tree_util.tree_leaves(value)))


def _is_numpy(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biufc"
