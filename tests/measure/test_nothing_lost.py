import errno
import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.matrix import slow
from xlalab import system
from xlalab.errors import InputError
from xlalab.measure.child import activity
from xlalab.measure.child.process import Child, StoppedError
from xlalab.measure.own import own_experiment
from xlalab.measure.presets import Preset
from xlalab.measure.run import Run
from xlalab.measure.schedule.lock import measurement_lock
from xlalab.measure.worker import warm
from xlalab.results import load, machine

BRIEF = Preset("quick", passes=2, least_passes=2, seconds=0.02, long_seconds=0.02)
ALL = ["n=1", "n=2", "n=3"]


def experiment(new=abs, grid=(1, 2, 3)):
    return own_experiment({"old": abs, "new": new}, grid={"n": grid})


def measured(results):
    return [row.benchmark.name for row in results.comparisons if row.ratio]


@pytest.fixture
def stopped(tmp_path):
    run = Run(experiment(), BRIEF, out=tmp_path / "run.jsonl")
    run.execute(lambda progress: progress.done == 2 and run.stop())
    return run.path


def test_a_stopped_run_resumes_where_it_ended(stopped):
    before = load(stopped)
    assert measured(before) == ALL[:2]
    labels = []
    after = Run(experiment(), BRIEF, out=stopped, resume=True).execute(lambda p: labels.append(p.label))
    assert labels == ["n=3", "pass 2 of 2", "done"]
    assert measured(load(stopped)) == ALL
    assert after.records[: len(before.records)] == before.records
    assert (before.finished, after.finished, load(stopped).finished) == (False, True, True)


def test_a_torn_line_loses_only_itself_and_its_case_is_measured_again(stopped):
    whole = load(stopped)
    stopped.write_bytes(stopped.read_bytes()[:-20])
    torn = load(stopped)
    assert torn.records[:-1] == whole.records[:-1]
    assert "cut off" in torn.warnings[0]
    resumed = Run(experiment(), BRIEF, out=stopped, resume=True).execute()
    assert (measured(resumed), resumed.warnings) == (ALL, [])


def test_resuming_something_else_is_refused_with_the_reason(stopped, monkeypatch):
    saved = stopped.read_bytes()
    for other, preset, reason in [
        (experiment(new=lambda n: n), BRIEF, "the measured code"),
        (experiment(grid=(1, 5, 3)), BRIEF, "other cases"),
        (experiment(), "thorough", "preset changed from quick to thorough"),
    ]:
        with pytest.raises(InputError, match=reason):
            Run(other, preset, out=stopped, resume=True)
    elsewhere = machine.current() | {"id": "other"}
    monkeypatch.setattr(machine, "current", lambda: elsewhere)
    with pytest.raises(InputError, match="another machine"):
        Run(experiment(), BRIEF, out=stopped, resume=True)
    assert stopped.read_bytes() == saved


def test_a_file_is_never_silently_overwritten(stopped):
    saved = stopped.read_bytes()
    for attempt in (lambda: Run(experiment(), BRIEF, out=stopped), lambda: load(stopped).save(stopped)):
        with pytest.raises(InputError, match="exists"):
            attempt()
    assert stopped.read_bytes() == saved
    assert measured(Run(experiment(), BRIEF, out=stopped, overwrite=True).execute()) == ALL


def test_a_saved_run_names_no_host_or_user(stopped):
    values = [str(value) for value in json.loads(stopped.read_text().splitlines()[0])["machine"].values()]
    assert not {socket.gethostname(), getpass.getuser()} & set(" ".join(values).split())


def test_a_full_disk_ends_the_run_and_it_resumes(tmp_path, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    run = Run(experiment(), BRIEF, out=tmp_path / "run.jsonl")
    with monkeypatch.context() as patch:
        results = run.execute(lambda progress: progress.done == 1 and patch.setattr(Path, "open", full))
    assert "No space left on device" in results.warnings[0]
    assert measured(load(run.path)) == ALL[:1]
    assert measured(Run(experiment(), BRIEF, out=run.path, resume=True).execute()) == ALL


def test_thorough_uses_fresh_processes(tmp_path):
    def record_process(n, log=tmp_path / "pids"):
        with log.open("a") as file:
            print(os.getsid(0), file=file)
        return n

    results = Run(replace(experiment(grid=[1]), setup=record_process), replace(BRIEF, processes=2)).execute()
    workers = set(map(int, (tmp_path / "pids").read_text().split()))
    assert (len(workers), set(results.samples.process)) == (2, {0, 1})
    assert not any(map(psutil.pid_exists, workers))


def test_a_case_too_large_for_memory_is_skipped_with_its_need():
    small, large = experiment(grid=[1, 2]).cases
    results = Run(replace(experiment(), cases=[replace(large, memory=2**50), small]), BRIEF).execute()
    assert "skipped: it needs 1024 TiB of memory" in results.comparisons[0].notes[0]
    assert (measured(results), results.failed) == (["n=1"], False)


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/a/b", "a", {"memory.max": 1000, "memory.current": 700, "memory.stat": "inactive_file 100"}),
        (
            "4:memory:/hidden",
            "memory",
            {
                "memory.limit_in_bytes": 1000,
                "memory.usage_in_bytes": 700,
                "memory.stat": "total_inactive_file 100",
            },
        ),
    ],
)
def test_container_limits_count(tmp_path, line, folder, files):
    contents = {"proc/self/cgroup": line} | {f"sys/fs/cgroup/{folder}/{k}": v for k, v in files.items()}
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    assert list(system.container_room(tmp_path)) == [400]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_waits_its_turn_and_can_be_stopped_meanwhile():
    run, labels = Run(experiment(), BRIEF), []
    thread = threading.Thread(target=run.execute, args=(lambda progress: labels.append(progress.label),))
    with measurement_lock():
        thread.start()
        wait_until(lambda: labels)
        run.stop()
        thread.join()
    assert labels == ["waiting for another run", "stopped"]


def test_stop_ends_a_worker_in_the_middle_of_a_call(tmp_path):
    started = tmp_path / "started"
    run = Run(experiment(new=lambda n: (started.touch(), time.sleep(100))), BRIEF)
    thread = threading.Thread(target=run.execute)
    thread.start()
    wait_until(started.exists)
    busy = warm._warm.worker
    run.stop()
    thread.join()
    assert not busy.alive
    assert not run.results.failed


def test_stop_keeps_a_worker_that_is_between_short_calls(tmp_path):
    def short_calls():
        while not (tmp_path / "done").exists():
            activity.announce(activity.Stage.RUNNING)
            time.sleep(0.001)

    def stop_once_running():
        if worker.activity.stage == activity.Stage.RUNNING:
            raise StoppedError

    with Child.spawned() as worker:
        with pytest.raises(StoppedError):
            worker.call(short_calls, watch=stop_once_running)
        (tmp_path / "done").touch()
        assert worker.alive


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


SCRIPT = """
import pathlib, xlalab
def new(n):
    if n == 2 and not pathlib.Path("stuck").exists():
        pathlib.Path("stuck").touch()
        sum(range(10**15))  # holds the GIL
    return n
xlalab.sweep({"old": abs, "new": new}, grid={"n": [1, 2]}, out="run.jsonl", resume=True, timeout=200)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@slow
def test_no_worker_or_folder_outlives_its_parent_and_another_process_resumes(tmp_path, how):
    command = [sys.executable, "-c", SCRIPT]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.DEVNULL, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as parent:
        wait_until((tmp_path / "stuck").exists)
        children = psutil.Process(parent.pid).children(recursive=True)
        (folder,) = tmp_path.glob("xlalab-*")
        parent.send_signal(how)
    wait_until(lambda: all(map(has_ended, children)) and not folder.exists())
    assert measured(load(tmp_path / "run.jsonl")) == ALL[:1]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert measured(load(tmp_path / "run.jsonl")) == ALL[:2]
