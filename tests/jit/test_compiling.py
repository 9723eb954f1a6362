"""Each private part that takes part in compiling, on the smallest kernel that shows it works."""

import ctypes
import operator
import random

import numba
import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from xlalab import native, system
from xlalab.explanation.counts import counting_compiled_code
from xlalab.jit import dispatchers, driver, lowering, primitives, runtime, symbols, templates
from xlalab.jit.c_functions import CFunction
from xlalab.jit.decorated import is_compiled
from xlalab.jit.packing import Packs
from xlalab.jit.program import program_for

INTEGER = (types.int64,)


def compiled_for(function, *argument_types):
    return dispatchers.result_for(function, dispatchers.signature_for(function, argument_types))


@njit
def refuse_negative(n):
    if n < 0:
        raise ValueError("negative")
    return n


def raised_by(function, *args):
    try:
        function(*args)
    except ValueError as error:
        return str(error)
    return None


def test_the_timing_loop_runs_a_placed_kernel_on_packed_arguments():
    @njit
    def tick(counter):
        counter[0] += 1

    counter = np.zeros(1)
    program = program_for(tick, (counter,))
    packs, placement = Packs(program.argument_types, [(counter,)]), program.placed(0, frozenset())
    clock = ctypes.cast(system.clock_function(), ctypes.c_void_p)
    assert (
        driver.PROTOTYPE(placement.address(driver.NAME))(packs.address, 0, 5, clock, driver.Readings()) == 0
    )
    assert counter[0] == 5
    assert is_compiled(tick) and not is_compiled(numba.jit(tick.py_func, forceobj=True))
    assert 0 < program.compiled.metadata["timers"]["compiler_lock"] <= program.compile_seconds


def test_a_c_function_is_called_by_address():
    function = CFunction(lambda n: n * 3, types.int64(types.int64), "triple_for_test", {})
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(function.address(function))(14) == 42


def test_a_c_function_is_typed_linked_and_has_an_address_in_compiled_code():
    prototype = native.Prototype(types.int64, types.int64)
    successor = native.out_of_line(prototype)(lambda n: n + 1)
    twice = njit(lambda n: native.call_indirect(prototype, native.address_of(successor), successor(n)))
    assert twice(40) == 42


def test_typing_rules_reach_fields_and_operators_and_a_buffer_is_unboxed():
    class Pair(native.Struct):
        _fields_ = (("first", ctypes.c_int64), ("second", ctypes.c_int64))

    pair = Pair(3, 4)
    assert njit(lambda p: (p.second, operator.add(p, 1)))(pair) == (4, ctypes.addressof(pair) + 16)
    conversion = native.Pointer(Pair).can_convert_to(None, native.Pointer(types.uint8))
    assert conversion is templates.SAFE_CONVERSION and conversion.name == "safe"


def test_the_helpers_for_ir_compute():
    @intrinsic
    def total(typingctx, pair):
        def codegen(context, builder, signature, args):
            start, count = lowering.unpack_tuple(builder, args[0])
            slot = lowering.alloca_once_value(builder, start)
            with lowering.for_range(builder, count) as loop:
                builder.store(builder.add(builder.load(slot), loop.index), slot)
            copy, zeroed = (lowering.alloca_once(builder, lowering.WORD, zfill=True) for _ in range(2))
            lowering.raw_memcpy(builder, copy, slot, lowering.WORD(1), 8)
            lowering.memset(builder, slot, lowering.WORD(8), 0)
            size = lowering.call_c(builder, "llabs", lowering.WORD, builder.load(copy))
            empty = builder.and_(lowering.is_null(builder, builder.load(slot)), lowering.true_bit)
            numbers = lowering.pack_array(builder, [size, builder.load(zeroed)])
            return lowering.pack_struct(builder, [numbers, empty])

        return types.Tuple([pair, types.boolean])(pair), codegen

    assert njit(lambda pair: total(pair))((-100, 5)) == ((90, 0), True)


def test_an_array_borrows_memory_and_an_optional_is_unpacked():
    @intrinsic
    def head(typingctx, address, length):
        kind = types.int64[::1]

        def codegen(context, builder, signature, args):
            given, n = lowering.unpack_optional(context, builder, signature.args[1], args[1])
            shape = [builder.select(given, n, lowering.WORD(0))]
            data = builder.inttoptr(args[0], lowering.voidptr_t)
            return lowering.borrowed_array(context, builder, kind, data, shape, [lowering.WORD(8)])

        return kind(address, types.Optional(types.int64)), codegen

    values = np.array([5, 6, 7])
    kernel = njit(lambda address: (head(address, 2)[-1], len(head(address, None))))
    assert kernel(values.ctypes.data) == (6, 0)


def test_a_call_by_address_passes_an_exception_on():
    @intrinsic
    def call(typingctx, n):
        inner = dispatchers.signature_for(refuse_negative, INTEGER)

        def codegen(context, builder, signature, args):
            dispatchers.call_by_address(context, builder, refuse_negative, inner, args)

        return types.none(n), codegen

    kernel = njit(lambda n: call(n))
    assert [raised_by(kernel, n) for n in (1, -1)] == [None, "negative"]


def test_a_catching_call_hands_over_the_exception():
    @intrinsic
    def call(typingctx, function, n):
        inner = dispatchers.signature_in(typingctx, function, INTEGER)

        def codegen(context, builder, signature, args):
            def class_of(error):
                kind = lowering.call_c(builder, "PyObject_Type", error.type, error)
                return builder.ptrtoint(kind, lowering.WORD)

            return dispatchers.call_catching(context, builder, function, inner, args[1:], class_of)

        return types.int64(function, n), codegen

    kernel = njit(lambda n: call(refuse_negative, n))
    assert (kernel(3), kernel(-3)) == (3, id(ValueError))


def test_declared_signatures_are_dropped_and_options_kept():
    freed = dispatchers.for_any_types(njit("int64(int64)", forceinline=True)(lambda x: x + x))
    assert freed(0.25) == 0.5
    assert dispatchers.is_always_inlined(freed) and not dispatchers.is_always_inlined(refuse_negative)
    assert dispatchers.for_any_types(refuse_negative) is refuse_negative


def test_the_ir_has_the_symbols_that_we_look_for():
    compiled = compiled_for(
        njit(lambda a, b, n: a if refuse_negative(n) else b), *[types.int64[::1]] * 2, *INTEGER
    )
    ir = dispatchers.optimised_ir(compiled)
    assert all(f"@{name}" in ir for name in (*symbols.REFERENCE_COUNTING, symbols.ENVIRONMENT_PREFIX))
    scalar = compiled_for(refuse_negative, *INTEGER)
    header = (
        dispatchers.optimised_ir(scalar).partition(f"@{dispatchers.symbol_of(scalar)}(")[2].partition("\n")[0]
    )
    assert header.count("%") == symbols.HIDDEN_PARAMETERS + 1


def test_a_raise_in_a_parallel_loop_is_seen():
    @njit(parallel=True)
    def kernel(n):
        for i in numba.prange(n):
            refuse_negative(i - 1)

    assert dispatchers.raises_in_parallel(compiled_for(kernel, *INTEGER))
    assert not dispatchers.raises_in_parallel(compiled_for(refuse_negative, *INTEGER))


def test_the_primitives_build_a_string_and_count_zeros():
    @njit
    def kernel(code):
        text = primitives.empty_string(primitives.string_kind(code), 1, False)
        primitives.set_code_point(text, 0, types.uint32(code))
        return text, primitives.trailing_zeros(code)

    assert kernel(0x20AC) == ("€", 2)


def test_seeding_gives_compiled_code_the_numbers_of_python_and_numpy():
    draw = njit(lambda: (random.random(), np.random.random()))
    runtime.seed(7)
    assert draw() == (random.Random(7).random(), np.random.RandomState(7).random_sample())


def test_the_runtime_takes_up_another_allocator():
    allocate = njit(lambda: np.empty(1000))
    allocate()
    with counting_compiled_code() as counts:
        allocate()
    assert 8000 <= counts["bytes allocated"] < 8500
