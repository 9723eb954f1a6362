"""Ordinary pairs of functions, of the kinds that people compare. None was chosen for being easy to time.

None of them sleeps or waits for a file.
"""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange

from xlalab.measure.doctor_kernels import (
    axpy_expression,
    axpy_loop,
    one_histogram,
    transpose_by_columns,
    transpose_by_rows,
    two_histograms,
)


class Pair(NamedTuple):
    variants: Mapping[str, Callable[..., Any]]
    setup: Callable[..., tuple[Any, ...]]
    sizes: tuple[int, ...]
    # "JAX" is jitted before it is timed, and each side of "revisions" becomes a revision of one function.
    kind: str = "Python"
    uneven: bool = False  # whether some calls cost far more than others
    # Whether its cost depends on the size of the heap, or on what the process has freed before.
    alone: bool = False


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape)


@njit
def sum_with_branch(values: Any) -> float:
    total = 0.0
    for value in values:
        if value > 0.5:
            total += np.sqrt(value)
    return total


@njit
def sum_with_mask(values: Any) -> float:
    total = 0.0
    for value in values:
        total += np.sqrt(value) * (value > 0.5)
    return total


@njit
def norms_with_temporaries(points: Any) -> float:
    total = 0.0
    for point in points:
        total += np.sqrt((point * point).sum())
    return total


@njit
def norms_in_a_list(points: Any) -> float:
    return sum([np.sqrt(x * x + y * y + z * z) for x, y, z in points])


def sines(values: Any, out: Any) -> None:
    for i in prange(len(values)):
        out[i] = np.sin(values[i])


def polynomial_by_powers(x: Any) -> Any:
    return 3 * x**2 + 2 * x + 1


def polynomial_by_horner(x: Any) -> Any:
    return (3 * x + 2) * x + 1


def count_by_unique(keys: Any) -> Any:
    return np.unique(keys, return_counts=True)[1]


def count_by_bins(keys: Any) -> Any:
    counts = np.bincount(keys)
    return counts[counts > 0]


def squares_by_append(values: list[int]) -> list[int]:
    squares = []
    for value in values:
        squares.append(value * value)
    return squares


def squares_by_comprehension(values: list[int]) -> list[int]:
    return [value * value for value in values]


def words_by_get(words: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def words_by_counter(words: list[str]) -> dict[str, int]:
    return dict(Counter(words))


def add_up(count: int) -> int:
    total = 0
    for i in range(count):
        total += i
    return total * 0


def pausing(every: int, cost: float) -> Callable[[int], int]:
    """Half the work of `add_up`, and now and then a pause that adds `cost` times that work to the mean."""
    calls = itertools.count(1)

    def add_up_and_flush(count: int) -> int:
        if next(calls) % every == 0:
            add_up(int(count * every * cost))
        return add_up(count // 2)

    return add_up_and_flush


def count_strings(n: int) -> int:
    return len([str(i) + "a" for i in range(n)])


def count_lists(n: int) -> int:
    return len([[i] for i in range(n)])


def plain_records(n: int) -> int:
    return len([{"id": i, "self": None} for i in range(n)])


def records_in_cycles(n: int) -> int:
    records = [{"id": i, "self": None} for i in range(n)]
    for record in records:
        record["self"] = record
    return len(records)


def sort_always(values: Any) -> Any:
    return np.sort(values)


def sort_unless_sorted(values: Any) -> Any:
    return values.copy() if (values[:-1] <= values[1:]).all() else np.sort(values, kind="stable")


def mostly_sorted(n: int, rng: Any) -> tuple[Any]:
    values = rng.random(n)
    return (values if rng.random() < 0.12 else np.sort(values),)


def join_by_adding(words: list[str]) -> str:
    text = ""
    for word in words:
        text += word
    return text


def first_two(values: Any) -> float:
    return values[0] + values[1]


def total_by_loop(values: Any) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@njit
def roots(count: int) -> float:
    x = 2.0
    for _ in range(count):
        x = np.sqrt(x + 1.0)
    return x


def frame(n: int) -> tuple[Any]:
    import pandas as pd

    return (pd.DataFrame({"k": _keys(n), "v": _random(n)}),)


def layer(a: Any) -> Any:
    return a.__array_namespace__().tanh(a @ a)


def rows_by_divmod(x: Any) -> int:
    for _ in range(4):
        np.stack(np.divmod(np.arange(x.size) * 2, 300)).max()
    return int(x.size / np.prod([300]))


def rows_by_size(x: Any) -> int:
    return int(x.size / np.prod([300]))


def _pair(old: Any, new: Any, setup: Callable[..., Any], *sizes: int, **details: Any) -> Pair:
    return Pair({"old": old, "new": new}, setup, sizes, **details)


def _kind(kind: str, pairs: Mapping[str, Pair]) -> dict[str, Pair]:
    return {name: pair._replace(kind=kind) for name, pair in pairs.items()}


def _keys(n: int) -> np.ndarray:
    return (256 * _random(n)).astype(np.int64)


def _count(n: int) -> tuple[int]:
    return (n,)


def _floats(n: int) -> tuple[np.ndarray]:
    return (_random(n),)


def _words(n: int) -> tuple[list[str]]:
    return ([f"w{k}" for k in _keys(n)],)


def _planted(function: Any, percent: int, wrap: Any = lambda f: f) -> tuple[Any, Any]:
    """Two functions of the same code, of which the second does so much more work."""

    def doing(share: int) -> Any:
        return wrap(lambda n: function(n * share // 100) > -1)

    return doing(100), doing(100 + percent)


def _sines(n: int) -> float:
    return np.sin(np.full(n, 0.5))[0]


CURVES = {
    **_kind(
        "numba",
        {
            "histogram": _pair(
                one_histogram, two_histograms, lambda n: (_keys(n).astype(np.uint8),), 1000, 100_000
            ),
            "axpy": _pair(axpy_expression, axpy_loop, lambda n: (_random(n), _random(n)), 1000, 100_000),
            "branch": _pair(sum_with_branch, sum_with_mask, _floats, 1000, 100_000),
            "transpose": _pair(transpose_by_rows, transpose_by_columns, lambda n: (_random(n, n),), 60, 256),
            "allocating": _pair(
                norms_with_temporaries, norms_in_a_list, lambda n: (_random(n, 3),), 100, 10_000
            ),
        },
    ),
    "threads": _pair(
        *(njit(sines), njit(sines, parallel=True), lambda n: (_random(n), np.empty(n)), 1000, 100_000),
        kind="threads",
    ),
    "numpy polynomial": _pair(polynomial_by_powers, polynomial_by_horner, _floats, 1000, 100_000, alone=True),
    "numpy counts": _pair(count_by_unique, count_by_bins, lambda n: (_keys(n),), 1000, 100_000, alone=True),
    "Python list": _pair(squares_by_append, squares_by_comprehension, lambda n: ([*range(n)],), 100, 10_000),
    "Python dict": _pair(words_by_get, words_by_counter, _words, 100, 10_000),
}

_UNEVEN = {
    "pause in 10": _pair(add_up, pausing(10, 1.0), _count, 1000),
    "pause in 100": _pair(add_up, pausing(100, 1.0), _count, 1000),
    "pause in 1000": _pair(add_up, pausing(1000, 2.5), _count, 1000),
    "collector, lists": _pair(count_strings, count_lists, _count, 100_000, alone=True),
    "collector, cycles": _pair(plain_records, records_in_cycles, _count, 100),
    "rare input, Python": _pair(
        lambda n, hard: add_up(n),
        lambda n, hard: add_up(30 * n if hard else n // 2),
        lambda n, rng: (n, rng.random() < 0.12),
        1000,
    ),
    "rare input, numpy": _pair(sort_always, sort_unless_sorted, mostly_sorted, 2000),
}

PAIRS = {
    **CURVES,
    **{name: pair._replace(uneven=True) for name, pair in _UNEVEN.items()},
    "Python join": _pair(join_by_adding, lambda words: "".join(words), _words, 1000),
    "Python tiny": _pair(lambda n: n**2, lambda n: n * n, _count, 12),
    "Python parse": _pair(
        lambda text: [int(digits) for digits in re.findall(r"\d+", text)],
        lambda text: json.loads(text),
        lambda n: (str([*range(n)]),),
        1000,
    ),
    "numpy tiny": _pair(lambda x: np.sum(x * x), lambda x: x.dot(x), _floats, 8),
    "numpy large": _pair(polynomial_by_powers, polynomial_by_horner, _floats, 2_000_000, alone=True),
    "pandas group": _pair(lambda d: d.groupby("k").v.sum(), lambda d: d.v.groupby(d.k).sum(), frame, 10_000),
    "pandas apply": _pair(lambda d: d.v.apply(lambda v: v * 2), lambda d: d.v * 2, frame, 10_000),
    "pandas query": _pair(lambda d: d.query("v > 0.5"), lambda d: d[d.v > 0.5], frame, 10_000),
    "Python to numba, tiny": _pair(first_two, njit(first_two), _floats, 8),
    "numpy to numba": _pair(lambda x: x.sum(), njit(total_by_loop), _floats, 100),
    **_kind(
        "JAX",
        {
            "JAX cumsum": _pair(lambda x: x.cumsum()[-1], lambda x: x.sum(), _floats, 1000),
            "JAX polynomial": _pair(polynomial_by_powers, polynomial_by_horner, _floats, 100_000),
            "JAX layer": _pair(
                lambda a: layer(a).sum(), lambda a: layer(a).sum(0).sum(), lambda n: (_random(n, n),), 128
            ),
        },
    ),
    # These set-ups run in each revision, which should not have to import this module.
    **_kind(
        "revisions",
        {
            "revisions, numpy": _pair(rows_by_divmod, rows_by_size, lambda n: (np.ones(n),), 600),
            "revisions, Python": _pair(
                squares_by_append, squares_by_comprehension, lambda n: ([*range(n)],), 1000
            ),
            "revisions, identical": _pair(add_up, add_up, lambda n: (n,), 1000),
        },
    ),
    "revisions, collector": _pair(
        count_strings, count_lists, lambda n: (n,), 100_000, kind="revisions", uneven=True, alone=True
    ),
    "Python, identical": _pair(*_planted(add_up, 0), _count, 1000),
    "numpy, identical": _pair(*_planted(_sines, 0), _count, 10_000),
    "numba, identical": _pair(*_planted(roots, 0, njit), _count, 1000, kind="numba"),
    "collector, identical": _pair(*_planted(count_lists, 0), _count, 10_000, uneven=True),
    "Python, +5%": _pair(*_planted(add_up, 5), _count, 1000),
    "numpy, +5%": _pair(*_planted(_sines, 5), _count, 10_000),
    "numba, +5%": _pair(*_planted(roots, 5, njit), _count, 1000, kind="numba"),
}
