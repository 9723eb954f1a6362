"""A numba kernel, timed inside compiled code."""

import ctypes
import functools
import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from numba import njit

from xlalab import system
from xlalab.errors import XlalabError
from xlalab.jit import driver
from xlalab.jit.cache.kernels import kept
from xlalab.jit.packing import Packs
from xlalab.jit.program import program_for, types_of
from xlalab.measure.experiment import Call
from xlalab.measure.timers.interface import Block

_CACHED_PROGRAMS = 128


@functools.lru_cache(_CACHED_PROGRAMS)
def _spreader(kernel: Any) -> Any:
    """Lets numba itself fill in defaults and gather star arguments."""
    return kept(njit(lambda arguments: kernel(*arguments)))


class CompiledLoop:
    """A call and its timing loop. The loop and its placements are compiled once for each kernel."""

    def __init__(self, call: Call) -> None:
        self.call = call
        kernel: Any = call.kernel
        parameters = inspect.signature(kernel.py_func).parameters.values()
        self._spread = len(parameters) != len(call.args) or any(
            p.kind == p.VAR_POSITIONAL for p in parameters
        )
        entry = _spreader(kernel) if self._spread else kernel
        self.program = program_for(entry, self._as_passed(call.args))
        if call.more_args and len({types_of(kernel, arguments) for arguments in call.inputs}) > 1:
            raise XlalabError("its inputs differ in type, and one compiled loop cannot take them all")
        self._shared = self._pack(call.inputs)

    @property
    def ir(self) -> str:
        """The optimised module that is timed: the loop with the kernel inlined, and all that it calls."""
        return self.program.ir

    @property
    def compiled(self) -> Any:
        """numba's result of compiling the kernel."""
        return self.program.compiled

    @property
    def compile_seconds(self) -> float:
        return float(self.program.compile_seconds)

    def assembly(self) -> str:
        return self.program.assembly()

    def place(self, seed: Hashable, symbols: Mapping[str, int] | None = None) -> Block:
        """The loop, placed as this seed decides. `symbols` gives external functions other addresses."""
        placement = self.program.placed(seed, frozenset((symbols or {}).items()))
        loop = driver.PROTOTYPE(placement.address(driver.NAME))
        loop.placement = placement  # type: ignore[attr-defined]
        readings = driver.Readings()
        clock = ctypes.cast(system.clock_function(), ctypes.c_void_p)

        def time_block(
            iterations: int, fresh: Sequence[tuple[Any, ...]] | None = None
        ) -> tuple[float, float]:
            packs, calls = self._shared, max(1, iterations) * len(self.call.inputs)
            if fresh:
                packs = self._pack(fresh)
                calls = len(fresh)
            elif self.call.more_args:
                packs.repeat(max(1, iterations))
            if loop(
                packs.address, packs.stride if fresh or self.call.more_args else 0, calls, clock, readings
            ):
                for arguments in self.call.inputs:
                    self.call.kernel(*arguments)  # Only a call from Python can raise the kernel's own error.
                raise RuntimeError("the kernel raises on some calls and not on others")
            return readings.wall_end.since(readings.wall_start), readings.cpu_end.since(readings.cpu_start)

        return time_block

    def _as_passed(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return (tuple(arguments),) if self._spread else tuple(arguments)

    def _pack(self, argument_sets: Sequence[tuple[Any, ...]]) -> Packs:
        return Packs(self.program.argument_types, [self._as_passed(arguments) for arguments in argument_sets])
