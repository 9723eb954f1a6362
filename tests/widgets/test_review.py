from datetime import UTC, datetime

import pytest

from tests.plots.simulated import benchmarks, simulated
from xlalab import study
from xlalab.widgets import review, review_panel


def go_text(nanoseconds):
    lines = [
        f"BenchmarkSort/{n} 1000 {nanoseconds * n + jitter} ns/op" for n in (10, 100) for jitter in range(6)
    ]
    return "\n".join(lines).encode()


def upload(panel, *files):
    details = {"type": "", "size": 0, "last_modified": datetime.now(UTC)}
    panel.upload.value = [details | {"name": name, "content": memoryview(content)} for name, content in files]


def ratios(panel):
    return [row.ratio for row in panel.results.comparisons]


def test_metric_and_family_narrow_the_figure_and_the_table():
    panel = review_panel()
    assert panel.results is None
    panel.paste.value = study("evaluator").claim.table
    assert len(panel.results.comparisons) == 16
    page, before = panel.viewer.tabs.pages["Table"], panel.still()
    panel.viewer.metric.value = "time"
    panel.viewer.family.index = 2
    assert panel.still() != before
    assert "-14.0%" in page.text.value
    assert "BM_UnaryOp" not in page.text.value
    assert "(cpu)" not in page.text.value


def test_text_without_a_table_leaves_no_stale_verdicts():
    panel = review_panel(study("ffi").claim.table)
    panel.paste.value = "It is <b>much</b> faster."
    assert "no table found" in panel.message.value
    assert (panel.results, panel.still()) == (None, b"")


def test_files_accumulate_and_the_base_can_be_chosen():
    panel = review_panel(study("ffi").claim.table)
    upload(panel, ("bench.txt", go_text(1000)))
    assert ratios(panel) == [None, None]
    upload(panel, ("bench.txt", go_text(500)))
    assert ratios(panel) == pytest.approx([0.5, 0.5], rel=0.01)
    panel.base.index = 1
    assert ratios(panel) == pytest.approx([2, 2], rel=0.01)
    panel.clear_button.click()
    assert panel.results is None


def test_base_files_pool_the_rest():
    panel = review_panel()
    upload(
        panel,
        *((f"{side}{i}.txt", go_text(ns + i)) for side, ns in (("a", 1000), ("b", 500)) for i in (1, 2)),
    )
    assert len(panel.results.header.variants) == 4
    panel.base_files.value = ["b1.txt", "b2.txt"]
    assert ratios(panel) == pytest.approx([2, 2], rel=0.01)


def test_a_saved_run_gets_right_ratios_against_another_base(tmp_path):
    simulated(benchmarks("f"), {"old": 1, "new": 0.5, "best": 0.25}).save(tmp_path / "run.jsonl")
    panel = review_panel()
    upload(panel, ("run.jsonl", (tmp_path / "run.jsonl").read_bytes()))
    panel.base.value = "new"
    assert ratios(panel) == pytest.approx([2, 0.5], rel=0.02)


def test_a_metric_of_unknown_direction_gets_no_cost_model():
    rows = "".join(f"A/{n}  {n}00 ± 0%  {n}0 ± 0%  -90.00%  (p=0.000 n=10+10)\n" for n in (1, 2, 4))
    page = review_panel(f"name  old hits  new hits  delta\n{rows}").viewer.tabs.select("Why")
    assert "nothing says that hits is a cost" in page.select("Cost model").text.value


def test_a_wrong_file_is_listed_and_blocks_no_other():
    panel = review_panel()
    upload(panel, ("old.txt", go_text(1000)), ("notes.txt", b"hello"), ("new.txt", go_text(500)))
    assert ratios(panel) == pytest.approx([0.5, 0.5], rel=0.01)
    assert "Left out" in panel.files.children[1].children[1].value
    panel.files.children[0].children[0].click()
    assert list(panel.review.files) == ["notes.txt", "new.txt"]
    assert ratios(panel) == [None, None]


def test_choices_stay_with_their_input_and_a_keystroke_discards_nothing():
    panel = review_panel()
    upload(panel, ("old.txt", go_text(1000)), ("new.txt", go_text(500)))
    panel.base.index, panel.viewer.margin.value = 1, 30
    panel.paste.value = "x"
    assert ratios(panel) == pytest.approx([2, 2], rel=0.01)
    panel.paste.value = study("ffi").claim.table
    assert (min(ratios(panel)), panel.viewer.margin.value) == (pytest.approx(0.564, abs=0.001), 2)
    panel.source.value = True
    assert (ratios(panel), panel.viewer.margin.value) == (pytest.approx([2, 2], rel=0.01), 30)


def test_base_files_stay_chosen_when_a_file_is_added():
    panel = review_panel()
    upload(panel, ("a1.txt", go_text(1000)), ("b1.txt", go_text(500)), ("b2.txt", go_text(501)))
    panel.base_files.value = ["b1.txt", "b2.txt"]
    upload(panel, ("a2.txt", go_text(1001)))
    assert ratios(panel) == pytest.approx([2, 2], rel=0.01)


def test_choosing_the_base_ends_the_warning_about_it():
    panel = review_panel()
    upload(panel, ("new.txt", go_text(500)), ("old.txt", go_text(1000)))
    assert panel.results.warnings
    panel.base.index = 1
    assert not panel.results.warnings


def test_a_path_stands_in_for_an_upload(tmp_path):
    panel = review_panel()
    panel.path.value = str(tmp_path / "absent.txt")
    assert "absent.txt" in panel.message.value
    (tmp_path / "here.txt").write_bytes(go_text(1000))
    panel.path.value = str(tmp_path / "here.txt")
    assert (len(ratios(panel)), panel.path.value) == (2, "")


def test_the_headline_counts_every_metric():
    def side(ns, allocations):
        return "".join(f"BenchmarkA 1000 {ns}.{i} ns/op {allocations} allocs/op\n" for i in range(8)).encode()

    panel = review_panel()
    upload(panel, ("old.txt", side(1000, 1)), ("new.txt", side(750, 3)))
    assert "is 1.3× faster. new has 3× higher allocs/op." in panel.viewer.answer.value


def test_the_report_is_of_the_chosen_family():
    panel = review_panel(study("evaluator").claim.table)
    panel.viewer.family.index = 2
    assert "BM_UnaryOp" not in panel.viewer.tabs.select("Share").markdown.value


def test_a_row_of_memory_is_not_shown_under_time():
    panel = review_panel(
        "| Change | Before [a] | After [b] | Ratio | Benchmark (Parameter) |\n|--|--|--|--|--|\n"
        "| - | 2.00±0.01ms | 1.00±0.01ms | 0.5 | m.A.time_it |\n| + | 100M | 200M | 2 | m.A.peakmem_it |\n"
    )
    assert [row.benchmark.name for row in panel.viewer.view.narrowed().comparisons] == ["m.A.time_it"]
    assert len(panel.results.comparisons) == 2


def test_text_that_cannot_be_read_beside_files_is_said_and_the_name_follows_the_base():
    panel = review_panel()
    upload(panel, ("a.txt", go_text(1000)), ("b.txt", go_text(500)))
    panel.paste.value = "no table here"
    assert "The text is left out" in panel.message.value
    panel.base.index = 1
    assert panel.results.header.name == "b vs a"


def test_running_the_cell_again_keeps_what_was_given(monkeypatch):
    monkeypatch.setattr(review, "current_cell", lambda: "one")
    example = study("ffi").claim.table
    upload(review_panel(example), ("old.txt", go_text(1000)), ("new.txt", go_text(500)))
    assert ratios(review_panel(example)) == pytest.approx([0.5, 0.5], rel=0.01)
    assert review_panel().results is None
