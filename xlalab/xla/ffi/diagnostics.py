"""A handler's errors. Compiled code finds what is wrong, and Python puts it into words."""

import ctypes
import itertools
import traceback
from enum import IntEnum
from typing import Any, NamedTuple

from xlalab import native
from xlalab.errors import XlalabError
from xlalab.xla.ffi import layout
from xlalab.xla.ffi.dtypes import name_of
from xlalab.xla.ffi.emitting import catching, cold
from xlalab.xla.ffi.layout import AttributeKind, ErrorCode, Stage


class CallError(XlalabError):
    """A call failed. A handler's function may raise this to choose the status code."""

    def __init__(self, message: str, code: ErrorCode = ErrorCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = ErrorCode(code)


class Problem(IntEnum):
    FRAME_SIZE = 0
    API_MAJOR = 1
    API_MINOR = 2
    STAGE = 3
    ARGUMENT_COUNT = 4
    TOO_FEW_ARGUMENTS = 5
    RESULT_COUNT = 6
    TOO_FEW_RESULTS = 7
    ATTRIBUTE_COUNT = 8
    BUFFER_KIND = 9
    DTYPE = 10
    RANK = 11
    ATTRIBUTE_KIND = 12
    NAME = 13
    MISSING = 14
    ENCODING = 15


class Site(NamedTuple):
    """Which operand a problem is about."""

    position: int  # among the handler's parameters
    label: Any  # a C string in compiled code
    number: int = -1  # follows the label, as in "argument 2"


class Diagnostics(native.Struct):
    """Collects the problems of one call. It is empty while `key` is 0."""

    _fields_ = (("key", ctypes.c_int64),)


_collected: dict[int, list[tuple[int, str]]] = {}
_keys = itertools.count(1)


def _member_name(members: type[IntEnum]) -> Any:
    return lambda value: next((member.name.lower() for member in members if member == value), str(value))


def _name_at(span_address: int) -> str:
    span = layout.ByteSpan.from_address(span_address)
    return repr(ctypes.string_at(span.ptr, span.len).decode(errors="replace"))


def _attribute_names(address: int) -> str:
    attrs = layout.Attributes.from_address(address)
    names = ", ".join(_name_at(ctypes.addressof(attrs.names[i].contents)) for i in range(attrs.size))
    return f"{attrs.size} ({names})" if names else "0"


# Each problem's sentence, and how to print the expected and the actual value.
_WORDING: dict[Problem, tuple[str, Any, Any]] = {
    Problem.FRAME_SIZE: ("wrong call frame size: expected at least {} but got {}", str, str),
    Problem.API_MAJOR: ("wrong major API version: expected {} but got {}", str, str),
    Problem.API_MINOR: ("wrong minor API version: expected at least {} but got {}", str, str),
    Problem.STAGE: ("wrong stage: expected {} but got {}", _member_name(Stage), _member_name(Stage)),
    Problem.ARGUMENT_COUNT: ("wrong number of arguments: expected {} but got {}", str, str),
    Problem.TOO_FEW_ARGUMENTS: ("wrong number of arguments: expected at least {} but got {}", str, str),
    Problem.RESULT_COUNT: ("wrong number of results: expected {} but got {}", str, str),
    Problem.TOO_FEW_RESULTS: ("wrong number of results: expected at least {} but got {}", str, str),
    Problem.ATTRIBUTE_COUNT: ("wrong number of attributes: expected {} but got {}", str, _attribute_names),
    Problem.BUFFER_KIND: ("wrong kind: expected {} (buffer) but got {}", str, str),
    Problem.DTYPE: ("wrong dtype: expected {} but got {}", name_of, name_of),
    Problem.RANK: ("wrong rank: expected {} but got {}", str, str),
    Problem.ATTRIBUTE_KIND: (
        "wrong kind: expected {} but got {}",
        _member_name(AttributeKind),
        _member_name(AttributeKind),
    ),
    Problem.NAME: ("expected at sorted position {} but got {}", str, _name_at),
    Problem.MISSING: ("missing from the {1} given", str, _attribute_names),
    Problem.ENCODING: ("wrong encoding: expected UTF-8 at byte {} but got {}", str, hex),
}


def _describe(problem: int, expected: int, actual: int) -> str:
    sentence, show_expected, show_actual = _WORDING[Problem(problem)]
    return sentence.format(show_expected(expected), show_actual(actual))


def _create_error(frame: int, code: ErrorCode, message: str) -> int:
    """An error of the runtime that made this call, which then owns it."""
    arguments = layout.ErrorArguments(
        struct_size=layout.struct_size(layout.ErrorArguments),
        message=message.replace("\0", "\\0").encode(errors="backslashreplace"),
        errc=code,
    )
    create = layout.ErrorCreate(layout.Frame.from_address(frame).api.contents.error_create)
    return int(create(ctypes.byref(arguments)))


@cold
def refuse(frame: int, problem: int, expected: int, actual: int) -> int:
    """The error for a frame that does not fit the handler as a whole."""
    return _create_error(frame, ErrorCode.INVALID_ARGUMENT, _describe(problem, expected, actual))


@cold
def _collect(
    at: int, position: int, label: int, number: int, problem: int, expected: int, actual: int
) -> None:
    diagnostics = Diagnostics.from_address(at)
    diagnostics.key = diagnostics.key or next(_keys)
    operand = ctypes.string_at(label).decode() + (f" {number}" if number >= 0 else "")
    line = f"{operand}: {_describe(problem, expected, actual)}"
    _collected.setdefault(diagnostics.key, []).append((position, line))


@native.inline
def note(diagnostics: Any, site: Site, problem: Problem, expected: int, actual: int) -> None:
    """Record one operand's problem. With null diagnostics this compiles to nothing."""
    if not native.is_null(diagnostics):
        _collect(diagnostics, site.position, site.label, site.number, problem, expected, actual)


@cold
def report(frame: int, diagnostics: int) -> int:
    """The error that lists every problem noted."""
    positions, lines = zip(*_collected.pop(Diagnostics.from_address(diagnostics).key), strict=True)
    heading = f"bad operands at {', '.join(map(str, dict.fromkeys(positions)))}"
    return _create_error(frame, ErrorCode.INVALID_ARGUMENT, f"{heading}: {'; '.join(lines)}")


@catching
def call_catching(frame: int, error_id: int) -> int:
    error = ctypes.cast(error_id, ctypes.py_object).value
    if isinstance(error, CallError) and error.code != ErrorCode.OK:
        return _create_error(frame, error.code, str(error))
    return _create_error(frame, ErrorCode.UNKNOWN, "".join(traceback.format_exception_only(error)).strip())
