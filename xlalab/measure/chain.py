"""A kernel whose time is known: a chain of dependent multiplications, for testing the instrument itself."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from xlalab import native
from xlalab.measure.experiment import Call, Case, Experiment

# A multiplication takes three cycles, so a trip takes about a nanosecond.
TRIPS = {"3 ns": 2, "20 ns": 18, "1 µs": 1000, "100 µs": 100_000}


@native.kernel
def chain(state: Any, trips: int) -> None:
    # Each call goes on from the last, or the processor would overlap them.
    x = state[0]
    for _ in range(trips):
        x = native.opaque(x * x)
    state[0] = x


def chain_experiment(name: str, cases: Mapping[str, Mapping[str, int]]) -> Experiment:
    """`cases` gives each case's trips, by variant."""
    variants = next(iter(cases.values()))
    return Experiment(
        name,
        [Case(case, trips) for case, trips in cases.items()],
        _setup,
        {variant: functools.partial(_call, variant) for variant in variants},
        check=False,
        writes_arguments=True,
    )


def _setup(**trips: int) -> tuple[np.ndarray, Mapping[str, int]]:
    return np.full(1, 3), trips


def _call(variant: str, shared: tuple[np.ndarray, Mapping[str, int]]) -> Call:
    state, trips = shared
    return Call(chain, (state, trips[variant]))
