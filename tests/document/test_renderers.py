import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.document.pages import AWKWARD, FOUND_LATER, Page, names, rendered
from xlalab.document import blocks as b
from xlalab.document import html, markdown, text
from xlalab.document.characters import printable

# What GitHub turns into a link, a picture or a formula, within one run of text.
ACTED_ON = re.compile(r"(?<![^\W_])gh-\d|#\d|@\w|www\.\w|://|(?<![\w:]):[\w+-]+:|\$.+\$", re.IGNORECASE)
TABLE = b.Table.of(("name", "count"), [("名前", "1"), ((b.Name("a"), ", ", b.Strong("b")), "1,000")], "<>")


def prose(name):
    words = (b.Strong(name), ": ", b.Link(name, "javascript:alert(1)"))
    return [
        *(kind(name) for kind in (b.Title, b.Heading, b.Paragraph, b.Caution)),
        b.Items([name, words]),
        b.Notes([name], [name]),
        b.Folded(name, b.Table([b.Column(name, [name, words])], footer=[name], keys=[name, name])),
    ]


def code(name):
    line = b.Line([b.Token(name, "k")])
    return [
        b.Table.of(("",), [(b.Name(name),)], "<"),
        b.Notes([], [], command=name),
        b.Listing([line], "text"),
        b.Diff((name, name), [b.LinePair("changed", line, line)]),
    ]


def pages(blocks):
    return rendered(markdown.render(blocks)), Page(html.render(blocks))


def check_stays_text(make, name):
    for page, harmless in zip(pages(make(name)), pages(make("NAME")), strict=True):
        assert [tag for tag in page.structure if tag != "wbr"] == harmless.structure
        assert "".join(page.text.split()) == "".join(harmless.text.replace("NAME", printable(name)).split())
    assert text.render(make(name)).replace("\n", "").isprintable()


@pytest.mark.parametrize("make", [prose, code])
@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_name_stays_text_in_every_block(make, name):
    check_stays_text(make, name)


@given(st.sampled_from([prose, code]), names)
def test_any_name_stays_text_in_every_block(make, name):
    check_stays_text(make, name)


@pytest.mark.parametrize("name", FOUND_LATER)
def test_github_finds_no_link_mention_emoji_or_formula(name):
    assert ACTED_ON.search(name)
    assert not any(map(ACTED_ON.search, rendered(markdown.render(prose(name))).runs))


@pytest.mark.parametrize("name", ["BM_Plain/rows:4/std::vector::at", "High-8", "-", "<0.001", "-5.0%"])
def test_ordinary_cells_stay_readable_in_the_source(name):
    assert markdown.escape(name) == name


def test_one_table_in_three_forms():
    assert text.render([TABLE]).splitlines() == ["name  count", "----  -----", "名前      1", "a, b  1,000"]
    assert markdown.render([TABLE]).endswith("| :-- | --: |\n| 名前 | 1 |\n| `a`, **b** | 1,000 |\n")
    for page in pages([TABLE]):
        assert page.cells == ["name", "count", "名前", "1", "a, b", "1,000"]


def test_a_table_may_have_no_headings():
    table = b.Table.of(("", ""), [("a", "b")], "<")
    assert text.render([table]) == "a  b\n"
    assert Page(html.render([table])).cells == ["a", "b"]


def test_rows_and_verdicts_can_be_found_on_a_page():
    table = b.Table([b.Column("verdict", ["better"], is_verdict=True)], keys=["c0ffee"])
    assert '<tr data-row="c0ffee"><td class="better"' in html.render([table])


def test_a_link_keeps_its_address():
    link = b.Paragraph(b.Link("source", "https://example.com/a_(b)"))
    assert markdown.render([link]) == "[source](https://example.com/a_%28b%29)\n"
    assert '<a href="https://example.com/a_(b)">source</a>' in html.render([link])


def test_text_wraps_prose_on_request_and_ends_with_the_warnings():
    blocks = [b.Caution("x"), b.Paragraph("one two three")]
    assert text.render(blocks, width=10) == "one two\nthree\n\nWarning: x\n"


@pytest.mark.parametrize("renderer", [text, markdown])
def test_every_block_can_be_ascii(renderer):
    assert renderer.render([*prose("名前 µ"), *code("名前 µ")], ascii=True).isascii()
