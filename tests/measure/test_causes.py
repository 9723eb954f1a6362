import numpy as np
import pandas as pd
import pytest

from xlalab.measure.checks.answers import Tolerance, difference
from xlalab.measure.checks.causes import UNKNOWN, cause_of

V = np.array([[0.6, 0.8], [0.8, -0.6]])
FRAME = pd.DataFrame({"g": ["b", "a"], "v": [0.1 + 0.2, 2.0]})
SERIES = pd.Series([1.0, 2.0], index=["p", "q"])


def assert_explained(name, a, b, wrong, arguments=()):
    assert difference(a, b, Tolerance())
    cause = cause_of(a, b, Tolerance(), arguments)
    assert cause.name == name
    check = eval(cause.check, {"np": np})
    if callable(check):
        assert check(a, b)
        assert not check(a, wrong)
    else:
        assert difference(a, b, Tolerance(check)) is None
        assert difference(a, wrong, Tolerance(check))


@pytest.mark.parametrize(
    ("name", "a", "b", "wrong"),
    [
        ("order", np.array([1, 2, 3]), np.array([3, 1, 2]), np.array([3, 1, 1])),
        ("order", ["x", "y"], ["y", "x"], ["y", "z"]),
        ("order", [(1, None), ("k", 2)], [("k", 2), (1, None)], [("k", 2), (2, None)]),
        ("order", {1, 2}, [2, 1], [2, 3]),
        ("order", np.array([[1, 4], [3, 2]]), np.array([[3, 2], [1, 4]]), np.array([[3, 4], [1, 2]])),
        ("order", {"n": 2, "ids": [1, 2]}, {"n": 2, "ids": [2, 1]}, {"n": 3, "ids": [2, 1]}),
        ("order", SERIES, SERIES[::-1], SERIES.set_axis(["p", "r"])),
        ("order", FRAME, FRAME[["v", "g"]], FRAME.assign(v=0.0)),
        ("order", FRAME, pd.DataFrame({"g": ["a", "b"], "v": [2.0, 0.3]}), FRAME.assign(g=["a", "b"])),
        ("order", {k: [1, 2] for k in range(9)}, {k: [2, 1] for k in range(9)}, {k: [2] for k in range(9)}),
        ("order", FRAME.groupby("g").v.sum(), FRAME, FRAME.assign(v=0.0)),
        ("labels", FRAME, FRAME.set_axis([5, 6]), FRAME.assign(v=0.0)),
        ("signs", (np.ones(2), V), (np.ones(2), V * [1, -1]), (-np.ones(2), V)),
        ("shape", np.arange(3), np.arange(3)[:, None], np.arange(1, 4)),
        ("labels", SERIES, SERIES.reset_index(drop=True), SERIES + 1),
        (
            "labels",
            FRAME,
            FRAME.rename(columns={"g": "group"}),
            FRAME.rename(columns={"g": "group"}).assign(v=0),
        ),
        ("rounding", 1.0, 1.000003, 1.01),
        ("near_zero", np.array([1e-16, 0]), np.array([-3e-16, 1e-17]), np.array([1e-3, 0])),
    ],
)
def test_the_offered_check_accepts_the_difference_and_not_a_mistake(name, a, b, wrong):
    assert_explained(name, a, b, wrong)


def test_rows_in_another_order_are_recognised_in_any_library():
    pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    for make in pl.DataFrame, pa.table:
        turned, wrong = (make({"g": ["a", "b"], "v": v}) for v in ([2.0, 0.3], [0.3, 2.0]))
        assert_explained("order", FRAME, turned, wrong)
        assert_explained("order", make(FRAME.to_dict("list")), turned, wrong)


def test_wrong_ids_beside_floats_are_no_matter_of_labels():
    frame = pytest.importorskip("polars").DataFrame({"id": [10**13], "v": [0.5]})
    assert cause_of(frame, frame.with_columns(id=frame["id"] + 1), Tolerance()) == UNKNOWN


def test_positions_of_equal_values_are_ties():
    x = np.array([5, 1, 5, 1])
    assert_explained("ties", np.array([1, 3, 0, 2]), np.array([3, 1, 2, 0]), np.array([1, 1, 0, 2]), (x,))
    assert cause_of(0, 2, Tolerance(), (x,)) == ("ties", "False")
    assert cause_of([1, 3], [3, 1], Tolerance(), (x,)) == ("ties", "False")
    assert cause_of(0, 1, Tolerance(), (x,)) == UNKNOWN


@pytest.mark.parametrize(
    ("a", "b"),
    [
        *[(100, 102), (1000, 1001), (1.0, 2.0), ("a", "b"), (FRAME, 1), (V, None)],
        *[(2.0, -2.0), (V, np.abs(V)), (V[1], np.abs(V[1])), (np.arange(3), -np.arange(3))],
        (dict.fromkeys(range(9), 1), dict.fromkeys(range(9), 2)),
        (np.arange(9).reshape(3, 3), np.arange(9).reshape(3, 3).T),
        ((10**12, 0.1 + 0.2), (10**12 + 1000, 0.3)),
    ],
)
def test_a_plain_mistake_gets_no_excuse(a, b):
    assert cause_of(a, b, Tolerance()) == UNKNOWN
