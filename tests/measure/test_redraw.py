import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from xlalab.measure.redraw import is_movable, moved


@given(st.data(), arrays.arrays(arrays.integer_dtypes(), arrays.array_shapes()), st.randoms())
def test_moved_views_keep_their_values_strides_and_overlap(data, whole, rng):
    whole = whole.copy(data.draw(st.sampled_from("CF")))
    index = data.draw(st.tuples(*map(st.slices, whole.shape)))
    new_whole, [new_part, same] = moved((whole, [whole[index], whole]), rng)
    assert same is new_whole
    assert not np.shares_memory(whole, new_whole)
    for before, after in ((whole, new_whole), (whole[index], new_part)):
        assert (after.dtype, after.strides, after.tolist()) == (before.dtype, before.strides, before.tolist())
    new_whole[...] = 7
    assert (new_part == 7).all()


def test_an_array_lands_anywhere_but_a_view_keeps_the_alignment_it_was_given():
    whole, rng = np.zeros(100), random.Random(0)
    whole.flags.writeable = False
    assert {moved(whole, rng).ctypes.data % 64 for _ in range(50)} == {0, 16, 32, 48}
    assert {moved(whole[3:], rng).ctypes.data % 64 for _ in range(50)} == {whole[3:].ctypes.data % 64}
    assert not moved(whole, rng).flags.writeable


@pytest.mark.parametrize(
    "value", [object(), {"a": 1}, np.array([None]), np.frombuffer(b"12345678"), np.ma.zeros(3)]
)
def test_what_may_hold_an_address_is_not_moved(value):
    assert is_movable((np.zeros(3), 1, "text", [2.0]))
    assert not is_movable((np.zeros(3), value))
