import math

import numpy as np
import pytest

from xlalab.results import Results
from xlalab.results.library import side_by_side
from xlalab.results.records import Batch, Header, Note

HEADER = Header("simulated", ("old", "new"), preset="quick")


def batch(ratio, process=0, placement=None, host="fast", resolution=0.0):
    values = {"old": 1e-6, "new": 1e-6 * ratio}
    return Batch("b", "time", process, placement, host, 10, values, {"new": math.log(ratio)}, resolution)


def row(records, header=HEADER):
    (only,) = Results(header, records).comparisons
    return only


def noise(n, scale, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, scale, n))


def test_the_interval_is_taken_over_processes_when_there_are_several():
    # Each process is sure of a ratio of its own; only the spread between them shows that none is real.
    biases = [0.9, 1.1, 0.95, 1.2]
    records = [batch(bias * e, p, i) for p, bias in enumerate(biases) for i, e in enumerate(noise(16, 0.001))]
    assert row(records).estimate.degrees_of_freedom == 3
    assert row(records).verdict == "inconclusive"
    assert not any("interval over" in note for note in row(records).notes)
    assert row(records[:16]).verdict == "better"
    assert "the interval is within one process" in row(records[:16]).notes


def test_without_placements_the_interval_is_over_pairs():
    found = row([batch(1.1 * e) for e in noise(6, 0.001)])
    assert (found.verdict, found.notes) == ("worse", ("the interval is within one process",))
    assert found.value / found.base_value == pytest.approx(found.ratio)


def test_no_interval_is_narrower_than_the_clock_allows():
    found = row([batch(1.03, placement=i, resolution=0.02) for i in range(16)])
    assert found.interval == pytest.approx((1.01, 1.05), abs=0.003)
    assert found.verdict == "inconclusive"


def test_an_inconclusive_row_says_what_would_settle_it():
    found = row([batch(1.04 * e, placement=i) for i, e in enumerate([0.95, 1.05] * 4)])
    assert found.verdict == "inconclusive"
    assert "× the placements would settle it (try the thorough preset)" in found.notes[0]
    assert "too few samples" in row([batch(2.0, placement=0)]).notes[0]


def spells(fast, slow):
    errors = noise(16, 0.002)
    return [
        batch(r * errors[i], 0, i, host) for i in range(16) for host, r in (("fast", fast), ("slow", slow))
    ]


def test_a_ratio_that_differs_between_spells_is_reported():
    found = row(spells(0.7, 0.9))
    assert found.verdict == "better"
    assert "-30.0% in its fast spells, -10.0% in its slow ones" in found.notes[0]
    assert not any("spell" in note for note in row(spells(0.7, 0.7)).notes)


def test_spells_with_opposite_verdicts_give_none():
    assert row(spells(0.7, 1.1)).verdict == "inconclusive"


def test_any_variant_can_be_the_base():
    values, logs = {"old": 8.0, "new": 4.0, "best": 1.0}, {"new": math.log(1 / 2), "best": math.log(1 / 8)}
    records = [Batch("b", "time", 0, i, None, 5, values, logs) for i in range(4)]
    rows = Results(Header("x", ("new", "old", "best")), records).comparisons
    assert {r.variant: r.ratio for r in rows} == pytest.approx({"old": 2.0, "best": 0.25})


def test_a_doubt_keeps_the_figures_and_forbids_a_verdict():
    found = row([*(batch(0.5 * e) for e in noise(6, 0.001)), Note("changes its input", "b", kind="doubt")])
    assert (found.verdict, round(found.ratio, 2)) == ("inconclusive", 0.5)


def test_runs_side_by_side_are_not_pooled():
    runs = [
        Results(HEADER, [batch(r * e, placement=i) for i, e in enumerate(noise(8, 0.001))]) for r in (0.5, 2)
    ]
    rows = side_by_side(runs, ["here", "there"]).comparisons
    assert [(r.base, r.variant, r.verdict) for r in rows] == [
        ("old @ here", "new @ here", "better"),
        ("old @ there", "new @ there", "worse"),
    ]
