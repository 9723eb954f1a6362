"""Finds tables in a text: delimited as tools and spreadsheets save them, or drawn as people paste them."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers import side_labels
from xlalab.formats.readers.pasted import unboxed
from xlalab.formats.readers.quantities import GROUPED, TIME, decimal_mark, ungrouped

# CSV and TSV: under a title, with semicolons, with decimal commas

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 200  # lines
_LONGEST_HEADER = 100_000  # characters
_GROUPING = str.maketrans("", "", " '’")
NO_VALUE = {"", "-", "--", "—", "–", "?", "na", "n/a", "#n/a", "null", "none", "skipped"}
FAILURES = {"error", "fail", "failed", "timeout", "oom", "crash"}
_DIGITS = re.compile(r"[+-]?(?:(?:\d[\d.,]*+|[.,]\d++)(?:e[+-]?\d++)?|nan|inf(?:inity)?)", re.IGNORECASE)


class DelimitedRow(NamedTuple):
    line: int
    cells: list[str]


@dataclass
class DelimitedTable:
    header: list[str]
    rows: list[DelimitedRow]  # none is empty or a repeat of the header
    delimiter: str
    ended: bool  # whether the last row has its line break
    gaps: set[int]  # the lines of the rows that follow an empty row or a repeat of the header
    decimal: str | None = None  # the decimal mark, where the file shows it

    def columns(self) -> dict[str, int]:
        return {key_of(name): index for index, name in reversed(list(enumerate(self.header)))}

    def learn_decimal_mark(self, cells: Iterable[str]) -> None:
        texts = (cell.translate(_GROUPING) for cell in cells)
        self.decimal = decimal_mark(text for text in texts if _DIGITS.fullmatch(text))

    def number(self, cell: str, line: int) -> float:
        if cell.isdecimal() or (self.decimal == "." and cell.replace(".", "", 1).isdecimal()):
            return float(cell)
        text = cell.translate(_GROUPING).replace("−", "-")
        if _DIGITS.fullmatch(text):
            decimal = self.decimal or ("," if self.delimiter == ";" and "," in text else ".")
            grouping = "," if decimal == "." else "."
            whole, mark, fraction = text.partition(decimal)
            if grouping in whole and GROUPED[grouping].fullmatch(whole):
                if not self.decimal and whole.count(",") == 1:
                    raise InputError(f"line {line}: {cell!r} is ambiguous; write it with no comma")
                text = whole.replace(grouping, "") + mark + fraction
            with contextlib.suppress(ValueError):
                return ungrouped(text)
        raise InputError(f"line {line}: {cell[:40]!r} is not a number")

    def count(self, cell: str) -> str:
        """A size without its digit grouping. Unless the file has decimal points, `2.048` is 2048."""
        text = cell.translate(_GROUPING)
        for mark in ".,":
            if mark != self.decimal and GROUPED[mark].fullmatch(text):
                return text.replace(mark, "")
        is_number = _DIGITS.fullmatch(text) and text.count(",") + text.count(".") < 2
        return text.replace(",", ".") if is_number else cell

    def check_width(self, row: DelimitedRow, needed: int) -> None:
        width = len(self.header)
        if len(row.cells) < needed or "".join(row.cells[width:]).strip():
            raise InputError(f"line {row.line} has {len(row.cells)} cells, and the header has {width}")


def key_of(title: str) -> str:
    """`Real Time` is `real_time`."""
    return re.sub(r"[\s-]+", "_", title.lower())


def delimited(text: str, is_header: Callable[[list[str]], bool]) -> DelimitedTable | None:
    """The table under the first line whose cells, as keys, pass the test."""
    position = 0
    for number, line in enumerate(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN], 1):
        position += len(line) + 1
        for delimiter in _DELIMITERS if len(line) < _LONGEST_HEADER else "":
            if delimiter in line:
                header = [cell.strip() for row in _rows(line, delimiter, 0) for cell in row.cells]
                if is_header([key_of(cell) for cell in header]):
                    if delimiter == "|" and not header[-1]:  # a row need not have its last bar
                        header.pop()
                    return _table(header, text[position:], delimiter, number)
    return None


def _table(header: list[str], body: str, delimiter: str, lines_above: int) -> DelimitedTable:
    table = DelimitedTable(header, [], delimiter, not body or body.rstrip(" ").endswith("\n"), set())
    after_gap = False
    for row in _rows(body, delimiter, lines_above):
        is_gap = (
            not "".join(row.cells).strip("-+=: \t`") or [*map(str.strip, row.cells[: len(header)])] == header
        )
        if not is_gap:
            table.rows.append(row)
            table.gaps.update([row.line] * after_gap)
        after_gap = is_gap
    return table


def _rows(text: str, delimiter: str, lines_above: int) -> list[DelimitedRow]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [DelimitedRow(lines_above + reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {lines_above + reader.line_num}: {error}") from None


# Tables drawn with bars or a box, or copied from a page with a tab between cells

_BAR = re.compile(r"(?<!\\)[|│]")
_TAB = re.compile(r"\S *+\t")
_RULE = re.compile(r"[ \t|│+:]*+[=-][ \t|│+:=-]*+")
_OPEN_NUMBER = re.compile(r"\|[^|]*[\d.,] *$")
_NO_TIME = NO_VALUE | FAILURES
_NUMERIC = re.compile(r"[~≈+−-]? ?\d")
_TIME = re.compile(rf"(?<![\w.,]){TIME}")
_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]{0,200}+\]){1,300}+)\]\([^()\s]*+\)")
_TAG = re.compile(r"</?(?:b|i|em|strong|code|sub|sup|br|span|a)\b[^<>]{0,500}+>|&nbsp;")
_QUOTE = re.compile(r"(?:[ \t]*+>)*+")
WIDEST = 100  # columns. The rest of a line is one more cell
_LONGEST_CELL = 2000  # characters, with a link's address


class DrawnTable(NamedTuple):
    header: list[str]  # empty where it was not pasted
    rows: list[list[str]]  # as printed, so some may be shorter or longer than the header


class _Line(NamedTuple):
    cells: list[str]  # none in a rule
    text: str

    @property
    def has_values(self) -> bool:
        rest = self.cells[1:]
        return any(map(_NUMERIC.match, rest)) or (any(rest) and {*map(str.lower, rest)} <= _NO_TIME)

    @property
    def has_remark(self) -> bool:
        """Whether text follows its last bar."""
        return self.text[0] == "|" != self.text[-1]

    def fitted(self, width: int) -> list[str]:
        return self.cells[:width] if self.has_remark and len(self.cells) == width + 1 else self.cells


def drawn(text: str) -> Iterator[DrawnTable]:
    """A table is a header and the lines of cells under it. Rules and borders may be there or not."""
    tables: list[tuple[list[str], list[_Line]]] = []
    for block, follows in _blocks(unboxed(text)):
        for header, rows in _split(block, tables[-1][0] if follows and tables else []):
            if tables and header is tables[-1][0]:  # it goes on after an empty line
                tables[-1][1].extend(rows)
            elif header or rows:
                tables.append((header, rows))
    return (_aligned(header, rows) for header, rows in tables if rows)


def _blocks(text: str) -> Iterator[tuple[list[_Line], bool]]:
    """Each unbroken stretch of cells and rules, and whether only empty lines part it from the last."""
    lines = text.split("\n") if any(sign in text for sign in "|│\t") else []
    if len(lines) > 2 and lines[-2].rstrip().endswith("|") and _OPEN_NUMBER.search(lines[-1][-200:]):
        lines[-1] = lines[-1][: lines[-1].rfind("|") + 1]  # its last number may be cut off
    block: list[_Line] = []
    follows = has_tabs = False
    for line in [*lines, "end"]:
        line = _QUOTE.sub("", line, count=1).strip(" ")
        if _RULE.fullmatch(line) and ("--" in line or "==" in line or len(block) == 1):
            block.append(_Line([], line))
        elif not (block or follows) and line.startswith("Benchmark") and _TIME.search(line):
            continue  # Go's results have tabs too, and are often many
        elif _TAB.search(line) and (has_tabs or not _BAR.search(line)):
            block.append(_Line([*map(_plain, line.split("\t", WIDEST))], line))
            has_tabs = True
        elif _BAR.search(line := line.strip()):
            cells = _BAR.split(line, WIDEST + 2)
            cells = [*map(_plain, cells[not cells[0] : len(cells) - (not cells[-1])])]
            block += [_Line(cells, line)] * bool(cells)
        else:
            if block:
                yield block, follows
            block, follows, has_tabs = [], not line and bool(block or follows), False


def _split(block: list[_Line], above: list[str]) -> Iterator[tuple[list[str], list[_Line]]]:
    """The header and the rows of each table in a block."""
    header: list[str] = []
    rows: list[_Line] = []
    in_heading = False  # under a box's top, where a title may take several lines
    for before, line, after in zip([None, *block], block, [*block[1:], None], strict=False):
        if not line.cells:
            in_heading = "+" in line.text and not (before and before.cells) and bool(rows or not header)
            continue
        rule = after.text if after and not after.cells else ""
        if before and in_heading and before.cells and len(line.cells) == len(header) and not line.has_values:
            header = [_plain(f"{upper} {lower}") for upper, lower in zip(header, line.cells, strict=True)]
        elif not (header or rows or rule) and line.has_values and len(line.cells) == len(above):
            header, rows = above, [line]
        elif _is_header(line, rule, header, rows) or (in_heading and rule and before and not before.cells):
            yield header, rows
            header, rows = line.fitted(len(re.findall(r"[=-]++", rule) or (after or line).cells)), []
        else:
            rows.append(line)
            in_heading = False
    yield header, rows


def _is_header(line: _Line, rule: str, header: list[str], rows: list[_Line]) -> bool:
    """A line over Markdown's rule is a header. So is the first line, and words that cannot be a row."""
    if rule and "+" not in rule and not (rows and header and line.has_values):
        return True
    if not (header or rows):
        return bool(rule) or not any(map(_TIME.match, line.cells))
    is_under_title = not (rows and header) and len(line.cells) > len(header)
    if line.has_values:
        return is_under_title and bool(header and rule)
    return is_under_title or any(cell in header or side_labels.rank(cell) for cell in line.cells[1:] if cell)


def _aligned(header: list[str], lines: list[_Line]) -> DrawnTable:
    rows = [line.cells for line in lines]
    filled = [[*filter(None, cells)] for cells in (header, *rows)]
    if not _BAR.search(lines[0].text) and len(set(map(len, filled))) == 1:
        return DrawnTable(filled[0], filled[1:])  # the other tabs indent, or line the columns up
    # An empty corner is lost where a table has no border, or was selected from its first word.
    corner = rows[0][0]
    is_wider = header and len(rows[0]) == len(header) + 1 and not (lines[0].has_remark or _TIME.match(corner))
    if is_wider and (side_labels.rank(header[0]) or not re.search(r"\w", corner)):
        return DrawnTable(["", *header], rows)
    return DrawnTable(header, [line.fitted(len(header)) for line in lines])


def _plain(cell: str) -> str:
    cell = cell.strip()[:_LONGEST_CELL].replace("\\|", "|")
    if "](" in cell:
        cell = _LINK.sub(r"\1", cell)
    if "`" not in cell:
        cell = _TAG.sub(" ", cell).replace("**", "").replace("\\_", "_")
        if cell[:1] in ("*", "_") and cell[0] == cell[-1] != cell[1:2]:
            cell = cell[1:-1]
    elif cell.startswith("**") and cell.endswith("**"):
        cell = cell[2:-2]
    return " ".join(cell.replace("`", "").split())
