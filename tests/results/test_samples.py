import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from tests.matrix import WHOLE
from tests.results.made import row, samples, steady
from xlalab.results.records import Metric, Note, Sample, Summary

TRIALS = 2000 if WHOLE else 400


def notes(comparison):
    return "; ".join(comparison.notes)


def normal(random, centre, n):
    return centre * random.lognormal(0, 0.03, n)


def with_outliers(random, centre, n):
    return normal(random, centre, n) * np.where(random.random(n) < 0.1, random.uniform(1.5, 10, n), 1)


def skewed(random, centre, n):
    return centre * (1 + random.exponential(0.1, n))


def three_digits(random, centre, n):
    return (centre * random.lognormal(0, 0.001, n)).round()


def coarse_clock(random, centre, n):
    return (normal(random, centre, n) / 5).round() * 5


def wandering(random, centre, n):
    return centre * np.exp(lfilter([0.01], [1, -0.8], random.normal(size=n)))


@pytest.mark.parametrize(
    ("noise", "n"),
    [(noise, n) for noise in (normal, with_outliers, skewed, three_digits) for n in (2, 3, 5, 10, 30)]
    + [(coarse_clock, 5), (coarse_clock, 30), (wandering, 300)],
)
def test_the_interval_covers_the_true_ratio(noise, n):
    random = np.random.default_rng(n)
    covered = 0
    for _ in range(TRIALS):
        centre, ratio = random.uniform(100, 120), random.uniform(0.9, 1.1)
        old, new = noise(random, centre, n).tolist(), noise(random, centre * ratio, n).tolist()
        low, high = row(*samples(old=old, new=new)).interval
        covered += low <= ratio <= high
    print(f"{noise.__name__}, n={n}: {covered / TRIALS:.1%}")
    assert covered >= 0.91 * TRIALS


def in_processes(variant, centres):
    return [
        Sample("BM", variant, "time", value, process)
        for process, centre in enumerate(centres)
        for value in steady(float(centre))[:3]
    ]


@pytest.mark.parametrize(("n1", "n2"), [(2, 2), (4, 1), (6, 6)])
def test_the_interval_covers_what_differs_between_processes(n1, n2):
    random = np.random.default_rng(n1)
    rows = [
        row(*in_processes("old", normal(random, 1, n1)), *in_processes("new", normal(random, 1, n2)))
        for _ in range(TRIALS)
    ]
    assert np.mean([low <= 1 <= high for low, high in (row.interval for row in rows)]) >= 0.91
    assert "not interleaved" in notes(rows[0])
    assert "drift" not in notes(rows[0])


@pytest.mark.parametrize("count", [60, 203])
def test_a_rare_pause_counts_and_the_row_gives_the_typical_call_too(count):
    old, new = steady(10) * 6, [300 if i % 7 == 3 else 8 + i / 1e4 for i in range(count)]
    judged = row(*samples(old=old, new=new))
    assert (judged.base_value, judged.value) == pytest.approx((np.mean(old), np.mean(new)))
    assert (judged.verdict, judged.ratio) == ("worse", pytest.approx(np.mean(new) / np.mean(old)))
    assert "for a typical call the change is -" in notes(judged)
    assert row(*samples(old=old, new=new), statistic="trimmed").verdict == "better"
    assert "typical" not in notes(row(*samples(old=old, new=steady(30))))


@pytest.mark.parametrize("stray", [1.5, 10, 1e6])
def test_one_stray_sample_makes_no_verdict(stray):
    assert row(*samples(old=steady(1), new=[*steady(1), stray])).verdict == "inconclusive"


@pytest.mark.parametrize("design", ["imported", "duel"])
def test_a_rate_agrees_with_its_time(design):
    times = [*in_processes("old", [1, 1.1, 1.05, 1]), *in_processes("new", [0.5, 9, 0.6, 0.5])]
    rates = [replace(sample, metric="rate", value=1 / sample.value) for sample in times]
    rate = row(Metric("rate", "B/s", higher_is_better=True), *rates, design=design)
    assert 1 / rate.ratio == pytest.approx(row(*times, design=design).ratio) == pytest.approx(10.6 / 4.15)


def test_the_rounds_of_a_duel_cancel_drift():
    drift = np.array([1, 1.5, 1.2, 2, 1.1, 1.7])
    old, new = drift, drift * steady(1.1)[:6]
    measured = row(*in_processes("old", old), *in_processes("new", new), design="duel")
    assert (measured.source, measured.verdict, measured.notes) == ("measured", "worse", ())
    assert measured.value / measured.base_value == pytest.approx(measured.ratio)
    assert row(*in_processes("old", old), *in_processes("new", new)).verdict == "inconclusive"


@pytest.mark.parametrize(("ratio", "expected"), [(0.9, "better"), (1.1, "worse"), (1, "same")])
def test_verdicts(ratio, expected):
    judged = row(*samples(old=steady(2e-9), new=steady(2e-9 * ratio)))
    assert (judged.verdict, judged.source) == (expected, "imported")
    assert (judged.ratio, judged.value / judged.base_value) == pytest.approx((ratio, ratio))
    assert judged.base_band[0] < judged.base_value < judged.base_band[1]
    assert "not interleaved" in notes(judged)
    assert "drift" in notes(judged)


def test_higher_is_better_for_a_rate():
    rate = Metric("rate", "B/s", higher_is_better=True)
    assert row(rate, *samples(metric="rate", old=steady(1), new=steady(2))).verdict == "better"


@pytest.mark.parametrize(
    ("old", "new", "verdict", "note"),
    [
        (steady(1), steady(1.01), "same", "significant but negligible"),
        (steady(1), steady(1.0195), "inconclusive", "probably negligible"),
        ([1, 2, 1.5, 1.2, 1.8], [1.1, 2.1, 1.4, 1.3, 1.9], "inconclusive", "too noisy"),
        ([1, 1.01, 1.02], [2, 2.01, 2.02], "worse", "short of samples"),
        ([1, 1.02, 1.04], [1.05, 1.07, 1.09], "inconclusive", "about 10 samples a side"),
        ([1], [2], "inconclusive", "one sample a side"),
        (steady(1), [2], "inconclusive", "one sample on one side"),
        (steady(1), [], "inconclusive", "only in old"),
        ([], steady(1), "inconclusive", "only in new"),
        ([0.0] * 5, [0.0] * 5, "inconclusive", "a time of 0"),
        ([*steady(1), math.nan], [*steady(2), math.inf], "worse", "not finite"),
    ],
)
def test_notes(old, new, verdict, note):
    judged = row(*samples(old=old, new=new))
    assert judged.verdict == verdict
    assert note in notes(judged)


def test_rounding_alone_is_no_change():
    tied = samples(old=[8e-9] * 10, new=[9e-9] * 10)
    assert row(*tied).verdict == "worse"  # three digits are assumed: 8.00 against 9.00
    whole_numbers = row(*(replace(sample, step=1e-9) for sample in tied))
    assert whole_numbers.verdict == "inconclusive"
    assert "rounded" in notes(whole_numbers)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "ratio"),
    [
        ([0] * 5, [0] * 5, "same", 1),
        ([0] * 5, [2] * 5, "worse", None),
        ([2] * 5, [0] * 5, "better", 0),
        ([0, 0, 0, 0, 1], [1, 1, 1, 1, 0], "inconclusive", 4),
        ([3, 3, 3, 3, 4], [4, 4, 4, 4, 3], "inconclusive", 19 / 16),
        ([3] * 5, [4] * 5, "worse", 4 / 3),
        ([100] * 9 + [1000], [100] * 10, "inconclusive", 10 / 19),
        ([-10] * 5, [-5] * 5, "worse", None),
    ],
)
def test_counts(old, new, verdict, ratio):
    judged = row(*samples(metric="allocs/op", old=old, new=new))
    assert (judged.verdict, judged.ratio) == (verdict, pytest.approx(ratio))


def test_an_exact_metric_needs_no_repeats():
    size = Metric("size", "B", exact=True)
    assert row(size, *samples(metric="size", old=[100], new=[105])).verdict == "worse"
    assert row(size, *samples(metric="size", old=[0], new=[5])).verdict == "worse"


def test_a_run_of_one_side_is_shown_as_it_is():
    alone = row(*samples(old=[3e-9] * 3), variants=("old",))
    assert (alone.base_value, alone.variant, alone.ratio, alone.notes) == (3e-9, None, None, ())


def test_a_doubt_forbids_a_verdict():
    judged = row(*samples(old=steady(1), new=steady(2)), Note("answers differ", "BM", kind="doubt"))
    assert (judged.verdict, judged.notes[0]) == ("inconclusive", "answers differ")


def test_samples_against_a_summary_have_only_a_ratio():
    judged = row(*samples(old=[2.0] * 5), Summary("BM", "new", "time", 1.0))
    assert (judged.ratio, judged.interval, judged.verdict) == (0.5, None, "inconclusive")


sides = st.lists(st.sampled_from([1.0, 2.0, 3.0]) | st.floats(1e-3, 1e3), min_size=2, max_size=12)


@given(sides, sides)
def test_the_order_of_the_files_does_not_matter(old, new):
    forward, backward = row(*samples(old=old, new=new)), row(*samples(old=new, new=old))
    assert (forward.p, forward.ratio) == pytest.approx((backward.p, 1 / backward.ratio))


@given(st.lists(st.floats(), max_size=7), st.lists(st.floats(), min_size=1, max_size=7), st.booleans())
def test_any_floats_give_a_row(old, new, tied):
    judged = row(*samples(metric="count", old=old * (1 + tied), new=new * (1 + tied)))
    assert judged.p is None or 0 <= judged.p <= 1
    assert judged.ratio is None or 0 <= judged.ratio < math.inf
    assert judged.verdict == "inconclusive" or judged.p is not None
