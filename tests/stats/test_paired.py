import math

import numpy as np
import pytest
from scipy import stats

from xlalab.stats import paired
from xlalab.stats.estimate import Estimate, verdict


def test_the_interval_and_p_are_those_of_a_t_test():
    values = np.random.default_rng(0).normal(0.01, 0.02, 9)
    estimate, test = paired.across(values), stats.ttest_1samp(values, 0)
    assert estimate.interval() == pytest.approx(np.exp(test.confidence_interval()))
    assert estimate.p == pytest.approx(test.pvalue)


def test_one_unit_has_no_interval():
    assert paired.across([0.3]) is None


@pytest.mark.parametrize("n", [6, 8, 16])
@pytest.mark.parametrize("trim", [0.0, 0.2])
@pytest.mark.parametrize("noise", ["normal", "heavy tails", "two modes"])
def test_intervals_cover_the_truth(n, trim, noise):
    rng = np.random.default_rng(1)
    shape = (1000, n)
    errors = {
        "normal": rng.normal(size=shape),
        "heavy tails": rng.standard_t(2, shape),
        "two modes": rng.binomial(1, 0.3, shape) - rng.binomial(1, 0.3, shape) + rng.normal(0, 0.2, shape),
    }[noise]
    intervals = [paired.across(math.log(1.05) + 0.02 * row, trim).interval() for row in errors]
    assert np.mean([low <= 1.05 <= high for low, high in intervals]) > 0.92


def test_trimming_ignores_one_interrupted_pair():
    pairs = [0.100, 0.101, 0.099, 0.102, 0.098, 1.5]
    assert paired.across(pairs, 0.2).interval() == pytest.approx((1.105, 1.105), abs=0.005)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.90, 0.979, "better"),
        (0.90, 0.981, "inconclusive"),
        (0.981, 1.019, "same"),
        (0.97, 1.03, "inconclusive"),
        (1.019, 1.2, "inconclusive"),
        (1.021, 1.2, "worse"),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, expected):
    assert verdict(low, high, 2) == expected


def test_higher_is_better_for_rates():
    assert verdict(1.1, 1.2, 2, higher_is_better=True) == "better"


def test_the_advised_effort_and_margin_do_settle_it():
    estimate = Estimate(0.03, 0.01, 15)
    assert verdict(*estimate.interval(), 2) == "inconclusive"
    effort = paired.effort_to_settle(estimate, 2)
    assert verdict(*Estimate(0.03, 0.01 / math.sqrt(effort * 1.01), 15).interval(), 2) == "worse"
    assert verdict(*Estimate(0.03, 0.01 / math.sqrt(effort * 0.99), 15).interval(), 2) == "inconclusive"
    assert verdict(*estimate.interval(), paired.margin_for_same(estimate) + 1e-9) == "same"


@pytest.mark.parametrize("degrees", [2, 30])
def test_a_bound_is_as_wide_with_few_units_as_with_many(degrees):
    assert paired.with_bound(Estimate(0.1, 0.0, degrees), 0.02).half_width() == pytest.approx(0.02)
