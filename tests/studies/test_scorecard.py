import math
from dataclasses import replace

import pytest

from tests.plots.simulated import simulated
from xlalab import studies
from xlalab.results.comparison import Comparison
from xlalab.results.records import Benchmark, Metric
from xlalab.stats.estimate import Estimate
from xlalab.studies.scorecard import Score, finding, published_rows, scorecard

BLANK = Comparison(Benchmark("b", "b"), Metric("time", "s"), "measured", "old", "new", 2.0)


def ours(low, high):
    middle, half = math.log(low * high) / 2, math.log(high / low) / 2
    return replace(BLANK, estimate=Estimate(middle, half / 1.96, 1e9))


@pytest.mark.parametrize(
    ("published", "measured", "outcome"),
    [
        ("better", ours(0.5, 0.6), "reproduces"),
        ("better", ours(0.95, 0.99), "reproduces"),
        ("better", ours(0.985, 0.995), "does not reproduce"),
        ("better", ours(1.01, 1.05), "does not reproduce"),
        ("better", ours(0.9, 1.01), "undecided"),
        ("better", replace(ours(0.5, 0.6), doubted=True), "undecided"),
        ("better", replace(BLANK, bare_ratio=0.5), "undecided"),
        ("better", BLANK, "not measured"),
        ("better", None, "not measured"),
        ("worse", ours(1.1, 1.2), "reproduces"),
        ("worse", ours(0.5, 0.6), "does not reproduce"),
        ("inconclusive", ours(0.5, 0.6), "no claim"),
        ("control", ours(0.99, 1.01), "reproduces"),
        ("control", ours(0.9, 1.1), "reproduces"),
        ("control", ours(0.9, 0.95), "does not reproduce"),
        ("control", ours(1.05, 1.1), "does not reproduce"),
        ("control", replace(ours(0.5, 0.6), doubted=True), "undecided"),
    ],
)
def test_the_rule(published, measured, outcome):
    control = published == "control"
    row = replace(BLANK, bare_verdict="inconclusive" if control else published)
    assert Score(row, measured, control).outcome == outcome


def run(name, new):
    study = studies.find(name)
    return simulated(study.experiment().benchmarks(), {"old": 1, "new": new}, metrics=study.metrics)


@pytest.mark.parametrize("name", studies.names())
def test_every_published_row_is_a_case_and_a_metric_of_its_study(name):
    study = studies.find(name)
    rows = published_rows(study)
    cases = [
        study.case(**{p.name: p.default for p in study.parameters} | dict(row.benchmark.params))
        for row in rows
    ]
    assert [case.name for case in cases] == [row.benchmark.name for row in rows] != []
    assert {row.metric.name for row in rows} <= set(study.metrics)
    assert set(study.claim.controls) <= {row.benchmark.name for row in rows}


@pytest.mark.parametrize(
    ("changed", "controls", "outcome", "tally"),
    [
        (0.7, 1.0, "reproduced", (6, 6)),
        (0.7, 0.7, "partly reproduced", (3, 6)),
        (1.0, 1.0, "not reproduced", (3, 6)),
    ],
)
def test_controls_alone_do_not_reproduce_a_study(changed, controls, outcome, tally):
    study = studies.find("ffi")
    found = finding(
        study, run("ffi", lambda case: controls if case.name in study.claim.controls else changed)
    )
    assert (found.outcome, found.tally) == (outcome, tally)


def test_the_sentences_name_the_rows_that_differ():
    results = run("shapes", lambda case: {"0/0": 1.0, "4/8": 1.5}.get(case.name[-3:], 0.6))
    text = repr(finding(studies.find("shapes"), results))
    assert text.startswith(
        "Partly reproduced, as measured on Simulated CPU, 4 cores. Rows that reproduce: 3 of 4."
    )
    assert "BM_ShapeCount/4/8 does not reproduce: +5" in text or "4/8 does not reproduce: +49" in text
    assert "-19.2% published" in text
    assert "reconstruction" in finding(studies.find("shapes"), results).to_markdown()


def test_the_scorecard_lists_every_study_and_shows_a_bare_claim_as_one():
    lines = scorecard({"memory": run("memory", 0.5)}).to_markdown().splitlines()
    rows = dict(zip(studies.names(), lines[2:], strict=False))
    assert "2.5× faster (a claim, with no test)" in rows["memory"]
    assert rows["memory"].endswith("**reproduced** |")
    assert "| -11.2% to -43.6% | - | - | **not measured** |" in rows["ffi"]


def test_a_stopped_run_says_how_many_rows_it_lacks():
    results = simulated(studies.find("shapes").experiment().benchmarks()[1:2])
    assert "| 1 of 1, 3 not measured |" in scorecard({"shapes": results}).to_markdown()
