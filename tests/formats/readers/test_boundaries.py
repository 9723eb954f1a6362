"""Captions, diffs and other boundaries between sides, in each format that holds one side."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tests.formats.reading import COMPARE_PY, OLD_TABLE, figures, google_json, google_row, notes, values
from xlalab import read_text
from xlalab.formats import read_contents
from xlalab.formats.readers.reading import Name, Reading, warn_of_pooled_summaries

GOOGLE_COLUMNS = "name,iterations,real_time,cpu_time,time_unit\n"
ROWS = {
    "go": ("", "Benchmark{0}-8 100 {1} ns/op\n"),
    "console": ("Benchmark  Time  CPU  Iterations\n", "{0}  {1} ns  {1} ns  100\n"),
    "csv": ("name,time (ns)\n", "{0},{1}\n"),
    "google csv": (GOOGLE_COLUMNS, "{0},100,{1},{1},ns\n"),
}
OTHERS = {
    "benchstat": ("name  time/op\n", "{0}  {1}ns ± 1%\n"),
    "jmh": ("Benchmark  Mode  Cnt  Score  Error  Units\n", "S.{0}  avgt  5  {1}.000 ± 0.100  ns/op\n"),
    "timeit": ("", "%timeit {0}()\n{1} ns ± 1 ns per loop (mean ± std. dev. of 7 runs, 100 loops each)\n"),
}
FORMATS = ROWS | OTHERS


def output(format, time):
    if format == "json":
        return google_json(google_row("Pack", time)) + "\n"
    header, row = FORMATS[format]
    return header + row.format("Pack", time)


def ratios(results):
    return {row.variant: row.ratio for row in results.comparisons if row.metric.name == "time"}


@pytest.mark.parametrize("format", [*FORMATS, "json"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Numbers before the patch:", "Numbers after the patch:"),
        ("This is what I get before applying it.", "And this after."),
        ("### Main branch before the merge", "### Main branch after the merge"),
        ("**Results on main**", "**Results with this PR**"),
        ("<summary>Before</summary>", "<summary>After</summary>"),
        ("Before (v1.8)", "After (v1.9)"),
        ("Timed without the cache:", "Timed with the cache:"),
    ],
)
def test_wordy_captions_make_sides_in_either_order(format, before, after):
    parts = [f"{before}\n{output(format, 80)}", f"{after}\n{output(format, 20)}"]
    for text in ("\n".join(parts), "\n".join(reversed(parts))):
        assert list(ratios(read_text(text)).values()) == [approx(0.25)]


@pytest.mark.parametrize("format", [*ROWS, "json"])
@pytest.mark.parametrize("place", range(3))
def test_a_third_caption_is_a_third_side(format, place):
    parts = [f"before:\n{output(format, 80)}", f"after:\n{output(format, 20)}"]
    parts.insert(place, f"early draft:\n{output(format, 40)}")
    results = read_text("\n".join(parts))
    assert ratios(results) == approx({"after": 0.25, "early draft": 0.5})
    assert "'early draft'" in results.warnings[0]


def test_headings_within_a_side_do_not_end_it():
    row = ROWS["go"][1].format
    side = "{}:\n## Packing\n{}## Lookups\n{}".format
    results = read_text(side("Before", row("A", 8), row("B", 6)) + side("After", row("A", 4), row("B", 3)))
    assert ([row.ratio for row in results.comparisons], results.warnings) == ([0.5, 0.5], [])


def test_a_side_that_comes_twice_is_pooled_with_a_warning():
    results = read_text(f"Before:\n{output('go', 80)}After:\n{output('go', 20)}" * 2)
    assert ratios(results) == approx({"after": 0.25})
    assert "2 runs follow one another" in results.warnings[0]


def test_sides_that_compare_nothing_are_pointed_out():
    before = f"Before:\n{output('go', 80)}After:\n"
    assert "no name in common" in read_text(before + "BenchmarkOther-8 1 5 ns/op\n").warnings[0]
    assert "'After' could not be read" in read_text(before + "Pack took 20 ns\n").warnings[0]


@pytest.mark.parametrize("format", ROWS)
@pytest.mark.parametrize("between", ["", "-----", "# tuned", "tuned:", "```\n```", "then 2 more tweaks"])
def test_nothing_is_pooled_across_a_gap_without_a_warning(format, between):
    header, row = ROWS[format]
    text = f"{header}{row.format('A', 80)}{between}\n{row.format('A', 20)}"
    if format == "csv" and between[:1] == "t":
        with pytest.raises(ValueError, match="line 3"):
            read_text(text)
    else:
        assert "2 runs follow one another" in read_text(text).warnings[0]


@pytest.mark.parametrize("format", ROWS)
def test_a_gap_between_benchmarks_is_no_boundary(format):
    header, row = ROWS[format]
    assert not read_text(f"{header}{row.format('A', 8) * 2}\n{row.format('B', 2) * 2}").warnings


@pytest.mark.parametrize("format", ["go", "console"])
def test_the_warning_names_the_caption_and_needs_none(format):
    row = ROWS[format][1].format
    assert "'clang 19:'" in read_text(f"{row('A', 8)}clang 19:\n{row('A', 2)}").warnings[0]
    assert "2 runs" in read_text((row("A", 8) + row("B", 2)) * 2).warnings[0]


@pytest.mark.parametrize(
    "row", ["BenchmarkA 1 {} ns/op ({})\n", "{1}: BenchmarkA 1 {0} ns/op\n", "A {0} ns {0} ns 9 k=2 <- {1}\n"]
)
def test_rows_with_different_remarks_are_not_pooled_silently(row):
    assert "2 runs" in read_text(row.format(8, "gcc") + row.format(2, "clang")).warnings[0]
    assert not read_text(row.format(8, "gcc") + row.format(2, "gcc")).warnings


def test_a_package_that_is_pasted_once_holds_for_both_sides():
    results = read_text(f"Before:\npkg: p\n{output('go', 80)}After:\n{output('go', 20)}")
    assert ratios(results) == approx({"after": 0.25})


def test_any_reader_that_repeats_a_summary_gets_the_warning():
    reading = Reading()
    for value in (1.0, 2.0):
        reading.add_summary(Name("a"), "time", "", value)
    warn_of_pooled_summaries(reading)
    assert [(note.code, note.details) for _, note in reading.notes] == [("runs_pooled", {"count": 2})]


def test_two_tables_of_compare_py_stay_apart():
    other = COMPARE_PY.replace(
        "-0.2500   +0.1000          40          30", "-0.5000   +0.1000          40          20"
    )
    found = {
        row.benchmark.name: row.ratio
        for row in read_text(COMPARE_PY + other).comparisons
        if row.metric.name == "time"
    }
    assert (found["BM_Copy/8"], found["BM_Copy/8 (table 2)"]) == (0.75, 0.5)
    assert figures(read_text(COMPARE_PY * 2)) == figures(read_text(COMPARE_PY))


def as_diff(old, new):
    pairs = zip(old.splitlines(), new.splitlines(), strict=True)
    return "".join(f" {one}\n" if one == other else f"-{one}\n+{other}\n" for one, other in pairs)


@pytest.mark.parametrize("format", [*FORMATS, "json"])
@pytest.mark.parametrize(
    "around", ["{}", "```diff\n{}```\n", "--- old.txt\n+++ new.txt\n@@ -1,2 +1,2 @@\n{}"]
)
def test_a_diff_of_any_format(format, around):
    results = read_text(around.format(as_diff(output(format, 80), output(format, 20))))
    assert (results.header.variants, results.warnings) == (("before", "after"), [])
    assert ratios(results) == approx({"after": 0.25})


@given(
    st.sampled_from(sorted(FORMATS)),
    st.lists(st.tuples(st.integers(2, 499), st.integers(500, 999)), min_size=1, max_size=4),
)
def test_a_diff_gives_each_side_its_own_figures(format, pairs):
    header, row = FORMATS[format]
    old, new = (
        header + "".join(row.format(f"Case{chr(65 + i)}", p[side]) for i, p in enumerate(pairs))
        for side in (0, 1)
    )
    results = read_text(as_diff(old, new))
    files = read_contents([("before", old), ("after", new)])
    for side in ("before", "after"):
        assert values(results, variant=side) == values(files, variant=side) != {}


def test_a_row_that_a_diff_leaves_alone_gets_no_verdict():
    row = ROWS["go"][1].format
    kept = "".join(row("Kept", 1000 + i) for i in range(10))
    results = read_text(as_diff(row("A", 80) + kept, row("A", 20) + kept))
    assert list(notes(results, "doubt")) == ["Kept-8"]
    assert results.comparisons[1].verdict == "inconclusive"


def test_marks_that_only_colour_rows_make_no_sides():
    coloured = OLD_TABLE.replace("BM_Sort/64", "- BM_Sort/64").replace("BM_Sort/4k", "+ BM_Sort/4k")
    assert figures(read_text(f"```diff\n{coloured}```")) == figures(read_text(OLD_TABLE))
    assert list(values(read_text("-BenchmarkA 1 8 ns/op\n+BenchmarkB 1 2 ns/op\n"))) == ["A", "B"]
    assert ratios(read_text(f"Before:\n+{output('go', 20)}After:\n-{output('go', 80)}")) == approx(
        {"after": 4}
    )
    assert "marked + comes first" in read_text(f"+{output('go', 20)}-{output('go', 80)}").warnings[0]


def test_a_negative_number_in_json_is_no_mark():
    document = {
        "version": "1.0",
        "metadata": {"unit": "integer"},
        "benchmarks": [{"runs": [{"values": [-1, 2]}]}],
    }
    text = json.dumps(document, indent=1)
    assert values(read_text(f"Before:\n{text}\nAfter:\n{text}"), "count") == {"unnamed": [-1, 2, -1, 2]}
