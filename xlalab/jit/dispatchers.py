"""Functions decorated with `njit`: their options, what they compile to, and calls to them from IR."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import njit, typeof, types

from xlalab.jit import lowering, symbols
from xlalab.jit.cache.kernels import SAVED_IR


def for_any_types(function: Any) -> Any:
    """The function, or a copy of it without the signatures that it declares."""
    if function._can_compile:
        return function
    options = {name: value for name, value in function.targetoptions.items() if name != "nopython"}
    return njit(function.py_func, locals=function.locals, **options)


def is_always_inlined(function: Any) -> bool:
    return bool(function.targetoptions.get("forceinline"))


def signature_for(function: Any, argument_types: tuple[Any, ...]) -> Any:
    """The signature that a call with these types has. Compiles it if need be."""
    return signature_in(function.typingctx, typeof(function), argument_types)


def signature_in(typingctx: Any, function_type: Any, argument_types: tuple[Any, ...]) -> Any:
    """Like `signature_for`, in an intrinsic, which is given only the function's type."""
    return function_type.get_call_type(typingctx, argument_types, {})


def result_for(function: Any, signature: Any) -> Any:
    """numba's result of compiling that signature."""
    return function.overloads[signature.args]


def optimised_ir(compiled: Any) -> str:
    return str((compiled.metadata or {}).get(SAVED_IR) or compiled.library.get_llvm_str())


def symbol_of(compiled: Any) -> str:
    """The function's name in that IR."""
    return str(compiled.fndesc.llvm_func_name)


def raises_in_parallel(compiled: Any) -> bool:
    loops = re.findall(
        rf"^define [^\n]*@\W?{symbols.PARALLEL_LOOP}.*?^}}", optimised_ir(compiled), re.M | re.S
    )
    return any(f"@{symbols.RAISE}" in loop for loop in loops)


def call_by_address(context: Any, builder: Any, function: Any, signature: Any, values: Sequence[Any]) -> None:
    """Emit a call that does not link the callee in. Its result is dropped, and an exception passed on."""
    compiled = result_for(function, signature)
    address = compiled.library.get_pointer_to_function(symbol_of(compiled))
    prototype = context.call_conv.get_function_type(signature.return_type, signature.args)
    target = builder.inttoptr(context.get_constant(types.uintp, address), prototype.as_pointer())
    status, _ = context.call_conv.call_function(
        builder, target, signature.return_type, signature.args, values
    )
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)


def call_catching(
    context: Any,
    builder: Any,
    function_type: Any,
    signature: Any,
    values: Sequence[Any],
    handle: Callable[[Any], Any],
) -> Any:
    """Emit a call. If it raises, the result is what `handle(exception object)` emits, with the GIL held."""
    compiled = result_for(function_type.dispatcher, signature)
    context.add_linking_libs([compiled.library])
    status, returned = context.call_internal_no_propagate(builder, compiled.fndesc, signature, values)
    result = lowering.alloca_once_value(builder, returned)
    with builder.if_then(status.is_error, likely=False):
        builder.store(_handled(context, builder, status, handle), result)
    return builder.load(result)


def _handled(context: Any, builder: Any, status: Any, handle: Callable[[Any], Any]) -> Any:
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    context.call_conv.raise_error(builder, python, status)
    kind, error, traceback = parts = [python.alloca_obj() for _ in range(3)]
    python.err_fetch(kind, error, traceback)
    lowering.call_c(builder, "PyErr_NormalizeException", ir.VoidType(), *parts)
    result = handle(builder.load(error))
    for part in parts:
        python.decref(builder.load(part))
    python.gil_release(gil)
    return result
