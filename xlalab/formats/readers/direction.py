"""Which way a metric is better. Few files say, so it is told from the name and the unit, or left open."""

import re

from xlalab.results.records import Metric

_RATE = re.compile(r"(?:/s|/sec|_per_second|_per_sec|^speed|^ops|^rate|flops|throughput|bandwidth)$")
_TIMES = {"time", "s", "sec", "secs", "seconds", "ms", "us", "ns", "latency", "duration", "cycle", "cycles"}
_MISHAPS = {"miss", "misses", "faults", "stalls", "errors", "alloc", "allocs", "allocations"}
_COSTS = {*_TIMES, *_MISHAPS, "b", "bytes", "mem", "memory", "heap", "rss", "instructions"}


def metric(name: str, unit: str, higher_is_better: bool | None = None) -> Metric:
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
