"""The `best` map: each node's ancestors as a few intervals, or as bits where they are too scattered.

Numbered in post-order, deepest input first, most of a node's ancestors lie just below it (Agrawal, Borgida
and Jagadish, 1989). A row of bits ends at its own number, so at worst the map is a triangular bit matrix.
"""

from ctypes import POINTER, c_int32, c_int64, c_uint8, c_void_p, sizeof
from typing import Any

from numba import boolean, int32, int64, none, uint8

from xlalab import native
from xlalab.native import Prototype, pointer_to
from xlalab.xla.reachability import intervals
from xlalab.xla.reachability.intrinsics import LANES
from xlalab.xla.reachability.ordering import NODES, Adjacency, depths_of, post_order

# Merging a bound costs about as much as ORing this many bits.
_BITS_PER_BOUND = 256
_BOUND_BYTES = 4
_WORD_BYTES = 8


class Row(native.Struct):
    _fields_ = (
        ("data", c_void_p),
        ("size", c_int32),  # in bounds or in words
        ("is_bits", c_uint8),
        ("is_edited", c_uint8),  # then its data is an allocation of its own, not part of a block
    )


class Block(native.Struct):
    """The head of an allocation that rows are packed into."""

    _fields_ = (("previous", c_void_p),)


class Compressed(native.Struct):
    _fields_ = (
        ("size", c_int64),
        ("row_of", POINTER(c_int32)),
        ("rows", POINTER(Row)),
        ("max_bounds", c_int64),  # a row with more is kept as bits
        ("last_block", c_void_p),
        ("block_bytes", c_int64),  # of all blocks together
        ("has_edits", c_uint8),
    )


_COMPRESSED = pointer_to(Compressed)
_ADJACENCY = pointer_to(Adjacency)


def max_bounds_for(n: int) -> int:
    return n // _BITS_PER_BOUND


@native.out_of_line(Prototype(_COMPRESSED, _ADJACENCY, int64, int64))
def build_best(graph: Any, max_bounds: int, budget: int) -> Any:
    """The map, or null if its rows need more than `budget` bytes."""
    depths = depths_of(graph)
    order = post_order(graph, depths)
    native.free(depths)
    compressed = native.allocate_zeroed(Compressed, 1)
    compressed.size, compressed.max_bounds = graph.size, max_bounds
    compressed.row_of, compressed.rows = native.allocate(int32, graph.size), native.allocate(Row, graph.size)
    fits = fill_rows(compressed, graph, order, budget)
    native.free(order)
    if not fits:
        destroy(compressed)
        return native.null(Compressed)
    return compressed


@native.out_of_line(Prototype(boolean, _COMPRESSED, _ADJACENCY, NODES, int64))
def fill_rows(compressed: Any, graph: Any, order: Any, budget: int) -> bool:
    """Make each row from those of its inputs, as intervals if they stay few."""
    row_of, rows, max_bounds = compressed.row_of, compressed.rows, compressed.max_bounds
    scratch = native.allocate(int32, 4 * max_bounds)
    largest_row = (graph.size >> 3) + _WORD_BYTES + (max_bounds + 2 + LANES) * _BOUND_BYTES
    unused, room = native.null(uint8), 0
    number = 0
    while number < graph.size:
        if room < largest_row:
            room = largest_row + 2 * _BOUND_BYTES * graph.size  # a chain fits in one block
            unused = _add_block(compressed, room, budget)
            if native.is_null(unused):
                break
        node, row = order[number], rows[number]
        inputs, count = graph.inputs + graph.starts[node], graph.starts[node + 1] - graph.starts[node]
        row_of[node] = number
        latest = -1
        for each in range(count):
            latest = max(latest, row_of[inputs[each]])

        bounds = native.cast(unused, int32)
        size = _unite_as_intervals(compressed, number, inputs, count, latest, bounds, scratch)
        if not size:
            words = native.cast(unused, int64)
            _unite_as_bits(compressed, number, inputs, count, latest, words)
            size = intervals.from_bits(words, (number >> 6) + 1, scratch, max_bounds)
            for bound in range(size):
                bounds[bound] = scratch[bound]
        row.data, row.size, row.is_bits, row.is_edited = unused, size or (number >> 6) + 1, size == 0, False
        used = size * _BOUND_BYTES or row.size * _WORD_BYTES
        unused, room, number = unused + used, room - used, number + 1
    native.free(scratch)
    return number == graph.size


@native.inline
def _add_block(compressed: Any, size: int, budget: int) -> Any:
    compressed.block_bytes += native.size_of(Block) + size
    if compressed.block_bytes > budget:
        return native.null(uint8)
    block = native.cast(native.allocate(uint8, native.size_of(Block) + size), Block)
    if native.is_null(block):
        return native.null(uint8)
    block.previous, compressed.last_block = compressed.last_block, block
    return native.cast(block + 1, uint8)


@native.inline
def _unite_as_intervals(
    compressed: Any, number: int, inputs: Any, count: int, latest: int, result: Any, scratch: Any
) -> int:
    """Write the bounds of a row and return their count, or 0 if it has to be made as bits.

    The latest input goes first, since the others are often among its ancestors and bring nothing new.
    """
    max_bounds = compressed.max_bounds
    first, first_size = scratch, 0
    if count:
        # Many inputs are cheaper to set as bits, and to read back as intervals, than to merge one by one.
        if count > max_bounds or compressed.rows[latest].is_bits:
            return 0
        first, first_size = native.cast(compressed.rows[latest].data, int32), compressed.rows[latest].size
    union, size = first, first_size
    into, spare = scratch, scratch + 2 * max_bounds
    for each in range(count):
        other = compressed.row_of[inputs[each]]
        if other != latest and not intervals.holds(first, first_size, other):
            row = compressed.rows[other]
            if row.is_bits:
                return 0
            size = intervals.merge(union, size, native.cast(row.data, int32), row.size, into)
            if size > max_bounds:
                return 0
            union, into, spare = into, spare, into
    for bound in range(0, size, 2):
        result[bound], result[bound + 1] = union[bound], union[bound + 1]
    if not count or latest != number - 1:
        result[size] = number
        size += 2
    result[size - 1] = number + 1
    return size if size <= max_bounds else 0


@native.inline
def _unite_as_bits(compressed: Any, number: int, inputs: Any, count: int, latest: int, words: Any) -> None:
    copied = 0
    if count and compressed.rows[latest].is_bits:
        copied = compressed.rows[latest].size
        native.copy(words, compressed.rows[latest].data, copied)
    native.zero(words + copied, (number >> 6) + 1 - copied)
    if count and not copied:
        add_row(compressed.rows[latest], words)
    for each in range(count):
        other = compressed.row_of[inputs[each]]
        if not (words[other >> 6] >> (other & 63)) & 1:
            add_row(compressed.rows[other], words)
    words[number >> 6] |= 1 << (number & 63)


@native.inline
def add_row(row: Any, words: Any) -> None:
    """OR a row of either kind into an array of words."""
    if row.is_bits:
        others = native.cast(row.data, int64)
        for word in range(row.size):
            words[word] |= others[word]
        native.count("words ORed", row.size)
    else:
        intervals.set_bits(native.cast(row.data, int32), row.size, words)


@native.out_of_line(Prototype(none, _COMPRESSED))
def destroy(compressed: Any) -> None:
    if compressed.has_edits:
        for number in range(compressed.size):
            if compressed.rows[number].is_edited:
                native.free(compressed.rows[number].data)
    block = compressed.last_block
    while not native.is_null(block):
        previous = native.cast(block, Block).previous
        native.free(block)
        block = previous
    native.free(compressed.rows)
    native.free(compressed.row_of)
    native.free(compressed)


@native.kernel
def query(compressed: Any, rows: Any, sources: Any, targets: Any, answers: Any) -> None:
    """Whether each target is reachable from its source. `rows` holds every node's row."""
    row_of, sets, has_intervals = native.cast(rows, int32), compressed.rows, compressed.max_bounds > 1
    for pair in range(len(answers)):
        number, row = row_of[sources[pair]], sets[row_of[targets[pair]]]
        # Which kind a row is, and whether it ends below the number, cannot be predicted. So it is read as
        # both kinds, without a branch; the wrong reading stays in the first 16 bounds and finds nothing.
        width = row.size * native.opaque(row.is_bits)
        in_range = native.opaque(int64(number >> 6 < width))
        bit = native.cast(row.data, int64)[(number >> 6) * in_range] >> (number & 63)
        found = bit & in_range
        if has_intervals:
            found |= intervals.holds(native.cast(row.data, int32), row.size - width, number)
        answers[pair] = found


@native.kernel
def unite(compressed: Any, rows: Any, words: Any) -> None:
    """OR some rows into a full-width array."""
    for row in rows:
        add_row(compressed.rows[row], native.cast(words, int64))


@native.kernel
def overwrite(compressed: Any, number: int, words: Any) -> None:
    """Replace a row by the bits of a full-width array, as intervals if they are few."""
    bounds = native.allocate(int32, compressed.max_bounds)
    size = intervals.from_bits(native.cast(words, int64), len(words), bounds, compressed.max_bounds)
    if size:
        data = native.cast(native.allocate_zeroed(int32, size + LANES), uint8)
        native.copy(native.cast(data, int32), bounds, size)
    else:
        data = native.cast(native.allocate_zeroed(int64, len(words) + LANES), uint8)
        native.copy(native.cast(data, int64), native.cast(words, int64), len(words))
    native.free(bounds)
    row = compressed.rows[number]
    if row.is_edited:
        native.free(row.data)
    row.data, row.size, row.is_bits, row.is_edited = data, size or len(words), size == 0, True
    compressed.has_edits = True


def footprint(compressed: Compressed) -> int:
    """The bytes that a map holds."""
    edited = [
        row for row in compressed.rows[: compressed.size if compressed.has_edits else 0] if row.is_edited
    ]
    own = sum((row.size + LANES) * (_WORD_BYTES if row.is_bits else _BOUND_BYTES) for row in edited)
    return compressed.size * (sizeof(Row) + sizeof(c_int32)) + compressed.block_bytes + own
