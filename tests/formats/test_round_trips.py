"""What xlalab writes, it reads; and whatever it is given, it raises only its own error."""

import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tests.formats.reading import PLAIN_CSV, SAMPLES, rows
from xlalab import Results, XlalabError, read, read_text
from xlalab.formats import read_contents
from xlalab.formats.writers.benchstat_text import to_benchstat
from xlalab.formats.writers.csv_table import to_csv
from xlalab.formats.writers.json_table import to_json
from xlalab.results.records import Benchmark, Header, Metric, Note, Sample

ANY_NAME = st.text("aB_1/:=+-@'\",;<> µ$\n", min_size=1, max_size=12).filter(
    lambda name: name == name.strip()
)
TABLE_NAME = st.from_regex(
    r"[A-Z][a-z_]{0,6}(<int, [1-9]>)?(/(n=)?[1-9][0-9]{0,3}){0,2}(-8)?", fullmatch=True
)


@st.composite
def runs(draw, names):
    variants = ("old", "new", "best")[: draw(st.integers(1, 3))]
    records = [Metric("B/s", "B/s", higher_is_better=True)]
    for name in draw(st.lists(names, min_size=1, max_size=3, unique=True)):
        records.append(Benchmark(name, name, {"n": draw(st.integers(0, 99))}))
        if draw(st.integers(0, 4)) == 0:
            records.append(Note("the host was busy", name, kind="doubt"))
        for metric in draw(st.lists(st.sampled_from(["time", "cpu", "B/s"]), min_size=1, unique=True)):
            scale = 10.0 ** draw(st.integers(0, 9) if metric == "B/s" else st.integers(-9, 2))
            for variant in variants:
                centre = scale * draw(st.floats(1, 3))
                noise = draw(st.lists(st.floats(1, 1.05), min_size=1, max_size=8))
                records += [Sample(name, variant, metric, centre * factor) for factor in noise]
    return Results(Header("run", variants, draw(st.sampled_from([2.0, 10.0]))), records)


@given(runs(ANY_NAME | st.text(min_size=1)))
def test_a_saved_run_reads_back_exactly(tmp_path_factory, results):
    path = tmp_path_factory.mktemp("run") / "run.jsonl"
    results.save(path)
    back = read(path)
    assert (back.header, back.records) == (results.header, results.records)


@pytest.mark.parametrize("name", SAMPLES)
def test_whatever_was_read_can_be_saved(tmp_path, name):
    results = read_text(SAMPLES[name])
    results.save(tmp_path / "run.jsonl")
    assert read(tmp_path / "run.jsonl").records == results.records


def assert_same_table(back, results):
    assert len(back.comparisons) == len(results.comparisons)
    for row, expected in zip(back.comparisons, results.comparisons, strict=True):
        found, wanted = row.row(), expected.row()
        for key in ("note", "source"):
            del found[key], wanted[key]
        assert found == {
            key: approx(value, rel=1e-6, abs=1e-300) if isinstance(value, float) else value
            for key, value in wanted.items()
        }


@given(runs(ANY_NAME))
def test_csv_reads_back_with_its_verdicts(results):
    assert_same_table(read_text(to_csv(results)), results)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("write", [to_csv, to_json])
def test_the_table_of_every_format_reads_back(name, write):
    results = read_text(SAMPLES[name])
    assert_same_table(read_text(write(results)), results)


def test_runs_side_by_side_keep_their_bases_in_csv():
    results = read_contents([("x", PLAIN_CSV), ("y", PLAIN_CSV)])
    assert_same_table(read_text(to_csv(results)), results)


@given(runs(TABLE_NAME))
def test_benchstat_text_reads_back_to_its_printed_digits(results):
    back = read_text(to_benchstat(results))
    assert back.header.variants == results.header.variants
    assert set(rows(back)) == set(rows(results))
    medians = results.samples.groupby(["benchmark", "variant", "metric"])["value"].median()
    for row in back.comparisons:
        name, metric = row.benchmark.name, row.metric.name
        assert row.base_value == approx(medians[name, row.base, metric], rel=1e-3, abs=0)
        if row.variant:
            assert row.value == approx(medians[name, row.variant, metric], rel=1e-3, abs=0)
            assert row.ratio == approx(row.value / row.base_value, rel=2e-3)


ODD_TOKENS = [
    "",
    "0",
    "-1",
    "1e999",
    "1e-320",
    "9" * 400,
    "nan",
    "null",
    "[]",
    "{}",
    '"',
    '"\\ud800"',
    "true",
]
ODD_TOKENS += ["\n", " ", ",", "│", "±", "~", "%", "\0", "²", "٣"]


def originals():
    table = read_text(PLAIN_CSV)
    header = {"format": "xlalab-run", "version": 1, "name": "run", "variants": ["old", "new"]}
    sample = {"record": "sample", "benchmark": "a", "variant": "old", "metric": "time", "value": 1.5}
    saved = "\n".join(map(json.dumps, [header, sample, sample | {"variant": "new"}]))
    return SAMPLES | {"csv": to_csv(table), "json": to_json(table), "saved": saved}


@pytest.mark.parametrize("name", [*SAMPLES, "csv", "json", "saved"])
@given(data=st.data())
def test_a_mutated_file_gives_only_our_error(name, data):
    text = originals()[name]
    tokens = re.findall(r'"[\w/]*"|[\d.]+|\w+|\s+|.', text)
    for _ in range(data.draw(st.integers(1, 5))):
        index = data.draw(st.integers(0, len(tokens) - 1))
        tokens[index] = data.draw(st.sampled_from(ODD_TOKENS) | st.sampled_from(tokens))
    mutated = "".join(tokens).encode() + data.draw(st.binary(max_size=2))
    for files in ([("a", mutated)], [("a", text), ("b", mutated)]):
        with contextlib.suppress(XlalabError):
            results = read_contents(files)
            assert len(json.loads(to_json(results).encode())) == len(results.comparisons)


@pytest.mark.parametrize(
    ("right", "wrong"), [("0.00", "about 0.00"), ("verdict", "result"), (",time,", ",,")]
)
def test_our_damaged_csv_is_refused_and_not_taken_for_samples(right, wrong):
    with pytest.raises(XlalabError):
        read_text(to_csv(read_text(PLAIN_CSV)).replace(right, wrong, 1))


def test_a_saved_run_in_a_code_fence():
    saved = originals()["saved"]
    assert read_text(f"My run:\n```json\n{saved}\n```\n").records == read_text(saved).records


def test_our_own_csv_needs_no_last_line_break():
    text = to_csv(read_text("name,variant,time (ms)\na,old,2\na,new,1\n"))
    assert read_text(text.rstrip()).comparisons == read_text(text).comparisons
