"""What IPython's %timeit and `python -m timeit` print, with the labels that people add."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers import side_labels
from xlalab.formats.readers.pasted import without_markup
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import PLUS_MINUS, TIME, Quantity, measured_time
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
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
_PLAIN_WORDS = re.compile(r"[\w #*/.,'@+~-]++(?:\([\w .,/-]*+\))?[ *_:=-]*+")
_CODE = re.compile(r"(?:import|from|def|class|return|del|git|pip|Out)\b|\S++\(|with \S++ as ")
_LONGEST_LINE = 1000
_CAPTION_WORDS = 6
_BEST_ONLY = "only the best run was printed, so there is no spread to judge by"


class _Timing(NamedTuple):
    statement: str
    label: str
    cell: Cell


def read(source: CleanText) -> Reading | None:
    if "per loop" not in source.text:
        return None
    rows = Rows()
    timings = list(_timings(without_markup(source.text), rows))
    printed = list(dict.fromkeys(timing.label for timing in timings if timing.label))
    labels = side_labels.base_first(printed)
    if len(labels) < 2:
        if labels and not all(timing.label for timing in timings):
            rows.warn(f"only some timings are labelled, as {labels[0]!r}; label each side to compare them")
        for timing in timings:
            rows.add(timing.statement, "time", {ONLY_SIDE: timing.cell})
        return rows.reading()

    # If a result has no label, the captions may stand under their results, which would swap the sides.
    if not all(timing.label for timing in timings):
        raise InputError(
            "a %timeit result has no label, though others have; end each in `# <- main` or the like"
        )
    by_statement: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for statement, label, cell in timings:
        by_statement[statement][label].append(cell)
    order = {label: index for index, label in enumerate(labels)}
    for statement, by_label in by_statement.items():
        own = sorted(by_label, key=order.__getitem__)
        if warning := side_labels.unsure_base(own, list(by_label)):
            rows.warn(warning)
        _add(statement, {label: by_label[label] for label in own}, rows)
    if all(len(by_label) == 1 for by_label in by_statement.values()):
        rows.warn("no statement was timed on two sides, so nothing is compared")
    return rows.reading()


def _add(statement: str, by_label: dict[str, list[Cell]], rows: Rows) -> None:
    """A statement that comes several times, as after a new set-up, is paired in order."""
    counts = set(map(len, by_label.values()))
    for turn in range(max(counts)):
        cells = {label: own[turn] for label, own in by_label.items() if turn < len(own)}
        if len(counts) > 1:
            for cell in cells.values():
                cell.notes.append(("it was timed more often on one side, so the pairing is a guess", "doubt"))
        rows.add(statement, "time", cells)


def _timings(text: str, rows: Rows) -> Iterator[_Timing]:
    statement, caption, own_label = "timeit", "", ""
    spellings: dict[str, str] = {}
    in_cell = False  # between %%timeit and its result
    lines = list(_lines(text))
    has_sides = any(_is_caption(line) and not side_labels.is_weak(line) for line in lines)
    setting = ""  # such as `with NaNs`, under a side's caption
    for line in lines:
        prompt = _PROMPT.match(line)
        line = line[prompt.end() :] if prompt else line
        result = (_MEAN.search(line) or _BEST.search(line)) if "per loop" in line else None
        before = line[: result.start()] if result else line
        if magic := _MAGIC.search(before):
            code, _, comment = magic[3].partition(" #")
            in_cell, own_label = magic[1] == "%%", _label(comment)
            statement = "" if in_cell else code.strip(" #") or "timeit"
        if result:
            label = _label(line[result.end() :]) or ("" if magic else _label(before)) or own_label
            if not (magic or label) and before.strip(_LABEL_EDGES):
                statement = before.strip(_LABEL_EDGES)
            if cell := _cell(result):
                label = spellings.setdefault((label or caption).casefold(), label or caption)
                yield _Timing((statement[:200] or "timeit") + setting, label, cell)
            in_cell, own_label = False, ""
        elif "per loop" in line or _SPREAD.search(line):
            rows.warn_of_unread(line)
        elif magic or not line or line.startswith("The slowest run"):
            continue
        elif has_sides and _is_caption(line) and side_labels.is_weak(line) and not in_cell:
            setting = f" ({line.strip(_LABEL_EDGES)})"
        elif _is_caption(line) and (line.startswith("#") or not (prompt or in_cell)):
            setting = ""
            caption = line.strip(_LABEL_EDGES.replace("()", "")).lower()
            caption = caption if len(caption.split()) < _CAPTION_WORDS else side_labels.word(caption)
        elif in_cell and len(statement) < _LONGEST_LINE:
            statement = f"{statement}; {line}".removeprefix("; ")


def _lines(text: str) -> Iterator[str]:
    """The lines, without table rows. Two results with an arrow between them become two labelled lines."""
    lines = [" ".join(line[:_LONGEST_LINE].split()) for line in text.split("\n")]
    results = [index for index, line in enumerate(lines) if "per loop" in line]
    below = lines[results[-1] + 1 :][:1] if results else []
    if (
        len(results) > 1
        and below
        and len(below[0].strip(_LABEL_EDGES).split()) == 1
        and _is_caption(below[0])
    ):
        raise InputError("the last caption has no result, so the first has no label: captions go above")
    for line in lines:
        first, second = (*(_MEAN.finditer(line) if "per loop" in line else ()), None, None)[:2]
        if not (first and second):
            yield line
        elif re.fullmatch(r" ?(?:-++>|=>|→) ?", line[first.end() : second.start()]):
            yield from (
                f"{line[: first.end()]} # <- before",
                f"{line[: first.start()]}{second[0]} # <- after",
            )
        elif "|" not in line:
            raise InputError(
                "two %timeit results share a line; give each its own, ending in `# <- main` or the like"
            )


def _label(text: str) -> str:
    """A side's name after an arrow or with a word for a side. A remark such as `3x faster` is neither."""
    label = re.split(r"[,;(]| - |#", text.strip(_LABEL_EDGES), maxsplit=1)[0].strip(_LABEL_EDGES)
    is_remark = re.search(r"faster|slower|speed-?up", label)
    if is_remark:
        return side_labels.word(label) if side_labels.rank(label) else ""
    return label if side_labels.rank(label) or _ARROW.search(text) else ""


def _is_caption(line: str) -> bool:
    words = line.strip(_LABEL_EDGES).split()
    is_prose = len(words) > _CAPTION_WORDS and not line.rstrip("*_").endswith(":")
    if is_prose or _CODE.match(line) or not _PLAIN_WORDS.fullmatch(line.lstrip("=")):
        return False
    return bool(side_labels.rank(line))


def _cell(result: re.Match[str]) -> Cell | None:
    value = _span(result[1])
    if value is None:
        return None
    cell = Cell(value)
    if result.re is _BEST:
        cell.notes.append((_BEST_ONLY, "remark"))
    elif (deviation := _span(result[2])) and int(result[3] or 0) != 1:
        cell.set_spread(deviation)
        if runs := int(result[3] or 0):
            # IPython divides by the count, and a sample's deviation divides by one less.
            error = error_from_deviation(deviation.value * (runs / (runs - 1)) ** 0.5, runs)
            cell.printed |= {"n": runs, "error": value.relative_error(error)}
    return cell


def _span(text: str) -> Quantity | None:
    """From a minute up, IPython prints `1min 3s`."""
    total, step = 0.0, 0.0
    for part in re.split(r"(?<=[hn]) (?=\d)", text):
        found = Quantity(int(part[:-1]), 1).times(3600) if part.endswith("h") else measured_time(part)
        if found is None:
            return None
        total, step = total + found.value, found.step
    return Quantity(total, step)


READER = Reader(
    "timeit",
    "%timeit's output",
    read,
    example="8.00 ms ± 90 µs per loop (mean ± std. dev. of 7 runs, 100 loops each)  # <- main\n"
    "6.10 ms ± 70 µs per loop (mean ± std. dev. of 7 runs, 100 loops each)  # <- PR",
    reads_captions=True,
)
