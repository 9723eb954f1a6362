"""MaybeOwningDeviceMemory: a std::variant of an owner and borrowed memory. The change is their order."""

import ctypes
import functools
from typing import Any, NamedTuple

from numba import types

from xlalab import native
from xlalab.xla.memory import records


class Cell(native.Struct):
    # An owner begins with its memory, so its room is the union of the two alternatives.
    _fields_ = (("storage", records.Owner), ("tag", ctypes.c_uint8))


CELL = native.pointer_to(Cell)
FIRST, SECOND = range(2)


class Alternative(NamedTuple):
    owns: bool
    construct: Any
    move: Any
    destroy: Any


class CellType(NamedTuple):
    """What the compiler generates for one order of the alternatives."""

    owning_tag: int
    construct: Any
    move: Any
    destroy: Any


BORROWED = Alternative(False, records.construct_borrowed, records.move_borrowed, records.destroy_borrowed)


def owning(destructor: Any) -> Alternative:
    return Alternative(True, records.construct_owner, records.move_owner, destructor)


def old_cell(destructor: Any) -> CellType:
    return variant_of(owning(destructor), BORROWED)


def new_cell(destructor: Any) -> CellType:
    return variant_of(BORROWED, owning(destructor))


@functools.cache
def variant_of(first: Alternative, second: Alternative) -> CellType:
    """As in C++, a default-constructed variant holds its first alternative."""
    _, construct_first, move_first, destroy_first = first
    _, _, move_second, destroy_second = second

    @native.inline
    def construct(cell: Any) -> None:
        construct_first(cell.storage)
        cell.tag = FIRST

    @native.inline
    def move(cell: Any, source: Any) -> None:
        if source.tag == FIRST:
            move_first(cell.storage, source.storage)
        else:
            move_second(cell.storage, source.storage)
        cell.tag = source.tag

    @native.inline
    def destroy(cell: Any) -> None:
        if cell.tag == FIRST:
            destroy_first(cell.storage)
        else:
            destroy_second(cell.storage)

    return CellType(FIRST if first.owns else SECOND, construct, move, destroy)


CELL_TYPES = {
    "old": old_cell(records.destroy_owner),
    "new": new_cell(records.destroy_owner),
    "old-free-called": old_cell(records.inlined_destructor(records.free_out_of_line)),
    "new-free-called": new_cell(records.inlined_destructor(records.free_out_of_line)),
    "old-inlined": old_cell(records.inlined_destructor(records.free_inline)),
    "new-inlined": new_cell(records.inlined_destructor(records.free_inline)),
}


def cell_type(variant: str) -> CellType:
    """`best` is a design for trees. Its lone object is that of `new`."""
    return CELL_TYPES.get(variant, CELL_TYPES["new"])


@functools.cache
def lifetime(kind: CellType) -> tuple[Any, Any]:
    """The constructor and the destructor of a lone cell, out of line for Python to call."""
    _, construct, _, destroy = kind
    on_cell = native.out_of_line(native.Prototype(types.none, CELL))
    return on_cell(lambda cell: construct(cell)), on_cell(lambda cell: destroy(cell))


@functools.cache
def default_constructed(kind: CellType) -> Any:
    """The kernel of BM_DefaultConstructed: one object's whole life."""
    _, construct, _, destroy = kind

    @native.kernel
    def construct_and_destroy() -> None:
        cell = native.stack(Cell, 1)
        construct(cell)
        native.barrier(cell)
        destroy(cell)

    return construct_and_destroy
