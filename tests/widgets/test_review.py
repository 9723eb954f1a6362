from datetime import UTC, datetime

import pytest

from tests.plots.simulated import benchmarks, simulated
from xlalab import study
from xlalab.widgets import review_panel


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
    page, before = panel.viewer.tabs.pages["Overview"], panel.still()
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
    page = review_panel(f"name  old hits  new hits  delta\n{rows}").viewer.tabs.select("Cost model")
    assert "nothing says that hits is a cost" in page.text.value
