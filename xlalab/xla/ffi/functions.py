"""The user's function: compiled by numba, and refused in one line if it does not fit its operands."""

import inspect
from typing import Any

from numba import NumbaError, UnsupportedBytecodeError, njit, types
from numba.extending import intrinsic, is_jitted

from xlalab.errors import InputError, message_of
from xlalab.jit import dispatchers, lowering


def as_numba(function: Any) -> Any:
    """A numba function that takes whatever types the operands have."""
    if not is_jitted(function):
        if not inspect.isfunction(function):
            raise InputError(f"expected a numba or Python function, not {function!r}")
        return njit(function)
    # Declared signatures would refuse read-only arrays.
    return dispatchers.for_any_types(function)


def callable_from_handler(function: Any) -> Any:
    """The function itself if it asks to be inlined, or else a call to it by address.

    numba optimises a callee anew in each of its callers, which for a large kernel takes seconds.
    """
    if dispatchers.is_always_inlined(function):
        return function

    @intrinsic
    def call(typingctx: Any, *args: Any) -> Any:
        inner = dispatchers.signature_for(function, args)

        def codegen(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = list(lowering.unpack_tuple(builder, packed[0]))
            if function.py_func.__code__.co_flags & inspect.CO_VARARGS:
                fixed = len(inner.args) - 1
                values[fixed:] = [context.make_tuple(builder, inner.args[fixed], values[fixed:])]
            dispatchers.call_by_address(context, builder, function, inner, values)

        return types.none(types.StarArgTuple.from_types(args)), codegen

    return call


def check_callable(function: Any, argument_types: tuple[Any, ...]) -> None:
    """Compile the function alone, so that an error in it is not buried under the decoder's layers."""
    name = function.__name__
    _check_arity(function.py_func, len(argument_types))
    try:
        signature = dispatchers.signature_for(function, argument_types)
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise InputError(f"cannot compile {name}: {_cause(error)}") from error
    if signature.return_type != types.none:
        raise InputError(f"{name} returns {signature.return_type}; it must only write into its results")
    if dispatchers.raises_in_parallel(dispatchers.result_for(function, signature)):
        raise InputError(
            f"{name} can raise inside a parallel loop, where numba would drop the exception and leave the "
            "result unwritten: check and allocate before the loop, or drop parallel=True"
        )


def _check_arity(function: Any, given: int) -> None:
    # numba fills keyword-only parameters by position too.
    declared = inspect.signature(function).parameters.values()
    if any(p.kind == p.VAR_POSITIONAL for p in declared):
        return
    if given != len(declared):
        raise InputError(
            f"{function.__name__} has {len(declared)} parameters, but is bound to {given} operands"
        )


def _cause(error: Exception) -> str:
    """The line or two of numba's report that say what is wrong. The whole report stays in the traceback."""
    lines = [line.strip() for line in message_of(error).splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    if ours := [line for line in telling if line.endswith("use its `bytes`")]:
        return ours[0].removeprefix("TypingError: ")
    return " ".join(telling[: 2 if telling[0].endswith(":") else 1])
