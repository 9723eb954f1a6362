"""XLA's map, before and after the change: a hash index, and a full-width row of bits for each instruction.

Row b has bit a set when b is reachable from a.
"""

from ctypes import POINTER, c_int64
from typing import Any

from numba import int32, int64, none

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
_STEP = Prototype(none, _MATRIX, pointer_to(Adjacency), NODES)


@native.out_of_line(_BUILD)
def build_old(graph: Any) -> Any:
    order = post_order(graph, native.null(int32))
    matrix = allocate_rows(graph.size)
    index_rows(matrix, graph, order)
    take_in_inputs(matrix, graph, order)
    native.free(order)
    return matrix


@native.out_of_line(_BUILD)
def build_new(graph: Any) -> Any:
    order = post_order(graph, native.null(int32))
    matrix = allocate_rows(graph.size)
    reserve(matrix.indices, graph.size)
    index_rows(matrix, graph, order)
    take_in_inputs(matrix, graph, order)
    native.free(order)
    return matrix


@native.out_of_line(Prototype(_MATRIX, int64))
def allocate_rows(n: int) -> Any:
    """A matrix with an empty index, and one row of zeros copied n times."""
    matrix = native.allocate(Matrix, 1)
    create(matrix.indices)
    width = (n + 63) >> 6
    zeros = matrix.scratch
    zeros.bits, zeros.words, zeros.size, zeros.capacity = (
        n,
        native.allocate_zeroed(int64, width),
        width,
        width,
    )
    matrix.rows, matrix.size = native.allocate(BitSet, n), n
    for index in range(n):
        row = matrix.rows[index]
        row.bits, row.words, row.size, row.capacity = n, native.allocate(int64, width), width, width
        native.copy(row.words, zeros.words, width)
    return matrix


@native.out_of_line(_STEP)
def index_rows(matrix: Any, graph: Any, order: Any) -> None:
    """Give each instruction a row, in which it reaches itself."""
    for index in range(graph.size):
        matrix.rows[index].words[index >> 6] |= 1 << (index & 63)
        insert(matrix.indices, graph.module_id, order[index], index)


@native.out_of_line(_STEP)
def take_in_inputs(matrix: Any, graph: Any, order: Any) -> None:
    """OR the rows of each instruction's inputs into its own."""
    for position in range(graph.size):
        node = order[position]
        row = matrix.rows[find(matrix.indices, graph.module_id, node).index]
        words, width = row.words, row.size
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            others = matrix.rows[find(matrix.indices, graph.module_id, graph.inputs[edge]).index].words
            for word in range(width):
                words[word] |= others[word]
            native.count("words ORed", width)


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
def unite(matrix: Any, rows: Any, words: Any) -> None:
    """OR some rows into a full-width array."""
    for row in rows:
        others = matrix.rows[row].words
        for word in range(len(words)):
            words[word] |= others[word]


@native.kernel
def overwrite(matrix: Any, row: int, words: Any) -> None:
    native.copy(matrix.rows[row].words, native.cast(words, int64), len(words))
