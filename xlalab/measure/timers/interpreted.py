"""Any other callable, timed from Python."""

import contextlib
import functools
import itertools
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from xlalab import system
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call
from xlalab.measure.timers.compiled import Timer

_PROBE_SECONDS = 0.2


def holds_jax_arrays(value: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and any(isinstance(leaf, jax.Array) for leaf in jax.tree_util.tree_leaves(value))


def awaited(function: Callable[..., Any], sample_result: Any) -> Callable[..., Any]:
    """JAX returns before its work is done, so its results are waited for."""
    if not holds_jax_arrays(sample_result):
        return function
    jax = sys.modules["jax"]
    if isinstance(sample_result, jax.Array):
        return lambda *args: function(*args).block_until_ready()
    return lambda *args: jax.block_until_ready(function(*args))


class PythonLoop:
    def __init__(self, call: Call, sample_result: Any) -> None:
        self.call = call
        self._uses_jax = holds_jax_arrays(sample_result)
        self._function = awaited(call.kernel, sample_result)

    def place(self, seed: Hashable) -> Timer:
        """The interpreter's code cannot be moved, so every seed gives the same."""
        return self._time_block

    def dispatch_seconds(self) -> float:
        """What a call of this kind costs when it has no work to do."""
        if self._uses_jax:
            return _idle_call("jax")
        if not any(isinstance(arg, np.ndarray) for arg in self.call.args):
            return _idle_call("python")
        # A function makes many calls into numpy, and only running it on next to nothing shows what they cost.
        tiny = tuple(
            a[(slice(1),) * a.ndim] if isinstance(a, np.ndarray) else a for a in clone(self.call.args)
        )
        with contextlib.suppress(Exception), system.interrupt_after(_PROBE_SECONDS):
            return _best_of_few(Call(self.call.kernel, tiny))
        return _idle_call("numpy")

    def _time_block(
        self, iterations: int, fresh: Sequence[tuple[Any, ...]] | None = None
    ) -> tuple[float, float]:
        function, argument_sets = self._function, fresh or itertools.repeat(self.call.args, iterations)
        cpu_start, start = time.process_time(), time.perf_counter()
        for arguments in argument_sets:
            function(*arguments)
        return time.perf_counter() - start, time.process_time() - cpu_start


@functools.cache
def _idle_call(kind: str) -> float:
    if kind == "jax":
        jax = sys.modules["jax"]
        call = Call(jax.jit(lambda x: -x), (jax.numpy.zeros(1),))
    else:
        call = Call(np.multiply, (np.zeros(1), 2.0)) if kind == "numpy" else Call(lambda: None)
    return _best_of_few(call)


def _best_of_few(call: Call) -> float:
    timer = PythonLoop(call, call.kernel(*call.args)).place(0)
    return min(timer(20)[0] for _ in range(5)) / 20
