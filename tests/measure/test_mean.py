"""A row is the mean cost of a call, as its caller pays it."""

import contextlib
import gc
import itertools
import platform
import random
import resource
import time
from dataclasses import replace

import numba
import numpy as np
import pytest

import xlalab
from tests.measure.fakes import FakeProcessor, fake_run, planted
from tests.measure.sweeps import BRIEF, codes, sweep
from xlalab import system
from xlalab.measure.child.process import Child
from xlalab.measure.presets import PRESETS
from xlalab.measure.schedule import rounds, survey
from xlalab.measure.schedule.planning import Calibration
from xlalab.measure.timers import suite_calls
from xlalab.results.records import Batch


@pytest.mark.parametrize("n", [1, 30, 2000])
@pytest.mark.parametrize("share", [1 / 5000, 1 / 300, 1 / 40, 1 / 3, 1])
def test_a_pause_counts_if_it_recurs_within_a_quarter_of_a_second(n, share):
    every = max(2, round(share * 0.25 / (0.5 * n * 1e-6)))
    run, _ = fake_run(planted(0.5), sizes=(n,), pauses={"new": (every, 2.5 * every * n * 1e-6)})
    [row] = run.execute().comparisons
    assert (row.ratio, row.verdict) == (pytest.approx(3.0, rel=0.1), "worse")


def test_both_variants_may_pause_and_the_row_says_what_a_typical_call_does():
    pauses = {"old": (700, 700 * 30e-6), "new": (4100, 4100 * 75e-6)}
    [row] = fake_run(planted(0.5), sizes=(30,), pauses=pauses)[0].execute().comparisons
    assert (row.ratio, row.typical) == (pytest.approx(1.5, rel=0.1), pytest.approx(0.5, rel=0.05))


def test_pauses_count_though_their_rounds_are_seldom_quiet():
    processor = FakeProcessor(lambda now, cpu: int(now * 20 + cpu) % 3 == 0)
    [row] = (
        fake_run(planted(0.5), processor, sizes=(30,), pauses={"new": (1000, 0.075)})[0].execute().comparisons
    )
    assert row.ratio == pytest.approx(3.0, rel=0.15)


def test_a_pause_that_never_comes_again_is_named():
    calls = itertools.count()
    found = survey.pauses(lambda iterations: {"time": 0.5 if next(calls) == 100 else 1e-3}, 1, 0.26)
    assert (found.period, found.lone) == (None, pytest.approx(0.5, rel=0.01))


@pytest.mark.parametrize(("slow", "needs_many"), [(1.1, False), (3, True), (30, True)])
def test_passes_go_round_many_inputs_only_if_some_are_slow(slow, needs_many):
    rng = random.Random(0)
    costs = (1e-5 * (slow if rng.random() < 0.1 else 1) for _ in itertools.count())
    draws = ({"only": lambda iterations, cost=cost: {"time": cost}} for cost in costs)
    assert (survey.inputs_needed(draws, lambda: 0.0) > 1) == needs_many


def test_an_input_that_is_seldom_slow_is_in_every_pass():
    variants = {"old": lambda hard: None, "new": lambda hard: (hard and time.sleep(0.002)) or None}
    results = sweep(variants, lambda n, rng: rng.random() < 0.3)[1]
    assert "many_inputs" in codes(results)
    assert min(batch.values["new"] for batch in results.of_kind(Batch)) > 1e-4


def test_the_collector_runs_while_a_variant_is_timed():
    def needs_the_collector(x):
        assert gc.isenabled()

    preset = replace(BRIEF, survey_seconds=0.01)
    assert not xlalab.sweep({"only": needs_the_collector}, grid={"n": [1]}, preset=preset).failed


def test_a_kernel_is_called_from_python_if_another_variant_is():
    kernel = numba.njit(lambda x: x[0])
    mixed = sweep({"old": lambda x: x[0], "new": kernel})[1]
    assert {batch.placement for batch in mixed.of_kind(Batch)} == {None}
    assert [note.variant for note in mixed.notes if note.code == "compiled_time"] == ["new"]
    compiled = sweep({"old": numba.njit(lambda x: np.abs(x[0])), "new": kernel})[1]
    assert None not in {batch.placement for batch in compiled.of_kind(Batch)}


@pytest.mark.parametrize(
    ("account", "own"),
    [
        ((0.02, 0, 0.01, 0.01), 0.01),  # It waited for a CPU.
        ((0.0, 0, 0.01, 0.01), 0.01),  # The hypervisor took the time.
        ((0.005, 1, 0.001, 0.001), 0.025),  # It slept, which is its own doing.
        ((0.02, 0, 0.01, 0.03), 0.03),  # Its other threads went on.
    ],
)
def test_only_what_the_system_accounts_to_others_is_taken_off_a_time(monkeypatch, account, own):
    readings, clock = iter([(0.0, 0, 0.0, 0.0), account]), iter([0.0, 0.03])
    with monkeypatch.context() as patch:
        patch.setattr(system, "_keeps_account", lambda: True)
        patch.setattr(system, "_account", lambda: next(readings))
        patch.setattr(system, "time", type("Clock", (), {"perf_counter": staticmethod(lambda: next(clock))}))
        assert system.OwnTime().of(0.03) == pytest.approx(own)


def test_a_pause_in_the_first_call_does_not_pass_for_a_slow_variant():
    times = itertools.chain([0.06], itertools.repeat(1e-3))
    assert rounds.call_seconds(lambda iterations: {"time": next(times)}, 1) == 1e-3


def test_a_stall_does_not_leave_one_round_to_stand_for_a_visit():
    processor, plan = FakeProcessor(), Calibration(1, seconds={"only": 1e-4}).plan(["only"], PRESETS["quick"])

    def stalled(iterations, warming=0):
        processor.now += 1
        return {"time": 1e-4}

    taken = rounds.take_rounds(
        {"only": stalled}, plan, itertools.repeat(["only"]), processor, lambda: processor.now
    )
    assert len(taken) >= 10


def test_a_quick_variant_beside_a_slow_one_is_warmed_for_longer():
    plan = Calibration(1, seconds={"slow": 2e-3, "quick": 1e-4}).plan(["slow", "quick"], PRESETS["quick"])
    assert (plan.warming["quick"], plan.iterations["quick"]) == (5, 5)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's heap")
def test_a_new_worker_pays_the_page_faults_that_a_plain_loop_does():
    def faults_of_a_warm_call():
        x = np.ones(300_000)
        for _ in range(3):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            len([np.sin(x), np.cos(x), np.exp(x)])
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    with contextlib.closing(Child.spawned()) as child:
        assert child.call(faults_of_a_warm_call) > 100


def test_blocks_that_each_hold_one_collection_allow_for_a_call_more_or_less():
    pauses = {"old": survey.Pauses(11.4, typical=0.2), "new": survey.Pauses(11.6, typical=0.2)}
    found = Calibration(1, seconds={"old": 1e-3, "new": 1e-3}, collects=True, pauses=pauses)
    plan = found.plan(["old", "new"], PRESETS["quick"])
    assert (plan.iterations, plan.rounding) == ({"old": 11, "new": 12}, pytest.approx(0.8 / 11))
    assert replace(found, collects=False).plan(["old", "new"], PRESETS["quick"]).rounding == 0


@pytest.mark.parametrize("in_guests", [False, True])
def test_a_rival_is_not_warmed_where_a_variant_with_pauses_cannot_be(in_guests):
    even = Calibration(1, in_guests, seconds={"old": 1e-5, "new": 1e-5})
    assert all(even.plan(["old", "new"], PRESETS["quick"]).warming.values())
    uneven = replace(even, pauses={"old": survey.Pauses(1000)})
    assert uneven.plan(["old", "new"], PRESETS["quick"]).warming == {"old": 0, "new": 0}


@pytest.mark.parametrize("period", [30, 340, 700, 730, 5000])
def test_a_guests_block_stays_near_its_rivals_whatever_its_period(period):
    found = Calibration(1, True, seconds={"old": 1e-5, "new": 1e-5}, pauses={"old": survey.Pauses(period)})
    plan = found.plan(["old", "new"], PRESETS["quick"])
    assert plan.iterations["old"] == pytest.approx(plan.iterations["new"], rel=0.13)


@pytest.mark.parametrize(
    ("calls", "set_ups", "waited", "seconds"),
    [
        ([1, 9, 1], [2, 2, 2], 0, 11),  # A pause of the call's own.
        ([1, 9, 1], [2, 2, 2], 8, 3),
        ([1, 9, 1], [2, 10, 2], 8, 11),  # The wait fell in a set-up.
        ([1, 1, 1], [2, 2, 2], 5, 3),
    ],
)
def test_a_wait_is_taken_off_a_suites_calls_only_if_it_fell_in_them(calls, set_ups, waited, seconds):
    assert suite_calls._less_waiting(calls, set_ups, waited) == seconds
