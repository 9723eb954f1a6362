import json

import pytest

from xlalab.errors import InputError
from xlalab.results import Results, library, load, runfile
from xlalab.results.records import Batch, Benchmark, Finished, Header, Note

RUN = Results(
    Header("ünï", ("a\u2028b", "=new"), 1.5, "quick", "2026-01-01T00:00:00+00:00", {"cores": 2}),
    [
        Benchmark("b\n/1", "b", {"n": 1, "x": 1.0, "on": True, "kind": None}, 1),
        Batch("b\n/1", "time", 0, None, "fast", 3, {"a\u2028b": 1e-9, "=new": 2e-9}, {"=new": 0.69}, 0.001),
        Note("careful", "b\n/1", "=new"),
        Finished("b\n/1", 0, {"=new": 0.5}),
    ],
)


@pytest.fixture
def lines(tmp_path):
    RUN.save(tmp_path / "run.jsonl")
    return [json.loads(line) for line in (tmp_path / "run.jsonl").read_text().splitlines()]


def test_a_run_comes_back_whole(tmp_path):
    RUN.save(tmp_path / "run.jsonl")
    back = load(tmp_path / "run.jsonl")
    assert repr((back.header, back.records)) == repr((RUN.header, RUN.records))


@pytest.mark.parametrize(
    ("line", "change", "said"),
    [
        (0, {"version": 3}, "format version 3, and this xlalab reads"),
        (0, {"format": "other"}, "is not a saved run"),
        (0, {"variants": []}, "run:1: bad header: no variants"),
        (1, {"params": []}, r"run:2: .* got `array` - at `\$.params`"),
        (1, {"colour": "red"}, "run:2: .* unknown field 'colour'"),
        (2, {"pairs": True}, r"run:3: .*\.pairs"),
        (2, {"host": "busy"}, r"run:3: .*'busy'.*\.host"),
        (2, {"pairs": "3"}, r"run:3: .*\.pairs"),
        (2, {"values": {"a": 0}}, "positive times"),
        (2, {"log_ratios": {}}, "a finite ratio for each variant"),
        (3, {"record": "pickle"}, "unknown record 'pickle'"),
    ],
)
def test_a_damaged_line_is_named(lines, line, change, said):
    lines[line] |= change
    with pytest.raises(InputError, match=said):
        runfile.parse("\n".join(map(json.dumps, lines)), "run")


def test_the_order_of_keys_does_not_matter(lines):
    text = "\n".join(json.dumps(line, sort_keys=True) for line in lines)
    assert Results(*runfile.parse(text, "run")).comparisons == RUN.comparisons


def test_only_the_last_line_may_be_torn(lines):
    text = [json.dumps(line) for line in lines]
    text[2] = text[2][:30]
    with pytest.raises(InputError, match="run:3"):
        runfile.parse("\n".join(text), "run")


def test_the_library_lists_runs_and_passes_over_other_files(tmp_path, monkeypatch):
    monkeypatch.setenv("XLALAB_HOME", str(tmp_path))
    path = library.new_path("../odd name")
    path.parent.mkdir()
    RUN.save(path)
    path.with_name("other.jsonl").write_text("{}")
    assert library.saved_runs() == [library.SavedRun(path, RUN.header)]
