"""The engine with a real worker."""

import gc
import itertools
import os
import random
import subprocess
import sys
import tempfile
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
from xlalab.measure.child.process import in_fork
from xlalab.measure.experiment import Call
from xlalab.measure.own import own_experiment
from xlalab.measure.presets import Preset
from xlalab.measure.run import Run
from xlalab.measure.schedule import pages
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.measure.undone import Wait
from xlalab.measure.worker import warm
from xlalab.results.records import Note, Visit

BRIEF = Preset("quick", passes=3, least_passes=3, seconds=0.03, long_seconds=0.03)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")


def brief(new, setup=None, sizes=(1,), old=abs, out=None, resume=False, **options):
    experiment = replace(own_experiment({"old": old, "new": new}, setup, {"n": sizes}, inputs=1), **options)
    return Run(experiment, BRIEF, out=out, resume=resume)


def codes(results):
    return [(n.benchmark, n.variant, n.code) for n in results.of_kind(Note) if n.kind != "remark"]


@pytest.fixture
def log(tmp_path):
    """A function that any process can call to add a line, or without one to read them all."""
    path = tmp_path / "log"
    path.touch()

    def write_or_read(line=None):
        if line is None:
            return path.read_text().splitlines()
        with path.open("a") as file:
            print(line, file=file)

    return write_or_read


def test_a_planted_doubling_is_found_with_the_settings_that_users_get():
    @njit
    def roots(values, times):
        total = 1.0
        for _ in range(times):
            for value in values:
                total = np.sqrt(total + value)
        return total

    variants = {"old": njit(lambda x: roots(x, 1)), "new": njit(lambda x: roots(x, 2))}
    results = xlalab.sweep(variants, lambda n: np.ones(n), {"n": [1000]}, name="roots")
    [row] = results.comparisons
    assert (row.verdict, row.ratio, results.header.name) == ("worse", pytest.approx(2, rel=0.1), "roots")


@linux_only
def test_each_pass_has_a_process_and_an_address_of_its_own_and_is_not_confined(log):
    def tell(x):
        log(f"{os.getpid()} {x.ctypes.data % 4096} {x[0]} {len(os.sched_getaffinity(0))}")

    results = brief(tell, lambda n: np.random.rand(3), old=len, check=False).execute()
    pids, offsets, values, cpus = (set(column) for column in zip(*map(str.split, log()), strict=True))
    assert {(visit.forked, visit.data) for visit in results.of_kind(Visit)} == {(True, "rebuilt")}
    assert (len(pids), len(values), cpus) == (4, 4, {str(len(os.sched_getaffinity(0)))})
    assert len(offsets) > 2


@linux_only
def test_a_process_with_threads_is_not_forked_and_does_not_spoil_the_next_run():
    def with_a_thread(n):
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        return n

    threaded, plain = brief(abs, with_a_thread).execute(), brief(abs).execute()
    assert {visit.forked for visit in threaded.of_kind(Visit)} == {False}
    assert "the passes share one process" in threaded.table().note[0]
    assert {visit.forked for visit in plain.of_kind(Visit)} == {True}


@pytest.mark.parametrize(("kind", "data", "calls"), [(np.ones, "moved", 1), (bytearray, "kept", 2)])
def test_a_slow_set_up_is_not_repeated_for_each_pass(log, kind, data, calls):
    def slow(n):
        log(n)
        time.sleep(0.1)
        return kind(n)

    results = brief(len, slow, old=len).execute()
    assert ({visit.data for visit in results.of_kind(Visit)}, len(log())) == ({data}, calls)
    assert ("the interval leaves out its placement" in results.table().note[0]) == (data == "kept")


def test_only_one_input_is_held_and_each_case_is_timed_in_the_state_that_its_set_up_left(log, tmp_path):
    def slow(n):
        log(n)
        (tmp_path / "state").write_text(str(n))
        time.sleep(0.08)
        return n, tempfile.TemporaryDirectory(prefix=f"input-{n}", dir=tmp_path)

    def checks(n, folder):
        assert (tmp_path / "state").read_text() == str(n)
        assert {path.name[:7] for path in tmp_path.glob("input-*")} == {f"input-{n}"}

    experiment = own_experiment({"old": checks, "new": checks}, slow, {"n": [1, 2]})
    results = Run(experiment, replace(BRIEF, passes=40, least_passes=40)).execute()
    assert codes(results) == []
    assert 4 < len(log()) < 40


def test_a_set_up_that_can_run_only_once_gets_its_passes_in_a_row(tmp_path):
    results = brief(abs, lambda n: (tmp_path / str(n)).mkdir() or n, (1, 2)).execute()
    assert codes(results) == []
    assert [visit.benchmark for visit in results.of_kind(Visit)] == ["n=1"] * 3 + ["n=2"] * 3


def test_what_a_set_up_makes_in_a_pass_is_finalised(tmp_path):
    def in_a_cycle(n):
        made = {"folder": tempfile.TemporaryDirectory(dir=tmp_path)}
        made["itself"] = made
        return made

    results = brief(len, in_a_cycle, old=len).execute()
    assert {visit.data for visit in results.of_kind(Visit)} == {"rebuilt"}
    warm.warm_worker().call(gc.collect)
    assert list(tmp_path.iterdir()) == []


@linux_only
def test_look_ups_in_a_large_table_are_not_timed_with_the_page_faults_of_a_fork():
    def look_up(table):
        return table[random.randrange(len(table))]

    def faults_after_touching():
        table = [float(i) for i in range(1_000_000)]

        def in_the_fork():
            touching = pages.touch_all(lambda: [look_up(table) for _ in range(100)])
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            for _ in range(1000):
                look_up(table)
            return touching, resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

        return in_fork(in_the_fork)

    resource = pytest.importorskip("resource")
    with warm.shared_worker() as worker:
        touching, faults = worker.call(faults_after_touching)
    assert (touching, faults < 100) == ("ended", True)


@linux_only
@pytest.mark.parametrize("leave", [sys.exit, abs])
def test_a_kernel_that_forks_harms_no_later_run(leave, log):
    def forks(n):
        if "IS_THE_KERNELS_CHILD" in os.environ:
            log("called in a child")
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            os.environ["IS_THE_KERNELS_CHILD"] = "yes"
            leave(0)
        return n

    assert brief(forks).execute().comparisons[0].ratio > 100
    assert log() == []
    assert brief(abs, old=lambda n: time.sleep(0.001) or n).execute().comparisons[0].ratio < 0.01


@linux_only
def test_a_kernels_child_does_not_go_on_with_the_timing_loop(log):
    def forks():
        log("called")
        if child := os.fork():
            os.waitpid(child, 0)

    with warm.shared_worker() as worker:
        worker.call(lambda: PythonLoop(Call(forks), Wait()).place(0)(4))
    assert len(log()) == 4


@linux_only
@pytest.mark.parametrize("in_a_pass", [False, True])
def test_a_kernel_that_leaves_a_child_and_dies_is_a_crash(in_a_pass):
    def dies(n):
        if in_a_pass == (os.getpid() != os.getsid(0)):
            if os.fork() == 0:
                time.sleep(600)
            os.abort()
        return n

    results = brief(dies).execute()
    assert codes(results) == [("n=1", "new", "crashed")]
    assert results.comparisons[0].base_value


def test_an_endless_loop_is_named_while_it_runs_and_waited_for_once():
    labels = []
    run = brief(lambda n: time.sleep(600) if n > 1 else n, sizes=(3, 1, 2), timeout=0.5)
    results = run.execute(lambda progress: labels.append(progress.label))
    assert codes(results) == [("n=2", "new", "timed_out"), ("n=3", "new", "timed_out_smaller")]
    assert "n=2: waiting for a long call of new" in labels
    assert list(results.table().status) == ["skipped", "ok", "failed"]


def test_a_timeout_skips_nothing_along_a_parameter_that_is_no_size():
    variants = {"old": abs, "new": lambda tolerance: time.sleep(600) if tolerance < 0.01 else tolerance}
    experiment = own_experiment(variants, grid={"tolerance": [1e-6, 0.1]}, timeout=0.3)
    assert list(Run(experiment, BRIEF).execute().table().status) == ["failed", "ok"]


@slow
def test_what_timed_out_is_measured_when_resumed_with_more_time(tmp_path):
    def slow(n):
        time.sleep(0.2)
        return n

    out = tmp_path / "run.jsonl"
    assert brief(slow, out=out, timeout=0.05).execute().failed
    resumed = brief(slow, out=out, resume=True).execute()
    [row] = xlalab.read(out).comparisons
    assert (resumed.failed, resumed.finished, row.status, row.verdict) == (False, True, "ok", "worse")


def test_a_second_writer_is_refused(tmp_path):
    out = tmp_path / "run.jsonl"
    first = brief(abs, out=out)
    script = f"import xlalab; xlalab.sweep(dict(a=abs, b=abs), out={str(out)!r}, overwrite=True)"
    assert (
        "another run is writing"
        in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr.decode()
    )
    for attempt in (
        lambda: brief(abs, out=out, resume=True),
        lambda: first.results.save(out, overwrite=True),
    ):
        with pytest.raises(InputError, match="another run is writing"):
            attempt()
    assert first.execute().records == xlalab.read(out).records
    assert [path.name for path in tmp_path.iterdir()] == ["run.jsonl"]


def test_a_coarse_cpu_clock_is_not_judged():
    def on_a_coarse_clock(n):
        time.process_time = lambda: time.perf_counter() // 0.0156 * 0.0156
        return n

    fine = brief(abs, metrics=("time", "cpu")).execute()
    try:
        coarse = brief(abs, on_a_coarse_clock, metrics=("time", "cpu")).execute()
    finally:
        warm.warm_worker().close()
    assert (list(fine.table().metric), list(coarse.table().metric)) == (["time", "cpu"], ["time"])
    assert "its clock ticks every 15.6 ms" in coarse.table().note[0]


def test_what_a_kernel_writes_to_stderr_is_bounded(log):
    def chatters(n):
        os.write(2, b"x" * 2**16)
        time.sleep(0.001)
        log(os.fstat(2).st_size)
        return n

    experiment = own_experiment({"old": abs, "new": chatters}, grid={"n": [1]})
    Run(experiment, replace(BRIEF, passes=40, least_passes=40)).execute()
    assert len(log()) * 2**16 > 2 * max(map(int, log()))


@slow
def test_a_worker_that_has_grown_is_replaced(monkeypatch):
    def grows(n):
        sys.__dict__.setdefault("hoard", []).append(np.ones(2**22))
        return n

    monkeypatch.setattr(warm, "MOST_GROWTH", 2**24)
    warm.warm_worker().close()
    workers = []
    for new, setup in ((abs, None), (lambda n: +n, None), (abs, grows), (lambda n: n, None)):
        brief(new, setup).execute()
        workers.append(warm.warm_worker())
    assert [worker is workers[0] for worker in workers] == [True, True, True, False]


def test_a_stretch_without_the_cpu_is_not_taken_for_the_end_of_touching(monkeypatch):
    rounds, clock = [], itertools.count(step=0.01)  # Every reading comes a whole stretch after the last.
    machine = SimpleNamespace(touched_memory=lambda: 2**20 * min(len(rounds), 5), queued_seconds=lambda: 0.0)
    monkeypatch.setattr(pages, "system", machine)
    monkeypatch.setattr(pages, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    assert (pages.touch_all(lambda: rounds.append(1)), len(rounds)) == ("ended", 6)


@linux_only
def test_no_depth_of_the_stack_makes_a_call_map_memory():
    def most_faults():
        def calls(depth):
            if depth:
                return calls(depth - 1)
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
            for _ in range(200):
                (lambda: None)()
            return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

        return max(map(calls, range(400)))

    resource = pytest.importorskip("resource")
    with warm.shared_worker() as worker:
        assert worker.call(most_faults) < 20
