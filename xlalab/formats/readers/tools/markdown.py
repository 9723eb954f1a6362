"""Any table with two or more columns of times, as people, hyperfine and CodSpeed write them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers import quantities, side_labels
from xlalab.formats.readers.names import told_apart
from xlalab.formats.readers.printed_rows import Cell, Rows, name_of_rivals
from xlalab.formats.readers.quantities import NUMBER, PLUS_MINUS, TIME, TIME_UNIT, Quantity, allows, number
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading, quoting, stopped
from xlalab.formats.readers.tables import FAILURES, NO_VALUE, WIDEST, DrawnTable, drawn
from xlalab.formats.readers.tools import asv, pyperf
from xlalab.results.notes import sentence

# The values, units and changes in the cells

_UNIT = rf"{TIME_UNIT}|[kKMGT]?i?B\b|bytes"
_PER = r"(?:(?: ?/ ?| per )(?:op|iter|it|call|loop|run)\b)?+"
_VALUE = re.compile(
    rf"[~≈]? ?({NUMBER}) ?({_UNIT})?+{_PER}"
    rf"(?: ?\(?{PLUS_MINUS} ?({NUMBER}) ?({_UNIT}|%)?+\)?{_PER})?+(?: ?\([^()]*+\)|[^\w/%×]*+)"
)
# A change beside the value: `8 ms (-33%)`, `8 ms 1.5x faster`.
_BESIDE = re.compile(rf"(?<=\S) ?[ (](?:[+−–-] ?{NUMBER} ?%|{NUMBER} ?[x×])(?: faster| slower)?\)?\W*+$")
_STRUCK = re.compile(r"~~[^~]++~~ ?")
_SCALED = re.compile(r"10\^|\de-?\d|[×*] ?10|⁻")
_NAMED_SPREAD = re.compile(rf" ?{PLUS_MINUS} ?(?:std\.? ?dev\.?|std|sd|σ|err(?:or)?|ci)(?![a-z])", re.I)
_MINUTES = re.compile(r"(\d{1,4}) ?m(?:in)? ?(\d{1,2}(?:\.\d{1,6})?) ?s")
_SPACED_DIGITS = re.compile(r"(?<=\d)[ '’_](?=\d{3}\b)")
_HEADER_UNIT = re.compile(rf"(?:[(\[,/_] ?(?:in )?|\bin |(?<= )|^)({_UNIT}){_PER} ?[)\]]?(?![\w/])")
_RATE = re.compile(
    r"(?:ops?|it|iters?|items?|req\w*|rows|tok\w*|B|calls|\d) ?(?:/|per) ?[mnuµ]?s|(?<= )per s", re.I
)
_PRINTED_CHANGE = re.compile(rf"[^\w+−–-]*+([+−–-]?) ?({NUMBER}) ?([%x×])(.*)")


class _Title(NamedTuple):
    label: str  # without the unit
    unit: str | None


def _title(text: str) -> _Title:
    text = _NAMED_SPREAD.sub("", text) or text
    text = re.sub(r"[(\[][NUM]?S[)\]]", lambda unit: unit[0].lower(), text) if text.isupper() else text
    match = None if _RATE.search(text) or _SCALED.search(text) else _HEADER_UNIT.search(text)
    # In `1 MB` or `10 ms`, the unit is that of a size which names the column.
    if not match or (text[: match.start(1)].strip().isdigit() and "(" not in match[0]):
        return _Title(text, None)
    label = f"{text[: match.start()].rstrip()} {text[match.end() :].lstrip()}".strip(" ,")
    return _Title(label + ")" * (label.count("(") - label.count(")")) or text, match[1])


def _value(text: str, unit: str | None, decimal: str | None) -> tuple[str, Cell] | None:
    """The metric and the cell. A unit in the cell wins over the header's."""
    text = _BESIDE.sub("", _STRUCK.sub("", text))
    if long := _MINUTES.fullmatch(text):
        rest = number(long[2])
        return ("time", Cell(Quantity(60 * int(long[1]) + rest.value, rest.step))) if rest else None
    match = _VALUE.fullmatch(_SPACED_DIGITS.sub("", text))
    if not match:
        return None
    digits, spread = (number(part or "", decimal) for part in match.group(1, 3))
    own = quantities.metric_and_factor(match[2] or (match[4] if match[4] != "%" else None) or unit or "")
    if not digits or not own:
        return None
    cell = Cell(digits.times(own[1]))
    if spread and match[4] == "%":
        cell.printed["spread"] = spread.value / 100
    elif spread:
        cell.set_spread(spread.times((quantities.metric_and_factor(match[4] or "") or own)[1]))
    return own[0], cell


def _change_beside(text: str) -> str:
    """The change that a cell holds after its value, if any."""
    return match[0].strip(" ()") if (match := _BESIDE.search(text)) else ""


def _disagrees(base: Quantity, other: Quantity, text: str, title: str) -> bool:
    """Whether no usual meaning of a printed change fits the values. `+25%` may be of time or of speed."""
    match = _PRINTED_CHANGE.fullmatch(text.lower())
    if not match or not (printed := number(match[2])):
        return False
    low, high = printed.bounds
    if match[3] == "%":
        meanings = [(1 + low / 100, 1 + high / 100), (1 - high / 100, 1 - low / 100), (low / 100, high / 100)]
    else:
        meanings = [(low, high)]
    meanings += [quantities.inverse(ratios) for ratios in meanings]
    if "faster" in match[4] or "slower" in match[4]:
        way = (0.0, 1.0) if "faster" in match[4] else (1.0, float("inf"))
        if not allows(base, other, way):
            return True
    elif match[3] != "%" and not match[1] and "speed" in title.lower():
        meanings = meanings[1:]
    return not any(allows(base, other, ratios) for ratios in meanings)


def _efficiency(base: Quantity, other: Quantity, text: str) -> float | None:
    """The ratio of the times, from CodSpeed's change in speed, which has more digits than its times."""
    match = _PRINTED_CHANGE.fullmatch(text)
    if not match or match[3] != "%" or not (printed := number(match[2])):
        return None
    speed = Quantity(1 + printed.value / 100 * (1 if match[1] in ("", "+") else -1), printed.step / 100)
    return (
        1 / speed.value if speed.value > 0 and allows(base, other, quantities.inverse(speed.bounds)) else None
    )


# What the columns hold: names, times, spreads or changes

_CHANGE = re.compile(
    r"(?<![\w/-])(?:change|delta|diff(?:erence)?|speed[ -]?up|ratio|relative|improve\w*|efficiency"
    r"|gain|saved|savings?|reduction|regression|overhead|factor|faster|slower|vs)(?![\w/-])|[Δ∆%]",
    re.IGNORECASE,
)
_CENTRES = "median|p50|mean|avg|average|time|wall|real|elapsed|total|best|min"  # the best first
_SPREAD = re.compile(
    r"(?<![a-z])(?:err(?:or)?|std ?dev|st\.? ?dev|std|sd|deviation|iqr|mad|ci)(?![a-z])|[σ±]"
)
_STATISTIC = re.compile(
    rf"(?:(?:{_CENTRES}|max|minimum|maximum|worst|fastest|slowest|user|sys|system|cpu|latency"
    r"|duration|p\d[\d.]*+|q[13]|\d\d(?:th|%)|percentile)\b[ .]*+)++"
)
_SIZE = re.compile(
    r"(?:([A-Za-z_]++) ?= ?)?"
    r"((?:\d{1,3}(?:[,_]\d{3})++|\d{1,20}+) ?(?:[kKMG]i?)?B?)(?: (?:rows|items|elements))?"
)
_CODSPEED = ("Change", "Efficiency")
_NOTES = re.compile(r"note|remark|comment", re.IGNORECASE)
_WORD = re.compile(r"\b(?!faster|slower)[^\W\d]{2}")
_NAMING = re.compile(r"(?:bench(?:mark)?|name|test|case|query|function|method|operation)s?\b", re.IGNORECASE)
_NAME_OR_SIZE = re.compile(rf"[^\W\d]{{2}}|^{_SIZE.pattern}$")
_MEAN_ROW = re.compile(r"geo(?:metric)?[ .]?mean", re.IGNORECASE)
_TIME = re.compile(TIME)
_WIDEST_SPREAD = 0.5  # of its value. A column that is larger is a side that happens to be called CI or std.


@dataclass
class _Column:
    label: str
    texts: list[str]
    values: list[tuple[str, Cell] | None]

    def cell(self, row: int) -> tuple[str | None, Cell]:
        text = self.texts[row]
        if found := self.values[row]:
            return found[0], Cell(found[1].quantity, dict(found[1].printed))
        if text.lower() in FAILURES:
            return None, Cell(notes=[stopped(True, text)])
        if text.lower() in NO_VALUE:
            return None, Cell(notes=[quoting("empty_cell", column=self.label)])
        return None, Cell(notes=[quoting("unread_cell", cell=text[:40])])


@dataclass
class _Roles:
    names: list[str]
    times: list[_Column]
    changes: list[_Column]
    is_codspeed: bool


def _roles_of(table: DrawnTable, rows: Rows) -> _Roles | None:
    """None unless two columns hold times, or one does and the rows are the sides."""
    width = len(table.header)
    if width and (_CHANGE.search(table.header[-1]) or _NOTES.match(table.header[-1])):
        for row in table.rows:  # An empty cell at the end of a line may leave no trace.
            row += [""] * (len(row) == width - 1)
    body = [row for row in table.rows if 1 < len(row) == width and row != table.header and any(row[1:])]
    body = [row for row in body if not _MEAN_ROW.match(row[0])]
    if _are_sides([row[0] for row in body if not _CHANGE.fullmatch(row[0])]):
        body = [row for row in body if not _CHANGE.fullmatch(row[0])]
    columns = _columns(table, body, rows)
    # Beside two sides, a first column of times is a setting, such as a delay, that names the rows.
    has_sides = sum(bool(side_labels.rank(title)) for title in table.header[1:]) > 1
    times: list[_Column] = []
    labels, late_labels, changes, unread, spreads = [], [], [], [], 0
    for index, (title, column) in enumerate(zip(table.header, columns, strict=True)):
        found = [value[0] for value in column.values if value]
        filled = sum(text.lower() not in NO_VALUE | FAILURES for text in column.texts)
        is_side = side_labels.rank(title) and not re.search(r"\bvs\b|(?<!\bw)/|[Δ%]| - ", column.label)
        has_times = "time" in found and 2 * len(found) >= filled
        has_words = not index and any(map(_WORD.search, column.texts))
        is_change = _CHANGE.search(title) if index else _CHANGE.fullmatch(title) and not has_words
        if times and _NAMING.match(title) and not has_times:
            labels.append(column)
        elif is_change and not (is_side and found):
            changes.append(column)
            unread += [column.label] * (has_times and not _CHANGE.fullmatch(column.label))
        elif found and times and not is_side and _is_spread(column, times[-1]):
            spreads += 1
        elif has_times and (index or is_side or not has_sides):
            times.append(column)
        elif not times:
            labels.append(column)
        elif found or any(map(_TIME.search, column.texts)):
            unread.append(column.label)
        else:
            late_labels.append(column)
    for column in late_labels:  # Further columns name the rows too, where the others do not tell them apart.
        if _distinct([*labels, column]) > _distinct(labels) and any(map(_NAME_OR_SIZE.search, column.texts)):
            labels.append(column)
    names = _names(labels, len(body))
    if not times or (len(times) + spreads < 2 and not _are_sides(names)):
        _say_what_is_missing(table, bool(times), rows)
        return None
    if unread:
        rows.warn("unread_columns", columns=", ".join(unread))
    if any(len(row) != width and any(row[1:]) for row in table.rows):
        rows.warn("ragged_rows")
    for column, label in zip(times, told_apart([column.label for column in times]), strict=True):
        column.label = label
    is_codspeed = table.header[:2] in (["", "Benchmark"], ["", "Mode"]) and table.header[-1] in _CODSPEED
    return _Roles(names, times, changes, is_codspeed)


def _distinct(labels: list[_Column]) -> int:
    return len(set(zip(*(c.texts for c in labels if re.search(r"\w", "".join(c.texts))), strict=True)))


def _say_what_is_missing(table: DrawnTable, has_times: bool, rows: Rows) -> None:
    numeric = [row for row in table.rows if any(cell[:1].isdigit() for cell in row)]
    if not numeric or not (table.header or sum(bool(_TIME.match(cell)) for cell in numeric[0]) > 1):
        return
    if not table.header:
        code = "table_lacks_header"
    elif all(len(row) != len(table.header) for row in numeric):
        code = "table_lacks_cells"
    elif has_times:
        code = "table_lacks_side"
    else:
        code = "unread_table" if any(map(_TIME.search, numeric[0])) else "table_lacks_unit"
    rows.warn(code, name=" | ".join(table.header or numeric[0])[:80].strip(" |"))


def _columns(table: DrawnTable, body: list[list[str]], rows: Rows) -> list[_Column]:
    """A column of one side may leave its unit to the row or to the table's corner."""
    headings = list(map(_title, table.header))
    unit_at = next((i for i, title in enumerate(table.header) if title.lower() in ("unit", "units")), None)
    named = (_title(row[0]).unit or headings[0].unit if unit_at is None else row[unit_at] for row in body)
    of_rows = [own if quantities.metric_and_factor(own or "") else None for own in named]
    units = [
        of_rows if not unit and side_labels.rank(text) else [unit] * len(body) for text, unit in headings
    ]
    decimal = _decimal_mark(body, units, rows)
    columns = []
    for index, (label, _) in enumerate(headings):
        texts = [row[index] for row in body]
        values = [_value(*pair, decimal) for pair in zip(texts, units[index], strict=True)]
        columns.append(_Column(label or f"column {index + 1}", texts, values))
    return columns


def _decimal_mark(body: list[list[str]], units: list[list[str | None]], rows: Rows) -> str | None:
    """That of the table's times and changes. Its names may hold a list, such as `64,64`."""
    alike: dict[tuple[int, str | None], list[str]] = defaultdict(list)  # by row and unit
    for index, own in enumerate(units):
        for row, unit in enumerate(own):
            if (value := _VALUE.match(text := body[row][index])) and (value[2] or value[4] or unit):
                alike[row, value[2] or unit].append(value[1])
                alike[row, "spread"] += filter(None, [value[3]])
            elif change := _PRINTED_CHANGE.fullmatch(text):
                alike[row, "change"].append(change[2])
    numbers = [text for own in alike.values() for text in own]
    decimal = quantities.decimal_mark(numbers)
    for (row, unit), texts in alike.items() if decimal is None else ():
        if unit not in ("spread", "change"):
            quantities.check_decimal_point(body[row][0], texts)
    for mark, word in ((",", "comma"), (".", "point")):
        unclear = next(
            (n for n in numbers if n.count(mark) == 1 and quantities.GROUPED[mark].fullmatch(n)), ""
        )
        if unclear and (decimal == "," or (decimal is None and mark == ",")):
            rows.warn("mark_is_decimal" if mark == decimal else "mark_groups", mark=word, number=unclear)
    return decimal


def _is_spread(column: _Column, centre: _Column) -> bool:
    label = column.label.lower()
    has_own_spread = re.search(rf"\d\D*{PLUS_MINUS}", column.texts[0])
    if not _SPREAD.search(label) or _STATISTIC.match(label) or has_own_spread:
        return False
    cells = ((a[1], b[1]) for a, b in zip(column.values, centre.values, strict=True) if a and b)
    return any(a.quantity and b.quantity and a.quantity[0] < _WIDEST_SPREAD * b.quantity[0] for a, b in cells)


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


# Which columns or rows are the sides

_EXAMPLE = "| Benchmark | Before | After |\n|---|---|---|\n| parse | 12.0 ms | 8.0 ms |"


@reader("markdown", "a Markdown table of times", _EXAMPLE)
def read(source: CleanText) -> Reading | None:
    rows, alone = Rows(), Rows()
    only_commands = True
    for table in drawn(source.text):
        if _belongs_to_another_reader(table) or not (roles := _roles_of(table, rows)):
            continue
        are_commands = table.header[0] == "Command"
        only_commands &= are_commands
        if all(_STATISTIC.fullmatch(column.label.lower()) for column in roles.times):
            _add_statistics(roles, are_commands, rows, alone)
        elif _are_sides(roles.names) and not any(side_labels.rank(column.label) for column in roles.times):
            _add_sides_in_rows(roles, rows)
        elif all(_SIZE.fullmatch(column.label) for column in roles.times):
            _add_sizes(roles, rows)
        else:
            _add_sides_in_columns(roles, rows)
    reading = rows.reading()
    if not reading and rows.notes:
        raise InputError(sentence(rows.notes[-1][1]))
    if reading and only_commands and (one_side := alone.reading()):
        one_side.names_are_commands = True
        reading.as_one_side = one_side
    return reading


def _belongs_to_another_reader(table: DrawnTable) -> bool:
    is_asv = any(asv.is_row(" | ".join(row), asv.HEADER in table.header) for row in table.rows[:3])
    # xlalab's own report is not read: its rounded cells could give other verdicts than it printed.
    is_own = any(title.lower() == "verdict" for title in table.header)
    return is_asv or is_own or pyperf.owns(table) or len(table.header) > WIDEST


def _add(name: str, found: dict[str, tuple[str | None, Cell]], rows: Rows) -> None:
    metrics = {metric for metric, _ in found.values() if metric}
    if not metrics and any(said.kind == "failed" for _, cell in found.values() for said in cell.notes):
        metrics = {"time"}
    if len(metrics) == 1:
        rows.add(name, metrics.pop(), {side: cell for side, (_, cell) in found.items()})
    else:
        rows.warn("unread_row", name=name)


def _add_statistics(roles: _Roles, are_commands: bool, rows: Rows, alone: Rows) -> None:
    """Columns such as Mean, Min and Max describe one side, so only a centre is read."""
    column = min(roles.times, key=lambda column: _centre_rank(column.label))
    if not are_commands and len(roles.times) > 1:
        rows.warn("columns_are_statistics", column=column.label)
    found = [(name, column.cell(row)) for row, name in enumerate(roles.names)]
    _check_relative(roles, [cell for _, (_, cell) in found])
    for name, cell in found:
        _add(name, {ONLY_SIDE: cell}, alone)
    by_name = dict(found)
    if len(by_name) == len(found) > 1 and (are_commands or _are_sides(roles.names)):
        order = rows.base_first(roles.names)
        _add(name_of_rivals(order), {side: by_name[side] for side in order}, rows)
    else:
        for name, cell in found:
            _add(name, {ONLY_SIDE: cell}, rows)


def _check_relative(roles: _Roles, cells: list[Cell]) -> None:
    """hyperfine gives each row's mean over that of the row at 1.00."""
    for column in (column for column in roles.changes if column.label == "Relative"):
        unit = dict(zip(column.texts, cells, strict=True)).get("1.00", Cell()).quantity
        for cell, text in zip(cells, column.texts, strict=True):
            if unit and unit.value and cell.quantity and (ratio := number(text.partition(" ")[0])):
                cell.contradictory = not allows(unit, cell.quantity, ratio.bounds)


def _centre_rank(label: str) -> int:
    words = label.lower().split()
    return next((i for i, word in enumerate(_CENTRES.split("|")) if word in words), len(_CENTRES))


def _add_sides_in_rows(roles: _Roles, rows: Rows) -> None:
    order = rows.base_first(roles.names)
    for column in roles.times:
        found = {side: column.cell(roles.names.index(side)) for side in order}
        _add(_sized("table", column.label) or column.label, found, rows)


def _add_sizes(roles: _Roles, rows: Rows) -> None:
    rows.warn("columns_are_sizes")
    for row, name in enumerate(roles.names):
        for column in roles.times:
            _add(_sized(name, column.label) or name, {ONLY_SIDE: column.cell(row)}, rows)


def _sized(name: str, label: str) -> str | None:
    size = _SIZE.fullmatch(label)
    return f"{name}/{size[1] or 'n'}={re.sub('[,_ ]', '', size[2])}" if size else None


def _add_sides_in_columns(roles: _Roles, rows: Rows) -> None:
    groups = _groups(roles.times, rows)
    for rest, columns in groups.items():
        order = list(columns) if roles.is_codspeed else rows.base_first(columns)
        ranks = {label: side_labels.rank(label) for label in order}
        if {-1, 0, 1} <= {*ranks.values()}:
            neither = ", ".join(label for label in order if not ranks[label])
            rows.warn("neither_side", columns=neither, base=order[0])
        for row, name in enumerate(roles.names):
            found = {side: columns[side].cell(row) for side in order}
            if len(groups) == 1 and len(order) == 2:
                base, other = (cell for _, cell in found.values())
                _check_changes(roles, row, base, other, [columns[side].texts[row] for side in order])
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
        rows.warn("unread_columns", columns=", ".join(own.label for own in times if own not in sides))
    return {"": {column.label: column for column in sides}}


def _check_changes(roles: _Roles, row: int, base: Cell, other: Cell, texts: list[str]) -> None:
    if not (base.quantity and other.quantity):
        return
    if any(_disagrees(base.quantity, other.quantity, _change_beside(t), "") for t in texts):
        other.contradictory = True
    for column in roles.changes:
        text = column.texts[row]
        if roles.is_codspeed and (ratio := _efficiency(base.quantity, other.quantity, text)):
            other.printed["ratio"] = ratio
        elif _disagrees(base.quantity, other.quantity, text, column.label):
            other.contradictory = True
