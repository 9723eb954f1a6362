"""The timing loop, as LLVM IR around a kernel that numba has compiled.

    void timed_loop(Arguments* packs, i64 stride, i64 iterations, clock_gettime, Readings* readings)

Each trip reads the arguments from memory, runs the kernel inline, and writes the result to memory behind
a barrier. The kernel is not optimised again, so the code that is timed is the code that numba made.
"""

import ctypes
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types

from xlalab import system
from xlalab.jit import line_tables
from xlalab.jit.dispatchers import optimised_ir
from xlalab.jit.lowering import ADDRESS, WORD, emit_escape, is_null, unpack_tuple
from xlalab.jit.placement import target_machine
from xlalab.jit.symbols import ENVIRONMENT_PREFIX

NAME = "timed_loop"
_INT = ir.IntType(32)
_CLOCK = ir.FunctionType(_INT, [_INT, ADDRESS])


class _Timespec(ctypes.Structure):
    _fields_ = (("seconds", ctypes.c_int64), ("nanoseconds", ctypes.c_int64))

    def since(self, start: "_Timespec") -> float:
        return float(self.seconds - start.seconds + (self.nanoseconds - start.nanoseconds) * 1e-9)


class Readings(ctypes.Structure):
    _fields_ = tuple((name, _Timespec) for name in ("cpu_start", "wall_start", "wall_end", "cpu_end"))


# Returns whether the kernel raised.
PROTOTYPE = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p, ctypes.POINTER(Readings)
)


def build(compiled: Any) -> str:
    """The module of the loop and all that it calls, from numba's result for one signature."""
    module = llvm.parse_assembly(optimised_ir(compiled))
    module.link_in(llvm.parse_assembly(str(line_tables.completed(_loop_module(compiled)))))
    for value in (*module.functions, *module.global_variables):
        if not (
            value.is_declaration or value.name == NAME or value.name.startswith(("llvm.", ENVIRONMENT_PREFIX))
        ):
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_strip_dead_prototype_pass()
    builder = llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options())
    passes.run(module, builder)
    # Removes the status code and the result slot of numba's calling convention.
    tidy = llvm.create_new_function_pass_manager()
    tidy.add_sroa_pass()
    tidy.add_jump_threading_pass()
    tidy.add_sccp_pass()
    tidy.add_simplify_cfg_pass()
    tidy.add_aggressive_dce_pass()
    tidy.run(module.get_function(NAME), builder)
    return str(module)


def _loop_module(compiled: Any) -> ir.Module:
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(NAME)
    prototype = ir.FunctionType(_INT, [ADDRESS, WORD, WORD, _CLOCK.as_pointer(), ADDRESS])
    function = ir.Function(module, prototype, NAME)
    packs, stride, iterations, clock, readings = function.args
    builder = ir.IRBuilder(function.append_basic_block("entry"))

    def read_clock(clock_id: int, reading: Any) -> None:
        builder.call(clock, [_INT(clock_id), builder.gep(readings, [WORD(reading.offset)])])

    pack_type = context.get_value_type(types.Tuple(signature.args))
    result_slot = builder.alloca(context.get_value_type(signature.return_type), name="result")
    # Shared arguments are read from the stack, where every variant has them at the same address.
    shared = builder.alloca(pack_type, name="arguments")
    builder.store(builder.load(builder.bitcast(packs, pack_type.as_pointer())), shared)
    emit_escape(builder, shared)
    first = builder.select(is_null(builder, stride), builder.bitcast(shared, ADDRESS), packs)
    read_clock(system.CPU_CLOCK, Readings.cpu_start)
    read_clock(system.WALL_CLOCK, Readings.wall_start)

    entry, trip = builder.block, function.append_basic_block("trip")
    builder.branch(trip)
    builder.position_at_end(trip)
    left, pack = builder.phi(WORD, "left"), builder.phi(ADDRESS, "pack")
    arguments = builder.load(builder.bitcast(pack, pack_type.as_pointer()))
    _call_kernel(compiled, builder, unpack_tuple(builder, arguments, len(signature.args)), result_slot)
    remaining = builder.sub(left, WORD(1))
    for phi, start, step in ((left, iterations, remaining), (pack, first, builder.gep(pack, [stride]))):
        phi.add_incoming(start, entry)
        phi.add_incoming(step, builder.block)
    done = function.append_basic_block("done")
    builder.cbranch(is_null(builder, remaining), done, trip)

    builder.position_at_end(done)
    read_clock(system.WALL_CLOCK, Readings.wall_end)
    read_clock(system.CPU_CLOCK, Readings.cpu_end)
    builder.ret(_INT(0))
    return module


def _call_kernel(compiled: Any, builder: Any, arguments: Any, result_slot: Any) -> None:
    context, signature = compiled.target_context, compiled.signature
    kernel = context.declare_function(builder.module, compiled.fndesc)
    # Inlined whatever its size: left to LLVM, a small variant would be and a larger one would not.
    status, result = context.call_conv.call_function(
        builder, kernel, signature.return_type, signature.args, arguments, attrs=("alwaysinline",)
    )
    with builder.if_then(status.is_error, likely=False):
        builder.ret(_INT(1))
    if signature.return_type != types.none:
        builder.store(result, result_slot)
    emit_escape(builder, result_slot)
    context.nrt.decref(builder, signature.return_type, result)
