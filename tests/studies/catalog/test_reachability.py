import re

import numpy as np
import pytest

import xlalab
from tests.matrix import slow
from tests.xla.reachability import reference
from xlalab import explanation, paths
from xlalab.errors import InputError
from xlalab.measure.compiled import CompiledLoop
from xlalab.studies.catalog.reachability import on_graphs
from xlalab.xla import hlo
from xlalab.xla.reachability import families

STUDY = xlalab.study("reachability")
# Worked out from Abseil's growth policy. n: (allocations of the growing table, entries that it moves).
GROWTH = {
    1: (1, 0),
    64: (7, 109),
    128: (8, 221),
    256: (9, 445),
    512: (10, 893),
    4096: (13, 7165),
    32768: (16, 57341),
}


@pytest.fixture(scope="module")
def work():
    return explanation.work_sweep(STUDY).by_case


def test_the_published_cases_run_but_the_largest():
    published = {row.benchmark.name for row in STUDY.claim.results.comparisons}
    assert published - {case.name for case in STUDY.experiment().cases} == {"BM_HloReachabilityBuild/262144"}
    (largest,) = STUDY.experiment({"n": 262144}).cases
    assert largest.name in published
    assert 8 * 2**30 < largest.memory < 8.1 * 2**30


@pytest.mark.parametrize("n", GROWTH)
def test_work_counts(work, n):
    old, new, best = (work[f"BM_HloReachabilityBuild/{n}"][variant] for variant in ("old", "new", "best"))
    assert (old["table allocations"], old["rehashed entries"]) == GROWTH[n]
    assert (new["table allocations"], new["rehashed entries"]) == (1, 0)
    assert old["words ORed"] == new["words ORed"] == (n - 1) * -(-n // 64)
    assert old["allocations"] - new["allocations"] == GROWTH[n][0] - 1
    assert new["allocations"] > n
    today = work[f"BM_HloReachabilityBuild/{n}"]["today"]
    assert today["words ORed"] == today["table allocations"] == best["rehashed entries"] == 0
    assert today["allocations"] == 7 + n // 1024


def test_the_memory_estimate_is_true(work):
    counts = work["BM_HloReachabilityBuild/32768"]
    (case,) = STUDY.experiment({"n": 32768}).cases
    assert 0.95 * case.memory < counts["old"]["peak bytes"] <= case.memory
    assert counts["best"]["peak bytes"] < 0.02 * counts["new"]["peak bytes"]


def test_old_and_new_are_different_code_and_the_work_is_still_there():
    graph = STUDY.setup(n=64, graph="chain")
    old, new = (CompiledLoop(STUDY.variants[variant](graph)).ir for variant in ("old", "new"))
    resizes = [len(re.findall(r"call .*@\"?resize", ir)) for ir in (old, new)]
    assert resizes[1] > resizes[0] > 0
    for ir in (old, new):
        assert all(
            re.search(rf"call .*@\"?{name}", ir)
            for name in ("build_", "post_order", "take_in_inputs", "malloc", "free")
        )
        assert re.search(r"= or <\d+ x i64>", ir)


def test_every_variant_gives_the_answers_of_graph_search():
    graph = STUDY.setup(n=90, graph="layered")
    expected = reference.closure(reference.input_lists(graph)).ravel()
    for prepare in (STUDY.variants | STUDY.ablations).values():
        assert np.array_equal(prepare(graph).answer()[-len(expected) :], expected)


def test_a_dump_is_one_case_at_its_own_size():
    cases = STUDY.experiment({"graph": ["random", "mlp"], "n": [100, 200]}).cases
    assert [(case.name.partition("/")[2], case.elements) for case in cases] == [
        ("random/100", 100),
        ("random/200", 200),
        ("mlp", 91),
    ]
    assert all((paths.DATA / "hlo" / file).is_file() for file in families.DUMPS.values())


@slow
def test_the_study_runs_on_a_users_module():
    module = hlo.load(paths.DATA / "hlo" / "while_cond.before.hlo")
    (row,) = on_graphs(module).run(variants=["old", "new"]).comparisons
    assert (row.benchmark.name, row.benchmark.elements) == ("BM_HloReachabilityBuild/jit_control", 7)
    assert row.value > 0
    several = on_graphs({"body": module.computation("region_0.4"), "mine": [("a", "b")]}).experiment()
    assert [len(several.setup(**case.params)) for case in several.cases] == [6, 2]
    with pytest.raises(InputError, match="at least one"):
        on_graphs({})
