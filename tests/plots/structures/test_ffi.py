import numpy as np
import pytest

from tests.plots.legibility import flaws, words
from xlalab.errors import InputError
from xlalab.plots.structures.ffi import call_frame
from xlalab.xla import ffi


def test_the_frame_is_drawn_from_its_memory():
    array = np.zeros((7, 3), np.uint8)
    figure = call_frame(ffi.CallFrame([array, None, np.float64(1)], attrs={"alpha": 2.0}))
    for text in (
        "168 B",
        "48 B",
        "u8",
        "token",
        "[7, 3]",
        "attrs.size 1",
        f"{array.ctypes.data & 0xFFFF:04x}",
    ):
        assert text in words(figure)
    assert flaws(figure) == []
    assert flaws(call_frame()) == []


def test_a_frame_without_arguments_is_refused():
    with pytest.raises(InputError, match="1 to 4 arguments, not 0"):
        call_frame(ffi.CallFrame())
