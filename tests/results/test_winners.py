import pytest

import xlalab
from tests.plots.legibility import flaws, words
from tests.plots.simulated import benchmarks, simulated
from tests.results.made import results, samples, steady
from xlalab.errors import InputError
from xlalab.results.compare_runs import side_by_side
from xlalab.results.notes import note
from xlalab.results.records import Metric, Probe

CASES = benchmarks("sort", n=[64, 4, 16, 256])


def by_size(**ratios):
    return lambda case: ratios[f"n{case.params['n']}"]


CROSSING = {"old": 1, "new": by_size(n4=2, n16=1, n64=0.5, n256=0.4), "slow": 3}


def test_the_winner_its_ties_and_the_change_of_lead():
    best = simulated(CASES, CROSSING).best().set_index("benchmark")
    assert list(best.best[["sort/4", "sort/64", "sort/256"]]) == ["old", "new", "new"]
    assert {best.best["sort/16"], *best.ties["sort/16"]} == {"old", "new"}
    assert best.ties["sort/4"] == best.ties["sort/64"] == ()
    assert dict(best.overtakes.dropna()) == {"sort/64": "old"}


def test_two_variants_far_from_the_base_are_judged_against_each_other():
    best = simulated(CASES, {"old": 1, "a": 0.1, "b": 0.1, "c": 0.11}).best()
    assert [{row.best, *row.ties} for row in best.itertuples()] == [{"a", "b"}] * 4
    assert best.overtakes.isna().all()


def test_an_unsound_variant_cannot_win_and_a_withheld_lead_names_no_winner():
    ratios = {"old": 1, "new": 0.01, "other": 0.5}
    first = simulated(CASES, ratios, extra=[note("dead_code", "sort/64", "new")]).best().iloc[0]
    assert (first.best, first.ties) == ("other", ())
    assert "removed all the work of new" in first.note
    first = (
        simulated(CASES, ratios, extra=[Probe("sort/64", "new", "python", 1.0, "of a list")]).best().iloc[0]
    )
    assert (first.best, set(first.ties)) == (None, {"old", "new", "other"})
    assert "since of a list" in first.note
    changed = note("changes_input", "sort/64", who="new", which="1")
    assert simulated(CASES, ratios, extra=[changed]).best().best[0] is None


def test_imported_rates_published_tables_and_runs_side_by_side():
    rate = results(Metric("rate", "B/s", True), *samples(metric="rate", old=steady(1), new=steady(2)))
    assert list(rate.best().best) == ["new"]
    published = xlalab.study("ffi").claim.results.best()
    assert "new" in set(published.best)
    runs = [simulated(CASES[:1], {"old": 1, "new": ratio}) for ratio in (0.5, 2)]
    assert list(side_by_side(runs, ["a", "b"]).best().best) == ["new @ a", "old @ b"]
    assert results().best().empty


def test_eight_variants_are_drawn_as_a_grid_of_winners():
    many = simulated(CASES, CROSSING | {f"block of {size}": 1 + size / 8 for size in range(5)})
    figure = many.plot()
    assert "the lead changes hands" in words(figure)
    assert "×3.00" in words(figure) or "×2.99" in words(figure)
    assert flaws(figure) == []
    assert "the lead" not in words(many.plot(view="curves"))
    with pytest.raises(InputError, match="threads="):
        many.plot(view="speed-up")
