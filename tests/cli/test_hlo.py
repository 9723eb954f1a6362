import json
import subprocess
import sys

import typer
from typer.testing import CliRunner

from xlalab import paths
from xlalab.cli.hlo import hlo

DUMP = paths.DATA / "hlo" / "mlp.before.hlo"


def printed(*arguments):
    app = typer.Typer()
    app.command()(hlo)
    result = CliRunner().invoke(app, [str(DUMP), *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_json_has_the_keys_of_the_manifest():
    found = json.loads(printed("--format", "json"))
    assert (found["computations"], found["instructions"], found["entry_instructions"]) == (19, 196, 91)
    assert found["opcodes"]["dot"] == 8
    assert found["reachability_bytes"]["bit_matrix"] > found["reachability_bytes"]["best"] > 0


def test_text():
    text = printed()
    assert all(
        part in text for part in ("196 (91 in the entry)", "43 parameter", "critical path", "bit matrix")
    )


def test_a_bad_file_is_one_line_and_exit_2(tmp_path):
    (tmp_path / "bad.hlo").write_text("HloModule m\nENTRY e {\n  a = f32[] abs(b)\n}\n")
    command = [sys.executable, "-m", "xlalab", "hlo", "bad.hlo"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "bad.hlo:3: unknown operand 'b'" in done.stderr
