"""Signs, in a kernel's optimised IR, that the compiler removed its work."""

import dis
import graphlib
import re
from collections.abc import Iterator
from typing import Any

import llvmlite.binding as llvm

from xlalab.jit import dispatchers, symbols

# All that is left of a function that returns a constant or one of its arguments.
_MERE_RETURN = {"store", "ret", "getelementptr", "bitcast", "insertvalue", "extractvalue", "br"}
_BOOKKEEPING = (*symbols.REFERENCE_COUNTING, "llvm.lifetime", "llvm.dbg", "llvm.assume")
_NO_LOOP_INSIDE = re.compile("|".join((*symbols.RUNTIME, r"llvm\.(?!mem)", "Py")))


class KernelCode:
    def __init__(self, compiled: Any) -> None:
        self._module = llvm.parse_assembly(dispatchers.optimised_ir(compiled))
        self._kernel = self._module.get_function(dispatchers.symbol_of(compiled))

    def does_nothing(self) -> bool:
        """True when it computes nothing, and writes only its result."""
        own = {argument.name for argument in list(self._kernel.arguments)[: symbols.HIDDEN_PARAMETERS]}
        for instruction in _instructions(self._kernel):
            operands = list(instruction.operands)
            if instruction.opcode == "call" and operands[-1].name.startswith(_BOOKKEEPING):
                continue
            if instruction.opcode not in _MERE_RETURN or (instruction.opcode == "br" and len(operands) > 1):
                return False
            if instruction.opcode in ("getelementptr", "bitcast") and operands[0].name in own:
                own.add(instruction.name)
            if instruction.opcode == "store" and operands[1].name not in own:
                return False
        return True

    def has_no_loop(self) -> bool:
        """True when it has no loop, and calls nothing that might hold one."""
        callees = (
            list(i.operands)[-1].name for i in _instructions(self._kernel) if i.opcode in ("call", "invoke")
        )
        if not all(_NO_LOOP_INSIDE.match(name) for name in callees):
            return False
        successors = {
            block.name: [o.name for o in list(block.instructions)[-1].operands if str(o.type) == "label"]
            for block in self._kernel.blocks
        }
        try:
            graphlib.TopologicalSorter(successors).prepare()
        except graphlib.CycleError:
            return False
        return True


def source_has_loop(function: Any) -> bool:
    return any("BACKWARD" in instruction.opname for instruction in dis.get_instructions(function))


def _instructions(function: Any) -> Iterator[Any]:
    for block in function.blocks:
        yield from block.instructions
