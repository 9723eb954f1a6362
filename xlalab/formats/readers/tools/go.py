"""The output of `go test -bench`, as text and as the events of `-json`."""

import copy
import functools
import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import msgspec

from xlalab.errors import InputError
from xlalab.formats.readers.names import metric_named
from xlalab.formats.readers.pasted import without_grouping, without_markup
from xlalab.formats.readers.quantities import ungrouped
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, RunCounter, SampleKey, stopped

_NAME = re.compile(r"Benchmark(\S*+)")
_VALUE = r"[+-]?(?:\d++(?:[.,]\d*+)?(?:[eE][+-]?\d++)?|NaN|Inf)"
_UNIT = r"(?:[^\s\d+-]|\d[\d.]*+(?![eE][+-]?\d)[^\s,+-])\S*+"  # `99th-ns` is one
_RESULT = re.compile(rf"\d++(?:\s++{_VALUE}\s++{_UNIT})++")
_FIGURES = re.compile(r"^[\d.,]++(?:\s|$)|\d \S*/op\b")
_INSIDE_A_LINE = re.compile(rf"(?<=\S)[ \t]++Benchmark\S++[ \t]++\d++[ \t]++{_VALUE}[ \t]")
_OWN_LINE = re.compile(rf"(?<!\S)(?:Benchmark\S++\s++{_RESULT.pattern}|pkg: \S++)")
_CONFIGURATION = re.compile(r"([a-z][^\sA-Z:]*+):(?:[ \t]++(.*)|$)")
_OUTCOME = re.compile(r"--- (FAIL|SKIP): Benchmark(\S++)")
_END_OF_RUN = re.compile(r"(?:PASS|FAIL)$|(?:ok|FAIL)\s")
_LOG = re.compile(r"\S+\.go:\d+: (.*)")
_MACHINE = ("goos", "goarch", "cpu")
_CUT_UNITS = {unit[:end] for unit in ("ns/op", "MB/s", "B/op", "allocs/op") for end in range(1, len(unit))}

_Configuration = tuple[tuple[str, str], ...]
_EVENTS_EXAMPLE = '{"Action":"output","Package":"sort","Output":"BenchmarkSort-8 1000 120 ns/op\\n"}'


class _Result(NamedTuple):
    name: Name
    configuration: _Configuration
    process: int
    fields: list[str]  # value, unit, value, unit...


@functools.lru_cache(maxsize=256)
def base_unit(unit: str) -> tuple[str, float]:
    """A unit in seconds and bytes, and the factor that takes its values there."""
    numerator, slash, denominator = unit.partition("/")
    factor = 1.0
    words = re.split(r"([-*])", numerator)
    for index, word in enumerate(words):
        if word in ("ns", "MB"):
            words[index], scale = ("sec", 1e-9) if word == "ns" else ("B", 1e6)
            factor *= scale
    return "".join(words) + slash + denominator, factor


@reader("go", "Go's benchmark text", "BenchmarkSort-8   1000   120 ns/op\nBenchmarkSort-8   1000   122 ns/op")
def read_text(source: CleanText) -> Reading | None:
    text = source.text
    if "Benchmark" not in text:
        return None
    reading = Reading(go_names=True)
    results, properties = _scan(text, reading)
    if not results and not reading.names:
        return None
    changing = _changing_keys(results)
    if changing:
        reading.as_one_side = copy.deepcopy(reading)
        groups = (f"{own.name.group} {_side(own.configuration, changing)}".strip() for own in results)
        grouped = [own._replace(name=Name(own.name.text, g)) for own, g in zip(results, groups, strict=True)]
        _add(grouped, properties, [], reading.as_one_side)
    _add(results, properties, changing, reading)
    reading.choose_base()
    return reading


def _add(
    results: list[_Result], properties: dict[str, set[str]], changing: list[str], reading: Reading
) -> None:
    failures, reading.names, reading.sides = reading.names, {}, {}
    metrics: dict[str, tuple[str, float]] = {}
    settings = {
        configuration: (_side(configuration, changing), {k: v for k, v in configuration if k not in changing})
        for configuration in {result.configuration for result in results}
    }
    for result in results:
        side, kept = settings[result.configuration]
        reading.configurations.setdefault((result.name, side), kept)
        for value, unit in zip(result.fields[::2], result.fields[1::2], strict=True):
            if unit not in metrics:
                metrics[unit] = _declare(unit, properties, reading)
            metric, factor = metrics[unit]
            key = SampleKey(result.name, metric, side, result.process)
            reading.add_sample(key, ungrouped(value) * factor)
    reading.names |= failures


def _scan(text: str, reading: Reading) -> tuple[list[_Result], dict[str, set[str]]]:
    """The results, and what `Unit` lines say of each unit."""
    results: list[_Result] = []
    properties: dict[str, set[str]] = defaultdict(set)
    settings: dict[str, str] = {}
    configuration: _Configuration = ()
    runs, log = RunCounter(grouped=True), ""
    waiting: Name | None = None  # a benchmark that prints has its numbers on a later line
    lines = _lines(without_grouping(without_markup(text)))
    if _is_cut(lines[-1].strip(), lines[:-1]):
        reading.warn("file_cut_off")
        lines.pop()
    # The whole text may be indented, so column 0 is where the benchmarks' names start.
    margin = next((_indent(line) for line in lines if _NAME.match(line.lstrip())), 0)
    in_log = interrupted = False
    for whole in lines:
        line = whole.strip()
        if match := _NAME.match(line):
            waiting, line, log = Name(match[1], settings.get("pkg", "")), line[match.end() :].lstrip(), ""
            margin, in_log = _indent(whole), False
        if waiting and waiting.text and (result := _result(line, named=bool(match))):
            # A benchmark's own prints come between its name and its numbers, never before its name.
            if interrupted and match:
                runs.gap()
            remark, interrupted = line[result.end() :].strip(), False
            process = runs.row((waiting, configuration), remark)
            results.append(_Result(waiting, configuration, process, result[0].split()[1:]))
            if remark:
                _note_remark(waiting, remark, reading)
            waiting = None
        elif outcome := _OUTCOME.match(line):
            name = Name(outcome[2], settings.get("pkg", ""))
            reading.keep(name, stopped(outcome[1] == "FAIL", log))
            waiting, log = None, ""
        elif match:
            if waiting and line[:1].isdigit() and "/op" in line:
                reading.warn("unread_row", name=waiting.text)
        elif _END_OF_RUN.match(line):
            if line.startswith("FAIL"):
                _note_failed_run(waiting, reading)
            runs.end()
            waiting = None
        elif logged := _LOG.match(line):
            log, in_log = logged[1] if waiting else "", True
        elif line.startswith("--- BENCH:"):
            in_log = True
        elif line.startswith("Unit ") and len(words := line.split()) > 2:
            properties[base_unit(words[1])[0]].update(words[2:])
        elif _indent(whole) > margin and line and (in_log or _CONFIGURATION.fullmatch(line)):
            if not (in_log or waiting):
                runs.gap(line)
        elif (setting := _CONFIGURATION.fullmatch(line)) and len(settings) < 100:
            if waiting and setting[1] not in (*_MACHINE, "pkg"):
                continue  # the running benchmark printed it
            waiting = None
            runs.gap("" if setting[1] in (*_MACHINE, "pkg") else line)
            settings[setting[1]] = setting[2] or ""
            configuration = tuple((key, value) for key, value in settings.items() if value)
        elif waiting:
            interrupted = True
        else:
            runs.gap(line)
    runs.warn(reading)
    reading.machine = {key: settings[key] for key in _MACHINE if settings.get(key)}
    return results, properties


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _result(line: str, named: bool) -> re.Match[str] | None:
    """A remark may follow the numbers, where the name on the same line shows that they are a result."""
    result = _RESULT.match(line)
    return result if result and (result.end() == len(line) or (named and "/op" in result[0])) else None


def _note_remark(name: Name, remark: str, reading: Reading) -> None:
    if _FIGURES.search(remark):
        reading.warn("unread_row_end", name=name.text, rest=remark)
    else:
        reading.note(name, "remark_beside_row", None, remark=remark[:80])


def _note_failed_run(running: Name | None, reading: Reading) -> None:
    """A panic, a kill or a failed build prints no `--- FAIL` for a benchmark."""
    if running and running.text:
        reading.note(running, "ended_at_row")
    elif not any(note.kind == "failed" for _, note in reversed(reading.notes)):
        reading.warn("ended_in_fail")


def _lines(text: str) -> list[str]:
    """The lines, with breaks put back around results that were flattened or follow a log's prefix."""
    lines = text.split("\n")
    if not _INSIDE_A_LINE.search(text):
        return lines
    mended: list[str] = []
    prefix = ""
    for line in lines:
        if _INSIDE_A_LINE.search(line):
            *pieces, last = map(str.strip, _OWN_LINE.sub("\n\\g<0>\n", line).split("\n"))
            # A log's prefix is on every line, so only another one may start another run.
            above, prefix = prefix, re.sub(r"\d{2,}|[\d.:]{3,}", "", pieces[0] if pieces else "")
            mended += filter(None, [*pieces[prefix == above :], last])
        else:
            mended.append(line)
    return [*mended, ""] if mended[-1] != lines[-1] else mended


def _is_cut(last: str, earlier: list[str]) -> bool:
    """Whether a last line with no line break after it is part of a result."""
    if not (match := _NAME.match(last)):
        return bool(last) and "Benchmark".startswith(last)
    numbers = last[match.end() :].lstrip()
    if not (result := _result(numbers, named=True)):
        return True
    if remark := numbers[result.end() :].strip():
        return bool(re.fullmatch(r"[\d.,]++(?:e[+-]?\d*+)?", remark))
    unit = last.split()[-1]
    above = earlier[-1].split()[3::2] if earlier else []
    return unit in _CUT_UNITS or (unit not in above and any(other.startswith(unit) for other in above))


def _changing_keys(results: list[_Result]) -> list[str]:
    """One file holds two sides if a benchmark runs under `note: before` and again under `note: after`."""
    first: dict[Name, _Configuration] = {}
    changes = {(first.setdefault(own.name, own.configuration), own.configuration) for own in results}
    return sorted({key for before, after in changes for key, _ in set(before) ^ set(after)})


def _side(configuration: _Configuration, changing: list[str]) -> str:
    return " ".join(dict(configuration).get(key, f"no {key}") for key in changing) or ONLY_SIDE


def _declare(printed: str, properties: dict[str, set[str]], reading: Reading) -> tuple[str, float]:
    unit, factor = base_unit(printed)
    said = properties.get(unit, set())
    higher = True if "better=higher" in said else False if "better=lower" in said else None
    name = {"sec/op": "time", "time": "time (count)", "cpu": "cpu (count)"}.get(unit, unit)
    shown = "s" if name == "time" else unit
    metric = metric_named(name, shown, higher)
    reading.metrics.setdefault(name, replace(metric, printed_unit=printed, exact="assume=exact" in said))
    return name, factor


# The events hold the text in pieces


class _Event(msgspec.Struct, rename="pascal"):
    action: str = ""
    package: str = ""
    output: str = ""


@reader("go-json", "the events of `go test -json`", _EVENTS_EXAMPLE, whole_file=True)
def read_events(source: CleanText) -> Reading | None:
    if '"Action"' not in source.text or '"Output"' not in source.text:
        return None
    # Packages run at once, and a result's name and numbers are separate events.
    pieces: dict[str, list[str]] = defaultdict(list)
    damaged = 0
    for line in source.text.split("\n"):
        if not line.lstrip().startswith("{"):
            continue
        try:
            event = msgspec.json.decode(line, type=_Event)
        except (msgspec.DecodeError, RecursionError):
            damaged += 1
            continue
        if event.action == "output":
            pieces[event.package].append(event.output)
    if not pieces:
        return None
    text = "\n".join("".join(output) for output in pieces.values())
    reading = read_text(CleanText(text, source.name))
    if reading is None:
        raise InputError("the output of `go test -json` holds no benchmark; run it with `-bench .`")
    if damaged:
        reading.warn("damaged_lines", count=damaged)
    return reading
