import math

import pytest

from xlalab.results.curves import find_curves
from xlalab.results.facets import facets
from xlalab.results.records import Benchmark


def cases(*points):
    return [Benchmark(f"{d}/{f}", "f", {"depth": d, "fan": f}) for d, f in points]


def test_a_grid_gives_a_curve_for_each_value_of_the_other_parameters():
    points = [(d, t) for d in (2, 4, 8) for t in (1, 2, 3, 4)]
    grid = [Benchmark(f"{d}/{t}", "f", {"side": d, "threads": t, "op": "add"}, d * d) for d, t in points]
    curves = find_curves(grid, of_growth=True)
    assert [curve.label for curve in curves] == [f"f (threads={t})" for t in (1, 2, 3, 4)]
    assert curves[0].sizes == {"2/1": 4, "4/1": 16, "8/1": 64}
    for found in find_curves(grid), find_curves(grid, "threads", of_growth=True):
        assert found[0].sizes == {"2/1": 1, "2/2": 2, "2/3": 3, "2/4": 4}


def test_scattered_cases_are_joined_only_by_their_element_count():
    trees = [Benchmark(f"{d}/{f}", "f", {"depth": d, "fan": f}, f**d) for d, f in [(2, 8), (4, 8), (1, 1000)]]
    assert [list(curve.sizes.values()) for curve in find_curves(trees, of_growth=True)] == [[64, 1000, 4096]]
    assert find_curves(trees) == []


def test_values_that_are_no_sizes_are_left_out():
    odd = [Benchmark(str(n), "f", {"n": n}) for n in (0, -1, math.nan, True, "x", 2, 4)]
    assert [curve.sizes for curve in find_curves(odd, of_growth=True)] == [{"2": 2, "4": 4}]
    assert [list(curve.sizes) for curve in find_curves(odd)] == [["-1", "0", "2", "4"]]


@pytest.mark.parametrize(
    ("benchmarks", "expected"),
    [
        (cases((1, 2), (2, 2), (1, 3), (2, 3)), [["1/2", "2/2"], ["1/3", "2/3"]]),
        (cases((1, 2), (2, 2), (3, 2), (4, 5), (5, 6), (6, 7)), [["1/2", "2/2", "3/2"]]),
        (cases((1, 2), (2, 2), (3, 9)), []),
        (cases((1, 2), (2, 2), ("max", 2)), [["1/2", "2/2"]]),
        ([*cases((1, 2), (2, 2)), Benchmark("twin", "f", {"depth": 1, "fan": 2})], []),
    ],
)
def test_charts_and_cost_models_see_the_same_curves(benchmarks, expected):
    assert [[case.name for case in facet.in_order()] for facet in facets(benchmarks) if facet.x] == expected
    assert [list(curve.sizes) for curve in find_curves(benchmarks, of_growth=True)] == expected
