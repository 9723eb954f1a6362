"""The tables that tools print for people. The files in `printed` are those tools' real output."""

from pathlib import Path

import pytest
from scipy import stats

import xlalab
from tests.formats.reading import rows, values
from xlalab.errors import InputError
from xlalab.results.gate import gate

DISAGREES = "the printed change in time does not fit the printed values, so the row is edited or misread"
PRINTED = Path(__file__).parent / "printed"
RUNS = "per loop (mean ± std. dev. of 7 runs, 1,000 loops each)"
JMH_HEADER = "Benchmark  (kind)  (size)   Mode  Cnt   Score   Error  Units\n"


def printed(name):
    return xlalab.read(PRINTED / name)


def times(results):
    return {row.benchmark.name: row for row in results.comparisons if row.metric.name == "time"}


def only(text):
    (row,) = xlalab.read_text(text).comparisons
    return row


def pair(row):
    return pytest.approx((row.base_value, row.value))


def table(*lines):
    header, *body = lines
    return "".join(f"| {line} |\n" for line in (header, " | ".join("---" for _ in header.split("|")), *body))


@pytest.mark.parametrize("name", ["asv-compare.txt", "asv-split.txt"])
def test_asv_tables(name):
    found = rows(printed(name))
    assert len(found) == 9
    row = found["sums.Sum.time_sum(100, 'a, b')", "time"]
    assert (pair(row), row.verdict) == ((1.46e-6, 1.22e-6), "inconclusive")
    assert (row.benchmark.family, row.benchmark.params) == (
        "sums.Sum.time_sum",
        {"arg1": 100, "arg2": "a, b"},
    )
    memory = found["sums.peakmem_list", "peakmem"]
    assert (pair(memory), memory.metric.unit, memory.verdict) == ((84e6, 60e6), "B", "inconclusive")
    assert found["sums.time_breaks", "time"].status == "failed"
    assert found["sums.One.time_list(10)", "time"].status == "skipped"
    assert not found["sums.track_count", "tracked"].metric.direction_known


@pytest.mark.parametrize("fence", ["", "```diff\n"])
@pytest.mark.parametrize(
    ("cells", "expected", "verdict"),
    [
        ("+   147±4ms   178±10ms   1.21", (0.147, 0.178), "worse"),
        ("-   1.20±0.01m   30.0±0.2s   0.42", (72, 30), "better"),
        ("-   100±1ms   1.00±0.01μs   0.00", (0.1, 1e-6), "better"),
        ("+   534ms   637ms   1.19", (0.534, 0.637), "inconclusive"),
        ("+   534±2ms   637±0ms   1.19", (0.534, 0.637), "worse"),
        ("+   534±0ms   637±0ms   1.19", (0.534, 0.637), "inconclusive"),
        ("+   10.0±3ms   12.0±3ms   1.20", (0.01, 0.012), "inconclusive"),
        ("    10.0±0.1ms   10.5±0.1ms   1.05", (0.01, 0.0105), "inconclusive"),
        ("x   10.0±0.1ms   20.0±0.1ms   2.00", (0.01, 0.02), "inconclusive"),
        ("-   100±1ms   10.0±0.1ms   0.50", (0.1, 0.01), "inconclusive"),
    ],
)
def test_asv_without_bars_is_judged_only_where_asv_tested(fence, cells, expected, verdict):
    row = only(f"{fence}   before   after   ratio\n{cells}  a.B.time_c(<class 'x'>, (1, 2))\n{fence[:3]}")
    assert (pair(row), row.verdict) == (expected, verdict)
    assert row.benchmark.params == {"arg1": "<class 'x'>", "arg2": "(1, 2)"}


def test_asv_log():
    results = printed("asv-run.txt")
    found = values(results)
    assert len(found) == 7
    assert found["sums.Sum.time_sum(10000, int)"] == pytest.approx([477e-6])
    assert found["sums.One.time_list(1000)"] == pytest.approx([12.3e-6])
    assert times(results)["sums.Sum.time_sum(100, 'a, b')"].benchmark.params == {"n": 100, "kind": "a, b"}


def test_asv_continuous_is_read_from_its_table():
    text = "".join(
        (PRINTED / name).read_text(encoding="utf-8") for name in ("asv-run.txt", "asv-compare.txt")
    )
    assert xlalab.read_text(text).comparisons == printed("asv-compare.txt").comparisons


@pytest.mark.parametrize("path", sorted(PRINTED.glob("pyperf*")), ids=lambda path: path.stem)
def test_pyperf_layouts(path):
    found = {}
    for row in xlalab.read(path).comparisons:
        found.setdefault(row.benchmark.name, row)
    assert (pair(found["sum 1000"]), found["sum 1000"].verdict) == ((270e-6, 418e-6), "worse")
    assert (found["same"].ratio, found["same"].verdict) == (pytest.approx(0.8, abs=0.003), "better")
    assert "sum_100" not in found or found["sum_100"].verdict == "inconclusive"


@pytest.mark.parametrize("name", ["pyperf-three-files.txt", "pyperf-table.txt"])
def test_pyperf_third_file_has_its_own_test(name):
    results = printed(name)
    third = {row.benchmark.name: row.verdict for row in results.comparisons if row.variant == "third"}
    assert third == {"sum 1000": "better", "same": "inconclusive"}
    assert any("hid 1" in warning for warning in results.warnings)


def test_pyperformance_without_its_test_has_no_verdict():
    row = only("### a ###\nMean +- std dev: 32.0 ms +- 0.4 ms -> 25.6 ms +- 0.3 ms: 1.25x faster\n")
    assert (row.ratio, row.verdict) == (0.8, "inconclusive")


def test_pyperf_change_that_disagrees():
    row = only("a: Mean +- std dev: [x] 32.0 ms +- 0.4 ms -> [y] 25.6 ms +- 0.3 ms: 1.25x slower\n")
    assert row.verdict == "inconclusive"
    assert DISAGREES in row.notes


@pytest.mark.parametrize(
    ("text", "ratio"),
    [
        ("Slower (1):\n- a: 800 us +- 1 us -> 819 us +- 1 us: 1.02x slower", 819 / 800),
        ("Faster (1):\n- a: 819 us +- 1 us -> 800 us +- 1 us: 1.02x faster", 800 / 819),
        ("Slower (1):\n- a: 1.0 ms +- 1 us -> 1.1 ms +- 1 us: 1.06x slower", 1.06),
        (table("Benchmark | x | y", "a | 800 us | 819 us: 1.02x slower"), 819 / 800),
        ("| + | 800±1μs | 819±1μs | 1.02 | a.time_b |", 819 / 800),
        ("| + | 1.0±0.01ms | 1.1±0.01ms | 1.1 | a.time_b |", 1.1),
    ],
)
def test_the_ratio_is_the_more_exact_of_the_printed_one_and_that_of_the_values(text, ratio):
    assert only(text).ratio == pytest.approx(ratio)
    assert only(text).verdict == ("worse" if ratio > 1 else "better")


def test_a_tools_test_fails_the_gate():
    results = xlalab.read_text("+  147±4ms  178±10ms  1.21  a.time_b\n+  147ms  178ms  1.21  a.time_c\n")
    assert [row.benchmark.name for row in gate(results, 5).regressions] == ["a.time_b"]


@pytest.mark.parametrize(
    "layout",
    [
        "%timeit f(x)\n{old}  # <- main\n{new}  # <- PR",
        "In [3]: %timeit f(x)\n{new}  <-- PR\n{old}  <-- master",
        "%timeit f(x)\n# {old} -> main\n# {new} -> this branch",
        "%timeit f(x)\nbefore: {old}\nafter: {new}",
        "%timeit f(x)\n# main\n{old}\n# PR\n{new}",
        "**After**\n```\n%timeit -n 1000 f(x)\n{new}\n```\n**Before**\n```\n%timeit f(x)\n{old}\n```",
        "On main:\n>>> %timeit f(x)\n{old}\nWith this PR it takes only this long:\n%timeit f(x)\n{new}",
        "# main\nIn [1]: %%timeit\n   ...: f(x)\n{old}\n# PR\nIn [1]: %%timeit\n   ...: f(x)\n{new}",
        "%timeit f(x)  # old\n{old}\n%timeit f(x)  # new\n{new}",
    ],
)
def test_timeit_labels(layout):
    row = only(layout.format(old=f"8.00 ms ± 90 µs {RUNS}", new=f"800 μs ± 12 μs {RUNS}"))
    assert (row.benchmark.name, pair(row), row.verdict) == ("f(x)", (8e-3, 8e-4), "better")
    assert any("not interleaved" in note for note in row.notes)


def test_timeit_interval_is_welchs():
    row = only(f"100.000 ms ± 3 ms {RUNS} # <- main\n97.000 ms ± 2 ms {RUNS} # <- PR")
    to_sample = (7 / 6) ** 0.5
    welch = stats.ttest_ind_from_stats(100, 3 * to_sample, 7, 97, 2 * to_sample, 7, equal_var=False)
    assert row.p == pytest.approx(welch.pvalue, rel=0.1)
    assert row.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1min 3s ± 0 ns per loop (mean ± std. dev. of 1 run, 1 loop each)", f"9 s ± 1 ms {RUNS}", (63, 9)),
        ("100 loops, best of 3: 45 us per loop", "100 loops, best of 5: 20 usec per loop", (45e-6, 20e-6)),
        (f"2.61 μs ± 4.21 μs {RUNS}", f"100 ns ± 1 ns {RUNS}", (2.61e-6, 1e-7)),
        (f"102 ms ± 1 ns {RUNS}", f"100 ms ± 1 ns {RUNS}", (0.102, 0.1)),
    ],
    ids=["one run", "best only", "noise", "rounding"],
)
def test_timeit_without_a_verdict(old, new, expected):
    row = only(f"{old} # <- main\n{new} # <- PR\n")
    assert (pair(row), row.verdict) == (expected, "inconclusive")


def test_timeit_is_never_paired_or_pooled_by_a_guess():
    line = "%timeit f()\n{} ms ± 1 µs " + RUNS + "\n"
    unlabelled = xlalab.read_text(line.format(10) + line.format(5))
    assert [row.ratio for row in unlabelled.comparisons] == [None, None]
    assert any("more than once" in warning for warning in unlabelled.warnings)
    uneven = xlalab.read_text(f"# main\n{line.format(10)}{line.format(90)}# PR\n{line.format(50)}")
    assert {row.verdict for row in uneven.comparisons} == {"inconclusive"}
    with pytest.raises(InputError, match="no label"):
        xlalab.read_text(f"{line.format(10)}# main\n{line.format(5)}# PR\n" * 2)


@pytest.mark.parametrize(
    "lines",
    [
        ("Benchmark | Before | After | Speedup", "parse | 12.0 ms | **8.0 ms** | 1.5x"),
        ("Test | Time | Time (PR)", "`parse` | 12 ms | 8000 µs"),
        ("case | PR (ms) | main (ms) | diff (ms)", "parse | 8 | 12 | 4"),
        ("name | old_ms | new_ms | change", "parse | 12,0 | 8,0 | -33%"),
        ("name | main | ± | PR | ±", "parse | 12 ms | 1 ms | 8 ms | 1 ms"),
        ("name | v1 [s] | v2 [s]", "parse | 0.012 ± 0.001 | 0.008 (1.5x)"),
        ("side | parse | Allocated | stddev", "after | 8 ms | 3 B | 1 ms", "before | 12 ms | 4 B | 1 ms"),
        (
            " | Benchmark | `main` | `faster-lexer` | Change",
            "⚡ | [`` parse ``](https://a.example) | 12 ms | 8 ms | +50%",
        ),
    ],
)
def test_markdown_layouts(lines):
    row = only(table(*lines))
    assert (row.benchmark.name, pair(row)) == ("parse", (0.012, 0.008))
    assert (row.ratio, row.verdict, row.doubted) == (pytest.approx(2 / 3), "inconclusive", False)


def test_codspeeds_change_is_of_speed_and_finer_than_its_values():
    row = only(table(" | Benchmark | `BASE` | `HEAD` | Efficiency", "❌ | a | 1.6 s | 1.6 s | -4%"))
    assert row.ratio == pytest.approx(1 / 0.96)


@pytest.mark.parametrize("change", ["0.67x", "33% slower", "+10%"])
def test_markdown_change_that_disagrees(change):
    assert DISAGREES in only(table("name | old | new | speedup", f"a | 12.0 ms | 8.00 ms | {change}")).notes


def test_markdown_sizes_form_a_curve():
    results = xlalab.read_text(table("rows | old | new", "1,000 | 1.5 ms | 1 ms", "10,000 | 15 ms | 1m 30s"))
    assert [row.benchmark.params for row in results.comparisons] == [{"rows": 1000}, {"rows": 10000}]
    assert results.comparisons[1].value == 90


def test_markdown_statistics_are_not_sides():
    row = only(table("Method | Min | Mean | Max", "Sha | 1 ns | 1,234.5 ns | 9 us"))
    assert (row.base_value, row.variant) == (pytest.approx(1234.5e-9), None)
    header = "case | Before p50 | After p50 | Before p99 | After p99"
    results = xlalab.read_text(table(header, "a | 1 ms | 2 ms | 4 ms | 12 ms"))
    assert {name: row.ratio for name, row in times(results).items()} == pytest.approx(
        {"a (p50)": 2, "a (p99)": 3}
    )


@pytest.mark.parametrize("unit", ["ops/s", "MB/s", "items per s", "it / s"])
def test_markdown_rates_are_not_times(unit):
    with pytest.raises(InputError):
        xlalab.read_text(table(f"case | before ({unit}) | after ({unit})", "a | 100 | 200"))


def test_markdown_cut_off_cell_is_left_out():
    results = xlalab.read_text(table("case | old (ms) | new (ms)", "a | 100 | 200") + "| b | 100 | 2")
    assert list(times(results)) == ["a"]
    assert results.warnings


def test_a_huge_exponent_is_no_number():
    assert (
        only(table("Command | Mean [s] | Min [s] | Relative", "a | 2 | 1 | 1.00", "b | 4 | 3 | 2e999")).ratio
        == 2
    )


def test_hyperfine_export():
    (row,) = printed("hyperfine.md").comparisons
    assert (row.base, row.variant, pair(row)) == ("sleep 0.03", "sleep 0.01", (0.0394, 0.0122))
    assert row.verdict == "inconclusive"


def command(position, name, milliseconds):
    return (
        f"Benchmark {position}: {name}\n"
        f"  Time (mean ± σ):  {milliseconds}.0 ms ±  2.0 ms  [User: 1.0 ms, System: 0.2 ms]\n"
        "  Range (min … max):  1.0 ms … 999.0 ms  10 runs\n\n"
    )


def test_hyperfine_console():
    results = printed("hyperfine.txt")
    (row,) = results.comparisons
    assert (row.base, pair(row), row.verdict) == ("sleep 0.03", (0.0331, 0.0129), "better")
    assert row.interval == pytest.approx((0.33, 0.46), abs=0.01)
    assert "far slower" in " ".join(row.notes) and "taken as the base" in results.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        command(1, "new", 80) + command(2, "old", 120) + "Summary\n  new ran\n  1.50 ± 0.05 times faster",
        command("#1", "./old", 120) + command("#1", "./new", 80),
        " ".join((command(1, "./old a/b", 120) + command(2, "./new a/b", 80)).split()),
        f"After:\n{command(1, 'make', 80)}Before:\n{command(1, 'make', 120)}",
        f"Before:\n{command(1, 'x', 120)}After:\n{command(1, 'x', 80)}".replace("Benchmark 1: x\n", ""),
    ],
)
def test_hyperfine_console_sides(text):
    results = xlalab.read_text(text)
    (row,) = results.comparisons
    assert (pair(row), row.verdict, list(results.warnings)) == ((0.12, 0.08), "better", [])


def test_hyperfine_console_runs_that_failed():
    old = command(1, "old", 120)
    assert only(old + command(2, "new", 8) + "  Warning: Ignoring non-zero exit code.").doubted
    assert (
        only(old + "Benchmark 2: new\nError: Command terminated with non-zero exit code").status == "failed"
    )
    assert only(old + "Benchmark 2: new\n  Time (mean ± σ):  8").value is None


def test_pytest_saved_run_is_the_base_wherever_it_is_sorted():
    found = times(printed("pytest-compare.txt"))
    row = found["test_sum[100000]"]
    assert (row.variant, pair(row), row.verdict) == ("NOW", (6.6427e-3, 2.3909e-3), "better")
    assert (pair(found["test_sum[100]"]), found["test_sum[100]"].verdict) == (
        (1102.7e-9, 1154.0001e-9),
        "inconclusive",
    )


def test_pytest_chosen_columns():
    assert values(printed("pytest-columns.txt"))["test_sum[100000]"] == pytest.approx([3.90659455e-3])


def test_criterion_keeps_the_printed_interval():
    found = times(printed("criterion.txt"))
    assert list(found) == ["fib 20", "a rather long name that wraps the line", "sum/64", "sum/1024"]
    row = found["sum/64"]
    assert (row.value, row.ratio, *row.interval) == pytest.approx((1.4455e-6, 0.43328, 0.38183, 0.49064))
    assert [row.verdict for row in found.values()] == ["better", "inconclusive", "better", "better"]


def test_criterion_interval_need_not_be_symmetric():
    row = only("a time: [1.0 ms 1.1 ms 1.2 ms]\n change: [−1.0% +0.5% +2.5%] (p = 0.60 > 0.05)\n")
    assert (row.interval, row.p, row.verdict) == ((0.99, 1.025), 0.6, "inconclusive")


def test_criterion_under_captions_ignores_its_own_baseline():
    run = "a time: [{0}.00 ms {0}.01 ms {0}.02 ms]\n change: [+1.0% +2.0% +3.0%] (p = 0.00 < 0.05)\n"
    row = only(f"Before:\n{run.format(4)}After:\n{run.format(2)}")
    assert (row.ratio, row.verdict) == (pytest.approx(2.01 / 4.01), "better")


@pytest.mark.parametrize(
    ("mode", "unit", "base", "verdict"),
    [
        ("thrpt", "ops/ms", 80e3, "better"),
        (" avgt", "ns/op", 80e-9, "worse"),
        ("sample", "us/op", 80e-6, "worse"),
        ("   ss", "ms/op", 80e-3, "worse"),
    ],
)
def test_jmh_modes(mode, unit, base, verdict):
    side = JMH_HEADER + "B.sum         a b      10  " + mode + "   10  {} ± 1,200  " + unit + "\n"
    row = only(f"Before:\n{side.format('80,000')}After:\n{side.format('88,000')}")
    assert (pair(row), row.verdict) == ((base, base * 1.1), verdict)
    assert row.benchmark.params == {"kind": "a b", "size": 10}
    assert row.interval == pytest.approx((1.0906, 1.1095), abs=1e-3)  # JMH's error is at 99.9%


def test_jmh_secondary_and_missing_figures():
    results = xlalab.read_text(
        "[info] B.a  avgt  12.500  ms/op\n[info] B.b  avgt  5  ≈ 10⁻⁴  ms/op\n"
        "[info] B.a:·gc.alloc.rate  avgt  5  900.0 ± 8.0  MB/sec\n"
        "[info] B.a:gc.alloc.rate.norm  avgt  5  24.000 ± 0.001  B/op\n"
    )
    found = {key: row.base_value for key, row in rows(results).items()}
    assert found == {("B.a", "time"): 0.0125, ("B.a", "B/op"): 24, ("B.b", "time"): None}


def test_go_events_are_joined():
    results = printed("go-test.jsonl")
    assert values(results) == {"Get-2": pytest.approx([478876e-9, 349477e-9, 199948e-9])}
    assert times(results)["Skip"].status == "skipped"


@pytest.mark.parametrize(
    "name", ["asv-compare.txt", "criterion.txt", "pytest-compare.txt", "pyperf-lines.txt"]
)
def test_verdicts_survive_saving(name, tmp_path):
    results = printed(name)
    results.save(tmp_path / "run.jsonl")
    assert xlalab.read(tmp_path / "run.jsonl").comparisons == results.comparisons


def test_markdown_table_goes_on_after_an_empty_line():
    text = table("case | old | new", "a | 1 ms | 2 ms") + "\n| b | 1 ms | 3 ms |\n\n"
    results = xlalab.read_text(text + table("case | new | old", "c | 1 ms | 4 ms"))
    assert {name: row.ratio for name, row in times(results).items()} == {"a": 2, "b": 3, "c": 0.25}


def test_pyperf_line_that_cannot_be_read_is_warned_of():
    text = (PRINTED / "pyperf-lines.txt").read_text(encoding="utf-8").replace("418 us", "418")
    assert any("could not be read" in warning for warning in xlalab.read_text(text).warnings)


def test_markdown_remark_after_a_row():
    assert only(table("case | old | new") + "| a | 1 ms | 2 ms | <- noisy\n").ratio == 2
