"""What a reader chooses to see, without widgets."""

import io

import numpy as np
import pytest
from PIL import Image

import xlalab
from tests.plots.legibility import words
from tests.plots.simulated import benchmarks, simulated
from xlalab.explanation import cost_model
from xlalab.plots.spots import spots_of
from xlalab.plots.style import colour, png
from xlalab.studies.published import overlays
from xlalab.widgets.models.view import View, Zoom

SIZES = [8, 64, 512, 4096]


def view_of(results, **fields):
    view = View("nothing", results=results, **fields)
    view.settle()
    return view


@pytest.fixture
def view():
    return view_of(simulated(benchmarks("f", n=SIZES)))


def drawn(view):
    picture = png(figure := view.figure(), quickly=True)
    return Image.open(io.BytesIO(picture)).convert("RGB"), spots_of(figure)


def test_each_spot_lies_on_its_point_in_the_picture(view):
    picture, spots = drawn(view)
    ratios = [spot for spot in spots.points if spot.chart == 1]
    assert [spot.row.benchmark.params["n"] for spot in ratios] == SIZES
    for spot in ratios:
        pixel = picture.getpixel((round(spot.x * picture.width), round(spot.y * picture.height)))
        assert pixel == pytest.approx(tuple(bytes.fromhex(colour("new")[1:])), abs=12)
        assert spots.charts[1].size_at(spot.x) == pytest.approx(spot.row.benchmark.params["n"])


def test_each_name_s_box_lies_on_its_text(view):
    picture, spots = drawn(view)
    for name, (left, top, width, height) in spots.names:
        corners = np.multiply([left, top, left + width, top + height], picture.size * 2)
        inside = {tuple(pixel) for pixel in np.reshape(picture.crop(tuple(corners.round())), (-1, 3))}
        assert [each for each in ("old", "new") if tuple(bytes.fromhex(colour(each)[1:])) in inside] == [name]


def test_a_point_tells_its_case_times_change_interval_and_verdict(view):
    case, old, new, change, verdict = drawn(view)[1].points[0].words.splitlines()
    assert (case, old[:4], new[:4], verdict) == ("f/8", "old:", "new:", "better")
    assert change.startswith(("-20.", "-19."))
    assert "(" in change


@pytest.mark.parametrize(
    ("low", "high", "kept"), [(60, 600, [64, 512]), (100, 200, [64, 512]), (1, 9, [8, 64])]
)
def test_a_zoom_keeps_a_curve_and_is_not_shared(view, low, high, kept):
    view.zoom = Zoom("n", low, high)
    assert [row.benchmark.params["n"] for row in view.narrowed().comparisons] == kept
    assert len(view.to_share().comparisons) == len(SIZES)


def test_a_hidden_series_leaves_the_chart_and_stays_in_the_legend(view):
    view.hidden = {"new"}
    _, spots = drawn(view)
    assert (len(spots.points), list(dict(spots.names))) == (len(SIZES), ["old", "new"])


def test_the_previous_run_stays_behind_and_answers_no_pointer(view):
    before = len(drawn(view)[1].points)
    view.previous = simulated(benchmarks("f", n=SIZES), {"old": 1, "new": 0.5})
    _, spots = drawn(view)
    assert (len(spots.points), spots.names[-1][0]) == (before, "previous run")


def test_published_points_do_not_stretch_the_axes_of_a_sweep():
    study = xlalab.study("reachability")
    results = simulated(study.experiment({"n": [64, 256, 1024]}).benchmarks())
    view = view_of(results, overlays=overlays(study))
    low, high = view.figure().axes[0].get_xlim()
    assert 32 < low < high < 2048
    assert "published" in dict(drawn(view)[1].names)


def test_the_releases_lie_beside_a_run_only_where_their_cases_do():
    study = xlalab.study("reachability")
    releases = overlays(study, simulated(study.experiment().benchmarks(), {"old": 1, "new": 0.5}))[1:]
    view = view_of(simulated(study.experiment({"n": [64, 256, 1024]}).benchmarks()), overlays=releases)

    def theirs():
        return {spot.words.splitlines()[0] for spot in drawn(view)[1].points if spot.beside}

    assert theirs() == {f"BM_HloReachabilityBuild/{n}, XLA's releases" for n in (64, 128, 256, 512)}
    view.zoom = Zoom("n", 256, 1024)
    assert theirs() == {f"BM_HloReachabilityBuild/{n}, XLA's releases" for n in (256, 512)}
    view.results = simulated(study.experiment({"n": [256, 1024], "graph": "random"}).benchmarks())
    assert theirs() == set()
    assert "releases" not in words(view.figure())


def test_a_sweep_of_size_and_threads_gets_a_curve_for_each_count():
    cases = xlalab.study("evaluator").experiment({"n": [16, 64, 256], "threads": [1, 2]}).benchmarks()
    assert [chart.parameter for chart in drawn(view_of(simulated(cases)))[1].charts] == ["n"] * 4


def test_a_recording_says_so_wherever_it_goes():
    view = view_of(xlalab.study("ffi").recorded())
    assert "recorded" in view.table().lower()
    assert cost_model(view.judged()).source == "recorded"
    assert "recorded" in view.to_share().to_markdown().lower()


def test_the_claim_does_not_stand_in_for_a_run_with_no_rows():
    stopped = simulated([])
    view = view_of(stopped, alone=stopped, overlays=overlays(xlalab.study("reachability")))
    assert view.summary() == "There are no results."
