"""Takes the native stack at every tick of a timer, with no debugger and no counters. Runs in the worker."""

import ctypes
import functools
import random
import signal
import threading
from collections.abc import Callable

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

from xlalab.jit.lowering import ADDRESS, WORD, call_c
from xlalab.jit.placement import target_machine

_INTERVAL = 200e-6  # seconds
_DEPTH = 64
_MOST_SAMPLES = 2**15  # between two readings; a longer call gets a longer interval
_OWN_FRAMES = 2  # the handler's, and the system's way back from it
_INT = ir.IntType(32)

Addresses = tuple[int, ...]  # the next instruction, and then each return address


class Sampler:
    def __init__(self) -> None:
        self._stacks, self._count = np.zeros((_MOST_SAMPLES, _DEPTH), np.int64), np.zeros(1, np.int64)
        self._code = llvm.create_mcjit_compiler(llvm.parse_assembly(self._handler()), target_machine())
        self._code.finalize_object()
        # A first call loads the unwinder, which a signal's handler must not do.
        self._libc = ctypes.CDLL(None)
        self._libc.backtrace(self._stacks.ctypes, 1)

    def _handler(self) -> str:
        module = ir.Module()
        module.triple = llvm.get_process_triple()
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [_INT]), "on_tick")
        function.attributes.add("uwtable")
        builder = ir.IRBuilder(function.append_basic_block())
        # While this thread waits for a CPU, its ticks go to any other, such as an idle one of BLAS.
        thread = call_c(builder, "pthread_self", WORD)
        with builder.if_then(builder.icmp_unsigned("!=", thread, WORD(threading.get_ident()))):
            builder.ret_void()
        count = builder.inttoptr(WORD(self._count.ctypes.data), WORD.as_pointer())
        number = builder.atomic_rmw("add", count, WORD(1), "monotonic")
        with builder.if_then(builder.icmp_signed("<", number, WORD(_MOST_SAMPLES))):
            offset = builder.mul(number, WORD(self._stacks.strides[0]))
            row = builder.inttoptr(builder.add(WORD(self._stacks.ctypes.data), offset), ADDRESS)
            call_c(builder, "backtrace", _INT, row, _INT(_DEPTH))
        builder.ret_void()
        return str(module)

    def during(self, work: Callable[[], object], seconds: float) -> list[Addresses]:
        """`seconds` is about how long the work takes, if that is long."""
        interval = max(_INTERVAL, 2 * seconds / _MOST_SAMPLES)
        self._stacks[: self._count[0] + 1], self._count[0] = 0, 0
        # The handler stays, since a last tick may still be on its way to another thread.
        self._libc.signal(signal.SIGALRM, ctypes.c_void_p(self._code.get_function_address("on_tick")))
        signal.setitimer(signal.ITIMER_REAL, random.Random().uniform(0.05, 1.05) * interval, interval)
        try:
            work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        return [tuple(filter(None, row)) for row in self._stacks[: self._count[0], _OWN_FRAMES:].tolist()]


sampler = functools.cache(Sampler)


def make_known(address: int) -> None:
    """The unwinder allocates when it first meets compiled code, which a signal's handler must not do."""
    ctypes.CDLL("libgcc_s.so.1")._Unwind_FindEnclosingFunction(ctypes.c_void_p(address + 1))
