"""A program that fails each allocation of each operation in turn, and prints how many it failed."""

import ctypes
import gc
import json
from ctypes import c_size_t, c_void_p

import llvmlite.binding as llvm
import numpy as np

from xlalab.errors import XlalabError
from xlalab.xla import reachability
from xlalab.xla.reachability import Graph, anatomy, families


class FailingHeap:
    """Takes the place of the C heap in code that is compiled from now on."""

    def __init__(self):
        self.blocks, self.countdown, self.hooks = set(), -1, []
        self._hook("malloc", self._allocate, c_void_p, c_size_t)
        self._hook("calloc", self._allocate, c_void_p, c_size_t, c_size_t)
        self._hook("free", self._free, None, c_void_p)

    def _hook(self, name, handler, *signature):
        real = ctypes.PYFUNCTYPE(*signature)((name, ctypes.pythonapi))
        self.hooks.append(ctypes.CFUNCTYPE(*signature)(lambda *args: handler(real, *args)))
        llvm.add_symbol(name, ctypes.cast(self.hooks[-1], c_void_p).value)

    def _allocate(self, real, *sizes):
        self.countdown -= 1
        if self.countdown == -1:
            return None
        block = real(*sizes)
        self.blocks.add(block)
        return block

    def _free(self, real, block):
        self.blocks.discard(block)
        real(block)

    def fail_each(self, operation):
        """Every failure must raise and leak nothing, and the run without one must be true."""
        gc.collect()
        before, failed = set(self.blocks), 0
        while True:
            self.countdown = failed
            try:
                answer = operation()
            except (MemoryError, XlalabError):
                assert self.countdown < 0
                assert self.blocks == before
                failed += 1
            else:
                assert answer
                assert self.countdown >= 0, "a failed allocation went unnoticed"
                self.countdown = -1
                return failed


def main():
    heap = FailingHeap()
    small = Graph.from_edges([(3, 1), (1, 0), (2, 0)], 20)
    last = len(program := families.dump("transformer24")) - 1
    large = Graph.from_edges(last - program.edges(), len(program))
    edited = reachability.build(small)
    assert edited.nbytes
    operations = {
        "old": lambda: reachability.build(small, "old").is_reachable(3, 0),
        "new": lambda: reachability.build(small, "new").is_reachable(3, 0),
        "today": lambda: reachability.build(small, "today").is_reachable(3, 0),
        "bits": lambda: reachability.build(small).is_reachable(3, np.zeros(100, int)).all(),
        "intervals": lambda: reachability.build(large).is_reachable(np.arange(len(large)), 0).any(),
        "path": lambda: reachability.build(small).is_reachable(3, 0),
        "ancestors": lambda: reachability.build(small).ancestors(0) == [1, 2, 3],
        "edit": lambda: edited.set_to_union([0], 9) and edited.ancestors(9) == [0, 1, 2, 3],
        "diagram": lambda: anatomy.allocations(8, reserved=False),
    }
    print(json.dumps({name: heap.fail_each(operation) for name, operation in operations.items()}))


if __name__ == "__main__":
    main()
