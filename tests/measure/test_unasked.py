"""What a live run takes over, and what it leaves until it is asked for."""

from dataclasses import replace

import numpy as np
import pytest

from tests.plots.simulated import benchmarks, simulated
from xlalab.measure.experiment import Case
from xlalab.measure.own import own_experiment
from xlalab.measure.unasked import Code, taken_over, why_large
from xlalab.results import Results
from xlalab.results.notes import note
from xlalab.results.records import Benchmark, Header, Visit

FUNCTIONS = {"a": np.sort, "b": np.cumsum, "c": np.flip}


def code(names, sizes=(1, 2), **options):
    variants = {name: options.pop(name, FUNCTIONS[name]) for name in names}
    return Code.of(own_experiment(variants, np.ones, {"shape": sizes}, **options))


def measured(*notes):
    cases = [Benchmark(f"shape={n}", "f", {"shape": n}) for n in (1, 2)]
    visits = [Visit(case.name, 0, 0, tuple("abc")) for case in cases]
    return code("abc"), simulated(cases, {"a": 1, "b": 0.5, "c": 0.1}, noise=1e-6, extra=[*notes, *visits])


def cases_in(records):
    return {record.benchmark for record in records}


def test_fewer_variants_and_another_base_keep_their_ratio():
    records = taken_over(code("bc", sizes=(2, 3)), [measured()])
    [row] = Results(Header("f", ("b", "c"), design="interleaved"), records).comparisons
    assert (row.benchmark.name, row.ratio) == ("shape=2", pytest.approx(0.2, rel=1e-4))
    assert "'a'" not in repr(records)


@pytest.mark.parametrize("change", [{"b": np.cumprod}, {"check": 0.5}, {"fresh_input": True}])
def test_nothing_is_taken_over_from_other_code_or_options(change):
    assert taken_over(code("ab", **change), [measured()]) == []


def test_a_failure_is_tried_again_and_a_doubt_stays_with_its_variants():
    failed = measured(note("raised", "shape=1", "b", error="no"))
    assert cases_in(taken_over(code("abc"), [failed])) == {"shape=2"}
    doubted = measured(note("differs_order", "shape=1", "b", reference="a", how="", check=""))
    assert cases_in(taken_over(code("abc"), [doubted])) == {"shape=1", "shape=2"}
    assert cases_in(taken_over(code("bc"), [doubted])) == {"shape=2"}


def test_a_case_is_large_by_its_memory_or_by_the_growth_of_its_curve():
    small, large, other = (*benchmarks("f", n=[10**4, 10**8]), *benchmarks("g", n=[10**8]))
    linear = simulated(benchmarks("f", n=[100, 1000]))
    cubic = simulated(
        benchmarks("f", n=[100, 1000]), {"old": 1, "new": lambda case: case.params["n"] ** 2 / 1e3}
    )
    case = Case("any", {})
    assert why_large(replace(case, memory=2**33), small, []) == "needs 8 GiB of memory"
    assert [bool(why_large(case, each, [linear])) for each in (small, large, other)] == [False, True, False]
    assert why_large(case, small, [cubic])
    assert [why_large(case, each, [], [small]) for each in (small, large)] == [None, "lies beyond the grid"]
