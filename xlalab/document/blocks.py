"""A document is a series of blocks. They hold raw text: escaping it is each renderer's job."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

_MOST_LINES = 240  # keeps a stored notebook small


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Name:
    """Something that is typed, such as a study's name."""

    text: str


@dataclass(frozen=True)
class Link:
    text: str
    url: str | None

    @property
    def target(self) -> str | None:
        """The address to link to. None unless it is an http or https one."""
        return self.url if self.url and self.url.startswith(("https://", "http://")) else None


Span = str | Strong | Name | Link
Words = Span | tuple[Span, ...]


def spans(words: Words) -> tuple[Span, ...]:
    return words if isinstance(words, tuple) else (words,)


def text_of(words: Words) -> str:
    if isinstance(words, str):
        return words
    return "".join(span if isinstance(span, str) else span.text for span in spans(words))


@dataclass(frozen=True)
class Title:
    text: str


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    words: Words


@dataclass(frozen=True)
class Caution:
    """A warning about the whole document."""

    text: str


@dataclass(frozen=True)
class Items:
    items: Sequence[Words]


@dataclass(frozen=True)
class Notes:
    """The small print under the tables."""

    footnotes: Sequence[Words]  # numbered from 1
    remarks: Sequence[Words]
    command: str | None = None  # the command that repeats the run


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[Words]
    numeric: bool = False
    is_verdict: bool = False
    minor: bool = False  # a narrow panel may hide it


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    footer: Sequence[str] = ()
    keys: Sequence[str] = ()  # one for each row, by which a page's script finds it
    scrolls: bool = False  # whether a long table gets a scroll bar in HTML

    @classmethod
    def of(
        cls, headings: Sequence[str], rows: Iterable[Sequence[Words]], align: str, *, scrolls: bool = False
    ) -> "Table":
        """`align` has `<` for a column of words and `>` for one of figures. The last one repeats."""
        listed = list(rows)
        sides = align.ljust(len(headings), align[-1])
        columns = [
            Column(heading, [row[i] for row in listed], numeric=sides[i] == ">")
            for i, heading in enumerate(headings)
        ]
        return cls(columns, scrolls=scrolls)

    @property
    def has_headings(self) -> bool:
        return any(column.heading for column in self.columns)

    def rows(self) -> list[tuple[Words, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


class Token(NamedTuple):
    text: str
    kind: str = ""  # Pygments' short name: k for a keyword, m a number, s a string and c a comment


class Line(NamedTuple):
    tokens: Sequence[Token] = ()

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens)


class LinePair(NamedTuple):
    kind: Literal["same", "changed", "note"]
    left: Line | None
    right: Line | None

    @classmethod
    def note(cls, words: str) -> "LinePair":
        line = Line([Token(f"... {words}", "c")])
        return cls("note", line, line)


@dataclass(frozen=True)
class Listing:
    lines: Sequence[Line]
    language: str

    def shown(self) -> list[LinePair]:
        return _shortened([LinePair("same", line, None) for line in self.lines])


@dataclass(frozen=True)
class Diff:
    """Two listings side by side."""

    names: tuple[str, str]
    rows: Sequence[LinePair]

    def shown(self) -> list[LinePair]:
        return _shortened(self.rows)

    def unified(self) -> Iterator[str]:
        """The lines of one listing, for where there is no room for two."""
        yield from (f"--- {self.names[0]}", f"+++ {self.names[1]}")
        for kind, group in itertools.groupby(self.shown(), lambda row: row.kind):
            rows, mark = list(group), "-" if kind == "changed" else " "
            yield from (f"{mark} {row.left.text}".rstrip() for row in rows if row.left)
            yield from (f"+ {row.right.text}".rstrip() for row in rows if row.right and kind == "changed")


class AnnotatedLine(NamedTuple):
    code: Line
    number: int | None = None
    figures: tuple[str, str, str] = ("", "", "")  # its time, its share, and that of all that it leads to
    share: float = 0.0  # the length of its bar
    marked: bool = False
    notes: Sequence[str] = ()
    quotes: Sequence[str] = ()  # under the notes, in another's words
    details: Sequence[str] = ()  # shown when the line is selected


@dataclass(frozen=True)
class Annotated:
    """Source code with figures for each line: one listing, or several side by side."""

    sides: Mapping[str, Sequence[AnnotatedLine]]  # by title

    def plain(self) -> Iterator[str]:
        """One after the other, for where there is no room and nothing can be selected."""
        for position, (title, rows) in enumerate(self.sides.items()):
            yield from [""] * bool(position) + [title]
            for row in rows:
                time, share, whole = row.figures
                margin = f"{'>' * row.marked:1}{time:>8} {share:>4} {whole:>4} {row.number or '':>4}  "
                yield (margin + row.code.text).rstrip()
                indent = " " * (len(margin) + len(row.code.text) - len(row.code.text.lstrip()))
                yield from (f"{indent}^ {note}" for note in row.notes)
                yield from (f'{indent}  "{quote}"' for quote in row.quotes)


@dataclass(frozen=True)
class Folded:
    title: str
    content: "Block"


Block = Title | Heading | Paragraph | Caution | Items | Notes | Table | Listing | Diff | Annotated | Folded


def _shortened(rows: Sequence[LinePair]) -> list[LinePair]:
    left_out = len(rows) - _MOST_LINES
    return [*rows[:_MOST_LINES], LinePair.note(f"{left_out:,} more rows")] if left_out > 1 else list(rows)
