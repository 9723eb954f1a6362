"""A module, its computations and their instructions. Each is equal only to itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from xlalab.errors import InputError
from xlalab.xla.shapes import Shape


class ReadOnly(Mapping[str, Any]):
    """A mapping that instructions can share. Unlike a MappingProxyType, it can be copied and pickled."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(eq=False, repr=False, slots=True)
class Instruction:
    name: str  # without %
    opcode: str  # as printed: "get-tuple-element"
    shape: Shape
    operands: tuple["Instruction", ...] = ()
    control_predecessors: tuple["Instruction", ...] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)  # raw text, quotes and braces included
    literal: str | None = None  # the raw text of a constant
    parameter_number: int | None = None
    called: Mapping[str, tuple["Computation", ...]] = field(default_factory=dict)  # by attribute name

    def __repr__(self) -> str:
        return f"<instruction {self.name}: {self.opcode}>"

    @property
    def inputs(self) -> tuple["Instruction", ...]:
        """What must run first, in the order that XLA visits it: control predecessors, then operands."""
        return (*self.control_predecessors, *self.operands)


@dataclass(eq=False, repr=False)
class Computation:
    name: str
    instructions: tuple[Instruction, ...]  # in the order of the text
    root: Instruction
    parameters: tuple[Instruction, ...] = ()  # by parameter number

    def __repr__(self) -> str:
        return f"<computation {self.name}: {len(self.instructions):,} instructions>"

    def instruction(self, name: str) -> Instruction:
        """The instruction of this name, by a linear search."""
        for instruction in self.instructions:
            if instruction.name == name:
                return instruction
        raise InputError(f"computation {self.name} has no instruction {name!r}")


@dataclass(eq=False, repr=False)
class Module:
    name: str
    computations: tuple[Computation, ...]  # in the order of the text, the entry included
    entry: Computation
    attributes: Mapping[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<module {self.name}: {len(self.computations):,} computations, entry {self.entry.name}>"

    def computation(self, name: str) -> Computation:
        """The computation of this name, by a linear search."""
        for computation in self.computations:
            if computation.name == name:
                return computation
        raise InputError(f"module {self.name} has no computation {name!r}")
