"""`best`: a tree as one zeroed block of slots behind an ownership bitmap, and a table shared by its shape.

All zeros is a tree of null borrowed memory, so building writes nothing else, and destroying reads one bit
a node.
"""

import ctypes
import functools
import weakref
from dataclasses import dataclass
from typing import Any

from numba import types

from xlalab import native
from xlalab.jit.primitives import trailing_zeros
from xlalab.xla.memory import index_table, records
from xlalab.xla.memory.index_table import TABLE, IndexTable
from xlalab.xla.memory.records import Owner, from_python
from xlalab.xla.memory.trees import TreeType
from xlalab.xla.shapes import Shape
from xlalab.xla.shapes import records as shape_records
from xlalab.xla.shapes.queries import once_per_shape
from xlalab.xla.shapes.small_vector import free_storage, length

WORD_BITS = 64
_WORD_BYTES = 8
_destroy_owner = records.inlined_destructor(records.free_inline)


class _LoneNode(native.Struct):
    _fields_ = (("bitmap", ctypes.c_uint64), ("slot", Owner))


class PackedTree(native.Struct):
    _fields_ = (
        ("table", ctypes.POINTER(IndexTable)),
        ("bitmap", ctypes.POINTER(ctypes.c_uint64)),  # the start of the block
        ("slots", ctypes.POINTER(Owner)),
        ("lone", _LoneNode),  # the block of a bare array, which needs no heap
    )


_TREE = native.pointer_to(PackedTree)


@native.inline
def _words(size: int) -> int:
    return (size + WORD_BITS - 1) // WORD_BITS


@native.out_of_line(native.Prototype(types.none, _TREE, TABLE))
def construct(tree: Any, table: Any) -> None:
    size = length(table)
    if size == 1:
        native.zero(tree.lone, 1)
        bitmap = native.cast(tree.lone, types.uint64)
    else:
        block = native.allocate_zeroed(types.uint8, _words(size) * _WORD_BYTES + size * native.size_of(Owner))
        bitmap = native.cast(block, types.uint64)
    tree.table, tree.bitmap, tree.slots = table, bitmap, native.cast(bitmap + _words(size), Owner)


@native.out_of_line(native.Prototype(types.none, _TREE))
def destroy(tree: Any) -> None:
    size = length(tree.table)
    for word in range(_words(size)):
        owners = tree.bitmap[word]
        while owners:
            _destroy_owner(tree.slots + (word * WORD_BITS + types.int64(trailing_zeros(owners))))
            owners &= owners - types.uint64(1)
    if size != 1:
        native.free(tree.bitmap)


SHARED_TABLE = TreeType(PackedTree, construct, destroy)


@native.out_of_line(native.Prototype(types.none, TABLE))
def _destroy_table(table: Any) -> None:
    free_storage(table)


@dataclass(frozen=True)
class SharedTable:
    table: Any


@once_per_shape
def shared_table(shape: Shape) -> SharedTable:
    """The one index table of every tree over this shape. It is valid while the result is kept."""
    shared = SharedTable(IndexTable())
    from_python(index_table.construct)(shared.table, shape_records.lay_out(shape).root)
    weakref.finalize(shared, from_python(_destroy_table), shared.table).atexit = False
    return shared


@functools.cache
def own_table() -> TreeType:
    """The ablation in which every tree builds its table, as XLA's do."""

    @native.out_of_line(native.Prototype(types.none, _TREE, shape_records.RECORD))
    def construct_with_table(tree: Any, shape: Any) -> None:
        table = native.allocate(IndexTable, 1)
        index_table.construct(table, shape)
        construct(tree, table)

    @native.out_of_line(native.Prototype(types.none, _TREE))
    def destroy_with_table(tree: Any) -> None:
        destroy(tree)
        _destroy_table(tree.table)
        native.free(tree.table)

    return TreeType(PackedTree, construct_with_table, destroy_with_table)
