"""Declare a handler's parameters one by one, then bind them to a function."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

from numba import njit
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from xlalab.errors import InputError, unknown
from xlalab.xla.ffi import runtime
from xlalab.xla.ffi.attributes import Record, attribute_type
from xlalab.xla.ffi.buffers import Buffer
from xlalab.xla.ffi.designs import VARIANTS, Design
from xlalab.xla.ffi.frames import CallFrame, encoded
from xlalab.xla.ffi.handlers import entry_point
from xlalab.xla.ffi.operands import AttributeOperand, BufferOperand, Operand, Part, names

MAX_OPERANDS = 256  # the decoder is unrolled, so compile time grows with each


class Handler:
    """An XLA FFI handler, made by `Binding.to`. It is compiled on first use."""

    def __init__(self, operands: tuple[Operand, ...], function: Any, design: Design) -> None:
        self._name = function.__name__
        self.entry = entry_point(operands, function, design)

    def __repr__(self) -> str:
        return f"<FFI handler {self._name}>"

    @functools.cached_property
    def address(self) -> int:
        """The C function, of type `XLA_FFI_Handler`. It is valid while this object lives."""
        try:
            return int(self.entry.address)
        except NumbaError as error:
            raise InputError(f"cannot compile {self._name}: {_cause(error)}") from error

    def call(self, frame: CallFrame) -> None:
        """Call the handler as XLA would. Raises `CallError` if it fails."""
        if not isinstance(frame, CallFrame):
            raise InputError(f"a handler is called with a CallFrame, not {type(frame).__name__}")
        runtime.check(runtime.call_at(self.address, frame.record))


def _cause(error: NumbaError) -> str:
    """The line or two of numba's report that say what is wrong. The whole report is the error's cause."""
    lines = [line.strip() for line in str(error).splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    return " ".join(telling[: 2 if telling[0].endswith(":") else 1])


def compiled(function: Any) -> Any:
    """A numba function that takes whatever types the operands have."""
    if not is_jitted(function):
        if not inspect.isfunction(function):
            raise InputError(f"expected a numba or Python function, not {function!r}")
        return njit(function)
    if function._can_compile:
        return function
    # Declared signatures would refuse read-only arrays.
    options = {name: value for name, value in function.targetoptions.items() if name != "nopython"}
    return njit(function.py_func, locals=function.locals, **options)


@dataclass(frozen=True)
class Binding:
    """A handler's parameters, in order. Each method returns a longer binding."""

    operands: tuple[Operand, ...] = ()

    def arg(self, buffer: Buffer | None = None) -> "Binding":
        """The next argument. Any buffer, unless a type is given."""
        return self._with_buffer(Part.ARGUMENT, buffer, remaining=False)

    def ret(self, buffer: Buffer | None = None) -> "Binding":
        """The next result: a buffer for the function to write into."""
        return self._with_buffer(Part.RESULT, buffer, remaining=False)

    def remaining_args(self, buffer: Buffer | None = None) -> "Binding":
        """All further arguments, as one parameter with `len` and indexing."""
        return self._with_buffer(Part.ARGUMENT, buffer, remaining=True)

    def remaining_rets(self, buffer: Buffer | None = None) -> "Binding":
        return self._with_buffer(Part.RESULT, buffer, remaining=True)

    def attr(self, name: str, kind: Any) -> "Binding":
        """A named attribute: a dtype, `str`, `bytes`, an `Array`, or a NamedTuple class annotated with these."""
        if not isinstance(name, str) or b"\0" in encoded(name):
            raise InputError(f"an attribute's name must be a string without NUL, not {name!r}")
        if any(isinstance(operand, Record) for operand in self.operands):
            raise InputError("attr cannot follow attrs, which takes every attribute")
        return self._with(AttributeOperand(name, attribute_type(kind)))

    def attrs(self, struct: type) -> "Binding":
        """All the attributes, as the members of one annotated NamedTuple."""
        record = attribute_type(struct)
        if not isinstance(record, Record):
            raise InputError(f"attrs takes a NamedTuple class, not {struct!r}")
        if names(self.operands):
            raise InputError("attrs takes every attribute, so it cannot follow attr")
        return self._with(record)

    def to(self, function: Any, variant: str = "best") -> Handler:
        """Bind a numba function, which takes one parameter for each declared here and returns nothing."""
        if variant not in VARIANTS:
            raise unknown("variant", variant, VARIANTS)
        function = compiled(function)
        signature = inspect.signature(function.py_func)
        kinds = [parameter.kind for parameter in signature.parameters.values()]
        if inspect.Parameter.KEYWORD_ONLY not in kinds:
            try:
                signature.bind(*self.operands)
            except TypeError as error:
                size = len(self.operands)
                raise InputError(f"{function.__name__} cannot take {size} operands: {error}") from None
        return Handler(self.operands, function, VARIANTS[variant])

    def _with_buffer(self, part: Part, buffer: Buffer | None, remaining: bool) -> "Binding":
        if not isinstance(buffer, Buffer | None):
            raise InputError(f"expected a Buffer(dtype, rank), not {buffer!r}")
        if any(
            isinstance(each, BufferOperand) and each.part == part and each.remaining for each in self.operands
        ):
            raise InputError(f"no {part.name.lower()} can follow the remaining ones")
        return self._with(BufferOperand(part, buffer or Buffer(), remaining))

    def _with(self, operand: Operand) -> "Binding":
        if len(self.operands) == MAX_OPERANDS:
            raise InputError(f"a binding has at most {MAX_OPERANDS} parameters; use remaining_args for more")
        return Binding((*self.operands, operand))
