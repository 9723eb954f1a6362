"""Keeps the first touch of a page out of the timing.

A fork pays for each page that it first writes to, and reading a Python object writes its reference count.
One call pays for all of an input that it reads whole. A look-up in a large table pays a little at every call.
"""

import time
from collections.abc import Callable
from typing import Literal

from xlalab import system

Touching = Literal["none", "ended", "endless"]

_STRETCH_SECONDS, _MOST_SECONDS = 0.005, 1.0
_NEGLIGIBLE = 20e6  # bytes a second, whose faults take about 1% of the time


def touch_all(one_round: Callable[[], object]) -> Touching:
    """Run rounds until they touch hardly any new pages.

    Returns "none" if the first round touched them all, "ended" if later rounds did, and "endless" if the time
    ran out first.
    """
    one_round()
    system.touched_memory(), system.queued_seconds()  # The first readings touch pages of their own.
    touching: Touching = "none"
    before, deadline = system.touched_memory(), time.perf_counter() + _MOST_SECONDS
    while time.perf_counter() < deadline:
        queued, start = system.queued_seconds(), time.perf_counter()
        one_round()  # At least one, even if another process has had the CPU for the whole stretch.
        while (seconds := time.perf_counter() - start) < _STRETCH_SECONDS:
            one_round()
        # Time spent waiting for a CPU touches no pages, and must not look as if the touching had ended.
        seconds = max(seconds - (system.queued_seconds() - queued), _STRETCH_SECONDS / 10)
        if (after := system.touched_memory()) - before < _NEGLIGIBLE * seconds:
            return touching
        touching, before = "ended", after
    return "endless"
