import itertools

import pytest

from tests.plots.simulated import benchmarks, simulated
from xlalab.results.refining import refinements, sizes_within


def rows(sizes, ratio):
    ratios = {"old": 1, "new": lambda case: ratio(case.params["n"])}
    return simulated(benchmarks("f", n=sorted(sizes)), ratios).comparisons


@pytest.mark.parametrize(
    "ratio",
    [lambda n: 0.9 if n < 700 else 1.1, lambda n: 0.3 if n < 700 else 0.6, lambda n: (n / 700) ** 0.5],
    ids=["crossover", "jump", "gradual crossover"],
)
def test_refining_pins_the_place_down_and_ends(ratio):
    sizes = {16, 256, 4096, 65536}
    for _ in range(12):
        sizes |= {size for _, _, size in refinements(rows(sizes, ratio))}
    assert refinements(rows(sizes, ratio)) == []
    low, high = next((a, b) for a, b in itertools.pairwise(sorted(sizes)) if a < 700 <= b)
    assert high / low <= 1.1


def test_a_steady_gain_and_a_tie_need_no_refining():
    assert refinements(rows([16, 256, 4096], lambda n: 0.8)) == []
    assert refinements(rows([16, 256, 4096], lambda n: 1.001 if n == 256 else 0.999)) == []


def test_more_sizes_are_new_whole_numbers_within_the_range_and_the_curve():
    found = rows([1, 2, 32], lambda n: 0.8)
    assert [size for _, _, size in sizes_within(found, "n", 0.1, 1000)] == [4, 8, 16]
    assert sizes_within(found, "n", 1, 2) == []


def test_a_steep_but_smooth_slope_is_no_jump():
    assert refinements(rows([16, 256, 4096], lambda n: n**0.5)) == []
