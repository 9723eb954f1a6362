import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.reading import GO, OLD_TABLE, SAMPLES, figures, values
from xlalab import read, read_text
from xlalab.errors import InputError
from xlalab.formats.readers.registry import EXAMPLE, READERS
from xlalab.results.notes import sentence

WITH_EXAMPLES = [reader for reader in READERS if reader.example]
TEXTS = [*SAMPLES.values(), *(reader.example for reader in WITH_EXAMPLES)]


def test_the_docs_list_each_format_once():
    page = (Path(__file__).parents[3] / "docs" / "formats.md").read_text(encoding="utf-8")
    table = page.partition("| `--from` |")[2].partition("\n\n")[0]
    listed = re.findall(r"^\| `([\w-]+)` \| (.+?) \|", table, re.MULTILINE)
    assert sorted(listed) == sorted((reader.name, reader.title) for reader in READERS)
    assert len(dict(listed)) == len(READERS)


@pytest.mark.parametrize("reader", WITH_EXAMPLES, ids=lambda reader: reader.name)
def test_an_example_is_detected_as_its_own_format(reader):
    detected, forced = (read_text(reader.example + "\n", format=name) for name in (None, reader.name))
    assert figures(detected) == figures(forced) != []


def test_a_forced_format_is_the_only_one_tried(tmp_path):
    (path := tmp_path / "both.txt").write_text(GO + OLD_TABLE, encoding="utf-8")
    assert values(read(path, format="go")) == values(read_text(GO)) != values(read(path))
    with pytest.raises(InputError, match=r"no table found\nAn example of Go's benchmark text:\n +Benchmark"):
        read_text(OLD_TABLE, format="go")
    with pytest.raises(InputError, match=r"^unknown format 'golang'; choose from .*\bgo, "):
        read(path, format="golang")


@pytest.mark.parametrize("text", ["It is faster.", "", '{"a": 1}', "\0\1"])
def test_a_refusal_says_what_is_accepted(text):
    with pytest.raises(InputError) as refusal:
        read_text(text)
    message = str(refusal.value)
    assert all(reader.title in " ".join(message.split()) for reader in READERS)
    assert figures(read_text("\n".join(message.splitlines()[-2:]))) == figures(read_text(EXAMPLE))


def test_a_damaged_file_is_shown_an_example_of_its_own_format():
    with pytest.raises(InputError, match=r"line 2: 'fast' is not a number\n.*CSV.*\n +name,variant"):
        read_text("name,time\nsort,fast\n")


PIECES = [
    "\n",
    "\n\n",
    "\n-",
    "\n+",
    "\nBefore:\n",
    "\nAfter:\n",
    "\nother:\n",
    "|",
    "\t",
    "│",
    "\n───┼───\n",
    "\n%timeit g()\n",
    ",",
    "0",
    "-",
    " (",
    "[",
    "9" * 40,
]


@given(st.sampled_from(TEXTS), st.integers(1, 2), st.data())
def test_an_edited_text_is_read_or_refused(text, copies, data):
    text = f"{text}\n" * copies
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(text)))
        text = (
            text[:start] + data.draw(st.sampled_from(PIECES)) + text[start + data.draw(st.integers(0, 5)) :]
        )
    try:
        results = read_text(text)
    except InputError:
        return
    assert results.comparisons or results.warnings
    assert all(note.code and not sentence(note).startswith(note.code) for note in results.notes)
    assert {figure.variant for figure in figures(results)} <= set(results.header.variants)
