import math
from collections import Counter

import numpy as np
import pytest

from tests.measure.fakes import fake_run
from tests.results.made import printed, results, samples, steady
from xlalab import read_text
from xlalab.errors import InputError
from xlalab.formats import with_base
from xlalab.results.gate import gate, suspects
from xlalab.results.notes import note
from xlalab.results.records import Metric, Note, Visit
from xlalab.stats import paired
from xlalab.stats.estimate import Estimate


def outcome(percent, *records):
    return gate(results(*records), percent)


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
    assert among_many.outcome == "passed"
    assert [*among_many.details()] == ["past the gate without confidence: BM, time, new: +10.8%"]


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
    assert "no row could be judged" in unjudged.headline
    assert outcome(5, *samples(old=[1], new=[1])).outcome == "could not judge"


def test_rows_without_an_interval():
    assert outcome(5, *printed(1.0, 1.5, ratio=1.5, p=0.008)).regressions
    assert not outcome(5, *printed(1.0, 1.04, ratio=1.04, p=0.0)).regressions
    assert not outcome(5, *printed(1.0, 1.5, insignificant=True, p=0.3)).regressions
    assert not outcome(5, *printed(1.0, 1.5, insignificant=True, p=0.03)).regressions
    assert "from 0 to 3" in next(outcome(5, *samples(metric="allocs", old=[0] * 5, new=[3] * 5)).details())


def unchanged(count):
    return [sample for i in range(count) for sample in samples(f"BM{i}", old=steady(1), new=steady(1))]


@pytest.mark.parametrize(
    ("slow", "others", "expected"),
    [
        ("9.00µs ± 1%  +800.00%  (p=0.008 n=5+5)", 5, "failed"),
        ("9.00µs ± 1%  +800.00%  (p=0.008 n=5+5)", 6, "could not judge"),
        ("1.08µs ± 1%  +8.00%  (p=0.008 n=5+5)", 6, "could not judge"),
        ("1.08µs ± 9%  ~  (p=0.100 n=3+3)", 1, "could not judge"),
        ("1.08µs ± 9%  ~  (p=0.310 n=5+5)", 5, "passed"),
        ("1.08µs ± 9%  +8.00%  (p=0.029 n=10+10)", 20, "passed"),
        ("1.08µs ± 1%  +8.00%  (p=0.000 n=10+10)", 20, "failed"),
        ("1.04µs ± 1%  +4.00%  (p=0.008 n=5+5)", 20, "passed"),
    ],
)
def test_a_rank_test_that_could_confirm_nothing_does_not_pass_a_row(slow, others, expected):
    lines = ["name  old time/op  new time/op  delta", f"Slow  1.00µs ± 1%  {slow}"]
    lines += [f"Other{i}  2.00µs ± 1%  2.00µs ± 1%  ~  (p=0.841 n=5+5)" for i in range(others)]
    assert gate(read_text("\n".join(lines)), 5).outcome == expected


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (samples(old=[1], new=[1.1]), "could not judge"),
        (samples(old=[1], new=[1.04]), "passed"),
        (samples(metric="allocs", old=[0], new=[3]), "could not judge"),
        (printed(1.0, 1.1), "could not judge"),
        ([*samples(old=steady(1), new=steady(1.1)), Note("unsound", "BM", kind="doubt")], "could not judge"),
        (samples(old=[1, 1.02], new=[3, 3.1]), "could not judge"),
        (samples(old=steady(1), new=[*steady(1), 30]), "could not judge"),
        (samples(old=[*steady(1), 30], new=steady(1.3)), "could not judge"),
        (samples(old=[*steady(1), 30], new=steady(1)), "passed"),
        (samples(old=[1, 1.01, 1.02, 30] * 20, new=steady(1.3)), "passed"),
        (samples(new=steady(1)), "passed"),
        ([note("unfinished", done=1, planned=2, steps="passes", reached=1, cases=2)], "could not judge"),
    ],
)
def test_a_row_that_cannot_be_settled_does_not_hide_among_sound_ones(records, expected):
    assert outcome(5, *records, *unchanged(100)).outcome == expected


@pytest.mark.parametrize("second", [0.5, 2])
def test_it_does_not_guess_the_base(second):
    lines = [
        f"a,{side},{time}" for side, centre in (("ash", 1), ("birch", second)) for time in steady(centre)
    ]
    guessed = read_text("\n".join(["name,variant,time (s)", *lines]))
    assert (gate(guessed, 5).outcome, gate(guessed, 5).regressions) == ("could not judge", ())
    assert gate(with_base(guessed, "ash"), 5).outcome == ("failed" if second > 1 else "passed")


@pytest.mark.parametrize("degrees", [2, 7, 100])
def test_an_allowance_counts_as_known_at_any_confidence(degrees):
    estimate = paired.with_bound(Estimate(0.5, 0.0, degrees), 0.196)
    assert estimate.half_width(1 - 0.05 / 1000) == pytest.approx(0.4056, abs=1e-4)


def test_suspects_are_past_the_gate_or_too_noisy_to_tell():
    rows = results(
        *samples("past", old=steady(1), new=steady(1.052)),
        *samples("beyond doubt", old=steady(1), new=steady(2)),
        *samples("noisy", old=[0.7, 1, 1.3], new=[0.7, 1, 1.3]),
        *samples("within", old=steady(1), new=steady(1.04)),
    ).comparisons
    assert suspects(rows, 5) == ["past", "noisy"]


def slower_at_two(n, variant, shared):
    return n * 1e-6 * (1.09 if (n, variant) == (2, "new") else 1)


def visits(run):
    return Counter(visit.benchmark for visit in run.of_kind(Visit))


@pytest.mark.parametrize(("preset", "planned"), [("quick", 16), ("thorough", 64)])
def test_a_suspect_gets_a_fixed_number_of_further_passes(preset, planned):
    run = fake_run(slower_at_two, sizes=(1, 2), preset=preset, layout_error=0.05)[0].execute(gate=5)
    assert visits(run) == {"n=1": planned, "n=2": 8 * planned}
    assert (run.finished, gate(run, 5).outcome) == (True, "failed")
    assert ["further passes" in " ".join(row.notes) for row in run.comparisons] == [False, True]


def test_further_passes_are_resumed_and_never_repeated(tmp_path):
    def start():
        return fake_run(slower_at_two, sizes=(1, 2), out=tmp_path / "run", resume=True, layout_error=0.05)

    run, bench = start()
    assert visits(run.execute(watch=lambda: len(bench.visited) == 50 and run.stop(), gate=5))["n=2"] == 33
    for _ in range(2):
        assert visits(start()[0].execute(gate=5)) == {"n=1": 16, "n=2": 128}


@pytest.mark.parametrize("percent", [-1, math.nan, math.inf])
def test_a_bad_percentage(percent):
    with pytest.raises(InputError, match="percentage"):
        outcome(percent)
