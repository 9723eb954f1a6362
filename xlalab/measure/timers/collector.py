"""A full collection walks the whole heap, so what a variant pays for it depends on the user's process."""

import contextlib
import gc
import itertools
import random
import time
from collections.abc import Iterator

from xlalab.measure.timers.interface import Timer
from xlalab.results.gc_pause import without_collection

_WATCHED_SECONDS = 0.005
# Python makes full collections rarer as the heap grows, so that a larger one costs a call no more.
_MOST_OBJECTS = 400_000


def _tracked() -> Iterator[list[object]]:
    """The collector's list of objects, made when it is read. Read it with C functions alone.

    It holds the tuples that other threads are still building, and those threads fail if they run
    while it is alive. Python switches threads only between bytecodes.
    """
    return itertools.starmap(gc.get_objects, [()])


def count_objects() -> int:
    return sum(map(len, _tracked()))


def is_kept_busy(timer: Timer, iterations: int) -> bool:
    """Whether so many of a variant's objects survive that full collections will follow."""
    gc.collect(1)
    before, deadline = gc.get_stats()[1]["collections"], time.process_time() + _WATCHED_SECONDS
    timer(iterations)
    while time.process_time() < deadline and gc.get_stats()[1]["collections"] == before:
        timer(iterations)
    return bool(gc.get_stats()[1]["collections"] > before)


@contextlib.contextmanager
def heap_of(objects: int) -> Iterator[None]:
    """Inside the block the collector sees that many objects, shaped like this process's own."""
    was_frozen = gc.get_freeze_count()
    with without_collection():
        gc.unfreeze()
        count = min(objects, _MOST_OBJECTS)
        step = max(count_objects() // max(count, 1), 1)
        own = itertools.islice(itertools.chain.from_iterable(_tracked()), 0, None, step)
        shapes = list(map(gc.get_referents, own))
        gc.freeze()
        stand_ins = list(map(list, random.Random(0).choices(shapes, k=count)))
        del shapes
    gc.collect()
    try:
        yield
    finally:
        del stand_ins
        if not was_frozen:
            gc.unfreeze()
