"""Real files, in the folder that XLALAB_CORPUS names, against slow and obvious readings of them."""

import csv
import gzip
import json
import math
import os
import re
from collections import defaultdict
from pathlib import Path
from statistics import median

import pytest
from pytest import approx

from tests.formats.reading import figures, rows, values
from xlalab import read, read_text
from xlalab.errors import InputError
from xlalab.formats import read_contents
from xlalab.results.records import Sample

CORPUS = Path(os.environ.get("XLALAB_CORPUS") or "no corpus")
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="XLALAB_CORPUS names no folder")

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
PREFIXES = {"n": 1e-9, "µ": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9}
PREFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
CELL = re.compile(r"\s(-?[\d.]+)([KMG]i|[nµmkMG])?(?:s|B|B/s)? (?:±|\+-)")
AGGREGATE = re.compile(r"_(mean|median|stddev|cv|BigO|RMS)$")
NO_UNIT = "v2-no-header-inf--pebble-23c3eabc.txt"


def files(*patterns, without=()):
    found = sorted(path for pattern in patterns for path in CORPUS.glob(pattern))
    found = [path for path in found if not any(word in path.name for word in without)]
    return pytest.mark.parametrize("path", found, ids=[f"{path.parent.name}/{path.name}" for path in found])


def text_of(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode()


def close(expected, rel=1e-9):
    return {name: approx(numbers, rel=rel, abs=0) for name, numbers in expected.items()}


def samples(results, metric):
    found = defaultdict(list)
    for sample in results.of_kind(Sample):
        if sample.metric == metric:
            found[sample.benchmark].append(sample.value)
    return dict(found)


def is_aggregate(name):
    return bool(AGGREGATE.search(name)) and name != "BM_running_mean"


TABLES = ("tables/v*", "benchstat-golden/*/*.golden", "benchstat-golden/v2/*.stdout")


@files(*TABLES, without=["csv", NO_UNIT])
def test_tables_give_every_cell_under_its_name(path):
    text = text_of(path)
    results = read(path)
    printed = {float(f"{float(number) * PREFIXES[prefix]:.9g}") for number, prefix in CELL.findall(text)}
    assert {float(f"{figure.value:.9g}") for figure in figures(results)} == printed
    lines = [" ".join(line.split()) for line in text.splitlines()]
    for row in results.comparisons:
        name = re.sub(r" \((table \d|hash/.*|encoding/.*)\)$", "", row.benchmark.name)
        own = " ".join(line for line in lines if f" {name} " in f" {line}")
        cells = [float(number) * PREFIXES[prefix] for number, prefix in CELL.findall(own)]
        for value in (row.base_value, row.value):
            assert value is None or any(math.isclose(value, cell) for cell in cells), row
        if row.ratio and row.value and row.base_value > 0:
            assert row.ratio == approx(row.value / row.base_value, rel=0.15)
        if row.p is not None:
            assert f"p={row.p:.3f}" in own


@files(*TABLES, "tables/c*", "tables/b*", without=["csv", NO_UNIT, "all.", "allnosplit", "19565"])
def test_tables_read_alike_on_one_line(path):
    text = text_of(path)
    assert figures(read_text(" ".join(text.split()) + "\n")) == figures(read_text(text))


@files(f"tables/{NO_UNIT}", "benchstat-golden/*/*csv*", without=["stderr"])
def test_refusals(path):
    with pytest.raises(InputError, match=r"no unit|CSV"):
        read(path)


@files("tables/benchcmp*")
def test_benchcmp(path):
    cells = [line.split() for line in text_of(path).splitlines() if line.startswith("Benchmark")]
    results = read(path)
    for metric, scale, sign in [("time", 1e-9, "%"), ("B/s", 1e6, "x")]:
        expected = {name: [float(a) * scale, float(b) * scale] for name, a, b, d in cells if d.endswith(sign)}
        assert values(results, metric) == close(expected)


@files("tables/comparepy-docs*")
def test_compare_py(path):
    cells = [line.rsplit(None, 6) for line in text_of(path).splitlines()[2:]]
    expected = {(c[0], clock): 1 + float(c[i]) for c in cells for i, clock in [(1, "time"), (2, "cpu")]}
    assert {key: row.ratio for key, row in rows(read(path)).items()} == approx(expected)


@pytest.mark.parametrize(
    ("table", "sides", "tolerance"),
    [
        ("v2/crcIgnore.stdout", ["v2/crc-old.txt", "v2/crc-new.txt"], 1e-3),
        ("v2/issue19565.stdout", ["v2/issue19565.txt"], 1e-3),
        ("v1/allnosplit.golden", ["v1/new.txt", "v1/old.txt", "v1/slashslash4.txt", "v1/x386.txt"], 0.08),
    ],
)
def test_cells_land_on_the_side_that_they_were_made_from(table, sides, tolerance):
    folder = CORPUS / "benchstat-golden"
    printed, raw = read(folder / table), read(*(folder / side for side in sides))
    for column, side in zip(printed.header.variants, raw.header.variants, strict=True):
        expected = {name: [median(own)] for name, own in values(raw, variant=side).items()}
        assert values(printed, variant=column) == close(expected, tolerance)


@files("gbench/*/*.json")
def test_google_json(path):
    listed = json.loads(text_of(path))["benchmarks"]
    runs = [
        row
        for row in listed
        if row.get("run_type", "aggregate" if is_aggregate(row["name"]) else "iteration") == "iteration"
        and "real_time" in row
        and not (row.get("error_occurred") or row.get("skipped"))
    ]
    results = read(path)
    for metric, key in [("time", "real_time"), ("cpu", "cpu_time")]:
        expected = defaultdict(list)
        for row in runs:
            expected[row["name"]].append(row[key] * SECONDS[row["time_unit"]])
        assert samples(results, metric) == close(expected)
        for row in listed:
            if row.get("aggregate_name") == "median":
                expected.setdefault(row["run_name"], [row[key] * SECONDS[row["time_unit"]]])
        assert values(results, metric) == close(expected)


@files("gbench/*/*.csv")
def test_google_csv(path):
    text = text_of(path)
    expected = defaultdict(list)
    for row in csv.DictReader(text[text.index("name,") :].splitlines()):
        if row["real_time"] and not is_aggregate(row["name"]):
            expected[row["name"]].append(float(row["real_time"]) * SECONDS[row["time_unit"]])
    assert values(read(path)) == close(expected)


@files("gbench/*/*.console.txt")
def test_google_console(path):
    text = re.sub(r"\x1b\[[\d;]*m", "", text_of(path))
    pattern = (
        r"^(BM_\S+) +([\d.]+)() +[\d.]+ +\d+" if "Time(ns)" in text else r"^(.+?) +([\d.e+]+) ([num]?s) "
    )
    listed = re.findall(pattern, text, re.MULTILINE)
    expected = defaultdict(list)
    for name, time, unit in listed:
        if float(time) and (
            ("aggregates" in path.name and name.endswith("_median")) or not is_aggregate(name)
        ):
            expected[name.removesuffix("_median")].append(float(time) * SECONDS[unit or "ns"])
    assert values(read(path)) == close(expected)


@files("gbench/generated/*features.json")
def test_console_counters_agree_with_the_json_of_the_same_run(path):
    console, exact = read(path.with_suffix(".console.txt")), read(path)
    for metric in ("bytes_per_second", "items_per_second", "per item", "rate", "tiny"):
        assert values(console, metric) == close(values(exact, metric), rel=1e-4) != {}


@files("gobench/*", "benchstat-golden/*/*.txt")
def test_go(path):
    expected = []
    for line in text_of(path).splitlines():
        if result := re.fullmatch(r"(?:Benchmark\S+)?\s+\d+((?:\s+[\d.e+]+ \S+)+)\s*", line):
            for value, unit in re.findall(r"(\S+) (\S+)", result[1]):
                expected.append(float(value) * (1e-9 if "ns/" in unit else 1e6 if unit == "MB/s" else 1))
    assert sorted(figure.value for figure in figures(read(path))) == sorted(expected) != []


@files("other/pyperf/*")
def test_pyperf(path):
    document = json.loads(text_of(path))
    expected = {
        (document["metadata"] | benchmark.get("metadata", {}))["name"]: [
            run["values"] for run in benchmark["runs"] if "values" in run
        ]
        for benchmark in document["benchmarks"]
    }
    found = defaultdict(lambda: defaultdict(list))
    for sample in figures(read(path)):
        assert sample.metric == ("memory" if document["metadata"].get("unit") == "byte" else "time")
        found[sample.benchmark][sample.process].append(sample.value)
    assert {name: list(processes.values()) for name, processes in found.items()} == expected


@files("other/pytest-benchmark/*")
def test_pytest_benchmark(path):
    expected = {row["fullname"]: row["stats"]["median"] for row in json.loads(text_of(path))["benchmarks"]}
    assert {name: median(own) for name, own in values(read(path)).items()} == approx(expected)


@files("other/hyperfine/*")
def test_hyperfine(path):
    results = json.loads(text_of(path))["results"]
    expected = [t for r in results for t, code in zip(r["times"], r["exit_codes"], strict=True) if code == 0]
    assert list(read(path).samples.value) == expected


@files("tables/*", "gbench/*/*", "gobench/*", "other/*/*", without=[NO_UNIT, "bent", "scope-ex1"])
def test_windows_encoding_reads_alike_and_every_row_is_judged(path):
    text = text_of(path)
    results = read_contents([("pasted", text.replace("\n", "\r\n").encode("utf-16"))])
    assert results.records == read_text(text).records
    assert results.comparisons


@pytest.mark.parametrize(
    ("page", "count"), [("ffi", 6), ("evaluator", 16), ("shapes", 4), ("reachability", 8)]
)
def test_published_pages(page, count):
    folder = CORPUS.resolve().parent / "published"
    if not folder.is_dir():
        pytest.skip("no published pages beside the corpus")
    results = read(folder / f"{page}.txt")
    assert (len(results.comparisons), results.warnings) == (count, [])
    assert all(row.ratio == approx(row.value / row.base_value, rel=0.01) for row in results.comparisons)
    with pytest.raises(InputError, match="no table found"):
        read(folder / "memory.txt")
