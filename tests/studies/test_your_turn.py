import nbformat
import numpy as np
import pytest
from numba import njit

import xlalab
from tests.matrix import sampled
from xlalab import paths, studies
from xlalab.errors import InputError
from xlalab.measure.presets import Preset

# For each study: a case, and an edit of the notebook's kernel that makes it wrong.
SLIPS = {
    "broadcast": ({"rows": 3, "columns": 5}, "position // columns", "position % len(vector)"),
    "evaluator": ({"n": 9}, "y[row, column]", "y[column, row]"),
    "ffi": ({"n": 2}, "record.rank == rank", "record.rank % 2 == rank % 2"),
    "memory": ({"trees": 2}, "field] = 0", "field] = field // 2"),
    "reachability": ({"n": 130, "graph": "random"}, "range(rows.shape[1])", "range(1)"),
    "shapes": ({"depth": 3, "fan_out": 3}, "+ index[depth]", "+ widths[depth]"),
}


def kernel_of(name, before="", after=""):
    cell = nbformat.read(paths.NOTEBOOKS / f"{name}.ipynb", as_version=4).cells[-1].source
    assert before in cell
    namespace = {"np": np, "njit": njit}
    exec(cell.rpartition("\n")[0].replace(before, after), namespace)
    return namespace["mine"]


@pytest.mark.parametrize("name", sampled(studies.names(), 2))
def test_the_notebooks_kernel_races_and_a_slip_in_it_is_caught(name):
    grid, *slip = SLIPS[name]
    study = xlalab.study(name).joined_by(mine=kernel_of(name), slip=kernel_of(name, *slip))
    results = study.run(grid, variants=["new", "mine", "slip"], preset=Preset("once", seconds=0.01))
    ratios = {row.variant: row.ratio for row in results.comparisons}
    assert ratios["mine"] > 0
    assert ratios.get("slip") is None
    (refusal,) = (note for note in results.notes if note.variant == "slip")
    assert refusal.code.startswith("wrong") or "Typing" not in refusal.details["error"]


@pytest.mark.parametrize(
    ("name", "grid", "before", "after"),
    [
        ("memory", {"trees": 4096}, "range(trees)", "range(0)"),
        ("evaluator", {"n": 64}, "range(x.shape[0])", "range(1, x.shape[0])"),
    ],
)
def test_a_kernel_that_leaves_its_result_unwritten_fails(name, grid, before, after):
    study = xlalab.study(name).joined_by(mine=kernel_of(name, before, after))
    (row,) = study.run(grid, variants=["best", "mine"], preset=Preset("once", seconds=0.01)).comparisons[:1]
    assert (row.status, row.value) == ("failed", None)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("broadcast", lambda vector, columns: np.broadcast_to(vector.reshape(-1, 1), (len(vector), columns))),
        ("broadcast", lambda vector, columns: vector.repeat(columns).reshape(-1, columns).view(np.int8)),
        ("memory", lambda trees, subshapes: np.zeros((trees, subshapes, 3), np.bool_)),
    ],
)
def test_a_result_that_skips_the_work_is_refused(name, kernel):
    study = xlalab.study(name)
    call = study.your_turn.prepare(kernel, study.setup(**{p.name: p.default for p in study.parameters}))
    with pytest.raises(InputError, match="row-major"):
        call.answer()


def test_the_panel_races_all_four_and_shows_your_source():
    @njit
    def mine(vector, columns):
        return vector.repeat(columns).reshape(-1, columns)

    panel = xlalab.study("broadcast").joined_by(mine=mine).panel()
    assert panel.variants.chosen() == ["old", "new", "best", "mine"]
    assert panel.viewer.shown is None
    assert "repeat" in panel.viewer.tabs.select("Why").select("Source").text.value
    assert list(panel.runs.to_compile_ahead([None], ["old", "mine"]).variants) == ["old"]


@pytest.mark.parametrize(
    ("kernels", "cause"),
    [({}, "by name"), ({"mine": len}, "@njit"), ({"best": njit(lambda: 0)}, "another name")],
)
def test_what_cannot_join_is_told_why(kernels, cause):
    with pytest.raises(InputError, match=cause):
        xlalab.study("shapes").joined_by(**kernels)
