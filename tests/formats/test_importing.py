import gzip
import json

import pytest

from tests.formats.reading import (
    CONSOLE,
    GO,
    OLD_TABLE,
    PLAIN_CSV,
    SAMPLES,
    figures,
    google_json,
    google_row,
    rows,
    values,
)
from tests.matrix import sampled
from xlalab import read, read_text
from xlalab.errors import InputError
from xlalab.formats import read_contents, with_base
from xlalab.formats.readers import decoding
from xlalab.results import Results
from xlalab.results.records import Batch, Header


@pytest.fixture
def write(tmp_path):
    def write(name, *times, benchmark="BM_A", **context):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(google_json(*(google_row(benchmark, time, "s") for time in times), **context))
        return path

    return write


def test_the_first_file_is_the_base_and_each_other_a_variant(write):
    results = read(write("old.json", 4), write("new.json", 2), write("best.json", 1))
    assert [(row.base, row.variant, row.ratio) for row in results.comparisons[:2]] == [
        ("old", "new", 0.5),
        ("old", "best", 0.25),
    ]


def test_with_a_base_each_file_is_a_process(write):
    old = [write("old-1.json", 4, 5), write("old-2.json", 6)]
    new = [write("new-1.json", 2), write("new-2.json", 3)]
    for results in (read(*new, base=old), read(*old, *new, base=old)):
        found = [(s.variant, s.process, s.value) for s in figures(results) if s.metric == "time"]
        assert found == [("old", 0, 4), ("old", 0, 5), ("old", 1, 6), ("new", 0, 2), ("new", 1, 3)]


def test_files_of_one_name_stay_apart(write):
    a, b = write("a/run.json", 1), write("b/run.json", 2)
    assert read(a, b).header.variants == ("a/run.json", "b/run.json")
    assert read(b, base=a).header.variants == ("a", "b")
    assert read(a, a).header.variants == ("run (1)", "run (2)")


def test_a_benchmark_on_one_side_is_listed(write):
    results = read(write("old.json", 1), write("new.json", 2, benchmark="BM_B"))
    assert {name: (row.base_value, row.value) for (name, _), row in rows(results).items()} == {
        "BM_A": (1, None),
        "BM_B": (None, 2),
    }


def test_other_machines_are_pointed_out(write):
    results = read(write("old.json", 1, num_cpus=2), write("new.json", 1, num_cpus=8))
    assert "num_cpus (2 / 8)" in results.warnings[0]


def test_comparisons_lie_side_by_side_and_are_never_pooled():
    files = [("x.csv", PLAIN_CSV), ("y.txt", OLD_TABLE)]
    assert read_contents(files).header.bases == {"new @ x": "old @ x", "new @ y": "old @ y"}
    with pytest.raises(InputError, match=r"x\.csv holds a comparison"):
        read_contents([files[0], ("go.txt", GO)])
    with pytest.raises(InputError, match="holds a comparison"):
        read_contents(files, base=["x.csv"])


def saved(path, time, machine):
    batches = [Batch("a", "time", process, 0, None, 9, {"f": time + process}, {}) for process in range(3)]
    Results(Header("run", ("f",), 5.0, machine={"id": machine}, design="interleaved"), batches).save(path)
    return path


def test_saved_runs_of_one_variant_compare_with_each_other(tmp_path):
    results = read(saved(tmp_path / "a.jsonl", 100, "x"), saved(tmp_path / "b.jsonl", 25, "x"))
    assert [(row.verdict, row.margin) for row in results.comparisons] == [("better", 5.0)]
    assert read(tmp_path / "a.jsonl", margin=1).header.margin == 1


def test_saved_runs_of_two_machines_are_not_pooled(tmp_path):
    a, b, c = (
        saved(tmp_path / f"{name}.jsonl", 1, machine) for name, machine in zip("abc", "xyx", strict=True)
    )
    with pytest.raises(InputError, match="different machines"):
        read(c, base=[a, b])


@pytest.mark.parametrize("output", [GO, CONSOLE, "name time/op\nA 2.5ns ± 1%\n"])
def test_captions_make_sides_with_the_base_first(output):
    results = read_text(f"## After\n{output.replace('.5', '.4')}\n**Before (a1b2):**\n{output}")
    assert results.header.variants == ("before", "after")
    assert values(results, variant="before") == values(read_text(output))


def test_a_table_wins_over_raw_output_beside_it():
    results = read_text(GO + OLD_TABLE)
    assert values(results) == values(read_text(OLD_TABLE))
    assert "another format" in results.warnings[0]


def test_another_base():
    results = with_base(read_text(OLD_TABLE), "new")
    row = results.comparisons[0]
    assert (row.base, row.ratio, row.verdict) == ("new", pytest.approx(1 / 1.1), "better")
    both = read_contents([("x", PLAIN_CSV), ("y", PLAIN_CSV)])
    assert with_base(both, "new @ y").header.bases == {"new @ x": "old @ x", "old @ y": "new @ y"}
    with pytest.raises(InputError, match="choose from new, old"):
        with_base(results, "best")


ENCODINGS = {
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.replace("│", "|").replace("∞", "?").encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "colour": lambda text: "".join(f"\x1b[0;32m{line}\x1b[m\n" for line in text.splitlines()).encode(),
    "title and fence": lambda text: f"Results of 3 May\n\n```\n{text}\n```\n".encode(),
    "indented": lambda text: "".join(f"    {line}\n" for line in text.splitlines()).encode(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings_read_like_the_clean_text(encoding):
    for text in SAMPLES.values():
        results, clean = read_contents([("pasted", ENCODINGS[encoding](text))]), read_text(text)
        assert (figures(results), results.warnings) == (figures(clean), clean.warnings)


@pytest.mark.parametrize("name", sorted(set(SAMPLES) - {"plain csv", "hyperfine", "pyperf", "compare.py"}))
def test_a_cut_off_text_gives_only_figures_of_the_whole(name):
    text = SAMPLES[name]
    whole = {(f.benchmark, f.variant, f.metric, f.value) for f in figures(read_text(text))}
    # A first row has no other to show where it should end.
    start = text.index("7.5ns") + 5 if name == "console" else 0
    for end in sampled(range(start, len(text)), 150):
        try:
            results = read_text(text[:end])
        except InputError:
            continue
        assert {(f.benchmark, f.variant, f.metric, f.value) for f in figures(results)} <= whole, text[:end]


@pytest.mark.parametrize(
    ("name", "cut_after", "kept"),
    [
        ("old", "5.10µs ±1", ["BM_Sort/64"]),
        ("new", "n=4+", ["Sort/1-8"]),
        ("go", "2.25 ns/o", ["Sum/size=1k-8"]),
        ("console", "12.5 ms         1.2", ["BM_Fill<int, 2>/8"]),
        ("google csv", '"BM_Slow",3,1.5,1.25,m', ["BM_Fill/8"]),
        ("google json", '"BM_Slow"', ["BM_Fill/8"]),
        ("plain csv", "1.75\nsort/8,ne", ["sort/8"]),
        ("pytest", "test_b", ["t.py::test_a[8]"]),
        ("hyperfine", "./new", ["./old"]),
        ("pyperf", "[3.", ["unnamed"]),
        ("compare.py", "BM_Fill             +0.1", ["BM_Copy/8"]),
    ],
)
def test_a_cut_off_text_gives_its_complete_rows_and_a_warning(name, cut_after, kept):
    text = SAMPLES[name]
    results = read_text(text[: text.index(cut_after) + len(cut_after)])
    assert list(values(results)) == kept
    assert any("cut off" in warning for warning in results.warnings)


def test_the_limit_counts_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_BYTES", 2**20)
    large = (GO * 10_000).encode()
    for name, content in [("plain", large), ("packed", gzip.compress(large))]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}: larger than the limit of 1 MiB"):
            read(tmp_path / name)
    with pytest.raises(InputError, match="limit"):
        read_text(large.decode())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: read(), "no file"),
        (lambda: read("no-such-file"), "no-such-file: cannot be read"),
        (lambda: read("."), "cannot be read"),
        (lambda: read(["a", "b"]), "not a list"),
        (lambda: read(OLD_TABLE), "read_text"),
        (lambda: read_text(None), "expected text"),
        (lambda: read_text(" \n"), "empty"),
        (lambda: read_text(GO, margin=-1), "margin"),
        (lambda: read_contents([("a.xlsx", b"PK\x03\x04")]), "a.xlsx: an archive"),
        (lambda: read_contents([("a", GO)], base=["b"]), "unknown base file 'b'"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


ROWS = ["BM_A {0} ns {0} ns 100\n", "BenchmarkA-8 100 {0} ns/op\n"]


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("caption", ["clang", "With clang 19:", "## clang"])
def test_rows_under_another_caption_are_not_taken_for_repetitions(row, caption):
    results = read_text(f"{row.format(10)}\n{caption}\n{row.format(5)}")
    assert "2 runs follow one another" in results.warnings[0]


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize(
    ("old", "new"), [("Original", "Optimized"), ("Without this change:", "With this change:"), ("Old", "New")]
)
def test_captions_make_sides_below_prose_that_begins_like_one(row, old, new):
    results = read_text(f"This PR saves a copy\n\n{old}\n{row.format(10)}\n{new}\n{row.format(5)}")
    assert results.comparisons[0].ratio == 0.5


@pytest.mark.parametrize("text", [CONSOLE, GO, OLD_TABLE])
@pytest.mark.parametrize("prefix", ["// ", "2025-01-31T10:00:00.1234567Z "])
def test_a_comment_or_a_ci_log_reads_like_the_clean_text(text, prefix):
    marked = "".join(prefix + line for line in text.splitlines(keepends=True))
    assert figures(read_text(marked)) == figures(read_text(text))


@pytest.mark.parametrize("page", ["cp1252", "cp437", "cp850"])
def test_a_refusal_shows_the_signs_that_a_console_garbled(page):
    with pytest.raises(InputError, match="±".encode().decode(page)):
        read_text(OLD_TABLE.encode().decode(page))


def test_a_base_called_new_is_pointed_out():
    assert "new is the base" in read_contents([("new.txt", GO), ("old.txt", GO)]).warnings[0]
    assert "topic is the base" in read_contents([("topic.txt", GO), ("main.txt", GO)]).warnings[0]
    assert not read_contents([("old.txt", GO), ("new.txt", GO)]).warnings


def test_files_with_no_name_in_common_are_pointed_out():
    assert "no name in common" in read_contents([("a", GO), ("b", GO.replace("-8", "-16"))]).warnings[0]


def test_namesakes_of_two_families_are_not_repetitions():
    row = {"name": "A", "run_type": "iteration", "time_unit": "s"}
    found = [row | {"family_index": family, "real_time": time} for family, time in [(0, 1), (0, 2), (1, 900)]]
    assert values(read_text(json.dumps({"benchmarks": found}))) == {"A": [1, 2], "A (2)": [900]}


def test_pooled_files_of_aggregates_count_as_processes():
    def file(name, time):
        row = {"name": "A_median", "run_type": "aggregate", "real_time": time}
        return name, json.dumps({"benchmarks": [row]})

    files = [file(name, time) for name, time in zip("abcdef", [100, 101, 102, 50, 51, 52], strict=True)]
    results = read_contents(files, base=["a", "b", "c"])
    assert [row.verdict for row in results.comparisons] == ["better"]
    assert results.samples.empty


def test_a_file_named_twice_is_one_process(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text(GO)
    new.write_text(GO)
    assert set(read(new, new, base=[old, old]).samples.process) == {0}


@pytest.mark.parametrize("row", ROWS)
def test_a_comma_groups_thousands_beside_decimal_points(row):
    def times(*printed):
        return list(
            read_text("".join(map(row.format, printed))).samples.query("metric == 'time'").value * 1e9
        )

    assert times("1,234", "1,234,567", "12.5") == pytest.approx([1234, 1234567, 12.5])
    assert times("1,234", "12,5") == pytest.approx([1.234, 12.5])


def test_a_damaged_console_row_is_pointed_out():
    assert "BM_B 30 ns 30 ns" in read_text("BM_B 30 ns 30 ns\nBM_A 10 ns 10 ns 100\n").warnings[0]


def test_a_metric_in_two_units_is_refused():
    header, first, second = "name,metric,value,unit\n", "a,heap,1,MB\n", "a,heap,1000,kB\n"
    for files in ([header + first + second], [header + first, header + second]):
        with pytest.raises(InputError, match="heap comes in both MB and kB"):
            read_contents(zip("ab", files, strict=False))
