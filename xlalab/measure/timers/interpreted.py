"""Any other callable, timed from Python."""

import contextlib
import functools
import itertools
import operator
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from xlalab import system
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call
from xlalab.measure.timers.compiled import Block
from xlalab.measure.worker.activity import ending_at_a_fork

_PROBE_SECONDS = 0.2

Wait = Callable[[Any], Any]


def holds_jax_arrays(value: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and any(isinstance(leaf, jax.Array) for leaf in jax.tree_util.tree_leaves(value))


def waiting_like(sample_result: Any) -> Wait | None:
    """JAX returns before its work is done, so its results are waited for."""
    if not holds_jax_arrays(sample_result):
        return None
    jax = sys.modules["jax"]
    wait: Wait = jax.block_until_ready
    return operator.methodcaller("block_until_ready") if isinstance(sample_result, jax.Array) else wait


def awaited(function: Callable[..., Any], sample_result: Any) -> Callable[..., Any]:
    return _followed_by(function, waiting_like(sample_result))


def _followed_by(function: Callable[..., Any], wait: Wait | None) -> Callable[..., Any]:
    return function if wait is None else lambda *args: wait(function(*args))


class PythonLoop:
    def __init__(self, call: Call, wait: Wait | None) -> None:
        self.call, self.wait = call, wait
        self._function = _followed_by(call.kernel, wait)

    def place(self, seed: Hashable) -> Block:
        """The interpreter's code cannot be moved, so every seed gives the same."""
        return self._time_block

    def dispatch_seconds(self) -> float:
        """What a call of this kind costs when it has no work to do."""
        if self.wait:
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
        function = self._function
        with ending_at_a_fork(fresh or itertools.repeat(self.call.args, iterations)) as argument_sets:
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
    timer = PythonLoop(call, waiting_like(call.kernel(*call.args))).place(0)
    return min(timer(20)[0] for _ in range(5)) / 20
