import math
import re
from dataclasses import replace

import pytest

from tests.plots.simulated import simulated
from xlalab import studies
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.records import Benchmark, Metric
from xlalab.stats.estimate import Estimate
from xlalab.studies.published import published_rows
from xlalab.studies.scorecard import finding, scorecard
from xlalab.studies.scorecard.scores import Score
from xlalab.studies.study import Study

BLANK = Comparison(Benchmark("b", "b"), Metric("time", "s"), "measured", "old", "new", 2.0)


def ours(low, high):
    middle, half = math.log(low * high) / 2, math.log(high / low) / 2
    return replace(BLANK, estimate=Estimate(middle, half / 1.96, 1e9))


@pytest.mark.parametrize(
    ("published", "measured", "outcome"),
    [
        ("better", ours(0.5, 0.6), "same direction"),
        ("better", ours(0.95, 0.99), "same direction"),
        ("better", ours(0.985, 0.995), "no change"),
        ("better", ours(1.01, 1.05), "opposite direction"),
        ("better", ours(0.9, 1.01), "undecided"),
        ("better", replace(ours(0.5, 0.6), doubted=True), "undecided"),
        ("better", replace(BLANK, bare_ratio=0.5), "undecided"),
        ("better", BLANK, "not measured"),
        ("better", None, "not measured"),
        ("worse", ours(1.1, 1.2), "same direction"),
        ("worse", ours(0.5, 0.6), "opposite direction"),
        ("inconclusive", ours(0.5, 0.6), "no claim"),
        ("control", ours(0.99, 1.01), "holds"),
        ("control", ours(0.9, 1.1), "undecided"),
        ("control", ours(0.95, 0.99), "undecided"),
        ("control", ours(0.9, 0.95), "moves"),
        ("control", ours(1.05, 1.1), "moves"),
        ("control", replace(ours(0.99, 1.01), doubted=True), "undecided"),
    ],
)
def test_the_rule(published, measured, outcome):
    control = published == "control"
    row = replace(BLANK, bare_verdict="inconclusive" if control else published)
    assert Score(row, measured, control).outcome == outcome


def run(name, new, /, **options):
    study = studies.find(name)
    return simulated(
        study.experiment().benchmarks(), {"old": 1, "new": new}, metrics=study.metrics, **options
    )


def real(name, new):
    return run(name, new, name=f"{name}, XLA's releases")


def on(results, **machine):
    return Results(replace(results.header, machine={**results.header.machine, **machine}), results.records)


@pytest.fixture
def ship(tmp_path, monkeypatch):
    """Only what is given to this function is recorded."""
    monkeypatch.setattr(
        Study, "recording_path", lambda study, part=None: tmp_path / f"{study.name}-{part}.jsonl"
    )
    return lambda name, results, part=None: studies.find(name).save_recording(results, part)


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
    ("changed", "answer"),
    [
        ((0.5, 0.5, 0.5), "2× faster from n = 1 to 8"),
        ((0.5, 0.5, 1.0), "2× faster from n = 1 to 4; no change at 8"),
        ((0.5, 1.3, 1.3), "2× faster at n = 1, and 1.3× slower from n = 4 to 8"),
        ((1.0, 1.0, 1.0), "no change from n = 1 to 8"),
    ],
)
def test_controls_that_hold_add_nothing_to_a_study(changed, answer):
    ratios = dict(zip((f"BM_BufferArgX{n}" for n in (1, 4, 8)), changed, strict=True))
    model = finding(studies.find("ffi"), run("ffi", lambda case: ratios.get(case.name, 1.0))).model
    assert (model.answer, model.control_counts) == (answer, "3 of 3 hold")


def test_an_inconclusive_control_is_no_success():
    model = finding(studies.find("ffi"), run("ffi", 1.0, noise=0.05)).model
    assert {score.measured.verdict for score in model.controls} == {"inconclusive"}
    assert model.control_counts == "0 of 3 hold, 3 undecided"


def test_a_far_smaller_gain_shows_its_size():
    runs = {"broadcast": run("broadcast", 0.77, noise=0)}
    for text in (finding(studies.find("broadcast"), runs["broadcast"]), scorecard(runs).to_markdown()):
        assert re.search(r"2.3× to 2.4× faster.* \(a claim.*no releases.*1.3× faster", str(text))
        assert "reproduc" not in str(text).lower()


def test_the_releases_and_the_model_are_judged_apart(ship):
    study = studies.find("shapes")
    ship("shapes", real("shapes", 0.25), "real")
    found = finding(study, run("shapes", lambda case: {"0/0": 1.0, "4/8": 1.5}.get(case.name[-3:], 0.6)))
    assert [(side.answer, side.control_counts) for side in found.sides] == [
        ("4× faster in all 3 cases", "0 of 1 hold, 1 moves"),
        (
            "1.7× faster in BM_ShapeCount/2/8 and BM_ShapeCount/1/1000, and 1.5× slower in BM_ShapeCount/4/8",
            "1 of 1 hold",
        ),
    ]
    assert "In XLA's releases, BM_ShapeCount/0/0: a control, yet moves" in repr(found)
    assert re.search(r"In our model, BM_ShapeCount/4/8: opposite direction, \+[45].* -19.2% pub", repr(found))
    assert study.releases.label in repr(found) and study.releases.also_changed in repr(found)
    row = r"4/8 \| -19.2% \| -7[45]\.\d% \(.*\) \| same direction \| \+.* \| \*\*opposite direction\*\* \|"
    assert re.search(row, found.to_markdown())
    assert "reconstruction" in found.to_markdown()


def test_a_finding_says_how_the_releases_were_built():
    results = real("ffi", 0.5)
    header = replace(results.header, origins={"old": "jaxlib 0.4.30, built with g++ 12"})
    found = finding(studies.find("ffi"), Results(header, results.records))
    assert "Their old side is jaxlib 0.4.30, built with g++ 12." in repr(found)


def test_a_run_of_the_releases_is_never_shown_as_the_model(ship):
    ship("memory", run("memory", 0.5, noise=0))
    ship("memory", real("memory", 0.3), "real")
    mine = real("memory", 1.5)
    on_card = scorecard({"memory": mine}).findings[studies.names().index("memory")]
    for found in (finding(studies.find("memory"), mine), on_card):
        assert (found.releases.answer, found.model.answer) == ("1.5× slower", "2× faster")


@pytest.mark.parametrize(
    ("theirs", "said"),
    [
        ({}, "Recorded on Simulated CPU, 4 cores."),
        (
            {"cpu": "Other"},
            "on Other, 4 cores: XLA's releases. Recorded on Simulated CPU, 4 cores: our model.",
        ),
        ({"id": "bb"}, "(machine bb): XLA's releases. Recorded on Simulated CPU, 4 cores (machine aa): our"),
        ({"memory_gib": 8}, "Recorded on Simulated CPU, 4 cores."),
        ({"id": None}, "Recorded on Simulated CPU, 4 cores."),
    ],
)
def test_machines_are_named_apart_where_they_differ(ship, theirs, said):
    ship("memory", on(run("memory", 0.5), id="aa"))
    ship("memory", on(real("memory", 0.3), **{"id": "aa"} | theirs), "real")
    assert said in repr(finding(studies.find("memory")))
    assert said in scorecard().where


def test_the_scorecard_names_a_study_that_was_recorded_elsewhere(ship):
    ship("memory", run("memory", 0.5))
    ship("ffi", on(run("ffi", 0.5), cpu="Other"))
    assert scorecard().where.startswith("Recorded on Other, 4 cores: our model (ffi). Recorded on Simulated")


def test_the_scorecard_lists_every_study_and_says_what_is_missing(ship):
    ship("memory", real("memory", 0.25), "real")
    text = scorecard({"memory": run("memory", 0.5, noise=0)}).to_markdown()
    rows = dict(zip(studies.names(), text.splitlines()[2:], strict=False))
    assert re.search(r"2.5× faster \(a claim, with no test\) \| 4× faster \| 2× faster", rows["memory"])
    assert rows["ffi"].endswith(" | not measured | not measured |")
    assert rows["broadcast"].endswith("| no releases | not measured |")
    assert r"| `shapes` | \~ | not measured | not measured |" in text


def test_a_run_that_lacks_rows_says_so():
    results = simulated(studies.find("shapes").experiment().benchmarks()[1:2])
    said = "faster; 2 of the 3 rows not measured"
    assert said in scorecard({"shapes": results}).to_markdown()
