import ctypes
import re

import numpy as np
from numba import types

from xlalab import native
from xlalab.native import counting


class Pair(native.Struct):
    _fields_ = (("flag", ctypes.c_bool), ("weight", ctypes.c_float))


class Node(native.Struct):
    pass


Node._fields_ = (
    ("value", ctypes.c_int32),
    ("pair", Pair),
    ("slots", ctypes.c_int64 * 2),
    ("next", ctypes.POINTER(Node)),
    ("anything", ctypes.c_void_p),
)
NODE = native.pointer_to(Node)
TOTAL = native.Prototype(types.int64, NODE)


@native.out_of_line(TOTAL)
def total(node):
    if native.is_null(node):
        return 0
    return node.value * (1 + total(node.next))


@native.out_of_line(native.Prototype(types.none, NODE, types.int64))
def set_value(node, value):
    node.value = value


def test_fields_written_in_compiled_code_are_seen_by_ctypes():
    @native.kernel
    def fill(node):
        set_value(node, -7)
        node.pair.flag = True
        node.pair.weight = 1.5
        node.slots[1] = 2**40
        node.next = node
        node.anything = node.pair
        return node.next.next.value, node.next == node, node + 1

    node = Node()
    assert fill(node) == (-7, True, ctypes.addressof(node) + ctypes.sizeof(Node))
    assert (node.pair.flag, node.pair.weight, list(node.slots)) == (True, 1.5, [0, 2**40])
    assert node.anything == ctypes.addressof(node.pair)


def test_out_of_line_functions_recurse_and_stay_calls():
    @native.kernel
    def chain(n):
        nodes = native.allocate_zeroed(Node, n)
        for i in range(n):
            nodes[i].value = 2
            nodes[i].next = nodes + (i + 1) if i + 1 < n else native.null(Node)
        direct = total(nodes)
        indirect = native.call_indirect(TOTAL, native.opaque(native.address_of(total)), nodes)
        native.free(nodes)
        return direct, indirect

    assert chain(3) == (14, 14)
    assert re.search(r"call i64 @total\.\d+", chain.inspect_llvm(chain.signatures[0]))
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(total.address)(ctypes.byref(Node(value=5))) == 5


def test_stack_copy_and_zero_count_in_elements():
    @native.kernel
    def shuffle(values):
        scratch = native.stack(types.int16, 4)
        native.zero(scratch, 4)
        native.copy(scratch + 1, native.cast(values, types.int16), 2)
        native.barrier(scratch)
        table = native.allocate(NODE, 1)
        table[0] = native.null(Node)
        empty = native.is_null(table[0])
        native.free(table)
        return scratch[0], scratch[1], scratch[2], scratch[3], native.size_of(Node), empty

    assert shuffle(np.array([5, 6, 7], np.int16)) == (0, 5, 6, 0, ctypes.sizeof(Node), True)


def test_a_barrier_keeps_work_that_nothing_reads():
    def multiplies(function):
        function(3.0)
        return "fmul" in function.inspect_llvm(function.signatures[0])

    def dropped(x):
        x * x

    assert multiplies(native.kernel(lambda x: native.barrier(x * x)))
    assert not multiplies(native.kernel(dropped))


def test_counts_exist_only_in_an_instrumented_build(monkeypatch):
    def steps(n):
        for _ in range(n):
            native.count("steps", 2)

    native.kernel(steps)(5)
    assert "steps" not in counting.take_counts()
    for name, value in counting.INSTRUMENTED.items():
        monkeypatch.setenv(name, value)
    native.kernel(steps)(5)
    assert counting.take_counts()["steps"] == 10
    assert counting.take_counts()["steps"] == 0
