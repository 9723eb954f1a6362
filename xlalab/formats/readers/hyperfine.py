"""hyperfine's JSON. Alone, a file's commands are its sides; beside other files, they are its benchmarks."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from xlalab.errors import InputError
from xlalab.formats.names import parameter
from xlalab.formats.readers.json_text import mapping, number, numbers, objects, string
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, Series
from xlalab.results.records import Benchmark

_Parameters = tuple[tuple[str, str], ...]


class _Command(NamedTuple):
    text: str
    parameters: _Parameters
    result: dict[str, Any]


def recognises(document: dict[str, Any]) -> bool:
    rows = document.get("results")
    return isinstance(rows, list) and any(isinstance(row, dict) and "command" in row for row in rows[:1])


def add(document: dict[str, Any], process: int, reading: Reading) -> None:
    scans: dict[_Parameters, list[_Command]] = defaultdict(list)  # the commands at each setting
    for result in objects(document, "results"):
        given = mapping(result, "parameters").items()
        parameters = tuple((string(key, "parameters"), string(value, "parameters")) for key, value in given)
        scans[parameters].append(_Command(string(result.get("command"), "command"), parameters, result))
    templates = _templates(list(scans.values()))
    one_side = reading.as_one_side = reading.as_one_side or Reading(names_are_commands=True)
    for parameters, commands in scans.items():
        # With a single command, a parameter that is a word (`-L branch main,fix`) is what is compared.
        words = tuple(
            pair for pair in parameters if len(templates) == 1 and isinstance(parameter(pair[1]), str)
        )
        sizes = tuple(pair for pair in parameters if pair not in words)
        family = " vs ".join(templates) if len(templates) <= 2 else "commands"
        for template, command in zip(templates, commands, strict=False):
            side = template if len(templates) > 1 else " ".join(value for _, value in words) or ONLY_SIDE
            _add(command, _benchmark(family, sizes), side, process, reading)
            _add(command, _benchmark(template, parameters), ONLY_SIDE, process, one_side)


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


def _benchmark(family: str, parameters: _Parameters) -> Benchmark:
    name = "/".join([family, *(f"{key}={value}" for key, value in parameters)])
    return Benchmark(name, family, {key: parameter(value) for key, value in parameters})


def _add(command: _Command, benchmark: Benchmark, side: str, process: int, reading: Reading) -> None:
    name, result = Name(benchmark.name), command.result
    reading.names[name] = benchmark
    times = numbers(result.get("times") or [], "times")
    codes = result.get("exit_codes") or [0] * len(times)
    if not isinstance(codes, list) or (times and len(codes) != len(times)):
        raise InputError(f"{command.text[:80]!r} has not one exit code for each time")
    if failures := sum(code != 0 for code in codes):
        text = f"{failures} of {len(codes)} runs failed and are left out"
        reading.note(name, text, side, "failed" if failures == len(codes) else "doubt")
    elif not times:
        reading.add_summary(name, "time", side, number(result.get("median", result.get("mean")), "median"))
    for value, code in zip(times, codes, strict=False):
        if code == 0:
            reading.add_sample(Series(name, "time", side, process), value)
