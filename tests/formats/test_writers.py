import csv
import io
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.document.pages import Page, names, rendered
from tests.results.made import printed, results, samples, steady
from xlalab.document.blocks import Table
from xlalab.document.characters import printable
from xlalab.formats import read_text
from xlalab.formats.writers.benchstat_text import to_benchstat
from xlalab.formats.writers.csv_table import CSV_COLUMNS, restore_text, to_csv
from xlalab.formats.writers.json_table import to_json
from xlalab.formats.writers.results_document import document, to_html, to_markdown, to_text
from xlalab.results.amounts import amount
from xlalab.results.comparison import COLUMNS
from xlalab.results.records import Benchmark, Geomean, Metric, Note, Sample

RUN = results(
    *samples("BM_A/64", old=steady(2e-6), new=steady(1e-6)),
    *samples("BM_B", old=steady(8e-9), new=steady(8.08e-9)),
    *samples("BM_Extra", new=steady(5.0)),
    Note("cut off"),
    machine={"cpu": "Some CPU", "cores": 4},
)
STEERING = ["a\x1b]0;title\x07\x1b[2J", "a\u202eb", "a\x9b2J", "a\x7f", "a\u2028b", "a\rb", "a\U000e0041"]


def tables(run):
    return [block for block in document(run) if isinstance(block, Table)]


def named(name):
    return results(
        *samples(name, old=steady(1), **{f"v{name}": steady(2)}), variants=("old", f"v{name}"), name=name
    )


def test_text():
    assert to_text(RUN).splitlines() == [
        "new is 2× faster in BM_A/64, with no change in BM_B and no verdict in BM_Extra.",
        "",
        "benchmark (time)   old      new  change      95% interval       p  verdict       notes",
        "----------------  ----  -------  ------  ----------------  ------  ------------  -----",
        "BM_A/64           2 µs     1 µs  -50.0%  -50.1% to -49.9%  <0.001  better        1",
        "BM_B              8 ns  8.08 ns   +1.0%    +0.8% to +1.2%  <0.001  same          1,2",
        "BM_Extra             -      5 s                                    inconclusive  3",
        "",
        "Geomean of new against old over the 2 comparable rows of 3: -28.9% (not tested)",
        "",
        "[1] not interleaved, one process a side: the interval is over its samples, "
        "and drift between the two runs is not in it",
        "[2] significant but negligible: the change is inside the margin",
        "[3] only in new",
        "run: imported samples on Some CPU, 4 cores. At a margin of 2%: 1 better, 1 same, 1 inconclusive.",
        "Warning: cut off",
    ]


def test_markdown_and_html_hold_the_same_table():
    [table] = tables(RUN)
    cells = [column.heading for column in table.columns] + [cell for row in table.rows() for cell in row]
    for page in rendered(to_markdown(RUN, advice=True)), Page(to_html(RUN)):
        assert page.cells == cells
        assert all(part in page.text for part in ("cut off", "only in new", "Some CPU", "-28.9%"))


def test_a_table_for_each_metric_and_a_line_for_each_variant():
    sides = {"old": steady(4), "new": steady(2), "best": steady(1)}
    rate = Metric("rate", "B/s", higher_is_better=True)
    run = results(rate, *samples(**sides), *samples(metric="rate", **sides), variants=(*sides,))
    time, speed = tables(run)
    assert [row[:5] for row in time.rows()] == [
        ("BM", "4 s", "new", "2 s", "-50.0%"),
        ("BM", "4 s", "best", "1 s", "-75.0%"),
    ]
    assert speed.columns[0].heading == "benchmark (rate, higher is better)"
    notes = document(run)[-1]
    assert (len(notes.remarks), notes.footnotes) == (2, [])


def test_a_doubted_row_stays_out_of_the_geomean():
    rows = [s for name, new in zip("abc", (2, 2, 9), strict=True) for s in samples(name, old=[1], new=[new])]
    [table] = tables(results(*rows, Note("answers differ", "c", kind="doubt")))
    assert "+100.0%" in table.footer[0]


def test_a_printed_geomean_stands_beside_ours():
    rows = [*printed(2.0, 1.0, "a"), *printed(4.0, 2.0, "b"), Geomean("new", "time", None, 0.1)]
    assert "-50.0% (not tested; printed as -90.0%)" in to_text(results(*rows))
    assert "printed as" not in to_text(results(*rows, variants=("new", "old")))


def test_both_ends_of_an_interval_are_written_alike():
    assert "99.9× to 100× lower " in to_text(results(*samples(old=steady(100.1), new=steady(1))))


@pytest.mark.parametrize(
    ("new", "said"), [(0.000173, "5,780× lower"), (12.34, "12.3× higher"), (2, "+100.0%")]
)
def test_a_large_change_is_a_factor_above_one(new, said):
    text = to_text(results(*samples(old=[1], new=[new])))
    assert said in text
    assert text.splitlines()[-2].startswith("Note: one sample a side")


def test_one_side_and_no_rows():
    assert "no other side to compare" in to_text(results(*samples(old=steady(1)), variants=("old",)))
    assert "verdict" not in to_text(results(*samples(old=steady(1)), variants=("old",)))
    assert "There are no results." in to_markdown(results())
    assert json.loads(to_json(results())) == []


def test_a_long_html_table_can_be_shortened():
    page = Page(to_html(RUN, most_rows=1))
    assert "BM_B" not in page.cells
    assert "The first 1 of 3 rows." in page.text


@pytest.mark.parametrize(
    ("value", "metric", "text"),
    [
        (2048, Metric("B/op", "B/op"), "2 KiB"),
        (3 * 2**30, Metric("rate", "B/s"), "3 GiB/s"),
        (999_999, Metric("cycles", "cycles"), "1M"),
        (1500, Metric("items", "items/s"), "1.5k items/s"),
        (0, Metric("allocs", ""), "0"),
    ],
)
def test_quantities(value, metric, text):
    assert amount(value, metric) == text


@given(names)
def test_a_name_stays_text_in_markdown_and_html(name):
    for page in rendered(to_markdown(named(name))), Page(to_html(named(name))):
        assert printable(name).strip() in [cell.strip() for cell in page.cells]
        assert not page.tags & {"script", "a", "img", "em", "code", "s", "h1", "blockquote", "hr"}


@pytest.mark.parametrize("write", [to_text, to_markdown, to_csv, to_json, to_benchstat])
def test_ascii_on_request(write):
    run = results(Benchmark("名前 µ", "f", {"é": "ü"}), *samples("名前 µ", old=[1e-6] * 3, new=[2e-6] * 3))
    assert write(run, ascii=True).isascii()
    assert not write(run).isascii()


@pytest.mark.parametrize("write", [to_text, to_markdown, to_html, to_csv, to_json, to_benchstat])
@pytest.mark.parametrize("name", STEERING)
def test_a_name_cannot_steer_the_terminal_or_reverse_a_line(write, name):
    run = results(Benchmark(name, name, {name: name}), *named(name).records, variants=("old", f"v{name}"))
    assert write(run).replace("\r\n", "").replace("\n", "").isprintable()


@pytest.mark.parametrize("write", [to_csv, to_json])
@pytest.mark.parametrize("name", [*STEERING, "a\\x1b", "a\\u202e", "C:\\x41", "\\Uffffffff"])
def test_a_name_that_was_spelled_out_reads_back(write, name):
    run = results(Benchmark(name, name, {"kind": name}), *samples(name, old=steady(1), new=steady(2)))
    [row] = read_text(write(run)).comparisons
    assert (row.benchmark.name, row.benchmark.params) == (name, {"kind": name})


@given(st.lists(st.sampled_from([*STEERING, *"\\'=", "x1b", "x5c", "u202e", "x41"]), min_size=1).map("".join))
def test_any_name_is_restored_from_its_cell(name):
    _, row = csv.reader(io.StringIO(to_csv(named(name)), newline=""))
    assert row[0].isprintable() and restore_text(row[0]) == name


def test_json_is_strict():
    run = results(
        Benchmark("BM", "BM", {"x": math.nan}), *samples(old=[1, 1e200], new=[1, 1e200]), statistic="trimmed"
    )
    [row] = json.loads(to_json(run), parse_constant=pytest.fail)
    assert (*row,) == COLUMNS
    assert (row["params"], row["ratio"], row["ratio_high"]) == ({"x": None}, 1, None)


@pytest.mark.parametrize(
    "name", ["=1+1", "+a", "-a", "@a", "\uff1da", "\t=a", "\r=a", "'=a", "'a", "a\r=b", 'a,"b"']
)
def test_a_name_is_no_formula_in_csv(name):
    heading, row = csv.reader(io.StringIO(to_csv(named(name)), newline=""))
    assert (*heading,) == CSV_COLUMNS
    assert row[0][0] not in "=+-@\t\r\uff1d"
    assert restore_text(row[0]) == name


def test_csv_reads_back():
    rate = Metric("rate", "widgets", higher_is_better=True)
    run = results(
        *RUN.records,
        rate,
        *samples("=x", "rate", old=steady(1), new=steady(2)),
        *samples("once", old=[1.0], new=[2.0]),
        *samples("zero", "allocs", old=[0.0] * 5, new=[2.0] * 5),
        *samples("zeros", "allocs", old=[0.0] * 5, new=[0.0] * 5),
        *printed(1.0, 0.5, "printed", ratio=0.5, p=0.01),
        margin=5.0,
    )
    for before, after in zip(run.comparisons, read_text(to_csv(run)).comparisons, strict=True):
        kept = [column for column in COLUMNS if column not in ("params", "source", "note")]
        assert [after.row()[c] for c in kept] == pytest.approx([before.row()[c] for c in kept])
        assert after.notes == before.notes


def test_a_row_with_no_figure_is_not_called_imported():
    run = results(Sample("a", "old", "time", 1.0), Note("crashed", "b", "new", "failed"), design="duel")
    assert to_text(run).splitlines()[-1].startswith("run: measured. ")
