"""Where a copy of the code puts each of its functions."""

import random
from collections.abc import Hashable
from typing import NamedTuple

PAGE = 4096
# Compilers align a function to this, so an offset between two steps would be no real placement.
STEP = 16
LINE = 64
TURNS = LINE // STEP


class Draw(NamedTuple):
    """A seed that is one of a series, whose copies are spread evenly."""

    series: Hashable
    number: int


def offset(rng: random.Random, turn: int) -> int:
    """Over the turns of one generator, each function starts once at each step of a cache line.

    That place matters most, and can halve a short loop's time. Chance alone would deal it unevenly.
    """
    offsets = [rng.randrange(0, PAGE, LINE) + step for step in range(STEP, LINE + 1, STEP)]
    return rng.sample(offsets, TURNS)[turn]
