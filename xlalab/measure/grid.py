"""Grids of parameter values."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from xlalab.errors import InputError

MAX_CASES = 10_000

Grid = Mapping[str, Any]  # each parameter's values, or its one value


def as_values(name: str, given: Any) -> list[Any]:
    many = isinstance(given, Iterable) and not isinstance(given, str | bytes | type)
    values = list(itertools.islice(given, MAX_CASES + 1)) if many else [given]
    if not values:
        raise InputError(f"parameter {name!r} has no values")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def combinations(grid: Grid) -> list[dict[str, Any]]:
    axes = {name: as_values(name, given) for name, given in grid.items()}
    if math.prod(map(len, axes.values())) > MAX_CASES:
        raise InputError(f"the grid has more than {MAX_CASES:,} cases; give fewer values")
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]
