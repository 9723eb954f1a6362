"""The mean over passes, and passes that fall into groups."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.plots.legibility import flaws
from tests.results.made import results, samples, steady
from xlalab.errors import InputError
from xlalab.plots.report import to_report
from xlalab.results.compare_runs import side_by_side
from xlalab.results.records import Batch, Sample


def passes(ratios, old=None, name="BM", apart=False):
    for i, (ratio, base) in enumerate(zip(ratios, old or [1.0] * len(ratios), strict=True)):
        values, logs = {"old": base, "new": base * ratio}, {"new": math.log(ratio)}
        yield Batch(name, "time", i * apart, i, "quiet", 9, values, logs, pass_number=i)


def row(ratios, old=None, design="interleaved", **header):
    if design == "duel":
        records = [
            Sample("BM", v, "time", t, i) for i, r in enumerate(ratios) for v, t in (("old", 1), ("new", r))
        ]
    else:
        records = passes(ratios, old, apart=design == "guests")
    return results(*records, design=design, **header).comparisons[0]


def noisy(ratios, seed=0):
    return (ratios * np.random.default_rng(seed).lognormal(0, 0.01, len(ratios))).tolist()


@pytest.mark.parametrize("design", ["interleaved", "guests", "duel"])
def test_an_input_that_is_slow_now_and_then_counts(design):
    ratios = noisy([0.5] * 7 + [30] + [0.5] * 7 + [30] + [0.5] * 16 + [30])
    found = row(ratios, design=design)
    assert (found.ratio, found.groups.counts) == (pytest.approx(np.mean(ratios)), (30, 3))
    assert found.verdict != "better"
    assert "two groups" in found.notes[0]
    assert found.groups.ratios == pytest.approx((0.5, 30), rel=0.02)


def test_the_ratio_is_that_of_the_totals_whichever_variant_is_the_base():
    ratios, old = [0.5, 0.5, 0.5, 2], [1, 1, 1, 10]
    found = row(ratios, old)
    assert (found.base_value, found.value) == pytest.approx((13 / 4, 21.5 / 4))
    assert row(ratios, old, variants=("new", "old")).ratio == pytest.approx(13 / 21.5)


def test_where_a_typical_call_differs_the_row_says_so():
    def notes(typical):
        batches = [
            replace(batch, typical={"old": 1.0, "new": typical}) for batch in passes(noisy([3.3] * 16))
        ]
        return side_by_side([results(*batches, design="interleaved")]).comparisons[0].notes

    assert notes(0.5) == ("for a typical call the change is -50.0%; the row is the mean of all calls",)
    assert notes(3.3) == ()


@pytest.mark.parametrize(
    ("hidden", "noise", "uneven", "is_even"),
    [(0, 0.05, None, True), (0, 0.05, ("new",), False), (0.03, 0.01, None, False), (0.1, 0.2, None, False)],
)
def test_typical_calls_stand_for_the_totals_only_where_nothing_shows_an_uneven_cost(
    hidden, noise, uneven, is_even
):
    totals = 1.05 * np.exp(hidden + noise * np.resize([1, -1], 12))
    batches = [replace(b, typical={"old": 1.0, "new": 1.05}, uneven=uneven) for b in passes(totals.tolist())]
    found = side_by_side([results(*batches, design="interleaved")]).comparisons[0]
    assert found.ratio == pytest.approx(1.05 if is_even else totals.mean(), rel=1e-6)
    assert (found.estimate.standard_error < 1e-6) == is_even


@pytest.mark.parametrize(("mean", "typical", "counts"), [(30, 30, True), (30, 0.5, False), (0.7, 0.7, False)])
def test_a_shared_pass_is_left_out_only_if_the_machine_explains_it(mean, typical, counts):
    *quiet, last = passes(noisy([0.5] * 15 + [mean]))
    shared = replace(last, core_state="shared", typical={"old": 1.0, "new": typical})
    [found] = results(*quiet, shared, design="interleaved").comparisons
    assert found.ratio == pytest.approx((7.5 + mean) / 16 if counts else 0.5, rel=0.03)
    assert found.verdict == ("inconclusive" if counts else "better")


def test_the_allowance_goes_on_growing_with_a_large_change():
    widths = [row([ratio] * 16).estimate.half_width() for ratio in (0.7, 0.5, 0.125)]
    assert widths == pytest.approx([0.015, 0.015, 0.015 + 0.04 * math.log(4)])


@pytest.mark.parametrize("stray", [0.01, 1.5, 1000])
def test_one_stray_pass_makes_no_verdict(stray):
    found = row(noisy([1.0] * 15 + [stray]))
    assert found.verdict == "inconclusive"
    assert "margin of" not in found.notes[-1]


@pytest.mark.parametrize(("share", "stay"), [(0.5, 0), (0.2, 0), (0.8, 0), (0.5, 0.7)])
def test_the_interval_holds_the_mean_of_two_groups(share, stay):
    random, covered = np.random.default_rng(0), []
    for seed in range(200):
        slow = [random.random() < share]
        while len(slow) < 16:
            slow.append(slow[-1] if random.random() < stay else random.random() < share)
        low, high = row(noisy(np.where(slow, 2.1, 1.6), seed)).interval
        if len(set(slow)) == 2:  # Nothing shows a group that no pass met.
            covered.append(low <= 1.6 + 0.5 * share <= high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("count", [6, 16, 64])
def test_mere_scatter_is_seldom_taken_for_groups(count):
    scattered = np.random.default_rng(0).lognormal(0, 0.05, (200, count)).tolist()
    assert sum(bool(row(ratios).groups) for ratios in scattered) <= 5


def test_the_picture_shows_each_pass_and_prefers_rows_with_groups():
    grouped = noisy([1.6, 2.1, 1.6, 1.6] * 4)
    even = [batch for i in range(7) for batch in passes(noisy([1.0] * 16, i), name=f"even {i}")]
    run = results(*even, *passes(grouped), design="interleaved")
    figure = run.plot(view="passes")
    assert (len(figure.axes), flaws(figure)) == (6, [])
    assert list(figure.axes[-1].lines[0].get_ydata()) == pytest.approx(grouped)
    assert 'alt="The passes in time"' in to_report(run)
    with pytest.raises(InputError, match="measured in one run"):
        results(*samples(old=steady(1), new=steady(1))).plot(view="passes")
