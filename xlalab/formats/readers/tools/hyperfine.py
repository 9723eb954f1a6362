"""hyperfine's JSON. Alone, a file's commands are its sides; beside other files, they are its benchmarks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers.json_text import as_number, as_numbers, as_string, mapping, objects, read_runs
from xlalab.formats.readers.names import parameter
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, SampleKey
from xlalab.results.records import Benchmark

_VERSION_KEY = re.compile(r"(?:.*[_-])?(?:ver|version|release|tag|commit|rev|python|py)", re.IGNORECASE)
_Parameters = tuple[tuple[str, str], ...]


class _Command(NamedTuple):
    text: str
    parameters: _Parameters
    result: dict[str, Any]
    memory: float | None


def read(source: CleanText) -> Reading | None:
    return read_runs(source.documents, _recognises, _add_run)


def _recognises(document: dict[str, Any]) -> bool:
    rows = document.get("results")
    return isinstance(rows, list) and any(isinstance(row, dict) and "command" in row for row in rows[:1])


def _add_run(document: dict[str, Any], process: int, reading: Reading) -> None:
    scans: dict[_Parameters, list[_Command]] = defaultdict(list)  # the commands at each setting
    results = objects(document, "results")
    one_side = reading.as_one_side = reading.as_one_side or Reading(names_are_commands=True)
    for result, memory in zip(results, _peaks(results, [reading, one_side]), strict=True):
        given = mapping(result, "parameters").items()
        parameters = tuple(
            (as_string(key, "parameters"), as_string(value, "parameters")) for key, value in given
        )
        scans[parameters].append(
            _Command(as_string(result.get("command"), "command"), parameters, result, memory)
        )
    # --reference adds a command that has no parameters, and is the base at every setting.
    references = scans.pop(()) if () in scans and len(scans) > 1 else []
    templates = _templates(list(scans.values()))
    labels = _labels(scans)
    for command in references:
        _add(command, _benchmark(command.text, (), labels), ONLY_SIDE, process, one_side)
    compared = [*(command.text for command in references), *templates]
    family = " vs ".join(compared) if len(compared) <= 2 else "commands"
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
        or (
            any(re.fullmatch(r"\d+\.[1-9]0", v) for v in own)
            and any(re.fullmatch(r"\d+\.[1-9]", v) for v in own)
        )
    }


def _names_the_program(value: str, command: str) -> bool:
    """As in `python3.11 x.py` and `gcc-14 x.c`. A lone word such as `sort-100` is a name from -n."""
    program, *arguments = command.split() or [""]
    is_program = "=" not in program and bool(arguments or "/" in program or "." in value)
    return is_program and value in program and not program.startswith(value)


def _peaks(results: list[dict[str, Any]], readings: list[Reading]) -> Iterator[float | None]:
    """hyperfine 1.20 gives the peak of all runs so far, which is a command's own only where it changes."""
    earlier = None
    for result in results:
        peak = max(as_numbers(result.get("memory_usage_byte") or [], "memory_usage_byte"), default=None)
        if peak and peak == earlier:
            for reading in readings:
                reading.warn("memory is left out where hyperfine repeats the peak of an earlier command")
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
    uses = Counter(templates)
    return [text if uses[text] == 1 and text else f"{text} ({i})" for i, text in enumerate(templates, 1)]


def _benchmark(family: str, parameters: _Parameters, labels: set[str]) -> Benchmark:
    name = "/".join([family, *(f"{key}={value}" for key, value in parameters)])
    return Benchmark(
        name, family, {key: value if key in labels else parameter(value) for key, value in parameters}
    )


def _add(command: _Command, benchmark: Benchmark, side: str, process: int, reading: Reading) -> None:
    name, result = Name(benchmark.name), command.result
    reading.names[name] = benchmark
    times = as_numbers(result.get("times") or [], "times")
    codes = result.get("exit_codes") or [0] * len(times)
    if not isinstance(codes, list) or (times and len(codes) != len(times)):
        raise InputError(f"{command.text[:80]!r} does not have one exit code for each time")
    if failures := sum(code != 0 for code in codes):
        text = f"{failures} of {len(codes)} runs failed and are left out"
        reading.note(name, text, side, "failed" if failures == len(codes) else "doubt")
    elif not times:
        reading.add_summary(name, "time", side, as_number(result.get("median", result.get("mean")), "median"))
    for value, code in zip(times, codes, strict=False):
        if code == 0:
            reading.add_sample(SampleKey(name, "time", side, process), value)
    if not failures:  # these are one figure for all runs, failed ones included
        for key in ("user", "system"):
            if result.get(key) is not None:
                reading.add_summary(
                    name, reading.metric(f"{key} time", "s"), side, as_number(result[key], key)
                )
        if command.memory:
            reading.add_summary(name, reading.metric("memory", "B"), side, command.memory)


READER = Reader(
    "hyperfine-json",
    "hyperfine's JSON",
    read,
    example='{"results": [{"command": "old", "times": [0.31, 0.30]},\n'
    '             {"command": "new", "times": [0.21, 0.20]}]}',
    whole_file=True,
)
