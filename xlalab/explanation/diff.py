"""Two listings side by side, highlighted, with the lines that differ marked."""

import difflib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from xlalab.explanation.display import escape, scrolled

_MAX_ROWS = 240  # keeps a stored notebook small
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
# Translucent, so that they suit a light and a dark page.
_REMOVED, _ADDED, _NEUTRAL = "rgba(213,94,0,0.2)", "rgba(0,130,220,0.2)", "rgba(128,128,128,0.12)"
_PRE = "margin:0;padding:0;font-size:12px;line-height:17px;white-space:pre"


class Line(NamedTuple):
    text: str
    html: str


class Row(NamedTuple):
    kind: Literal["same", "changed", "note"]
    left: Line | None
    right: Line | None


@dataclass(frozen=True)
class Diff:
    names: tuple[str, str]
    pairs: Sequence[tuple[str, str]]  # the text of each function, on the left and on the right
    language: str
    key: Callable[[str], str] = str  # lines with equal keys are not marked
    context: int = 3

    @functools.cached_property
    def rows(self) -> list[Row]:
        return [row for left, right in self.pairs for row in self._compare(left, right)]

    @property
    def summary(self) -> str:
        changed = [row for row in self.rows if row.kind == "changed"]
        removed, added = sum(bool(row.left) for row in changed), sum(bool(row.right) for row in changed)
        return f"lines only in {self.names[0]}: {removed:,}; only in {self.names[1]}: {added:,}"

    def text(self) -> str:
        lines = [f"--- {self.names[0]}", f"+++ {self.names[1]}"]
        for kind, group in itertools.groupby(_shown(self.rows), lambda row: row.kind):
            rows = list(group)
            lines += [f"{'-' if kind == 'changed' else ' '} {row.left.text}" for row in rows if row.left]
            lines += [f"+ {row.right.text}" for row in rows if row.right and kind == "changed"]
        return "\n".join(line.rstrip() for line in lines)

    def html(self) -> str:
        shown = _shown(self.rows)
        names = [f"<strong>{escape(name)}</strong>" for name in self.names]
        left = _column([(row.kind, row.left) for row in shown], _REMOVED)
        right = _column([(row.kind, row.right) for row in shown], _ADDED)
        return _halves(names) + scrolled(_halves([left, right]))

    def markdown(self) -> str:
        return _fenced(self.text(), "diff")

    def _compare(self, left_text: str, right_text: str) -> Iterator[Row]:
        left, right = highlighted(left_text, self.language), highlighted(right_text, self.language)
        keys = [[self.key(line.text) for line in side] for side in (left, right)]
        matcher = difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=len(right) > _EXACT_UP_TO)
        for tag, left_start, left_stop, right_start, right_stop in matcher.get_opcodes():
            lines = itertools.zip_longest(left[left_start:left_stop], right[right_start:right_stop])
            rows = [Row("same" if tag == "equal" else "changed", *pair) for pair in lines]
            hidden = len(rows) - 2 * self.context
            if tag == "equal" and hidden > 2:
                rows[self.context : -self.context] = [_note(f"{hidden:,} matching lines")]
            yield from rows
        yield Row("same", Line("", ""), Line("", ""))


@dataclass(frozen=True)
class Listing:
    code: str
    language: str

    def text(self) -> str:
        return self.code

    def html(self) -> str:
        rows = _shown([Row("same", line, None) for line in highlighted(self.code, self.language)])
        return scrolled(_column([(row.kind, row.left) for row in rows], ""))

    def markdown(self) -> str:
        rows = _shown([Row("same", Line(text, ""), None) for text in self.code.splitlines()])
        return _fenced("\n".join(row.left.text for row in rows if row.left), self.language)


def highlighted(code: str, language: str) -> list[Line]:
    lines = [Line("", "")]
    for token, text in get_lexer_by_name(language).get_tokens(code) if code else ():
        style = next((name for kind, name in _CLASSES.items() if token in kind), "")
        for index, part in enumerate(text.split("\n")):
            if index:
                lines.append(Line("", ""))
            marked = (
                f'<span class="{style}">{escape(part)}</span>' if style and part.strip() else escape(part)
            )
            lines[-1] = Line(lines[-1].text + part, lines[-1].html + marked)
    return lines[:-1]


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def _shown(rows: list[Row]) -> list[Row]:
    left_out = len(rows) - _MAX_ROWS
    return [*rows[:_MAX_ROWS], _note(f"{left_out:,} more rows")] if left_out > 1 else rows


def _note(words: str) -> Row:
    line = Line(f"... {words}", f'<span class="c">… {words}</span>')
    return Row("note", line, line)


def _column(cells: Sequence[tuple[str, Line | None]], changed: str) -> str:
    def background(cell: tuple[str, Line | None]) -> str:
        kind, line = cell
        return {"changed": changed, "note": _NEUTRAL}.get(kind, "") if line else ""

    runs = []
    for colour, run in itertools.groupby(cells, background):
        # A space keeps an empty line as tall as its neighbour on the other side.
        lines = "\n".join((line.html if line else "") or " " for _, line in run)
        runs.append(
            f'<div style="background-color:{colour}">{lines}</div>' if colour else f"<div>{lines}</div>"
        )
    return f'<pre class="highlight" style="{_PRE};float:left;min-width:100%">{"".join(runs)}</pre>'


def _halves(contents: Sequence[str]) -> str:
    half = '<div style="float:left;width:49.5%;margin-right:0.5%;overflow-x:auto">{}</div>'
    return f'<div style="overflow:hidden">{"".join(map(half.format, contents))}</div>'
