"""The timer of a Call, whether its loop is compiled or interpreted."""

import contextlib
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from xlalab import system
from xlalab.jit.decorated import is_compiled
from xlalab.measure.child.activity import Stage, announce
from xlalab.measure.copies import clone, footprint
from xlalab.measure.costs.cpu import children_seconds
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.experiment import Call
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.cpp import CppLoop
from xlalab.measure.timers.interface import MOST_ITERATIONS, Block, Timing, blaming, our_copy

if TYPE_CHECKING:
    from xlalab.measure.compiled import CompiledLoop

_FRESH_COPIES, _FRESH_BYTES = 64, 2**18
# The most calls in a block when inputs rotate. Each call reads its own arguments, which should stay in the
# caches.
_MOST_ROTATED_CALLS = 2048


class Loop(Protocol):
    call: Call

    def place(self, seed: Hashable, /) -> Block:
        """The timing loop, with its code placed as this seed decides."""


def compiled_loop(call: Call) -> "CompiledLoop | CppLoop | None":
    """The compiled timing loop of a call, or None if only Python can make the call."""
    if is_compiled(call.kernel):
        from xlalab.measure.compiled import CompiledLoop  # Other code never needs numba.

        return CompiledLoop(call)
    return CppLoop(call) if isinstance(call.kernel, CppFunction) else None


@dataclass
class CallTimer:
    """One iteration is a call on each of the call's inputs."""

    name: str
    position: int  # among the experiment's variants
    loop: Loop
    placement: Hashable
    fresh_input: bool
    counts_children: bool = False  # whether "cpu" holds other processes, which are slow to ask

    def __post_init__(self) -> None:
        announce(Stage.COMPILING, self.position)
        self._block = self.loop.place(self.placement)

    def __call__(self, iterations: int, warming: int = 0) -> Timing:
        if warming:
            self(warming)
        call, fresh, start = self.loop.call, None, time.perf_counter()
        whole = system.OwnTime() if self.fresh_input else None
        if self.fresh_input:
            with our_copy():
                jax_work.wait_for(fresh := [clone(arguments) for arguments in call.inputs * iterations])
        announce(Stage.RUNNING, self.position)
        before = children_seconds() if self.counts_children else 0.0
        with blaming(self.name), using_threads(call.threads):
            own = system.OwnTime()
            wall, cpu = self._block(iterations, fresh)
            seconds = {"time": own.of(wall), "cpu": cpu}
        if self.counts_children:
            seconds["cpu"] += max(0.0, children_seconds() - before)
        if whole:
            seconds["gross"] = whole.of(time.perf_counter() - start)
        # A coarse clock can read 0, which has no logarithm.
        return {clock: max(total, 1e-9) / iterations for clock, total in seconds.items()}

    @property
    def most_iterations(self) -> int:
        inputs = self.loop.call.inputs
        if self.fresh_input:
            return max(1, min(_FRESH_COPIES // len(inputs), _FRESH_BYTES // max(1, footprint(inputs))))
        return MOST_ITERATIONS if len(inputs) == 1 else max(1, _MOST_ROTATED_CALLS // len(inputs))


@contextlib.contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Set numba's thread count inside the block. None leaves it as it is."""
    if count is None:
        yield
        return
    import numba

    before = numba.get_num_threads()
    numba.set_num_threads(count)
    try:
        yield
    finally:
        numba.set_num_threads(before)
