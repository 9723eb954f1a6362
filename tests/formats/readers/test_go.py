from pytest import approx

from tests.formats.reading import GO, figures, notes, rows, values
from xlalab import read_text
from xlalab.formats import read_contents
from xlalab.results.records import GoOrigin, Metric


def test_units_are_converted_and_names_kept():
    results = read_text(GO)
    assert values(results) == {
        "Sum/size=1k-8": approx([242.5e-9, 300.5e-9]),
        "Hash/sha-256-8": approx([2.25e-9]),
    }
    assert values(results, "B/s") == {"Sum/size=1k-8": approx([263.6e6, 212.66e6])}
    assert values(results, "B/op") == {"Sum/size=1k-8": [0, 0]}
    assert rows(results)["Sum/size=1k-8", "B/s"].metric.higher_is_better
    assert results.of_kind(GoOrigin)[0].config == {"goos": "linux", "pkg": "example/hash"}


def test_on_one_line():
    assert figures(read_text(f"Here: {' '.join(GO.split())} ok example/hash 3.6s")) == figures(read_text(GO))


def test_a_benchmark_that_prints_fails_or_gives_nan():
    text = "BenchmarkA\nBenchmarkA-2 \tchatter\nerror: retrying\n 100\t 8 ns/op\n"
    text += "BenchmarkB\n    b_test.go:9: broken\n--- FAIL: BenchmarkB\n--- SKIP: BenchmarkC\n"
    text += "BenchmarkD 1 NaN ns/op\n"
    results = read_text(text)
    assert values(results) == {"A-2": approx([8e-9])}
    assert notes(results) == {"B": "failed: broken", "C": "skipped", "D": "time was nan, which is left out"}


def test_one_name_in_two_packages_is_two_benchmarks_in_every_file():
    both = "pkg: a\nBenchmarkGet 1 1 x\npkg: b\nBenchmarkGet 1 2 x\n"
    results = read_contents([("old", both), ("new", "pkg: b\nBenchmarkGet 1 3 x\n")])
    assert values(results, "x") == {"Get (a)": [1], "Get (b)": [2, 3]}


def test_a_changing_key_makes_sides():
    text = "Unit hits better=higher assume=exact\n"
    text += "note: before\nBenchmarkA 1 1 hits\nnote: after\nBenchmarkA 1 2 hits\n"
    results = read_text(text)
    assert results.header.variants == ("before", "after")
    assert results.of_kind(Metric) == [Metric("hits", "hits", True, "hits", exact=True)]
    assert values(read_contents([("a", text), ("b", text)]), "hits") == {
        "A (before)": [1, 1],
        "A (after)": [2, 2],
    }


def test_each_run_is_a_process():
    assert [sample.process for sample in figures(read_text(GO * 3)) if "sha" in sample.benchmark] == [0, 1, 2]


def test_a_failure_in_a_file_of_two_sides_beside_another_file():
    text = "note: a\nBenchmarkA 1 1 x\n--- FAIL: BenchmarkB\nnote: b\nBenchmarkA 1 NaN x\n"
    assert set(notes(read_contents([("old", text), ("new", text)]))) == {"A (b)", "B"}


def test_a_run_that_ends_in_fail_has_failed():
    done, end = "BenchmarkA-8 100 10 ns/op\n", "exit status 2\nFAIL\ta\t0.1s\n"
    panic = read_text(f"{done}BenchmarkB-8 \tpanic: index out of range\n\ngoroutine 1 [running]:\n{end}")
    assert list(notes(panic, "failed")) == ["B-8"]
    killed = read_text(f"{done}signal: killed\n{end}")
    assert killed.failed
    assert "ended in FAIL" in killed.warnings[0]


def test_a_package_holds_after_a_line_that_only_names_a_benchmark():
    text = "Benchmarks:\npkg: a\nBenchmarkA 1 10 ns/op\nBenchmarkIdle\npkg: b\nBenchmarkA 1 99 ns/op\n"
    assert list(values(read_text(text))) == ["A (a)", "A (b)"]
