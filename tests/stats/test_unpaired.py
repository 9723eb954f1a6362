import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from xlalab.stats import unpaired
from xlalab.stats.estimate import Estimate
from xlalab.stats.location import log_mean, mean


@pytest.mark.parametrize(("n1", "n2"), [(2, 2), (3, 4), (5, 5), (9, 14), (40, 99)])
def test_difference_is_yuens_test(n1, n2):
    random = np.random.default_rng(n1)
    base, other = random.standard_t(3, n1), 1 + 2 * random.standard_t(3, n2)
    ours = unpaired.difference(
        unpaired.locate(base.tolist(), unpaired.trimmed), unpaired.locate(other.tolist(), unpaired.trimmed)
    )
    theirs = stats.ttest_ind(other, base, equal_var=False, trim=0.2)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert np.log(ours.interval()) == pytest.approx(tuple(theirs.confidence_interval()))


def test_the_log_of_a_ratio_of_means_has_the_jackknifes_variance():
    new, old = np.random.default_rng(0).lognormal(0, 1, (2, 9))
    without_each = [np.log(np.delete(new, i).mean() / np.delete(old, i).mean()) for i in range(9)]
    ours = log_mean(np.log(new).tolist(), np.log(old).tolist())
    expected = np.log(new.mean() / old.mean()), 8 * np.var(without_each)
    assert (ours.centre, ours.variance) == pytest.approx(expected)


def test_a_single_value_borrows_the_scatter_of_the_other_side():
    several = [1.0, 2.0, 4.0]
    ours = unpaired.difference(unpaired.locate(several, mean), unpaired.locate([9.0], mean))
    assert ours.p == pytest.approx(stats.ttest_ind([9.0], several).pvalue)


def test_only_ties_carry_rounding():
    assert unpaired.rounding_variance([8.0, 9.0, 10.0], 1.0, True) == 0
    assert unpaired.rounding_variance([8.0, 8.0], 1.0, True) == pytest.approx(1 / 64 / 6)


@pytest.mark.parametrize(("value", "step"), [(1e-7, 1e-9), (1.23e-7, 1e-9), (1.234e-7, 1e-10), (math.pi, 0)])
def test_the_last_digit_is_read_off_the_values(value, step):
    assert unpaired.rounding_variance([value] * 3, 0.0, True) == pytest.approx((step / value) ** 2 / 6)


def test_a_lone_outlier_is_no_step_of_the_clock():
    assert unpaired.shared_step([100] * 9 + [150], [100] * 10) == 0
    assert unpaired.shared_step([3, 3, 3, 3, 4], [4, 4, 4, 4, 4]) == 1


@given(st.floats(-2, 2), st.floats(1e-4, 1), st.floats(1, 1e4))
def test_an_estimate_is_recovered_from_its_printed_figures(log_ratio, error, freedom):
    written = Estimate(log_ratio, error, freedom)
    read = unpaired.recover(written.ratio, *written.interval(), written.p)
    assert (read.ratio, *read.interval()) == pytest.approx((written.ratio, *written.interval()))
    assert read.p == pytest.approx(written.p, rel=1e-4, abs=1e-9)
