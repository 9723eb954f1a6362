import pytest
from pytest import approx

from tests.formats.reading import GOOGLE_TABLE, NEW_TABLE, OLD_TABLE, TABLES, figures, notes, rows, values
from xlalab import read_text
from xlalab.errors import InputError
from xlalab.results.records import Geomean, Summary

HEADING = "name old time/op new time/op delta\n"
BOX = "        │   before    │                after                │\n"
BOX += "        │   sec/op    │   sec/op     vs base                │\n"


def test_old_layout_keeps_every_printed_figure():
    results = read_text(OLD_TABLE)
    assert figures(results)[:4] == [
        Summary("BM_Sort/64", "old", "time", 11.0e-9, 0.03, 67),
        Summary("BM_Sort/64", "new", "time", 12.1e-9, 0.10, 69, 1.1, 0.0),
        Summary("BM_Sort/4k", "old", "time", 5.19e-6, 0.50, 5),
        Summary("BM_Sort/4k", "new", "time", 5.10e-6, 1.59, 5, None, 0.548, insignificant=True),
    ]
    assert values(results, "speed") == {"BM_Sort/64": [433e6, 1.3e9]}
    assert [row.verdict for row in results.comparisons] == ["worse", "better", "inconclusive"]
    assert not results.warnings


def test_new_layout_has_labels_prefixes_and_a_geomean_apart():
    results = read_text(NEW_TABLE)
    assert results.header.variants == ("old.txt", "new.txt")
    assert values(results) == {"Sort/1-8": [1.726e-3, 1.101e-3], "Sort/2-8": [1e-7, 1e-7]}
    assert values(results, "B/op") == {"Sort/1-8": [2048, 1024]}
    assert rows(results)["Sort/2-8", "time"].p == 1.095
    assert results.of_kind(Geomean)[1] == Geomean("new.txt", "time", 10.49e-6, 0.7987)


def test_googles_layout_with_spaces_in_names():
    assert values(read_text(GOOGLE_TABLE), "cpu") == {
        "BM_Map<int, 4>/0/0": [4.886e-9, 4.902e-9],
        "BM_Map<int, 4>/2/8": [377.9e-9, 249.2e-9],
    }


DISGUISES = {
    "flattened in prose": lambda t: f"2x faster, see 12 ``` {' '.join(t.split())} ``` RevId: 732228284",
    "fenced": lambda t: f"On 8 cores:\n\n```text\n{t}```\n\nLatency is now 5ms ± 2%\nFixes 1234\n",
    "quoted": lambda t: "".join(f"> {line}\n" for line in t.splitlines()),
    "twice": lambda t: f"{' '.join(t.split())} RevId: 1\nSign in to comment\n{t}",
    "ascii": lambda t: t.replace("±", "+-").replace("µ", "u").replace("│", "|"),
    "double spaced": lambda t: t.replace("\n", "\n\n"),
    "wrapped": lambda t: t.replace(" (p=", "\n(p="),
    "no last line break": lambda t: t.rstrip(),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("layout", TABLES)
def test_a_disguised_table_reads_like_the_clean_one(layout, disguise):
    results = read_text(DISGUISES[disguise](TABLES[layout]))
    assert figures(results) == figures(read_text(TABLES[layout]))
    assert not results.warnings


def test_a_markdown_table():
    text = "| name | old time/op | new time/op | delta |\n|---|--:|--:|--:|\n"
    text += "| `BM_A` | 2.0ns ± 1% | 1.0ns ± 1% | **-50.00%** (p=0.008 n=5+5) |\n"
    text += "| BM\\_B | 4.0ns ± 1% | 4.0ns ± 1% | ~ (p=0.900 n=5+5) |\n"
    assert values(read_text(text)) == {"BM_A": [2e-9, 1e-9], "BM_B": [4e-9, 4e-9]}


@pytest.mark.parametrize("gap", ["\n", " "])
def test_names_that_look_like_cells(gap):
    text = f"{BOX}15  44.40n ± 2%  16.30n ± 2%  -63.29% (n=10){gap}"
    text += "1kB  94.90n ± 5%  66.30n ± 3%  -30.14% (n=10)\n"
    assert values(read_text(text)) == {"15": [44.4e-9, 16.3e-9], "1kB": [94.9e-9, 66.3e-9]}


def test_milli_is_not_mega_and_zero_has_no_spread():
    text = "name CYCLES/op CYCLES/op vs base\nA 556.0m ± 1% 1.500M ± 1% +9.00% (n=3)\n"
    text += "name old alloc/op new alloc/op delta\nA 16.0B ± 0% 0.00B -100.00% (p=0.008 n=5+5)\n"
    text += "B 0.00B 0.00B ~ (all equal)\n"
    results = read_text(text)
    assert values(results, "CYCLES/op") == {"A": [0.556, 1.5e6]}
    assert values(results, "alloc/op") == {"A": [16, 0], "B": [0, 0]}


def test_benchcmp_takes_its_unit_from_the_heading():
    text = "benchmark old ns/op new ns/op delta\nBenchmarkA 1128 733 -35.02%\n\n"
    text += "benchmark old MB/s new MB/s speedup\nBenchmarkA 177.23 272.54 1.54x\n"
    time, speed = read_text(text).comparisons
    assert (time.base_value, time.value, time.ratio) == approx((1128e-9, 733e-9, 0.6498))
    assert (speed.value, speed.ratio, speed.metric.higher_is_better) == (approx(272.54e6), 1.54, True)


def test_a_lone_cell_is_placed_by_its_position():
    results = read_text(BOX + "B         10.00µ ± 0%\nC                       20.00µ ± 0%\n")
    assert values(results, variant="before") == {"B": [1e-5]}
    assert values(results, variant="after") == {"C": [2e-5]}
    assert not notes(results)


def test_a_lone_cell_whose_side_is_unknown_says_so():
    results = read_text(GOOGLE_TABLE.replace("geomean", "BM_Lone   8.789µ ± 2%\ngeomean"))
    assert "which side" in notes(results)["BM_Lone"]
    assert rows(results)["BM_Lone", "cpu"].ratio is None


def test_many_columns_with_a_gap():
    text = "name \\ time/op  a.txt       b.txt       c.txt\n"
    text += "X               293ms ± 2%  262ms ± 4%  252ms ± 4%\n"
    text += "Y               100ms ± 2%              300ms ± 4%\n"
    assert values(read_text(text), variant="c.txt") == {"X": [0.252], "Y": [0.3]}
    flattened = read_text(" ".join(text.split()) + "\n")
    assert values(flattened) == {"X": [0.293, 0.262, 0.252]}
    assert "'Y' lacks cells" in flattened.warnings[0]


def test_two_metrics_side_by_side_are_one_side():
    results = read_text("name  time/op  speed\nOpen  225ns ± 1%  283MB/s ± 1%\n")
    assert len(results.header.variants) == 1
    assert (values(results), values(results, "speed")) == ({"Open": [225e-9]}, {"Open": [283e6]})


def test_a_cells_own_unit_beats_a_heading_that_is_not_its_own():
    results = read_text("name time/op\nA 125ns ± 0%\n\nA 508MB/s ± 0%\n\nA 33.8k ± 0%\n")
    assert (values(results), values(results, "speed")) == ({"A": [125e-9]}, {"A": [508e6]})
    assert "no unit" in results.warnings[0]


def test_rows_after_a_lost_heading_are_not_read_as_seconds():
    row = "A  {0} ± 1%  {0} ± 1%  ~ (p=0.900 n=6)\n"
    results = read_text(BOX + row.format("15.02µ") + "\n" + row.format("98.00") + "B" + row.format("22.00"))
    assert values(results) == {"A": [15.02e-6, 15.02e-6]}
    assert "no unit" in results.warnings[0]


def test_a_name_with_other_figures_is_kept_apart():
    table = HEADING + "A {}ns ± 1% 9.0ns ± 1% ~ (p=0.900 n=6+6)\n"
    results = read_text(table.format(8.0) + table.format(7.0))
    assert values(results) == {"A": [8e-9, 9e-9], "A (table 2)": [7e-9, 9e-9]}


def test_one_name_in_two_packages_is_two_benchmarks():
    row = "Get {0}ns ± 1% {0}ns ± 1% ~ (p=0.900 n=6+6)\n"
    results = read_text(f"{HEADING}pkg:a goos:linux\n{row.format(1)}pkg:b goos:linux\n{row.format(2)}")
    assert values(results, variant="old") == {"Get (a goos:linux)": [1e-9], "Get (b goos:linux)": [2e-9]}


def test_tables_of_one_column_are_sides_with_a_warning():
    results = read_text("name cpu/op\nA 467µs ± 3%\n\nname cpu/op\nA 28.1µs ± 2%\n")
    assert values(results, "cpu", "table 2") == {"A": [28.1e-6]}
    assert "table 1 is taken as the base" in results.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("It is about 2.5X faster, 40ns ± 2% in all.", "no table found"),
        ("A 189.5µ ± ∞ ¹ 174.7µ ± ∞ ¹ -7.79% (p=0.008 n=5)\n", "no unit"),
        ("name delta\nA -7.79% (p=0.008 n=5+5)\n", "no values"),
        (",old.txt,,new.txt\n,sec/op,CI,sec/op,CI,vs base,P\nA,1e-6,1%,1e-6,1%,~,p=0.4 n=10\n", "CSV"),
    ],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text)


def test_a_delta_that_the_values_cannot_give_forbids_a_verdict():
    results = read_text(
        "name old time/op new time/op delta\n"
        "Edited 10.0ns ± 1% 12.0ns ± 1% -20.00% (p=0.008 n=5+5)\n"
        "Rounded 250µs ± 3% 5µs ± 1% -98.19% (p=0.008 n=5+5)\n"
    )
    assert [row.verdict for row in results.comparisons] == ["inconclusive", "better"]


def test_thousands_marks_are_not_misread_in_silence():
    results = read_text(
        "benchmark old ns/op new ns/op delta\nA 1,200 900 -25.00%\nB 1,200,000 9,000 -99.25%\n"
    )
    assert list(notes(results, "doubt")) == ["A"]
    assert "could not be read" in results.warnings[0]


def test_tables_of_the_same_files_in_either_order_agree():
    def table(name, labels, cells):
        return f"│ {labels} │\n│ sec/op │ sec/op vs base │\n{name} {cells} (p=0.002 n=6)\n\n"

    results = read_text(
        table("X", "a │ b", "10.00n ± 1% 12.50n ± 1% +25.00%")
        + table("Y", "b │ a", "12.50n ± 1% 10.00n ± 1% -20.00%")
    )
    assert [(row.variant, row.ratio, row.verdict) for row in results.comparisons] == [
        ("b", 1.25, "worse")
    ] * 2
