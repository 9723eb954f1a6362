import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlalab.stats.growth import LAWS, fit_growth, fit_law, size_where, steady_run

SIZES = 2.0 ** np.arange(1, 17)
MODELS = {
    "constant": ({"fixed": 40}, lambda n: 40 + 0 * n),
    "log n": ({"fixed": 20, "log n": 7}, lambda n: 20 + 7 * np.log2(n)),
    "n": ({"fixed": 100, "n": 3}, lambda n: 100 + 3 * n),
    "n log n": ({"fixed": 100, "n log n": 2}, lambda n: 100 + 2 * n * np.log2(n)),
    "n²": ({"fixed": 500, "n²": 0.5}, lambda n: 500 + 0.5 * n**2),
    "n + n²": ({"fixed": 70, "n": 90, "n²": 0.04}, lambda n: 70 + 90 * n + 0.04 * n**2),
}


def simulated(law, seed, sizes=SIZES, noise=0.03):
    return MODELS[law][1](sizes) * np.random.default_rng(seed).lognormal(0, noise, len(sizes))


@pytest.mark.parametrize("law", LAWS)
def test_exact_data_give_back_the_model_in_any_unit(law):
    growth = fit_growth(SIZES, simulated(law, 0, noise=0) * 1e-9)
    assert growth.law == law
    assert growth.fit.coefficients == pytest.approx(
        {t: c * 1e-9 for t, c in MODELS[law][0].items()}, abs=0, rel=1e-6
    )


@pytest.mark.parametrize("law", LAWS)
def test_noisy_data_name_the_law_and_intervals_cover_the_truth(law):
    trials = [simulated(law, seed) for seed in range(200)]
    assert np.mean([fit_growth(SIZES, values).law == law for values in trials]) >= 0.95
    fits = [fit_law(law, SIZES, values) for values in trials]
    for term, truth in MODELS[law][0].items():
        assert (
            0.9 <= np.mean([low <= truth <= high for low, high in (f.interval(term) for f in fits)]) < 0.995
        )
    truth = MODELS[law][1](300.0)
    assert np.mean([abs(fit.predict(300) - truth) <= fit.half_width(300) for fit in fits]) >= 0.9


@pytest.mark.parametrize("law", ["n", "n log n"])
def test_a_narrow_range_cannot_choose(law):
    sizes = np.linspace(1000, 2000, 6)
    found = [fit_growth(sizes, simulated(law, seed, sizes)) for seed in range(100)]
    assert np.mean([growth.law is None and law in growth.candidates for growth in found]) >= 0.95


def test_four_sizes_never_name_a_law():
    sizes = SIZES[::4]
    assert fit_growth(sizes, simulated("n²", 0, sizes, noise=0)).law is None


@pytest.mark.parametrize("values", [SIZES**3, 1 / SIZES, np.where(SIZES > 500, 10, 1) * SIZES**0.5])
def test_a_law_that_is_not_offered_is_not_named(values):
    growth = fit_growth(SIZES, values)
    assert (growth.law, growth.candidates) == (None, ())


def test_small_sizes_count_as_much_as_large_ones():
    values = 100 + 3 * SIZES
    values[-1] *= 1.1  # 20,000 too much, beside a fixed cost of 100
    assert fit_law("n", SIZES, values).coefficients["fixed"] == pytest.approx(100, rel=0.02)


def test_size_where():
    assert size_where([1, 100], [1, 10_000], 100) == pytest.approx(10)
    assert size_where([1, 2, 4], [3, 2, 1], 2) == pytest.approx(2)
    assert size_where([1, 2], [3, 4], 5) is None
    assert size_where([], [], 5) is None


@given(st.lists(st.integers(-1, 9)))
def test_steady_run_is_the_longest(values):
    runs = [range(i, j) for i in range(len(values)) for j in range(i + 1, len(values) + 1)]
    steady = [r for r in runs if 0 < max(values[r.start : r.stop]) <= 1.5 * min(values[r.start : r.stop])]
    assert steady_run(values, 1.5) == max(steady, key=len, default=range(0))


def test_a_small_rise_at_the_largest_sizes_is_not_called_quadratic():
    sizes = [1024 * 4**i for i in range(6)]
    growth = fit_growth(sizes, [n * cost for n, cost in zip(sizes, [8, 8, 8, 8.05, 8.3, 9.2], strict=True)])
    assert (growth.law, growth.candidates) == (None, ("n", "n + n²"))
