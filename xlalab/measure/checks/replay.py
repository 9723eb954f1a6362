"""Whether a time holds only while one input is replayed, which lets the processor learn its branches.

Many different inputs are timed against as many copies of one, so that both use as much of the caches.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence, Sized
from statistics import median
from typing import Any

from xlalab.measure.checks import answers
from xlalab.measure.copies import clone
from xlalab.measure.schedule import rounds
from xlalab.measure.timers.calls import CallTimer
from xlalab.results.probes import CLEAR_FACTOR

_ELEMENTS = 2**17  # in all the inputs together: more branches than a processor remembers
_FEWEST_INPUTS, _MOST_INPUTS = 4, 1024
_MAKING_SECONDS, _SWEEP_SECONDS, _ROUNDS_SECONDS = 0.03, 1.5e-3, 0.02
_FIRST_ROUNDS, _MOST_ROUNDS = 3, 15


def varied_inputs(first: Any, set_up: Callable[[], Any], call_seconds: float) -> tuple[list[Any], list[Any]]:
    """Different results of the set-up, and as many copies of the first. Empty if a probe is pointless."""
    wanted = min(_ELEMENTS // _elements(first), int(_SWEEP_SECONDS / call_seconds), _MOST_INPUTS)
    different: list[Any] = []
    copies: list[Any] = []
    deadline = time.perf_counter() + _MAKING_SECONDS
    while wanted >= _FEWEST_INPUTS and len(different) < wanted and time.perf_counter() < deadline:
        different.append(set_up())
        if len(different) == _FEWEST_INPUTS and all(answers.identical(first, each) for each in different):
            return [], []
        copies.append(clone(first))
    return (different, copies) if len(different) >= _FEWEST_INPUTS else ([], [])


def factors(timers: Mapping[str, tuple[CallTimer, CallTimer]]) -> dict[str, float]:
    """For each variant, its time on the different inputs over its time on the copies."""
    logs: dict[str, list[float]] = {name: [] for name in timers}
    iterations = {}
    for name, (different, copies) in timers.items():
        different(1)
        iterations[name] = min(rounds.iterations_for(copies(1)["time"]), copies.most_iterations)
    deadline = time.perf_counter() + _ROUNDS_SECONDS
    for done in range(1, _MOST_ROUNDS + 1):
        for name, pair in timers.items():
            seconds = {}
            for which in (0, 1) if done % 2 else (1, 0):
                pair[which](1)  # Otherwise the copies would pay for learning their input again.
                seconds[which] = pair[which](iterations[name])["time"]
            logs[name].append(math.log(seconds[0] / seconds[1]))
        found = {name: math.exp(median(own)) for name, own in logs.items()}
        # Stop early only if there is no effect. An apparent one gets all the rounds, in case it is noise.
        is_plain = max(1, *found.values()) / min(1, *found.values()) < math.sqrt(CLEAR_FACTOR)
        if done >= _FIRST_ROUNDS and is_plain and time.perf_counter() > deadline:
            break
    return found


def _elements(arguments: Any) -> int:
    """The number of elements in the largest argument."""
    parts: Sequence[Any] = arguments if isinstance(arguments, tuple) else [arguments]
    sizes = (
        getattr(part, "size", len(part) if isinstance(part, Sized) and not hasattr(part, "size") else 1)
        for part in parts
    )
    return max([1, *(size for size in sizes if isinstance(size, int))])
