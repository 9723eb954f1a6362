"""`best`, over whole arrays: as few and as long rows as the strides allow, on as many threads as pay."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from xlalab import native
from xlalab.xla.evaluator.literal import MAX_RANK
from xlalab.xla.evaluator.loops import ROW, Access, Chain, row_loop
from xlalab.xla.evaluator.operations import Operation
from xlalab.xla.evaluator.pool import BYTES, TASK, Pool, parallel_for
from xlalab.xla.evaluator.vector_math import VECTOR_OPS

MAX_STEPS = 64  # ops in one loop
_MAX_ARRAYS = 4 * MAX_STEPS  # an op reads at most three and writes one
_GRAIN = 64  # elements: partitions start on cache lines of their own

# Work is counted in bytes moved, and an op as the bytes that could be moved in its time. A thread pays
# for its waking from this much work on; benchmarks/components/evaluator.py measures both sides of it.
WORK_PER_THREAD = 768 << 10
_LONG_LOOP = 1 << 20
_CHEAP_OP, _VECTOR_MATH, _LIBRARY_CALL = 0.25, 3, 30  # for each byte of the result
_CALLS_LIBRARY = {
    *("sine", "cosine", "tan", "sinh", "cosh", "asin", "acos", "asinh", "acosh", "atanh", "atan2", "cbrt"),
    *("erf", "exponential-minus-one", "log-plus-one", "logistic", "power", "remainder"),
}


class Walk(native.Struct):
    """Dimensions are merged where every array allows it. Dimension 0 is the row."""

    _fields_ = (
        ("row", ctypes.c_void_p),
        ("threads", ctypes.c_int64),
        ("elements", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("arrays", ctypes.c_int64),
        ("sizes", ctypes.c_int64 * MAX_RANK),
        ("strides", ctypes.c_int64 * (MAX_RANK * _MAX_ARRAYS)),  # in bytes, by dimension and then by array
    )


def plan_walk(chain: Chain, arrays: Sequence[np.ndarray], threads: int) -> tuple[Walk, Any]:
    """The walk over inputs and then outputs, all of one shape, and the loop whose address is its `row`."""
    sizes, strides = _merged_dimensions(arrays)
    accesses = tuple(
        {0: Access.REPEATED, array.itemsize: Access.CONTIGUOUS}.get(step, Access.STRIDED)
        for array, step in zip(arrays, strides[0], strict=True)
    )
    elements = math.prod(sizes)
    moved = sum(array.itemsize for array, step in zip(arrays, strides[0], strict=True) if step)
    work = elements * (moved + sum(_work(operation) for operation, _ in chain.steps))
    walk = Walk(
        threads=max(1, min(threads, int(work // WORK_PER_THREAD))),
        elements=elements,
        rank=len(sizes),
        arrays=len(arrays),
        sizes=tuple(sizes),
        strides=tuple(step for steps in strides for step in steps),
    )
    # A core runs slowly while it powers up its 512-bit units, which only a long loop earns back.
    return walk, row_loop(chain, accesses, work >= _LONG_LOOP)


def _merged_dimensions(arrays: Sequence[np.ndarray]) -> tuple[list[int], list[list[int]]]:
    output = arrays[-1]
    sizes: list[int] = []
    strides: list[list[int]] = []
    for dimension in sorted(range(output.ndim), key=lambda each: abs(output.strides[each])):
        size, steps = output.shape[dimension], [array.strides[dimension] for array in arrays]
        if size == 1:
            continue
        if sizes and steps == [step * sizes[-1] for step in strides[-1]]:
            sizes[-1] *= size
        else:
            sizes.append(size)
            strides.append(steps)
    return sizes or [1], strides or [[array.itemsize for array in arrays]]


def _work(operation: Operation) -> float:
    if operation.opcode in _CALLS_LIBRARY:
        weight: float = _LIBRARY_CALL
    else:
        weight = _VECTOR_MATH if operation.opcode in VECTOR_OPS else _CHEAP_OP
    return weight * operation.result.widened.dtype.itemsize


class _Job(native.Struct):
    _fields_ = (("walk", ctypes.POINTER(Walk)), ("bases", ctypes.POINTER(ctypes.c_void_p)))


@native.out_of_line(TASK)
def _walk_rows(context: Any, begin: int, end: int) -> None:
    job = native.cast(context, _Job)
    walk = job.walk
    index, starts = native.stack(types.int64, MAX_RANK), native.stack(BYTES, _MAX_ARRAYS)
    rest = begin
    for dimension in range(walk.rank):
        index[dimension] = rest % walk.sizes[dimension]
        rest //= walk.sizes[dimension]
    while begin < end:
        for array in range(walk.arrays):
            start, dimension = job.bases[array], 0
            # Opaque bounds keep LLVM from vectorising these loops of two or three steps.
            while native.opaque(dimension) < walk.rank:
                start += index[dimension] * walk.strides[dimension * walk.arrays + array]
                dimension += 1
            starts[array] = start
        length = walk.sizes[0] - index[0]
        length = length if length < end - begin else end - begin
        native.count("indirect calls", 1)
        native.call_indirect(ROW, walk.row, starts, walk.strides, length)
        begin += length
        index[0] = 0
        for dimension in range(1, walk.rank):
            index[dimension] += 1
            if index[dimension] < walk.sizes[dimension]:
                break
            index[dimension] = 0


@native.kernel
def run_walk(walk_at: Any, addresses: Any, pool_at: Any) -> None:
    """`addresses` is an array that holds where each of the walk's arrays starts.

    Python may pass the two structs by address, which saves numba the microseconds of finding their types.
    """
    walk, pool = native.cast(walk_at, Walk), native.cast(pool_at, Pool)
    job = native.stack(_Job, 1)
    job.walk, job.bases = walk, native.cast(addresses, BYTES)
    if walk.elements > 0:
        parallel_for(pool, native.address_of(_walk_rows), job, walk.elements, _GRAIN, walk.threads)
