import math

import numpy as np
import pytest

from tests.results.made import printed, results, samples, steady
from xlalab.errors import InputError
from xlalab.results.gate import gate
from xlalab.results.records import Metric, Note


def outcome(percent, *records):
    return gate(results(*records).comparisons, percent)


@pytest.mark.parametrize(
    ("ratio", "percent", "fails"), [(1.1, 5, 1), (1.1, 15, 0), (0.5, 5, 0), (1.01, 0, 1)]
)
def test_only_a_regression_past_the_gate_fails(ratio, percent, fails):
    assert len(outcome(percent, *samples(old=steady(1), new=steady(ratio))).regressions) == fails


def test_a_rate_regresses_downwards():
    rate = Metric("rate", "B/s", higher_is_better=True)
    assert outcome(5, rate, *samples(metric="rate", old=steady(2), new=steady(1))).regressions
    assert not outcome(5, rate, *samples(metric="rate", old=steady(1), new=steady(2))).regressions


def test_more_rows_ask_for_more_confidence():
    borderline = samples(old=[1, 1.02, 1.04], new=[1.11, 1.13, 1.15])
    quiet = [sample for i in range(50) for sample in samples(f"BM{i}", old=steady(1), new=steady(1))]
    assert outcome(5, *borderline).regressions
    among_many = outcome(5, *borderline, *quiet)
    assert not among_many.regressions
    assert "past the gate without confidence: BM, time, new: +10.8%" in among_many.report()[1]


def test_a_large_unchanged_suite_seldom_fails():
    suites = np.random.default_rng(0).lognormal(0, 0.05, (100, 30, 2, 10)).tolist()
    failures = sum(
        bool(
            outcome(
                0, *(s for i, (a, b) in enumerate(suite) for s in samples(str(i), old=a, new=b))
            ).regressions
        )
        for suite in suites
    )
    assert failures <= 7  # uncorrected, half of them fail


def test_it_says_when_nothing_could_be_judged():
    doubted = [*samples("B", old=steady(1), new=steady(2)), Note("answers differ", "B", kind="doubt")]
    unjudged = outcome(5, *samples(old=[1], new=[2]), *doubted)
    assert (unjudged.judged, unjudged.regressions) == (0, [])
    assert "no row could be judged" in unjudged.report()[0]


def test_rows_without_an_interval():
    assert outcome(5, *printed(1.0, 1.5, ratio=1.5, p=0.008)).regressions
    assert not outcome(5, *printed(1.0, 1.04, ratio=1.04, p=0.0)).regressions
    assert not outcome(5, *printed(1.0, 1.5, insignificant=True, p=0.3)).regressions
    assert not outcome(5, *printed(1.0, 1.5, insignificant=True, p=0.03)).regressions
    assert "from 0 to 3" in outcome(5, *samples(metric="allocs", old=[0] * 5, new=[3] * 5)).report()[1]


@pytest.mark.parametrize("percent", [-1, math.nan, math.inf])
def test_a_bad_percentage(percent):
    with pytest.raises(InputError, match="percentage"):
        gate([], percent)
