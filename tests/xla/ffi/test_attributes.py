import functools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.matrix import sampled
from tests.xla.ffi import reference
from tests.xla.ffi.outcomes import refusal
from xlalab import native
from xlalab.xla import ffi

LOG = ffi.Binding().ret(ffi.Buffer("f64", 1))


class Range(NamedTuple):
    lo: np.int32
    hi: float


class Options(NamedTuple):
    # Not in sorted order, and with names that are prefixes of each other or not ASCII.
    weights: ffi.Array("f32")
    é: bool
    span: Range
    sp: str


EXAMPLE = {
    "weights": np.float32([1]),
    "é": np.True_,
    "span": {"lo": np.int32(0), "hi": np.float64(0)},
    "sp": "",
}


@native.helper
def log_named(log, weights, flag, span, text):
    for i, value in enumerate((float(len(weights)), 1.0 * flag, float(span.lo), span.hi, float(len(text)))):
        log.array[i] = value
    for weight in weights:
        log.array[5] += weight


@native.helper
def log_struct(log, options):
    log_named(log, options.weights, options.é, options.span, options.sp)


@functools.cache
def logger(style, variant):
    if style == "struct":
        return LOG.attrs(Options).to(log_struct, variant)
    return (
        LOG.attr("weights", ffi.Array("f32"))
        .attr("é", bool)
        .attr("span", Range)
        .attr("sp", str)
        .to(log_named, variant)
    )


SMALL = st.integers(-99, 99)
STRANGERS = st.sampled_from([np.int64(1), np.float32(1), np.int32([1]), "text", {}, {"lo": np.int32(1)}])


@st.composite
def attributes_near(draw, example, faithful):
    if not faithful and draw(st.integers(0, 4)) == 0:
        return draw(STRANGERS)
    if isinstance(example, dict):
        return draw(dictionaries_near(example, faithful))
    if isinstance(example, str):
        return draw(st.text(max_size=5))
    return np.array(draw(st.lists(SMALL) if example.ndim else SMALL)).astype(example.dtype)


@st.composite
def dictionaries_near(draw, example, faithful):
    made = {name: draw(attributes_near(member, faithful)) for name, member in example.items()}
    if not faithful:
        name = draw(st.sampled_from(list(made)))
        # Keep the name, drop it, add another, or change it a little.
        others = [[name], [], [name, "zz"], [name + "_"], [name[:-1]], [name[:-1] + "x"]]
        value = made.pop(name)
        made |= dict.fromkeys(draw(st.just([name]) | st.sampled_from(others)), value)
    return made


@pytest.mark.parametrize(
    ("style", "variant"),
    [
        ("named", "best"),
        ("struct", "new"),
        ("struct", "best"),
        *sampled([("named", "old"), ("named", "new"), ("struct", "old")], 0),
    ],
)
@given(data=st.data())
def test_every_variant_decodes_as_the_reference_does(style, variant, data):
    for faithful in (True, False, False):
        attrs, log = data.draw(dictionaries_near(EXAMPLE, faithful)), np.zeros(6)
        if style == "struct":
            expected = reference.error([[], reference.struct_problems("attributes", "", EXAMPLE, attrs)])
        else:
            expected = reference.named_error(EXAMPLE, attrs, first_position=1)
        assert refusal(logger(style, variant), ffi.CallFrame([], [log], attrs)) == expected
        if expected is None:
            weights, span = attrs["weights"], attrs["span"]
            assert log.tolist() == [
                len(weights),
                attrs["é"],
                span["lo"],
                span["hi"],
                len(attrs["sp"]),
                weights.sum(),
            ]


def test_a_namedtuple_can_be_given_for_a_struct():
    log = np.zeros(6)
    options = Options(np.float32([1, 2]), True, Range(np.int32(-3), 0.5), "añ")
    logger("struct", "best").call(ffi.CallFrame([], [log], options))
    assert log.tolist() == [2, 1, -3, 0.5, 2, 3]


SCALARS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
SCALARS += ["float32", "float64", "complex64", "complex128"]


@native.helper
def store(out, value):
    out.typed_data[0] = value


@pytest.mark.parametrize("dtype", sampled(SCALARS, 1))
def test_a_scalar_arrives_bit_for_bit(dtype):
    value, out = np.frombuffer(bytes(range(0xA1, 0xB1)), dtype)[0], np.zeros((), dtype)
    handler = ffi.Binding().ret(ffi.Buffer(dtype, 0)).attr("v", dtype).to(store)
    handler.call(ffi.CallFrame([], [out], {"v": value}))
    assert out.tobytes() == value.tobytes()


@functools.cache
def speller():
    def spell(out, text, raw):
        for i in range(len(text)):
            out.array[i] = ord(text[i])
        out.array[-2], out.array[-1] = len(raw), text == "é漢"

    return ffi.Binding().ret(ffi.Buffer("s64", 1)).attr("text", str).attr("text", bytes).to(spell, "new")


def check_spelling(raw):
    out = np.zeros(len(raw) + 2, np.int64)
    refused = refusal(speller(), ffi.CallFrame([], [out], {"text": raw}))
    try:
        text = raw.decode()
    except UnicodeDecodeError as error:
        assert refused.endswith(f"expected UTF-8 at byte {error.start} but got {raw[error.start]:#x}")
    else:
        assert out.tolist() == [*map(ord, text), *[0] * (len(raw) - len(text)), len(raw), text == "é漢"]


@given(st.lists(st.text().map(str.encode) | st.binary(max_size=3)).map(b"".join))
def test_strings_are_read_as_python_reads_them(raw):
    check_spelling(raw)


@pytest.mark.parametrize(
    "raw",
    [
        "é漢".encode(),
        b"a\0b",
        b"\xc0\x80",
        b"\xe0\x9f\xbf",
        b"\xed\xa0\x80",
        b"\xf4\x8f\xbf\xbf",
        b"\xf4\x90\x80\x80",
        b"a\xe2\x82",
    ],
)
def test_the_edges_of_utf8(raw):
    check_spelling(raw)
