import math
import random
from collections import Counter
from dataclasses import replace
from statistics import fmean

import pytest

from tests.measure.fakes import FakeProcessor, fake_run, planted
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.experiment import Call
from xlalab.measure.schedule import rounds
from xlalab.measure.schedule.core import CoreReading, is_undercut, lowered
from xlalab.measure.schedule.processor import _wide
from xlalab.results.passes import Conditions, compare_passes, usual_loop_seconds
from xlalab.results.records import Batch, Visit


def row_of(cost, processor=None, **options):
    [row] = fake_run(cost, processor, **options)[0].execute().comparisons
    return row


def holds(row, truth):
    return row.interval[0] <= truth <= row.interval[1]


def spells(seed, share=0.6, seconds=0.1):
    """Each CPU is shared or not for a spell at a time."""
    return lambda now, cpu: random.Random(f"{seed} {cpu} {now // seconds}").random() < share


@pytest.mark.parametrize(("ratio", "verdict"), [(0.95, "better"), (1.0, "same"), (1.05, "worse")])
@pytest.mark.parametrize("preset", ["quick", "thorough"])
def test_a_planted_change_is_found(ratio, verdict, preset):
    row = row_of(planted(ratio), preset=preset)
    assert (row.verdict, row.core, row.status) == (verdict, "quiet", "ok")
    assert row.ratio == pytest.approx(ratio, abs=0.012)
    assert row.base_value == pytest.approx(10e-6, rel=0.01)


def test_the_interval_holds_the_truth_through_shared_spells():
    rows = [
        row_of(planted(1.0, 0.87), FakeProcessor(spells(seed)), seed=seed, layout_error=0.02)
        for seed in range(60)
    ]
    assert sum(holds(row, 1.0) for row in rows) >= 54
    assert fmean(row.ratio for row in rows) == pytest.approx(1.0, abs=0.003)
    assert not {row.verdict for row in rows} & {"better", "worse"}


def test_the_ratio_on_a_shared_core_is_given_only_where_it_differs():
    differs, agrees = (
        row_of(planted(1.0, shared), FakeProcessor(spells(1, seconds=0.03))) for shared in (0.8, 1.0)
    )
    assert (differs.verdict, differs.core, agrees.notes) == ("same", "quiet", ())
    [note] = differs.notes
    assert note.startswith("on a shared core, as on a busy server, the change is -")
    assert float(note.split("is ")[1].split("%")[0]) == pytest.approx(-20, abs=1.5)


def test_it_moves_to_the_quiet_cpu():
    processor = FakeProcessor(lambda now, cpu: cpu == 0)
    run, _ = fake_run(planted(1.0, 0.87), processor)
    assert [visit.core_state for visit in run.execute().of_kind(Visit)] == ["quiet"] * 16
    assert processor.cpu == 1


@pytest.mark.parametrize(("ratio", "shared", "verdict"), [(1.0, 0.87, "inconclusive"), (0.5, 0.58, "better")])
def test_a_core_that_is_never_quiet_gives_a_shared_row_that_allows_for_a_quiet_one(ratio, shared, verdict):
    processor = FakeProcessor(lambda now, cpu: True)
    run, _ = fake_run(planted(ratio, shared), processor)
    [row] = (results := run.execute()).comparisons
    assert (row.core, row.verdict, row.ratio) == ("shared", verdict, pytest.approx(shared, abs=0.01))
    assert holds(row, ratio)
    assert processor.now < 2 * run.preset.survey_seconds + run.preset.seconds + run.preset.patience + 0.2
    assert "| shared |" in results.to_markdown()


def test_it_waits_out_a_spell_that_outlasts_the_limit():
    row = row_of(planted(1.0, 0.87), FakeProcessor(lambda now, cpu: now < 1.5))
    assert (row.core, row.ratio) == ("quiet", pytest.approx(1.0, abs=0.03))


def test_a_neighbour_that_pauses_only_for_moments_does_not_pass_for_a_quiet_core():
    # Each pause holds two readings of the sentinel at most, so some single rounds look quiet.
    processor = FakeProcessor(lambda now, cpu: now % 1e-3 > 0.45e-3)
    assert row_of(planted(1.0, 0.87), processor).core == "shared"


def test_a_thorough_run_is_not_judged_by_the_one_process_that_was_quiet():
    row = row_of(planted(1.02, 0.95), FakeProcessor(lambda now, cpu: now > 0.2), preset="thorough")
    assert (row.core, row.verdict) == ("shared", "inconclusive")
    assert "thorough" not in " ".join(row.notes)


def test_passes_that_were_mistaken_for_quiet_are_left_out():
    processor = FakeProcessor(lambda now, cpu: now < 0.2, quiet_level=1.6)
    run, _ = fake_run(planted(1.0, 0.8), processor)
    [row] = run.execute(
        watch=lambda: setattr(processor, "quiet_level", 1.6 if processor.now < 0.2 else 1.0)
    ).comparisons
    assert (row.core, row.ratio) == ("quiet", pytest.approx(1.0, abs=0.015))


@pytest.mark.parametrize("follows_clock", [True, False])
def test_drift_of_the_clock_does_not_bend_a_curve(follows_clock):
    processor = FakeProcessor(slowness=lambda now: 1.3 + 0.3 * math.sin(7 * now))
    run, _ = fake_run(planted(1.0), processor, (1, 2, 4, 8, 16), layout_error=0, follows_clock=follows_clock)
    per_element = [row.base_value / row.benchmark.elements for row in run.execute().comparisons]
    assert max(per_element) / min(per_element) < 1.01


def test_a_case_that_saw_one_clock_speed_is_still_scaled_to_the_runs():
    def batches(case, seconds, ticks):
        for i, tick in enumerate(ticks):
            # The sentinel's own noise makes the scaled times a little less steady than the raw ones.
            values = {"old": seconds * tick * (1 + 0.01 * (i % 2))}
            tick *= 1 - 0.001 * (i % 2)
            yield Batch(
                case, "time", 0, i, "quiet", 9, values, {}, pass_number=i, reference_loop_seconds=tick
            )

    slow, usual = list(batches("slow", 1.0, [1.3] * 5)), list(batches("usual", 2.0, [1.0] * 9))
    blank = replace(row_of(planted(1.0)), variant=None)
    assert compare_passes(
        blank, slow, Conditions(usual_loop_seconds(slow + usual))
    ).base_value == pytest.approx(1.0, rel=0.01)


def test_every_curve_is_whole_after_one_pass_and_later_passes_are_shuffled():
    run, bench = fake_run(planted(0.5), sizes=(8, 1, 4, 2))
    seen = {}
    run.execute(lambda progress: seen.setdefault(progress.label, progress.results))
    assert [row.ratio for row in seen["pass 2 of 16"].comparisons] == pytest.approx([0.5] * 4, abs=0.03)
    early, late = (seen[label].comparisons for label in ("pass 3 of 16", "done"))
    assert sum(r.estimate.half_width() for r in late) < sum(r.estimate.half_width() for r in early) / 2
    passes = [tuple(name for number, name in bench.visited if number == i) for i in range(16)]
    assert [number for number, _ in bench.visited] == sorted(list(range(16)) * 4)
    assert passes[0] == ("n=1", "n=2", "n=4", "n=8")
    assert len(set(passes)) > 6


def test_an_interrupted_pass_biases_nothing(tmp_path):
    out, sizes = tmp_path / "run.jsonl", (1, 2, 4, 8)
    processor = FakeProcessor(slowness=lambda now: 1 + now)  # The last pass is by far the slowest.
    run, bench = fake_run(planted(0.9), processor, sizes, out=out, layout_error=0)
    stopped = run.execute(watch=lambda: len(bench.visited) == 15 and run.stop())
    assert sorted(Counter(visit.benchmark for visit in stopped.of_kind(Visit)).values()) == [3, 3, 4, 4]
    assert stopped.warnings == ["Not finished: 3 of 16 passes done, over 4 of 4 cases"]

    again, bench = fake_run(planted(0.9), processor, sizes, out=out, resume=True, layout_error=0)
    resumed = again.execute()
    assert [number for number, _ in bench.visited[:3]] == [3, 3, 4]
    for results, status in ((stopped, "partial"), (resumed, "ok")):
        per_element = [row.base_value / row.benchmark.elements for row in results.comparisons]
        assert max(per_element) / min(per_element) < 1.01
        assert all(holds(row, 0.9) and row.status == status for row in results.comparisons)


def test_calls_of_seconds_get_few_passes_and_each_variant_goes_first_in_half():
    run, bench = fake_run(planted(0.5), sizes=(2_000_000,))
    [row] = run.execute().comparisons
    assert (len(bench.visited), row.verdict) == (6, "better")
    firsts = [next(rounds.orders(["old", "new"], "seed", number))[0] for number in range(6)]
    assert firsts.count("old") == 3


def test_the_sentinels_wide_loop_is_unrolled():
    assert CompiledLoop(Call(_wide)).ir.count("asm sideeffect") >= 64


def test_threads_that_woke_on_one_cpu_are_parted_before_they_are_timed():
    processor, parted = FakeProcessor(), 0

    def threaded(iterations, warming=0):
        stacked = processor.parted == parted
        processor.now += iterations * (seconds := 8e-3 if stacked else 2e-4)
        processor.queued += iterations * (8e-3 if stacked else 1e-5)
        return {"time": seconds}

    def alone(iterations, warming=0):
        nonlocal parted
        parted = processor.parted  # The pool falls asleep.
        return {"time": 2e-4}

    timers, each = {"old": alone, "new": threaded}, {"old": 1, "new": 1}
    plan = rounds.Plan({"old": 2e-4, "new": 2e-4}, each, each, 0.05, threaded=frozenset({"new"}))
    taken = rounds.take_rounds(
        timers, plan, rounds.orders([*timers], "", 0), processor, lambda: processor.now
    )
    assert {(one.core(1.0), one.timings["new"]["time"]) for one in taken} == {("quiet", 2e-4)}


@pytest.mark.parametrize(("every", "core", "ratio"), [(20, "quiet", 0.5), (2, "shared", 2.5)])
def test_the_waits_of_threads_count_only_on_a_machine_with_no_cpu_to_spare(every, core, ratio):
    def one(waits):
        timings = {"old": {"time": 1e-3}, "new": {"time": 5e-4 + waits * 4e-3, "queued": waits * 4e-3}}
        return rounds.Round(timings, [CoreReading(1.0, 2e-6)])

    each = {"old": 1, "new": 1}
    plan = rounds.Plan({"old": 1e-3, "new": 5e-4}, each, each, 0.05, threaded=frozenset({"new"}))
    taken = [one(i % every == 0) for i in range(20)]
    (batch,) = rounds.batches(Batch("BM", "", 0, None, None, 0, {}, {}), taken, plan, 1.0, {"time": 0.0})
    assert (batch.core_state, batch.values["new"] / batch.values["old"]) == (core, pytest.approx(ratio))


def test_the_timing_thread_does_not_move_onto_a_kernels_own_threads():
    processor = FakeProcessor(shared=lambda now, cpu: cpu == 0)
    assert row_of(planted(0.5), processor, threaded=frozenset({"new"})).core == "shared"


@pytest.mark.parametrize(
    ("threaded", "ratio", "verdict"),
    [
        ({"new"}, 1.1, "inconclusive"),
        ({"new"}, 0.55, "better"),
        ({"old", "new"}, 1.1, "worse"),
        ({"old", "new"}, 1.0, "same"),
    ],
)
def test_threads_against_one_thread_need_a_large_change_for_a_verdict(threaded, ratio, verdict):
    row = row_of(planted(ratio), threaded=frozenset(threaded), layout_error=0.002)
    assert row.verdict == verdict
    assert any("only new uses threads" in note for note in row.notes) == (len(threaded) == 1)


def test_the_quiet_level_is_the_lowest_sharp_peak():
    rng = random.Random(0)

    def readings(low, high, count=100):
        return [CoreReading(rng.uniform(low, high), 1e-6) for _ in range(count)]

    broad, steady_neighbour, quiet = readings(1.2, 1.8), readings(1.65, 1.67), readings(0.83, 0.85)
    assert lowered(math.inf, broad) == math.inf
    assert lowered(math.inf, quiet[:5]) == lowered(math.inf, []) == math.inf
    assert lowered(1.66, quiet + readings(0.1, 0.8, 10)) == pytest.approx(0.84, abs=0.01)
    assert lowered(0.84, steady_neighbour) == 0.84
    assert is_undercut(1.66, steady_neighbour + broad)
    assert not is_undercut(0.84, quiet + broad * 20 + readings(0.1, 0.8, 30))
