"""A report is a few blocks, each of which can be plain text, HTML or Markdown."""

import abc
import html
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from xlalab.formats.writers import layout, markdown

TEXT_WIDTH = 110
_UNFOLDED_ROWS = 16

# JupyterLab drops this sheet from a notebook that is not yet trusted, and then colours the same
# classes by itself. Layout is therefore inline, and only colours are here.
_STYLE = (
    "<style>"
    ".xlalab .k{color:var(--jp-mirror-editor-keyword-color,#2f81d6)}"
    ".xlalab .m{color:var(--jp-mirror-editor-number-color,#1a9a6c)}"
    ".xlalab .s{color:var(--jp-mirror-editor-string-color,#c8683a)}"
    ".xlalab .c{color:var(--jp-mirror-editor-comment-color,#808890)}"
    ".xlalab td,.xlalab th{padding:.2em .8em}"
    "</style>"
)


class Block(Protocol):
    def text(self) -> str: ...

    def html(self) -> str: ...

    def markdown(self) -> str: ...


@dataclass(frozen=True)
class Heading:
    title: str

    def text(self) -> str:
        return f"{self.title}\n{'-' * len(self.title)}"

    def html(self) -> str:
        return f'<p style="margin:1em 0 .4em"><strong>{escape(self.title)}</strong></p>'

    def markdown(self) -> str:
        return f"**{markdown.escape(self.title)}**"


@dataclass(frozen=True)
class Paragraph:
    words: str

    def text(self) -> str:
        return textwrap.fill(self.words, TEXT_WIDTH)

    def html(self) -> str:
        return f'<p style="margin:.4em 0">{escape(self.words)}</p>'

    def markdown(self) -> str:
        return markdown.escape(self.words)


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # how many columns, from the left, hold words and not figures

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(widths[i]) if i < self.labels else cell.rjust(widths[i])
                for i, cell in enumerate(line)
            ).rstrip()
            for line in lines
        )

    def html(self) -> str:
        body = "".join(self._row("td", row) for row in self.rows)
        table = (
            '<table style="margin-left:0;text-align:right">'
            f"<thead>{self._row('th', self.header)}</thead><tbody>{body}</tbody></table>"
        )
        return scrolled(table) if len(self.rows) > _UNFOLDED_ROWS else table

    def markdown(self) -> str:
        columns = [
            layout.Column(heading, [row[i] for row in self.rows], numeric=i >= self.labels)
            for i, heading in enumerate(self.header)
        ]
        return markdown.table_markdown(layout.Table(columns, []))

    def _row(self, tag: str, cells: Sequence[str]) -> str:
        left = ' style="text-align:left"'
        row = (f"<{tag}{left * (i < self.labels)}>{escape(cell)}</{tag}>" for i, cell in enumerate(cells))
        return f"<tr>{''.join(row)}</tr>"


@dataclass(frozen=True)
class Folded:
    title: str
    content: Block

    def text(self) -> str:
        return f"{self.title}:\n{self.content.text()}"

    def html(self) -> str:
        summary = f'<summary style="cursor:pointer">{escape(self.title)}</summary>'
        return f"<details>{summary}{self.content.html()}</details>"

    def markdown(self) -> str:
        return f"<details><summary>{escape(self.title)}</summary>\n\n{self.content.markdown()}\n\n</details>"


class Report(abc.ABC):
    """Displays itself, in a notebook and in a terminal."""

    @abc.abstractmethod
    def blocks(self) -> Iterator[Block]: ...

    def __repr__(self) -> str:
        return "\n\n".join(block.text() for block in self.blocks())

    def to_markdown(self) -> str:
        """For a pull request."""
        return "\n\n".join(block.markdown() for block in self.blocks()) + "\n"

    def _repr_html_(self) -> str:
        content = "".join(block.html() for block in self.blocks())
        return f'<div class="xlalab">{_STYLE}{content}</div>'


def escape(text: str) -> str:
    # Jupyter typesets whatever lies between two dollar signs, unless they are in different elements.
    return html.escape(text, quote=False).replace("$", "<span>$</span>")


def scrolled(content: str) -> str:
    return f'<div style="max-height:420px;overflow:auto">{content}</div>'
