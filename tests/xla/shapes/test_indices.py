import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from tests.xla.shapes import reference
from xlalab.errors import InputError
from xlalab.xla import shapes

MOST = 4**4


@st.composite
def windows(draw):
    shape = draw(reference.arrays(4, [1, 2, 3, 4, 4, 0], dynamic=False))
    base = [draw(st.integers(0, max(size - 1, 0))) for size in shape.dimensions]
    count = [draw(st.integers(0, size - start)) for size, start in zip(shape.dimensions, base, strict=True)]
    return shape, {"base": base, "count": count, "step": [draw(st.integers(1, 3)) for _ in base]}


def record(index, rows, used, stop_after):
    for i in range(len(index)):
        rows[used[0], i] = index[i]
    used[0] += 1
    return used[0] != stop_after


def record_by_thread(index, thread, rows, used):
    for i in range(len(index)):
        rows[thread, used[thread], i] = index[i]
    used[thread] += 1
    return False


@pytest.mark.parametrize("visitor", [record, njit(record)], ids=["python", "numba"])
@given(window=windows(), stop_after=st.integers(1, 5) | st.just(-1))
def test_indices_come_in_layout_order_until_stopped(visitor, window, stop_after):
    shape, options = window
    rows, used = np.zeros((MOST, shape.rank), np.int64), np.zeros(1, np.int64)
    finished = shapes.for_each_index(shape, visitor, rows, used, stop_after, **options)
    expected = reference.indices(shape, **options)
    assert finished == (not 0 < stop_after <= len(expected))
    assert list(map(tuple, rows[: used[0]])) == (expected if finished else expected[:stop_after])


@pytest.mark.parametrize("visitor", [record_by_thread, njit(record_by_thread)], ids=["python", "numba"])
@given(window=windows(), threads=st.integers(1, 5))
def test_threads_share_out_every_index_once_and_ignore_false(visitor, window, threads):
    shape, options = window
    rows, used = np.zeros((threads, MOST, shape.rank), np.int64), np.zeros(threads, np.int64)
    shapes.for_each_index_parallel(shape, visitor, rows, used, threads=threads, **options)
    seen = [tuple(row) for thread in range(threads) for row in rows[thread, : used[thread]]]
    assert sorted(seen) == sorted(reference.indices(shape, **options))


def visited(text, **options):
    seen = []
    shapes.for_each_index(shapes.parse(text), seen.append, **options)
    return seen


def test_edge_cases():
    assert visited("f32[]") == [()]
    assert visited("f32[2,0]") == []
    assert visited("f32[2,2]{0,1}") == [(0, 0), (1, 0), (0, 1), (1, 1)]
    assert visited("f32[3,2]", base=[2, 0], count=[0, 2]) == [(2, 0), (2, 1)]
    assert visited("f32[5]", base=[1], step=[10**30]) == [(1,)]
    assert not shapes.for_each_index(shapes.parse(f"f32[{2**62}]"), lambda index: False)


def test_shares_run_at_the_same_time():
    meeting, met = threading.Barrier(3, timeout=30), []
    shapes.for_each_index_parallel(shapes.parse("f32[1,3]"), lambda *_: met.append(meeting.wait()), threads=3)
    assert sorted(met) == [0, 1, 2]


def test_an_error_is_kept_while_the_other_shares_finish():
    seen = []

    def visit(index, thread):
        if thread < 2:
            raise KeyError(thread)
        seen.append(index)

    with pytest.raises(KeyError, match="0"):
        shapes.for_each_index_parallel(shapes.parse("f32[6]"), visit, threads=3)
    assert seen == [(4,), (5,)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("(f32[2])", {}, "has no indices"),
        ("f32[?]", {}, "has no indices"),
        ("f32[2]", {"base": [0, 0]}, "base must be 1 whole"),
        ("f32[2]", {"count": [-1]}, "count must be"),
        ("f32[2]", {"count": 2}, "count must be"),
        ("f32[2]", {"step": [0]}, "of 1 or more"),
        ("f32[2]", {"count": [3]}, "index 2 lies outside dimension 0"),
        ("f32[2]", {"base": [2]}, "index 2 lies outside dimension 0"),
    ],
)
def test_bad_windows(text, options, message):
    with pytest.raises(InputError, match=message):
        visited(text, **options)


def test_bad_thread_counts():
    with pytest.raises(InputError, match="threads must be"):
        shapes.for_each_index_parallel(shapes.parse("f32[2]"), print, threads=0)
