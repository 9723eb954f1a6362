"""Runs of earlier format versions: their conversion, and the judge of the design `placements`."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from tests.results.made import WOBBLE
from xlalab.errors import InputError
from xlalab.results import Results, runfile
from xlalab.results.compare_runs import side_by_side
from xlalab.results.records import Batch, Header, Note, Side, Visit

HEADER = Header("simulated", ("old", "new"), preset="quick", design="placements")


def batch(ratio, process=0, placement=None, spell="fast", resolution=0.0):
    values = {"old": 1e-6, "new": 1e-6 * ratio}
    logs = {"new": math.log(ratio)}
    return Batch("b", "time", process, placement, None, 10, values, logs, resolution, spell=spell)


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
        batch(r * errors[i], 0, i, spell) for i in range(16) for spell, r in (("fast", fast), ("slow", slow))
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
    rows = Results(Header("x", ("new", "old", "best"), design="placements"), records).comparisons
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


def opened(*records, **header):
    first = {"format": "xlalab-run", "version": 2, "name": "run", "variants": ["old", "new"]} | header
    return Results(*runfile.parse("\n".join(map(json.dumps, [first, *records])), "run"))


def drifting(source, old="old", new="new"):
    """`new` takes 1.1 times as long as `old` in each process, and the processes differ by far more."""
    return [
        {"record": "sample", "benchmark": "b", "variant": variant, "metric": "time", "source": source}
        | {"process": process, "value": drift * factor}
        for process, drift in enumerate([1, 1.5, 1.2, 2, 1.1, 1.7])
        for variant, factor in ((old, 1), (new, 1.1 * WOBBLE[process]))
    ]


@pytest.mark.parametrize(
    ("source", "design", "verdict"), [("measured", "duel", "worse"), ("imported", "imported", "inconclusive")]
)
def test_old_samples_get_their_design(source, design, verdict):
    run = opened(*drifting(source))
    assert (run.header.design, run.header.sides, run.comparisons[0].verdict) == (design, {}, verdict)


def test_old_labels_become_sides():
    labels = ["f @ x @ a @ b", "g @ a @ b", "f @ b", "g @ b"]
    run = opened(
        *drifting("measured", *labels[:2]),
        *drifting("imported", *labels[2:]),
        variants=labels,
        bases={labels[1]: labels[0], labels[3]: labels[2]},
        runs=["a @ b", "b"],
    )
    assert run.header.side(labels[0]) == Side("f @ x", "duel", run="a @ b", statistic="trimmed")
    assert run.header.side(labels[3]) == Side("g", "imported", run="b", statistic="trimmed")
    assert [row.verdict for row in run.comparisons] == ["worse", "inconclusive"]


def test_old_thread_counts_and_guests_become_sides():
    threads = {"f, g, 1 thread": 1, "f, g, 2 threads": 2}
    header = opened(variants=[*threads], threads=threads, guests=[*threads], preset="quick", passes=1).header
    assert [*header.sides.values()] == [Side("f, g", "guests", n, statistic="trimmed") for n in (1, 2)]


def test_a_run_of_version_1_keeps_its_compile_times_and_says_if_it_stopped():
    text = (Path(__file__).parents[1] / "fixtures" / "run-v1.jsonl").read_text()
    whole = Results(*runfile.parse(text, "run"))
    assert whole.finished and whole.of_kind(Visit)[0].compile_seconds["old"] > 0
    stopped = Results(*runfile.parse(text.replace('"quick"', '"thorough"'), "run"))
    assert stopped.warnings == ["Not finished: 1 of 8 processes done, over 2 of 2 cases"]


@pytest.mark.parametrize("damaged", [[], {"record": "batch"}, {"record": []}, {"record": "sample"}])
def test_a_damaged_old_line_is_named(damaged):
    with pytest.raises(InputError, match="run:2: not a line"):
        opened(damaged)
