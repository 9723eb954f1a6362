"""Pasted benchstat and benchcmp tables, found in any text.

Names may hold spaces and line breaks may be lost, so rows are anchored on their cells:
the name is whatever lies between one row's cells and the next's.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from types import MappingProxyType
from typing import NamedTuple

from xlalab import units
from xlalab.errors import InputError
from xlalab.formats.readers.pasted import last_name, without_markup
from xlalab.formats.readers.printed_rows import fits
from xlalab.formats.readers.quantities import rounded, ungrouped
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading
from xlalab.formats.readers.tools.go import base_unit
from xlalab.results.notes import sentence
from xlalab.results.records import Geomean, Note, Value

# Headings and rows

_GAP = r"[ \t|]++"
_METRIC = r"[^\s|│]{1,80}+"
_KNOWN_METRIC = r"(?:[^\s|│]{1,80}/(?:op|s|GC)|speed|[\w-]{0,80}bytes)(?![^\s|│])"
_HEADING = re.compile(
    rf"""(?<![^\s|])(?:
        (?:name|benchmark){_GAP}old[ \t]++(?P<old>{_METRIC}){_GAP}new[ \t]++(?P=old)(?!{_GAP}diff[ \t])
            (?P<delta>{_GAP}(?:delta|speedup))?
      | name{_GAP}\\[ \t]++(?P<many>{_METRIC})
      | (?:name{_GAP})?(?P<versus>{_METRIC})(?P<others>(?:{_GAP}(?P=versus){_GAP}vs[ \t]++base){{1,63}}+)
      | name(?P<alone>(?:{_GAP}{_KNOWN_METRIC}){{1,30}}+)
      | name{_GAP}(?P<deltas>delta)(?=[ \t|]*+$)
    )(?![^\s|])
    | (?:(?P<labels>[│|](?:[ \t]*+[^\s│|][^│|\n±%]{{0,300}}+[│|]){{1,30}}+)\s*+)?
      (?P<units>(?:│|\|(?=[ \t]*+(?:{_KNOWN_METRIC}|{_METRIC}[ \t]*+\|[ \t]*+{_METRIC}[ \t]++vs[ \t])))
        [ \t]*+(?P<boxed>{_METRIC})[ \t]*+[│|](?:[ \t]*+(?P=boxed)[ \t]++vs[ \t]++base[ \t]*+[│|])*+)
      (?![ \t]*+(?:\n[ \t]*+)?│)""",
    re.VERBOSE | re.MULTILINE,
)
_NUMBER = r"\d{1,30}+(?:[.,]\d{1,30}+)?+"
_TOKEN = re.compile(
    rf"""(?P<skip>[|│]|[⁰¹²³⁴-⁹]++(?:[ \t]++(?:
            need\ >=\ \d++\ samples\ (?:for\ confidence\ interval\ at|to\ detect\ a\ difference\ at\ alpha)
                \ level\ [\d.]++
          | all\ samples\ are\ equal
          | benchmark\ set\ differs\ from\ baseline;\ geomeans\ may\ not\ be\ comparable
          | (?:summaries|ratios)\ must\ be\ >0\ to\ compute\ geomean
          | exact\ distribution\ expected,\ but\ values\ range\ from\ \S++\ to\ \S++
          | benchmarks\ vary\ in\ \S++))?)
    | (?P<cell>(?P<number>-?{_NUMBER})(?P<prefix>[KMGT]i|[kMGTmµμunp]|)(?P<unit>B/s|B|s|)
        (?:[ \t]*+(?:±|\+/?-)[ \t]*+(?P<spread>-?{_NUMBER}%|∞|inf|\?))?)(?![^\s|│⁰¹²³⁴-⁹])
    | (?P<delta>[+−-]?{_NUMBER}%|{_NUMBER}x|[~?]|[+-]Inf%)(?![^\s|│])
    | (?P<test>\((?:all\ equal|too\ few\ samples|zero\ variance
        | (?:p=(?P<p>{_NUMBER})\s*+)?(?:n=(?P<n>\d{{1,9}}(?:\+\d{{1,9}})?))?)(?<!\()\))
    | (?P<word>[^\s|│]++)""",
    re.VERBOSE,
)
_WRAPPED_TEST = re.compile(
    r"(?<=[%~])[ \t]*+\n[ \t]*+(?=\((?:p=|n=|all equal))|(?<=\d)[ \t]*+\n[ \t]*+(?=n=\d)"
)
_MARKDOWN_ROW = re.compile(r"^[ \t]*+\|.*", re.MULTILINE)
_MOST_COLUMNS = 64
_GEOMEANS = ("geomean", "[Geo mean]", "[Geomean]")


@dataclass(frozen=True)
class _Heading:
    metrics: tuple[str, ...]  # of each column
    labels: tuple[str, ...] = ()  # of each column, where the table names them
    edges: tuple[int, ...] = ()  # where each column starts, while the text is still aligned
    deltas: bool = False  # whether every column but the first is compared with the first
    sparse: bool = False  # whether a row may lack cells
    side_by_side: bool = False  # the columns are metrics of one side


@dataclass
class _Cell:
    number: str
    prefix: str
    unit: str
    spread: str | None
    middle: int | None  # its place in the line, where that still means something
    delta: str | None = None
    tested: bool = False
    p: str | None = None
    n: str | None = None


@dataclass
class _Row:
    name: str
    cells: list[_Cell] = field(default_factory=list)

    @property
    def is_geomean(self) -> bool:
        return self.name in _GEOMEANS


class _Line(NamedTuple):
    rows: list[_Row]
    rest: str  # the words that belong to no row
    ended: bool  # whether anything follows the line


def _sections(text: str) -> Iterator[tuple[_Heading | None, list[_Line]]]:
    """Each heading with the lines up to the next, after the lines that precede any heading."""
    text = without_markup(_WRAPPED_TEST.sub(" ", text))
    text = _MARKDOWN_ROW.sub(lambda match: re.sub(r"\\(?=[_*<>\[\]~])|\*\*(?!>)", "", match[0]), text)
    matches = list(_HEADING.finditer(text))
    ends = [match.start() for match in matches] + [len(text)]
    yield None, _lines(text[: ends[0]], None, at_end=not matches)
    for match, end in zip(matches, ends[1:], strict=True):
        heading, body = _heading(match, text[match.end() : end])
        yield heading, _lines(body, heading, at_end=end == len(text))


def _heading(match: re.Match[str], body: str) -> tuple[_Heading, str]:
    """The heading, and what is left of the text after it."""
    if match["old"]:
        return _Heading((match["old"],) * 2, deltas=bool(match["delta"])), body
    if match["versus"]:
        columns = 1 + len(re.findall(r"vs\s+base", match["others"]))
        return _Heading((match["versus"],) * columns, deltas=True, sparse=True), body
    if match["alone"]:
        return _Heading(tuple(match["alone"].replace("|", " ").split()), side_by_side=True), body
    if match["deltas"]:
        return _Heading(()), body
    if match["many"]:
        return _many_columns(match, body)
    bars = [bar.start() for bar in re.finditer("[│|]", match["units"])]
    columns = len(bars) - 1
    labels = tuple(label.strip() for label in re.split("[│|]", match["labels"] or "")[1:-1])
    indent = _column_of(match.string, match.start("units"))
    aligned = indent is not None and "  " in match[0] and not body.partition("\n")[0].strip()
    edges = tuple((indent or 0) + bar for bar in bars[:-1]) if aligned else ()
    metrics = (match["boxed"],) * columns
    return _Heading(metrics, labels if len(labels) == columns else (), edges, columns > 1, sparse=True), body


def _many_columns(match: re.Match[str], body: str) -> tuple[_Heading, str]:
    """`name \\ time/op a.txt b.txt c.txt`. On one line, only the rows tell where the labels end."""
    line = body.partition("\n")[0]
    tokens = [token for token in _TOKEN.finditer(line) if token.lastgroup != "skip"]
    runs = [len(list(run)) for is_cell, run in groupby(tokens, lambda t: bool(t["spread"])) if is_cell]
    labels = tokens[: max(runs, default=len(tokens))]
    if len(labels) > _MOST_COLUMNS:
        raise InputError(f"a table has more than {_MOST_COLUMNS} columns")
    indent = _column_of(match.string, match.end())
    aligned = indent is not None and not runs and "  " in line
    edges = tuple((indent or 0) + label.start() for label in labels) if aligned else ()
    heading = _Heading((match["many"],) * len(labels), tuple(own[0] for own in labels), edges, sparse=True)
    return heading, body[labels[-1].end() :] if labels else body


def _column_of(text: str, position: int) -> int | None:
    """The column of a position in the text. None if its line is too long to belong to an aligned table."""
    start = max(position - 1000, 0)
    newline = text.rfind("\n", start, position)
    return position - newline - 1 if newline >= 0 or start == 0 else None


def _lines(body: str, heading: _Heading | None, at_end: bool) -> list[_Line]:
    *whole, last = (_rows(line, heading) for line in body.split("\n"))
    return [*(_Line(*line, ended=True) for line in whole), _Line(*last, ended=not at_end)]


def _rows(line: str, heading: _Heading | None) -> tuple[list[_Row], str]:
    tokens = [token for token in _TOKEN.finditer(line) if token.lastgroup != "skip"]
    rows: list[_Row] = []
    words: list[str] = []
    position = 0
    while position < len(tokens):
        cells, end = _cells(tokens, position, heading, len(words) <= 2 and " ".join(words) in _GEOMEANS)
        if words and cells:
            rows.append(_Row(" ".join(words), cells))
            words, position = [], end
        else:
            words.append(" ".join(tokens[position][0].split()))
            position += 1
    if len(rows) > 1 or "\t" in line:
        for cell in (cell for row in rows for cell in row.cells):
            cell.middle = None
    return rows, " ".join(words)


def _cells(
    tokens: list[re.Match[str]], start: int, heading: _Heading | None, geomean: bool
) -> tuple[list[_Cell], int]:
    """The cells of a row that starts here, and where it ends. No cells, if this is part of a name."""
    first = tokens[start]
    is_cell = first.lastgroup == "cell"
    if not (is_cell and (heading or geomean or first["spread"] or _is_printed_zero(first["number"]))):
        return [], start
    columns = len(heading.metrics) if heading else _MOST_COLUMNS
    cells: list[_Cell] = []
    position = start
    while position < len(tokens):
        token = tokens[position]
        last = cells[-1] if cells else None
        if token.lastgroup == "cell" and len(cells) < columns and (not last or _belong(last, token)):
            middle = (token.start() + token.end()) // 2
            cells.append(_Cell(token["number"], token["prefix"], token["unit"], token["spread"], middle))
        elif token.lastgroup == "delta" and last and not last.delta and (len(cells) > 1 or geomean):
            last.delta = token[0]
        elif token.lastgroup == "test" and last and last.delta and not last.tested:
            last.tested, last.p, last.n = True, token["p"], token["n"]
        else:
            break
        position += 1
    following = tokens[position].lastgroup if position < len(tokens) else None
    set_apart = tokens[start].string.endswith("  ", 0, tokens[start].start())
    return (cells, position) if geomean or _is_row(cells, heading, following, set_apart) else ([], start)


def _belong(last: _Cell, token: re.Match[str]) -> bool:
    """All of a row's cells have a ± or none has, apart from zeros. So in `15 44.4n ± 2%`, 15 is a name."""
    if bool(last.spread) == bool(token["spread"]):
        return True
    return _is_printed_zero(token["number"] if last.spread else last.number)


def _is_printed_zero(number: str) -> bool:
    return number in ("0.00", "0.000", "0,00", "0,000")


def _is_row(cells: list[_Cell], heading: _Heading | None, following: str | None, set_apart: bool) -> bool:
    """Numbers with no ± could be prose or part of a name, unless they stand as the heading's columns do."""
    if any(cell.spread for cell in cells):
        return True
    if not cells or heading is None:
        return False
    if set_apart and following is None and heading.sparse and all("." in cell.number for cell in cells):
        return True
    if len(cells) != len(heading.metrics):
        return False
    all_zero = all(_is_printed_zero(cell.number) for cell in cells)
    return bool(cells[-1].delta) or (following != "cell" and all_zero)


# The numbers and units in the cells


class _Figures(NamedTuple):
    value: float
    spread: float | None
    n: int | None = None
    ratio: float | None = None
    p: float | None = None
    insignificant: bool = False


def _unit_of(metric: str) -> str:
    """`s`, `B`, `B/s`, or nothing for a count."""
    words = re.split(r"[\W_]+", metric.partition("/")[0].lower())
    if "speed" in words or metric.endswith("B/s") or metric == "bytes_per_second":
        return "B/s"
    if words[-1] in ("time", "cpu", "sec", "seconds", "ns"):
        return "s"
    return "B" if {"b", "mb", "bytes", "alloc"} & set(words) else ""


def _figure(cell: _Cell, metric: str) -> _Figures:
    return _Figures(
        _value(cell.number, cell.prefix) * (1 if cell.unit else base_unit(metric)[1]),
        abs(_number(cell.spread[:-1])) / 100 if cell.spread and cell.spread.endswith("%") else None,
        int(cell.n.rpartition("+")[2]) if cell.n else None,
        _ratio(cell.delta),
        _number(cell.p) if cell.p else None,
        cell.delta == "~",
    )


def _contradicts(base: _Cell, other: _Cell) -> bool:
    """Whether no rounding of the two values gives the printed delta, as in an edited or misread row."""
    ratio = _ratio(other.delta)
    old, new = (rounded(cell.number).times(_value("1", cell.prefix)) for cell in (base, other))
    return ratio is not None and not fits(old, new, ratio)


def _value(number: str, prefix: str) -> float:
    digits = number.replace(",", ".")
    if prefix.endswith("i"):
        return units.unprefixed(float(digits), prefix)
    return float(f"{digits}e{3 * units.power_of(prefix)}")  # rounded once, so that it prints back the same


def _ratio(delta: str | None) -> float | None:
    if delta is None or delta in ("~", "?", "+Inf%", "-Inf%"):
        return None
    return _number(delta[:-1]) if delta.endswith("x") else round(1 + _number(delta[:-1]) / 100, 12)


def _number(text: str) -> float:
    return ungrouped(text.replace("−", "-"))


# Which columns are one side, and which rows one benchmark


class _Entry(NamedTuple):
    name: Name
    metric: str
    labels: tuple[str, ...]
    compared: bool  # whether its table has more than one side
    figures: dict[int, _Figures]  # by column
    side_known: bool = True
    contradictory: bool = False
    settings: Mapping[str, str] = MappingProxyType({})


@dataclass
class _Repeats:
    """The distinct rows that the text gives for one name and metric."""

    rows: list[dict[str, _Figures]] = field(default_factory=list)  # by side
    known: dict[tuple[tuple[str, _Figures], ...], int] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, figures: dict[str, _Figures]) -> int:
        """The row's index. A table that comes again, even with more columns, adds to the same row."""
        if (key := tuple(figures.items())) in self.known:
            return self.known[key]
        last = self.rows[-1] if self.rows else {}
        shared = [side for side in figures if side in last]
        if shared and all(_agree(figures[side], last[side]) for side in shared):
            index = len(self.rows) - 1
        else:
            index = max(self.counts[side] for side in figures)
        if index == len(self.rows):
            self.rows.append({})
        row = self.rows[index]
        self.rows[index] = row | figures if not any(map(_has_delta, row.values())) else figures | row
        for side in figures:
            self.counts[side] = index + 1
        self.known[key] = index
        return index


def _assign_sides(entries: list[_Entry], geomeans: list[tuple[_Entry, slice]], reading: Reading) -> Reading:
    """Give every figure a side. A row that comes again counts once, unless its figures differ."""
    sides = _side_names(entries, reading)
    compared = any(entry.compared for entry in entries)
    repeats: dict[tuple[Name, str], _Repeats] = defaultdict(_Repeats)
    places = []
    for entry, name in zip(entries, _grouped_names(entries), strict=True):
        figures = {sides[entry.labels][column]: shown for column, shown in entry.figures.items()}
        places.append((name, repeats[name, entry.metric].add(figures)))
    repeated = any(index for _, index in places)
    tables_are_sides = repeated and not compared and set(sides) == {()}
    if tables_are_sides:
        reading.warn("base_guessed", base="table 1")
    elif repeated:
        reading.warn("tables_numbered")
    names = [
        Name(name.text, f"{name.group} table {index + 1}".strip()) if index and not tables_are_sides else name
        for name, index in places
    ]
    added = set()
    for entry, name, (printed, index) in zip(entries, names, places, strict=True):
        if (printed, entry.metric, index) not in added:
            added.add((printed, entry.metric, index))
            for side, shown in repeats[printed, entry.metric].rows[index].items():
                own = f"table {index + 1}" if tables_are_sides else side
                reading.add_summary(name, entry.metric, own, **shown._asdict())
        if entry.contradictory:
            reading.note(name, "change_misfits", None, metric=entry.metric)
        if not entry.side_known or (compared and not entry.compared and not entry.labels):
            reading.note(name, "side_unknown", None)
    if not compared and not tables_are_sides:
        reading.choose_base()
    if not tables_are_sides:
        _add_geomeans(geomeans, entries, names, sides, reading)
    return reading


def _has_delta(shown: _Figures) -> bool:
    return shown.ratio is not None or shown.insignificant


def _agree(one: _Figures, other: _Figures) -> bool:
    if _has_delta(one) and _has_delta(other):
        return one == other
    return (one.value, one.spread) == (other.value, other.spread)


def _grouped_names(entries: list[_Entry]) -> Iterator[Name]:
    """A line such as `pkg:` or `host:` tells rows apart only if the text gives it several values."""
    packages = {entry.name.group for entry in entries} - {""}
    settings = {pair for entry in entries if entry.compared for pair in entry.settings.items()}
    varying = {key for key, count in Counter(key for key, _ in settings).items() if count > 1}
    for entry in entries:
        # Tables of one column that differ in such a line are the sides.
        own = [value for key, value in entry.settings.items() if key in varying and entry.compared]
        yield Name(entry.name.text, " ".join([entry.name.group if len(packages) > 1 else "", *own]).strip())


def _add_geomeans(
    geomeans: list[tuple[_Entry, slice]],
    entries: list[_Entry],
    names: list[Name],
    sides: dict[tuple[str, ...], tuple[str, ...]],
    reading: Reading,
) -> None:
    """Each geomean covers only the rows of its own table."""
    everything = Counter(metric for _, metric in set(zip(names, (e.metric for e in entries), strict=True)))
    found: dict[tuple[Geomean, tuple[Name, ...]], None] = {}
    for entry, table in geomeans:
        rows = zip(names[table], entries[table], strict=True)
        own = tuple(dict.fromkeys(name for name, row in rows if row.metric == entry.metric))
        for column, shown in entry.figures.items():
            if own and column < len(sides.get(entry.labels, ())):
                mean = Geomean(sides[entry.labels][column], entry.metric, shown.value, shown.ratio)
                found[mean, own] = None
    for geomean, own in found:
        if len(own) == everything[geomean.metric]:
            reading.geomeans.append(geomean)
        else:
            reading.partial_geomeans.append((geomean, own))


def _side_names(entries: list[_Entry], reading: Reading) -> dict[tuple[str, ...], tuple[str, ...]]:
    """For each table's labels, the sides that its columns stand for."""
    width = max(max(*entry.figures, entry.compared) + 1 for entry in entries)
    labelled = [labels for labels in dict.fromkeys(entry.labels for entry in entries) if labels]
    width = max([width, *map(len, labelled)])
    plain = ("old", "new", *(f"new {column}" for column in range(2, width))) if width > 1 else (ONLY_SIDE,)
    wide = [labels for labels in labelled if len(labels) > 1]
    # Tables of the same files in another order keep their labels, or a gain would be read as a loss.
    unrelated = len({labels[0] for labels in wide}) > 1 and len(set(map(frozenset, wide))) > 1
    if unrelated or any(len(set(labels)) < len(labels) for labels in wide):
        reading.warn("labels_disagree", base="old")
        sides = {labels: plain if len(labels) > 1 else labels for labels in labelled}
    else:
        sides = {labels: labels for labels in labelled}
    if any(not entry.labels for entry in entries):
        sides[()] = next((sides[labels] for labels in wide if len(labels) == width), plain)
    for names in sorted(sides.values(), key=lambda names: len(names) == 1):
        if names != (ONLY_SIDE,):
            reading.sides |= dict.fromkeys(names)
    return sides


# What each row means, under its heading

_CLOCKS = {"time/op": "time", "sec/op": "time", "cpu/op": "cpu", "cpu-sec/op": "cpu"}
# Old benchstat gives every cell its full unit, which names the metric where the heading is lost.
_METRIC_OF_UNIT = {"s": "time/op", "B/s": "speed", "B": "alloc/op"}
_GROUP = re.compile(r"(?:[a-z][\w-]*+:[^\s:]\S*+(?: |$))++")
_RULE = re.compile(r"[-: ]+")
_PACKAGE = re.compile(r"(?:^| )pkg: (\S+)")
_SETTING = re.compile(r"([a-z][\w-]*+): (.{1,80})")
_MOST_SETTINGS = 20
_DELTA_ONLY = re.compile(r" (?:[+-]\d+\.\d\d%|~) \((?:p=|n=)")
_PART_OF_A_CELL = re.compile(r"\((?:[pna]|$)|[\d.+-]+\S* ?(?:±.*)?$")
_LIKE_A_ROW = re.compile(r"±|\d \+/?- ?\d|\d\S{0,5} (?:[+-]\d+\.\d\d%|\d+\.\d\dx)$")
_EXAMPLE = "name  old time/op  new time/op  delta\nSort  12.0ms ± 1%  9.0ms ± 2%  -25.00%  (p=0.008 n=5+5)"


@dataclass
class _Tables:
    """Walks the lines in order, since a row's meaning depends on what came before."""

    reading: Reading = field(default_factory=lambda: Reading(go_names=True))
    entries: list[_Entry] = field(default_factory=list)
    geomeans: list[tuple[_Entry, slice]] = field(default_factory=list)  # each with its table's entries
    first: int = 0  # the first entry of the present table
    left_out: Note | None = None  # why a text with no other rows is refused
    group: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # from other lines such as `host: alpha`
    seen: dict[Name, list[str]] = field(default_factory=dict)  # under the present heading
    closed: bool = False  # whether the present heading's table has ended

    def take_section(self, heading: _Heading | None, lines: list[_Line]) -> None:
        self.seen, self.closed, self.first = {}, False, len(self.entries)
        in_table = heading is not None
        previous = ""
        for index, line in enumerate(lines):
            for row in line.rows:
                if in_table or len(row.cells) > 1 or " " not in row.name:
                    self._take_row(self._without_prose(row, line, in_table), heading, line)
                    in_table, previous = True, row.name
            if package := _PACKAGE.search(line.rest):
                self.group = package[1]
            elif _GROUP.fullmatch(line.rest):
                self.group = line.rest.removeprefix("pkg:")
            elif not line.rows:
                self._take_other(line, previous if in_table else "")
                in_table = in_table and (index == 0 or bool(_RULE.fullmatch(line.rest)))
        self._take_settings(lines)
        if heading and not any(line.rows for line in lines):
            self._leave_out("heading_alone")

    def _take_settings(self, lines: list[_Line]) -> None:
        """Takes the `key: value` lines right above the next heading. Further up, such a line is prose."""
        for line in reversed(lines):
            if setting := _SETTING.fullmatch(line.rest):
                if setting[1] != "pkg" and len(self.settings) < _MOST_SETTINGS:
                    self.settings = self.settings | {setting[1]: setting[2]}
            elif line.rows or line.rest:
                break

    def _take_other(self, line: _Line, row_above: str) -> None:
        if row_above and not line.ended and line.rest and row_above[:3].startswith(line.rest[:3]):
            self.reading.warn("file_cut_off")
        elif row_above and _LIKE_A_ROW.search(line.rest):
            self.reading.warn_of_unread(line.rest)
        elif _DELTA_ONLY.search(line.rest):
            self._leave_out("only_deltas", line=line.rest[:80])

    def _without_prose(self, row: _Row, line: _Line, in_table: bool) -> _Row:
        """Where line breaks are lost, prose and group lines run into the name that follows them."""
        if (group := _GROUP.match(row.name)) and group.end() < len(row.name):
            self.group = group[0].strip().removeprefix("pkg:")
            return _Row(row.name[group.end() :], row.cells)
        if (self.closed or not in_table) and len(line.rows) > 1:
            return _Row(last_name(row.name), row.cells)
        return row

    def _take_row(self, row: _Row, heading: _Heading | None, line: _Line) -> None:
        if _is_cut(row, heading, line):
            self._leave_out("row_cut_off", name=row.name)
            return
        name = Name(row.name, self.group)
        printed = [cell.number + cell.prefix for cell in row.cells]
        # A name that comes again with other values belongs to a table whose heading was not pasted.
        self.closed |= self.seen.setdefault(name, printed) != printed
        if heading is None or self.closed or not _fits(row, heading):
            heading = self._guess_heading(row, heading)
        if heading is None:
            self._leave_out("no_heading")
        elif row.is_geomean:
            if len(row.cells) == len(heading.metrics):
                own = slice(self.first, len(self.entries))
                self.geomeans += [(entry, own) for entry in self._entries(name, row, heading)]
            self.closed, self.first = True, len(self.entries)
        else:
            self.entries += self._entries(name, row, heading)

    def _guess_heading(self, row: _Row, above: _Heading | None) -> _Heading | None:
        if not all(cell.unit for cell in row.cells):
            return None
        if above and _fits(row, above):
            return above
        metrics = tuple(_METRIC_OF_UNIT[cell.unit] for cell in row.cells)
        if "time/op" in metrics:
            self.reading.warn("taken_as_wall_time")
        if above and not above.side_by_side:
            return replace(above, metrics=metrics[:1] * len(above.metrics))
        return _Heading(metrics, side_by_side=len(set(metrics)) == len(metrics))

    def _entries(self, name: Name, row: _Row, heading: _Heading) -> list[_Entry]:
        if heading.side_by_side:
            by_unit = {_unit_of(metric): metric for metric in heading.metrics}
            whole = len(row.cells) == len(heading.metrics)
            metrics = heading.metrics if whole else [by_unit[cell.unit] for cell in row.cells]
            return [
                _Entry(name, self._metric(metric), (), False, {0: _figure(cell, metric)})
                for metric, cell in zip(metrics, row.cells, strict=True)
            ]
        columns = _columns(row, heading)
        if columns is None and len(row.cells) > 1:
            self._leave_out("row_lacks_cells", name=row.name)
            return []
        metric = heading.metrics[0]
        figures = {at: _figure(cell, metric) for at, cell in zip(columns or [0], row.cells, strict=True)}
        if counts := next((cell.n for cell in row.cells if cell.n), None):
            figures[0] = figures[0]._replace(n=int(counts.partition("+")[0]))
        entry = _Entry(name, self._metric(metric), heading.labels, len(heading.metrics) > 1, figures)
        odd = any(_contradicts(row.cells[0], cell) for cell in row.cells[1:])
        return [entry._replace(side_known=columns is not None, contradictory=odd, settings=self.settings)]

    def _metric(self, printed: str) -> str:
        name = base_unit(printed)[0]
        return _CLOCKS.get(name) or self.reading.metric(name, _unit_of(name) or name)

    def _leave_out(self, code: str, **details: Value) -> None:
        self.reading.warn(code, **details)
        self.left_out = self.left_out or self.reading.notes[-1][1]


@reader("benchstat", "benchstat's and benchcmp's tables", _EXAMPLE)
def read(source: CleanText) -> Reading | None:
    text = source.text
    if not any(sign in text for sign in ("±", "+-", "+/-", "delta", "speedup", "vs base", "│")):
        return None
    tables = _Tables()
    for heading, lines in _sections(text):
        tables.take_section(heading, lines)
    if tables.entries:
        return _assign_sides(tables.entries, tables.geomeans, tables.reading)
    if tables.left_out:
        raise InputError(sentence(tables.left_out))
    return None


def _is_cut(row: _Row, heading: _Heading | None, line: _Line) -> bool:
    is_last = row is line.rows[-1]
    if is_last and _PART_OF_A_CELL.match(line.rest):
        return not line.ended or not row.cells[-1].delta
    if heading is None or row.is_geomean or heading.side_by_side:
        return False
    if heading.deltas and len(row.cells) > 1 and not row.cells[-1].delta:
        return not heading.sparse or len(heading.metrics) == 2
    short = len(row.cells) < len(heading.metrics)
    return short and (not heading.sparse or (is_last and not line.ended and not line.rest))


def _fits(row: _Row, heading: _Heading) -> bool:
    """Whether the cells' own units allow that the heading is theirs."""
    wanted = [_unit_of(metric) for metric in heading.metrics]
    if heading.side_by_side and len(row.cells) < len(wanted):
        return all(wanted.count(cell.unit) == 1 for cell in row.cells)
    # New benchstat prints a cell with a prefix and no unit. Old benchstat gives times and speeds a unit.
    is_old = not (heading.sparse or heading.side_by_side)
    bare = not (is_old and heading.metrics[0] in ("time/op", "cpu/op", "speed"))
    return all(c.unit == unit or (bare and not c.unit) for c, unit in zip(row.cells, wanted, strict=False))


def _columns(row: _Row, heading: _Heading) -> list[int] | None:
    """The column of each cell, or None if the text no longer shows it."""
    if len(row.cells) == len(heading.metrics):
        return list(range(len(row.cells)))
    if not heading.edges or len(row.name) > heading.edges[0] + 1:
        return None
    columns = [bisect_right(heading.edges, cell.middle or 0) - 1 for cell in row.cells]
    has_base = columns[0] == 0 or not any(cell.delta for cell in row.cells)
    return columns if columns[0] >= 0 and has_base and len(set(columns)) == len(columns) else None
