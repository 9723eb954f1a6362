"""Sides that are marked around a tool's output, in whatever format it is: by captions, or as a diff."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from xlalab.formats.readers import side_labels
from xlalab.formats.readers.reading import (
    ONLY_SIDE,
    Name,
    Reading,
    check_same_unit,
    in_several_groups,
    quoted,
)
from xlalab.formats.readers.side_labels import AFTER, BEFORE
from xlalab.results.records import Benchmark

ReadText = Callable[[str], Reading | None]  # None where no format reads the text


def joined(parts: Mapping[str, Reading]) -> Reading:
    """The first is the base."""
    both = Reading(sides=dict.fromkeys(parts))
    readings = matched(list(parts.values()))
    grouped = in_several_groups(readings)
    for side, part in zip(parts, readings, strict=True):
        names = {name: name if name.text in grouped else Name(name.text) for name in part.names}
        both.go_names |= part.go_names
        both.names |= {names[name]: benchmark for name, benchmark in part.names.items()}
        for metric in part.metrics.values():
            check_same_unit(both.metrics.get(metric.name, metric), metric.unit)
        both.metrics |= part.metrics
        both.include(part, {name: (names[name], side) for name in part.names})
    return both


def matched(readings: list[Reading]) -> list[Reading]:
    """Where each file times one command, gives all one name, so that `./old` is compared with `./new`."""
    if not all(reading.names_are_commands and len(reading.names) == 1 for reading in readings):
        return readings
    shared = " vs ".join(dict.fromkeys(name.text for reading in readings for name in reading.names))
    names: dict[Name, Benchmark | None] = {Name(shared): Benchmark(shared, shared)}
    renamed = [replace(own, names=dict(names), samples={}, summaries=[], notes=[]) for own in readings]
    for new, own in zip(renamed, readings, strict=True):
        new.include(own, dict.fromkeys(own.names, (Name(shared), ONLY_SIDE)))
    return renamed


def compares(reading: Reading) -> bool:
    """Whether any name has figures on two sides."""
    found = {(key.name, key.side) for key in reading.samples}
    found |= {(name, summary.variant) for name, summary in reading.summaries}
    return len({name for name, _ in found}) < len(found)


# Captions, such as `Before:` and `After:`

_SIDE_FIRST = re.compile(
    rf"[ \t#*_=>-]*+({'|'.join(BEFORE + AFTER)})(?![\w./-])(?:[^\d\n,;\t]{{0,40}}+|[^\n]{{0,60}}:[ *_]*+)",
    re.IGNORECASE,
)
# A heading, a line that ends in a colon, or words alone. A table's header has wide gaps or bars,
# and hyperfine's summary has `new ran`.
_CAPTION = re.compile(
    r"^[ \t>]*+(?:(?:#|\*\*|__|//|<summary>|[=-]{2,}+ (?![A-Z]++:))[^\n|]{1,120}+"
    r"|[^\W\d][^\n|]{0,120}:[ *_]*+|(?i:before|after) [^\n|;\t]{1,80}+"
    rf"|(?:[^\W\d]|[*_=-])[^\d\n;\t|]{{1,100}}+|(?i:{_SIDE_FIRST.pattern}))(?<! ran)$",
    re.MULTILINE,
)
_NOT_A_CAPTION = re.compile(r"\S\s\s++\S|/op\b|\S,\S|^[a-z][^\sA-Z:]*+: \S|\d ?[nuµμm]?s\b")
_DECORATION = re.compile(r"</?\w++>|^[\s#*_=>/-]++|(?<![\s#*_=:-])[\s#*_=:-]++$")
_BEFORE_OR_AFTER = re.compile(r"(?<![\w./-])(before|after)(?![\w/-])", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:no|not|off|disabled|reverted)\b", re.IGNORECASE)
_REPETITION = re.compile(r"\b(?:run|try|trial|attempt|round|again)\b", re.IGNORECASE)
_TIME = re.compile(r"\d ?[nuµμm]s\b")
_MOST_CAPTIONS = 1000


class _Role(NamedTuple):
    is_after: bool
    word: str


@dataclass
class Section:
    line: str  # the caption as it was written
    body: str
    title: str = ""
    reading: Reading | None = None


@dataclass
class _Side:
    role: _Role | None
    title: str
    sections: list[Section] = field(default_factory=list)
    names: set[Name] = field(default_factory=set)


def read_captioned(sections: list[Section], read_text: ReadText) -> Reading | None:
    """None unless a caption for before and a caption for after each stand over the results of one side."""
    is_read = False
    for role_of in (_by_first_word, _by_before_or_after, _by_any_word):
        if len({role.is_after for section in sections if (role := role_of(section))}) < 2:
            continue
        for section in sections if not is_read else ():
            if found := read_text(section.body):
                if not (found := found.one_side()):
                    return None  # A table makes its own comparison.
                section.reading = found
        is_read = True
        sides = _sides(sections, role_of)
        if len({side.role.is_after for side in sides if side.role}) == 2:
            # The side is a guess if its word was in a title further up, and not in the rows' own caption.
            firsts = (side.sections[0] for side in sides if side.role)
            inherited = any(not role_of(first) and first.line.endswith(":") for first in firsts)
            return _compared(sides, read_text, role_of is _by_any_word, inherited)
    return None


def unread_captions(sections: list[Section], read_text: ReadText) -> Iterator[str]:
    """The captions of sides under which stand times that cannot be read."""
    for section in sections:
        if _by_first_word(section) and _TIME.search(section.body) and not read_text(section.body):
            yield section.title


def split_at_captions(text: str) -> list[Section]:
    """The text above the first caption, and the text under each."""
    found = (m for m in _CAPTION.finditer(text) if _SIDE_FIRST.fullmatch(m[0]) or _is_caption(m))
    captions = list(islice(found, _MOST_CAPTIONS + 1))
    if len(captions) > _MOST_CAPTIONS:
        captions = [match for match in _CAPTION.finditer(text) if _SIDE_FIRST.fullmatch(match[0])]
    ends = [*(match.start() for match in captions), len(text)]
    return [Section("", text[: ends[0]], "uncaptioned")] + [
        Section(match[0], text[match.end() + 1 : end], _DECORATION.sub("", match[0]).strip(": "))
        for match, end in zip(captions, ends[1:], strict=True)
    ]


def _is_caption(match: re.Match[str]) -> bool:
    """A tool may print bare words too. They are a caption only after a blank line, or if they name a side."""
    line = match[0].strip(" \t>")
    if _NOT_A_CAPTION.search(line) or not any(map(str.isalpha, line)):
        return False
    set_apart = match.start() == 0 or match.string.endswith("\n\n", 0, match.start())
    return set_apart or line.endswith(":") or not line[0].isalpha() or bool(side_labels.rank(line))


def _by_first_word(section: Section) -> _Role | None:
    """By the first word, which `before` or `after` overrules, as in `New benchmark, before the fix:`."""
    if not (match := _SIDE_FIRST.fullmatch(section.line)):
        return None
    words = {word.lower() for word in _BEFORE_OR_AFTER.findall(section.line)}
    if len(words) == 1 and ("after" in words) != (match[1].lower() in AFTER):
        return _Role("after" in words, min(words))
    return _Role(match[1].lower() in AFTER, match[1].lower())


def _by_before_or_after(section: Section) -> _Role | None:
    """By `before` or `after` anywhere in the caption, as in `Timings before this change:`."""
    words = {word.lower() for word in _BEFORE_OR_AFTER.findall(section.line)}
    return _Role("after" in words, min(words)) if len(words) == 1 else _by_first_word(section)


def _by_any_word(section: Section) -> _Role | None:
    """By any word for a side, as in `Results on main:`."""
    rank = 0 if _NEGATION.search(section.line) else side_labels.rank(section.line)
    return _by_before_or_after(section) or (_Role(rank > 0, section.title) if rank else None)


def _sides(sections: list[Section], role_of: Callable[[Section], _Role | None]) -> list[_Side]:
    """A section continues its side, unless it times the same names again under a caption of its own."""
    uses = Counter(section.title.lower() for section in sections)
    sides: list[_Side] = []
    latest: dict[bool | None, _Side] = {}
    role, title = None, ""
    for section in sections:
        if own := role_of(section):
            role, title = own, section.title
        if section.reading is None:
            continue
        side = latest.get(role and role.is_after)
        is_new = uses[section.title.lower()] == 1 and not _REPETITION.search(section.title)
        if side is None or (is_new and not side.names.isdisjoint(section.reading.names)):
            # Under prose or a neutral caption, the side is named by the nearest one.
            side = _Side(role if own or side is None else None, section.title or title)
            sides.append(side)
            if side.role or role is None:
                latest[role and role.is_after] = side
        side.sections.append(section)
        side.names.update(section.reading.names)
    return sides


def _compared(sides: list[_Side], read_text: ReadText, guessed: bool, inherited: bool) -> Reading | None:
    sides = sorted(sides, key=lambda side: side.role.is_after if side.role else 2)
    roles = Counter(side.role.is_after for side in sides if side.role)
    parts = {}
    for side in sides:
        label = side.role.word if side.role and roles[side.role.is_after] == 1 else side.title
        reading = side.sections[0].reading
        if len(side.sections) > 1:  # The reader sees the captions between them, and warns if it pools.
            reading = read_text("\n".join(f"{section.line}\n{section.body}" for section in side.sections))
        if label in parts or not (reading := reading and reading.one_side()):
            return None
        parts[label] = reading
    both = joined(parts)
    if inherited or roles[False] > 1:
        both.warn("base_guessed", base=next(iter(parts)))
    if guessed or inherited or len(parts) > 2:
        both.warn("captions_as_sides", captions=quoted(parts))
    return both


# A diff: `-` marks the lines of the base, and `+` those of the variant

# Not a rule, a wrapped `-12.5%` or a negative number in a JSON list.
_MARK = re.compile(
    r"^([ \t>]*+)([+-])(?:(?=--- [A-Z]++:)|(?![-+=]|\d[\d.,eE+-]*+(?:%|[ \t]*+$)))", re.MULTILINE
)
_MARKED_FIGURE = re.compile(rf"{_MARK.pattern}[^\d\n]*+\d", re.MULTILINE)
_DIFF_HEADER = re.compile(
    r"^[ \t>]*+(?:@@ .*|diff --git .*|index \w++\.\..*|--- .*\n[ \t>]*+\+\+\+ .*|\\ No newline.*)$",
    re.MULTILINE,
)
_SIDES = {"-": "before", "+": "after"}


def is_marked(text: str) -> bool:
    """Whether a line with a figure starts with + or -. The items of a list in prose seldom have figures."""
    return bool(_MARKED_FIGURE.search(text))


def unmarked(text: str) -> str:
    """The text without its marks, which people also add just to colour rows."""
    return _MARK.sub(r"\1 ", _DIFF_HEADER.sub("", text))


def read_diff(text: str, read_text: ReadText) -> Reading | None:
    """None unless each half holds one side, and some name has other figures in each."""
    body = _DIFF_HEADER.sub("", text).split("\n")
    lines = [(mark[2] if (mark := _MARK.match(line)) else "", line) for line in body]
    if not {mark for mark, _ in lines} >= set(_SIDES):
        return None
    parts = {}
    for sign, side in _SIDES.items():
        half = read_text(unmarked("\n".join(line for mark, line in lines if mark in ("", sign))))
        if not (half := half and half.one_side()):
            return None
        parts[side] = half
    both = joined(parts)
    before, after = (_figures(both, side) for side in parts)
    shared = [name for name in before if name in after]
    unchanged = [name for name in shared if before[name] == after[name]]
    if unchanged == shared:
        return None
    for name in unchanged:
        both.note(name, "unchanged_in_diff", None)
    if next(mark for mark, line in lines if mark and re.search(r"\d", line)) == "+":
        both.warn("plus_first")
    return both


def _figures(reading: Reading, side: str) -> dict[Name, list[float | None]]:
    found: dict[Name, list[float | None]] = defaultdict(list)
    for key, values in reading.samples.items():
        if key.side == side:
            found[key.name] += values
    for name, summary in reading.summaries:
        if summary.variant == side:
            found[name].append(summary.value)
    return found
