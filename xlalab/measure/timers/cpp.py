"""A C++ function, timed in a loop that was compiled with it."""

from collections.abc import Hashable, Sequence
from typing import Any, cast

from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.experiment import Call
from xlalab.measure.timers.interface import Block


class CppLoop:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.program = cast(CppFunction, call.kernel)

    @property
    def compile_seconds(self) -> float:
        return self.program.build.compile_seconds

    def place(self, seed: Hashable) -> Block:
        binding, inputs = self.program.placed(seed), self.call.inputs
        shared = binding.pack(inputs)

        def time_block(
            iterations: int, fresh: Sequence[tuple[Any, ...]] | None = None
        ) -> tuple[float, float]:
            if fresh:
                return binding.run(binding.pack(fresh), len(fresh), len(fresh))
            return binding.run(shared, len(inputs), max(1, iterations) * len(inputs))

        return time_block
