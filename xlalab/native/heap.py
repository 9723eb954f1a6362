"""Raw memory: the C heap and the stack. Counts are in elements, not bytes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from xlalab.jit import lowering
from xlalab.jit.lowering import call_c
from xlalab.native.pointers import ADDRESS, BYTE, WORD, named_pointer

_STACK_ALIGNMENT = 8


@intrinsic
def allocate(typingctx: Any, target: Any, n: Any) -> Any:
    """`malloc` for n elements of a struct class or numba type."""
    pointer = named_pointer(target)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_c(builder, "malloc", ADDRESS, builder.mul(args[1], WORD(pointer.stride)))

    return pointer(target, types.int64), codegen


@intrinsic
def allocate_zeroed(typingctx: Any, target: Any, n: Any) -> Any:
    pointer = named_pointer(target)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_c(builder, "calloc", ADDRESS, args[1], WORD(pointer.stride))

    return pointer(target, types.int64), codegen


@intrinsic
def free(typingctx: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        call_c(builder, "free", ir.VoidType(), args[0])

    return types.none(pointer), codegen


@intrinsic(prefer_literal=True)
def stack(typingctx: Any, target: Any, n: Any) -> Any:
    """Uninitialised room for a constant number of elements, until the calling function returns."""
    if not isinstance(n, types.IntegerLiteral):
        return None
    pointer = named_pointer(target)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            slot = builder.alloca(ir.ArrayType(BYTE, pointer.stride * n.literal_value))
            slot.align = _STACK_ALIGNMENT
        return builder.bitcast(slot, ADDRESS)

    return pointer(target, n), codegen


@intrinsic
def copy(typingctx: Any, destination: Any, source: Any, n: Any) -> Any:
    """`memcpy` of n elements of the destination's type."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lowering.raw_memcpy(builder, args[0], args[1], args[2], destination.stride)

    return types.none(destination, source, types.int64), codegen


@intrinsic
def zero(typingctx: Any, destination: Any, n: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lowering.memset(builder, args[0], builder.mul(args[1], WORD(destination.stride)), 0)

    return types.none(destination, types.int64), codegen
