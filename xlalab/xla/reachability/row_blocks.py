"""`today`: XLA's map as it is now. An array replaces the hash index, and the rows lie in large blocks.

A row starts as a copy of its first input's, so the matrix is never cleared. A build gives null if memory
ran out.
"""

from ctypes import POINTER, c_int32, c_int64
from typing import Any

from numba import boolean, int32, int64, none

from xlalab import native
from xlalab.native import Prototype, pointer_to
from xlalab.xla.reachability.ordering import NODES, Adjacency, post_order

_BLOCK_BITS = 10
_ROWS_IN_A_BLOCK = 1 << _BLOCK_BITS
_ABSENT = -1


class Block(native.Struct):
    _fields_ = (("words", POINTER(c_int64)),)


class Blocks(native.Struct):
    _fields_ = (
        ("row_of", POINTER(c_int32)),  # by an instruction's id within its computation
        ("width", c_int64),
        ("blocks", POINTER(Block)),
        ("block_count", c_int64),
    )


_BLOCKS = pointer_to(Blocks)


@native.out_of_line(Prototype(_BLOCKS, pointer_to(Adjacency)))
def build_today(graph: Any) -> Any:
    order = post_order(graph, native.null(int32))
    matrix = allocate_rows(graph.size)
    fits = not native.is_null(order) and not native.is_null(matrix)
    fits = fits and index_rows(matrix, graph, order)
    if fits:
        take_in_inputs(matrix, graph, order)
    native.free(order)
    return matrix if fits else _give_up(matrix)


@native.inline
def _give_up(matrix: Any) -> Any:
    if not native.is_null(matrix):
        destroy(matrix)
    return native.null(Blocks)


@native.inline
def _row(matrix: Any, number: int) -> Any:
    return matrix.blocks[number >> _BLOCK_BITS].words + (number & _ROWS_IN_A_BLOCK - 1) * matrix.width


@native.out_of_line(Prototype(_BLOCKS, int64))
def allocate_rows(n: int) -> Any:
    """The rows are left as they come. One more is for scratch, and is cleared."""
    matrix = native.allocate(Blocks, 1)
    if native.is_null(matrix):
        return matrix
    count = (n >> _BLOCK_BITS) + 1
    matrix.row_of, matrix.width = native.null(int32), (n + 63) >> 6
    matrix.blocks, matrix.block_count = native.allocate(Block, count), 0
    if native.is_null(matrix.blocks):
        return _give_up(matrix)
    for block in range(count):
        rows = min(_ROWS_IN_A_BLOCK, n + 1 - block * _ROWS_IN_A_BLOCK)
        matrix.blocks[block].words = native.allocate(int64, rows * matrix.width)
        if native.is_null(matrix.blocks[block].words):
            return _give_up(matrix)
        matrix.block_count += 1
    native.zero(_row(matrix, n), matrix.width)
    return matrix


@native.out_of_line(Prototype(boolean, _BLOCKS, pointer_to(Adjacency), NODES))
def index_rows(matrix: Any, graph: Any, order: Any) -> bool:
    """Ids may have gaps, so the array is as long as the highest needs. False if memory ran out."""
    highest = 0
    for number in range(graph.size):
        highest = max(highest, order[number])
    matrix.row_of = row_of = native.allocate(int32, highest + 1)
    if native.is_null(row_of):
        return False
    for node in range(highest + 1):
        row_of[node] = _ABSENT
    for number in range(graph.size):
        row_of[order[number]] = number
    return True


@native.out_of_line(Prototype(none, _BLOCKS, pointer_to(Adjacency), NODES))
def take_in_inputs(matrix: Any, graph: Any, order: Any) -> None:
    """An input that a row holds already brings no new ancestor, and is passed over."""
    row_of, width = matrix.row_of, matrix.width
    for position in range(graph.size):
        node = order[position]
        number, first, end = row_of[node], graph.starts[node], graph.starts[node + 1]
        words = _row(matrix, number)
        if first == end:
            native.zero(words, width)
        else:
            native.copy(words, _row(matrix, row_of[graph.inputs[first]]), width)
        for edge in range(first + 1, end):
            other = row_of[graph.inputs[edge]]
            if not (words[other >> 6] >> (other & 63)) & 1:
                _add_row(matrix, other, words)
                native.count("words ORed", width)
        words[number >> 6] |= 1 << (number & 63)


@native.inline
def _add_row(matrix: Any, number: int, words: Any) -> None:
    others = _row(matrix, number)
    for word in range(matrix.width):
        words[word] |= others[word]


@native.out_of_line(Prototype(none, _BLOCKS))
def destroy(matrix: Any) -> None:
    for block in range(matrix.block_count):
        native.free(matrix.blocks[block].words)
    native.free(matrix.blocks)
    native.free(matrix.row_of)
    native.free(matrix)


@native.inline
def _has(matrix: Any, number: int, bit: int) -> bool:
    return (_row(matrix, number)[bit >> 6] >> (bit & 63)) & 1 != 0


@native.kernel
def query(matrix: Any, rows: Any, sources: Any, targets: Any, answers: Any) -> None:
    row_of = native.cast(rows, int32)
    for pair in range(len(answers)):
        answers[pair] = _has(matrix, row_of[targets[pair]], row_of[sources[pair]])


@native.kernel
def query_one(address: int, rows: Any, source: int, target: int) -> bool:
    return _has(native.cast(address, Blocks), rows[target], rows[source])


@native.kernel
def unite(matrix: Any, rows: Any, words: Any) -> None:
    for row in rows:
        _add_row(matrix, row, native.cast(words, int64))


@native.kernel
def overwrite(matrix: Any, row: int, words: Any) -> bool:
    native.copy(_row(matrix, row), native.cast(words, int64), len(words))
    return True
