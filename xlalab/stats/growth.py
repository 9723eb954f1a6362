"""How a cost grows with size: a fixed cost plus growth terms, fitted on relative error."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # It loads its submodules on first use, and a timing process uses none.
from numpy.typing import ArrayLike, NDArray

from xlalab.stats.estimate import CONFIDENCE

Floats = NDArray[np.float64]

FIXED = "fixed"
TERMS: dict[str, Callable[[Floats], Floats]] = {
    FIXED: np.ones_like,
    "log n": np.log2,
    "n": lambda n: n,
    "n log n": lambda n: n * np.log2(n),
    "n²": np.square,
}
LAWS = {
    "constant": (FIXED,),
    "log n": (FIXED, "log n"),
    "n": (FIXED, "n"),
    "n log n": (FIXED, "n log n"),
    "n²": (FIXED, "n²"),
    "n + n²": (FIXED, "n", "n²"),
}

SIZES_TO_FIT = 3
SIZES_TO_NAME = 5
MAX_SCATTER = 0.15  # a law that misses the points by more than this describes nothing
_NOISE_FLOOR = 0.01  # a few points may fit by luck more closely than any timing can be trusted
_REJECTION = 0.99  # stricter than the intervals, since the true law faces five rivals


@dataclass(frozen=True, eq=False)
class Fit:
    law: str
    coefficients: dict[str, float]  # of each term; none is negative
    covariance: Floats
    residuals: Floats  # relative to the values

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.residuals) - len(self.coefficients)

    @property
    def misfit(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def scatter(self) -> float:
        """The typical relative distance of a point from the curve."""
        return math.sqrt(self.misfit / self.degrees_of_freedom)

    def interval(self, term: str) -> tuple[float, float]:
        index = list(self.coefficients).index(term)
        half = self._t * math.sqrt(self.covariance[index, index])
        return max(self.coefficients[term] - half, 0.0), self.coefficients[term] + half

    def predict(self, sizes: ArrayLike) -> Floats:
        return _design(self.law, sizes) @ np.array(list(self.coefficients.values()))

    def half_width(self, sizes: ArrayLike) -> Floats:
        """The half-width of the curve's interval at these sizes."""
        design = _design(self.law, sizes)
        return self._t * np.sqrt(np.maximum(((design @ self.covariance) * design).sum(axis=-1), 0))

    @property
    def _t(self) -> float:
        return float(scipy.special.stdtrit(self.degrees_of_freedom, (1 + CONFIDENCE) / 2))


@dataclass(frozen=True)
class Growth:
    """`law` is None when the data cannot choose. `fit` then only describes the points."""

    law: str | None
    fit: Fit
    candidates: tuple[str, ...]  # the laws that the data do not rule out


def fit_law(law: str, sizes: ArrayLike, values: ArrayLike) -> Fit:
    """Needs sizes of at least 1, positive values, and more sizes than the law has terms."""
    relative = _design(law, sizes) / np.asarray(values, float)[:, None]
    scale = np.linalg.norm(relative, axis=0)  # n² and 1 can lie twenty decades apart
    scaled = relative / scale
    solution, _ = scipy.optimize.nnls(scaled, np.ones(len(scaled)))
    residuals = scaled @ solution - 1
    variance = residuals @ residuals / (len(scaled) - len(scale))
    inverse = np.linalg.pinv(scaled) / scale[:, None]
    coefficients = dict(zip(LAWS[law], (solution / scale).tolist(), strict=True))
    return Fit(law, coefficients, variance * inverse @ inverse.T, residuals)


def fit_growth(sizes: Sequence[float], values: Sequence[float]) -> Growth:
    """Name the law if the data rule out every other. With few sizes, prefer a straight line."""
    fits = [fit_law(law, sizes, values) for law, terms in LAWS.items() if len(terms) < len(sizes)]
    closest = min(fits, key=lambda fit: fit.scatter)
    if len(sizes) < SIZES_TO_NAME:
        line = next(fit for fit in fits if fit.law == "n")
        return Growth(None, line if line.scatter <= MAX_SCATTER else closest, tuple(LAWS))
    if closest.scatter > MAX_SCATTER:
        return Growth(None, closest, ())
    variance = max(closest.scatter, _NOISE_FLOOR) ** 2
    allowance = variance * float(scipy.special.fdtri(1, closest.degrees_of_freedom, _REJECTION))
    standing = [fit for fit in fits if fit.misfit - closest.misfit <= allowance]
    # Drop any law that only adds a term to another law that fits.
    simplest = [fit for fit in standing if not any(_extends(fit, other) for other in standing)]
    simplest.sort(key=lambda fit: fit.scatter)
    candidates = tuple(fit.law for fit in simplest)
    if len(simplest) > 1:
        return Growth(None, simplest[0], candidates)
    if simplest[0].scatter > MAX_SCATTER:  # the simple law fits too badly, and the fuller one is not proven
        return Growth(None, closest, (*candidates, closest.law))
    terms = simplest[0].coefficients
    if simplest[0].law == "n + n²" and terms["n²"] * max(sizes) < terms["n"]:
        # A cache or a busy machine can also cause less than a doubling over the linear cost.
        return Growth(None, simplest[0], ("n", *candidates))
    return Growth(simplest[0].law, simplest[0], candidates)


def size_where(sizes: ArrayLike, values: ArrayLike, level: float) -> float | None:
    """The first size at which positive values pass a level, interpolated on log-log axes."""
    x, y = np.log(np.asarray(sizes, float)), np.log(np.asarray(values, float) / level)
    passes = np.flatnonzero((y[:-1] * y[1:] <= 0) & (y[:-1] != y[1:]))
    if not len(passes):
        return None
    i = passes[0]
    return math.exp(x[i] + (x[i + 1] - x[i]) * y[i] / (y[i] - y[i + 1]))


def steady_run(values: Sequence[float], spread: float) -> range:
    """The longest run of positive values whose largest is at most `spread` times its smallest."""
    longest = range(0)
    for start, value in enumerate(values):
        low = high = value
        stop = start
        while stop < len(values) and values[stop] > 0:
            low, high = min(low, values[stop]), max(high, values[stop])
            if high > spread * low:
                break
            stop += 1
        longest = max(longest, range(start, stop), key=len)
        if stop == len(values):
            break
    return longest


def rises(values: Sequence[float], each: float, in_all: float) -> list[tuple[int, int]]:
    """The first and last index of each run that grows by `each` at every step, and by `in_all` as a whole."""
    found = []
    for rising, run in itertools.groupby(range(len(values) - 1), lambda i: values[i + 1] > each * values[i]):
        starts = list(run)
        stop = starts[-1] + 1
        if rising and (whole := values[stop] / values[starts[0]]) > in_all:
            # Leave out a gentle slope at the foot of the rise.
            found.append((max(i for i in starts if values[stop] / values[i] >= whole**0.85), stop))
    return found


def _extends(fit: Fit, other: Fit) -> bool:
    return set(fit.coefficients) > set(other.coefficients)


def _design(law: str, sizes: ArrayLike) -> Floats:
    n = np.asarray(sizes, float)
    return np.stack([TERMS[term](n) for term in LAWS[law]], axis=-1)
