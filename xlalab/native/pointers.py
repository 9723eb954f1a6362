"""C structs and typed pointers in compiled code.

A struct is declared once, as a ctypes structure, and its fields are then used by name from both
Python and numba. In compiled code a struct is always reached through a `Pointer`:

    p.size, p.size = 3      a scalar or pointer field
    p.inner, p.items        a nested struct or an inline array, as a pointer to it
    p[i], p[i] = x, p + i   an element; the element of a struct pointer is again a pointer
    p == q, p != q          as in C

Python may pass a `Struct` instance where a pointer is wanted. A returned pointer arrives as an int.
"""

import ctypes
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import TypingError, from_dtype, types
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from xlalab.jit import lowering, templates
from xlalab.jit.lowering import ADDRESS, BYTE, WORD


class _Declaration(type(ctypes.Structure)):  # type: ignore[misc]
    """Lets compiled code name a struct class, without teaching numba about every ctypes class."""


if TYPE_CHECKING:
    Struct = ctypes.Structure  # mypy cannot follow a metaclass that is found at run time.
else:

    class Struct(ctypes.Structure, metaclass=_Declaration):
        """Base of a C struct. `c_void_p` fields are byte pointers in compiled code."""


class Union(ctypes.Union):
    """Base of a C union, for use as a field of a `Struct`."""


class Pointer(types.Type):
    """The numba type of a pointer to a struct, a scalar or another pointer."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{getattr(target, '__name__', target)}*")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def is_struct(self) -> bool:
        return not isinstance(self.target, types.Type)

    @property
    def stride(self) -> int:
        if self.is_struct:
            return ctypes.sizeof(self.target)
        if isinstance(self.target, Pointer):
            return ctypes.sizeof(ctypes.c_void_p)
        return np.dtype(self.target.name).itemsize

    def can_convert_to(self, typingctx: Any, other: Any) -> Any:
        # As in C, any pointer converts to void*.
        return templates.SAFE_CONVERSION if other == Pointer(types.uint8) else None


def pointer_to(target: Any) -> Pointer:
    """The type of a pointer to a struct class or a numba type. For signatures; not for compiled code."""
    return Pointer(target)


def named_pointer(reference: Any) -> Pointer:
    """The pointer type that a struct class or numba type, given as an argument, stands for."""
    if isinstance(reference, _StructName):
        return Pointer(reference.struct)
    if isinstance(reference, types.NumberClass | types.TypeRef):
        return Pointer(reference.instance_type)
    raise TypingError(f"expected a struct class or a numba type, not {reference}")


class _StructName(types.Dummy):
    def __init__(self, struct: type) -> None:
        self.struct = struct
        super().__init__(f"struct {struct.__name__}")

    @property
    def key(self) -> Any:
        return self.struct


register_model(_StructName)(models.OpaqueModel)
register_model(Pointer)(lambda manager, fe_type: models.PrimitiveModel(manager, fe_type, ADDRESS))
typeof_impl.register(_Declaration)(lambda struct, context: _StructName(struct))
typeof_impl.register(Struct)(lambda instance, context: Pointer(type(instance)))
lower_cast(Pointer, Pointer)(lambda context, builder, source, target, value: value)


@unbox(Pointer)
def _unbox_struct(pointer: Pointer, instance: Any, c: Any) -> NativeValue:
    start, failed = lowering.buffer_start(c, instance)
    return NativeValue(start, is_error=failed)


@box(Pointer)
def _box_as_int(pointer: Pointer, value: Any, c: Any) -> Any:
    return lowering.python_int(c, c.builder.ptrtoint(value, WORD))


def _pointer_to_ctype(ctype: Any) -> Pointer:
    if issubclass(ctype, ctypes.Array):
        return _pointer_to_ctype(ctype._type_)
    if issubclass(ctype, ctypes.Structure | ctypes.Union):
        return Pointer(ctype)
    if issubclass(ctype, ctypes._Pointer):
        return Pointer(_pointer_to_ctype(ctype._type_))
    if ctype in (ctypes.c_void_p, ctypes.c_char_p):
        return Pointer(Pointer(types.uint8))
    return Pointer(from_dtype(np.dtype(ctype)))


class _Field:
    def __init__(self, owner: Pointer, name: str) -> None:
        ctype = dict(owner.target._fields_)[name]
        self.offset = getattr(owner.target, name).offset
        self.pointer = _pointer_to_ctype(ctype)
        self.in_place = self.pointer.is_struct or issubclass(ctype, ctypes.Array)
        self.type = self.pointer if self.in_place else self.pointer.target

    def locate(self, builder: Any, struct: Any) -> Any:
        return builder.gep(struct, [WORD(self.offset)], inbounds=True)


@templates.attribute_typing(Pointer)
def _type_field(owner: Pointer, name: str) -> Any:
    if owner.is_struct and name in dict(owner.target._fields_):
        return _Field(owner, name).type
    return None


def _read(context: Any, builder: Any, scalar: Any, at: Any) -> Any:
    typed = builder.bitcast(at, context.get_data_type(scalar).as_pointer())
    return context.unpack_value(builder, scalar, typed)


def _write(context: Any, builder: Any, scalar: Any, at: Any, value: Any, value_type: Any) -> None:
    typed = builder.bitcast(at, context.get_data_type(scalar).as_pointer())
    context.pack_value(builder, scalar, context.cast(builder, value, value_type, scalar), typed)


@lower_getattr_generic(Pointer)
def _get_field(context: Any, builder: Any, owner: Pointer, struct: Any, name: str) -> Any:
    field = _Field(owner, name)
    at = field.locate(builder, struct)
    return at if field.in_place else _read(context, builder, field.type, at)


@lower_setattr_generic(Pointer)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field = _Field(signature.args[0], name)
    if field.in_place:
        raise TypingError(f"{name} is a struct or an array: copy into it instead of assigning")
    _write(context, builder, field.type, field.locate(builder, args[0]), args[1], signature.args[1])


def _advance(builder: Any, pointer: Pointer, start: Any, steps: Any) -> Any:
    elements = builder.bitcast(start, ir.ArrayType(BYTE, pointer.stride).as_pointer())
    return builder.bitcast(builder.gep(elements, [steps], inbounds=True), ADDRESS)


# The operators are lowered in place. As overloads, each would be compiled anew for every pointer type.
@templates.call_typing(operator.add, operator.iadd)
def _type_add(args: Any) -> Any:
    return args[0](args[0], types.int64) if _is_indexed(args) else None


@templates.call_typing(operator.getitem)
def _type_get_item(args: Any) -> Any:
    if _is_indexed(args):
        return (args[0] if args[0].is_struct else args[0].target)(args[0], types.int64)
    return None


@templates.call_typing(operator.setitem)
def _type_set_item(args: Any) -> Any:
    if _is_indexed(args) and not args[0].is_struct:
        return types.none(args[0], types.int64, args[0].target)
    return None


@templates.call_typing(operator.eq, operator.ne)
def _type_comparison(args: Any) -> Any:
    return types.boolean(*args) if all(isinstance(arg, Pointer) for arg in args) else None


def _is_indexed(args: Any) -> bool:
    return len(args) > 1 and isinstance(args[0], Pointer) and isinstance(args[1], types.Integer)


@lower_builtin(operator.add, Pointer, types.Integer)
@lower_builtin(operator.iadd, Pointer, types.Integer)
def _add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _advance(builder, signature.args[0], *args)


@lower_builtin(operator.getitem, Pointer, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = signature.args[0]
    at = _advance(builder, pointer, *args)
    return at if pointer.is_struct else _read(context, builder, pointer.target, at)


@lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    pointer, _, value_type = signature.args
    _write(context, builder, pointer.target, _advance(builder, pointer, *args[:2]), args[2], value_type)


@lower_builtin(operator.eq, Pointer, Pointer)
def _equal(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.icmp_unsigned("==", *args)


@lower_builtin(operator.ne, Pointer, Pointer)
def _unequal(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.icmp_unsigned("!=", *args)


@intrinsic
def cast(typingctx: Any, source: Any, target: Any) -> Any:
    """A pointer to `target`, from another pointer, an integer address or an array's data."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(source, types.Integer):
            return builder.inttoptr(args[0], ADDRESS)
        if isinstance(source, types.Array):
            return builder.bitcast(context.make_array(source)(context, builder, args[0]).data, ADDRESS)
        return builder.bitcast(args[0], ADDRESS)

    return named_pointer(target)(source, target), codegen


@intrinsic
def null(typingctx: Any, target: Any) -> Any:
    return named_pointer(target)(target), lambda context, builder, signature, args: ADDRESS(None)


@intrinsic
def is_null(typingctx: Any, pointer: Any) -> Any:
    return types.boolean(pointer), lambda context, builder, signature, args: lowering.is_null(
        builder, args[0]
    )


@intrinsic
def address(typingctx: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda context, builder, signature, args: builder.ptrtoint(args[0], WORD)


@intrinsic
def size_of(typingctx: Any, target: Any) -> Any:
    return types.int64(target), lambda context, builder, signature, args: WORD(named_pointer(target).stride)
