import json
import re
import sys

import pytest

from tests.matrix import slow
from xlalab import cli, studies
from xlalab.results.comparison import COLUMNS


@pytest.fixture
def xlalab(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["xlalab", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return call


def test_list_names_every_study_with_its_parameters(xlalab):
    code, out, _ = xlalab("list")
    assert code == 0
    assert [line.split(":")[0] for line in out.splitlines() if not line.startswith(" ")] == studies.names()
    assert "  depth: 0 to " in out


def test_run_prints_rows_saves_them_and_resumes(xlalab, tmp_path):
    command = ("run", "shapes", "--set", "depth=2", "--set", "fan_out=8", "--variants", "old,new")
    command += ("--format", "json", "--out", tmp_path / "run.jsonl")
    code, out, err = xlalab(*command)
    (row,) = json.loads(out)
    assert (code, tuple(row)) == (0, COLUMNS)
    assert (row["benchmark"], row["base"], row["source"]) == ("BM_ShapeCount/2/8", "old", "measured")
    assert "0% BM_ShapeCount/2/8\n6% pass 2 of 16" in err
    assert xlalab(*command)[0] == 2
    assert xlalab(*command, "--resume")[:2] == (0, out)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nope"], f"unknown study 'nope'; choose from {', '.join(studies.names())}"),
        (["shapes", "--variants", "old,newer"], "unknown variant 'newer'; choose from old, new, best"),
        (["shapes", "--variants", "old"], "needs two variants"),
        (["shapes", "--set", "width=3"], "unknown parameter 'width'; choose from depth, fan_out"),
        (["shapes", "--set", "depth"], "--set takes NAME=VALUE"),
        (["shapes", "--preset", "slow"], "choose from quick, thorough"),
        (["shapes", "--out", "no/such/folder/run.jsonl"], "cannot write"),
        *(
            (["reachability", "--set", f"n={n}"], "n must be a whole number from 1 to")
            for n in ("-1", 10**30, "", "x")
        ),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(xlalab, arguments, said):
    code, out, err = xlalab("run", *arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert said in err


@slow
def test_doctor_reports_on_every_kernel(xlalab):
    code, out, _ = xlalab("doctor")
    assert code == 0
    assert all(word in out for word in ("Timer:", "Floor:", "Core: quiet", "scatter", "smallest change"))
    assert len(re.findall(r"±.* [0-3] of 3 ", out)) == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ffi", "--real", "--set", "n=1"], "--set does not go with --real"),
        (["ffi", "--history"], "--history goes with --real"),
        (["ffi", "--filter", "x"], "--filter does not go with a study"),
        ([".", "--against", "main", "--real"], "--real does not go with --against"),
        (["."], "name a revision, as in --against main"),
    ],
)
def test_options_that_do_not_go_together_are_named(xlalab, words, message):
    code, out, err = xlalab("run", *words)
    assert (code, out, message in err) == (2, "", True)
