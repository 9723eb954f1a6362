"""Device memory as compiled code sees it, in XLA's layouts, and how it is freed."""

import ctypes
import functools
from typing import Any

from numba import types

from xlalab import native
from xlalab.xla.shapes.status import FAILED, OK, STATUS, check

NO_DEVICE = -1


class Borrowed(native.Struct):
    """XLA's DeviceMemoryBase. Our allocator keeps the address of the buffer's `Ticket` in the payload."""

    _fields_ = (("address", ctypes.c_void_p), ("size", ctypes.c_int64), ("payload", ctypes.c_void_p))


class Owner(native.Struct):
    """XLA's OwningDeviceMemory."""

    _fields_ = (("memory", Borrowed), ("device", ctypes.c_int32), ("allocator", ctypes.c_void_p))


class Ticket(native.Struct):
    """Outlives its buffer, so that a late use or a second free can be refused."""

    _fields_ = (("freed", ctypes.c_bool),)


class Ledger(native.Struct):
    """The compiled side of an allocator: its one virtual method, and what that counts."""

    _fields_ = (("deallocate", ctypes.c_void_p), ("frees", ctypes.c_int64), ("bytes_freed", ctypes.c_int64))


OWNER = native.pointer_to(Owner)
DEALLOCATE = native.Prototype(STATUS, native.pointer_to(Ledger), native.pointer_to(Borrowed))


@functools.cache
def from_python(function: Any) -> Any:
    """An out-of-line function over structs and integers, for Python to call.

    It is compiled now, so that a finaliser never has to, and it holds the GIL, which guards the ledgers.
    """
    arguments = [
        ctypes.POINTER(argument.target) if isinstance(argument, native.Pointer) else ctypes.c_int64
        for argument in function.prototype.signature.args
    ]
    returns = None if function.prototype.signature.return_type == types.none else ctypes.c_int64
    return ctypes.PYFUNCTYPE(returns, *arguments)(function.address)


@native.out_of_line(native.Prototype(types.int64, types.int64))
def allocate_buffer(size: int) -> int:
    return native.address(native.allocate_zeroed(types.uint8, size))


@native.out_of_line(DEALLOCATE)
def deallocate(ledger: Any, memory: Any) -> int:
    ticket = native.cast(memory.payload, Ticket)
    if ticket.freed:
        return FAILED
    ticket.freed = True
    ledger.frees += 1
    ledger.bytes_freed += memory.size
    native.free(memory.address)
    return OK


@native.inline
def construct_borrowed(storage: Any) -> None:
    native.zero(storage.memory, 1)


@native.inline
def move_borrowed(storage: Any, source: Any) -> None:
    native.copy(storage.memory, source.memory, 1)
    native.count("bytes copied", native.size_of(Borrowed))


@native.inline
def destroy_borrowed(storage: Any) -> None:
    """Trivial: there is nothing to run."""


@native.inline
def construct_owner(storage: Any) -> None:
    native.zero(storage.memory, 1)
    storage.device = NO_DEVICE
    storage.allocator = native.null(types.uint8)


@native.inline
def move_owner(storage: Any, source: Any) -> None:
    native.copy(storage, source, 1)
    native.count("bytes copied", native.size_of(Owner))
    native.zero(source.memory, 1)


def _free(storage: Any) -> int:
    if not native.is_null(storage.memory.address):
        ledger = native.cast(storage.allocator, Ledger)
        native.count("indirect calls", 1)
        status = native.call_indirect(DEALLOCATE, ledger.deallocate, ledger, storage.memory)
        if status != OK:
            return status
    native.zero(storage.memory, 1)
    return OK


# XLA defines Free and the destructor in a header, so the compiler may inline them. clang calls both.
free_inline = native.inline(_free)
free_out_of_line = native.out_of_line(native.Prototype(STATUS, OWNER))(_free)


@native.out_of_line(native.Prototype(types.none, OWNER))
def destroy_owner(storage: Any) -> None:
    native.count("destructor runs", 1)
    check(free_out_of_line(storage) == OK)


@functools.cache
def inlined_destructor(free: Any) -> Any:
    @native.inline
    def destroy_owner_inline(storage: Any) -> None:
        native.count("destructor runs", 1)
        check(free(storage) == OK)

    return destroy_owner_inline
