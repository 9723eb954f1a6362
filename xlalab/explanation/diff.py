"""Highlights listings, and finds the lines in which two of them differ."""

import difflib
import itertools
from collections.abc import Callable, Iterable, Iterator

from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from xlalab.document import blocks
from xlalab.document.blocks import Diff, Line, LinePair, Listing

_EXACT_UP_TO = 1500  # lines; above it difflib may skip common lines, as it is quadratic in them
_CLASSES = {
    Token.Keyword.Type: "",
    Token.Keyword: "k",
    Token.Operator.Word: "k",
    Token.Name.Function: "k",
    Token.Comment: "c",
    Token.String: "s",
    Token.Name.Label: "s",
    Token.Number: "m",
}


def listing(code: str, language: str) -> Listing:
    return Listing(_highlighted(code, language), language)


def compare(
    names: tuple[str, str],
    pairs: Iterable[tuple[str, str]],
    language: str,
    key: Callable[[str], str] = str,
    context: int = 3,
) -> Diff:
    """`pairs` has each function's text on the left and on the right. Lines with equal keys are not marked."""
    sides = ((_highlighted(left, language), _highlighted(right, language)) for left, right in pairs)
    return Diff(names, [row for left, right in sides for row in _rows(left, right, key, context)])


def tally(diff: Diff) -> str:
    changed = [row for row in diff.rows if row.kind == "changed"]
    removed, added = sum(bool(row.left) for row in changed), sum(bool(row.right) for row in changed)
    return f"lines only in {diff.names[0]}: {removed:,}; only in {diff.names[1]}: {added:,}"


def _rows(left: list[Line], right: list[Line], key: Callable[[str], str], context: int) -> Iterator[LinePair]:
    keys = [[key(line.text) for line in side] for side in (left, right)]
    matcher = difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=len(right) > _EXACT_UP_TO)
    for tag, left_start, left_stop, right_start, right_stop in matcher.get_opcodes():
        lines = itertools.zip_longest(left[left_start:left_stop], right[right_start:right_stop])
        rows = [LinePair("same" if tag == "equal" else "changed", *pair) for pair in lines]
        hidden = len(rows) - 2 * context
        if tag == "equal" and hidden > 2:
            rows[context:-context] = [LinePair.note(f"{hidden:,} matching lines")]
        yield from rows
    yield LinePair("same", Line(), Line())


def _highlighted(code: str, language: str) -> list[Line]:
    lines: list[list[blocks.Token]] = [[]]
    for token, text in get_lexer_by_name(language).get_tokens(code) if code else ():
        style = next((name for kind, name in _CLASSES.items() if token in kind), "")
        for index, part in enumerate(text.split("\n")):
            if index:
                lines.append([])
            lines[-1].append(blocks.Token(part, style))
    return [Line(tokens) for tokens in lines[:-1]]
