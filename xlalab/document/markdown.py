"""A document as Markdown, for a pull request or a notebook."""

import functools
import html
import re
from collections.abc import Iterable
from typing import assert_never
from urllib.parse import quote

from xlalab.document import blocks as b
from xlalab.document.characters import printable, printable_code

# An underscore inside a word is no markup, and most names have one.
_MARKUP = re.compile(r"[\\`*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])")
_SMALL_P = re.compile(r"&lt;(?=0\.\d+$)")  # a p-value opens no tag, and stays readable in the source
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#+-]+(?: |$)|--))")
_HARMLESS = re.compile(r"[A-Za-z0-9/ ]*")  # many names, which need not be searched
_PLAIN_NAME = re.compile(r"[\w.-](?:[\w .,:='()\[\]-]*[\w.)\]-])?")
# GitHub and JupyterLab turn these into links or formulas even when escaped. A <span> around one stops that.
_FOUND_LATER = re.compile(
    r"""
      \\?\$                                # a formula
    | @                                    # a mention, or a mail address
    | \#(?<!&\#)(?=\d)                     # an issue, as #3 or owner/project#3
    | -(?<=[Gg][Hh]-)(?<![^\W_]...)(?=\d)  # an issue, as GH-3
    | :(?<![\w:]:)(?=[\w+-]+:)             # an emoji
    | :(?=//) | \.(?<=[Ww]{3}\.)           # a web address
    """,
    re.VERBOSE,
)


def render(blocks: Iterable[b.Block], *, ascii: bool = False) -> str:
    return "\n\n".join(filter(None, map(_Writer(ascii).block, blocks))) + "\n"


def escape(text: str, ascii: bool = False) -> str:
    """Text that GitHub and JupyterLab show as it is, inside a line."""
    text = printable(text, ascii)
    if _HARMLESS.fullmatch(text):
        return text
    return _split_up(_MARKUP.sub(_escape_mark, _SMALL_P.sub("<", html.escape(text, quote=False))))


def _escape_mark(match: re.Match[str]) -> str:
    mark = match[0]
    # To JupyterLab, a bracket after a backslash opens a formula.
    return f"&#{ord(mark)};" if mark in "[]\\" else f"\\{mark}"


def _split_up(escaped: str) -> str:
    return _FOUND_LATER.sub(r"<span>\g<0></span>", escaped)


class _Writer:
    def __init__(self, ascii: bool) -> None:
        self.ascii = ascii
        self.inline = functools.cache(self._inline)  # most cells come many times

    def block(self, block: b.Block) -> str:
        match block:
            case b.Title(text) | b.Heading(text):
                return self.inline(b.Strong(text))
            case b.Paragraph(words):
                return self._line(words)
            case b.Caution(text):
                return f"> **Warning:** {self.inline(text)}"
            case b.Items(items):
                return "\n".join(f"- {self._line(item)}" for item in items)
            case b.Notes(footnotes, remarks, command):
                numbered = (f"{number}. {self._line(note)}" for number, note in enumerate(footnotes, 1))
                repeat = ["To repeat it:", self._fenced([command], "text")] if command else []
                return "\n\n".join(filter(None, ["\n".join(numbered), self.block(b.Items(remarks)), *repeat]))
            case b.Table():
                return "\n\n".join([self._table(block), *map(self._line, block.footer)])
            case b.Listing():
                return self._fenced((row.left.text for row in block.shown() if row.left), block.language)
            case b.Diff():
                return self._fenced(block.unified(), "diff")
            case b.Annotated():
                return self._fenced(block.plain(), "text")
            case b.Folded(title, content):
                summary = _split_up(html.escape(printable(title, self.ascii), quote=False))
                return f"<details><summary>{summary}</summary>\n\n{self.block(content)}\n\n</details>"
        assert_never(block)

    def _line(self, words: b.Words) -> str:
        """Words that begin a line, where they must not begin a list, a heading or a block of code."""
        return _BLOCK_START.sub(r"\1\\", self.inline(words).strip())

    def _inline(self, words: b.Words) -> str:
        if isinstance(words, str):
            return escape(words, self.ascii)
        if isinstance(words, tuple):
            return "".join(map(self.inline, words))
        text = escape(words.text, self.ascii).strip()
        match words:
            case b.Strong():
                return f"**{text}**" if text else ""
            case b.Name():
                name = printable(words.text, self.ascii)
                return f"`{name}`" if _PLAIN_NAME.fullmatch(name) else f"<code>{text}</code>"
            case b.Link():
                return f"[{text}]({quote(words.target, safe='/:?=&#%+@')})" if words.target else text
        assert_never(words)

    def _table(self, table: b.Table) -> str:
        columns = [
            [
                f"**{cell}**" if column.is_verdict and cell in ("better", "worse") else self.inline(cell)
                for cell in column.cells
            ]
            for column in table.columns
        ]
        headings = [self.inline(column.heading) for column in table.columns]
        rule = ["--:" if column.numeric else ":--" for column in table.columns]
        return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *zip(*columns, strict=True)))

    def _fenced(self, lines: Iterable[str], language: str) -> str:
        code = "\n".join(printable_code(line, self.ascii) for line in lines)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
        return f"{fence}{language}\n{code}\n{fence}"
