import io
import json
import sys

import pytest

from tests.results.made import steady
from xlalab.cli import main
from xlalab.cli.output import OutputFormat


def write(path, centre, **extra):
    rows = [
        {"name": "BM_A/8", "run_type": "iteration", "real_time": time, "cpu_time": time, "time_unit": "us"}
        for time in steady(centre)
    ]
    path.write_text(json.dumps({"context": {}, "benchmarks": rows + ([extra] if extra else [])}))


@pytest.fixture
def xlalab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "old.json", 100)
    write(tmp_path / "new.json", 110)
    write(tmp_path / "broken.json", 110, name="BM_B", error_occurred=True, error_message="no device")

    def compare(arguments):
        monkeypatch.setattr(sys, "argv", ["xlalab", "compare", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return compare


@pytest.mark.parametrize("format", OutputFormat)
def test_every_format(xlalab, format):
    code, out, err = xlalab(f"old.json new.json --format {format} --ascii")
    assert (code, err) == (0, "")
    assert "BM_A/8" in out
    assert out.isascii()


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("old.json new.json --fail-on-regression 5", 1, "gate: failed"),
        ("old.json new.json --fail-on-regression 15", 0, "gate: passed"),
        ("old.json --fail-on-regression 5", 4, "no row could be judged"),
        ("new.json old.json --fail-on-regression 5", 4, "name the base with --base"),
        ("--base new.json old.json --fail-on-regression 5", 0, "gate: passed"),
        ("old.json broken.json --fail-on-regression 15", 3, "gate: not passed, a case failed"),
        ("old.json broken.json", 3, "no device"),
        ("old.json new.json --from google-json --fail-on-regression 5", 1, "gate: failed"),
        ("old.json broken.json --fail-on-regression 5", 1, "no device"),
    ],
)
def test_exit_codes_leave_stdout_to_the_results(xlalab, arguments, code, said):
    ending, out, err = xlalab(f"{arguments} --format json")
    assert ending == code
    assert said in err
    assert json.loads(out)[0]["benchmark"] == "BM_A/8"


@pytest.mark.parametrize("format", ["markdown", "html"])
@pytest.mark.parametrize(
    ("files", "said"),
    [
        ("old.json new.json", ["Gate: failed", "regression: BM"]),
        ("old.json old.json", ["Gate: passed"]),
        ("old.json", ["Gate: not passed, no row could be judged"]),
    ],
)
def test_the_gates_outcome_stands_in_a_document(xlalab, format, files, said):
    _, out, _ = xlalab(f"{files} --fail-on-regression 5 --format {format}")
    assert all(words in out for words in said)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("missing.json", "missing.json"),
        ("old.json new.json --margin -1", "margin"),
        ("old.json new.json --fail-on-regression nan", "gate"),
        ("old.json -", "only file"),
    ],
)
def test_bad_input_gets_one_line(xlalab, arguments, said):
    code, out, err = xlalab(arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert said in err


def test_margin_and_base(xlalab):
    assert json.loads(xlalab("old.json new.json --margin 20 --format json")[1])[0]["verdict"] == "same"
    assert json.loads(xlalab("old.json --base new.json --format json")[1])[0]["verdict"] == "better"


def test_a_table_on_standard_input(xlalab, monkeypatch):
    table = "name  old time/op  new time/op  delta\nSum  2.00µs ± 1%  1.00µs ± 1%  -50.00%  (p=0.008 n=5+5)\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table.encode())))
    [row] = json.loads(xlalab("- --format json")[1])
    assert (row["source"], row["verdict"]) == ("published", "better")


def test_a_terminal_that_knows_only_ascii(xlalab, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    xlalab("old.json new.json")
    assert b"110 us" in terminal.buffer.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "BM_A 10 ns 10 ns 100\nBM_B ERROR OCCURRED: 'no device'\n",
        "BenchmarkA-8 100 10 ns/op\n--- FAIL: BenchmarkB\nFAIL\n",
        "name,seconds\na,1\nb,timeout\n",
    ],
)
def test_a_failed_row_exits_with_3_and_again_from_our_csv(xlalab, tmp_path, text):
    (tmp_path / "run").write_text(text)
    code, out, _ = xlalab("run --format csv")
    (tmp_path / "table").write_text(out)
    assert (code, xlalab("table")[0]) == (3, 3)


def test_a_forced_format_refuses_another_with_an_example(xlalab):
    code, out, err = xlalab("old.json new.json --from go")
    assert (code, out) == (2, "")
    assert "An example of Go's benchmark text:\n    BenchmarkSort" in err


@pytest.mark.parametrize(("name", "start"), [("change.png", b"\x89PNG"), ("change.SVG", b"<?xml")])
def test_plot_writes_a_picture_by_its_ending(xlalab, tmp_path, name, start):
    assert xlalab(f"old.json new.json --plot {name}")[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(("name", "said"), [("old.json", "is neither"), ("absent/a.png", "cannot write")])
def test_plot_refuses_a_bad_name_before_anything_is_done(xlalab, name, said):
    code, out, error = xlalab(f"old.json new.json --plot {name}")
    assert (code, out, said in error) == (2, "", True)
