"""Functions decorated with `njit`: their options, what they compile to, and calls to them from IR."""

import re
from collections.abc import Callable, Mapping, Sequence
from types import CellType, FunctionType
from typing import Any

from llvmlite import ir
from numba import njit, typeof, types
from numba.extending import is_jitted

from xlalab.jit import lowering, symbols
from xlalab.jit.cache.kernels import SAVED_IR
from xlalab.jit.functions import global_names

_INHERITED = ("fastmath", "error_model")  # the options that a callee takes from its caller


def for_any_types(function: Any) -> Any:
    """The function, or a copy of it without the signatures that it declares."""
    if function._can_compile:
        return function
    options = {name: value for name, value in function.targetoptions.items() if name != "nopython"}
    return njit(function.py_func, locals=function.locals, **options)


def with_bounds_checks(function: Any) -> Any:
    """A copy of the function, and of those that it names, that checks its indices.

    It runs on one thread, since numba drops an exception that is raised in a parallel loop.
    """
    checking = {"boundscheck": True, "parallel": False}
    return _copied(function, checking, [], checking, {})


def with_options(function: Any, options: Mapping[str, Any], signatures: Sequence[Any]) -> Any:
    """A copy with these options added. Its callees are copied too, since they inherit a caller's options."""
    return _copied(function, options, signatures, {}, {})


def _copied(
    function: Any,
    options: Mapping[str, Any],
    signatures: Sequence[Any],
    for_callees: Mapping[str, Any],
    copies: dict[Any, Any],
) -> Any:
    if function in copies:
        return copies[function]
    source, own = function.py_func, {**function.targetoptions, **options}
    own.pop("nopython", None)

    def copied(value: Any) -> Any:
        if not is_jitted(value):
            return value
        if not value._can_compile:  # It converts its arguments to the types that it declares.
            return _copied(value, for_callees, value.nopython_signatures, for_callees, copies)
        # Set here, since two callees that differ in nothing would be one in a worker.
        inherited = {
            name: own[name] for name in _INHERITED if name in own and name not in value.targetoptions
        }
        return _copied(value, {**inherited, **for_callees}, [], for_callees, copies)

    scope, cells = (
        dict(source.__globals__),
        tuple(CellType(c.cell_contents) for c in source.__closure__ or ()),
    )
    copy = FunctionType(source.__code__, scope, None, source.__defaults__, cells)
    copy.__kwdefaults__ = source.__kwdefaults__
    made = copies[function] = njit(locals=function.locals, **own)(copy)  # first, for a recursive call
    scope |= {name: copied(scope[name]) for name in scope.keys() & global_names(source.__code__)}
    for cell in cells:
        cell.cell_contents = copied(cell.cell_contents)
    for signature in signatures:
        made.compile(signature)
    made.disable_compile(bool(signatures))
    return made


def is_cached(function: Any) -> bool:
    """Whether it was given `cache=True`."""
    return function.stats.cache_path is not None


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
