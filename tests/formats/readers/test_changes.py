import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.reading import notes
from xlalab import read_text
from xlalab.formats.readers.printed_rows import check_changes
from xlalab.formats.readers.reading import Name, Reading

CARGO = "name  a ns/iter  b ns/iter  diff ns/iter  diff %  speedup\n"


@pytest.mark.parametrize(
    "text",
    [
        "name  old time/op  new time/op  delta\nA  80.0ns ± 1%  60.0ns ± 1%  {:+.2%}  (p=0.008 n=5+5)\n",
        "A  {0:+.4f}  {0:+.4f}  80  60  80  60\n",
        CARGO + "A  8,000  6,000  -2,000  {:.2%}  x 1.33\n",
    ],
)
def test_a_change_that_the_values_cannot_give_is_doubted(text):
    assert not notes(read_text(text.format(-0.25)), "doubt")
    for wrong in (0.25, -0.3):
        assert "does not fit the printed values" in notes(read_text(text.format(wrong)), "doubt")["A"]


def test_a_negative_value_does_not_escape_the_check():
    assert notes(read_text("name  old ns/op  new ns/op  delta\nA  900  -100  -10.00%\n"), "doubt")


def doubts(base, other, ratio):
    reading = Reading()
    reading.add_summary(Name("a"), "time", "old", base)
    reading.add_summary(Name("a"), "time", "new", other, ratio=ratio)
    check_changes(reading)
    return [note.kind for _, note in reading.notes]


@given(st.floats(1e-9, 1e3), st.floats(0.01, 100), st.integers(2, 6), st.sampled_from([1, 60, 1024]))
def test_any_reader_is_checked_and_rounding_is_allowed_for(base, ratio, digits, unit):
    printed = [float(f"{value:.{digits}g}") * unit for value in (base, base * ratio)]
    assert doubts(*printed, ratio * 1.3 + 0.02) == ["doubt"]
    if unit != 60:
        assert doubts(*printed, round(ratio, 2)) == []
