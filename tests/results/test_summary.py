"""The sentence that heads every result."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plots.simulated import benchmarks, simulated
from xlalab import read_text
from xlalab.formats.writers.results_document import to_text
from xlalab.plots.report import to_report
from xlalab.results import Results
from xlalab.results.compare_runs import side_by_side
from xlalab.results.notes import note
from xlalab.results.records import Batch

SIZES = [64, 256, 4096, 32768]
CURVE = benchmarks("f", n=SIZES)
UNCLEAR = 0.98  # on the margin's edge


def along(*ratios):
    return lambda case: ratios[SIZES.index(case.params["n"])]


def run(new, cases=CURVE, **options):
    return simulated(cases, {"old": 1, "new": new}, noise=1e-4, **options)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        (
            along(1 / 1.5, 1 / 1.3, 1 / 1.2, UNCLEAR),
            "new is 1.2× to 1.5× faster from n = 64 to 4,096, with no clear change at 32,768.",
        ),
        (0.5, "new is 2× faster from n = 64 to 32,768."),
        (1.04, "new is 1.04× slower from n = 64 to 32,768."),
        (1, "new is within 2% of old from n = 64 to 32,768."),
        (UNCLEAR, "new against old: no clear change from n = 64 to 32,768."),
        (
            along(1.3, 1, 0.5, 0.001),
            "new is 2× to 1,000× faster from n = 4,096 to 32,768, and 1.3× slower at n = 64, "
            "with no change at 256; they cross between n = 64 and 4,096.",
        ),
        (
            along(0.5, 2, 0.5, 0.5),
            "new is 2× faster at n = 64 and from 4,096 to 32,768, and 2× slower at n = 256; "
            "they cross in 2 places.",
        ),
    ],
)
def test_a_curve(new, said):
    assert run(new).summary() == said


def test_curves_that_agree_are_told_as_one_and_others_by_name():
    cases = benchmarks("f", n=SIZES, op=["add", "exp"])
    assert run(along(0.5, 0.5, 0.5, 2), cases).summary() == (
        "new is 2× faster from n = 64 to 4,096, and 2× slower at n = 32,768; "
        "they cross between n = 4,096 and 32,768."
    )
    assert run(lambda case: 0.5 if case.params["op"] == "add" else 1, cases).summary() == (
        "new is 2× faster in op=add, with no change in op=exp."
    )


def test_a_run_that_failed_or_was_cut_short_says_so():
    assert run(0.5, extra=[note("ended_in_fail")]).summary().endswith(". The run itself failed.")
    whole = run(0.5)
    cut_short = Results(replace(whole.header, processes=1), whole.records)
    assert cut_short.summary().endswith(". The run is not finished.")


def test_cases_on_no_curve_are_named_or_counted_and_the_worst_loss_is_named():
    cases = benchmarks("f", op=list("abcdefgh"))
    assert run(0.5, cases[:1]).summary() == "new is 2× faster."
    assert run(0.5, cases).summary() == "new is 2× faster in all 8 cases."
    ratios = dict(zip("abcdefgh", (0.5, 1, 1, 1, 1.5, 3, 2, 2), strict=True))
    assert run(lambda case: ratios[case.params["op"]], cases).summary() == (
        "new is 2× faster in f/a, and 1.5× to 3× slower in 4 of 8 cases (most in f/f), "
        "with no change in f/b, f/c and f/d."
    )


def test_another_base_is_named_and_other_metrics_have_their_own_words():
    results = simulated(CURVE[:1], {"a": 1, "b": 2}, noise=1e-4, metrics=("cpu", "time"))
    assert results.summary() == "b is 2× slower than a. b takes 2× more CPU time."


def test_many_variants_give_the_leader_and_every_loser():
    ratios = {"old": 1, "a": 0.8, "b": 0.25, "c": 2, "d": along(0.5, 0.5, 0.5, 2), "e": 1}
    assert simulated(CURVE, ratios, noise=1e-4).summary() == (
        "b is 4× faster from n = 64 to 32,768. "
        "Against old: d is better and worse by turns; a is better; e is not shown to differ; c is worse."
    )


def test_many_steps_each_name_their_own_base():
    steps = simulated(CURVE, {"old": 1, "a": 0.8, "b": 0.2, "c": 0.3}, noise=1e-4).stepwise()
    assert steps.summary().endswith("a (against old) is better; c (against b) is worse.")


def without(results, case, variant):
    def kept(record):
        if not (isinstance(record, Batch) and record.benchmark == case):
            return record
        values = {name: value for name, value in record.values.items() if name != variant}
        return replace(record, values=values, log_ratios={})

    return Results(results.header, map(kept, results.records))


def test_a_failure_is_put_down_to_the_side_that_caused_it():
    for culprit, outcome in (("old", "base failed"), ("new", "failed")):
        results = without(run(0.5, extra=[note("raised", "f/64", culprit, error="no")]), "f/64", culprit)
        assert results.summary() == f"new is 2× faster from n = 256 to 32,768. {culprit} failed at n = 64."
        assert results.comparisons[0].outcome == outcome


def test_a_row_in_doubt_or_with_a_wrong_answer_gets_no_figure():
    doubt = note("changes_input", "f/64", "new", which=1)
    wrong = note("wrong_answer", "f/64", "new", reference="old", how="1 against 2")
    assert run(0.001, CURVE[:1], extra=[doubt]).summary() == "new against old: no verdict."
    assert run(0.001, CURVE[:1], extra=[wrong]).summary() == "new gives a different answer."


def test_one_side_and_none():
    assert re.fullmatch(
        r"f takes \S+ µs to \S+ µs from n = 64 to 32,768; there is no other side to compare\.",
        simulated(CURVE, {"f": 1}).summary(),
    )
    assert simulated([]).summary() == "There are no results."


def test_a_printed_change_with_no_test_is_no_verdict():
    table = "| name | before | after |\n|--|--|--|\n| a | 10 ms | 100 ms |"
    assert read_text(table).summary() == "after against before: no verdict."


@given(
    st.lists(
        st.lists(st.sampled_from([0.1, 0.9, UNCLEAR, 1, 1.1, 7]), min_size=4, max_size=4),
        min_size=1,
        max_size=4,
    )
)
def test_it_claims_what_the_verdicts_do_and_no_more(curves):
    results = simulated(
        CURVE, {"old": 1} | {f"v{i}": along(*own) for i, own in enumerate(curves)}, noise=1e-4
    )
    verdicts, said = {row.verdict for row in results.comparisons}, results.summary()
    assert bool(re.search("faster|better", said)) == ("better" in verdicts)
    assert bool(re.search("slower|worse", said)) == ("worse" in verdicts)
    assert said.count(". ") <= 1


def test_it_heads_every_output():
    results = run(0.5)
    said = results.summary()
    assert str(results).splitlines()[0] == to_text(results).splitlines()[0] == said
    assert "f/64" in str(results)
    assert results.to_markdown().splitlines()[0] == f"**{said}**"
    assert f"<h1>{said}</h1>".replace("×", "&#215;") in to_report(results)
    assert results.plot().texts[0].get_text() == said


def test_advice_stays_out_of_what_is_posted():
    results = run(UNCLEAR, extra=[note("changes_input", "f/64", "new", which=1)])
    for posted in (results.to_markdown(), to_report(results)):
        assert "changes its input" in posted
        assert not re.search("fresh_input|thorough", posted)
    for own in (str(results), results._repr_markdown_()):
        assert "pass fresh_input=True" in own and "thorough" in own


def test_a_column_uses_one_notation():
    assert "%" not in "".join(re.findall(r"f/\d.*", str(run(along(0.5, 1.1, 0.9, 0.001)))))
    assert "×" not in "".join(re.findall(r"f/\d.*", str(run(along(0.5, 1.1, 0.9, 9)))))
    assert "-0.03%" in str(simulated(CURVE, {"old": 1, "new": 0.9997}, noise=0))


def test_a_loss_in_a_metric_that_few_cases_have_is_placed():
    cpu = run(2, benchmarks("g"), metrics=("cpu",))
    both = Results(cpu.header, [*run(0.5).records, *cpu.records])
    assert both.summary().endswith("new takes 2× more CPU time in g.")
    assert both.plot().texts[0].get_text().replace("\n", " ") == both.summary()


def test_a_run_with_no_rows_still_says_that_it_failed():
    results = simulated([], extra=[note("cannot_go_on", error="no worker")])
    assert results.summary() == "There are no results. The run itself failed."


def test_a_set_up_that_failed_is_not_blamed_on_the_variants_of_a_run_laid_over():
    failed = simulated([], extra=[CURVE[0], note("raised", "f/64", error="no")])
    assert (
        side_by_side([failed, run(0.5, CURVE[:1])], ["a", "b"]).summary().endswith(". The benchmark failed.")
    )
