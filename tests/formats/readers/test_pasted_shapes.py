"""Shapes that people give to the printed formats. Each has 12 ms before and 8 ms after."""

import pytest

import xlalab
from xlalab.results.records import Sample


def table(header, *rows):
    return (
        "\n".join([f"|{header}|", "|" + "---|" * (header.count("|") + 1), *(f"|{row}|" for row in rows)])
        + "\n"
    )


def timeit(value):
    return f"{value} ms ± 90 µs per loop (mean ± std. dev. of 7 runs, 100 loops each)"


OLD, NEW = timeit(12), timeit(8)
SIDES = ["v1.2|main", "HEAD|my-fix", "pre-PR|fix", "No change|With change", "Local|CI", "ours|std"]
READ = [
    *(table(f"case|{sides}", "a|12 ms|8 ms") for sides in SIDES),
    *(table(f"case|{sides}", "a|8 ms|12 ms") for sides in ("w/ cache|w/o cache", "HEAD|main")),
    table("case|shape|Before|After", "a|64,64|12,000 us|8,000 us"),
    table("case|Before (mean ± std)|After (mean ± std)", "a|12 ± 1 ms|8 ± 1 ms"),
    table("case|main|PR", f"a|{OLD}|{NEW}"),
    table("case|main|PR", "a|12 ms|~~9 ms~~ 8 ms -33%"),
    table("time (ms)|Before|After", "a|12|8"),
    table("case|Before|After", "a (ms)|12|8"),
    table("case|Before|After|Unit", "a|12|8|ms"),
    table("Version|Time", "PR|8 ms", "main|12 ms"),
    table("Version|parse", "main|12 ms", "PR|8 ms", "diff|4 ms"),
    table("numpy|PR|Speedup", "12 ms|8 ms|1.5x"),
    f"{OLD} # <- HEAD\n{NEW} # <- my-fix",
    f"{OLD} # <- 1.5.3\n{NEW} # <- main",
    f"{OLD} -> {NEW}",
    "-  12.0±0.1ms  **8.00±0.1ms**  **0.67** 🚀  a.time_e  <-- the fix",
    "New test, before the fix:\nBenchmarkA-8 1 12000000 ns/op\n"
    "Old test, after it:\nBenchmarkA-8 1 8000000 ns/op",
    "Before:\nBenchmark Mode Cnt Score Error Units\nA.b avgt 5 12.0 ± 0.1 ms/op\n"
    "After:\nBenchmark Mode Cnt Score Error Units\nA.b avgt 5 8.0 ± 0.1 ms/op  <- better",
]


@pytest.mark.parametrize("text", READ)
def test_the_sides_and_values_are_those_that_a_person_reads(text):
    [row] = xlalab.read_text(text).comparisons
    assert (row.base_value, row.value, row.doubted) == (pytest.approx(0.012), pytest.approx(0.008), False)


def test_names_may_follow_the_times():
    rows = xlalab.read_text(table("Before|After|Benchmark", "12 ms|8 ms|parse", "5 ms|4 ms|dump")).comparisons
    assert [row.benchmark.name for row in rows] == ["parse", "dump"]


def test_a_setting_under_a_sides_caption_joins_the_name():
    side = "# without NaNs\n{}\n# with NaNs\n{}\n"
    text = f"Before:\n{side.format(OLD, timeit(50))}After:\n{side.format(NEW, timeit(40))}"
    rows = xlalab.read_text(text).comparisons
    assert {row.benchmark.name: round(row.ratio, 2) for row in rows} == {
        "timeit (without NaNs)": 0.67,
        "timeit (with NaNs)": 0.8,
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (table("case|numpy|reference-free", "a|12 ms|8 ms"), "reference-free is taken as the base"),
        (table("case|main|PR|faster algo", "a|12 ms|8 ms|4 ms"), "not read: faster algo"),
        (table("case|timeout|Before|After", "a|5 s|12 ms|8 ms"), "timeout names no side"),
        (table("case|Before|After", "a|12,000 us|1,5 ms"), "12,000 is taken for a decimal point"),
        (table("case|old|new", "a|12 ms|8 ms") + "\n" + table("x|old|new", "b|5 ms|9 ms or so"), "left out"),
        (table("case|Before|After", "a|12.0 ms|8.0 ms (+90%)"), "does not fit"),
        (
            table("Command|Mean [ms]|Min [ms]|Relative", "a|12.0|11.0|3.00 ± 0.1", "b|8.0|7.0|1.00"),
            "does not fit",
        ),
        (f"{OLD} # <- main\n8 ms ± 90 µs # <- PR", "could not be read"),
        ("- 12.0±0.1ms 8.00±0.1ms 0.67 a.time_c\n+ 5.00±0.1ms 9.00±0.1ms 1.8x a.time_e", "could not be read"),
        ("New results:\nv1.2:\nBenchmarkA-8 1 12 ns/op\nmain:\nBenchmarkA-8 1 8 ns/op", "are taken as sides"),
    ],
)
def test_what_is_guessed_or_left_out_is_said(text, said):
    results = xlalab.read_text(text)
    assert said in " ".join([*results.warnings, *results.table().note])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"Timings for this PR:\n{OLD}\n# main\n{NEW}\n# PR", "captions go above"),
        (f"{OLD} or {NEW}", "share a line"),
        (table("case|Before (10^-3 s)|After (10^-3 s)", "a|12|8"), "no unit of time"),
    ],
)
def test_what_would_be_misread_is_refused(text, message):
    with pytest.raises(xlalab.XlalabError, match=message):
        xlalab.read_text(text)


def test_a_bare_name_does_not_hide_the_gap_between_two_go_runs():
    results = xlalab.read_text("BenchmarkA-8 1 12 ns/op\nBenchmarkA\n\nBenchmarkA-8 1 8 ns/op\n")
    assert {sample.process for sample in results.of_kind(Sample)} == {0, 1} and results.warnings
