import html
import re

from hypothesis import given
from hypothesis import strategies as st

from xlalab.document import text
from xlalab.document.html import render
from xlalab.explanation.diff import compare, listing, tally
from xlalab.explanation.normalise import assembly_key

LINES = st.lists(st.text("ab <>&$\"'#/", min_size=1).map("x{}".format), max_size=8)


def visible(markup):
    return html.unescape(re.sub(r"</?(?:span|div|pre|strong)\b[^>]*>", "", markup))


@given(LINES, LINES, st.sampled_from(["python", "llvm", "gas"]))
def test_both_sides_are_kept_whole_and_stay_text(left, right, language):
    diff = compare(("<a>", "b"), [("\n".join(left), "\n".join(right))], language, context=99)
    assert [row.left.text for row in diff.rows if row.left and row.left.text] == left
    assert [row.right.text for row in diff.rows if row.right and row.right.text] == right
    assert not re.search(r"<(?!/?(?:span|div|pre|strong|style)\b)", render([diff]))
    assert all(line in visible(render([diff])) for line in ["<a>", *left, *right])


def test_matching_lines_are_folded_around_a_change():
    lines = [f"x = {i}" for i in range(100)]
    diff = compare(("a", "b"), [("\n".join(lines), "\n".join([*lines[:50], "y()", *lines[50:]]))], "python")
    assert tally(diff) == "lines only in a: 0; only in b: 1"
    assert "  ... 44 matching lines\n  x = 47\n  x = 48\n  x = 49\n+ y()\n  x = 50" in text.render([diff])


def test_a_long_listing_stays_small():
    left, right = ("\n".join(f"  {op} $1{i}, %rax" for i in range(3000)) for op in ("addq", "subq"))
    markup = render([compare(("a", "b"), [(left, right)], "gas")])
    assert "2,761 more rows" in markup
    assert len(markup) < 60_000
    assert len(render([listing(left, "gas")])) < 30_000


def test_code_is_highlighted():
    assert '<span class="k">return</span> <span class="m">1</span>' in render([listing("return 1", "python")])


def test_registers_match_but_widths_and_offsets_do_not():
    assert assembly_key("movq 8(%rsp), %rax") == assembly_key("movq 24(%rsp), %r12")
    assert assembly_key("jne .L3") == assembly_key("jne .L14")
    assert assembly_key("vaddps %ymm0, %ymm1") != assembly_key("vaddps %xmm0, %xmm1")
    assert assembly_key("movq 8(%rdi), %rax") != assembly_key("movq 16(%rdi), %rax")
