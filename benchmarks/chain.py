"""A kernel whose time is known: a chain of dependent multiplications, for testing the instrument itself."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from xlalab import native
from xlalab.measure.experiment import Call, Case, Experiment


@native.kernel
def chain(state: Any, factor: float, trips: int) -> None:
    # A multiplication takes three or four cycles, so a trip takes about a nanosecond.
    # Each call goes on from the last, or the processor would overlap them. The state is a float because
    # processors forward a stored integer sometimes at no cost and sometimes not.
    x = state[0]
    for _ in range(trips):
        x *= factor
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
    return np.ones(1), trips


def _call(variant: str, shared: tuple[np.ndarray, Mapping[str, int]]) -> Call:
    state, trips = shared
    return Call(chain, (state, 1.0, trips[variant]))
