"""Any Markdown table with two or more columns of times, as people, hyperfine and CodSpeed write them."""

import re
from collections import defaultdict

from xlalab.formats.readers import pipe_tables, side_labels
from xlalab.formats.readers.pipe_tables import PipeTable
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import allows, number
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.formats.readers.tools import asv, markdown_cells, pyperf_compare
from xlalab.formats.readers.tools.markdown_columns import (
    CENTRES,
    SIZE,
    STATISTIC,
    ColumnRoles,
    ParsedColumn,
    are_sides,
    roles_of,
)

_WIDEST = 100  # columns


def read(source: CleanText) -> Reading | None:
    rows, alone = Rows(), Rows()
    only_commands = True
    for table in pipe_tables.tables(source.text):
        if _belongs_to_another_reader(table) or not (roles := roles_of(table, rows)):
            continue
        are_commands = table.header[0] == "Command"
        only_commands &= are_commands
        if all(STATISTIC.fullmatch(column.label.lower()) for column in roles.times):
            _add_statistics(roles, are_commands, rows, alone)
        elif are_sides(roles.names) and not any(side_labels.rank(column.label) for column in roles.times):
            _add_sides_in_rows(roles, rows)
        elif all(SIZE.fullmatch(column.label) for column in roles.times):
            _add_sizes(roles, rows)
        else:
            _add_sides_in_columns(roles, rows)
    reading = rows.reading()
    if reading and only_commands and (one_side := alone.reading()):
        one_side.names_are_commands = True
        reading.as_one_side = one_side
    return reading


def _belongs_to_another_reader(table: PipeTable) -> bool:
    is_asv = any(asv.is_row(" | ".join(row)) for row in table.rows[:3])
    # xlalab's own report is not read: its rounded cells could give other verdicts than it printed.
    is_own = any(title.lower() == "verdict" for title in table.header)
    return is_asv or is_own or pyperf_compare.owns(table) or len(table.header) > _WIDEST


def _add(name: str, found: dict[str, tuple[str | None, Cell]], rows: Rows) -> None:
    metrics = {metric for metric, _ in found.values() if metric}
    if len(metrics) == 1:
        rows.add(name, metrics.pop(), {side: cell for side, (_, cell) in found.items()})
    else:
        rows.warn(f"the row of {name[:80]!r} holds no times, and is left out")


def _add_statistics(roles: ColumnRoles, are_commands: bool, rows: Rows, alone: Rows) -> None:
    """Columns such as Mean, Min and Max describe one side, so only a centre is read."""
    column = min(roles.times, key=lambda column: _centre_rank(column.label))
    if not are_commands and len(roles.times) > 1:
        rows.warn(f"the columns are statistics of one run, and only {column.label} is read")
    found = [(name, column.cell(row)) for row, name in enumerate(roles.names)]
    _check_relative(roles, [cell for _, (_, cell) in found])
    for name, cell in found:
        _add(name, {ONLY_SIDE: cell}, alone)
    by_name = dict(found)
    if len(by_name) == len(found) > 1 and (are_commands or are_sides(roles.names)):
        order = side_labels.base_first(roles.names) if are_sides(roles.names) else roles.names
        _add(
            " vs ".join(order) if len(order) == 2 else "commands",
            {side: by_name[side] for side in order},
            rows,
        )
    else:
        for name, cell in found:
            _add(name, {ONLY_SIDE: cell}, rows)


def _check_relative(roles: ColumnRoles, cells: list[Cell]) -> None:
    """hyperfine gives each row's mean over that of the row at 1.00."""
    for column in (column for column in roles.changes if column.label == "Relative"):
        printed = [number(text.partition(" ")[0]) for text in column.texts]
        unit = next(
            (cell.quantity for cell, text in zip(cells, column.texts, strict=True) if text == "1.00"), None
        )
        for cell, ratio in zip(cells, printed, strict=True):
            if (
                unit
                and unit.value
                and cell.quantity
                and ratio
                and not allows(unit, cell.quantity, ratio.bounds)
            ):
                cell.contradictory = True


def _centre_rank(label: str) -> int:
    words = label.lower().split()
    return min((CENTRES.index(word) for word in words if word in CENTRES), default=len(CENTRES))


def _add_sides_in_rows(roles: ColumnRoles, rows: Rows) -> None:
    order = side_labels.base_first(roles.names)
    for column in roles.times:
        found = {side: column.cell(roles.names.index(side)) for side in order}
        _add(_sized("table", column.label) or column.label, found, rows)


def _add_sizes(roles: ColumnRoles, rows: Rows) -> None:
    rows.warn("the columns are taken to be sizes, so each row is a curve and nothing is compared")
    for row, name in enumerate(roles.names):
        for column in roles.times:
            _add(_sized(name, column.label) or name, {ONLY_SIDE: column.cell(row)}, rows)


def _sized(name: str, label: str) -> str | None:
    size = SIZE.fullmatch(label)
    return f"{name}/{size[1] or 'n'}={re.sub('[,_ ]', '', size[2])}" if size else None


def _add_sides_in_columns(roles: ColumnRoles, rows: Rows) -> None:
    groups = _groups(roles.times, rows)
    for rest, columns in groups.items():
        order = side_labels.base_first(list(columns))
        if not roles.is_codspeed and (warning := side_labels.unsure_base(order, list(columns))):
            rows.warn(warning)
        ranks = {label: side_labels.rank(label) for label in order}
        if {-1, 0, 1} <= {*ranks.values()}:
            neither = ", ".join(label for label in order if not ranks[label])
            rows.warn(f"{neither} names no side of the change, and is compared with {order[0]} too")
        order = list(columns) if roles.is_codspeed else order
        for row, name in enumerate(roles.names):
            found = {side: columns[side].cell(row) for side in order}
            if len(groups) == 1 and len(order) == 2:
                base, other = (cell for _, cell in found.values())
                _check_changes(roles, row, base, other, [columns[side].texts[row] for side in order])
            _add(f"{name} ({rest})" if rest else name, found, rows)


def _groups(times: list[ParsedColumn], rows: Rows) -> dict[str, dict[str, ParsedColumn]]:
    """`Before p50`, `After p50`, `Before p99` and `After p99` are two comparisons."""
    groups: dict[str, dict[str, ParsedColumn]] = defaultdict(dict)
    for column in times:
        side, rest = side_labels.split(column.label)
        groups[rest][side] = column
    if len(groups) > 1 and all(len(own) > 1 for own in groups.values()):
        return groups
    sides = [column for column in times if not STATISTIC.fullmatch(column.label.lower())]
    if len(sides) < 2:
        sides = times
    elif len(sides) < len(times):
        rows.warn(f"not read: {', '.join(column.label for column in times if column not in sides)}")
    return {"": {column.label: column for column in sides}}


def _check_changes(roles: ColumnRoles, row: int, base: Cell, other: Cell, texts: list[str]) -> None:
    if not (base.quantity and other.quantity):
        return
    if any(
        markdown_cells.disagrees(base.quantity, other.quantity, markdown_cells.change_beside(t), "")
        for t in texts
    ):
        other.contradictory = True
    for column in roles.changes:
        text = column.texts[row]
        if roles.is_codspeed and (ratio := markdown_cells.efficiency(base.quantity, other.quantity, text)):
            other.printed["ratio"] = ratio
        elif markdown_cells.disagrees(base.quantity, other.quantity, text, column.label):
            other.contradictory = True


READER = Reader(
    "markdown",
    "a Markdown table of times",
    read,
    example="| Benchmark | Before | After |\n|---|---|---|\n| parse | 12.0 ms | 8.0 ms |",
)
