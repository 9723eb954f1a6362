"""XLA's ForEachIndex: walks over the indices of an array, most minor dimension fastest."""

import numbers
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from xlalab.errors import InputError
from xlalab.xla.shapes.queries import require_shape
from xlalab.xla.shapes.shape import UNBOUNDED, Shape, abridged, whole_numbers
from xlalab.xla.shapes.visiting import Visitor, goes_on, is_compiled

PerDimension = Sequence[int] | None


def for_each_index(
    shape: Shape,
    visitor: Visitor,
    *state: Any,
    base: PerDimension = None,
    count: PerDimension = None,
    step: PerDimension = None,
) -> bool:
    """Call `visitor(index, *state)` for each index from `base` up to `base + count`, by `step`.

    A count of 0 pins a dimension at its base. A visitor that returns False stops the walk, which then
    returns False. A numba visitor's index is an array that the walk reuses.
    """
    return _walk(_ranges(shape, base, count, step), _order(shape), visitor, state, may_stop=True)


def for_each_index_parallel(
    shape: Shape,
    visitor: Visitor,
    *state: Any,
    base: PerDimension = None,
    count: PerDimension = None,
    step: PerDimension = None,
    threads: int | None = None,
) -> None:
    """Like `for_each_index`, with `visitor(index, thread, *state)` called from up to `threads` threads.

    What the visitor returns is ignored. An exception ends its own thread's share; the other shares finish,
    and the exception of the earliest share is then raised.
    """
    threads = (os.cpu_count() or 1) if threads is None else threads
    if not isinstance(threads, numbers.Integral) or threads < 1:
        raise InputError(f"threads must be a whole number of 1 or more, not {threads!r}")
    ranges, order = _ranges(shape, base, count, step), _order(shape)
    shares = _shares(ranges, order, threads)
    with ThreadPoolExecutor(len(shares)) as pool:
        walks = [
            pool.submit(_walk, share, order, visitor, (thread, *state), may_stop=False)
            for thread, share in enumerate(shares)
        ]
    for walk in walks:
        walk.result()


def _walk(
    ranges: list[range], order: tuple[int, ...], visitor: Visitor, state: tuple[Any, ...], may_stop: bool
) -> bool:
    compiled = is_compiled(visitor)
    if not all(ranges):
        return True
    if not compiled:
        return all(goes_on(visitor(index, *state)) or not may_stop for index in _product(ranges, order))
    from xlalab.xla.shapes import visitors

    return visitors.walk_indices(ranges, order, visitor, state, may_stop)


def _product(ranges: list[range], order: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    # Not itertools.product, which would first list every value of a huge dimension.
    index = [values.start for values in ranges]
    while True:
        yield tuple(index)
        for dimension in order:
            index[dimension] += ranges[dimension].step
            if index[dimension] < ranges[dimension].stop:
                break
            index[dimension] = ranges[dimension].start
        else:
            return


def _shares(ranges: list[range], order: tuple[int, ...], threads: int) -> list[list[range]]:
    """Cut the most major dimension that has work for every thread, or else the longest."""
    if not ranges or not all(ranges):
        return [ranges]
    cut = max(reversed(order), key=lambda dimension: min(len(ranges[dimension]), threads))
    whole, pieces = ranges[cut], min(len(ranges[cut]), threads)
    parts = (whole[len(whole) * i // pieces : len(whole) * (i + 1) // pieces] for i in range(pieces))
    return [[*ranges[:cut], part, *ranges[cut + 1 :]] for part in parts]


def _order(shape: Shape) -> tuple[int, ...]:
    order = shape.minor_to_major or tuple(reversed(range(shape.rank)))
    if sorted(order) != list(range(shape.rank)):
        raise InputError(f"the layout of {abridged(shape)} must name each of its dimensions once")
    return order


def _ranges(shape: Shape, base: PerDimension, count: PerDimension, step: PerDimension) -> list[range]:
    if not require_shape(shape).is_array or UNBOUNDED in shape.dimensions:
        raise InputError(f"{abridged(shape)} has no indices: it is not an array of bounded size")
    base = _per_dimension("base", base, [0] * shape.rank, least=0)
    rest = [max(size - start, 0) for size, start in zip(shape.dimensions, base, strict=True)]
    count = _per_dimension("count", count, rest, least=0)
    step = _per_dimension("step", step, [1] * shape.rank, least=1)
    if 0 in shape.dimensions:
        return [range(0)] * shape.rank
    ranges = []
    for dimension, size in enumerate(shape.dimensions):
        extent = max(count[dimension], 1)
        values = range(base[dimension], base[dimension] + extent, min(step[dimension], extent))
        # Compiled visitors index arrays unchecked, so an index outside the shape must never reach one.
        if values[-1] >= size:
            raise InputError(f"index {values[-1]} lies outside dimension {dimension} of {abridged(shape)}")
        ranges.append(values)
    return ranges


def _per_dimension(name: str, given: Any, default: list[int], least: int) -> list[int]:
    if given is None:
        return default
    values = whole_numbers(name, given)
    if len(values) != len(default) or min(values, default=least) < least:
        raise InputError(f"{name} must be {len(default)} whole numbers of {least} or more, not {given!r}")
    return list(values)
