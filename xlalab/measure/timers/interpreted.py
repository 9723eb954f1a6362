"""Any other callable, timed from Python."""

import contextlib
import functools
import itertools
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from xlalab import system
from xlalab.measure.child.activity import call_once, ending_at_a_fork
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call
from xlalab.measure.timers.interface import Block
from xlalab.measure.timers.jax_work import waiting_like
from xlalab.measure.timers.written_call import written_calls
from xlalab.measure.undone import Wait

_PROBE_SECONDS = 0.2


class PythonLoop:
    def __init__(self, call: Call, wait: Wait, put_back: Callable[[], None] | None = None) -> None:
        """`put_back` undoes what a call has done to its own data. It is not timed."""
        self.call, self.wait, self._put_back = call, wait, put_back
        self.function = wait.after(call.kernel)
        self._drain = Wait(devices=wait.devices).after(lambda: None)
        is_uniform = all(len(arguments) == len(call.args) for arguments in call.more_args)
        self._calls = written_calls(len(call.args) if is_uniform else None)

    def place(self, seed: Hashable) -> Block:
        """The seed is ignored, since the interpreter's code cannot be moved."""
        return self._time_apart if self._put_back else self._time_block

    def dispatch_seconds(self) -> float:
        """What a call of this kind costs when it has no work to do."""
        if self.wait.uses_jax:
            return idle_call("jax")
        if not any(isinstance(arg, np.ndarray) for arg in self.call.args):
            return idle_call("python")
        # A function may make many calls into numpy. Running it on one-element arrays shows what they cost.
        tiny = tuple(
            a[(slice(1),) * a.ndim] if isinstance(a, np.ndarray) else a for a in clone(self.call.args)
        )
        with contextlib.suppress(Exception), system.interrupt_after(_PROBE_SECONDS):
            return _best_of_few(Call(self.call.kernel, tiny))
        return idle_call("numpy")

    def _time_block(
        self, iterations: int, fresh: Sequence[tuple[Any, ...]] | None = None
    ) -> tuple[float, float]:
        self._drain()  # A device may still be making the input.
        with ending_at_a_fork(fresh or self._repeated(iterations)) as argument_sets:
            cpu_start = time.process_time()
            seconds = self._calls(self.function, argument_sets, time.perf_counter)
            return seconds, time.process_time() - cpu_start

    def _time_apart(self, iterations: int, fresh: Sequence[tuple[Any, ...]]) -> tuple[float, float]:
        assert self._put_back
        calls = []
        for arguments in fresh:
            calls.append(self._time_block(1, [arguments]))
            self._put_back()
        return sum(wall for wall, _ in calls), sum(cpu for _, cpu in calls)

    def _repeated(self, iterations: int) -> Iterable[tuple[Any, ...]]:
        call = self.call
        return call.inputs * iterations if call.more_args else itertools.repeat(call.args, iterations)


@functools.cache
def idle_call(kind: str) -> float:
    if kind == "jax":
        jax = sys.modules["jax"]
        call = Call(jax.jit(lambda x: -x), (jax.numpy.zeros(1),))
    else:
        call = Call(np.multiply, (np.zeros(1), 2.0)) if kind == "numpy" else Call(lambda: None)
    return _best_of_few(call)


def _best_of_few(call: Call) -> float:
    timer = PythonLoop(call, Wait(waiting_like(call_once(call.kernel, *call.args)))).place(0)
    return min(timer(20)[0] for _ in range(5)) / 20
