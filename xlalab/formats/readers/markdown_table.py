"""Any Markdown table with two or more columns of times, as people, hyperfine and CodSpeed write them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from xlalab.formats.readers import asv, markdown_cells, pipe_tables, pyperf_compare, side_labels
from xlalab.formats.readers.pipe_tables import Table
from xlalab.formats.readers.printed_rows import DISAGREES, Cell, Rows
from xlalab.formats.readers.reader import Reader, Source
from xlalab.formats.readers.reading import ONLY_SIDE, Reading

_CHANGE = re.compile(
    r"(?<![\w/-])(?:change|delta|diff(?:erence)?|speed[ -]?up|ratio|relative|improve\w*|efficiency"
    r"|gain|saved|savings?|reduction|regression|overhead|factor|faster|slower|vs)(?![\w/-])|[Δ∆%]",
    re.IGNORECASE,
)
_CENTRES = (
    "median",
    "p50",
    "mean",
    "avg",
    "average",
    "time",
    "wall",
    "real",
    "elapsed",
    "total",
    "best",
    "min",
)
_SPREAD = re.compile(
    r"(?<![a-z])(?:err(?:or)?|std ?dev|st\.? ?dev|std|sd|deviation|iqr|mad|ci)(?![a-z])|[σ±]"
)
_STATISTIC = re.compile(
    rf"(?:(?:{'|'.join(_CENTRES)}|max|minimum|maximum|worst|fastest|slowest|user|sys|system|cpu|latency"
    r"|duration|p\d[\d.]*+|q[13]|\d\d(?:th|%)|percentile)\b[ .]*+)++"
)
_SIZE = re.compile(r"(?:([A-Za-z_]++) ?= ?)?(\d[\d,_]{0,20}+ ?(?:[kKMG]i?)?B?)(?: (?:rows|items|elements))?")
_NO_VALUE = {"", "-", "--", "—", "–", "n/a", "na", "none", "?"}
_FAILURES = {"error", "fail", "failed", "timeout", "oom", "crash"}
_DECIMAL_COMMA = re.compile(r"\d,(?:\d{1,2}|\d{4,}+)(?![\d,])|(?<![\d,.])0,\d")
_GROUPED = re.compile(r"(?<![\d,])[1-9]\d{0,2},\d{3}(?![\d,.])")
_MEAN_ROW = re.compile(r"geo(?:metric)?[ .]?mean", re.IGNORECASE)
_WIDEST = 100  # columns


@dataclass
class _Column:
    label: str
    texts: list[str]
    values: list[tuple[str, Cell] | None] = field(default_factory=list)

    def cell(self, row: int) -> tuple[str | None, Cell]:
        text = self.texts[row]
        if found := self.values[row]:
            return found[0], Cell(found[1].quantity, dict(found[1].printed))
        if text.lower() in _FAILURES:
            return None, Cell(notes=[(f"failed: {text}", "failed")])
        if text.lower() in _NO_VALUE:
            return None, Cell(notes=[(f"no value under {self.label}", "remark")])
        return None, Cell(notes=[(f"{text[:40]!r} could not be read", "doubt")])


@dataclass
class _Parts:
    names: list[str]
    times: list[_Column]
    changes: list[_Column]
    is_codspeed: bool


def read(source: Source) -> Reading | None:
    rows, alone = Rows(), Rows()
    only_commands = True
    for table in pipe_tables.tables(source.text):
        if _is_anothers(table) or not (parts := _parts(table, rows)):
            continue
        are_commands = table.header[0] == "Command"
        only_commands &= are_commands
        if all(_STATISTIC.fullmatch(column.label.lower()) for column in parts.times):
            _add_statistics(parts, are_commands, rows, alone)
        elif _are_sides(parts.names) and not any(side_labels.rank(column.label) for column in parts.times):
            _add_sides_in_rows(parts, rows)
        elif all(_SIZE.fullmatch(column.label) for column in parts.times):
            _add_sizes(parts, rows)
        else:
            _add_sides_in_columns(parts, rows)
    reading = rows.reading()
    if reading and only_commands and (one_side := alone.reading()):
        one_side.names_are_commands = True
        reading.as_one_side = one_side
    return reading


def _is_anothers(table: Table) -> bool:
    is_asv = any(asv.is_row(" | ".join(row)) for row in table.rows[:3])
    # xlalab's own report has a verdict that its rounded cells would not give back.
    is_own = any(title.lower() == "verdict" for title in table.header)
    return is_asv or is_own or pyperf_compare.owns(table) or len(table.header) > _WIDEST


def _parts(table: Table, rows: Rows) -> _Parts | None:
    """The table's columns by what they hold. None unless two hold times."""
    width = len(table.header)
    body = [row for row in table.rows if len(row) == width and row != table.header and any(row[1:])]
    body = [row for row in body if not _MEAN_ROW.match(row[0])]
    numbers = " ".join(cell for row in body for cell in row[1:] if cell[:1].isdigit())
    decimal_comma = bool(_DECIMAL_COMMA.search(numbers))
    times: list[_Column] = []
    labels, changes, others, spreads = [], [], [], 0
    for index, title in enumerate(table.header):
        label, unit = markdown_cells.heading(title)
        column = _Column(label or f"column {index + 1}", [row[index] for row in body])
        column.values = [markdown_cells.value(text, unit, decimal_comma) for text in column.texts]
        found = [value[0] for value in column.values if value]
        filled = sum(text.lower() not in _NO_VALUE | _FAILURES for text in column.texts)
        is_side = side_labels.rank(title) and not re.search(r"\bvs\b|[/Δ%]| - ", label)
        if index and _CHANGE.search(title) and not (is_side and found):
            changes.append(column)
        elif found and _SPREAD.search(label.lower()) and not _STATISTIC.match(label.lower()) and times:
            spreads += 1
        elif (
            "time" in found
            and 2 * len(found) >= filled
            and (index or is_side or not _has_no_names(table, body))
        ):
            times.append(column)
        elif not times:
            labels.append(column)
        elif found:
            others.append(label)
    if not times or len(times) + spreads < 2:
        return None
    if others:
        rows.warn(f"not read: {', '.join(others)}")
    if any(len(row) != width and any(row[1:]) for row in table.rows):
        rows.warn("rows that have not as many cells as the header are left out")
    if not decimal_comma and "." not in numbers and (grouped := _GROUPED.search(numbers)):
        rows.warn(f"the comma in {grouped[0]} is taken to group thousands")
    if len({column.label for column in times}) < len(times):
        for position, column in enumerate(times, 1):
            column.label += f" ({position})"
    is_codspeed = (
        table.header[0] == "" and "Benchmark" in table.header and table.header[-1] in ("Change", "Efficiency")
    )
    return _Parts(_names(labels, len(body)), times, changes, is_codspeed)


def _has_no_names(table: Table, body: list[list[str]]) -> bool:
    """Whether a first column of times is a setting, such as a delay, that names the rows."""
    return len(table.header) > 2 and bool(body) and any(map(side_labels.rank, table.header[1:]))


def _names(labels: list[_Column], count: int) -> list[str]:
    parts: list[list[str]] = [[] for _ in range(count)]
    for column in sorted(labels, key=lambda column: column.label != "Benchmark"):
        above = ""
        for own, text in zip(parts, column.texts, strict=True):
            text = above = text or (above if column is labels[0] and len(labels) > 1 else "")
            if size := _SIZE.fullmatch(text):
                key = size[1] or re.sub(r"\W+", "_", column.label).strip("_") or "n"
                own += [*([] if own else ["table"]), f"{key}={re.sub('[,_ ]', '', size[2])}"]
            elif re.search(r"\w", text):
                own.append(text)
    return ["/".join(own) or ("table" if count == 1 else f"row {row}") for row, own in enumerate(parts, 1)]


def _are_sides(names: list[str]) -> bool:
    """Whether the rows are a before and an after, and not benchmarks called `parse old` and `build new`."""
    rests = {side_labels.split(name)[1].lower() for name in names}
    return sorted(map(side_labels.rank, names)) == [-1, 1] and len(rests) == 1


def _add(name: str, found: dict[str, tuple[str | None, Cell]], rows: Rows) -> None:
    metrics = {metric for metric, _ in found.values() if metric}
    if len(metrics) == 1:
        rows.add(name, metrics.pop(), {side: cell for side, (_, cell) in found.items()})
    else:
        rows.warn(f"the row of {name[:80]!r} holds no times, and is left out")


def _add_statistics(parts: _Parts, are_commands: bool, rows: Rows, alone: Rows) -> None:
    """Columns such as Mean, Min and Max describe one side, so only a centre is read."""
    column = min(parts.times, key=lambda column: _centre_rank(column.label))
    if not are_commands and len(parts.times) > 1:
        rows.warn(f"the columns are statistics of one run, and only {column.label} is read")
    found = [(name, column.cell(row)) for row, name in enumerate(parts.names)]
    for name, cell in found:
        _add(name, {ONLY_SIDE: cell}, alone)
    by_name = dict(found)
    if len(by_name) == len(found) > 1 and (are_commands or _are_sides(parts.names)):
        order = side_labels.base_first(parts.names) if _are_sides(parts.names) else parts.names
        _add(
            " vs ".join(order) if len(order) == 2 else "commands",
            {side: by_name[side] for side in order},
            rows,
        )
    else:
        for name, cell in found:
            _add(name, {ONLY_SIDE: cell}, rows)


def _centre_rank(label: str) -> int:
    words = label.lower().split()
    return min((_CENTRES.index(word) for word in words if word in _CENTRES), default=len(_CENTRES))


def _add_sides_in_rows(parts: _Parts, rows: Rows) -> None:
    order = side_labels.base_first(parts.names)
    for column in parts.times:
        found = {side: column.cell(parts.names.index(side)) for side in order}
        _add(_sized("table", column.label) or column.label, found, rows)


def _add_sizes(parts: _Parts, rows: Rows) -> None:
    rows.warn("the columns are taken to be sizes, so each row is a curve and nothing is compared")
    for row, name in enumerate(parts.names):
        for column in parts.times:
            _add(_sized(name, column.label) or name, {ONLY_SIDE: column.cell(row)}, rows)


def _sized(name: str, label: str) -> str | None:
    size = _SIZE.fullmatch(label)
    return f"{name}/{size[1] or 'n'}={re.sub('[,_ ]', '', size[2])}" if size else None


def _add_sides_in_columns(parts: _Parts, rows: Rows) -> None:
    groups = _groups(parts.times, rows)
    for rest, columns in groups.items():
        order = side_labels.base_first(list(columns))
        if not parts.is_codspeed and (warning := side_labels.unsure_base(order)):
            rows.warn(warning)
        order = list(columns) if parts.is_codspeed else order
        for row, name in enumerate(parts.names):
            found = {side: columns[side].cell(row) for side in order}
            if len(groups) == 1 and len(order) == 2:
                _check_changes(parts, row, *(cell for _, cell in found.values()))
            _add(f"{name} ({rest})" if rest else name, found, rows)


def _groups(times: list[_Column], rows: Rows) -> dict[str, dict[str, _Column]]:
    """`Before p50`, `After p50`, `Before p99` and `After p99` are two comparisons."""
    groups: dict[str, dict[str, _Column]] = defaultdict(dict)
    for column in times:
        side, rest = side_labels.split(column.label)
        groups[rest][side] = column
    if len(groups) > 1 and all(len(own) > 1 for own in groups.values()):
        return groups
    sides = [column for column in times if not _STATISTIC.fullmatch(column.label.lower())]
    if len(sides) < 2:
        sides = times
    elif len(sides) < len(times):
        rows.warn(f"not read: {', '.join(column.label for column in times if column not in sides)}")
    return {"": {column.label: column for column in sides}}


def _check_changes(parts: _Parts, row: int, base: Cell, other: Cell) -> None:
    if not (base.quantity and other.quantity):
        return
    for column in parts.changes:
        text = column.texts[row]
        if parts.is_codspeed and (ratio := markdown_cells.efficiency(base.quantity, other.quantity, text)):
            other.printed["ratio"] = ratio
        elif markdown_cells.disagrees(base.quantity, other.quantity, text, column.label):
            other.notes.append((DISAGREES, "doubt"))


READER = Reader(
    "markdown",
    "a Markdown table of times",
    read,
    example="| Benchmark | Before | After |\n|---|---|---|\n| parse | 12.0 ms | 8.0 ms |",
)
