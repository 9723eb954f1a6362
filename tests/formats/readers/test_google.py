import pytest
from pytest import approx

from tests.formats.reading import (
    COMPARE_PY,
    CONSOLE,
    GOOGLE_CSV,
    GOOGLE_JSON,
    figures,
    google_json,
    google_row,
    notes,
    rows,
    values,
)
from xlalab import read_text
from xlalab.errors import InputError
from xlalab.formats import google_benchmark_records
from xlalab.results.records import Geomean, Sample, Summary

HEADER = "Benchmark  Time  CPU  Iterations\n"


def test_json_has_samples_but_no_aggregates_and_no_failed_times():
    results = read_text(GOOGLE_JSON)
    assert values(results) == {"BM_Fill/8": [95.5e-9, 97.5e-9], "BM_Slow": [1.5e-3]}
    assert notes(results, "failed") == {"BM_Error": "failed: no device"}
    assert notes(results, "skipped") == {"BM_Skip": "skipped: needs a GPU"}
    assert rows(results)["BM_Fill/8", "items_per_second"].metric.higher_is_better


def test_json_of_aggregates_alone_gives_a_summary():
    statistics = {"mean": 10.0, "median": 9.0, "stddev": 1.0, "cv": 0.1, "max": 12.0}
    aggregates = [
        google_row(f"BM_A_{name}", value, "s", run_type="aggregate", aggregate_name=name, repetitions=5)
        for name, value in statistics.items()
    ]
    fit = {"name": "BM_A_RMS", "run_type": "aggregate", "aggregate_name": "RMS", "rms": 0.03}
    results = read_text(google_json(*aggregates, fit))
    assert figures(results) == [Summary("BM_A", "pasted", clock, 9.0, 0.1, 5) for clock in ("time", "cpu")]


@pytest.mark.parametrize(
    ("listed", "sampled"),
    [
        ([("A", 900), ("A", 900), ("A_mean", 2), ("A_stddev", 2), ("A_p99", 2)], {"A": 2}),
        ([("A", 900), ("A", 900), ("A_mean", 900), ("A_stddev", 900)], {"A": 2}),
        ([("run_mean", 900), ("run_mean", 900), ("run_mean_mean", 2)], {"run_mean": 2}),
        ([("run_mean", 900), ("run_stddev", 700), ("run", 800)], {"run_mean": 1, "run_stddev": 1, "run": 1}),
        ([("A/8/manual_time_stddev", 900)], {}),
        ([("A_mean", 10), ("B_mean", 10)], {}),
    ],
)
def test_aggregates_are_known_without_a_run_type(listed, sampled):
    for text in (
        google_json(*(google_row(name, 5.0, iterations=count) for name, count in listed)),
        HEADER + "".join(f"{name} 5.00 ns 5.00 ns {count}\n" for name, count in listed),
    ):
        names = [sample.benchmark for sample in read_text(text).of_kind(Sample) if sample.metric == "time"]
        assert {name: names.count(name) for name in names} == sampled


def test_json_that_is_not_quite_valid():
    text = r"""Running .\bench
    {"context": {"executable": "C:\work\x.exe"}, "benchmarks": [
      {"name": "nan, inf", "real_time": 2, "time_unit": "s", "a": nan, "b": -inf, "c": NaN, "share": 12%},
    ]}"""
    results = read_text(text)
    assert [(sample.metric, sample.value) for sample in figures(results)] == [("time", 2), ("share", 0.12)]
    assert figures(results)[0].benchmark == "nan, inf"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (google_json(), "filter"),
        (google_json(google_row("A", 1, "ticks")), "time unit 'ticks'"),
        (google_json(google_row("A", "fast")), r"Expected `float.*got `str`.*benchmarks\[0\]\.real_time"),
        (GOOGLE_JSON.replace('"real_time":', '"real_time"', 1), "line 7"),
        ('{"weather": 1}', "JSON, but not from a known tool"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_bad_json_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text)


def test_records_for_a_duel():
    samples = [
        record for record in google_benchmark_records(GOOGLE_JSON, "new") if isinstance(record, Sample)
    ]
    assert samples[0] == Sample("BM_Fill/8", "new", "time", 95.5e-9)


def test_csv():
    results = read_text(GOOGLE_CSV)
    assert values(results) == {"BM_Fill/8": [126.25e-9, 104.75e-9], "BM_Slow": [1.5e-3]}
    assert values(results, "hits") == {"BM_Fill/8": [4, 4], "BM_Slow": [2]}
    assert (list(notes(results, "failed")), list(notes(results, "skipped"))) == (["BM_Error"], ["BM_Skip"])


def test_console():
    results = read_text(CONSOLE)
    assert values(results) == {"BM_Fill<int, 2>/8": approx([95.3e-9, 97.5e-9]), "BM_Slow": [12.5e-3]}
    assert values(results, "bytes_per_second") == {"BM_Fill<int, 2>/8": [2 * 2**20, 3 * 2**20]}
    assert values(results, "per item") == {"BM_Fill<int, 2>/8": approx([7.5e-9, 7.6e-9])}
    assert notes(results) == {"BM_Error": "failed: no device, sorry"}
    assert figures(results)[0].step == approx(0.1e-9)


def test_console_on_one_line():
    results = read_text(" ".join(CONSOLE.split()))
    assert figures(results) == figures(read_text(CONSOLE))
    assert notes(results) == notes(read_text(CONSOLE))


@pytest.mark.parametrize(
    ("tail", "metric", "value"),
    [
        ("bytes_per_second=2M/s", "bytes_per_second", 2 * 2**20),
        ("2MB/s", "bytes_per_second", 2 * 2**20),
        ("items_per_second=2M/s", "items_per_second", 2e6),
        ("40M items/s", "items_per_second", 40e6),
        ("38.147M items/s", "items_per_second", 40e6),
        ("misses=25u a label, k=3", "misses", 25e-6),
    ],
)
def test_console_prefixes(tail, metric, value):
    results = read_text(f"{HEADER}A 50.0 ns 50.0 ns 1000 {tail}\n")
    assert {sample.metric: sample.value for sample in figures(results)[2:]} == {metric: approx(value)}


def test_console_with_tabular_counters():
    text = "Benchmark   Time      CPU   Iterations   per item       rate\n"
    text += "A         156 ns   155 ns        45364      155ns   6.438M/s a label\n"
    results = read_text(text)
    assert (values(results, "per item"), values(results, "rate")) == (
        {"A": approx([155e-9])},
        {"A": [6.438e6]},
    )


def test_console_with_the_unit_in_its_header():
    results = read_text("Benchmark  Time(ns)  CPU(ns)  Iterations\nBM_A/2  52.5  416  142315\n")
    assert (values(results), values(results, "cpu")) == ({"BM_A/2": [52.5e-9]}, {"BM_A/2": [416e-9]})


def test_a_time_rounded_to_zero_is_no_sample():
    results = read_text(f"{HEADER}A 0.000 ms 0.000 ms 1000\n")
    assert not figures(results)
    assert "finer unit" in notes(results)["A"]


def test_appended_runs_are_processes_and_say_so():
    for text in (CONSOLE * 2, f"{GOOGLE_JSON}\n{GOOGLE_JSON}", GOOGLE_CSV * 2):
        results = read_text(text)
        assert [s.process for s in figures(results) if (s.benchmark, s.metric) == ("BM_Slow", "time")] == [
            0,
            1,
        ]
        assert len(results.warnings) == 1 and "2 runs" in results.warnings[0]


def test_compare_py_gives_ratios_and_no_seconds():
    results = read_text(COMPARE_PY)
    assert {key: (row.value, row.ratio, row.p, row.verdict) for key, row in rows(results).items()} == {
        ("BM_Copy/8", "time"): (None, 0.75, None, "inconclusive"),
        ("BM_Copy/8", "cpu"): (None, 1.1, None, "inconclusive"),
        ("BM_Fill", "time"): (None, 1.2, 0.0002, "worse"),
        ("BM_Fill", "cpu"): (None, 1.2, 0.6831, "inconclusive"),
    }
    assert results.of_kind(Geomean)[0].ratio == 0.9487
    assert figures(read_text(" ".join(COMPARE_PY.split()))) == figures(results)


def test_compare_py_in_markdown_is_not_a_table_of_times():
    text = "| Benchmark | Time | CPU | Time Old | Time New | CPU Old | CPU New |\n"
    text += "| BM_A | +0.2500 | +0.2500 | 4 | 5 | 4 | 5 |\n"
    assert [(row.value, row.ratio) for row in read_text(text).comparisons] == [(None, 1.25)] * 2


def test_rows_under_other_captions_are_not_pooled_in_silence():
    text = "{}:\nBM_A 10.0 ns 10.0 ns 1000\n{}:\nBM_A 5.00 ns 5.00 ns 1000\n"
    assert "2 runs" in read_text(text.format("gcc", "clang")).warnings[0]
    assert read_text(text.format("This PR", "main")).comparisons[0].ratio == approx(2)


def test_a_row_with_a_note_of_its_own_still_says_why_it_is_inconclusive():
    assert "no test was printed" in read_text(COMPARE_PY).table().note[0]
