"""The timer of a Call, whether its loop is compiled or interpreted."""

from collections.abc import Hashable
from dataclasses import dataclass

from xlalab.measure.copies import clone, footprint
from xlalab.measure.timers.compiled import CompiledLoop
from xlalab.measure.timers.interface import Timing, blaming
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.measure.worker.activity import Stage, announce

_FRESH_COPIES, _FRESH_BYTES = 64, 2**18


@dataclass
class CallTimer:
    name: str
    position: int  # among the experiment's variants
    loop: CompiledLoop | PythonLoop
    placement: Hashable
    fresh_input: bool

    def __post_init__(self) -> None:
        announce(Stage.COMPILING, self.position)
        self._block = self.loop.place(self.placement)

    def __call__(self, iterations: int) -> Timing:
        fresh = [clone(self.loop.call.args) for _ in range(iterations)] if self.fresh_input else None
        announce(Stage.RUNNING, self.position)
        with blaming(self.name):
            wall, cpu = self._block(iterations, fresh)
        # A coarse clock can read 0, which has no logarithm.
        return {"time": max(wall, 1e-9) / iterations, "cpu": max(cpu, 1e-9) / iterations}

    @property
    def most_iterations(self) -> int:
        if not self.fresh_input:
            return 2**30
        return max(1, min(_FRESH_COPIES, _FRESH_BYTES // max(1, footprint(self.loop.call.args))))
