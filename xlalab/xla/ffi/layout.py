"""XLA's C ABI for custom calls, as declared in jaxlib's xla/ffi/api/c_api.h.

C enums are 32-bit. `size_t` is declared signed, since numba compares mixed signs as floats.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint32, c_void_p
from ctypes import c_ssize_t as c_size
from enum import IntEnum

from numba import types

from xlalab import native

# The oldest version with this layout. Later runtimes accept it.
API_MAJOR, API_MINOR = 0, 1
METADATA_EXTENSION = 1
BUFFER_KIND = 1  # the only kind of argument or result that XLA has


class Stage(IntEnum):
    INSTANTIATE = 0
    PREPARE = 1
    INITIALIZE = 2
    EXECUTE = 3


class AttributeKind(IntEnum):
    ARRAY = 1
    DICTIONARY = 2
    SCALAR = 3
    STRING = 4


class ErrorCode(IntEnum):
    """Abseil's status codes."""

    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


class Extension(native.Struct):
    _fields_ = (("struct_size", c_size), ("type", c_int32), ("next", c_void_p))


_HEADER = (("struct_size", c_size), ("extension_start", POINTER(Extension)))


class ApiVersion(native.Struct):
    _fields_ = (*_HEADER, ("major_version", c_int32), ("minor_version", c_int32))


class Api(native.Struct):
    """The start of the runtime's table of functions. Handlers here use only the first."""

    _fields_ = (*_HEADER, ("api_version", ApiVersion), ("internal_api", c_void_p), ("error_create", c_void_p))


class ErrorArguments(native.Struct):
    _fields_ = (*_HEADER, ("message", c_char_p), ("errc", c_int32))


class Metadata(native.Struct):
    _fields_ = (("struct_size", c_size), ("api_version", ApiVersion), ("traits", c_uint32))


class MetadataExtension(native.Struct):
    _fields_ = (("extension_base", Extension), ("metadata", POINTER(Metadata)))


class BufferRecord(native.Struct):
    _fields_ = (
        *_HEADER,
        ("dtype", c_int32),
        ("data", c_void_p),
        ("rank", c_int64),
        ("dims", POINTER(c_int64)),
    )


class Buffers(native.Struct):
    """A frame's arguments, or its results."""

    _fields_ = (
        *_HEADER,
        ("size", c_int64),
        ("types", POINTER(c_int32)),
        ("records", POINTER(POINTER(BufferRecord))),
    )


class ByteSpan(native.Struct):
    _fields_ = (("ptr", c_void_p), ("len", c_size))


class ScalarRecord(native.Struct):
    _fields_ = (("dtype", c_int32), ("value", c_void_p))


class ArrayRecord(native.Struct):
    _fields_ = (("dtype", c_int32), ("size", c_size), ("data", c_void_p))


class Attributes(native.Struct):
    """Three parallel arrays, sorted by name."""

    _fields_ = (
        *_HEADER,
        ("size", c_int64),
        ("types", POINTER(c_int32)),
        ("names", POINTER(POINTER(ByteSpan))),
        ("records", POINTER(c_void_p)),
    )


class Frame(native.Struct):
    _fields_ = (
        *_HEADER,
        ("api", POINTER(Api)),
        ("ctx", c_void_p),
        ("stage", c_int32),
        ("args", Buffers),
        ("rets", Buffers),
        ("attrs", Attributes),
        ("future", c_void_p),
    )


def struct_size(struct: type[native.Struct]) -> int:
    """What a struct's `struct_size` holds: where its last counted field ends, which is not `sizeof`."""
    last = getattr(struct, "attrs" if struct is Frame else struct._fields_[-1][0])
    return int(last.offset + last.size)


ADDRESS = native.pointer_to(types.uint8)
# A handler returns null for success, or an error that the runtime's `error_create` made.
HANDLER = native.Prototype(ADDRESS, native.pointer_to(Frame))
ErrorCreate = ctypes.CFUNCTYPE(c_void_p, POINTER(ErrorArguments))
