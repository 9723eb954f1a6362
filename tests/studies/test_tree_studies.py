"""The shapes and memory studies: their cases, their answers, and the work that their timed kernels do."""

import ctypes

import pytest

import xlalab
from xlalab import explanation
from xlalab.errors import InputError
from xlalab.studies.catalog.shapes import on_shapes
from xlalab.xla.shapes.records import Record

SHAPES, MEMORY = xlalab.study("shapes"), xlalab.study("memory")


def answers(experiment, case):
    calls = (prepare(experiment.setup(**case.params)) for prepare in experiment.variants.values())
    return [call.answer() if call.answer else call.kernel(*call.args) for call in calls]


def test_the_published_shapes_have_their_names_and_counts():
    experiment = SHAPES.experiment(variants=["old", "new", "best", "stored-count"])
    counts = {"0/0": 1, "2/8": 73, "4/8": 4681, "1/1000": 1001}
    assert {case.name: (case.elements, *answers(experiment, case)) for case in experiment.cases} == {
        f"BM_ShapeCount/{name}": (count,) * 5 for name, count in counts.items()
    }
    published = {row.benchmark.name: row.ratio for row in SHAPES.claim.results.comparisons}
    assert published.keys() == {case.name for case in experiment.cases}
    assert published["BM_ShapeCount/2/8"] == pytest.approx(1 - 0.3407)


def test_the_memory_claim_has_no_table():
    assert [case.name for case in MEMORY.experiment().cases] == list(MEMORY.claim.claimed_ratios)
    assert MEMORY.claim.results is None


def test_every_tree_starts_null():
    variants = [*MEMORY.variants, "best-shared-table"]
    experiment = MEMORY.experiment({"depth": 2, "fan_out": 3}, variants)
    assert answers(experiment, experiment.cases[0]) == [[(0, 0, 0), (9, 0, 0), (12, 0, 0)]] * 4


def test_only_the_ablation_that_saves_work_is_handed_a_table():
    given = MEMORY.setup("trees", 1, 2, 3)
    prepared = {**MEMORY.variants, **MEMORY.ablations}
    from_shape = {name for name, prepare in prepared.items() if isinstance(prepare(given).args[0], Record)}
    assert prepared.keys() - from_shape == set(MEMORY.saving_work) == {"best-shared-table"}


@pytest.mark.parametrize("study", [SHAPES, MEMORY], ids=["shapes", "memory"])
def test_absurd_sizes_are_refused_and_large_ones_state_their_memory(study):
    with pytest.raises(InputError, match="subshapes; lower one"):
        study.experiment({"depth": 50, "fan_out": 8})
    assert study.experiment({"depth": 4, "fan_out": 1000}).cases[0].memory > 320 * 1000**4


def test_the_study_runs_on_a_user_s_own_shapes():
    study = on_shapes({"while.3": "(s32[], (f32[4], ()))", "$x$": "f32[]"})
    experiment = study.experiment()
    assert [answers(experiment, case) for case in experiment.cases] == [[5] * 3, [1] * 3]
    results = study.run({"shape": "while.3"}, variants=["new", "best"])
    assert [(row.benchmark.name, row.ratio > 0) for row in results.comparisons] == [
        ("BM_ShapeCount/while.3", True)
    ]
    assert [case.name for case in on_shapes("()").experiment().cases] == ["BM_ShapeCount/shape0"]
    for nothing, message in (([], "no shapes"), (3, "must be a string")):
        with pytest.raises(InputError, match=message):
            on_shapes(nothing)


class HeapStatistics(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2))


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.parametrize("study", [SHAPES, MEMORY], ids=["shapes", "memory"])
def test_the_timed_kernels_do_not_leak(study):
    statistics, runs = ctypes.CDLL(None).mallinfo2, 5000
    statistics.restype = HeapStatistics
    experiment = study.experiment({"depth": 5, "fan_out": 2})
    for prepare in experiment.variants.values():
        call = prepare(experiment.setup(**experiment.cases[0].params))
        call.kernel(*call.args)
        before = statistics().in_use
        for _ in range(runs):
            call.kernel(*call.args)
        assert statistics().in_use - before < 16 * runs  # half of one smallest block a call


def test_work_of_a_walk():
    variants = ["old", "new", "best", "A-hoist-access", "B-hoist-push"]
    counts = explanation.work_sweep(SHAPES, {"depth": 4, "fan_out": 8}, variants).counts
    nodes, tuples = 4681, 585
    children = nodes - 1
    # The loop's condition runs once more than its body, and is a call within a call.
    accessors = 2 * (children + tuples) + children
    counters = ("visits", "index pushes", "accessor calls", "allocations")
    assert {variant: tuple(counts[variant][name] for name in counters) for variant in variants} == {
        "old": (nodes, children, accessors, 1),
        "new": (nodes, tuples, 0, 1),
        "best": (nodes, 0, 0, 0),
        "A-hoist-access": (nodes, children, 0, 1),
        "B-hoist-push": (nodes, tuples, accessors, 1),
    }


def test_work_of_an_object_and_of_trees():
    grid = {"subject": ["object", "trees"], "trees": 2, "depth": [0, 3], "fan_out": 2}
    work = explanation.work_sweep(MEMORY, grid).by_case

    def counted(case, counter):
        return [work[case][variant][counter] for variant in ("old", "new", "best")]

    assert counted("BM_DefaultConstructed", "destructor runs") == [1, 0, 0]
    assert counted("BM_DefaultConstructed", "allocations") == [0, 0, 0]
    assert counted("BM_ShapeTrees/2/0/2", "allocations") == [1, 1, 1]  # the vector alone
    # A tree of 15: two temporaries and the node itself, and 1 + 2 + 4 + 8 moved as the vector doubles.
    assert counted("BM_ShapeTrees/2/3/2", "destructor runs") == [2 * (3 * 15 + 15), 0, 0]
    # The nodes and the table each grow four times; then eight leaves' indices and the walk's own.
    assert counted("BM_ShapeTrees/2/3/2", "allocations") == [1 + 2 * 17, 1 + 2 * 17, 1 + 2]
