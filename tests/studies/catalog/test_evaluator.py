import re

import numpy as np
import pytest

import xlalab
from tests.matrix import WHOLE
from xlalab import native
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.grid import combinations
from xlalab.studies.literals import clone_and_discard
from xlalab.xla.core.literal import Literal, allocate_like

STUDY = xlalab.study("evaluator")
DESIGNS = {**STUDY.variants, **STUDY.ablations}
COUNTED = DESIGNS if WHOLE else [*STUDY.variants, *STUDY.saving_work]


def test_published_cases_have_the_published_names():
    published = {row.benchmark.name for row in STUDY.claim.results.comparisons}
    assert {case.name for case in STUDY.experiment().cases} == published
    assert {row.metric.name for row in STUDY.claim.results.comparisons} == set(STUDY.metrics)


def test_other_cases_have_names_of_their_own():
    grid = {
        "n": [1, 64],
        "op": STUDY.parameter("op").choices,
        "threads": [1, 2, 3],
        "values": ["constant", "random"],
    }
    assert len(STUDY.experiment(grid).cases) == len(list(combinations(grid)))


@pytest.mark.parametrize("variant", DESIGNS)
def test_the_timed_kernel_computes_the_answer(variant):
    for n, threads in ((1, 1), (37, 3)):
        given = STUDY.setup(n=n, op="add", threads=threads, values="random")
        np.testing.assert_array_equal(DESIGNS[variant](given).answer(), np.add(*given.operands), strict=True)


def test_the_timed_code_holds_the_work_and_differs_by_the_two_layers():
    given = STUDY.setup(n=8, op="add", threads=1, values="constant")
    code = {variant: CompiledLoop(prepare(given)).ir for variant, prepare in STUDY.variants.items()}
    defined = {
        variant: set(re.findall(r'^define .*?@"?([a-z_]+)', ir, re.MULTILINE)) for variant, ir in code.items()
    }
    assert defined["old"] - defined["new"] == {"converter", "op"}
    assert "fadd float" in code["old"] and "fadd float" in code["new"]
    assert re.search(r"fadd <\d+ x float>", code["best"])


def test_work_counts_show_each_layer():
    counts = STUDY.explain(n=8, op="add", threads=1, variants=COUNTED).work.counts
    calls = {variant: counts[variant]["indirect calls"] for variant in COUNTED}
    per_element = {"old": 4, "inline-op": 3, "new": 2, "inline-generator": 1, "linear-index": 1}
    assert calls == {variant: 64 * per_element.get(variant, 0) or 1 for variant in COUNTED}
    assert (counts["old"]["destructor runs"], counts["new"].get("destructor runs", 0)) == (64, 0)
    for variant in COUNTED:
        work = counts[variant]["allocations"], counts[variant].get("bytes copied", 0)
        assert work == ((1, 0) if variant in STUDY.saving_work else (2, 256))


def test_a_clone_that_no_memory_holds():
    @native.kernel
    def with_a_larger_clone(small, huge):
        result = native.stack(Literal, 1)
        allocate_like(result, small)
        clone_and_discard(result, huge)

    with pytest.raises(MemoryError, match="the clone"):
        with_a_larger_clone(Literal(element_size=1, elements=1), Literal(element_size=8, elements=2**56))
