import pytest

from xlalab import read_text
from xlalab.formats import read_contents
from xlalab.formats.readers.names import metric_named
from xlalab.formats.writers.csv_table import to_csv
from xlalab.results.gate import gate


@pytest.mark.parametrize(
    ("higher", "names"),
    [
        (True, ["B/s", "items_per_second", "speed", "GFLOPS"]),
        (
            False,
            ["B/op", "allocs_per_iter", "CYCLES/ BYTE", "CACHE-MISSES/op", "peak-mem(Bytes)/op", "time/GC"],
        ),
        (None, ["accuracy", "hit_ratio", "items/op", "cpufreq", "bytes/cycle", "misses/s"]),
    ],
)
def test_direction_from_the_name(higher, names):
    for name in names:
        metric = metric_named(name, name)
        assert (metric.higher_is_better if metric.direction_known else None) == higher, name


def compare(old, new, lead=""):
    def text(value):
        return "".join(f"BenchmarkA 1 {value + i / 100} accuracy\n" for i in range(8))

    return read_contents([("old", text(old)), ("new", lead + text(new))])


@pytest.mark.parametrize("new", [40, 90])
def test_a_counter_of_unknown_direction_that_moved_is_not_judged(new):
    results = compare(60, new)
    for each in (results, read_text(to_csv(results))):
        (row,) = each.comparisons
        assert (row.verdict, row.ratio) == ("inconclusive", pytest.approx(new / 60, rel=1e-3))
        assert any("more or less" in note for note in row.notes)
        assert not any("settle" in note for note in row.notes)
        outcome = gate(each, 5)
        assert (outcome.judged, outcome.regressions, outcome.unsettled) == (0, [], [])


def test_it_may_still_be_the_same_and_one_file_may_give_its_direction():
    assert compare(60, 60).comparisons[0].verdict == "same"
    assert compare(60, 90, "Unit accuracy better=higher\n").comparisons[0].verdict == "better"
    assert compare(60, 90, "Unit accuracy better=lower\n").comparisons[0].verdict == "worse"
