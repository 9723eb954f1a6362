"""asv's output: the tables of `asv compare` and `asv continuous`, and the log of `asv run`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from xlalab import units
from xlalab.formats.readers.names import parameter, unnamed_parameters
from xlalab.formats.readers.pasted import without_markup, without_pointers
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import NUMBER, PLUS_MINUS, allows, finer_ratio, number
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading, quoting
from xlalab.results.notes import note
from xlalab.results.records import Benchmark

# Names and values

_VALUE = rf"(?:-?{NUMBER}(?: ?{PLUS_MINUS} ?{NUMBER})?+(?: ?[nuµμm]?s\b|[mhkMGT])?+|failed|n/a|skipped)"
_VALUE_PARTS = re.compile(rf"(-?)({NUMBER})(?: ?{PLUS_MINUS} ?({NUMBER}))? ?(\D*)")
_MEMORY = re.compile(r"(?:^|\.)(peakmem|mem)_[^.]*$|(?:^|\.)(PeakMem|Mem)[A-Z][^.]*$")
_TOKEN = re.compile(r"""'[^']*+'|"[^"]*+"|[(\[{<]|[)\]}>]|,""")


def _metric_and_cells(name: str, texts: list[str], rows: Rows) -> tuple[str, list[Cell]]:
    """The cells of one row. Its metric follows from their unit, and from the name where they have none."""
    family = name.partition("(")[0].partition(" ")[0]
    memory = _MEMORY.search(family)
    printed = {match[4] for text in texts if (match := _VALUE_PARTS.fullmatch(text))}
    if any(unit.endswith(("s", "m", "h")) for unit in printed) or not (printed or memory):
        metric = "time"
    elif memory or printed != {""}:
        metric = rows.metric((memory[1] or memory[2]).lower() if memory else "memory", "B")
    else:
        metric = rows.metric("tracked", "tracked")
    return metric, [_cell(text, metric == "time") for text in texts]


def _cell(text: str, timed: bool) -> Cell:
    if text in ("n/a", "skipped"):
        return Cell(notes=[note("row_not_run")])
    if text == "failed":
        return Cell(notes=[note("row_failed")])
    match = _VALUE_PARTS.fullmatch(text)
    if not match or not (value := number(match[2])) or (timed and not match[4]):
        return Cell(notes=[quoting("unread_cell", cell=text)])
    unit = "min" if match[4] == "m" else match[4]
    factor = units.to_seconds(1, unit) if unit in units.TIMES else units.unprefixed(1, unit)
    cell = Cell(value.times(factor))
    spread = number(match[3] or "")
    cell.set_spread(spread and spread.times(factor))
    if match[1]:
        cell.quantity = value.times(factor)._replace(value=-value.value * factor)
    return cell


def _benchmark(name: str, keys: list[str] | None = None) -> Benchmark:
    """`Suite.time_sum(1000, 'int') [machine/environment]`: the parameters are the axes of a curve."""
    family, _, rest = name.partition("(")
    arguments, closed, environment = rest.rpartition(")")
    if not closed:
        return Benchmark(name, name)
    values = [text[1:-1] if text[:1] in "'\"" else parameter(text) for text in _arguments(arguments)]
    if not keys or len(keys) != len(values):
        return Benchmark(name, family + environment, unnamed_parameters(values))
    return Benchmark(name, family + environment, dict(zip(keys, values, strict=True)))


def _arguments(text: str) -> list[str]:
    pieces, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == "," and depth <= 0:
            pieces.append(text[start : token.start()].strip())
            start = token.end()
    return [*pieces, text[start:].strip()]


# The log: a value, or a grid of values over the parameters, under each benchmark's name

_PROGRESS = re.compile(r"\s*+\[ *+\d[\d.]*+%\] ·++ ")
_COMMIT = re.compile(r"For \S++ commit (\w++)(?: <([^<>]{1,200}+)>)?")
_NAMED = re.compile(rf"([\w.]++|\S.{{0,300}}?(?=  ))\s++(ok|\d++/\d++ failed|{_VALUE})(?:;\.\.\.)?")
_BORDER = re.compile(r" *+=++(?: =++)++")
_WHOLE_VALUE = re.compile(_VALUE)
_WIDEST = 1000  # characters in a line of a grid


def _read_log(lines: list[str]) -> Reading | None:
    rows = Rows()
    found: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    keys_of: dict[str, list[str]] = {}
    commits: dict[str, None] = {}
    seen: dict[tuple[str, str], int] = {}
    for commit, name, keys, value in _values(lines, rows):
        commits.setdefault(commit)
        seen[name, commit] = turn = seen.get((name, commit), -1) + 1
        found[name, turn][commit], keys_of[name] = value, keys
    order = rows.base_first(commits) if commits else []  # asv often runs the newest commit first
    for (name, _), values in found.items():
        sides = [commit for commit in order if commit in values]
        metric, cells = _metric_and_cells(name, [values[side] for side in sides], rows)
        labels = sides if len(commits) > 1 else [ONLY_SIDE]
        rows.add(name, metric, dict(zip(labels, cells, strict=True)), _benchmark(name, keys_of[name]))
    rows.sides = dict.fromkeys(order) if len(order) > 1 else rows.sides
    return rows if rows.names else None


def _values(lines: list[str], rows: Rows) -> Iterator[tuple[str, str, list[str], str]]:
    """Each commit, benchmark, names of its parameters, and value."""
    commit, name = "first", ""
    grid: list[str] = []
    for line in lines:
        progress = _PROGRESS.match(line)
        if progress:
            line = " " * progress.end() + line[progress.end() :]
        line = line.rstrip()
        is_border = name and _BORDER.fullmatch(line) and len(line) < _WIDEST
        if is_border and len(grid) == 4 and grid[1].lstrip().startswith("-- "):
            grid.append(line.replace("=", "-"))  # under a heading of two lines, and not yet the end
        elif is_border:
            if grid:
                yield from ((commit, *found) for found in _grid(name, grid, rows))
                name = ""
            grid = [] if grid else [line]
        elif not progress:
            grid += [line] if grid else []
        elif match := _COMMIT.match(line.lstrip()):
            commit, name, grid = " ".join(filter(None, match.group(2, 1))), "", []
        elif match := _NAMED.fullmatch(line.lstrip()):
            name, grid = match[1], []
            if match[2] not in ("ok", "failed") and _WHOLE_VALUE.fullmatch(match[2]):
                yield commit, name, [], match[2]
            elif match[2] == "failed":
                yield commit, name, [], "failed"
    if grid:
        rows.warn("table_cut_off", name=name)


def _grid(name: str, grid: list[str], rows: Rows) -> Iterator[tuple[str, list[str], str]]:
    """The last parameter runs across the columns if there is a heading over them."""
    spans = [match.span() for match in re.finditer("=+", grid[0])]
    rules = [index for index, line in enumerate(grid) if line and not line.strip("- ") and "---" in line]
    if not rules or rules[-1] < 2:
        rows.warn("unread_table", name=name)
        return
    header, *body = (
        [line[start:end].strip() for start, end in spans]
        for line in (grid[rules[-1] - 1], *grid[rules[-1] + 1 :])
    )
    across = grid[1].strip().removeprefix("--").strip() if len(rules) > 1 else ""
    left = len(spans) - 1
    if across:
        edge = grid[rules[0]].rfind(" ")
        left = sum(start < edge for start, _ in spans)
    keys = header[:left] + (re.split(" / ", across) if across else [])
    for cells in body:
        for title, value in zip(header[left:], cells[left:], strict=True):
            arguments = cells[:left] + (title.split(" / ") if across else [])
            full = f"{name}({', '.join(repr(text) if ',' in text else text for text in arguments)})"
            if _WHOLE_VALUE.fullmatch(value):
                yield full, keys, value
            else:
                rows.warn("unread_row", name=full)


# The tables, with bars or without

_GAP = r"[\s|]++"
_ROW = re.compile(
    rf"[\s|]*+(?:([-+!*x]){_GAP})?({_VALUE}){_GAP}({_VALUE}){_GAP}(~?)(\d{{1,20}}(?:\.\d{{1,4}})?|n/a|inf)"
    rf"{_GAP}([^\W\d].{{0,2000}})"
)
_KIND = re.compile(r"\b(?:time|timeraw|mem|peakmem|track)_\w|\.(?:Time|Mem|PeakMem|Track)[A-Z]")
HEADER = "Benchmark (Parameter)"
_LOOKS_LIKE_A_ROW = re.compile(rf"[\s|]*+(?:[-+!*x]{_GAP})?\d[\d.]*+±")
_EXAMPLE = """\
| Change | Before | After | Ratio | Benchmark (Parameter) |
| - | 8.40±0.1ms | 4.20±0.05ms | 0.50 | sorts.time_sort(1000) |"""


def is_row(line: str, under_header: bool) -> bool:
    return bool((match := _row(line)) and (under_header or _KIND.search(match[6])))


def _row(line: str) -> re.Match[str] | None:
    return _ROW.fullmatch(without_pointers(line).rstrip(" \t|"))


@reader("asv", "asv's tables and log", _EXAMPLE)
def read(source: CleanText) -> Reading | None:
    if not (HEADER in source.text or _KIND.search(source.text) or "%] ·" in source.text):
        return None
    rows = Rows()
    lines = without_markup(source.text).split("\n")
    in_table = False  # A benchmark may give itself any name, which counts only beside asv's own words.
    for line in lines:
        match = _row(line)
        is_own = HEADER in line or (match and _KIND.search(match[6]))
        in_table = bool(is_own or (in_table and (match or "±" in line or not re.search(r"\w", line))))
        is_like_a_row = _LOOKS_LIKE_A_ROW.match(without_pointers(line))
        if match and in_table:
            _add(match, rows)
        elif (in_table and "±" in line) or (is_like_a_row and ("|" in line or match or _KIND.search(line))):
            rows.warn_of_unread(line)
    return rows.reading() or _read_log(lines)


def _add(match: re.Match[str], rows: Rows) -> None:
    mark, before, after, tilde, ratio, name = match.groups()
    metric, (base, other) = _metric_and_cells(name, [before, after], rows)
    if name.count("(") > name.count(")"):
        other.notes.append(note("name_cut_off"))
    if mark == "x":
        other.notes.append(note("benchmark_edited"))
    elif base.quantity and other.quantity and min(base.quantity.value, other.quantity.value) > 0:
        printed = number(ratio)
        printed = printed and printed._replace(step=min(printed.step, 0.01))  # a table drops its zeros
        exact = other.quantity.value / base.quantity.value
        wrong_mark = (mark == "+" and exact < 1) or (mark == "-" and exact > 1)
        if wrong_mark or (printed and not allows(base.quantity, other.quantity, printed.bounds)):
            other.contradictory = True
        else:
            finer = printed and finer_ratio(base.quantity, other.quantity, printed.value, printed.bounds)
            other.printed["ratio"] = finer or exact
            _keep_test(mark, bool(tilde), base, other, exact)
    rows.add(name, metric, {"before": base, "after": other}, _benchmark(name))


def _keep_test(mark: str | None, insignificant: bool, base: Cell, other: Cell, ratio: float) -> None:
    """Keeps the outcome of asv's test. With single samples or --no-stats, asv marks rows without a test."""
    spreads = base.printed.get("spread", 0), other.printed.get("spread", 0)
    if insignificant:
        other.printed["insignificant"] = True
    elif mark not in ("+", "-"):
        other.notes.append(note("asv_unmarked"))
    elif any(spreads) and abs(ratio - 1) > spreads[0] + spreads[1] * ratio:  # a steady side prints ±0
        other.printed["significant"] = True
    else:
        other.notes.append(note("asv_untested"))
