import subprocess
import sys
from typing import NamedTuple

import cloudpickle
import numba
import numpy as np
import pytest

from xlalab.errors import InputError
from xlalab.xla import ffi
from xlalab.xla.ffi.functions import _cause

EMPTY = ffi.Binding()
VECTOR = ffi.Buffer(np.float32, 1)


class Pair(NamedTuple):
    a: int
    b: int


def nothing():
    pass


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ffi.Buffer("float33"), "no element type 'float33'; choose from pred, s8"),
        (lambda: ffi.Buffer(object), "no element type"),
        (lambda: ffi.Buffer("f32", -1), "rank must be"),
        (lambda: ffi.Buffer("f32", True), "rank must be"),
        (lambda: ffi.Array("bf16"), "cannot hold bf16"),
        (lambda: EMPTY.arg(np.float32), "expected a Buffer"),
        (lambda: EMPTY.remaining_args().arg(), "no argument can follow"),
        (lambda: EMPTY.remaining_rets().remaining_rets(), "no result can follow"),
        (lambda: EMPTY.attr("a", None), "cannot hold None"),
        (lambda: EMPTY.attr("a\0", int), "without NUL"),
        (lambda: EMPTY.attr("a", tuple), "must be a NamedTuple"),
        (lambda: EMPTY.attr("a", int).attrs(Pair), "cannot follow attr"),
        (lambda: EMPTY.attrs(Pair).attr("a", int), "cannot follow attrs"),
        (lambda: EMPTY.attrs(int), "takes a NamedTuple"),
        (lambda: ffi.Binding(EMPTY.arg().operands * 256).arg(), "at most 256"),
        (lambda: EMPTY.to(nothing, "fast"), "choose from old, new, best"),
        (lambda: EMPTY.to(print), "expected a numba or Python function"),
        (lambda: EMPTY.to(nothing).call([]), "with a CallFrame"),
        (lambda: EMPTY.arg().to(nothing).address, "nothing has 0 parameters, but is bound to 1"),
        (lambda: EMPTY.to(lambda: 1.5).address, "returns float64"),
        (lambda: EMPTY.arg().to(lambda x: x.array).address, "use its `bytes`"),
        (lambda: EMPTY.arg().to(lambda x: x.lenght).address, "Unknown attribute 'lenght'"),
        (lambda: ffi.CallFrame(np.zeros((2, 2))), "put a single array in a list"),
        (lambda: ffi.CallFrame([np.array(["a"])]), "no element type"),
        (lambda: ffi.CallFrame([[1, [2]]]), "not an array"),
        (lambda: ffi.CallFrame([], [np.zeros(4)[::2]]), "dense, row-major and writable"),
        (lambda: ffi.CallFrame([], [np.frombuffer(bytes(8))]), "dense, row-major and writable"),
        (lambda: ffi.CallFrame([], [np.zeros(4, ">f4")]), "no element type"),
        (lambda: ffi.CallFrame(attrs={"a": np.zeros((2, 2))}), "attribute 'a' must be"),
        (lambda: ffi.CallFrame(attrs={"a": 2**70}), "attribute 'a' must be"),
        (lambda: ffi.CallFrame(attrs={"a": "\ud800"}), "UTF-8"),
        (lambda: ffi.CallFrame(attrs={1: 1}), "from names to values"),
    ],
)
def test_bad_input_gets_one_line(attempt, message):
    with pytest.raises(InputError, match=message) as raised:
        attempt()
    assert "\n" not in str(raised.value)


def test_xla_names_win_over_numpy_codes():
    assert ffi.Buffer("u8") == ffi.Buffer(np.uint8) == ffi.Buffer(ffi.DataType.U8)
    assert ffi.Buffer("f16") == ffi.Buffer("float16")


def test_an_exception_becomes_an_error_with_its_message():
    @numba.njit
    def fail(how):
        if how == 1:
            raise ValueError("100% wrong", how)
        if how == 2:
            raise ffi.CallError("too far", ffi.ErrorCode.OUT_OF_RANGE)
        if how == 3:
            raise ffi.CallError("not fine", ffi.ErrorCode.OK)
        if 1 // (how - 4) == 99:
            raise AssertionError

    handler = EMPTY.attr("how", int).to(fail)
    handler.call(ffi.CallFrame(attrs={"how": 0}))
    for how, code, message in [
        (1, ffi.ErrorCode.UNKNOWN, "ValueError: ('100% wrong', 1)"),
        (2, ffi.ErrorCode.OUT_OF_RANGE, "too far"),
        (3, ffi.ErrorCode.UNKNOWN, "CallError: not fine"),
        (4, ffi.ErrorCode.UNKNOWN, "ZeroDivisionError: integer division by zero"),
    ]:
        with pytest.raises(ffi.CallError) as raised:
            handler.call(ffi.CallFrame(attrs={"how": how}))
        assert raised.value.code == code
        assert str(raised.value).endswith(message)


def test_a_pickled_handler_leaves_its_address_behind():
    handler = EMPTY.to(nothing, "new")
    assert handler.address != cloudpickle.loads(cloudpickle.dumps(handler)).address


def test_all_but_the_bridge_works_without_jax():
    script = """
import sys
sys.modules["jax"] = sys.modules["jaxlib"] = None
from xlalab import XlalabError
from xlalab.xla import ffi
ffi.Binding().to(lambda: None, "new").call(ffi.CallFrame())
try:
    ffi.jax_kernel(lambda out: None)
except XlalabError as error:
    print(error)
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "pip install 'xlalab[jax]'" in printed


@pytest.mark.parametrize("name", ["u1", "u2", "u4"])
def test_xlas_narrow_types_are_not_taken_for_numpys_wide_ones(name):
    with pytest.raises(InputError, match="no element type"):
        ffi.Buffer(name)


def test_a_jax_array_is_not_split_into_one_argument_a_row():
    import jax

    with pytest.raises(InputError, match="put a single array in a list"):
        ffi.CallFrame(jax.numpy.ones((2, 3)))


@pytest.mark.parametrize("given", [{"args": 3}, {"rets": None}, {"attrs": np.ones(2)}, {"attrs": 0}])
def test_a_frame_refuses_what_is_no_list_or_mapping(given):
    with pytest.raises(InputError, match=r"lists of arrays|must be a mapping"):
        ffi.CallFrame(**given)


def test_numbas_colour_codes_do_not_hide_the_cause():
    report = "Failed in nopython mode\n\x1b[1mNo implementation:\n  TypingError: use its `bytes`\x1b[0m\n"
    assert _cause(Exception(report)) == "use its `bytes`"
