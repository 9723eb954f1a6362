"""A measuring panel's runs, without widgets."""

import numpy as np
import pytest

import xlalab
from tests.matrix import slow
from xlalab.errors import InputError
from xlalab.measure.own import own_experiment
from xlalab.measure.presets import Preset
from xlalab.studies.catalog.reachability import on_graphs
from xlalab.widgets.models.runs import Runs, Subject

SORTS = {"numpy": np.sort, "stable": lambda x: np.sort(x, kind="stable")}
BRIEF = Preset("brief", passes=2, least_passes=2, seconds=0.01)


@pytest.fixture(autouse=True)
def no_earlier_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("XLALAB_HOME", str(tmp_path))


def runs_of(variants=SORTS):
    def experiment(grid, names):
        return own_experiment({name: variants[name] for name in names}, lambda n: np.arange(n), grid)

    return Runs(Subject(list(variants), list(variants), experiment, {"n": [8, 64]}, preset=BRIEF))


def measure(runs, name, sizes=(8, 64), on_progress=lambda run, progress: None):
    run = runs.new_run(runs.experiment({"n": sizes}, list(runs.subject.variants)), "brief", 2, name)
    runs.latest = run.execute(lambda progress: on_progress(run, progress))
    return runs.latest


def test_the_list_has_this_experiments_runs_each_under_a_label_of_its_own():
    measure(runs_of({"numpy": np.cumsum, "stable": np.add.accumulate}), "unrelated")
    for name in ("first", "again", "again"):
        measure(runs_of(), name, [8])
    labels = [label for label, _ in runs_of().earlier()]
    assert sorted(label.partition(",")[0] for label in labels) == ["again", "again", "first"]
    assert len(set(labels)) == 3


def test_a_run_is_viewed_alone_or_laid_over_another_and_shared_alone():
    runs = runs_of()
    first, second = measure(runs, "first", [8]), measure(runs, "second", [64])
    assert runs.behind() is first
    runs.overlay = first.path
    assert runs.shown().header.variants == tuple(f"{v} @ {run}" for run in ("second", "first") for v in SORTS)
    assert (runs.alone(), runs.behind()) == (second, None)
    runs.viewed, runs.overlay = first.path, None
    assert runs.shown().records == first.records


def test_another_panel_resumes_a_run_from_the_list():
    stopped = measure(runs_of(), "cut short", on_progress=lambda run, progress: progress.done and run.stop())
    runs = runs_of()
    runs.viewed = stopped.path
    assert runs.can_resume
    runs.latest = runs.resumed(2).execute()
    assert (runs.latest.finished, runs.latest.header.run_name, runs.can_resume) == (True, "cut short", False)


def test_more_sizes_make_a_new_run_that_keeps_what_was_measured():
    runs = runs_of()
    before = measure(runs, "coarse")
    after = runs.extended([(before.comparisons[0].benchmark, "n", 20)], 2).execute()
    assert [row.benchmark.name for row in after.comparisons] == ["n=8", "n=20", "n=64"]
    assert [row.ratio for row in after.comparisons[::2]] == [row.ratio for row in before.comparisons]
    assert (after.header.run_name, after.path != before.path) == ("coarse + more sizes", True)


def test_a_run_of_other_code_does_not_grow():
    runs = runs_of(variants := dict(SORTS))
    before = measure(runs, "coarse")
    variants["stable"] = lambda x: x.copy()
    with pytest.raises(InputError, match="stable changed"):
        runs.extended([(before.comparisons[0].benchmark, "n", 20)], 2)


def test_a_point_of_edited_code_is_not_opened():
    runs = runs_of(variants := dict(SORTS))
    row = measure(runs, "first", [8]).comparisons[0]
    assert [case.name for case in runs.experiment_of(row)().cases] == ["n=8"]
    variants["stable"] = lambda x: x.copy()
    with pytest.raises(InputError, match="stable changed"):
        runs.experiment_of(row)


@slow
def test_a_study_on_your_own_input_keeps_its_runs_apart_and_opens_and_resumes_them():
    def study_runs(study):
        return Runs(Subject(["old", "new"], ["old", "new"], study.experiment, preset=BRIEF))

    runs = study_runs(own := on_graphs({"random": [(0, 1), (1, 2)]}))
    run = runs.new_run(runs.experiment(None, ["old", "new"]), "brief", 2)
    runs.latest = run.execute(lambda progress: progress.done and run.stop())
    runs.latest = runs.resumed(2).execute()
    assert runs.latest.finished
    assert runs.experiment_of(runs.latest.comparisons[0])().cases == own.experiment().cases
    assert (len(study_runs(own).earlier()), study_runs(xlalab.study("reachability")).earlier()) == (1, [])
