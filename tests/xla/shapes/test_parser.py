import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jaxlib import xla_client

from tests.xla.shapes import reference
from xlalab.errors import InputError
from xlalab.xla import shapes
from xlalab.xla.core.element_types import CODES
from xlalab.xla.shapes import Shape

PRINTED_BY_XLA = [
    "f32[]",
    "f32[0,3]{0,1}",
    "s4[8,2]{1,0:E(4)}",
    "f8e4m3b11fnuz[4]{0}",
    "bf16[8,128]{1,0:T(8,128)(2,1)S(1)}",
    "s32[]{:T(256)}",
    "f32[<=8,?,3]{2,1,0}",
    "f32[8,8]{1,0:T(2,128)L(2)#(u32)*(u64)E(4)S(1)SC(0:4)(1:2,3)M(8)}",
    "token[]",
    "opaque[]",
    "b(f32[3]{0})",
    "()",
    "((), (pred[], token[]), u8[], u8[], u8[], /*index=5*/(c64[2]{0}))",
]


def read_by_xla(text):
    if text.startswith("b("):
        pytest.importorskip("jaxlib", "0.7", reason="older releases have no buffer shapes")
    return xla_client.Shape(text)


@pytest.mark.parametrize("text", PRINTED_BY_XLA)
def test_text_round_trips_as_it_does_in_xla(text):
    assert str(shapes.parse(text)) == text == str(read_by_xla(text))


def test_fields():
    shape = shapes.parse("(f32[<=8,?,3]{0,2,1:T(*,128)P(s8[64]{0})}, s32[2])")
    assert shape.children == (
        Shape("f32", (8, shapes.UNBOUNDED, 3), (0, 2, 1), (), (0, 1), "T(*,128)P(s8[64]{0})"),
        Shape("s32", (2,)),
    )
    assert shape.text(layout=False) == "(f32[<=8,?,3], s32[2])"


@given(reference.trees)
def test_printing_then_parsing_gives_the_same_shape(shape):
    assert shapes.parse(str(shape)) == shape


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        (" (\r\n f32[ 2, 3 ]{ 1, 0 } , /* a ) comment */ s32[] )\n", "(f32[2,3]{1,0}, s32[])"),
        ("f32[1,1,1,1,1,/*index=5*/1]", "f32[1,1,1,1,1,1]"),
        ("f32[]{}", "f32[]"),
        ("( /*empty*/ )", "()"),
    ],
)
def test_spaces_and_comments_are_ignored(text, plain):
    assert shapes.parse(text) == shapes.parse(plain)


@pytest.mark.parametrize(
    ("text", "message", "position"),
    [
        ("", "expected a shape", 0),
        ("tensor<2xf32>", "expected a shape", 0),
        ("(f32[], f33[2])", "unknown element type 'f33'", 8),
        ("(f32[2], 32[2], s8[], s8[])", "unknown element type '32'", 9),
        ("f32[-1]", "'-1' is not a dimension size", 0),
        ("f32[2,]", "not a dimension size", 0),
        ("f32[9223372036854775808]", "not a dimension size", 0),
        ("f32[2,3]{0}", "each of the 2 dimensions once", 0),
        ("f32[2,3]{0,0}", "each of the 2 dimensions once", 0),
        ("f32[2]{0:T(8}", "unbalanced", 0),
        ("token[3]", "takes no dimensions", 0),
        ("(f32[] f32[])", "expected ',' or '\\)'", 7),
        ("(f32[],", "the end of the text", 7),
        ("f32[2] extra", "nothing after the shape", 7),
        ("(" * 1_000_000, "nest more than 100", 100),
        ("(" * 101 + ")" * 101, "nest more than 100", 100),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_name_the_cause_and_the_place(text, message, position):
    with pytest.raises(shapes.ShapeSyntaxError, match=message) as error:
        shapes.parse(text)
    assert error.value.position == position


@given(reference.trees, st.data())
def test_damaged_text_is_refused_or_is_another_shape(shape, data):
    text = str(shape)
    at = data.draw(st.integers(0, len(text) - 1))
    damaged = text[:at] + data.draw(st.text("()[]{},:<=?/*-1 f\n²", max_size=2)) + text[at + 1 :]
    try:
        parsed = shapes.parse(damaged)
    except shapes.ShapeSyntaxError as error:
        assert "\n" not in str(error)
    else:
        assert shapes.parse(str(parsed)) == parsed


def test_the_deepest_shape_prints_compares_and_hashes():
    shape = shapes.nested(shapes.MAX_NESTING, 1)
    assert {shapes.parse(str(shape))} == {shape}


def test_repr_of_a_huge_shape_is_short():
    assert len(repr(shapes.nested(30, 30))) < 100


def test_element_count():
    assert [shapes.parse(text).element_count for text in ("f32[]", "f32[<=4,3]", "f32[0,2]")] == [1, 12, 0]
    for text in ("f32[?]", "token[]", "()"):
        with pytest.raises(InputError, match="no element count"):
            _ = shapes.parse(text).element_count


@pytest.mark.parametrize("name", sorted(CODES.keys() - {"tuple"}))
def test_type_codes_are_those_of_xla(name):
    serialized = read_by_xla("b(f32[])" if name == "buffer" else f"{name}[]").to_serialized_proto()
    assert serialized[:2] == bytes([0x10, shapes.type_code(name)])  # the proto's field 2, a varint


def test_python_walks_do_not_import_numba():
    script = (
        "import sys; from xlalab.xla import shapes; shape = shapes.parse('(f32[2])');"
        "shapes.for_each_subshape(shape, print); shapes.subshape_count(shape);"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
