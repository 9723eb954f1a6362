"""Fills new memory with a marker while answers are checked.

Otherwise memory that a variant never writes may hold the right answer by luck: zeros from a new page, or what
the variant before it left there. The allocators of numpy and of CPython, which numba's runtime uses, are
wrapped. glibc marks what `xlalab.native` and C++ take from `malloc`.
"""

import contextlib
import ctypes
import functools
import operator
import os
import platform
from collections.abc import Iterator
from ctypes import POINTER, c_char, c_char_p, c_int, c_size_t, c_uint8, c_void_p, py_object
from typing import Any

import numpy as np

# As floats and as integers, the first is huge and the last hugely negative. Only the second is false.
MARKERS = (0x5A, 0x00, 0xDA)

_RAW_DOMAIN = 0
_SET_HANDLER, _DEFAULT_HANDLER = 304, 306  # positions in numpy's C API
_HANDLER_NAME = b"mem_handler"
_M_PERTURB = -6
_CACHED_SIZES, _CACHED_BLOCKS = range(24, 1033, 16), 7  # what glibc keeps for each thread

# Compiled, since an allocator is called without the GIL, and must not meet a KeyboardInterrupt.
_WRAPPER = """
define ptr @marked(ptr %context, i64 %size) {{
  %block = call ptr inttoptr (i64 {allocate} to ptr)(ptr %context, i64 %size)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %done, label %fill
fill:
  %marker = load i32, ptr inttoptr (i64 {marker} to ptr)
  call ptr inttoptr (i64 {memset} to ptr)(ptr %block, i32 %marker, i64 %size)
  br label %done
done:
  ret ptr %block
}}
"""

_marker = c_int()


class _Allocator(ctypes.Structure):
    _fields_ = tuple((name, c_void_p) for name in ("context", "malloc", "calloc", "realloc", "free"))


class _Handler(ctypes.Structure):
    _fields_ = (("name", c_char * 127), ("version", c_uint8), ("allocator", _Allocator))


@contextlib.contextmanager
def marking(marker: int, in_malloc: bool = True) -> Iterator[None]:
    """Inside the block, every byte of new memory is `marker`, unless it was asked for as zeros.

    Marking what comes straight from `malloc` takes milliseconds, and the rest microseconds.
    """
    _marker.value = marker
    with _in_numpy(), _in_cpython(), _in_glibc(marker) if in_malloc else contextlib.nullcontext():
        yield


def marking_arrays() -> contextlib.AbstractContextManager[None]:
    """For a set-up, whose empty arrays may be result buffers."""
    return marking(MARKERS[0], in_malloc=False)


def get_ready() -> None:
    """Compile the wrappers, so that nothing that is timed has to."""
    with _in_numpy(), _in_cpython():
        pass


@contextlib.contextmanager
def _in_numpy() -> Iterator[None]:
    set_handler, capsule, _ = _numpy_handler()
    before = set_handler(capsule)
    try:
        yield
    finally:
        set_handler(before)


@functools.cache
def _numpy_handler() -> tuple[Any, Any, _Handler]:
    """The handler is kept for ever, since each array is freed through the one that made it."""
    pointer_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
    new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    api = ctypes.cast(
        pointer_in(operator.attrgetter("__self__._ARRAY_API")(np.empty), None), POINTER(c_void_p)
    )
    default = py_object.from_address(api[_DEFAULT_HANDLER]).value
    handler = _Handler.from_buffer_copy(_Handler.from_address(pointer_in(default, _HANDLER_NAME)))
    handler.allocator.malloc, _ = _wrapper(handler.allocator.malloc)
    capsule = new_capsule(ctypes.addressof(handler), _HANDLER_NAME, None)
    ctypes.pythonapi.Py_IncRef(py_object((handler, _HANDLER_NAME)))  # Arrays may outlive this module.
    return ctypes.PYFUNCTYPE(py_object, py_object)(api[_SET_HANDLER]), capsule, handler


@contextlib.contextmanager
def _in_cpython() -> Iterator[None]:
    before = _Allocator()
    ctypes.pythonapi.PyMem_GetAllocator(_RAW_DOMAIN, ctypes.byref(before))
    wrapped = _Allocator.from_buffer_copy(before)
    wrapped.malloc, _ = _wrapper(before.malloc)
    try:
        ctypes.pythonapi.PyMem_SetAllocator(_RAW_DOMAIN, ctypes.byref(wrapped))
        yield
    finally:
        ctypes.pythonapi.PyMem_SetAllocator(_RAW_DOMAIN, ctypes.byref(before))


@functools.cache
def _wrapper(allocate: int) -> tuple[int, Any]:
    """The address of a function that marks what `allocate` returns, and the owner of its code."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    memset = ctypes.cast(ctypes.memset, c_void_p).value
    source = _WRAPPER.format(allocate=allocate, marker=ctypes.addressof(_marker), memset=memset)
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source, llvm.create_context()), machine)
    engine.finalize_object()
    return engine.get_function_address("marked"), engine


@contextlib.contextmanager
def _in_glibc(marker: int) -> Iterator[None]:
    if (libc := _glibc()) is None:
        yield
        return
    # glibc does not mark the small blocks that it has at hand, so they are taken, marked and given back.
    sizes = [*_CACHED_SIZES] * _CACHED_BLOCKS
    for block in [ctypes.memset(libc.malloc(size), marker, size) for size in sizes]:
        libc.free(block)
    try:
        libc.mallopt(_M_PERTURB, marker ^ 0xFF)
        yield
    finally:
        own = os.environ.get("MALLOC_PERTURB_", "")
        libc.mallopt(_M_PERTURB, int(own) if own.isdecimal() else 0)


@functools.cache
def _glibc() -> Any:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.PyDLL(None)
    libc.malloc.argtypes, libc.malloc.restype = [c_size_t], c_void_p
    libc.free.argtypes, libc.free.restype = [c_void_p], None
    return libc
