"""XLA's map, before and after the change: a hash index, and a full-width row of bits for each instruction.

Row b has bit a set when b is reachable from a. A build gives null if memory ran out.
"""

from ctypes import POINTER, c_int64
from typing import Any

from numba import boolean, int32, int64, none

from xlalab import native
from xlalab.native import Prototype, pointer_to
from xlalab.xla.reachability.ordering import NODES, Adjacency, post_order
from xlalab.xla.reachability.swiss_table import Table, create, find, insert, release, reserve


class BitSet(native.Struct):
    """A size in bits and a std::vector of words."""

    _fields_ = (("bits", c_int64), ("words", POINTER(c_int64)), ("size", c_int64), ("capacity", c_int64))


class Matrix(native.Struct):
    _fields_ = (("indices", Table), ("rows", POINTER(BitSet)), ("size", c_int64), ("scratch", BitSet))


_MATRIX = pointer_to(Matrix)
_BUILD = Prototype(_MATRIX, pointer_to(Adjacency))


@native.out_of_line(_BUILD)
def build_old(graph: Any) -> Any:
    channels = native.stack(Table, 1)
    scan_channels(graph, channels)
    order = post_order(graph, native.null(int32))
    matrix = allocate_rows(graph.size)
    fits = not native.is_null(order) and not native.is_null(matrix)
    fits = fits and index_rows(matrix, graph, order)
    if fits:
        take_in_inputs(matrix, graph, order, channels)
    native.free(order)
    return matrix if fits else _give_up(matrix)


@native.out_of_line(_BUILD)
def build_new(graph: Any) -> Any:
    channels = native.stack(Table, 1)
    scan_channels(graph, channels)
    order = post_order(graph, native.null(int32))
    matrix = allocate_rows(graph.size)
    fits = not native.is_null(order) and not native.is_null(matrix)
    fits = fits and reserve(matrix.indices, graph.size)
    fits = fits and index_rows(matrix, graph, order)
    if fits:
        take_in_inputs(matrix, graph, order, channels)
    native.free(order)
    return matrix if fits else _give_up(matrix)


@native.inline
def _give_up(matrix: Any) -> Any:
    if not native.is_null(matrix):
        destroy(matrix)
    return native.null(Matrix)


@native.out_of_line(Prototype(none, pointer_to(Adjacency), pointer_to(Table)))
def scan_channels(graph: Any, channels: Any) -> None:
    """XLA looks at every instruction for a channel. A Graph holds those edges already, so none is found."""
    create(channels)
    for node in range(graph.size):
        native.barrier(graph.starts[node])


@native.out_of_line(Prototype(int32, pointer_to(Adjacency), int32))
def module_of(graph: Any, node: int) -> int:
    """The first half of a key. XLA calls into another file for it, at every look-up."""
    return graph.module_id


@native.inline
def _row_of(matrix: Any, graph: Any, node: int) -> Any:
    return matrix.rows[find(matrix.indices, module_of(graph, node), node).index]


@native.out_of_line(Prototype(_MATRIX, int64))
def allocate_rows(n: int) -> Any:
    """A matrix with an empty index, and one row of zeros copied n times."""
    matrix = native.allocate(Matrix, 1)
    if native.is_null(matrix):
        return matrix
    create(matrix.indices)
    width = (n + 63) >> 6
    zeros = matrix.scratch
    zeros.bits, zeros.size, zeros.capacity = n, width, width
    zeros.words = native.allocate_zeroed(int64, width)
    matrix.rows, matrix.size = native.allocate(BitSet, n), n
    if native.is_null(zeros.words) or native.is_null(matrix.rows):
        matrix.size = 0
        return _give_up(matrix)
    for index in range(n):
        row = matrix.rows[index]
        row.bits, row.words, row.size, row.capacity = n, native.allocate(int64, width), width, width
        if native.is_null(row.words):
            matrix.size = index
            return _give_up(matrix)
        native.copy(row.words, zeros.words, width)
    return matrix


@native.out_of_line(Prototype(boolean, _MATRIX, pointer_to(Adjacency), NODES))
def index_rows(matrix: Any, graph: Any, order: Any) -> bool:
    """Give each instruction a row, in which it reaches itself. False if memory ran out."""
    for index in range(graph.size):
        matrix.rows[index].words[index >> 6] |= 1 << (index & 63)
        if not insert(matrix.indices, module_of(graph, order[index]), order[index], index):
            return False
    return True


@native.out_of_line(Prototype(none, _MATRIX, pointer_to(Adjacency), NODES, pointer_to(Table)))
def take_in_inputs(matrix: Any, graph: Any, order: Any, channels: Any) -> None:
    """OR the rows of each instruction's inputs into its own."""
    for position in range(graph.size):
        node = order[position]
        row = _row_of(matrix, graph, node)
        words, width = row.words, row.size
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            others = _row_of(matrix, graph, graph.inputs[edge]).words
            for word in range(width):
                words[word] |= others[word]
            native.count("words ORed", width)
        native.barrier(find(channels, 0, node))


@native.out_of_line(Prototype(none, _MATRIX))
def destroy(matrix: Any) -> None:
    for index in range(matrix.size):
        native.free(matrix.rows[index].words)
    native.free(matrix.rows)
    native.free(matrix.scratch.words)
    release(matrix.indices)
    native.free(matrix)


@native.kernel
def query(matrix: Any, rows: Any, sources: Any, targets: Any, answers: Any) -> None:
    """Whether each target is reachable from its source. `rows` holds every node's row."""
    row_of, bit_sets = native.cast(rows, int32), matrix.rows
    for pair in range(len(answers)):
        bit = row_of[sources[pair]]
        answers[pair] = (bit_sets[row_of[targets[pair]]].words[bit >> 6] >> (bit & 63)) & 1


@native.kernel
def query_one(address: int, rows: Any, source: int, target: int) -> bool:
    bit = rows[source]
    return (native.cast(address, Matrix).rows[rows[target]].words[bit >> 6] >> (bit & 63)) & 1 != 0


@native.kernel
def unite(matrix: Any, rows: Any, words: Any) -> None:
    """OR some rows into a full-width array."""
    for row in rows:
        others = matrix.rows[row].words
        for word in range(len(words)):
            words[word] |= others[word]


@native.kernel
def overwrite(matrix: Any, row: int, words: Any) -> bool:
    native.copy(matrix.rows[row].words, native.cast(words, int64), len(words))
    return True
