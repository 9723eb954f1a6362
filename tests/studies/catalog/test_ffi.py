import re

import pytest

from tests.matrix import sampled
from xlalab import explanation
from xlalab.measure.compiled import CompiledLoop
from xlalab.studies.catalog.ffi import STUDY


def call(variant, operands="buffer", n=4, reads=0):
    return (STUDY.variants | STUDY.ablations)[variant](STUDY.setup(operands, n, reads))


def instructions(ir):
    """The operations of the timed module, without the names of values and functions."""
    return re.findall(r"^\s+(?:%\S+ = )?(?:tail )?([a-z]+) ", ir, re.M)


def test_the_published_cases_have_their_published_names():
    published = [row.benchmark.name for row in STUDY.claim.results.comparisons]
    assert [case.name for case in STUDY.experiment().cases] == published
    assert set(STUDY.claim.controls) < set(published)


def test_other_cases_have_names_of_their_own():
    cases = STUDY.experiment({"operands": ["buffer", "struct"], "n": 2, "reads": [0, 2, 8]}).cases
    assert [case.name for case in cases] == [
        "BM_BufferArgX2",
        "BM_BufferArgX2/reads:2",
        "BM_TupleOfI32AttrsX2",
    ]


@pytest.mark.parametrize("operands", ["buffer", *sampled(["any", "struct"], 0)])
def test_all_variants_take_the_frame_and_refuse_a_bad_one_alike(operands):
    variants = [*STUDY.variants, *sampled(STUDY.ablations, 1)]
    (answer,) = {call(variant, operands).answer() for variant in variants}
    assert "3: wrong kind" in answer.replace("'", "")


def test_old_stores_three_words_a_view_where_new_stores_one():
    old, new = (CompiledLoop(call(variant)).ir for variant in ("old", "new"))
    assert instructions(old).count("store") - instructions(new).count("store") == 2 * 4
    assert instructions(old).count("load") > instructions(new).count("load")


def test_a_control_compiles_to_the_same_code():
    old, new = (CompiledLoop(call(variant, "any")).ir for variant in ("old", "new"))
    assert instructions(old) == instructions(new) != []


def test_the_inlined_search_makes_no_call_and_the_same_refusals():
    called, inlined = (call(variant, "struct") for variant in ("new", "search-inlined"))
    assert "@_index_of" in CompiledLoop(called).ir and "@_index_of" not in CompiledLoop(inlined).ir
    assert inlined.answer() == called.answer()


def test_what_the_handler_reads_is_really_read():
    idle, reading = (instructions(CompiledLoop(call("new", reads=reads)).ir) for reads in (0, 2))
    # For each of two buffers: its data, its dims and four dimensions.
    assert reading.count("load") - idle.count("load") == 2 * 6


def test_work_is_counted_in_the_decoder():
    sweep = explanation.work_sweep(STUDY, {"operands": ["buffer", "struct"], "n": 4})
    assert sweep.notes == []  # says why, should a variant be missing
    work = sweep.by_case

    def counted(case, counter):
        return [work[case][variant].get(counter, 0) for variant in STUDY.variants]

    assert counted("BM_BufferArgX4", "bytes copied") == [4 * 24, 4 * 8, 4 * 8]
    assert counted("BM_BufferArgX4", "buffer checks") == [4 * 3, 4 * 3, 4 + 1]
    assert counted("BM_TupleOfI32Attrs", "name comparisons") == [10, 10, 4]
    for case in work:
        assert counted(case, "indirect calls") == [1, 1, 1]
        assert counted(case, "allocations") == [0, 0, 0]
