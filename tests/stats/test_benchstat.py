from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from xlalab.stats import benchstat

RANKS = {6: (1, 6), 7: (1, 7), 8: (1, 7), 9: (2, 8), 10: (2, 9), 11: (2, 9), 12: (3, 10), 15: (4, 12)}
RANKS |= {20: (6, 15), 25: (8, 18), 30: (10, 21), 31: (10, 22), 40: (14, 27), 50: (18, 32), 100: (40, 60)}
small_sides = st.lists(st.integers(0, 6), min_size=1, max_size=5)


def test_the_ranks_that_bound_the_median():
    assert {n: benchstat.median_ranks(n) for n in RANKS} == RANKS
    assert [benchstat.median_ranks(n) for n in range(1, 6)] == [None] * 5


@given(st.lists(st.floats(0, 1e6), min_size=1))
def test_median(values):
    assert benchstat.median(sorted(values)) == pytest.approx(np.median(values), abs=1e-6)


def u_of(old, new):
    return sum((a > b) + (a == b) / 2 for a in old for b in new)


@given(small_sides, small_sides)
def test_the_exact_p_counts_every_labelling(old, new):
    pool = old + new
    assume(len(set(pool)) > 2)
    u, most = u_of(old, new), len(old) * len(new)
    labellings = [
        u_of([pool[i] for i in chosen], [value for i, value in enumerate(pool) if i not in chosen])
        for chosen in combinations(range(len(pool)), len(old))
    ]
    expected = 1 if 2 * u == most else 2 * np.mean(np.array(labellings) <= min(u, most - u))
    assert benchstat.u_test(old, new) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n", "decimals", "method"), [(50, 12, "exact"), (51, 12, "asymptotic"), (26, 1, "asymptotic")]
)
def test_where_the_normal_form_takes_over(n, decimals, method):
    old, new = (np.random.default_rng(n).normal(size=(2, n)) + np.array([[0], [0.5]])).round(decimals)
    assert benchstat.u_test([*old], [*new]) == pytest.approx(
        stats.mannwhitneyu(old, new, method=method).pvalue
    )


@pytest.mark.parametrize(
    ("old", "new", "p", "swapped"),
    [([1, 1, 1, 1, 1, 1, 2, 3], [2, 3, 3], 0.085, 0.0), ([11] * 4, [10] * 5, 0.079, 0.016)],
)
def test_its_defects_with_ties_are_kept(old, new, p, swapped):
    assert (benchstat.u_test(old, new), benchstat.u_test(new, old)) == pytest.approx((p, swapped), abs=5e-4)


def test_equal_values_have_no_test_and_zero_has_no_geomean():
    assert benchstat.u_test([5, 5], [5]) is None
    assert benchstat.geomean([2, 0]) is None
    assert benchstat.geomean([2, 8]) == pytest.approx(4)
