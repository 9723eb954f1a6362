"""Saved runs against each other."""

import math
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import xlalab
from tests.measure.fakes import FakeProcessor, fake_run
from tests.plots.legibility import flaws
from tests.results.made import results, samples, steady
from xlalab.cli import main
from xlalab.errors import InputError
from xlalab.results import Results
from xlalab.results.compare_runs import against_base, side_by_side
from xlalab.results.records import Batch, Sample


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, new=1.0, processor=None, sizes=(10, 20), **header):
    run = fake_run(lambda n, v, _: n * 1e-6 * (new if v == "new" else 1), processor, sizes, name)[0].execute()
    Results(replace(run.header, **header), run.records).save(name)
    return name


def compare(arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["xlalab", "compare", *arguments.split()])
    with pytest.raises(SystemExit) as ending:
        main()
    return ending.value.code, capsys.readouterr().err


def test_each_variant_is_compared_with_its_namesake():
    compared = xlalab.read(saved("b", new=3), base=saved("a"))
    table = compared.table()
    assert list(zip(table.base, table.variant, strict=True))[:2] == [
        ("old @ a", "old @ b"),
        ("new @ a", "new @ b"),
    ]
    assert list(table.ratio) == pytest.approx([1, 3, 1, 3], rel=0.02)
    assert list(table.verdict) == ["inconclusive", "worse"] * 2
    assert flaws(compared.plot()) == []
    compared.save("both")
    assert xlalab.read("both").table().equals(table)


def test_the_gate_fails_with_a_base_and_says_that_it_did_not_compare_without(monkeypatch, capsys):
    saved("a", new=0.25), saved("b", new=0.75), saved("c", new=0.25)
    code, said = compare("--base a b --fail-on-regression 5", monkeypatch, capsys)
    assert (code, said.count("regression: ")) == (1, 2)
    assert compare("--base a c --fail-on-regression 5", monkeypatch, capsys)[0] == 0
    code, said = compare("a b --fail-on-regression 5", monkeypatch, capsys)
    assert "gate: passed" not in said
    assert "the runs were not compared with each other" in said


@pytest.mark.parametrize(
    "processor",
    [
        FakeProcessor(slowness=lambda now: 1.4),
        FakeProcessor(shared=lambda now, cpu: True, slowness=lambda now: 1.7),
    ],
)
def test_another_clock_speed_or_a_shared_core_is_no_regression(processor):
    table = xlalab.read(saved("b", processor=processor), base=saved("a")).table()
    assert table.ratio.min() > 1.3
    assert set(table.verdict) == {"inconclusive"}


@pytest.mark.parametrize(("factor", "verdict"), [(3.7, "inconclusive"), (8, "worse")])
def test_threaded_code_needs_a_larger_change_since_load_alone_has_moved_it_by_3_7_times(factor, verdict):
    for name, seconds in (("a", 1e-5), ("b", factor * 1e-5)):
        fake_run(lambda *_, s=seconds: s, threaded=frozenset({"new"}))[0].execute().save(name)
    table = xlalab.read("b", base="a").table()
    assert list(table.verdict) == ["worse", verdict]
    assert "threads depend on the other cores" in table.note[1]


@pytest.mark.parametrize(
    ("shared", "verdicts"), [("slow", ["inconclusive"] * 2), ("fast", ["worse", "better"])]
)
def test_threads_that_are_slower_on_shared_cores_get_no_verdict(shared, verdicts):
    for name, seconds in (("fast", 1e-5), ("slow", 2e-4)):
        processor = FakeProcessor(shared=lambda *_, name=name: name == shared)
        fake_run(lambda *_, s=seconds: s, processor, threaded=frozenset({"new"}))[0].execute().save(name)
    rows = [xlalab.read(new, base=old).comparisons[1] for old, new in (("fast", "slow"), ("slow", "fast"))]
    assert [row.verdict for row in rows] == verdicts
    assert all(("new @ slow ran on shared cores" in row.notes[-1]) == (shared == "slow") for row in rows)


def test_times_from_another_processor_get_no_verdict():
    compared = xlalab.read(saved("b", new=3, machine={"cpu": "Another"}), base=saved("a"))
    assert set(compared.table().verdict) == {"inconclusive"}
    assert "different processors" in compared.warnings[0]


def test_several_runs_of_a_side_pool_and_a_case_on_one_side_is_named():
    new = [saved(f"new{i}", new=2, sizes=(10, 30)) for i in range(3)]
    table = xlalab.read(*new, base=[saved(f"old{i}") for i in range(3)]).table()
    rows = table[table.variant == "new @ new"]
    assert list(rows.verdict) == ["worse", "inconclusive", "inconclusive"]
    assert list(rows.note)[1:] == ["only in new @ old", "only in new @ new"]


def test_runs_of_one_function_are_compared_with_or_without_a_base():
    files = saved("a", variants=("new",)), saved("b", new=3, variants=("new",))
    for compared in (xlalab.read(*files), xlalab.read(files[1], base=files[0])):
        assert list(compared.table().verdict) == ["worse"] * 2
        assert "separate runs" in compared.table().note[0]


def test_runs_without_a_common_variant_are_refused():
    with pytest.raises(InputError, match="no variant in common: a has old, new, and b has x, y"):
        xlalab.read(saved("b", variants=("x", "y")), base=saved("a"))


def test_the_processes_of_two_duels_are_no_partners_and_memory_needs_no_allowance():
    for name, factor in (("a", 1), ("b", 1.2)):
        timed = [Sample("BM", v, "time", factor + p / 1000, p) for v in ("old", "new") for p in range(8)]
        held = [replace(sample, metric="memory", value=1000 * factor) for sample in timed]
        results(*timed, *held, machine={"cpu": "one"}, design="duel").save(name)
    assert list(xlalab.read("b", base="a").table().verdict) == ["inconclusive"] * 2 + ["worse"] * 2


def test_a_run_of_version_1_can_be_a_base():
    earlier = Path(__file__).parents[1] / "fixtures/run-v1.jsonl"
    Path("again").write_bytes(earlier.read_bytes())
    table = xlalab.read("again", base=earlier).table()
    assert set(table.ratio.dropna()) == {1}
    assert set(table.verdict) == {"inconclusive"}


def with_a_stray_process(processes, design="interleaved", statistic="trimmed"):
    """Both variants take 1 s, except that `new` takes 2 s in the first process."""
    batches = [
        Batch("BM", "time", i, 0, "quiet", 9, {"old": 1.0, "new": new}, {"new": math.log(new)}, pass_number=i)
        for i, new in enumerate([2.0] + [1.0] * (processes - 1))
    ]
    return results(*batches, design=design, statistic=statistic)


@pytest.mark.parametrize("processes", [5, 8, 12])
@pytest.mark.parametrize("design", ["interleaved", "guests"])
def test_a_trimmed_run_leaves_a_stray_process_out_only_among_guests_however_it_is_shown(processes, design):
    run = with_a_stray_process(processes, design)
    expected = pytest.approx(1.0 if design == "guests" else 2 ** (1 / processes))
    assert run.comparisons[0].value == expected
    assert side_by_side([with_a_stray_process(8), run]).comparisons[1].value == expected
    row = against_base([run], [run], ["a", "b"], 2.0).comparisons[1]
    assert (row.base_value, row.value) == (expected, expected)


@pytest.mark.parametrize("design", ["interleaved", "guests"])
def test_a_mean_leaves_no_process_out_and_each_run_keeps_its_statistic(design):
    runs = [with_a_stray_process(5, "guests"), with_a_stray_process(5, design, "mean")]
    for order in (runs, runs[::-1]):
        side_by_side(order).save("both", overwrite=True)
        assert list(xlalab.read("both").table().ratio) == [run.comparisons[0].ratio for run in order]
    assert [run.comparisons[0].ratio for run in runs] == pytest.approx([1.0, 1.2])


def test_a_mean_is_neither_judged_against_a_typical_call_nor_pooled_with_it():
    saved("typical", statistic="trimmed"), saved("mean", new=3.0)
    row = xlalab.read("mean", base="typical").comparisons[1]
    assert (row.verdict, row.ratio) == ("inconclusive", pytest.approx(3, rel=0.05))
    assert "measure both again" in row.notes[-1]
    with pytest.raises(InputError, match="cannot be pooled"):
        xlalab.read(saved("third"), base=["typical", "mean"])


def test_a_stray_run_is_left_out_of_a_trimmed_pool():
    stray, usual = (
        with_a_stray_process(1),
        results(*with_a_stray_process(2).records[1:], design="interleaved", statistic="trimmed"),
    )
    compared = against_base([usual] * 5, [stray, *[usual] * 4], ["a", "b"], 2.0)
    assert compared.comparisons[1].ratio == pytest.approx(1.0)


def test_a_variant_named_like_a_label_stays_in_its_own_run():
    records = [
        replace(s, process=i % 10) for i, s in enumerate(samples(**{"f": steady(1), "f @ b": steady(1.1)}))
    ]
    duel = results(*records, variants=("f", "f @ b"), design="duel")
    rows = side_by_side([duel, duel], ["a", "b @ c"]).comparisons
    assert [(row.verdict, row.notes) for row in rows] == [("worse", ())] * 2


def test_a_comparison_of_two_runs_can_lie_beside_another():
    compared = xlalab.read(saved("b", new=3), base=saved("a"))
    twice = side_by_side([compared, compared], ["x", "y"]).table()
    assert list(twice[twice.variant == "new @ b @ y"].verdict) == ["worse"] * 2
