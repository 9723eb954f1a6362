import json
import stat

import pytest

from tests.measure.fakes import fake_run, planted
from tests.results.made import results, samples, steady
from xlalab.errors import InputError
from xlalab.measure.journal import Destination, Journal
from xlalab.results import Results, library, load, runfile
from xlalab.results.notes import note
from xlalab.results.records import Batch, Benchmark, Finished, GoOrigin, Header, Note

RUN = Results(
    Header("ünï", ("a\u2028b", "=new"), 1.5, "quick", "2026-01-01T00:00:00+00:00", {"cores": 2}),
    [
        Benchmark("b\n/1", "b", {"n": 1, "x": 1.0, "on": True, "kind": None}, 1),
        Batch("b\n/1", "time", 0, None, "quiet", 3, {"a\u2028b": 1e-9, "=new": 2e-9}, {"=new": 0.69}, 0.001),
        Note("careful", "b\n/1", "=new"),
        Finished("b\n/1", 0),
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
        (0, {"version": 4}, "format version 4, and this xlalab reads"),
        (0, {"format": "other"}, "is not a saved run"),
        (0, {"variants": []}, "run:1: bad header: no variants"),
        (1, {"params": []}, r"run:2: .* got `array` - at `\$.params`"),
        (1, {"colour": "red"}, "run:2: .* unknown field 'colour'"),
        (2, {"rounds": True}, r"run:3: .*\.rounds"),
        (2, {"core_state": "busy"}, r"run:3: .*'busy'.*\.core_state"),
        (2, {"rounds": "3"}, r"run:3: .*\.rounds"),
        (2, {"values": {"a": 0}}, "positive times"),
        (2, {"log_ratios": {}}, "a finite ratio for each variant"),
        (2, {"typical": {"nobody": 1.0}}, "positive times"),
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


@pytest.fixture
def as_max(monkeypatch):
    monkeypatch.setenv("HOME", "/net/people/max")
    monkeypatch.setenv("LOGNAME", "max")


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("No such file: '/net/people/max/in.csv'", "No such file: '~/in.csv'"),
        ("cd /net/people/max", "cd ~"),
        ("/tmp/pytest-of-max/0 is full", "/tmp/pytest-of-USER/0 is full"),
        ("c++ -I/scratch/max_work/include", "c++ -I/scratch/USER_work/include"),
        ("/mnt/My Data/max/in", "/mnt/My Data/USER/in"),
        ("max/old.txt", "USER/old.txt"),
        ("example.org/max/sort", "example.org/USER/sort"),
        ("/home/other/go/x", "/home/USER/go/x"),
        (r"C:\Users\other\x", r"C:\Users\USER\x"),
        *((same, same) for same in ("max", "reduce/max/0.5", "max() of /data/maximum", "/net/people/maxi/a")),
    ],
)
def test_no_path_holds_a_user_name(text, saved, as_max, tmp_path):
    def run(words):
        return results(GoOrigin("b", "old", "b", "f", {words: words}), *samples(words, old=[1.0]), name=words)

    run(text).save(tmp_path / "run")
    back = load(tmp_path / "run")
    assert (back.header, back.records) == (run(saved).header, run(saved).records)


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("No such file: '/srv/clients/acme/in.csv'", "No such file: '.../in.csv'"),
        ("/net/people/max/in.csv or /tmp/max", "~/in.csv or .../USER"),
        ("at /src/a.cc:12, file=/data/x", "at .../a.cc:12, file=.../x"),
        (r"D:\work\acme\old.txt", ".../old.txt"),
        *(
            (same, same)
            for same in ("https://example.org/a/b", "sort/1/2 in ns/op", "1 / 2", r"'\d\w'", "a/old.txt")
        ),
    ],
)
def test_no_message_holds_a_full_path(text, saved, as_max, tmp_path):
    def run(words):
        records = note("raised", "/a/b", "new", error=words), GoOrigin("/a/b", "old", "/a/b", words)
        return results(*records, command=words, origins={"/a/old": words})

    run(text).save(tmp_path / "run")
    back = load(tmp_path / "run")
    assert (back.header, back.records) == (run(saved).header, run(saved).records)


def test_cases_that_differ_only_in_a_user_name_stay_apart(as_max, tmp_path):
    ratios = {"/home/a/in": 2, "/home/b/in": 0.5}
    cases = [s for name, ratio in ratios.items() for s in samples(name, old=steady(1), new=steady(ratio))]
    results(*cases).save(tmp_path / "run")
    assert list(load(tmp_path / "run").table().verdict) == ["worse", "better"]


def test_a_run_whose_cases_hold_paths_is_resumed(as_max, tmp_path):
    header, cases = Header("/data/max/x", ("old", "new")), [Benchmark("file=/data/max/in", "f")]
    for added in ([Finished(cases[0].name, 0)], []):
        journal = Journal(header, cases, Destination(tmp_path / "run", resume=True))
        journal.add(added)
        journal.close()
        assert journal.records == [*cases, Finished(cases[0].name, 0)]
        assert "max" not in (tmp_path / "run").read_text()


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_a_link_stays_one(mode, tmp_path):
    file, link = tmp_path / "run", tmp_path / "link"
    run = fake_run(planted(0.5), out=file)[0].execute()
    file.chmod(mode)
    link.symlink_to(file)
    fake_run(planted(0.5), out=link, resume=True)[0].execute()
    run.save(link, overwrite=True)
    Journal(run.header, [], Destination(file, overwrite=True)).close()
    assert (stat.S_IMODE(file.stat().st_mode), link.is_symlink(), load(link).records) == (mode, True, ())
