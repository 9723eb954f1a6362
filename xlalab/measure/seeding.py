"""The random numbers that set-ups and variants draw."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

_sources: list[random.Random] = [random.SystemRandom()]
_given = 0


def seed_globals(seed: int) -> None:
    """Seed the global generators of Python, numpy and numba."""
    random.seed(seed)
    np.random.seed(seed)
    if sys.modules.get("numba"):
        from xlalab.jit import runtime

        runtime.seed(seed)


def seed_afresh() -> None:
    """Otherwise every fork, and every pass after a check, would draw the same "random" input."""
    seed_globals(random.SystemRandom().getrandbits(32))


def position() -> tuple[Any, ...]:
    """Changes whenever a number is drawn from a global generator, or a set-up is given a new one."""
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2], _given


def new_generator() -> np.random.Generator:
    """A new generator for a set-up that takes `rng`."""
    global _given
    _given += 1
    return np.random.default_rng(_sources[-1].getrandbits(128))


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside the block, a set-up draws the same numbers as in any other process with this seed."""
    seed_globals(seed)
    _sources.append(random.Random(seed))
    try:
        yield
    finally:
        _sources.pop()
