"""hyperfine's JSON and console. Alone, a file's commands are its sides; beside others, its benchmarks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from xlalab.errors import InputError
from xlalab.formats.readers.json_text import checked, first_row, read_runs
from xlalab.formats.readers.names import parameter, told_apart
from xlalab.formats.readers.pasted import without_markup
from xlalab.formats.readers.printed_rows import Cell, Rows, name_of_rivals
from xlalab.formats.readers.quantities import PLUS_MINUS, TIME, measured_time
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, SampleKey, quoting
from xlalab.results.notes import note
from xlalab.results.records import Benchmark
from xlalab.stats.unpaired import error_from_deviation

# JSON

_VERSION_KEY = re.compile(r"(?:.*[_-])?(?:ver|version|release|tag|commit|rev|python|py)", re.IGNORECASE)
_Parameters = tuple[tuple[str, str], ...]
_JSON_EXAMPLE = """\
{"results": [{"command": "old", "times": [0.31, 0.30]},
             {"command": "new", "times": [0.21, 0.20]}]}"""


class _Result(msgspec.Struct):
    command: str
    times: list[float] | None = None
    exit_codes: list[int | None] | None = None  # None for a run that was killed
    median: float | None = None
    mean: float | None = None
    user: float | None = None
    system: float | None = None
    memory_usage_byte: list[float] | None = None
    parameters: dict[str, str] | None = None


class _Document(msgspec.Struct):
    results: list[_Result]


class _Command(NamedTuple):
    text: str
    parameters: _Parameters
    result: _Result
    memory: float | None


@reader("hyperfine-json", "hyperfine's JSON", _JSON_EXAMPLE, whole_file=True)
def read_json(source: CleanText) -> Reading | None:
    return read_runs(source.documents, lambda run: "command" in first_row(run, "results"), _add_run)


def _add_run(document: dict[str, Any], process: int, reading: Reading) -> None:
    scans: dict[_Parameters, list[_Command]] = defaultdict(list)  # the commands at each setting
    results = checked(document, _Document).results
    one_side = reading.as_one_side = reading.as_one_side or Reading(names_are_commands=True)
    for result, memory in zip(results, _peaks(results, [reading, one_side]), strict=True):
        parameters = tuple((result.parameters or {}).items())
        scans[parameters].append(_Command(result.command, parameters, result, memory))
    # --reference adds a command that has no parameters, and is the base at every setting.
    references = scans.pop(()) if () in scans and len(scans) > 1 else []
    templates = _templates(list(scans.values()))
    labels = _labels(scans)
    for command in references:
        _add(command, _benchmark(command.text, (), labels), ONLY_SIDE, process, one_side)
    compared = [*(command.text for command in references), *templates]
    family = name_of_rivals(compared)
    with_reference = set()
    for parameters, commands in scans.items():
        # With a single command, a parameter that is a label (`-L branch main,fix`) is what is compared.
        words = tuple(pair for pair in parameters if len(templates) == 1 and pair[0] in labels)
        sizes = tuple(pair for pair in parameters if pair not in words)
        benchmark = _benchmark(family, sizes, labels)
        for command in references if sizes not in with_reference else ():
            _add(command, benchmark, command.text, process, reading)
        with_reference.add(sizes)
        for template, command in zip(templates, commands, strict=False):
            side = " ".join(value for _, value in words) or (template if len(compared) > 1 else ONLY_SIDE)
            _add(command, benchmark, side, process, reading)
            _add(command, _benchmark(template, parameters, labels), ONLY_SIDE, process, one_side)
    if not references:
        reading.choose_base()


def _labels(scans: dict[_Parameters, list[_Command]]) -> set[str]:
    """The parameters that are not sizes: words, and versions, although `3.11` looks like a number."""
    values: dict[str, dict[str, str]] = defaultdict(dict)  # each with a command that holds it
    for parameters, commands in scans.items():
        for key, value in parameters:
            values[key][value] = commands[0].text
    return {
        key
        for key, own in values.items()
        if _VERSION_KEY.fullmatch(key)
        or any(isinstance(parameter(value), str) for value in own)
        or all(_names_the_program(value, command) for value, command in own.items())
        # A scan of numbers gives them all as many decimals: 0.05, 0.10. Versions go 3.9, 3.10.
        or all(any(re.fullmatch(form, v) for v in own) for form in (r"\d+\.[1-9]0", r"\d+\.[1-9]"))
    }


def _names_the_program(value: str, command: str) -> bool:
    """As in `python3.11 x.py` and `gcc-14 x.c`. A lone word such as `sort-100` is a name from -n."""
    program, *arguments = command.split() or [""]
    is_program = "=" not in program and bool(arguments or "/" in program or "." in value)
    return is_program and value in program and not program.startswith(value)


def _peaks(results: list[_Result], readings: list[Reading]) -> Iterator[float | None]:
    """hyperfine 1.20 gives the peak of all runs so far, which is a command's own only where it changes."""
    earlier = None
    for result in results:
        peak = max(result.memory_usage_byte or [], default=None)
        if peak and peak == earlier:
            for reading in readings:
                reading.warn("repeated_peak")
        yield peak if peak and peak != earlier else None
        earlier = peak


def _templates(scans: list[list[_Command]]) -> list[str]:
    """The commands as they were typed, with `{n}` where a parameter's value was put in."""
    guesses: dict[int, Counter[str]] = defaultdict(Counter)
    for commands in reversed(scans):  # the largest value is the least likely to occur by chance
        for position, command in enumerate(commands):
            text = command.text
            for key, value in command.parameters[:20]:
                text = text.replace(value, f"{{{key}}}", 3) if value else text
            guesses[position][text] += 1
    templates = [guesses[position].most_common(1)[0][0] for position in sorted(guesses)]
    return told_apart(templates)


def _benchmark(family: str, parameters: _Parameters, labels: set[str]) -> Benchmark:
    name = "/".join([family, *(f"{key}={value}" for key, value in parameters)])
    values = {key: value if key in labels else parameter(value) for key, value in parameters}
    return Benchmark(name, family, values)


def _add(command: _Command, benchmark: Benchmark, side: str, process: int, reading: Reading) -> None:
    name, result = Name(benchmark.name), command.result
    reading.names[name] = benchmark
    times = result.times or []
    codes = result.exit_codes or [0] * len(times)
    if times and len(codes) != len(times):
        raise InputError(f"{command.text[:80]!r} does not have one exit code for each time")
    failures = sum(code != 0 for code in codes)
    if 0 < failures < len(codes):
        reading.note(name, "some_runs_failed", side, failures=failures, runs=len(codes))
    elif failures:
        reading.note(name, "all_runs_failed", side, runs=len(codes))
    elif not times:
        if result.median is None and result.mean is None:
            raise InputError(f"{command.text[:80]!r} has no `times`, `median` or `mean`")
        reading.add_summary(name, "time", side, result.mean if result.median is None else result.median)
    for value, code in zip(times, codes, strict=False):
        if code == 0:
            reading.add_sample(SampleKey(name, "time", side, process), value)
    if not failures:  # these are one figure for all runs, failed ones included
        for metric, time in (("user time", result.user), ("system time", result.system)):
            if time is not None:
                reading.add_summary(name, reading.metric(metric, "s"), side, time)
        if command.memory:
            reading.add_summary(name, reading.metric("memory", "B"), side, command.memory)


# The console

_PIECE = re.compile(
    r"Benchmark #?(?P<position>\d{1,9}): (?P<command>.{1,2000}?)(?=$| Time \((?:mean|abs) )"
    rf"|(?P<time>Time \((?:mean|abs) [^()\n]{{1,20}}+\):)"
    rf"(?: (?P<mean>{TIME})(?: {PLUS_MINUS} (?P<deviation>{TIME}))?)?"
    rf"|Range \(min [^()\n]{{1,20}}+\): {TIME} \S++ {TIME} (?P<runs>\d{{1,9}}) runs"
    r"|(?P<trouble>Ignoring non-zero exit code|Command terminated"
    r"|Statistical outliers|The first benchmarking run)",
    re.MULTILINE,
)
_TROUBLES = {"Ignoring non-zero exit code": "exit_code_ignored", "Command terminated": "row_failed"}
_CONSOLE_EXAMPLE = """\
Benchmark 1: ./old
  Time (mean ± σ):  310.0 ms ± 4.0 ms
Benchmark 2: ./new
  Time (mean ± σ):  210.0 ms ± 3.0 ms"""


@reader("hyperfine-console", "hyperfine's console", _CONSOLE_EXAMPLE)
def read_console(source: CleanText) -> Reading | None:
    if "(mean" not in source.text and "(abs" not in source.text:
        return None
    calls = _calls(re.sub(r"[ \t]++", " ", without_markup(source.text)))
    if not any("time" in printed for call in calls for printed in call):
        return None
    if all(len(call) == 1 for call in calls) and len({call[0]["command"] for call in calls}) == len(calls):
        calls = [[call[0] for call in calls]]  # one call of hyperfine for each side
    rows, alone = Rows(), Rows(names_are_commands=True)
    for call in calls:
        cells = dict(zip(told_apart([printed["command"] for printed in call]), map(_cell, call), strict=True))
        for command, cell in cells.items():
            alone.add(command, "time", {ONLY_SIDE: cell}, Benchmark(command, command))
        order = rows.base_first(cells)
        name = name_of_rivals(order)
        rows.add(name, "time", {side: cells[side] for side in order}, Benchmark(name, name))
    rows.as_one_side = alone.reading()
    return rows.reading() if any(len(call) > 1 for call in calls) else alone.reading()


def _calls(text: str) -> list[list[dict[str, str]]]:
    """What each call of hyperfine printed of each of its commands. People often leave out the command."""
    calls: list[list[dict[str, str]]] = []
    for piece in _PIECE.finditer(text):
        said = {key: own.strip() for key, own in piece.groupdict().items() if own}
        if said.get("position") == "1" or not calls:
            calls.append([])
        if "command" in said or not calls[-1] or ("time" in said and "time" in calls[-1][-1]):
            calls[-1].append({"command": "command"})
        if "trouble" in said:
            said = {_TROUBLES.get(said["trouble"], "uneven_runs"): ""}
        calls[-1][-1] |= said
    return calls


def _cell(printed: dict[str, str]) -> Cell:
    mean, deviation = (measured_time(printed.get(key, "")) for key in ("mean", "deviation"))
    cell = Cell(mean, notes=[note(code) for code in (*_TROUBLES.values(), "uneven_runs") if code in printed])
    if not (mean or cell.notes):
        cell.notes.append(quoting("unread_row", name=printed["command"]))
    cell.set_spread(deviation)
    if mean and deviation and (runs := int(printed.get("runs", 0))) > 1:
        cell.set_error(error_from_deviation(deviation.bounds[1], runs), runs)
    return cell
