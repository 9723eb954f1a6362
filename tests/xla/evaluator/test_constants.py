import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from xlalab.errors import InputError
from xlalab.xla import shapes
from xlalab.xla.evaluator.constants import read_constant


def read(shape, text):
    return read_constant(text, shapes.parse(shape))


@pytest.mark.parametrize(
    ("shape", "text", "expected"),
    [
        ("pred[]", "true", True),
        ("pred[3]", "{1, 0, false}", [True, False, False]),
        ("u64[]", "18446744073709551615", 2**64 - 1),
        ("f16[3]", "{inf, -inf, 1e+09}", [np.inf, -np.inf, np.inf]),
        ("bf16[]", "0.1001", 0.10009765625),
        ("c64[2]", "{(1, -2), (0.5, inf)}", [1 - 2j, complex(0.5, np.inf)]),
        ("s8[2,1,2]", "{ /*i0=0*/ { {1, 2} }, /*i0=1*/ { {3, -4} } }", [[[1, 2]], [[3, -4]]]),
        ("f32[2,0]", "{ {}, {} }", [[], []]),
    ],
)
def test_values(shape, text, expected):
    assert read(shape, text).tolist() == expected


def test_tuples_and_signed_nans():
    count, (nans,) = read("(s32[], (f32[3]))", "( 7, ( {nan, -nan, nan(0x1234)} ) )")
    assert count == 7 and np.isnan(nans).all()
    assert np.signbit(nans).tolist() == [False, True, False]


@given(arrays(np.float32, array_shapes(min_dims=0)))
def test_printed_arrays_read_back(array):
    text = repr(array.tolist()).replace("[", "{").replace("]", "}")
    np.testing.assert_array_equal(read(f"f32{list(array.shape)}", text), array, strict=True)


@pytest.mark.parametrize(
    ("shape", "text"),
    [
        ("s8[]", "128"),
        ("u8[]", "-1"),
        ("s32[]", "1.5"),
        ("f32[2]", "{1}"),
        ("f32[1]", "{1, 2}"),
        ("f32[]", "1 2"),
    ],
)
def test_a_value_of_another_shape_or_type_is_refused(shape, text):
    with pytest.raises(InputError, match="not a value of"):
        read(shape, text)


@given(st.sampled_from(["f32[2]", "c64[]", "(pred[], s8[1])"]), st.text("{}(), 1-.enatru/*", max_size=12))
def test_any_text_gives_a_value_or_an_input_error(shape, text):
    with contextlib.suppress(InputError):
        value = read(shape, text)
        assert isinstance(value, tuple) or value.shape == shapes.parse(shape).dimensions
