import os
from pathlib import Path

import pytest

from tests.results.made import printed, results, samples, steady
from xlalab.formats import read, read_contents
from xlalab.formats.writers.benchstat_text import row_format, sample_centre, to_benchstat
from xlalab.results.records import Batch

CORPUS = os.environ.get("XLALAB_CORPUS")
needs_corpus = pytest.mark.skipif(not CORPUS, reason="XLALAB_CORPUS is not set")


def go(name, *values, unit="ns/op"):
    return "".join(f"Benchmark{name} 1 {value} {unit}\n" for value in values)


def test_two_go_files():
    old = "goos: linux\n" + go("Sum-8", 1000, 1010, 1020, 1030, 1040, 1050) + go("Gone-8", 7)
    new = "goos: linux\n" + go("Sum-8", 500, 505, 510, 515, 520, 525)
    assert to_benchstat(read_contents([("a.txt", old), ("b.txt", new)])).splitlines() == [
        "goos: linux",
        "        │     a.txt      │                b.txt                 │",
        "        │     sec/op     │   sec/op     vs base                 │",
        "Sum-8     1025.0n ± 2%     512.5n ± 2%  -50.00% (p=0.002 n=6)",
        "Gone-8     7.000n ±  ∞ ¹",
        "geomean    84.71n          512.5n       -50.00%               ²",
        "¹ need >= 6 samples for confidence interval at level 0.95",
        "² benchmark set differs from baseline; geomeans may not be comparable",
    ]


def test_a_time_of_zero_keeps_its_unit_and_gets_its_own_table():
    text = to_benchstat(read_contents([("a.txt", go("A", 5) + go("B", 0))]))
    first, second = text.split("\n\n")
    assert "sec/op" in first
    assert "ns/op" in second


def test_a_measured_run():
    batches = [
        Batch(
            "BM", metric, 0, placement, None, 9, {"old": 2e-6 * wobble, "new": 1e-6 * wobble}, {"new": -0.69}
        )
        for metric in ("time", "cpu")
        for placement, wobble in enumerate(steady(1))
    ]
    lines = to_benchstat(results(*batches)).splitlines()
    assert lines[2] == lines[6] == "BM   2.000µ ± 0%   1.000µ ± 0%  -50.00% (p=0.000 n=10)"
    assert "cpu-sec/op" in lines[5]


def test_a_published_row_repeats_its_figures():
    run = results(*printed(2e-9, 1e-9, ratio=0.49, p=0.008), *printed(1.0, 1.1, "B", insignificant=True))
    assert [line.split() for line in to_benchstat(run).splitlines()[2:4]] == [
        ["BM", "2.000n", "1.000n", "-51.00%", "(p=0.008)"],
        ["B", "1.000", "1.100", "~"],
    ]


def test_a_printed_p_of_zero_is_kept():
    table = "name cpu/op cpu/op vs base\nBM 4.000n ± 1% 2.000n ± 1% -50.00% (p=0.000 n=20)\n"
    assert "-50.00% (p=0.000 n=20)" in to_benchstat(read_contents([("pasted", table)]))


def test_every_column_is_compared_with_the_first():
    run = results(*samples(a=steady(4), b=steady(2), c=steady(1)), variants=("a", "b", "c"))
    assert [cell for cell in to_benchstat(run).split() if cell.startswith("-")] == ["-50.00%", "-75.00%"]


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (999.96e-9, "sec/op", "1.000µ"),
        (999.94e-9, "sec/op", "999.9n"),
        (0.25e-9, "sec/op", "0.2500n"),
        (0.03e-9, "sec/op", "0.03000n"),
        (1000, "B/op", "1000.0"),
        (2048, "B/op", "2.000Ki"),
        (0.5, "B/op", "0.5000"),
        (2048, "op/B", "2.048k"),
        (0, "allocs/op", "0.000"),
    ],
)
def test_scales(value, unit, text):
    assert row_format([value], unit)(value) == text


def test_spreads_that_have_no_percentage():
    assert sample_centre([-1, 1, 2, 3, 4, 5], exact=False).spread == "?"
    assert sample_centre([0] * 6, exact=False).spread == "0%"
    assert sample_centre([2, 1, 2, 1], exact=True).value == 1


@needs_corpus
@pytest.mark.parametrize(
    ("golden", "files"),
    [
        ("v2/crcOldNew.stdout", "crc-old.txt crc-new.txt"),
        ("synthetic/edge-v2.golden", "edge-old.txt edge-new.txt"),
        # One file with a `note` line before each side prints as with `-col note`.
        *((f"v2/{name}.stdout", f"{name}.txt") for name in ("units", "zero", "smallSample")),
        *((f"v2/{name}.stdout", f"{name}.txt") for name in ("issue19565", "issue19634")),
    ],
)
def test_real_benchstat_prints_the_same(golden, files, monkeypatch):
    expected = Path(CORPUS, "benchstat-golden", golden)
    monkeypatch.chdir(expected.parent)
    assert to_benchstat(read(*files.split())) == Path(expected.name).read_text(encoding="utf-8")


@needs_corpus
def test_real_benchstat_prints_the_same_without_the_line_that_differs():
    folder = Path(CORPUS, "benchstat-golden", "v2")
    files = [
        (name, (folder / name).read_text().replace("note:", "#")) for name in ("crc-old.txt", "crc-new.txt")
    ]
    assert to_benchstat(read_contents(files)) == (folder / "crcIgnore.stdout").read_text(encoding="utf-8")
