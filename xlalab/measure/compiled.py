"""A numba kernel, timed inside compiled code."""

import ctypes
import functools
import inspect
import random
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import llvmlite.binding as llvm
from numba import njit, types
from numba.core.dispatcher import Dispatcher
from numba.core.errors import TypingError

from xlalab import system
from xlalab.measure import driver
from xlalab.measure.experiment import Call
from xlalab.measure.packing import Packs
from xlalab.measure.placement import Placement, target_machine

# Runs a block of iterations and gives its wall and CPU seconds. A list gives each its own arguments.
Timer = Callable[..., tuple[float, float]]

_CACHED_PROGRAMS = 128
_CACHED_PLACEMENTS = 128


def is_compiled(kernel: Any) -> bool:
    return isinstance(kernel, Dispatcher) and not kernel.targetoptions.get("forceobj")


class _Program:
    """The loop around one kernel for one set of argument types, and its placed copies."""

    def __init__(self, kernel: Any, argument_types: tuple[Any, ...]) -> None:
        start = time.perf_counter()
        signature = kernel.typingctx.resolve_function_type(types.Dispatcher(kernel), argument_types, {})
        if signature is None:
            raise TypingError(f"no signature of {kernel.__name__} takes {argument_types}")
        self.compiled = kernel.overloads[signature.args]
        # A kernel that was compiled earlier has its time on record.
        on_record = (self.compiled.metadata or {}).get("timers", {}).get("compiler_lock", 0.0)
        self.compile_seconds = max(time.perf_counter() - start, on_record)
        self.ir = driver.build(self.compiled)
        self.placed = functools.lru_cache(_CACHED_PLACEMENTS)(self._place)
        self.place_seconds = 0.0

    def _place(self, seed: Hashable, symbols: frozenset[tuple[str, int]]) -> Placement:
        start = time.process_time()
        placement = Placement(self.ir, random.Random(repr(seed)), dict(symbols))
        self.place_seconds = self.place_seconds or time.process_time() - start
        return placement


_program = functools.lru_cache(_CACHED_PROGRAMS)(_Program)


@functools.lru_cache(_CACHED_PROGRAMS)
def _spreader(kernel: Any) -> Any:
    """Lets numba itself fill in defaults and gather star arguments."""
    return njit(lambda arguments: kernel(*arguments))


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
        self._program = _program(entry, tuple(map(entry.typeof_pyval, self._as_passed(call.args))))
        self._shared = self._pack([call.args])

    @property
    def ir(self) -> str:
        """The optimised module that is timed: the loop with the kernel inlined, and all that it calls."""
        return self._program.ir

    @property
    def compiled(self) -> Any:
        """numba's result of compiling the kernel."""
        return self._program.compiled

    @property
    def compile_seconds(self) -> float:
        return float(self._program.compile_seconds)

    @property
    def place_seconds(self) -> float:
        """What the first placement cost. It never changes, so a rerun asks for the same copies."""
        return self._program.place_seconds

    def assembly(self) -> str:
        return str(target_machine().emit_assembly(llvm.parse_assembly(self.ir)))

    def place(self, seed: Hashable, symbols: Mapping[str, int] | None = None) -> Timer:
        """The copy of the code that this seed names. `symbols` gives external functions other addresses."""
        placement = self._program.placed(seed, frozenset((symbols or {}).items()))
        loop = driver.PROTOTYPE(placement.address(driver.NAME))
        loop.placement = placement  # type: ignore[attr-defined]
        readings = driver.Readings()
        clock = ctypes.cast(system.clock_function(), ctypes.c_void_p)

        def time_block(
            iterations: int, fresh: Sequence[tuple[Any, ...]] | None = None
        ) -> tuple[float, float]:
            packs = self._pack(fresh) if fresh else self._shared
            if loop(packs.address, packs.stride if fresh else 0, max(1, iterations), clock, readings):
                self.call.kernel(*self.call.args)  # Only a call from Python can raise the kernel's own error.
                raise RuntimeError("the kernel raises on some calls and not on others")
            return readings.wall_end.since(readings.wall_start), readings.cpu_end.since(readings.cpu_start)

        return time_block

    def _as_passed(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return (tuple(arguments),) if self._spread else tuple(arguments)

    def _pack(self, argument_sets: Sequence[tuple[Any, ...]]) -> Packs:
        return Packs(
            self.compiled.signature.args, [self._as_passed(arguments) for arguments in argument_sets]
        )
