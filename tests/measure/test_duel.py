import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import xlalab
from tests.matrix import WHOLE
from xlalab.errors import InputError
from xlalab.formats import read
from xlalab.measure.duel import Duel, Settings
from xlalab.measure.timers.executable import Executable
from xlalab.results.records import Sample

XLALAB = [sys.executable, "-c", "from xlalab.cli import main; main()"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("with space"), Path(__file__).with_name("contender.cc")
    compiler = shutil.which("c++") or shutil.which("clang++")
    try:
        for new, name in enumerate(["before", "after"]):
            command = [
                compiler or "c++",
                f"-DNEW={new}",
                source,
                "-o",
                folder / name,
                "-lbenchmark",
                "-pthread",
            ]
            subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        if WHOLE:
            raise
        pytest.skip("needs a C++ compiler and libbenchmark-dev")
    return folder / "before", folder / "after"


def quick(pattern, processes=2, **more):
    return Settings(pattern, processes, min_time=0.001, **more)


def times(results):
    return {row.benchmark.name: row for row in results.comparisons if row.metric.name == "time"}


def test_a_duel_is_judged_and_saved(built, tmp_path):
    out = tmp_path / "duel.jsonl"
    results = Duel(*built, quick("Declared|Odd|Aggregates", 3), out).execute()
    rows = times(results)
    assert len(rows) == 4
    for row in rows.values():
        assert (row.source, row.verdict, row.ratio) == ("measured", "better", pytest.approx(0.5))
        assert "not interleaved" not in "".join(row.notes)
    assert rows["Declared/10/manual_time"].base_value == pytest.approx(0.02)
    assert [*rows["Declared/10/manual_time"].benchmark.params.values()] == [10]
    assert read(out).table().equals(results.table())
    assert str(built[0].parent) not in out.read_text()


def test_the_sides_take_turns_and_each_goes_first_equally_often(built):
    results = Duel(*built, quick("Declared/1/", 6)).execute()
    order = [(s.process, s.variant) for s in results.of_kind(Sample) if s.metric == "time"]
    assert [process for process, _ in order] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert [variant for _, variant in order[::2]].count("old") == 3
    assert results.path.exists()


def test_failures_are_named_and_the_rest_is_kept(built):
    results = Duel(*built, quick("Crash|Error|Added|Removed|Declared/1/")).execute()
    notes = {name.split("/")[0]: "; ".join(row.notes) for name, row in times(results).items()}
    assert results.failed
    assert notes["Crash"] == "new (after) failed (segmentation fault): check failed: x > 0"
    assert "no device" in notes["Error"]
    assert (notes["Added"], notes["Removed"]) == ("only in new", "only in old")
    assert times(results)["Declared/1/manual_time"].verdict == "better"


def test_an_executable_rebuilt_meanwhile_is_not_timed(built, tmp_path):
    copy = Path(shutil.copy(built[1], tmp_path))
    results = Duel(built[0], copy, quick("Declared/1/", 4)).execute(
        lambda progress: progress.done == 2 and os.utime(copy, (0, 0))
    )
    [row] = times(results).values()
    assert (row.verdict, row.notes[0]) == (
        "inconclusive",
        "new (after) was rebuilt or removed during the duel",
    )


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def pids(tmp_path, monkeypatch):
    monkeypatch.setenv("PIDS", str(tmp_path / "pids"))
    (tmp_path / "pids").touch()
    return lambda: [int(pid) for pid in (tmp_path / "pids").read_text().split()]


def test_a_process_that_hangs_is_ended(built, pids):
    results = Duel(*built, quick("Hang", timeout=1)).execute()
    assert "old (before) did not finish in 1 s" in "".join(times(results)["Hang"].notes)
    assert len(pids()) == 4  # not tried again
    wait_for(lambda: all(map(has_ended, pids())))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_nothing_outlives_an_interruption_and_nothing_is_lost(built, pids, tmp_path, ending):
    out = tmp_path / "duel.jsonl"
    options = ["--filter", "Declared/1/|Hang", "--out", out, "--format", "json", "--fail-on-regression", "5"]
    with subprocess.Popen(
        [*XLALAB, "duel", *built, *options],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as command:
        try:
            wait_for(pids)
            assert times(read(out))["Declared/1/manual_time"].ratio == pytest.approx(0.5)
        finally:
            command.send_signal(ending)
        printed = json.load(command.stdout)
    assert (command.returncode, printed[0]["ratio"]) == (130, pytest.approx(0.5))
    assert read(out).warnings[-1] == "Not finished: 1 of 10 passes done, over 1 of 2 cases"
    wait_for(lambda: all(map(has_ended, pids())))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a process with its parent")
def test_the_executable_dies_with_a_killed_command(built, pids):
    with subprocess.Popen([*XLALAB, "duel", *built, "--filter", "Hang"]) as command:
        try:
            wait_for(pids)
        finally:
            command.kill()
    executable, its_child = pids()
    os.kill(its_child, signal.SIGKILL)
    wait_for(lambda: has_ended(executable))


def test_the_command_gates(built):
    options = [
        "--filter",
        "Declared/1/",
        "--min-time",
        "0.001",
        "--processes",
        "3",
        "--fail-on-regression",
        "5",
    ]
    done = subprocess.run([*XLALAB, "duel", *built[::-1], *options], capture_output=True, text=True)
    assert done.returncode == 1
    assert "regression: Declared/1/manual_time, time, new: +100.0%" in done.stderr


def test_a_file_is_never_silently_overwritten(built, tmp_path):
    out = tmp_path / "precious"
    out.write_text("keep")
    with pytest.raises(InputError, match="exists"):
        Duel(*built, quick("Declared"), out)
    with pytest.raises(InputError, match="no benchmark"):
        Duel(*built, quick("Nothing"), out, overwrite=True)
    with pytest.raises(InputError, match="one of the executables"):
        Duel(*built, quick("Declared"), built[0], overwrite=True)
    assert out.read_text() == "keep"
    Duel(*built, quick("Declared/1/"), out, overwrite=True).execute()
    assert read(out).comparisons


def test_a_stopped_duel_resumes(built, tmp_path):
    out, settings = tmp_path / "duel.jsonl", quick("Declared/1", 4)
    duel = Duel(*built, settings, out)
    before = duel.execute(lambda progress: progress.done >= 3 and duel.stop())
    assert {row.status for row in before.comparisons} == {"partial"}
    with pytest.raises(InputError, match="code, its grid or its settings have changed"):
        Duel(*built, replace(settings, min_time=0.002), out, resume=True)
    after = Duel(*built, settings, out, resume=True).execute()
    assert after.records[: len(before.records)] == before.records
    assert {(row.status, row.verdict) for row in times(after).values()} == {("ok", "better")}
    assert set(after.samples.query("metric == 'time'").groupby(["benchmark", "variant"]).size()) == {4}


@pytest.mark.parametrize("how", ["error", "crash"])
def test_a_resumed_duel_pairs_what_failed(built, tmp_path, monkeypatch, how):
    out, settings = tmp_path / "duel.jsonl", quick("Flaky|Declared/1/", 4)
    monkeypatch.setenv("FLAKY", how)
    assert Duel(*built, settings, out).execute().failed
    monkeypatch.delenv("FLAKY")
    after = Duel(*built, settings, out, resume=True).execute()
    assert set(after.samples.query("metric == 'time'").groupby(["benchmark", "variant"]).size()) == {4}
    assert not after.failed
    assert "no benchmark has a value" not in " ".join(after.warnings)


@pytest.mark.parametrize("variable", ["DRY_RUN=true", "FORMAT=json", "FILTER=Nothing", "REPETITIONS=3"])
def test_the_environment_cannot_change_a_duel(built, tmp_path, monkeypatch, variable):
    name, value = f"BENCHMARK_{variable}".split("=")
    monkeypatch.setenv(name, value)
    # An old library ignores some of these, so a wrapper reports whether the variable arrives at all.
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\ntest -z "${name}" && exec "{built[1]}" "$@"\n')
    wrapper.chmod(0o755)
    [row] = times(Duel(built[0], wrapper, quick("Declared/1/")).execute()).values()
    assert row.ratio == pytest.approx(0.5)


def test_a_bad_filter(built):
    with pytest.raises(InputError, match="not a valid regular expression"):
        Duel(*built, quick("("))


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        (None, None, "not found"),
        ("{}", 0o644, "not executable"),
        ("no interpreter", 0o755, "could not be started"),
        ("#!/bin/sh\n", 0o755, "Google Benchmark executable"),
        ('#!/bin/sh\necho "$@"', 0o755, "Google Benchmark executable"),
        ("#!/bin/sh\necho missing library >&2; exit 127", 0o755, "exit code 127.: missing library"),
    ],
)
def test_what_is_no_benchmark_executable_is_refused(tmp_path, text, mode, message):
    path = tmp_path / "other"
    if text:
        path.write_text(text)
        path.chmod(mode)
    with pytest.raises(InputError, match=message):
        Duel(path, path, Settings())


@pytest.mark.parametrize(
    "bad", [{"processes": 1}, {"min_time": 0}, {"timeout": float("nan")}, {"margin": -1}]
)
def test_bad_settings(bad):
    with pytest.raises(InputError):
        Settings(**bad)


def test_a_duel_runs_from_python(built):
    results = xlalab.duel(*map(str, built), "Aggregates", processes=2, min_time=0.001)
    assert results.finished and {sample.variant for sample in results.of_kind(Sample)} == {"old", "new"}
    with pytest.raises(InputError, match="absent is not found"):
        xlalab.duel(built[0], "absent")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this setting")
def test_an_executable_cannot_start_itself_again_and_still_finds_bazels_data(tmp_path):
    """Google Benchmark does that to turn address randomisation off."""
    (source := tmp_path / "main.cc").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(int, char** argv) {
          if (!getenv("AGAIN") && !setenv("AGAIN", "1", 1) && execv(argv[0], argv))
            puts(getenv("RUNFILES_DIR"));
          else puts("started again");
        }""")
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    subprocess.run(["c++", source, "-o", tmp_path / "main"], check=True)
    (tmp_path / "main.runfiles").mkdir()
    assert Executable(tmp_path / "main", 20).benchmarks(".") == [str(tmp_path / "main.runfiles")]
