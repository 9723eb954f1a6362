import math

import numpy as np
import pytest

from xlalab.measure.checks import rounding
from xlalab.measure.checks.answers import Tolerance, difference


def agree(first, second, x):
    variants = [lambda factor, f=f: f(rounding.scaled(x, factor)) for f in (first, second)]
    tolerances = rounding.wider_tolerances(Tolerance.for_arguments(None, [x]), (x,), variants)
    return any(difference(first(x), second(x), tolerance) is None for tolerance in tolerances)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [10, 3000])
def test_two_roundings_of_a_true_zero_agree(dtype, n):
    for seed in range(50):
        x = np.random.default_rng(seed).random(n, dtype)
        assert agree(lambda x: (x - x.mean()).sum(), lambda x: np.cumsum(x - x.mean())[-1], x)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_true_zero_is_recognised_in_a_frame_of_several_types(library):
    columns = {"id": np.arange(500), "v": np.random.default_rng(0).random(500)}
    frame = pytest.importorskip(library).DataFrame(columns)
    assert agree(lambda f: (f["v"] - f["v"].mean()).sum(), lambda f: sum(f["v"] - f["v"].mean()), frame)


def test_a_small_answer_is_not_taken_for_rounding_error():
    x = np.random.default_rng(0).random(3000)
    assert not agree(lambda x: 1e-15 * x.mean(), lambda x: 2e-15 * x.mean(), x)
    assert not agree(lambda x: 1e-15 * x.mean(), lambda x: 0.0, x)
    assert not agree(lambda x: math.fsum(x - x.mean()), lambda x: (x - x.mean())[1:].sum(), x)


def test_large_elements_do_not_excuse_wrong_small_ones():
    x = np.random.default_rng(0).random(100_000, np.float32)
    assert not agree(lambda x: x**8, lambda x: np.where(x**8 < 1e-4, 0, x**8), x)
