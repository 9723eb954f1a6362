import base64
import html
import inspect
import os
import re
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numba import njit

import xlalab
from tests.matrix import slow
from xlalab.errors import InputError
from xlalab.measure.worker import warm
from xlalab.measure.worker.warm import warm_worker
from xlalab.results import load
from xlalab.results.library import saved_runs
from xlalab.results.records import Batch
from xlalab.studies.catalog.reachability import on_graphs
from xlalab.studies.catalog.shapes import on_shapes
from xlalab.widgets import notebook, run_panel, scorecard_panel
from xlalab.widgets.models.view import Zoom
from xlalab.xla.memory import cells

SORTS = {"numpy": np.sort, "stable": lambda x: np.sort(x, kind="stable")}


def sorting_panel(sizes=(8, 64, 512), variants=SORTS):
    return xlalab.panel(variants, setup=lambda n: (np.arange(n),), grid={"n": iter(sizes)})


def status(panel):
    return html.unescape(panel.activity.message.value)


def table(panel):
    return panel.viewer.tabs.select("Table").text.value


def why(panel, page):
    return panel.viewer.tabs.select("Why").select(page).text.value


def names(results):
    return [row.benchmark.name for row in results.comparisons]


def after_first_case(panel, action):
    """Acts on the run's own thread, between two cases, so that the test needs no clock."""
    done = threading.Event()

    def watch(change):
        if re.match(r"[1-9]\d*% done", change.new) and not done.is_set():
            done.set()
            action()

    panel.activity.message.observe(watch, "value")


@pytest.fixture(scope="module")
def measured():
    panel = sorting_panel()
    assert panel.results is None
    panel.cases.axes["n"].slider.index = (0, 1)
    panel.run_button.click()
    panel.run_button.click()
    panel.wait()
    return panel


def test_run_measures_the_chosen_cases_once_and_shows_them(measured):
    assert names(measured.results) == ["n=8", "n=64"]
    assert status(measured).startswith("Finished 2 cases")
    assert measured.results.summary() in html.unescape(measured.viewer.answer.value)
    assert bytes(measured.viewer.figure.image.value).startswith(b"\x89PNG")
    assert "n=64" in table(measured)
    assert not measured.run_button.disabled
    assert measured.activity.stop_button.disabled


def test_every_view_shows_something_or_says_why_not(measured):
    viewer, reasons = measured.viewer, {}
    for kind in reversed(viewer.kind.options):
        viewer.kind.value = kind
        assert viewer.figure.problem.value == "", kind
        if not viewer.figure.image.value:
            reasons[kind] = viewer.figure.text.value
    assert list(reasons) == ["speed-up", "heat map"]
    assert "two parameters" in reasons["heat map"]
    assert all(why(measured, page) for page in viewer.why.pages)


def test_the_margin_judges_again_without_measuring(measured):
    records = measured.results.records
    measured.viewer.margin.value = 50
    assert {row.margin for row in measured.results.comparisons} == {50}
    assert "margin of 50%" in table(measured)
    assert measured.results.records == records
    measured.viewer.margin.value = 2


def test_saving_never_replaces_a_file_and_downloads_hold_the_table(measured, tmp_path):
    share = measured.viewer.tabs.select("Share")
    share.path.value = str(tmp_path / "mine.jsonl")
    share.save_button.click()
    assert load(share.path.value).records == measured.results.records
    (tmp_path / "mine.jsonl").write_text("precious")
    share.save_button.click()
    assert "exists" in share.message.value
    assert (tmp_path / "mine.jsonl").read_text() == "precious"
    download = re.search(r'"results.md" href="[^,]+,([^"]+)', share.text.value)[1]
    assert base64.b64decode(download).decode() == share.markdown.value == measured.results.to_markdown()


@slow
def test_an_earlier_run_is_laid_over_the_new_one(measured):
    panel = sorting_panel([8])
    panel.run()
    panel.wait()
    alone = panel.viewer.picture()
    panel.overlay.value = measured.results.path
    assert panel.viewer.picture() not in (alone, b"")
    runs = [run.header.run_name for run in (panel.results, measured.results)]
    assert panel.viewer.shown.header.variants == tuple(f"{name} @ {run}" for run in runs for name in SORTS)
    assert names(panel.results) == ["n=8"]


def test_stop_keeps_what_is_finished_and_resume_ignores_changed_controls():
    panel = sorting_panel()

    def interfere():
        panel.cases.axes["n"].slider.index = (2, 2)
        panel.activity.stop_button.click()

    after_first_case(panel, interfere)
    panel.run()
    assert names(panel.wait()) == ["n=8"]
    assert status(panel) == "Stopped, with 1 case kept. Not finished: 1 of 16 passes done, over 1 of 3 cases."
    panel.resume_button.click()
    assert names(panel.wait()) == ["n=8", "n=64", "n=512"]
    panel.run()
    assert names(panel.wait()) == ["n=512"]


@slow
def test_two_panels_take_turns():
    first, second, events = sorting_panel([8, 64]), sorting_panel([8]), []
    waiting = threading.Event()
    first.activity.message.observe(lambda change: events.append(("first", change.new)), "value")
    second.activity.message.observe(lambda change: events.append(("second", change.new)), "value")
    second.activity.message.observe(lambda change: "waiting" in change.new and waiting.set(), "value")
    after_first_case(first, lambda: (second.run(), waiting.wait(60)))
    first.run()
    assert (names(first.wait()), names(second.wait())) == (["n=8", "n=64"], ["n=8"])
    assert waiting.is_set()
    assert [who for who, text in events if "n=" in text] == ["first", "first", "second"]


def test_a_failing_variant_is_named_as_text():
    def broken(x):
        raise ValueError("<b>no</b>")

    panel = sorting_panel([8], {"numpy": np.sort, "<i>broken": broken})
    panel.run()
    assert panel.wait().failed
    assert "A variant failed" in status(panel)
    assert "&lt;b&gt;no" in table(panel)
    assert "<i>" not in table(panel) + panel.viewer.answer.value


def test_a_function_whose_cell_ran_again_is_timed_in_its_new_form():
    cell = {}
    exec("def mine(x): raise ValueError('first draft')", cell)
    panel = sorting_panel([8], {"numpy": np.sort, "mine": cell["mine"]})
    exec("def mine(x): return x.copy()", cell)
    panel.run()
    assert not panel.wait().failed


def test_a_panel_takes_all_that_a_sweep_takes(tmp_path):
    assert inspect.signature(xlalab.panel).parameters == inspect.signature(xlalab.sweep).parameters
    options = {
        "margin": 7,
        "out": tmp_path / "mine.jsonl",
        "name": "alone",
        "metrics": ["memory"],
        "inputs": 2,
    }
    panel = xlalab.panel({"sort": np.sort}, lambda n: np.ones(n), {"n": [800]}, preset="thorough", **options)
    assert (panel.preset.value, status(panel)) == ("thorough", "Ready: 1 case, sort alone.")
    panel.preset.value = "quick"
    panel.run()
    header = panel.wait().header
    assert (header.name, header.margin, panel.results.path) == ("alone", 7, options["out"])
    assert [row.metric.name for row in panel.results.comparisons] == ["memory"]
    panel.run()
    assert "exists" in status(panel)


def test_bad_arguments_raise_in_the_cell():
    with pytest.raises(InputError, match="one or more"):
        xlalab.panel({})
    with pytest.raises(InputError, match="grid maps"):
        xlalab.panel(SORTS, grid=[1, 2])


def test_a_study_measures_its_published_cases_until_a_parameter_moves():
    panel = xlalab.study("reachability").panel()
    size, panel.live.value = panel.cases.parameters.axes["n"], False
    assert (
        status(panel) == f"Ready: {len(xlalab.study('reachability').published_cases)} cases, new against old."
    )
    size.slider.index = (1, 3)
    assert (panel.cases.mode.value, status(panel)) == ("sweep", "Ready: 3 cases, new against old.")
    for typed, said in [
        ("100, 250", "2 cases"),
        ("-1", "whole number from 1"),
        ("4,096", "one value or several"),
    ]:
        size.text.value = typed
        assert said in status(panel)
    panel.run()
    assert panel.wait() is None
    size.text.value = ""
    panel.variants.children[0].value = False
    assert "two variants or more" in status(panel)


def test_a_study_panel_shows_the_question_and_the_caveat():
    study = xlalab.study("shapes")
    heading = html.unescape(study.panel().children[1].value)
    assert study.question in heading
    assert study.claim.caveat in heading


@slow
def test_the_code_and_work_tabs_explain_the_chosen_case():
    panel = xlalab.study("shapes").panel()
    panel.explain.code_button.click()
    panel.wait()
    assert "indirect calls" in why(panel, "Code"), status(panel)
    panel.explain.work_button.click()
    panel.wait()
    assert "index pushes" in why(panel, "Work"), status(panel)


@slow
def test_the_lines_parts_and_suggest_tabs_explain_own_kernels():
    @njit
    def total(x):
        s = 0.0
        for i in range(len(x)):
            s += x[i]
        return s

    variants = {"loop": total, "method": njit(lambda x: x.sum())}
    panel = xlalab.panel(variants, setup=lambda n: (np.ones(n),), grid={"n": [4096]})
    for button, page, text in (
        (panel.explain.lines_button, "Lines", "Not vectorised"),
        (panel.explain.parts_button, "Parts", "for i in range(len(x))"),
        (panel.explain.suggest_button, "Suggest", "reassoc"),
    ):
        assert text not in why(panel, page)
        button.click()
        panel.wait()
        assert text in html.unescape(why(panel, page)), status(panel)


@slow
def test_the_scorecard_is_measured_here():
    panel = scorecard_panel()
    for toggle in panel.studies.children:
        toggle.value = toggle.description == "shapes"
    panel.run_button.click()
    panel.activity.wait()
    assert list(panel.results) == ["shapes"], status(panel)
    assert re.search(r"(?s)Measured on .*[01] of 1 hold", panel.table.text.value)
    assert panel.figure.image.value


def test_stop_ends_the_doctor_too():
    panel = sorting_panel()
    after_first_case(panel, panel.activity.stop_button.click)
    panel.doctor_button.click()
    panel.wait()
    assert (status(panel), panel.doctor_button.disabled) == ("Stopped.", False)


@slow
def test_one_click_runs_the_doctor():
    panel = sorting_panel()
    panel.doctor_button.click()
    panel.wait()
    tabs = panel.viewer.tabs
    assert tabs.bar.value == "Runs", status(panel)
    assert "floor" in tabs.pages["Runs"].text.value.lower()


def test_the_folded_heading_says_that_broadcast_is_built_from_a_description():
    heading = xlalab.study("broadcast").panel().children[1].value
    assert "built from a description" in heading.partition("</summary>")[0]


@pytest.mark.parametrize("study", [on_graphs({"mine": [("a", "b")]}), on_shapes("(f32[], ())")], ids=repr)
def test_a_study_on_your_own_input_opens_without_the_shipped_figures(study):
    panel = study.panel()
    assert panel.viewer.shown is None
    assert "Press Run" in panel.viewer.answer.value
    assert [label for label, _ in panel.overlay.options if "recorded" in label] == []
    assert (panel.cases.mode.value, status(panel)) == ("given", "Ready: 1 case, new against old.")


def test_a_run_in_progress_is_not_called_unfinished():
    panel, seen = sorting_panel([8, 64]), []
    panel.viewer.figure.image.observe(
        lambda _: seen.append(panel.viewer.answer.value + table(panel)), "value"
    )
    panel.run()
    panel.wait()
    assert re.search("first look|So far", seen[0]) and not re.search("first look|So far", seen[-1])
    assert not re.search("(?i)not finished", "".join(seen))


def test_stop_keeps_the_worker_warm_even_within_a_long_call(tmp_path):
    def slow_in_a_fork(n):
        if os.getppid() != caller:
            (tmp_path / "timing").touch()
            time.sleep(15)
        return n

    caller = os.getpid()
    panel = xlalab.panel({"slow": slow_in_a_fork}, grid={"n": [1]})
    panel.run()
    while panel.activity.busy and not (tmp_path / "timing").exists():
        time.sleep(0.01)
    worker = warm._warm.worker
    panel.activity.stop()
    panel.wait()
    assert status(panel).startswith("Stopped")
    assert worker.alive


@slow
def test_showing_a_study_compiles_its_kernels_and_runs_none_of_a_users_code(tmp_path):
    own = xlalab.panel({"touch": lambda: (tmp_path / "ran").touch()})
    study = xlalab.study("memory").panel()
    for panel in (own, study):
        panel._ipython_display_()
        panel.warming.thread.join()
    assert not (tmp_path / "ran").exists()
    assert study.results is None
    assert warm_worker().call(lambda: len(cells.default_constructed(cells.cell_type("new")).signatures)) == 1


@slow
def test_a_click_during_a_run_is_answered_when_it_ends():
    panel = sorting_panel([8, 64])
    panel.run()
    row = panel.wait().comparisons[1]
    after_first_case(panel, lambda: panel.open_case(row))
    panel.run()
    assert panel.wait().finished
    assert status(panel).startswith("Lines, Source, Code and Work show n=64")


def test_stop_during_a_set_up_keeps_the_worker_for_the_next_run(tmp_path):
    def setup(n):
        (tmp_path / "begun").touch()
        while not (tmp_path / "stopped").exists():
            time.sleep(0.01)
        return np.arange(n)

    panel = xlalab.panel(SORTS, setup, {"n": [8]})
    panel.warming.start = lambda: None
    panel.run()
    while panel.activity.busy and not (tmp_path / "begun").exists():
        time.sleep(0.01)
    worker = warm._warm.worker
    panel.activity.stop()
    panel.wait()
    (tmp_path / "stopped").touch()
    panel.run()
    assert not panel.wait().failed
    assert warm_worker() is worker


def timings(results, case):
    return [batch for batch in results.of_kind(Batch) if batch.benchmark == case]


def test_live_is_on_for_a_shipped_study_and_runs_no_code_of_yours_until_it_is_switched_on():
    study = xlalab.study("memory")
    assert (study.panel().live.value, study.joined_by(mine=njit(lambda a, b: 0)).panel().live.value) == (
        True,
        False,
    )
    assert not replace(study, setup=lambda **_: None).panel().live.value
    panel = sorting_panel()
    panel.cases.axes["n"].slider.index = (0, 0)
    assert panel.wait() is None
    panel.live.value = True
    assert names(panel.wait()) == ["n=8"]


@slow
def test_live_takes_over_what_was_measured_until_the_code_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XLALAB_HOME", str(tmp_path))
    cell = {}
    exec("def mine(x): return x.copy()", cell)
    panel = sorting_panel(variants={"numpy": np.sort, "mine": cell["mine"]})
    slider = panel.cases.axes["n"].slider
    slider.index, panel.live.value = (0, 0), True
    first = timings(panel.wait(), "n=8")
    slider.index = (0, 1)
    assert (names(panel.wait()), timings(panel.results, "n=8")) == (["n=8", "n=64"], first)
    assert [run.path for run in saved_runs()] == [panel.results.path]
    exec("def mine(x): return x + 0", cell)
    slider.index = (0, 0)
    assert first and not any(batch in first for batch in timings(panel.wait(), "n=8"))
    assert len(saved_runs()) == 2


def test_many_moves_start_one_run_and_run_takes_over_from_it(monkeypatch):
    monkeypatch.setattr(run_panel, "_AT_REST", 60)
    panel, started = sorting_panel(), []
    monkeypatch.setattr(panel.runs, "live_run", lambda *given: started.append(given))
    panel.live.value = True
    for ends in [(0, 1), (1, 1), (1, 2), (2, 2)] * 5:
        panel.cases.axes["n"].slider.index = ends
    assert not panel.run_button.disabled
    panel.run_button.click()
    assert (names(panel.wait()), started) == (["n=512"], [])


@slow
def test_a_large_case_waits_for_run_and_is_not_opened_by_a_click():
    panel = xlalab.study("reachability").panel()
    after_first_case(panel, panel.activity.stop)
    panel.cases.parameters.axes["n"].text.value = "64 262144"
    assert not panel.wait().finished
    panel.resume_button.click()
    small, large = panel.wait().comparisons
    assert (small.status, large.status) == ("ok", "skipped")
    assert "1 large case waits until you press Run" in status(panel)
    panel.open_case(large)
    assert not panel.activity.busy
    assert "needs 8" in status(panel)


@slow
def test_settle_gives_only_the_inconclusive_rows_further_passes_and_only_once():
    def wobbly(n):
        return sum(range(1000 * (9 if n > 1 else 1) + os.getpid() * 7919 % 200))

    variants = {"old": lambda n: sum(range(1100)), "new": wobbly}
    panel = xlalab.panel(variants, grid={"n": [1, 2]}, check=False, margin=0)
    panel.run()
    before = panel.wait()
    unclear, clear = before.comparisons
    panel.viewer.margin.value = abs(unclear.ratio - 1) * 100  # Its interval then lies across the edge.
    assert (panel.runs.unsettled(panel.viewer.margin.value), clear.verdict) == (["n=1"], "worse")
    panel.settle_button.click()
    after = panel.wait()
    assert len(timings(after, "n=1")) > len(timings(before, "n=1"))
    assert timings(after, "n=2") == timings(before, "n=2")
    assert panel.settle_button.layout.display == "none"


@slow
def test_a_point_of_an_overlay_stays_open_when_the_overlay_goes(measured):
    panel = sorting_panel([8])
    panel.run()
    panel.wait()
    panel.overlay.value = measured.results.path
    panel.open_case(panel.viewer.shown.comparisons[-1])
    panel.wait()
    panel.overlay.index = 0
    assert panel.overlay.label == "nothing"
    assert "Source: stable against numpy" in why(panel, "Source")


def test_more_sizes_from_a_recording_take_the_name_the_ticked_variants_and_the_zoom():
    panel = xlalab.study("reachability").panel()
    panel.viewer.zoom(zoom := Zoom("n", 64, 128))
    panel.run_name.value = "mine"
    after_first_case(panel, panel.activity.stop)
    panel.more_button.click()
    header = panel.wait().header
    assert (header.run_name, header.variants, panel.viewer.view.zoom) == ("mine", ("old", "new"), zoom)


def test_the_saved_outcome_follows_the_margin(measured):
    measured._displayed, measured.viewer.margin.value = True, 37
    assert "margin of 37%" in measured._keeper.saved["data"]["text/html"]
    measured._displayed, measured.viewer.margin.value = False, 2


def test_save_is_beside_the_notebook_wherever_a_cell_has_gone(measured, tmp_path, monkeypatch):
    monkeypatch.setattr(notebook, "get_ipython", lambda: SimpleNamespace(starting_dir=str(tmp_path)))
    share = measured.viewer.tabs.select("Share")
    share.path.value = "here.jsonl"
    share.save_button.click()
    assert (tmp_path / "here.jsonl").exists() and str(tmp_path) in share.message.value
