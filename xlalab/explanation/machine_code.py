"""The code that is timed for one variant, and what is in it. Runs in the worker."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import llvmlite.binding as llvm

from xlalab.errors import XlalabError
from xlalab.explanation.normalise import assembly_functions, assembly_key, cpp_functions, ir_functions
from xlalab.jit.decorated import is_compiled
from xlalab.jit.driver import NAME as TIMED_LOOP
from xlalab.jit.placement import target_machine
from xlalab.jit.symbols import REFERENCE_COUNTING
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.cpp.function import CppFunction, bare_name
from xlalab.measure.experiment import Call, Experiment

CODE_SIZE, COMPILE_TIME = "code size (bytes)", "compile time (s)"

_WIDEST = "widest vector (bits)"
_CALLEE = re.compile(r'\b(?:call|invoke) [^@"\n]*?([@%][-\w.$]+|inttoptr )\(')
_VECTOR = re.compile(r"<(\d+) x (i\d+|half|bfloat|float|double|ptr)>")
_PACKED = re.compile(
    r"^  v?(?:(?:add|sub|mul|div|min|max|sqrt|fn?m\w+)p[sd]|p(?:add|sub|mul|m[ai]|cmp)\w+) ", re.M
)
_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "ptr": 64}
_CLOCK_CALL = re.compile(r"call i32 %v3\(")  # the clock is the loop's fourth parameter


@dataclass(frozen=True)
class MachineCode:
    ir: dict[str, str]  # by function; empty for C++
    assembly: dict[str, str]
    summary: dict[str, float]


def read_code(call: Call, experiment: Experiment) -> MachineCode:
    if isinstance(call.kernel, CppFunction):
        return _read_cpp(call.kernel, assembly_of(call))
    if not is_compiled(call.kernel):
        raise XlalabError("it is not a numba kernel, so it has no machine code of its own")
    loop = CompiledLoop(call)
    ir, assembly = ir_functions(loop.ir), assembly_functions(loop.ir, loop.assembly())
    summary = {
        **count_operations("\n".join(_without_clock(ir.items()))),
        "instructions": sum(text.count("\n  ") for text in assembly.values()),
        CODE_SIZE: _code_size(loop.ir),
        COMPILE_TIME: loop.compile_seconds,
    }
    # The IR may hold a vector that takes several of this processor's registers.
    summary[_WIDEST] = min(summary[_WIDEST], register_bits("\n".join(assembly.values())))
    return MachineCode(ir, assembly, summary)


def assembly_of(call: Call) -> dict[str, str]:
    """By function, for a numba kernel or C++."""
    if isinstance(function := call.kernel, CppFunction):
        return cpp_functions(function.build.assembly, bare_name(function.__name__))
    loop = CompiledLoop(call)
    return assembly_functions(loop.ir, loop.assembly())


def instructions_of(call: Call) -> list[str]:
    """Without their registers and labels."""
    lines = "\n".join(assembly_of(call).values()).splitlines()
    return [assembly_key(line) for line in lines if line.startswith(" ")]


def _read_cpp(function: CppFunction, assembly: dict[str, str]) -> MachineCode:
    text = "\n".join(assembly.values())
    summary = {
        "direct calls": len(re.findall(r"^  (?:callq?|bl) +[^* ]", text, re.M)),
        "indirect calls": len(re.findall(r"^  (?:callq? +\*|blr )", text, re.M)),
        _WIDEST: register_bits(text) if _PACKED.search(text) else 0,
        "instructions": text.count("\n  "),
        COMPILE_TIME: function.build.compile_seconds,
    }
    return MachineCode({}, assembly, summary)


def count_operations(ir: str) -> dict[str, float]:
    """Read from the IR: numba's machine code makes even a direct call through a register."""
    callees = _CALLEE.findall(ir)
    indirect = sum(callee.startswith("%") for callee in callees)
    references = sum(callee.removeprefix("@") in REFERENCE_COUNTING for callee in callees)
    intrinsics = [callee for callee in callees if callee.startswith("@llvm.")]
    widths = (int(lanes) * (_BITS.get(kind) or int(kind[1:])) for lanes, kind in _VECTOR.findall(ir))
    return {
        "direct calls": len(callees) - indirect - references - len(intrinsics),
        "indirect calls": indirect,
        "loads": len(re.findall(r"= load |@llvm\.masked\.(?:load|gather|expandload)", ir)),
        "stores": len(re.findall(r"^  store |@llvm\.masked\.(?:store|scatter|compressstore)", ir, re.M)),
        "block copies and fills": sum(callee.startswith("@llvm.mem") for callee in intrinsics),
        _WIDEST: max(widths, default=0),
        "reference counting calls": references,
    }


def register_bits(assembly: str) -> int:
    return 512 if "%zmm" in assembly else 256 if "%ymm" in assembly else 128


def _without_clock(functions: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The basic blocks, except those that start and stop the clock."""
    for name, text in functions:
        for block in re.split(r"^L\d+:$", text, flags=re.M):
            if not (name == TIMED_LOOP and _CLOCK_CALL.search(block)):
                yield block


def _code_size(ir: str) -> int:
    emitted = target_machine().emit_object(llvm.parse_assembly(ir))
    file = llvm.ObjectFileRef.from_data(emitted)
    return sum(section.size() for section in file.sections() if section.is_text())
