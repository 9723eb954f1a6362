"""The `best` map: each node's ancestors as a few intervals, or as bits where they are too scattered.

Numbered in post-order, deepest input first, most of a node's ancestors lie just below it (Agrawal, Borgida
and Jagadish, 1989). A row of bits ends at its own number, so at worst the map is a triangular bit matrix.
A graph that is small, or looks scattered, is built as that triangle at once, and is spared the numbering.
"""

from ctypes import POINTER, c_int32, c_int64, c_uint8, c_void_p, sizeof
from typing import Any

from numba import boolean, int32, int64, none, uint8

from xlalab import native
from xlalab.native import Prototype, pointer_to
from xlalab.xla.reachability import intervals
from xlalab.xla.reachability.intrinsics import LANES, bits_up_to, copy_chunk, or_chunk, set_in_chunk
from xlalab.xla.reachability.ordering import Adjacency, deepest_first_order, post_order
from xlalab.xla.reachability.scatter import looks_scattered

# Below this a triangle of bits takes about 4 MiB at most, and is quicker to build and ask than intervals.
_FEWEST_NODES_FOR_INTERVALS = 8192
# Above this, trying intervals costs little beside a triangle, and a wrong guess would cost much memory.
_MOST_NODES_FOR_A_GUESS = 32768
_BITS_PER_BOUND = 256  # Merging a bound costs about as much as ORing this many bits.
_MOST_SPARED = 31  # rows of bits between two that are tried as intervals
_BOUND_BYTES = 4
_WORD_BYTES = 8
_CHUNK_WORDS, _WHOLE = 4, 255  # Rows of bits are made 256 at a time; the last bit of such a chunk.
_CHUNK_BYTES = _CHUNK_WORDS * _WORD_BYTES
_LONG_ROW = 16  # chunks, from which memcpy is worth its call
_PADDING_BYTES = LANES * _BOUND_BYTES  # A query reads this much of any row.
_FILLED, _UNSORTED, _NO_MEMORY = range(3)


class Row(native.Struct):
    _fields_ = (
        ("data", c_void_p),
        ("size", c_int32),  # in bounds or in bits. Bits beyond it may be set, and belong to other rows
        ("is_bits", c_uint8),
        ("is_edited", c_uint8),  # then its data is an allocation of its own, not part of a block
    )


class Block(native.Struct):
    """The head of an allocation that rows are packed into."""

    _fields_ = (("previous", c_void_p),)


class Compressed(native.Struct):
    """One allocation holds this, then `rows`, then `row_of`."""

    _fields_ = (
        ("size", c_int64),
        ("row_of", POINTER(c_int32)),
        ("rows", POINTER(Row)),
        ("max_bounds", c_int64),  # a row with more is kept as bits
        ("last_block", c_void_p),
        ("block_bytes", c_int64),  # of all blocks together
        ("in_stored_order", c_uint8),  # then all rows are bits, and a node's number is its index
        ("has_edits", c_uint8),
    )


_COMPRESSED = pointer_to(Compressed)
_ADJACENCY = pointer_to(Adjacency)
_BUILD = Prototype(_COMPRESSED, _ADJACENCY, int64)


@native.out_of_line(_BUILD)
def build_best(graph: Any, budget: int) -> Any:
    """The map, or null if memory ran out or its rows need more than `budget` bytes."""
    n = graph.size
    if n < _FEWEST_NODES_FOR_INTERVALS or (
        n <= _MOST_NODES_FOR_A_GUESS and n * n // 8 <= budget and looks_scattered(graph)
    ):
        return build_as_bits(graph, True, budget)
    return build_as_intervals(graph, n // _BITS_PER_BOUND, budget)


@native.out_of_line(_BUILD)
def build_triangular(graph: Any, budget: int) -> Any:
    """The ablation: every row is bits, in words of its own."""
    return build_as_bits(graph, False, budget)


@native.out_of_line(Prototype(_COMPRESSED, _ADJACENCY, boolean, int64))
def build_as_bits(graph: Any, shares_words: bool, budget: int) -> Any:
    """With `shares_words`, a node whose one input is the node before it extends that node's row."""
    compressed = _allocate_map(graph.size, 0)
    if native.is_null(compressed):
        return compressed
    # Most graphs store every node after its inputs. One that does not soon shows it.
    outcome = _fill_with_bits(compressed, graph, native.null(int32), True, shares_words, budget)
    compressed.in_stored_order = outcome == _FILLED
    if outcome == _UNSORTED:
        _free_blocks(compressed)
        order = post_order(graph, native.null(int32))
        if not native.is_null(order):
            outcome = _fill_with_bits(compressed, graph, order, False, shares_words, budget)
        native.free(order)
    return compressed if outcome == _FILLED else _give_up(compressed, native.null(int32))


@native.inline
def _fill_with_bits(
    compressed: Any, graph: Any, order: Any, as_stored: bool, shares_words: bool, budget: int
) -> int:
    n, starts, all_inputs = graph.size, graph.starts, graph.inputs
    row_of, rows, largest_row = compressed.row_of, compressed.rows, _largest_row(n, 0)
    numbers = native.null(int32) if as_stored else row_of
    unused, room = native.null(uint8), 0
    for number in range(n):
        node = number if as_stored else order[number]
        inputs, count = all_inputs + starts[node], starts[node + 1] - starts[node]
        row_of[node], latest = number, _latest(numbers, inputs, count)
        if latest > number:
            return _UNSORTED
        # Tested as one value, so that a graph with no such nodes pays for one branch only.
        if native.opaque(int64(shares_words & (count == 1) & (latest == number - 1))):
            used = _extend(rows[latest], rows[number])
        else:
            if room < largest_row:
                unused, room = _add_block(compressed, budget)
                if not room:
                    return _NO_MEMORY
            _unite_as_bits(rows, numbers, number, inputs, count, latest, native.cast(unused, int64))
            used = _keep_bits(rows[number], unused, number)
        unused, room = unused + used, room - used
    return _FILLED


@native.out_of_line(Prototype(_COMPRESSED, _ADJACENCY, int64, int64))
def build_as_intervals(graph: Any, max_bounds: int, budget: int) -> Any:
    """A row with more than `max_bounds` bounds is kept as bits.

    Counting the bounds of a row of bits costs as much as making it. So while counts keep finding too many,
    more and more rows are spared theirs.
    """
    n, starts = graph.size, graph.starts
    order, compressed = deepest_first_order(graph), _allocate_map(n, max_bounds)
    scratch = native.allocate(int32, 4 * max_bounds)
    if native.is_null(order) or native.is_null(compressed) or native.is_null(scratch):
        native.free(scratch)
        return _give_up(compressed, order)
    row_of, rows, largest_row = compressed.row_of, compressed.rows, _largest_row(n, max_bounds)
    unused, room = native.null(uint8), 0
    to_spare = spared = 0
    for number in range(n):
        if room < largest_row:
            unused, room = _add_block(compressed, budget)
            if not room:
                native.free(scratch)
                return _give_up(compressed, order)
        node = order[number]
        inputs, count = graph.inputs + starts[node], starts[node + 1] - starts[node]
        row_of[node], latest = number, _latest(row_of, inputs, count)
        bounds, words = native.cast(unused, int32), native.cast(unused, int64)
        size = _unite_as_intervals(compressed, number, inputs, count, latest, bounds, scratch)
        if not size:
            _unite_as_bits(rows, row_of, number, inputs, count, latest, words)
            if spared < to_spare:
                spared += 1
            else:
                size = intervals.from_bits(words, (number >> 6) + 1, scratch, max_bounds)
                to_spare, spared = 0 if size else min(2 * to_spare + 1, _MOST_SPARED), 0
            for bound in range(size):
                bounds[bound] = scratch[bound]
        used = _keep_bounds(rows[number], unused, size) if size else _keep_bits(rows[number], unused, number)
        unused, room = unused + used, room - used
    native.free(scratch)
    native.free(order)
    return compressed


@native.inline
def _allocate_map(n: int, max_bounds: int) -> Any:
    size = native.size_of(Compressed) + n * (native.size_of(Row) + native.size_of(int32))
    compressed = native.cast(native.allocate(uint8, size), Compressed)
    if not native.is_null(compressed):
        native.zero(compressed, 1)
        compressed.size, compressed.max_bounds = n, max_bounds
        compressed.rows = native.cast(compressed + 1, Row)
        compressed.row_of = native.cast(compressed.rows + n, int32)
    return compressed


@native.inline
def _give_up(compressed: Any, order: Any) -> Any:
    native.free(order)
    if not native.is_null(compressed):
        destroy(compressed)
    return native.null(Compressed)


@native.inline
def _largest_row(n: int, max_bounds: int) -> int:
    """The bytes that must be left in a block where a row starts."""
    return (n >> 3) + _CHUNK_BYTES + (max_bounds + 2) * _BOUND_BYTES + _PADDING_BYTES


@native.inline
def _add_block(compressed: Any, budget: int) -> Any:
    """Where the new block's room starts, and its size. The size is 0 if there is no memory for it."""
    n = compressed.size
    room = _largest_row(n, compressed.max_bounds) + 2 * _BOUND_BYTES * n  # A chain fits in one block.
    compressed.block_bytes += native.size_of(Block) + room
    if compressed.block_bytes > budget:
        return native.null(uint8), 0
    block = native.cast(native.allocate(uint8, native.size_of(Block) + room), Block)
    if native.is_null(block):
        return native.null(uint8), 0
    block.previous, compressed.last_block = compressed.last_block, block
    return native.cast(block + 1, uint8), room


@native.inline
def _number(row_of: Any, node: int) -> int:
    """A null `row_of` stands for the stored order."""
    return node if native.is_null(row_of) else row_of[node]


@native.inline
def _latest(row_of: Any, inputs: Any, count: int) -> int:
    """The highest number among some inputs."""
    latest = -1
    for each in range(count):
        latest = max(latest, _number(row_of, inputs[each]))
    return latest


@native.inline
def _keep_bits(row: Any, data: Any, number: int) -> int:
    """Fill in a row, and return the bytes that it takes."""
    row.data, row.size, row.is_bits, row.is_edited = data, number + 1, True, False
    return ((number >> 8) + 1) * _CHUNK_BYTES


@native.inline
def _keep_bounds(row: Any, data: Any, size: int) -> int:
    row.data, row.size, row.is_bits, row.is_edited = data, size, False, False
    return size * _BOUND_BYTES


@native.inline
def _extend(previous: Any, row: Any) -> int:
    """Make a row of the one before and one more bit, in the same words. Returns the bytes added."""
    words, number = native.cast(previous.data, int64), previous.size
    _keep_bits(row, previous.data, number)
    if number & _WHOLE:
        set_in_chunk(_chunk(words, number >> 8), number & _WHOLE)
        return 0
    copy_chunk(_chunk(words, number >> 8), words, -1)
    set_in_chunk(_chunk(words, number >> 8), 0)
    return _CHUNK_BYTES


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
def _unite_as_bits(
    rows: Any, row_of: Any, number: int, inputs: Any, count: int, latest: int, words: Any
) -> None:
    """Most rows are so short that a call of memcpy, or setting up a vectorised loop, would outweigh them."""
    copied = 0
    if count and rows[latest].is_bits:
        others, copied = native.cast(rows[latest].data, int64), latest >> 8
        if copied < _LONG_ROW:
            for chunk in range(copied):
                hidden = native.opaque(chunk)  # or the optimiser would make that call of the loop
                copy_chunk(_chunk(words, hidden), _chunk(others, hidden), _WHOLE)
        else:
            native.copy(words, others, copied * _CHUNK_WORDS)
        copy_chunk(_chunk(words, copied), _chunk(others, copied), latest & _WHOLE)
        copied += 1
    for chunk in range(copied, (number >> 8) + 1):
        copy_chunk(_chunk(words, native.opaque(chunk)), words, -1)
    for each in range(count if count > 1 or not copied else 0):
        other = _number(row_of, inputs[each])
        if not (words[other >> 6] >> (other & 63)) & 1:
            _add_input(rows[other], other, words)
    set_in_chunk(_chunk(words, number >> 8), number & _WHOLE)


@native.inline
def _chunk(words: Any, chunk: int) -> Any:
    return words + chunk * _CHUNK_WORDS


@native.inline
def _add_input(row: Any, number: int, words: Any) -> None:
    """As `add_row`, but `words` must have room for whole chunks."""
    if row.is_bits:
        others, last = native.cast(row.data, int64), number >> 8
        for chunk in range(last):
            or_chunk(_chunk(words, chunk), _chunk(others, chunk), _WHOLE)
        or_chunk(_chunk(words, last), _chunk(others, last), number & _WHOLE)
        native.count("words ORed", (last + 1) * _CHUNK_WORDS)
    else:
        intervals.set_bits(native.cast(row.data, int32), row.size, words)


@native.inline
def add_row(row: Any, words: Any) -> None:
    """OR a row of either kind into an array of words."""
    if row.is_bits:
        others, last = native.cast(row.data, int64), row.size - 1
        for word in range(last >> 6):
            words[word] |= others[word]
        words[last >> 6] |= others[last >> 6] & bits_up_to(last)
    else:
        intervals.set_bits(native.cast(row.data, int32), row.size, words)


@native.out_of_line(Prototype(none, _COMPRESSED))
def destroy(compressed: Any) -> None:
    if compressed.has_edits:
        for number in range(compressed.size):
            if compressed.rows[number].is_edited:
                native.free(compressed.rows[number].data)
    _free_blocks(compressed)
    native.free(compressed)


@native.inline
def _free_blocks(compressed: Any) -> None:
    block = compressed.last_block
    while not native.is_null(block):
        previous = native.cast(block, Block).previous
        native.free(block)
        block = previous
    compressed.last_block, compressed.block_bytes = block, 0


@native.inline
def _has_bit(row: Any, number: int) -> int:
    """For a row of bits. Its block has room for a full-width row, so a word past its end can be read."""
    return (native.cast(row.data, int64)[number >> 6] >> (number & 63)) & int64(number < row.size)


@native.inline
def _has(row: Any, number: int) -> int:
    """For a row of either kind."""
    # Which kind a row is, and whether it ends below the number, cannot be predicted. So it is read as
    # both kinds, without a branch; the wrong reading stays in the first 16 bounds and finds nothing.
    bits = row.size * native.opaque(row.is_bits)
    in_range = native.opaque(int64(number < bits))
    bit = native.cast(row.data, int64)[(number >> 6) * in_range] >> (number & 63)
    return bit & in_range | intervals.holds(native.cast(row.data, int32), row.size - bits, number)


@native.kernel
def query(compressed: Any, rows: Any, sources: Any, targets: Any, answers: Any) -> None:
    """Whether each target is reachable from its source. `rows` holds every node's row."""
    row_of, sets = native.cast(rows, int32), compressed.rows
    if compressed.in_stored_order:
        for pair in range(len(answers)):
            answers[pair] = _has_bit(sets[targets[pair]], sources[pair])
    elif not compressed.max_bounds:
        for pair in range(len(answers)):
            answers[pair] = _has_bit(sets[row_of[targets[pair]]], row_of[sources[pair]])
    else:
        for pair in range(len(answers)):
            answers[pair] = _has(sets[row_of[targets[pair]]], row_of[sources[pair]])


@native.kernel
def query_one(address: int, rows: Any, source: int, target: int) -> bool:
    return _has(native.cast(address, Compressed).rows[rows[target]], rows[source]) != 0


@native.kernel
def unite(compressed: Any, rows: Any, words: Any) -> None:
    """OR some rows into a full-width array."""
    for row in rows:
        add_row(compressed.rows[row], native.cast(words, int64))


@native.kernel
def overwrite(compressed: Any, number: int, words: Any) -> bool:
    """Replace a row by the bits of a full-width array, as intervals if they are few. False without memory."""
    bounds = native.allocate(int32, compressed.max_bounds + 1)
    if native.is_null(bounds):
        return False
    size = intervals.from_bits(native.cast(words, int64), len(words), bounds, compressed.max_bounds)
    used = size * _BOUND_BYTES or len(words) * _WORD_BYTES
    data = native.allocate_zeroed(uint8, used + _PADDING_BYTES)
    if not native.is_null(data):
        native.copy(data, native.cast(bounds, uint8) if size else native.cast(words, uint8), used)
        row = compressed.rows[number]
        if row.is_edited:
            native.free(row.data)
        row.data, row.size, row.is_bits, row.is_edited = data, size or 64 * len(words), size == 0, True
        compressed.has_edits = True
    native.free(bounds)
    return not native.is_null(data)


def footprint(compressed: Compressed) -> int:
    """The bytes that a map holds."""
    edited = [
        row for row in compressed.rows[: compressed.size if compressed.has_edits else 0] if row.is_edited
    ]
    own = sum((row.size // 8 if row.is_bits else row.size * _BOUND_BYTES) + _PADDING_BYTES for row in edited)
    return compressed.size * (sizeof(Row) + sizeof(c_int32)) + compressed.block_bytes + own
