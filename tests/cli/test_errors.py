"""Exit code 1 means a regression, so nothing else may end with it."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

import xlalab
from xlalab import cli, studies

SAVED = Path(__file__).parents[1] / "fixtures" / "run-v2.jsonl"
needs_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def ending(*arguments, environment=None, **streams):
    command = [sys.executable, "-m", "xlalab", *map(str, arguments)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
    done = subprocess.run(command, env=os.environ | (environment or {}), text=True, check=False, **streams)
    return done.returncode, done.stderr


def ending_here(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["xlalab", *map(str, arguments)])
    with pytest.raises(SystemExit) as raised:
        cli.main()
    return raised.value.code, capsys.readouterr().err


@needs_full_disk
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", [("compare", SAVED), ("--help",)], ids=["compare", "help"])
def test_a_full_disk_is_named(arguments, unbuffered):
    with Path("/dev/full").open("w") as full:
        found = ending(*arguments, stdout=full, environment={"PYTHONUNBUFFERED": unbuffered})
    assert found == (2, "error: cannot write to stdout: No space left on device\n")


@needs_full_disk
def test_an_error_that_cannot_be_printed_keeps_its_code(tmp_path):
    with Path("/dev/full").open("w") as full:
        assert ending("compare", tmp_path / "missing", stderr=full)[0] == 2


def test_a_closed_pipe_is_named():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert ending("compare", SAVED, stdout=pipe) == (2, "error: cannot write to stdout: Broken pipe\n")


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (KeyError("lost"), "KeyError: 'lost'"),
        (MemoryError(), "MemoryError"),
        (EOFError("cut short"), "EOFError: cut short"),
        (BrokenPipeError(32, "Broken pipe"), "BrokenPipeError: [Errno 32] Broken pipe"),
        (SystemExit(1), "SystemExit: 1"),
        (SystemExit("no licence"), "SystemExit: no licence"),
    ],
)
def test_an_unexpected_error_is_named(error, words, monkeypatch, capsys):
    def fail():
        raise error

    monkeypatch.setattr(studies, "names", fail)
    code, said = ending_here(monkeypatch, capsys, "list")
    assert (code, said.splitlines()[-1]) == (2, f"error: stopped by {words}")


def test_a_disabled_compiler_is_named():
    code, said = ending("run", "shapes", environment={"NUMBA_DISABLE_JIT": "1"})
    assert (code, said.count("\n")) == (2, 1)
    assert said.startswith("error: NUMBA_DISABLE_JIT is set")


@pytest.mark.parametrize(("system", "name"), [("Darwin", "macOS"), ("Windows", "Windows")])
def test_what_needs_linux_says_so_elsewhere(system, name, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: system)
    sentence = f"can be measured only on Linux, and this is {name}"
    with pytest.raises(xlalab.XlalabError, match=sentence):
        xlalab.cpp("int one() { return 1; }", "one")
    with pytest.raises(xlalab.XlalabError, match=sentence):
        xlalab.revisions("words:unique", "main", ".")
    found = ending_here(monkeypatch, capsys, "run", tmp_path, "--against", "main")
    assert found == (2, f"error: revisions and their suites {sentence}\n")
