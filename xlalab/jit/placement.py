"""Copies of a module's machine code, with every function at a random address.

Where code lies moves its time by several percent, and within one process that error never averages out.
numba starts each library on a page boundary, so compiling again would not resample it.
"""

import ctypes
import random
import re
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm

from xlalab.jit import line_tables
from xlalab.jit.draw import offset
from xlalab.jit.internals import RuntimeLinker, config, cpu_target
from xlalab.jit.linking import require_symbols

_DEFINITION = re.compile(
    r"^(define .*?\)[^()]*?)(?: align \d+)?((?: personality .*?)?(?: !\w+ !\d+)* \{)$", re.M
)


def target_machine() -> Any:
    """A target machine like numba's own. Each engine takes ownership of one."""
    options = {"opt": config.OPT}
    cpu_target.target_context.codegen()._customize_tm_options(options)
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**options)


def shifted(module_ir: str, rng: random.Random, turn: int = 0) -> str:
    def pad(definition: re.Match[str]) -> str:
        return f"{definition[1]} align 64 prefix [{offset(rng, turn)} x i8] zeroinitializer{definition[2]}"

    return _DEFINITION.sub(pad, module_ir)


class Placement:
    """One copy, in an engine of its own. `symbols` overrides the addresses of external functions."""

    def __init__(self, module_ir: str, rng: random.Random, symbols: Mapping[str, int], turn: int = 0) -> None:
        # Uses LLVM's global context, since the garbage collector could free a private one before the engine.
        module = llvm.parse_assembly(shifted(module_ir, rng, turn))
        require_symbols(module, symbols)
        self._engine = llvm.create_mcjit_compiler(
            module, target_machine(), use_lmm=config.USE_LLVMLITE_MEMORY_MANAGER
        )
        if line_tables.are_on():
            line_tables.keep_objects(self._engine)
        self._slots: list[ctypes.c_void_p] = []
        numba_engine = cpu_target.target_context.codegen()._engine
        for value in (*module.functions, *module.global_variables):
            if value.is_declaration and (
                found := symbols.get(value.name) or self._find(value.name, numba_engine)
            ):
                self._engine.add_global_mapping(value, found)
        self._engine.finalize_object()
        # Through these variables compiled code finds Python objects, to print or to enter object mode.
        for variable in module.global_variables:
            if variable.linkage == llvm.Linkage.common and numba_engine.is_symbol_defined(variable.name):
                engines = (self._engine, numba_engine)
                ours, theirs = (engine.get_global_value_address(variable.name) for engine in engines)
                ctypes.memmove(ours, theirs, ctypes.sizeof(ctypes.c_void_p))

    def address(self, function: str) -> int:
        return int(self._engine.get_function_address(function))

    def _find(self, name: str, numba_engine: Any) -> int | None:
        """The address of what numba compiled elsewhere. The engine finds C functions by itself."""
        if name.startswith(RuntimeLinker.PREFIX):
            # Mutually recursive functions call each other through a slot.
            target = numba_engine.get_function_address(name.removeprefix(RuntimeLinker.PREFIX))
            self._slots.append(ctypes.c_void_p(target))
            return ctypes.addressof(self._slots[-1])
        return numba_engine.get_function_address(name) if numba_engine.is_symbol_defined(name) else None
