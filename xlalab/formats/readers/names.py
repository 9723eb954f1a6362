"""What a name tells: a benchmark's family and parameters, and which way a metric is better."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from xlalab import units
from xlalab.results.records import Benchmark, Metric, Value

_NUMBER = r"\d{1,18}(?:\.\d{1,18})?(?:[eE][+-]?\d{1,2})?"
_SIZE = re.compile(rf"(-?{_NUMBER})(?:([kKMGT])i?)?B?")
_TRAILING_SIZE = re.compile(r"(?<![\d.])\d{1,18}(?:[kKMG]i?)?B?$")
_NAMED = re.compile(r"([A-Za-z_][\w.-]*+)[:=](?!:)(.+)")
_OPENING = re.compile(r"[<\[(]")
_PROCS = re.compile(r"(?<=[^/:=_-])-(\d{1,4})$")
# These say how Google Benchmark ran a case, not what the case is.
_SETTING = re.compile(r"(?:process|real|manual)_time|(?:min_time|min_warmup_time|iterations|repeats):.*")


@dataclass(slots=True)
class _Parts:
    words: list[str] = field(default_factory=list)
    params: dict[str, Value] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)


def benchmarks_named(names: Iterable[str], *, go: bool = False) -> list[Benchmark]:
    """Reads all names together, since the meaning of a part of one depends on the others.

    With `go`, a name may end in `-N`, the number of processors.
    """
    names = list(dict.fromkeys(names))
    procs = _processor_counts(names) if go else {}
    parsed = {name: _parse(name[: name.rindex("-")] if name in procs else name) for name in names}
    _take_trailing_numbers(parsed.values())
    if len({procs.get(name, 1) for name in names}) > 1:
        for name, parts in parsed.items():
            parts.params["procs"] = procs.get(name, 1)
    _keep_settings_that_tell_apart(parsed.values())
    return [Benchmark(name, "/".join(parts.words), parts.params) for name, parts in parsed.items()]


def parameter(text: str) -> Value:
    """A number where the text is one. Sizes are powers of 1024, as Google's tables shorten them."""
    match = _SIZE.fullmatch(text)
    if not match:
        return text
    digits, prefix = match.groups()
    number = int(digits) if digits.lstrip("-").isdigit() else float(digits)
    return number * 1024 ** units.power_of(prefix) if prefix else number


def unnamed_parameters(values: Sequence[Value]) -> dict[str, Value]:
    """One value is called `arg`, and several are `arg1`, `arg2` and so on."""
    if len(values) == 1:
        return {"arg": values[0]}
    return {f"arg{position}": value for position, value in enumerate(values, 1)}


def told_apart(labels: Sequence[str]) -> list[str]:
    """Adds its position to each label that is empty or comes twice."""
    uses = Counter(labels)
    return [label if uses[label] == 1 and label else f"{label} ({i})" for i, label in enumerate(labels, 1)]


def _processor_counts(names: list[str]) -> dict[str, int]:
    """`-8` counts processors when names share it. In `sha-256` beside `md5` it is part of the name."""
    suffixes = {
        name: int(match[1]) for name in names if not name.startswith("BM_") and (match := _PROCS.search(name))
    }
    uses = Counter(suffixes.values())
    return {
        name: count
        for name, count in suffixes.items()
        if uses[count] == len(names) > 1 or (count < 128 and (uses[count] > 1 or len(names) == 1))
    }


def _parse(name: str) -> _Parts:
    first, *segments = _split(name, "/")
    parts = _Parts([first])
    positional: list[Value] = []
    for segment in segments:
        if _SETTING.fullmatch(segment):
            parts.settings.append(segment)
        elif not isinstance(value := parameter(segment), str):
            positional.append(value)
        elif any(named := [_NAMED.fullmatch(item) for item in _split(segment, ",")]):
            parts.params |= {match[1]: parameter(match[2]) for match in named if match}
            parts.words += [item for item in _split(segment, ",") if not _NAMED.fullmatch(item)]
        else:
            parts.words.append(segment)
    parts.params = unnamed_parameters(positional) | parts.params
    return parts


def _split(text: str, separator: str) -> list[str]:
    """Split, but not inside brackets: a template's arguments may hold slashes and commas."""
    if not _OPENING.search(text):
        return text.split(separator)
    pieces: list[list[str]] = []
    depth = 0
    for piece in text.split(separator):
        if depth <= 0:
            pieces.append([])
            depth = 0
        pieces[-1].append(piece)
        depth += sum(map(piece.count, "<[(")) - sum(map(piece.count, ">])"))
    return [separator.join(group) for group in pieces]


def _take_trailing_numbers(all_parts: Iterable[_Parts]) -> None:
    """`ArgX1`, `ArgX4` and `ArgX8` are one family. A lone `Sha256` stays as it is."""
    siblings = defaultdict(list)
    for parts in all_parts:
        last = parts.words[-1]
        match = None if parts.params else _TRAILING_SIZE.search(last)
        if match and (stem := last[: match.start()].rstrip("_-")):
            siblings[(*parts.words[:-1], stem)].append((parts, parameter(match[0])))
    for words, group in siblings.items():
        if len({number for _, number in group}) > 1:
            for parts, number in group:
                parts.words = list(words)
                parts.params = {"n": number}


def _keep_settings_that_tell_apart(all_parts: Iterable[_Parts]) -> None:
    """`X/64` and `X/64/real_time` in one file are two curves, not two points in one place."""
    families = defaultdict(list)
    for parts in all_parts:
        families[tuple(parts.words)].append(parts)
    for family in families.values():
        has_settings = any(parts.settings for parts in family)
        if has_settings and len({tuple(parts.params.items()) for parts in family}) < len(family):
            for parts in family:
                parts.words += parts.settings


# Few files say which way a metric is better, so it is told from the name and the unit, or left open

_RATE = re.compile(r"(?:/s|/sec|_per_second|_per_sec|^speed|^ops|^rate|flops|throughput|bandwidth)$")
_TIMES = {"time", "s", "sec", "secs", "seconds", "ms", "us", "ns", "latency", "duration", "cycle", "cycles"}
_MISHAPS = {"miss", "misses", "faults", "stalls", "errors", "alloc", "allocs", "allocations"}
_COSTS = {*_TIMES, *_MISHAPS, "b", "bytes", "mem", "memory", "heap", "rss", "instructions"}


def metric_named(name: str, unit: str, higher_is_better: bool | None = None) -> Metric:
    """`higher_is_better` is what the file says, if anything."""
    if higher_is_better is None:
        guesses = {_guess(name), _guess(unit)} - {None}
        is_mishap_rate = True in guesses and not _MISHAPS.isdisjoint(_words(name))
        higher_is_better = True in guesses if guesses and not is_mishap_rate else None
    return Metric(name, unit, bool(higher_is_better), direction_known=higher_is_better is not None)


def _guess(text: str) -> bool | None:
    if _RATE.search(text.lower()):
        return True
    counted, *per = re.split(r"/|_per_", text, maxsplit=1)
    # Cycles per byte are a cost; bytes per cycle are not.
    is_cost = not _COSTS.isdisjoint(_words(counted)) and _TIMES.isdisjoint(_words("".join(per)))
    return False if is_cost else None


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", text)]
