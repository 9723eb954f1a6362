"""The way to XLA's releases, on stand-in wheels. `.ci/run` takes it with real ones."""

import shutil
import zipfile

import pytest

from tests.matrix import WHOLE
from tests.measure.revisions.conftest import index as index
from tests.measure.revisions.projects import release
from tests.measure.sweeps import BRIEF
from xlalab import paths, studies
from xlalab.errors import XlalabError
from xlalab.measure.run import Run
from xlalab.plots import releases_figure
from xlalab.results.records import Benchmark
from xlalab.studies.releases import history_experiment, real_experiment

needs_compiler = pytest.mark.skipif(not (WHOLE or shutil.which("c++")), reason="needs a C++ compiler")
HEADER = """namespace xla {{ struct MaybeOwningDeviceMemory {{
  ~MaybeOwningDeviceMemory() {{ for (volatile int i = 0; i < {trips}; i = i + 1) {{}} }}
  bool HasOwnership() {{ return {owns}; }}
}}; }}"""
WITH_RELEASES = [name for name in studies.names() if studies.find(name).releases]


@pytest.fixture
def publish(index, tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "cache", lambda: tmp_path / "cache")

    def add(version, **blanks):
        release(index, "tensorflow_cpu", version, "")
        with zipfile.ZipFile(next(index.glob(f"*-{version}-*")), "a") as wheel:
            wheel.writestr(
                "tensorflow/include/xla/service/maybe_owning_device_memory.h", HEADER.format(**blanks)
            )

    return add


@needs_compiler
def test_it_says_what_it_downloads_keeps_it_and_measures_the_published_cases(publish):
    publish("2.20.0", trips=400, owns=1)
    publish("2.21.0", trips=40, owns=0)
    said = []
    results = Run(real_experiment(studies.find("memory"), said.append), BRIEF).execute()
    assert said[0].startswith("downloading tensorflow-cpu==2.20.0 and tensorflow-cpu==2.21.0, about 540 MB")
    [row] = results.comparisons
    assert (row.benchmark.name, row.ratio < 0.5) == ("BM_DefaultConstructed", True)
    assert results.header.origins["new"].startswith("tensorflow-cpu 2.21.0, built with")
    said.clear()
    real_experiment(studies.find("memory"), said.append)
    assert not any("downloading" in words for words in said)


@needs_compiler
def test_the_history_is_a_timeline_that_names_the_release_of_each_step(publish):
    publish("2.20.0", trips=400, owns=1)
    publish("2.21.0", trips=40, owns=0)
    publish("2.22.1", trips=4000, owns=0)
    results = Run(history_experiment(studies.find("memory")), BRIEF).execute()
    steps = {row.variant: row.ratio for row in results.stepwise().comparisons}
    assert results.header.timeline and steps["2.21.0"] < 0.5 and steps["2.22.1"] > 10
    assert results.header.command == "xlalab run memory --real --history"


@needs_compiler
def test_a_release_that_answers_wrongly_is_not_timed(publish):
    publish("2.20.0", trips=1, owns=1)
    publish("2.21.0", trips=1, owns=1)
    [row] = Run(real_experiment(studies.find("memory")), BRIEF).execute().comparisons
    assert (row.status, row.ratio) == ("failed", None) and "wrong answer" in "".join(row.notes)


@needs_compiler
def test_a_wheel_that_cannot_be_had_is_named_and_leaves_nothing(publish):
    with pytest.raises(XlalabError, match=r"cannot download tensorflow-cpu==2\.20\.0"):
        real_experiment(studies.find("memory"))
    assert list((paths.cache() / "wheels").iterdir()) == []


@needs_compiler
def test_an_index_that_has_the_release_only_for_another_python_is_passed_over(publish, index, tmp_path):
    publish("2.20.0", trips=1, owns=1)
    publish("2.21.0", trips=1, owns=0)
    for name, tag in (("first", "cp38-cp38"), ("second", "py3-none")):
        (folder := tmp_path / name / "tensorflow-cpu").mkdir(parents=True)
        copies = (shutil.copy(w, folder / w.name.replace("py3-none", tag)) for w in index.iterdir())
        (folder / "index.html").write_text("".join(f'<a href="{c.name}">{c.name}</a>' for c in copies))
    first, second = ((tmp_path / name).as_uri() for name in ("first", "second"))
    (tmp_path / "uv.toml").write_text(f"extra-index-url = ['{first}']\nindex-url = '{second}'")
    assert list(real_experiment(studies.find("memory")).guests) == ["old", "new"]


def test_a_study_without_releases_says_so():
    assert set(studies.names()) - set(WITH_RELEASES) == {"broadcast"}
    with pytest.raises(XlalabError, match="no pair of releases is known for broadcast"):
        real_experiment(studies.find("broadcast"))


@pytest.mark.parametrize("name", WITH_RELEASES)
def test_the_recording_is_of_the_published_cases_on_the_named_releases(name):
    study = studies.find(name)
    run = study.recorded("real")
    assert run.finished and not run.failed
    assert [b.name for b in run.of_kind(Benchmark)] == [case.name for case in study.experiment().cases]
    assert study.releases.old in run.header.origins["old"] and study.releases.new in run.header.origins["new"]


@pytest.mark.parametrize("name", WITH_RELEASES)
def test_the_recorded_history_has_every_release_and_its_figure_marks_the_change(name):
    study = studies.find(name)
    run = study.recorded("history")
    assert run.finished and not run.failed and run.header.variants == study.releases.versions
    assert {b.name for b in run.of_kind(Benchmark)} == {*study.releases.followed}
    charts = releases_figure(study).axes
    assert len(charts) == len(study.releases.followed)
    for axes in charts:
        marked = [label.get_text() for label in axes.get_xticklabels() if "change" in label.get_text()]
        assert marked == [f"{study.releases.new}\nthe change"]
