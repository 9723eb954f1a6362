"""Pasted benchstat and benchcmp tables: what their cells mean."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field, replace

from xlalab.errors import InputError
from xlalab.formats.readers.pasted import last_name
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import CUT_OFF, Name, Reading
from xlalab.formats.readers.tools.benchstat_figures import contradicts, figure, unit_of
from xlalab.formats.readers.tools.benchstat_sides import Entry, assign_sides
from xlalab.formats.readers.tools.benchstat_syntax import MetricHeading, RawLine, RawRow, sections
from xlalab.formats.readers.tools.go import base_unit

_CLOCKS = {"time/op": "time", "sec/op": "time", "cpu/op": "cpu", "cpu-sec/op": "cpu"}
# Old benchstat gives every cell its full unit, which names the metric where the heading is lost.
_METRIC_OF_UNIT = {"s": "time/op", "B/s": "speed", "B": "alloc/op"}
_GROUP = re.compile(r"(?:[a-z][\w-]*+:[^\s:]\S*+(?: |$))++")
_RULE = re.compile(r"[-: ]+")
_PACKAGE = re.compile(r"(?:^| )pkg: (\S+)")
_SETTING = re.compile(r"([a-z][\w-]*+): (.{1,80})")
_MOST_SETTINGS = 20
_DELTA_ONLY = re.compile(r" (?:[+-]\d+\.\d\d%|~) \((?:p=|n=)")
_LIKE_A_ROW = re.compile(r"±|\d \+/?- ?\d|\d\S{0,5} (?:[+-]\d+\.\d\d%|\d+\.\d\dx)$")
_NO_UNIT = "rows with no heading above them have no unit; paste the heading too (such as `sec/op`)"


@dataclass
class _Tables:
    """Walks the lines in order, since a row's meaning depends on what came before."""

    reading: Reading = field(default_factory=lambda: Reading(go_names=True))
    entries: list[Entry] = field(default_factory=list)
    geomeans: list[tuple[Entry, slice]] = field(default_factory=list)  # each with its table's entries
    first: int = 0  # the first entry of the present table
    refusal: str | None = None
    group: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # from other lines such as `host: alpha`
    seen: dict[Name, list[str]] = field(default_factory=dict)  # under the present heading
    closed: bool = False  # whether the present heading's table has ended

    def take_section(self, heading: MetricHeading | None, lines: list[RawLine]) -> None:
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
            self._leave_out(
                "a heading has no rows with values under it: the table is cut off, or has only deltas"
            )

    def _take_settings(self, lines: list[RawLine]) -> None:
        """Takes the `key: value` lines right above the next heading. Further up, such a line is prose."""
        for line in reversed(lines):
            if setting := _SETTING.fullmatch(line.rest):
                if setting[1] != "pkg" and len(self.settings) < _MOST_SETTINGS:
                    self.settings = self.settings | {setting[1]: setting[2]}
            elif line.rows or line.rest:
                break

    def _take_other(self, line: RawLine, row_above: str) -> None:
        if row_above and not line.ended and line.rest and row_above[:3].startswith(line.rest[:3]):
            self.reading.warn(CUT_OFF)
        elif row_above and _LIKE_A_ROW.search(line.rest):
            self.reading.warn_of_unread(line.rest)
        elif _DELTA_ONLY.search(line.rest):
            self._leave_out("rows that give a delta and no values cannot be read")

    def _without_prose(self, row: RawRow, line: RawLine, in_table: bool) -> RawRow:
        """Where line breaks are lost, prose and group lines run into the name that follows them."""
        if (group := _GROUP.match(row.name)) and group.end() < len(row.name):
            self.group = group[0].strip().removeprefix("pkg:")
            return RawRow(row.name[group.end() :], row.cells)
        if (self.closed or not in_table) and len(line.rows) > 1:
            return RawRow(last_name(row.name), row.cells)
        return row

    def _take_row(self, row: RawRow, heading: MetricHeading | None, line: RawLine) -> None:
        if _is_cut(row, heading, line):
            self.reading.warn(f"the row {row.name[:80]!r} is cut off and is left out")
            return
        name = Name(row.name, self.group)
        printed = [cell.number + cell.prefix for cell in row.cells]
        # A name that comes again with other values belongs to a table whose heading was not pasted.
        self.closed |= self.seen.setdefault(name, printed) != printed
        if heading is None or self.closed or not _fits(row, heading):
            heading = self._guess_heading(row, heading)
        if heading is None:
            self._leave_out(_NO_UNIT)
        elif row.is_geomean:
            if len(row.cells) == len(heading.metrics):
                own = slice(self.first, len(self.entries))
                self.geomeans += [(entry, own) for entry in self._entries(name, row, heading)]
            self.closed, self.first = True, len(self.entries)
        else:
            self.entries += self._entries(name, row, heading)

    def _guess_heading(self, row: RawRow, above: MetricHeading | None) -> MetricHeading | None:
        if not all(cell.unit for cell in row.cells):
            return None
        if above and _fits(row, above):
            return above
        metrics = tuple(_METRIC_OF_UNIT[cell.unit] for cell in row.cells)
        if "time/op" in metrics:
            self.reading.warn("times with no heading above them are taken as wall time")
        if above and not above.side_by_side:
            return replace(above, metrics=metrics[:1] * len(above.metrics))
        return MetricHeading(metrics, side_by_side=len(set(metrics)) == len(metrics))

    def _entries(self, name: Name, row: RawRow, heading: MetricHeading) -> list[Entry]:
        if heading.side_by_side:
            by_unit = {unit_of(metric): metric for metric in heading.metrics}
            whole = len(row.cells) == len(heading.metrics)
            metrics = heading.metrics if whole else [by_unit[cell.unit] for cell in row.cells]
            return [
                Entry(name, self._metric(metric), (), False, {0: figure(cell, metric)})
                for metric, cell in zip(metrics, row.cells, strict=True)
            ]
        columns = _columns(row, heading)
        if columns is None and len(row.cells) > 1:
            self._leave_out(f"{row.name[:80]!r} lacks cells, and the text does not show which")
            return []
        metric = heading.metrics[0]
        figures = {
            column: figure(cell, metric) for column, cell in zip(columns or [0], row.cells, strict=True)
        }
        if counts := next((cell.n for cell in row.cells if cell.n), None):
            figures[0] = figures[0]._replace(n=int(counts.partition("+")[0]))
        compared = len(heading.metrics) > 1
        odd = any(contradicts(row.cells[0], cell) for cell in row.cells[1:])
        return [
            Entry(
                name,
                self._metric(metric),
                heading.labels,
                compared,
                figures,
                columns is not None,
                odd,
                self.settings,
            )
        ]

    def _metric(self, printed: str) -> str:
        name = base_unit(printed)[0]
        return _CLOCKS.get(name) or self.reading.metric(name, unit_of(name) or name)

    def _leave_out(self, reason: str) -> None:
        self.refusal = self.refusal or reason
        self.reading.warn(f"part of the text is left out: {reason}")


def read(source: CleanText) -> Reading | None:
    text = source.text
    if not any(sign in text for sign in ("±", "+-", "+/-", "delta", "speedup", "vs base", "│")):
        return None
    tables = _Tables()
    for heading, lines in sections(text):
        tables.take_section(heading, lines)
    if tables.entries:
        return assign_sides(tables.entries, tables.geomeans, tables.reading)
    if tables.refusal:
        raise InputError(tables.refusal)
    return None


def _is_cut(row: RawRow, heading: MetricHeading | None, line: RawLine) -> bool:
    is_last = row is line.rows[-1]
    if is_last and (
        re.match(r"\((?:[pna]|$)", line.rest) or re.fullmatch(r"[\d.+-]+\S* ?(?:±.*)?", line.rest)
    ):
        return not line.ended or not row.cells[-1].delta
    if heading is None or row.is_geomean or heading.side_by_side:
        return False
    if heading.deltas and len(row.cells) > 1 and not row.cells[-1].delta:
        return not heading.sparse or len(heading.metrics) == 2
    short = len(row.cells) < len(heading.metrics)
    return short and (not heading.sparse or (is_last and not line.ended and not line.rest))


def _fits(row: RawRow, heading: MetricHeading) -> bool:
    """Whether the cells' own units allow that the heading is theirs."""
    units = [unit_of(metric) for metric in heading.metrics]
    if heading.side_by_side and len(row.cells) < len(units):
        return all(units.count(cell.unit) == 1 for cell in row.cells)
    # New benchstat prints a cell with a prefix and no unit. Old benchstat gives times and speeds a unit.
    needs_unit = (
        not heading.sparse
        and not heading.side_by_side
        and heading.metrics[0] in ("time/op", "cpu/op", "speed")
    )
    return all(
        cell.unit == unit or (not cell.unit and not needs_unit)
        for cell, unit in zip(row.cells, units, strict=False)
    )


def _columns(row: RawRow, heading: MetricHeading) -> list[int] | None:
    """The column of each cell, or None if the text no longer shows it."""
    if len(row.cells) == len(heading.metrics):
        return list(range(len(row.cells)))
    if not heading.edges or len(row.name) > heading.edges[0] + 1:
        return None
    columns = [bisect_right(heading.edges, cell.middle or 0) - 1 for cell in row.cells]
    has_base = columns[0] == 0 or not any(cell.delta for cell in row.cells)
    return columns if columns[0] >= 0 and has_base and len(set(columns)) == len(columns) else None


READER = Reader(
    "benchstat",
    "benchstat's and benchcmp's tables",
    read,
    example="name  old time/op  new time/op  delta\nSort  12.0ms ± 1%  9.0ms ± 2%  -25.00%  (p=0.008 n=5+5)",
)
