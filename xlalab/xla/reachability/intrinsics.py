"""Bit and vector operations that numba lacks, in portable LLVM IR."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from xlalab import native
from xlalab.native.pointers import WORD

LANES = 16
_INDEX = ir.IntType(32)
_CHUNK = ir.VectorType(WORD, 4)  # 256 bits of a row


def _everywhere(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.count)(None))


def _lane_test(predicate: str) -> Any:
    @intrinsic
    def test(typingctx: Any, pointer: Any, value: Any) -> Any:
        """A mask with a bit for each of the 16 signed integers at `pointer` that passes against `value`."""

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = ir.VectorType(context.get_value_type(pointer.target), LANES)
            lanes = builder.load(builder.bitcast(args[0], vector.as_pointer()), align=1)
            passed = builder.icmp_signed(predicate, lanes, _everywhere(builder, vector, args[1]))
            return builder.zext(builder.bitcast(passed, ir.IntType(LANES)), WORD)

        return types.int64(pointer, pointer.target), codegen

    return test


lanes_equal = _lane_test("==")
lanes_at_most = _lane_test("<=")


def _chunk_up_to(builder: Any, last: Any) -> Any:
    """The mask of bit `last` and those below it."""
    above = builder.sub(_CHUNK([63, 127, 191, 255]), _everywhere(builder, _CHUNK, last))
    shift = builder.select(builder.icmp_signed("<", above, _CHUNK(0)), _CHUNK(0), above)
    return builder.select(
        builder.icmp_signed("<", shift, _CHUNK(64)), builder.lshr(_CHUNK(-1), shift), _CHUNK(0)
    )


def _chunk_write(keeps: bool) -> Any:
    @intrinsic
    def write(typingctx: Any, target: Any, source: Any, last: Any) -> Any:
        """Take the bits of the chunk at `source`, up to bit `last`, into that at `target`."""

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
            into, given = (builder.bitcast(pointer, _CHUNK.as_pointer()) for pointer in args[:2])
            bits = builder.and_(builder.load(given, align=8), _chunk_up_to(builder, args[2]))
            builder.store(builder.or_(bits, builder.load(into, align=8)) if keeps else bits, into, align=8)

        return types.none(target, source, types.int64), codegen

    return write


copy_chunk = _chunk_write(keeps=False)
or_chunk = _chunk_write(keeps=True)


@intrinsic
def set_in_chunk(typingctx: Any, target: Any, bit: Any) -> Any:
    """A processor stalls on reading a chunk of which one word was just written, so this writes it whole."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        into = builder.bitcast(args[0], _CHUNK.as_pointer())
        place = builder.sub(_everywhere(builder, _CHUNK, args[1]), _CHUNK([0, 64, 128, 192]))
        within = builder.icmp_unsigned("<", place, _CHUNK(64))
        one = builder.select(within, builder.shl(_CHUNK(1), place), _CHUNK(0))
        builder.store(builder.or_(one, builder.load(into, align=8)), into, align=8)

    return types.none(target, types.int64), codegen


@native.inline
def bits_up_to(number: int) -> int:
    """The mask of a number's bit and those below it, in the word that holds it."""
    return ~(-2 << (number & 63))


@intrinsic
def count_ones(typingctx: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_one(typingctx: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), codegen


@intrinsic
def folded_product(typingctx: Any, a: Any, b: Any) -> Any:
    """The two halves of the unsigned 128-bit product, XORed."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(arg, wide) for arg in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), WORD)

    return types.int64(types.int64, types.int64), codegen
