import pytest

from tests.results.made import printed, results, row
from xlalab.results.records import Metric, Summary


@pytest.mark.parametrize(
    ("figures", "verdict", "note"),
    [
        ({"ratio": 0.8, "p": 0.008}, "better", ""),
        ({"ratio": 1.2, "p": 0.0}, "worse", ""),
        ({"ratio": 0.99, "p": 0.001}, "same", "significant but negligible"),
        ({"insignificant": True, "p": 1.095}, "inconclusive", "not significant"),
        ({"insignificant": True, "p": 0.05}, "inconclusive", "not significant"),
        ({"ratio": 0.8, "p": 0.2}, "inconclusive", "not significant"),
        ({"ratio": 0.8}, "inconclusive", "no test was printed"),
        ({"ratio": 0.8, "n": 100}, "inconclusive", "no p was printed"),
        ({"insignificant": True, "p": 0.1, "n": 3}, "inconclusive", "short of samples"),
        ({"insignificant": True, "p": 0.4, "spread": 0.6}, "inconclusive", "too noisy"),
    ],
)
def test_a_printed_row_keeps_its_figures(figures, verdict, note):
    judged = row(*printed(10.0, 7.5, **figures))
    assert (judged.source, judged.verdict, judged.interval) == ("published", verdict, None)
    assert (judged.ratio, judged.p) == (figures.get("ratio", 0.75), figures.get("p"))
    assert note in "; ".join(judged.notes)
    assert bool(judged.notes) == bool(note)


def test_a_delta_needs_no_values():
    judged = row(*printed(None, None, ratio=0.5, p=0.001))
    assert (judged.ratio, judged.verdict) == (0.5, "better")


def test_a_rate_and_a_count_from_zero():
    rate = Metric("speed", "B/s", higher_is_better=True)
    assert row(rate, *printed(1.0, 2.0, metric="speed", ratio=2.0, p=0.01)).verdict == "better"
    assert row(*printed(0.0, 2.0, metric="allocs", p=0.01)).verdict == "worse"


def test_another_base_turns_the_printed_delta_round():
    records = [
        *printed(10.0, 8.0, ratio=0.8, p=0.008),
        Summary("BM", "best", "time", 4.0, ratio=0.4, p=0.002),
    ]
    old, best = results(*records, variants=("new", "old", "best")).comparisons
    assert (old.ratio, old.p, old.verdict) == (1.25, 0.008, "worse")
    assert (best.ratio, best.p, best.verdict) == (0.5, None, "inconclusive")


def test_a_row_of_our_own_csv_is_judged_by_its_interval():
    judged = row(*printed(1.0, 1.05, ratio=1.05, p=0.02, interval=(1.01, 1.05**2 / 1.01)))
    assert (judged.verdict, judged.interval[0], judged.p) == (
        "inconclusive",
        *map(pytest.approx, (1.01, 0.02)),
    )
