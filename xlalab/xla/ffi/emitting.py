"""What C++ templates and `catch` do for XLA's handlers: unroll over a signature, and stop exceptions."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from xlalab import native
from xlalab.native.heap import call_c
from xlalab.native.pointers import WORD
from xlalab.xla.ffi.layout import ADDRESS


@dataclass(frozen=True)
class Step:
    """Decodes one operand: `decode(sources[source], diagnostics, *constants)` gives its value or None.

    Constants are integers, strings (which arrive as C strings), numba types, compiled functions and
    tuples of these. The compiler folds them in, so one compiled `decode` serves every position.
    """

    decode: Any
    constants: tuple[Any, ...]
    source: int = 0

    def signature(self, sources: Any, diagnostics: Any) -> Any:
        args = (sources[self.source], diagnostics, *map(_constant_type, self.constants))
        return typeof(self.decode).get_call_type(self.decode.typingctx, args, {})


def _constant_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_constant_type(item) for item in value], type(value))
    return ADDRESS if isinstance(value, str) else typeof(value)


def _constant(context: Any, builder: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        items = [_constant(context, builder, item) for item in value]
        return context.make_tuple(builder, _constant_type(value), items)
    if isinstance(value, str):
        return context.insert_const_string(builder.module, value)
    return context.get_constant_generic(builder, typeof(value), value)


def unrolled(steps: Sequence[Step], *, stop_early: bool) -> Any:
    """A compiled `decode(sources, diagnostics) -> (all decoded, values)` with no loop in it."""

    @intrinsic
    def decode(typingctx: Any, sources: Any, diagnostics: Any) -> Any:
        calls = [step.signature(sources, diagnostics) for step in steps]
        values = types.Tuple([call.return_type.type for call in calls])
        outcome = types.Tuple([types.boolean, values])

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            slots = [
                cgutils.alloca_once(builder, context.get_value_type(value), zfill=True) for value in values
            ]
            all_decoded = cgutils.alloca_once_value(builder, cgutils.true_bit)
            end = builder.append_basic_block("decoded")
            for step, call, slot in zip(steps, calls, slots, strict=True):
                given = [builder.extract_value(args[0], step.source), args[1]]
                given += [_constant(context, builder, value) for value in step.constants]
                result = context.get_function(typeof(step.decode), call)(builder, given)
                optional = context.make_helper(builder, call.return_type, result)
                decoded = cgutils.as_bool_bit(builder, optional.valid)
                builder.store(optional.data, slot)
                builder.store(builder.and_(builder.load(all_decoded), decoded), all_decoded)
                if stop_early:
                    with builder.if_then(builder.not_(decoded), likely=False):
                        builder.branch(end)
            builder.branch(end)
            builder.position_at_end(end)
            gathered = context.make_tuple(builder, values, [builder.load(slot) for slot in slots])
            return context.make_tuple(builder, outcome, [builder.load(all_decoded), gathered])

        return outcome(sources, diagnostics), codegen

    return decode


@intrinsic
def each(typingctx: Any, function: Any, values: Any) -> Any:
    """`tuple(function(value) for value in values)`, unrolled. The values may differ in type."""
    calls = [function.get_call_type(typingctx, (value,), {}) for value in values]
    results = types.Tuple([call.return_type for call in calls])

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = zip(calls, cgutils.unpack_tuple(builder, args[1]), strict=True)
        made = [context.get_function(function, call)(builder, [value]) for call, value in given]
        nothing = context.get_dummy_value()  # an intrinsic may leave this out
        return context.make_tuple(builder, results, [nothing if item is None else item for item in made])

    return results(function, values), codegen


@intrinsic
def same_bytes(typingctx: Any, left: Any, right: Any, n: Any) -> Any:
    """`memcmp(left, right, n) == 0`, which LLVM expands in place when n is a small constant."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.is_null(builder, call_c(builder, "memcmp", ir.IntType(32), *args))

    return types.boolean(left, right, types.int64), codegen


class ColdCall:
    """A Python function that compiled code calls when something is wrong. Its arguments arrive as ints.

    The call takes the GIL. It is marked cold, which moves the branch to it off the straight path.
    """

    def __init__(self, function: Callable[..., int | None]) -> None:
        self.symbol = f"xlalab_ffi_{function.__name__}"
        words = [ctypes.c_int64] * function.__code__.co_argcount
        self._callback = ctypes.CFUNCTYPE(ctypes.c_void_p, *words)(function)
        llvm.add_symbol(self.symbol, ctypes.cast(self._callback, ctypes.c_void_p).value)

    def emit(self, builder: Any, args: Sequence[Any]) -> Any:
        words = [builder.ptrtoint(arg, WORD) if isinstance(arg.type, ir.PointerType) else arg for arg in args]
        call = call_c(builder, self.symbol, cgutils.voidptr_t, *words)
        call.callee.attributes.add("cold")
        return call


def cold(function: Callable[..., int | None]) -> Any:
    """Decorate a function as a `ColdCall` for compiled code, to which it returns a pointer."""
    target = ColdCall(function)

    @intrinsic
    def call(typingctx: Any, *args: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return target.emit(builder, cgutils.unpack_tuple(builder, values[0]))

        widened = [types.int64 if isinstance(arg, types.Integer) else arg for arg in args]
        return ADDRESS(types.StarArgTuple.from_types(widened)), codegen

    return call


def catching(on_exception: Callable[[int, int], int | None]) -> Any:
    """A compiled `call(function, frame)`: `function(frame)`, or else `on_exception(frame, id(error))`.

    numba's own `except` cannot see an exception's message. For a function that cannot raise, nothing is left.
    """
    target = ColdCall(on_exception)

    def emit_handling(context: Any, builder: Any, status: Any, frame: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        context.call_conv.raise_error(builder, python, status)
        kind, error, traceback = parts = [python.alloca_obj() for _ in range(3)]
        python.err_fetch(kind, error, traceback)
        call_c(builder, "PyErr_NormalizeException", ir.VoidType(), *parts)
        result = target.emit(builder, [frame, builder.load(error)])
        for part in parts:
            python.decref(builder.load(part))
        python.gil_release(gil)
        return result

    @intrinsic
    def call(typingctx: Any, function: Any, frame: native.Pointer) -> Any:
        inner = function.get_call_type(typingctx, (frame,), {})

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            compiled = function.dispatcher.overloads[inner.args]
            context.add_linking_libs([compiled.library])
            status, returned = context.call_internal_no_propagate(builder, compiled.fndesc, inner, args[1:])
            result = cgutils.alloca_once_value(builder, returned)
            with builder.if_then(status.is_error, likely=False):
                builder.store(emit_handling(context, builder, status, args[1]), result)
            return builder.load(result)

        return ADDRESS(function, frame), codegen

    return call
