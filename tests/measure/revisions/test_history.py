"""Timelines and bisection. The search runs on made-up times, and once on real ones."""

import math
import random
import subprocess
import sys

import pytest

import xlalab
from tests.matrix import slow
from tests.measure.sweeps import sweep
from tests.plots.legibility import flaws
from xlalab.errors import InputError
from xlalab.measure.child.process import StoppedError
from xlalab.measure.revisions import bisecting, git
from xlalab.measure.revisions.suite import Suite
from xlalab.plots.spots import spots_of
from xlalab.plots.style import png
from xlalab.results import Results
from xlalab.results.records import Batch, Header

COMMITS = [git.Commit(f"{number:010}", f"change <{number}>") for number in range(65)]
PACKAGE = "def work(n):\n    return [sum(range(n)) for _ in range({})][0]  # {}\n"


def timeline(places, steps, rng, noise=0.01):
    names = tuple(COMMITS[place].short for place in places)
    times = [math.prod(factor for at, factor in steps.items() if at <= place) for place in places]
    batches = []
    for process in range(12):
        values = {name: time * math.exp(rng.gauss(0, noise)) for name, time in zip(names, times, strict=True)}
        logs = {name: math.log(values[name] / values[names[0]]) for name in names[1:]}
        batches.append(Batch("BM", "time", process, None, "quiet", 9, values, logs, pass_number=process))
    origins = {COMMITS[place].short: f"commit x: {COMMITS[place].subject}" for place in places}
    return Results(Header("suite", names, design="guests", origins=origins, timeline=len(names) > 2), batches)


def searched(steps, broken=(), seed=0, noise=0.01, only_in=None):
    rng, runs = random.Random(seed), []

    def measure(places, cases, why):
        runs.append(places)
        return timeline(places, steps if only_in in (None, why) else {}, rng, noise)

    return bisecting.Bisection(COMMITS, lambda place: place not in broken, measure).results().summary(), runs


@pytest.mark.parametrize("place", [1, 31, 32, 33, 64])
def test_a_step_is_named_with_its_subject_in_log_n_comparisons_and_confirmed(place):
    answer, runs = searched({place: 1.1})
    assert answer == f'{place:010} ("change <{place}>") is 1.1× slower in BM, against its parent.'
    assert len(runs) == 7 and {place - 1, place} <= {*runs[-1]}


@pytest.mark.parametrize("steps", [{10: 1.1, 50: 2}, {20: 2, 21: 1.2}, {10: 1.5, 50: 1 / 1.5}])
def test_two_steps_are_both_named(steps):
    answer = searched(steps)[0]
    assert [place for place in range(65) if f"<{place}>" in answer] == [*steps]


def test_commits_that_cannot_be_run_are_passed_over_and_listed_if_they_hide_the_step():
    assert searched({40: 2}, broken={32, 31, 47, 48})[0].startswith("0000000040")
    answer = searched({40: 2}, broken={39, 40})[0]
    assert answer.startswith("One of") and [p for p in range(65) if f"<{p}>" in answer] == [39, 40, 41]


@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_no_commit_is_blamed_in_a_range_with_no_step(noise):
    assert not any("change <" in searched({}, seed=seed, noise=noise)[0] for seed in range(40))
    assert searched({})[0].startswith("No commit is blamed")


def test_a_slow_drift_or_a_step_that_does_not_repeat_blames_no_commit():
    for answer, _ in (searched(dict.fromkeys(range(65), 1.005)), searched({9: 1.1}, only_in="first")):
        assert answer == "BM changed over the range, but no single commit is confirmed as the cause."


def test_a_timeline_names_and_marks_each_step_and_shows_subjects_on_hover():
    results = timeline(range(65), {10: 1.5, 50: 0.5}, random.Random(0), noise=0.005)
    assert results.summary() == (
        "From 0000000000 to 0000000064: 1.3× faster. "
        'The steps are 0000000010 ("change <10>"), 1.5× slower; 0000000050 ("change <50>"), 2× faster.'
    )
    png(figure := results.plot(view="history"))
    assert not flaws(figure)
    assert [text.get_text().split()[-1] for text in figure.axes[0].texts] == ["<10>", "<50>"]
    assert any("change <7>\n0000000006" in spot.words for spot in spots_of(figure).points)


def history(repository, *repeats):
    suite = {"benchmarks/a.py": "import pkg\ndef time_x():\n    pkg.work(500)"}
    codes = (PACKAGE.format(count, i) if count else "broken(" for i, count in enumerate(repeats))
    return [repository.commit({"pkg.py": code, **suite})[:10] for code in codes]


def test_a_range_gives_its_commits_without_those_that_cannot_be_loaded(repository, capsys):
    first, second, broken, last = history(repository, 1, 1, None, 8)
    variants = xlalab.revisions("pkg:work", f"{first}..main")
    assert [*variants] == [first, second, last] and f"left out {broken}" in capsys.readouterr().err
    results = sweep(variants, lambda n: (n,), {"n": [500]})[1]
    assert results.header.timeline and results.header.origins[last].endswith(
        f"or before it {broken}, which cannot be run"
    )
    assert results.stepwise().comparisons[-1].ratio > 3
    for span, message in ((f"main..{first}", "give the older one first"), (f"{first}...main", "two dots")):
        with pytest.raises(InputError, match=message):
            xlalab.revisions("pkg:work", span)


@slow
def test_the_command_goes_on_after_a_stop_and_names_the_commit(repository, tmp_path):
    first, _, _, _, guilty, _ = history(repository, 1, 1, None, 1, 8, 8)
    runs = []

    def once(run):
        runs.append(run)
        if len(runs) > 1:
            run.stop()
        return run.execute()

    with pytest.raises(StoppedError):
        bisecting.bisect(Suite(repository.root / "benchmarks"), f"{first}..main", 20.0, once, print)
    words = [
        "bisect",
        "benchmarks",
        f"{first}..main",
        "--margin",
        "20",
        "--plot",
        str(tmp_path / "steps.png"),
    ]
    done = subprocess.run([sys.executable, "-m", "xlalab", *words], capture_output=True, text=True)
    assert (done.returncode, done.stdout[:22]) == (0, f'{guilty} ("change") '), done.stderr
    assert "passing over" in done.stderr and "5 commits to search" not in done.stderr
    assert (tmp_path / "steps.png").exists()
