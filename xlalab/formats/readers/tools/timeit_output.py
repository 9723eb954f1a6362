"""What IPython's %timeit and `python -m timeit` print, with the labels that people add."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers import side_labels
from xlalab.formats.readers.pasted import without_markup
from xlalab.formats.readers.printed_rows import Cell, Rows, name_of_rivals
from xlalab.formats.readers.quantities import PLUS_MINUS, TIME, Quantity, measured_time
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.results.notes import note
from xlalab.stats.unpaired import error_from_deviation

_SPAN = rf"(?:\d{{1,3}}(?:h|min) ){{0,2}}(?:{TIME}|\d{{1,3}}h)"
_MEAN = re.compile(
    rf"(?<![\w.,])({_SPAN}) {PLUS_MINUS} ({_SPAN}) per loop"
    rf"(?: \(mean {PLUS_MINUS} std\. dev\. of (\d{{1,9}}) runs?, [\d,._ ]{{1,20}}loops? each\))?"
)
_BEST = re.compile(rf"(?<![\w.,])\d[\d,]{{0,20}} loops?, best of \d{{1,9}}: ({_SPAN}) per loop")
_SPREAD = re.compile(rf"{TIME} {PLUS_MINUS} \d")
_PROMPT = re.compile(r"(?:In ?\[[\d ]*+\]:|\.{3,}+:?|>>>|\$)\s*+")
_MAGIC = re.compile(r"(%%?|-m |^)timeit\b((?: -[nrp] ?\d++| -[qoct]\b)*+)(.*)")
_ARROW = re.compile(r"<-|<=|->|=>|[←→]")
_LABEL_EDGES = " #<>-=←→*_:()[]/,."
_PLAIN_WORDS = re.compile(r"(?:[\w #*/.,'’@+~—–-]|: |://)++[ *_:=-]*+")
_REMARK = re.compile(r" (?:\([^()]*+\)|\[[^\[\]]*+\](?:\([^()]*+\))?)")
_MENTION = re.compile(r"[a-z],? \(?%%?timeit\b|%timeit\b[\w ]*+:$")  # in prose
_CODE = re.compile(
    r"(?:import|from|def|class|return|del|git|pip|Out)\b"
    r"|[\w.]++\(|with .* as \w++:|for [\w, ]+ in |(?:if|elif|while) "
)
_TO_LABEL = "end each in `# <- main` or the like"
_LONGEST_LINE = 1000
_CAPTION_WORDS = 6
_EXAMPLE = """\
8.00 ms ± 90 µs per loop (mean ± std. dev. of 7 runs, 100 loops each)  # <- main
6.10 ms ± 70 µs per loop (mean ± std. dev. of 7 runs, 100 loops each)  # <- PR"""


class _Statement(NamedTuple):
    code: str
    label: str  # from a comment beside it
    caption: str
    prompts: int  # how many of IPython's numbered prompts stand above it


class _Timing(NamedTuple):
    statement: str
    label: str
    cell: Cell
    caption: str = ""
    setting: str = ""  # such as `with NaNs`, under a side's caption


@reader("timeit", "%timeit's output", _EXAMPLE, reads_captions=True)
def read(source: CleanText) -> Reading | None:
    if "per loop" not in source.text:
        return None
    rows = Rows()
    blocks = _blocks(without_markup(source.text), rows)
    timings = _with_one_label_a_side([timing for block in blocks for timing in _paired(*block)])
    labels = list(dict.fromkeys(timing.label for timing in timings if timing.label))
    statements = {timing.statement: timing.cell for timing in timings}
    if len(labels) < 2:
        if labels and not all(timing.label for timing in timings):
            rows.warn("partly_labelled", label=labels[0])
        rivals = Rows(notes=list(rows.notes), as_one_side=rows)
        for timing in timings:
            rows.add(timing.statement, "time", {ONLY_SIDE: timing.cell})
        if labels or not len(timings) == len(statements) > 1:
            return rows.reading()
        order = list(statements)
        if {-1, 1} <= set(map(side_labels.rank, order)):  # one word alone, as in `df.head()`, tells nothing
            order = rivals.base_first(order)
        else:
            rivals.warn("base_guessed", base=order[0])
        rivals.add(name_of_rivals(order, "statements"), "time", {side: statements[side] for side in order})
        return rivals.reading()

    # If a result has no label, the captions may stand under their results, which would swap the sides.
    if not all(timing.label for timing in timings):
        raise InputError(f"a %timeit result has no label, though others have; {_TO_LABEL}")
    by_statement: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    one_each = len(statements) == len(timings) == len(labels)
    shared = name_of_rivals(list(statements), "statements") if one_each else ""
    for timing in timings:
        by_statement[shared or timing.statement][timing.label].append(timing.cell)
    for statement, by_label in by_statement.items():
        _add(statement, {label: by_label[label] for label in rows.base_first(by_label)}, rows)
    if all(len(by_label) == 1 for by_label in by_statement.values()):
        rows.warn("no_common_statement")
    return rows.reading()


def _with_one_label_a_side(timings: list[_Timing]) -> list[_Timing]:
    """`Before` and `before (on a laptop)` are one side, unless a statement was timed under both."""
    spellings: dict[str, str] = {}
    labels = [spellings.setdefault(timing.label.casefold(), timing.label) for timing in timings]
    words = {label: side_labels.split(label)[0].lower() for label in spellings.values()}
    timed = {(timing.statement, label) for timing, label in zip(timings, labels, strict=True)}
    uses = Counter((statement, words[label]) for statement, label in timed)
    apart = {word for (_, word), count in uses.items() if count > 1}
    joined = {word for word, count in Counter(words.values()).items() if word and count > 1} - apart
    return [
        timing._replace(label=words[label] if words[label] in joined else label)
        for timing, label in zip(timings, labels, strict=True)
    ]


def _add(statement: str, by_label: dict[str, list[Cell]], rows: Rows) -> None:
    """A statement that comes several times, as after a new set-up, is paired in order."""
    counts = set(map(len, by_label.values()))
    for turn in range(max(counts)):
        cells = {label: own[turn] for label, own in by_label.items() if turn < len(own)}
        if len(counts) > 1:
            for cell in cells.values():
                cell.notes.append(note("uneven_pairs"))
        rows.add(statement, "time", cells)


def _blocks(text: str, rows: Rows) -> Iterator[tuple[list[_Statement], list[_Timing]]]:
    """Statements, and the results that follow them. A cell prints all its results under its last line."""
    statements: list[_Statement] = []
    results: list[_Timing] = []
    caption, setting, prompts = "", "", 0
    in_cell = False  # between %%timeit and its result
    lines = list(_lines(text))
    has_sides = any(_is_caption(line) and not side_labels.is_weak(line) for line in lines)
    for line in lines:
        prompt = _PROMPT.match(line)
        prompts += bool(prompt and not line.startswith("."))
        line = line[prompt.end() :] if prompt else line
        result = (_MEAN.search(line) or _BEST.search(line)) if "per loop" in line else None
        before = line[: result.start()] if result else line
        if magic := (result or not _MENTION.search(before)) and _MAGIC.search(before):
            if results or result:
                yield statements, results
                statements, results = [], []
            code, _, comment = magic[3].partition(" #")
            in_cell = magic[1] == "%%"
            code = "" if in_cell else code.strip(" #")
            statements.append(_Statement(code, _label(comment), caption, prompts))
        if result:
            label = _label(line[result.end() :]) or ("" if magic else _label(before))
            if not (magic or label) and (name := before.strip(_LABEL_EDGES)):
                yield statements, results
                statements, results = [_Statement(name, "", caption, prompts)], []
            if cell := _cell(result):
                results.append(_Timing("", label, cell, caption, setting))
            in_cell = False
        elif "per loop" in line or _SPREAD.search(line):
            rows.warn_of_unread(line)
        elif magic or not line or line.startswith("The slowest run"):
            continue
        elif has_sides and _is_caption(line) and side_labels.is_weak(line) and not in_cell:
            setting = f" ({line.strip(_LABEL_EDGES)})"
        elif _is_caption(line) and (line.startswith("#") or not (prompt or in_cell)):
            setting, caption = "", line.strip(_LABEL_EDGES.replace("()", "")).lower()
            if len(caption.split()) >= _CAPTION_WORDS:
                caption = _REMARK.sub("", caption) if side_labels.rank(_REMARK.sub("", caption)) else caption
                caption = caption if len(caption.split()) < _CAPTION_WORDS else side_labels.word(caption)
        elif in_cell and len(code := statements[-1].code) < _LONGEST_LINE:
            statements[-1] = statements[-1]._replace(code=f"{code}; {line}".removeprefix("; "))
    yield statements, results


def _paired(statements: list[_Statement], results: list[_Timing]) -> Iterator[_Timing]:
    """Pairs results with statements in order. Where there are more results, each label starts anew."""
    statements = statements or [_Statement("", "", "", 0)]
    if len(results) % len(statements):  # A statement at an earlier prompt may have failed.
        statements = [own for own in statements if own.prompts == statements[-1].prompts]
    count = len(statements)
    sides = [(result.label or result.caption) * (len(results) > count) for result in results]
    if any(turns % count for turns in Counter(sides).values()):
        raise InputError(
            f"cannot tell which results belong to the {count} statements that start with "
            f"{statements[0].code[:80]!r}; put each result under its statement"
        )
    turns: Counter[str] = Counter()
    for position, (result, side) in enumerate(zip(results, sides, strict=True)):
        statement = statements[turns[side] % count]
        turns[side] += 1
        caption = statement.caption if result.caption == statements[-1].caption else result.caption
        label = result.label or (statement.label if position < count else "") or caption
        yield _Timing((statement.code[:200] or "timeit") + result.setting, label, result.cell)


def _lines(text: str) -> Iterator[str]:
    """The lines, without table rows. Two results with an arrow between them become two labelled lines."""
    lines = [" ".join(line[:_LONGEST_LINE].split()) for line in text.split("\n")]
    results = [index for index, line in enumerate(lines) if "per loop" in line]
    below = "".join(lines[results[-1] + 1 :][:1]) if results else ""
    if len(results) > 1 and len(below.strip(_LABEL_EDGES).split()) == 1 and _is_caption(below):
        raise InputError("the last caption has no result, so the first has no label: captions go above")
    for line in lines:
        first, second = (*(_MEAN.finditer(line) if "per loop" in line else ()), None, None)[:2]
        if not (first and second):
            yield line
        elif re.fullmatch(r" ?(?:-++>|=>|→) ?", line[first.end() : second.start()]):
            yield f"{line[: first.end()]} # <- before"
            yield f"{line[: first.start()]}{second[0]} # <- after"
        elif "|" not in line:
            raise InputError(f"two %timeit results share a line; give each its own, and {_TO_LABEL}")


def _label(text: str) -> str:
    """A side's name after an arrow or with a word for a side. A remark such as `3x faster` is neither."""
    label = re.split(r"[,;(]| - |#", text.strip(_LABEL_EDGES), maxsplit=1)[0].strip(_LABEL_EDGES)
    is_remark = re.search(r"faster|slower|speed-?up", label)
    if is_remark:
        return side_labels.word(label) if side_labels.rank(label) else ""
    return label if side_labels.rank(label) or _ARROW.search(text) else ""


def _is_caption(line: str) -> bool:
    """A line that names a side, and is a few plain words or ends in a colon. A remark may hold anything."""
    bare = _REMARK.sub("", line)
    is_short = len(bare.strip(_LABEL_EDGES).split()) <= _CAPTION_WORDS
    is_plain = is_short and _PLAIN_WORDS.fullmatch(bare.lstrip("="))
    if _CODE.match(line) or not (is_plain or line.rstrip("*_").endswith(":")):
        return False
    return bool(side_labels.rank(bare) or side_labels.rank(line))


def _cell(result: re.Match[str]) -> Cell | None:
    value = _span(result[1])
    if value is None:
        return None
    cell = Cell(value)
    if result.re is _BEST:
        cell.notes.append(note("only_best"))
    elif (deviation := _span(result[2])) and int(result[3] or 0) != 1:
        cell.set_spread(deviation)
        if runs := int(result[3] or 0):
            # IPython divides by the count, and a sample's deviation divides by one less.
            error = error_from_deviation(deviation.value * (runs / (runs - 1)) ** 0.5, runs)
            cell.set_error(error, runs)
    return cell


def _span(text: str) -> Quantity | None:
    """From a minute up, IPython prints `1min 3s`."""
    total, step = 0.0, 0.0
    for part in re.split(r"(?<=[hn]) (?=\d)", text):
        found = measured_time(part)
        if found is None:
            return None
        total, step = total + found.value, found.step
    if total and not re.search("min|h", text):  # Three digits are printed, less any zeros at their end.
        step = min(step, 10.0 ** (math.floor(math.log10(total) + 1e-9) - 2))
    return Quantity(total, step)
