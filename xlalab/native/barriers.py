"""Optimisation barriers: empty inline assembly that the compiler must assume does something."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from xlalab.jit.lowering import emit_escape
from xlalab.native.pointers import Pointer


def _spill(builder: Any, value: Any) -> Any:
    # numba's own alloca helper adds a store of zero, which would be timed.
    with builder.goto_entry_block():
        slot = builder.alloca(value.type)
    builder.store(value, slot)
    return slot


@intrinsic
def barrier(typingctx: Any, value: Any) -> Any:
    """Keep a value alive, like Google Benchmark's DoNotOptimize. For a pointer, keep what it points to."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_escape(builder, args[0] if isinstance(value, Pointer) else _spill(builder, args[0]))

    return types.none(value), codegen


@intrinsic
def opaque(typingctx: Any, value: Any) -> Any:
    """The same integer or pointer, of which the compiler now knows nothing. Costs no instruction."""
    value = types.unliteral(value)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.asm(ir.FunctionType(args[0].type, [args[0].type]), "", "=r,0", args, side_effect=True)

    return value(value), codegen


@intrinsic
def clobber(typingctx: Any) -> Any:
    """Make all memory that has escaped count as read and written here."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    return types.none(), codegen
