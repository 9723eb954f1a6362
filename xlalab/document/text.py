"""A document as aligned text, for a terminal or a log."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import assert_never

from rich.cells import cell_len

from xlalab.document import blocks as b
from xlalab.document.characters import printable, printable_code


def render(blocks: Iterable[b.Block], *, ascii: bool = False, width: int | None = None) -> str:
    """Prose is wrapped at `width`. Warnings come last, where a terminal leaves them in view."""
    writer = _Writer(ascii, width)
    lines: list[str] = []
    previous = None
    for block in sorted(blocks, key=lambda block: isinstance(block, b.Caution)):
        if own := writer.lines(block):
            if previous and not isinstance(previous, b.Notes | b.Caution):
                lines.append("")
            lines += own
            previous = block
    return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class _Writer:
    ascii: bool
    width: int | None

    def lines(self, block: b.Block) -> list[str]:
        match block:
            case b.Title(text):
                return [self._shown(text)]
            case b.Heading(text):
                return [self._shown(text), "-" * cell_len(self._shown(text))]
            case b.Paragraph(words):
                return self._prose([words])
            case b.Caution(text):
                return self._prose([f"Warning: {text}"])
            case b.Items(items):
                return self._prose(items)
            case b.Notes(footnotes, remarks, command):
                numbered = [f"[{number}] {b.text_of(note)}" for number, note in enumerate(footnotes, 1)]
                repeat = [self._shown(f"To repeat it: {command}")] if command else []
                return self._prose([*numbered, *remarks]) + repeat
            case b.Table():
                return self._table(block)
            case b.Listing(lines):
                return [printable_code(line.text, self.ascii) for line in lines]
            case b.Diff():
                return [printable_code(line, self.ascii) for line in block.unified()]
            case b.Annotated():
                return [printable_code(line, self.ascii) for line in block.plain()]
            case b.Folded(title, content):
                return [self._shown(f"{title}:"), *self.lines(content)]
        assert_never(block)

    def _shown(self, words: b.Words) -> str:
        return printable(b.text_of(words), self.ascii)

    def _prose(self, paragraphs: Iterable[b.Words]) -> list[str]:
        texts = filter(None, map(self._shown, paragraphs))
        if self.width is None:
            return list(texts)
        return [line for text in texts for line in textwrap.wrap(text, self.width)]

    def _table(self, table: b.Table) -> list[str]:
        columns = map(self._padded, table.columns)
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        lines = lines if table.has_headings else lines[2:]
        return [*lines, "", *self._prose(table.footer)] if table.footer else lines

    def _padded(self, column: b.Column) -> list[str]:
        cells = (column.heading, *column.cells)
        texts = {
            cell: self._shown(cell) for cell in set(cells)
        }  # most cells of a long column come many times
        widths = [len(text) if text.isascii() else cell_len(text) for text in texts.values()]
        widest = max(widths)
        pad = str.rjust if column.numeric else str.ljust
        padded = {
            cell: pad(text, len(text) + widest - width)
            for (cell, text), width in zip(texts.items(), widths, strict=True)
        }
        heading, *body = map(padded.__getitem__, cells)
        return [heading, "-" * widest, *body]
