"""Control over calls: always inlined, never inlined, or through a function pointer.

Everything here compiles on first use, never at import.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, register_model, typeof_impl

from xlalab.jit import lowering, templates
from xlalab.jit.c_functions import CFunction, c_prototype
from xlalab.jit.cache.kernels import kept, serial_number
from xlalab.native.pointers import ADDRESS, Pointer

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. Division is as in C, and the GIL is released."""
    return kept(njit(function, nogil=True, **_OPTIONS))


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function for compiled callers, which LLVM may inline. Python must not call it."""
    return njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inline(function: Callable[..., Any]) -> Any:
    """Like `helper`, and always inlined."""
    return njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


class Prototype(types.Dummy):
    """A C function type: `Prototype(returns, *arguments)`, over scalars and pointers."""

    def __init__(self, returns: Any, *arguments: Any) -> None:
        self.signature = returns(*arguments)
        super().__init__(f"prototype {self.signature}")

    @property
    def key(self) -> Any:
        return self.signature

    def llvm_type(self, context: Any) -> ir.FunctionType:
        return c_prototype(context, self.signature)

    def emit_call(self, context: Any, builder: Any, function: Any, args: Any) -> Any:
        result = builder.call(function, args)
        return context.get_dummy_value() if self.signature.return_type == types.none else result


class OutOfLine:
    """A function that is never inlined and has the C calling convention, as if from another C++ file.

    numba's own convention returns a status that every caller tests, which would slow the variant with more
    calls. The function may call itself, but two of them cannot call each other. It must not raise.
    """

    def __init__(self, function: Callable[..., Any], prototype: Prototype) -> None:
        functools.update_wrapper(self, function)  # type: ignore[arg-type]
        self.py_func = function
        self.prototype = prototype
        self.compiled_from = (function, prototype)  # for the key of a kernel that calls it
        self.symbol = f"{function.__name__}.{serial_number()}"
        self._code = CFunction(function, prototype.signature, self.symbol, _OPTIONS)

    @functools.cached_property
    def numba_type(self) -> Any:
        def call(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return self.prototype.emit_call(context, builder, self.declare(context, builder), args)

        return templates.function_type(self, self.prototype.signature, call)

    @property
    def address(self) -> int:
        """The function's address, for Python to store in a struct."""
        return self._code.address(self)

    def declare(self, context: Any, builder: Any) -> ir.Function:
        return self._code.declare(context, builder)


register_model(Prototype)(models.OpaqueModel)
typeof_impl.register(Prototype)(lambda prototype, context: prototype)
typeof_impl.register(OutOfLine)(lambda function, context: function.numba_type)


def out_of_line(prototype: Prototype) -> Callable[[Callable[..., Any]], Any]:
    """Decorate a function as an `OutOfLine`."""
    return lambda function: OutOfLine(function, prototype)


@intrinsic
def address_of(typingctx: Any, function: Any) -> Any:
    """An out-of-line function's address, as a byte pointer. It moves with each new placement."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(templates.bound_function(function).declare(context, builder), ADDRESS)

    return Pointer(types.uint8)(function), codegen


@intrinsic
def call_indirect(typingctx: Any, prototype: Any, target: Any, *args: Any) -> Any:
    """Call the C function at `target`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(lowering.unpack_tuple(builder, values[2]), args, prototype.signature.args, strict=True)
        converted = [context.cast(builder, *conversion) for conversion in given]
        function = builder.bitcast(values[1], prototype.llvm_type(context).as_pointer())
        return prototype.emit_call(context, builder, function, converted)

    returns = prototype.signature.return_type
    return returns(prototype, target, types.StarArgTuple.from_types(args)), codegen
