"""Ordinary inputs that are easy to read wrongly, with their right values."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tests.formats.reading import (
    CONSOLE,
    GOOGLE_CSV,
    google_json,
    google_row,
    hyperfine_json,
    notes,
    rows,
    values,
)
from xlalab import read_text
from xlalab.formats import read_contents
from xlalab.results import load
from xlalab.results.records import Benchmark, Geomean


def compared(results, metric="time"):
    found = (row for row in results.comparisons if row.metric.name == metric)
    return {(row.benchmark.name, row.base, row.variant): approx(row.ratio) for row in found}


@given(st.integers(1, 10**9), st.integers(1, 10**9), st.sampled_from(["", " (+/- 1,012)", " (85 MB/s)"]))
def test_cargo_benchcmp(old, new, remark):
    results = read_text(
        " name  control ns/iter  variable ns/iter  diff ns/iter  diff %  speedup\n"
        f" tree::push  {old:,}{remark}  {new:,}{remark}  {new - old:,}  {new / old - 1:.2%}"
        f"  x {old / new:.2f}\n"
    )
    assert values(results) == {"tree::push": approx([old / 1e9, new / 1e9])}
    assert (results.header.variants, notes(results, "doubt"), results.warnings) == (
        ("control", "variable"),
        {},
        [],
    )


def benchstat(above, new, change):
    cells = f"100.0n ± 0%   {new}n ± 0%  {change} (p=0.000 n=10)"
    return (
        f"{above}\n         │     old     │     new     │\n         │   sec/op    │   sec/op     vs base  │\n"
        f"Get/1    {cells}\nGet/2    {cells}\ngeomean  100.0n  {new}n  {change}\n\n"
    )


@pytest.mark.parametrize("above", [("goarch: arm", "goarch: x86"), ("pkg: a", "pkg: b"), ("One", "Two")])
def test_each_table_keeps_its_own_geomean(above, tmp_path):
    results = read_text(benchstat(above[0], "40.00", "-60.00%") + benchstat(above[1], "80.00", "-20.00%"))
    ratios = {row.benchmark.name: row.ratio for row in results.comparisons}
    printed = [mean for mean in results.of_kind(Geomean) if mean.ratio]
    assert [[ratios[name] for name in mean.benchmarks] for mean in printed] == [[0.4, 0.4], [0.8, 0.8]]
    first, second = (line for line in results.to_markdown().splitlines() if "Geomean" in line)
    assert (first.count("60.0%"), second.count("20.0%")) == (2, 2)
    results.save(tmp_path / "run.jsonl")
    assert load(tmp_path / "run.jsonl").records == results.records


def test_a_table_that_gains_a_column_is_one_benchmark():
    results = read_text(
        "name \\ time/op  base  pooled\nEmit  90.0ns ± 1%  30.0ns ± 1%\n\npkg: example.org/emit\n\n"
        "name \\ time/op  base  pooled  inline\nEmit  90.0ns ± 1%  30.0ns ± 1%  10.0ns ± 2%\n"
    )
    assert (values(results), results.warnings) == ({"Emit": approx([90e-9, 30e-9, 10e-9])}, [])


def test_nanobench_marks_are_not_part_of_the_name():
    table = "| ns/op | op/s | err% | benchmark\n|--:|--:|--:|:--\n| {} | 1.00 | 0.5% | {}\n".format
    unstable = ":wavy_dash: `Hash` (Unstable with ~2.0 iters. Increase `minEpochIterations` to e.g. 20)"
    results = read_text(f"Before:\n{table('4,000.00', '`Hash`')}After:\n{table('3,000.00', unstable)}")
    assert compared(results) == {("Hash", "before", "after"): 0.75}
    assert "unstable" in notes(results, "doubt")["Hash"]


@pytest.mark.parametrize("remark", ["(-25%)", "<-- faster", "// tuned", "-25%", "1.33x", "(was 80 ns/op)"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_remark_after_a_go_result(remark, end):
    results = read_text(f"Old:\nBenchmarkA 10 80 ns/op\nNew:\nBenchmarkA 10 60 ns/op 8 B/op {remark}{end}")
    assert compared(results) == {("A", "old", "new"): 0.75}
    assert remark in str([notes(results), results.warnings])


@pytest.mark.parametrize("indent", ["", "    ", "> "])
def test_a_go_log_is_no_configuration(indent):
    run = "BenchmarkA 10 {0} ns/op\n--- BENCH: BenchmarkA\n    a_test.go:7: pool\n        size: {0}\n".format
    lines = ("pkg: p\n" + run(80) + run(81) + run(82)).splitlines(keepends=True)
    results = read_text("".join(indent + line for line in lines))
    assert (results.header.variants, results.warnings) == (("pasted",), [])
    assert set(results.samples.process) == {0}


@pytest.mark.parametrize(
    ("unit", "metric", "value"),
    [("95th-ns", "95th-sec", 4e-9), ("2xx/op", "2xx/op", 4), ("99.9%", "99.9%", 4)],
)
def test_a_go_unit_may_start_with_a_digit(unit, metric, value):
    results = read_text(f"BenchmarkA 10 80 ns/op 4 {unit} 8 B/op\n")
    assert (values(results, metric), values(results, "B/op")) == ({"A": [approx(value)]}, {"A": [8]})


@pytest.mark.parametrize("metric", ["total_allocated_bytes", "net_heap_growth"])
@pytest.mark.parametrize(("iterations", "threads", "total"), [(5, 1, 320), (900, 1, 1024), (12, 4, 192)])
def test_memory_totals_are_per_iteration(metric, iterations, threads, total):
    row = google_row("A", 1, iterations=iterations, threads=threads, allocs_per_iter=1.0, **{metric: total})
    assert values(read_text(google_json(row)), metric) == {"A": [64]}


def test_a_dry_run_gets_no_verdict():
    def runs(time, **context):
        return google_json(*(google_row("A", time + i) for i in range(10)), **context)

    results = read_contents([("old", runs(1000)), ("new", runs(100, dry_run="true"))])
    assert {row.verdict for row in results.comparisons} == {"inconclusive"}
    for text in (runs(1, dry_run="true"), f"dry_run: true\n{CONSOLE}", f"dry_run: true\n{GOOGLE_CSV}"):
        assert "dry run" in read_text(text).warnings[0]


def scan(command, key, settings):
    return [
        {"command": command.format(value), "parameters": {key: value}, "times": [place]}
        for place, value in enumerate(settings, 1)
    ]


def test_a_hyperfine_reference_is_the_base_at_every_setting():
    reference = {"command": "sort x", "times": [4]}
    assert compared(read_text(hyperfine_json(reference, *scan("psort -j {} x", "j", ["2", "4"])))) == {
        (f"sort x vs psort -j {{j}} x/j={j}", "sort x", "psort -j {j} x"): ratio
        for j, ratio in [(2, 0.25), (4, 0.5)]
    }
    words = read_text(hyperfine_json(reference, *scan("psort --{} x", "how", ["radix", "merge"])))
    assert values(words, variant="sort x") == {"sort x vs psort --{how} x": [4]}
    assert words.header.variants == ("sort x", "radix", "merge")


@pytest.mark.parametrize(
    ("command", "key", "settings", "are_sides"),
    [
        ("python{} x.py", "v", ["3.12", "3.13"], True),
        ("gcc-{} x.c", "n", ["13", "14"], True),
        ("uv run -p {} x.py", "p", ["3.9", "3.10"], True),
        ("tool --use {}", "version", ["1", "2"], True),
        ("tool --use {}", "x", ["1.5", "nightly"], True),
        ("sleep {}", "t", ["0.05", "0.10"], False),
        ("THREADS={} ./a", "n", ["1", "2"], False),
        ("sort-{}", "n", ["10", "20"], False),
    ],
)
def test_hyperfine_versions_are_sides_and_sizes_are_not(command, key, settings, are_sides):
    results = read_text(hyperfine_json(*scan(command, key, settings)))
    assert list(results.header.variants) == (settings if are_sides else ["pasted"])


def pytest_json(key, times):
    found = [
        {"fullname": f"test_a[{side}-8]", "params": {key: side, "n": 8}, "stats": {"data": [time]}}
        for side, time in times.items()
    ]
    return json.dumps({"benchmarks": [*found, {"fullname": "test_b", "stats": {"data": [1]}}]})


@pytest.mark.parametrize(("key", "times"), [("f", {"new": 1, "old": 4}), ("impl", {"numpy": 4, "numba": 1})])
def test_a_pytest_parameter_names_the_sides(key, times):
    text = pytest_json(key, times)
    results = read_text(text)
    assert rows(results)["test_a[8]", "time"].ratio == 0.25
    assert results.of_kind(Benchmark)[0] == Benchmark("test_a[8]", "test_a", {"n": 8})
    assert values(results)["test_b"] == [1]
    assert [row.ratio for row in read_contents([("a", text), ("b", text)]).comparisons] == [1, 1, 1]


def test_other_pytest_parameters_stay_cases():
    assert read_text(pytest_json("dtype", {"f4": 1, "f8": 2})).header.variants == ("pasted",)


@pytest.mark.parametrize("mark", ".,")
def test_compare_py_with_decimals(mark):
    results = read_text("BM_A  -0.4000  -0.4000  2.5000  1.5000  2.5000  1.5000\n".replace(".", mark))
    assert (compared(results), notes(results, "doubt")) == ({("BM_A", "old", "new"): 0.6}, {})


@pytest.mark.parametrize(
    ("size", "time", "read"),
    [
        ("4.096", "1,5", 4096),
        ("4,096", "1.5", 4096),
        ("4 096", "1,5", 4096),
        ("4.096", "2", 4096),
        ("0,5", "1,5", 0.5),
        ("1.500", "1.5", 1.5),
    ],
)
def test_a_size_is_written_as_the_times_are(size, time, read):
    results = read_text(f"name;size;time_ms\nsum;{size};{time}\n")
    assert results.of_kind(Benchmark)[0].params == {"size": read}
