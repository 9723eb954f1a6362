import re

import numpy as np
import pytest

import xlalab
from tests.explanation.sweeps import POWERS, simulated
from xlalab.errors import InputError
from xlalab.explanation import cost_model
from xlalab.results import Results
from xlalab.results.records import Batch, Benchmark, Header, Metric, Note, Sample


def said(model):
    return " ".join(model.sentences)


def gain_of(results):
    (scaling,) = cost_model(results).scalings
    return scaling.gains["new"]


def test_published_reachability_saves_15_to_18_ns_until_the_square_buries_it():
    model = cost_model(xlalab.study("reachability").claim.results, element="instruction")
    (scaling,) = model.scalings
    assert [series.growth.law for series in scaling.series.values()] == ["n + n²", "n + n²"]
    assert "new saves 15-18 ns per instruction from n = 64 to 4,096" in said(model)
    assert "the n² term is the larger from n ≈ 2," in said(model)
    assert "-16.2% at n = 64 and -3.2% at n = 32,768" in said(model)
    assert "Left out as too noisy: BM_HloReachabilityBuild/262144." in model.sentences
    gain = scaling.gains["new"]
    assert gain.crossings == []
    assert 32_768 < gain.end.size < 65_536
    assert "beyond the sizes measured" in said(model)


def test_published_ffi_gives_slopes_and_names_no_law():
    model = cost_model(xlalab.study("ffi").claim.results, element="argument")
    typed, untyped = (
        next(s for s in model.scalings if name in s.curve.sizes)
        for name in ("BM_BufferArgX1", "BM_AnyBufferArgX1")
    )
    assert [round(series.slope() * 1e9, 1) for series in typed.series.values()] == [3.4, 1.3]
    assert round(untyped.series["old"].slope() * 1e9, 1) == 0.5
    words = said(model.select(typed.curve.family))
    assert "old has a slope of 3.36 ns per argument from n = 1 to 8 (2.2 ns up to 4, then 4.2" in words
    assert "3 sizes are too few to name a growth law" in words
    assert "grows as" not in said(model)
    assert model.table()["law"].isna().all()


def test_recovers_terms_saving_and_the_end_of_the_gain():
    results = simulated(lambda n: 100 * n + 0.1 * n**2, lambda n: 80 * n + 0.1 * n**2)
    terms = cost_model(results).table().set_index(["variant", "term"])
    assert set(terms["law"]) == {"n + n²"}
    assert terms.loc[("new", "n"), "low"] < 80e-9 < terms.loc[("new", "n"), "high"]
    gain = gain_of(results)
    assert np.median([step.saving_per_element for step in gain.steady]) == pytest.approx(20e-9, rel=0.03)
    assert gain.end.size == pytest.approx(9000, rel=0.2)  # 20 / (100 + 0.1 n) = 2%
    assert gain.end.between[0] < 9000 < gain.end.between[1]
    assert gain_of(results.with_margin(10)).end.size == pytest.approx(1000, rel=0.1)


def test_curves_cross_inside_the_sweep():
    results = simulated(lambda n: 100 + 2 * n, lambda n: 300 + n)
    (crossing,) = gain_of(results).crossings
    assert (crossing.size, crossing.between) == (pytest.approx(200, rel=0.03), (128, 256))
    assert "(between 128 and 256); new is ahead above that" in said(cost_model(results))
    assert gain_of(results).end is None


def test_curves_cross_beyond_the_sweep():
    results = simulated(lambda n: 100 + 50 * n, lambda n: 100 + 0.1 * n**2, sizes=POWERS[:8])
    (crossing,) = gain_of(results).crossings
    assert (crossing.size, crossing.between) == (pytest.approx(500, rel=0.03), None)


def test_a_fixed_saving_is_called_fixed_and_carried_forward():
    results = simulated(lambda n: 150 + n, lambda n: 50 + n, sizes=POWERS[:11])
    assert "new saves a fixed" in said(cost_model(results))
    assert gain_of(results).end.size == pytest.approx(4850, rel=0.1)  # 100 / (150 + n) = 2%


def test_a_lasting_gain_has_no_end():
    results = simulated(lambda n: 10 * n, lambda n: 5 * n)
    assert (gain_of(results).end, gain_of(results).crossings) == (None, [])
    assert "still beyond the 2% margin" in said(cost_model(results))


@pytest.mark.parametrize("seed", range(5))
def test_identical_curves_neither_save_nor_cross(seed):
    model = cost_model(simulated(lambda n: 9 + n, lambda n: 9 + n, seed=seed, noise=0.02))
    assert model.sentences[2:] == ["new is not shown to be better or worse than old at any size."]


def test_says_when_the_data_cannot_choose():
    model = cost_model(simulated(lambda n: n, lambda n: n / 2, sizes=range(1000, 1600, 100)))
    assert "cannot choose between" in said(model)
    assert "grows as" not in said(model)


def test_a_law_is_named_only_up_to_a_step():
    results = simulated(lambda n: 10 * n * (8 if n > 5000 else 1), lambda n: 9 * n)
    assert "old grows as n up to n = 4,096:" in said(cost_model(results))
    assert re.search(
        r"steps up from 10 ns at n = 4,096 to (80|79.9) ns at n = 8,192\.", said(cost_model(results))
    )
    assert gain_of(results).base_fit is None
    assert "No growth law fits old" in said(cost_model(simulated(lambda n: n**3, lambda n: n)))


def test_a_step_between_two_linear_stretches_is_shown_with_its_cache():
    costs = (lambda n: n * (20 if n < 100 else 25 if n < 500 else 30), lambda n: 9 * n)
    sizes = [4**power for power in range(2, 8)]
    old, new, *_ = cost_model(simulated(*costs, sizes, noise=0, machine={"cache_l1": 4096})).sentences
    assert old == (
        "No single growth law fits old. Its cost per element steps up from 20 ns at n = 64 "
        "to 30 ns at n = 1,024, where the working set outgrows L1."
    )
    assert new == "new grows as n: 9 ns × n."


@pytest.mark.parametrize(
    ("study", "part", "undecided"),
    [
        ("broadcast", "sizes", []),
        ("evaluator", "sizes", []),
        ("ffi", "arguments", []),
        ("memory", "trees", ["old"]),
        ("reachability", None, ["today"]),
        ("shapes", "widths", []),
    ],
)
def test_each_recorded_sweep_has_a_law_or_a_cache_step_unless_two_laws_fit(study, part, undecided):
    [scaling] = cost_model(xlalab.study(study).recorded(part)).scalings
    unexplained = {
        variant: len(series.growth.candidates)
        for variant, series in scaling.series.items()
        if not series.growth.law and not any(rise.caches for rise in series.rises)
    }
    assert unexplained == dict.fromkeys(undecided, 2)


def test_caches_are_those_of_the_recording_machine():
    machine = {"cache_l1": 32 * 1024, "cache_l2": 256 * 1024, "cache_l3": 2**40}
    (scaling,) = cost_model(simulated(lambda n: n, lambda n: n / 2, machine=machine)).scalings
    assert scaling.caches == pytest.approx({"L1": 4096, "L2": 32_768})
    assert cost_model(simulated(lambda n: n, lambda n: n / 2)).scalings[0].caches == {}


def test_growth_across_a_cache_is_not_taken_for_more_work():
    costs = (lambda n: 100 * n + 0.01 * n**2, lambda n: 50 * n)
    old, new, *_ = cost_model(simulated(*costs, machine={"cache_l2": 65_536})).sentences
    assert "may be cache misses" in old and "cache" not in new
    assert "cache" not in said(cost_model(simulated(*costs, machine={"cache_l2": 2**30})))


def test_failed_zero_and_one_sided_rows_are_not_fitted():
    results = simulated(lambda n: 5 + n, lambda n: 0 if n == 4 else 5 + n / 2)
    kept = [r for r in results.records if not (isinstance(r, Sample) and r.benchmark == "f/8")]
    model = cost_model(Results(results.header, [*kept, Note("crashed", "f/8", kind="failed")]))
    assert set(POWERS) - set(model.scalings[0].series["new"].sizes) == {4, 8}
    alone = [r for r in kept if getattr(r, "variant", "old") == "old"]
    assert cost_model(Results(Header("f", ("old",)), alone)).sentences[0].startswith("old grows as n:")


def test_names_stay_text():
    html = cost_model(simulated(lambda n: n, lambda n: n / 2, family="<b>$x$"))._repr_html_()
    assert "&lt;b&gt;<span>$</span>x<span>$</span>" in html
    assert "<b>" not in html


def test_bad_input():
    results = simulated(lambda n: n, lambda n: n)
    rate = Results(Header("f", ("old",)), [Metric("rate", "B/s", True), Sample("f", "old", "rate", 1.0)])
    for call, message in [
        (lambda: cost_model(results, metric="cpu"), "choose from time"),
        (lambda: cost_model(results, parameter="m"), "choose from n"),
        (lambda: cost_model(results).select("g"), "choose from f"),
        (lambda: cost_model(results.table()), "not DataFrame"),
        (lambda: cost_model(rate), "is a rate"),
        (lambda: cost_model(Results(results.header, [])), "no measurements"),
        (lambda: cost_model(simulated(lambda n: n, lambda n: n, sizes=[8])), "two or more sizes"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(("slow_from", "warned"), [(16, True), (1, False)])
def test_sizes_measured_on_a_shared_core_are_flagged(slow_from, warned):
    records = []
    for n in (1, 4, 16, 64):
        core, values = "shared" if n >= slow_from else "quiet", {"old": 2e-9 * n, "new": 1e-9 * n}
        records.append(Benchmark(f"b/{n}", "b", {"n": n}))
        records += [Batch(f"b/{n}", "time", 0, i, core, 5, values, {"new": -0.69}, 0.0, i) for i in range(3)]
    model = cost_model(Results(Header("b", ("old", "new"), design="interleaved"), records))
    assert ("The core was shared at n = 16 and 64 alone" in said(model)) == warned
