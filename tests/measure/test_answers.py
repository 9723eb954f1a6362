from dataclasses import dataclass
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from numba import typed, typeof
from scipy import sparse

from xlalab.measure.checks.answers import EXACT, IncomparableError, Tolerance, difference
from xlalab.measure.copies import clone


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (0.1 + 0.2, 0.3),
        (np.float32(1.000001), 1.0),
        (np.array([1.0, np.nan, np.inf]), [1.0, np.nan, np.inf]),
        (np.array([1.0, 1e-17]), np.array([1.0, 0.0])),
        (np.ones(2, ml_dtypes.bfloat16), np.ones(2)),
        ({"a": (1, "x")}, {"a": [1, "x"]}),
        (10**30, 10**30 + 0),
        (np.array(["a"]), np.array(["a"])),
    ],
)
def test_answers_agree_up_to_rounding(a, b):
    assert difference(a, b, Tolerance()) is None


@pytest.mark.parametrize(
    ("a", "b", "said"),
    [
        (2**60, 2**60 + 1, "1152921504606846976 against 1152921504606846977"),
        (1.0, 1.00001, "1.0 against 1.00001"),
        (np.array([1e6, 1e-3]), np.array([1e6, 2e-3]), "0.001 against 0.002 at [1]"),
        (np.zeros(3), np.zeros((3, 1)), "shape (3,) against (3, 1)"),
        (np.array([1e18, 3.0]), np.array([1e18, 4.0]), "3.0 against 4.0 at [1]"),
        (np.float32([1e9, 3.0]), np.float32([1e9, 4.0]), "3.0 against 4.0 at [1]"),
        (np.zeros(3), 0.0, "shape (3,) against ()"),
        (1.0, np.nan, "1.0 against nan"),
        (1.0, None, "1.0 against None"),
        ((1, {"k": "a"}), (1, {"k": "b"}), "'a' against 'b' at [1]['k']"),
        ([1, 2], [1], "[1, 2] against [1]"),
    ],
)
def test_a_difference_is_located(a, b, said):
    assert difference(a, b, Tolerance()) == said


def test_a_tolerance_can_be_given():
    assert difference(100, 101, Tolerance(0.02)) is None
    assert difference(0.1 + 0.2, 0.3, EXACT)


def test_float32_input_loosens_the_default():
    assert difference(1.0, 1.000001, Tolerance.for_arguments(None, [np.ones(1, np.float32)])) is None


def test_objects_without_equality_are_not_guessed_at():
    with pytest.raises(IncomparableError):
        difference(object(), object(), EXACT)


def test_a_clone_keeps_layout_and_aliasing_and_shares_nothing():
    grid = np.arange(24.0).reshape(4, 6)
    frozen = np.broadcast_to(grid[0], (2, 6))
    originals = (grid, grid, grid.T, grid[::-1, ::2], frozen, typed.List([np.zeros(2)]))
    copies = clone(originals)
    assert copies[0] is copies[1]
    assert list(map(typeof, copies)) == list(map(typeof, originals))
    for original, duplicate in zip(originals[:5], copies, strict=False):
        assert duplicate.strides == original.strides
        assert np.array_equal(original, duplicate)
        assert not np.shares_memory(original, duplicate)
    copies[5][0][0] = 1
    assert originals[5][0][0] == 0


@dataclass
class Points:
    x: np.ndarray


class Slotted:
    __slots__ = ("x",)

    def __init__(self, x):
        self.x = x


def ring(x):
    node = SimpleNamespace(x=x)
    node.next = node
    return node


def chain(x):
    node = SimpleNamespace(x=x)
    for _ in range(2000):
        node = SimpleNamespace(next=node)
    return node


@pytest.mark.parametrize(
    "holding",
    [
        Points,
        Slotted,
        ring,
        chain,
        lambda x: sparse.csr_array(x[None]),
        lambda x: np.array([x, np.nan, None], object),
        lambda x: np.ma.array([*x, x[0] * 1e15 % 7], mask=[0, 0, 1]),
        lambda x: pd.DataFrame({"x": x, "name": ["a", np.nan]}),
        lambda x: np.rec.fromarrays([x, np.array(["NaT", "2020"], "M8[s]")]),
    ],
)
def test_arrays_are_compared_whatever_holds_them(holding):
    x = np.array([1.0, 2.0])
    assert difference(holding(x), holding(x.copy()), EXACT) is None
    assert difference(holding(x), holding(x + 1e-14), Tolerance()) is None
    assert "1.0 against 2.0" in difference(holding(x), holding(x + 1), Tolerance())


def test_values_of_another_structure_differ():
    assert difference((np.ones(2),), (np.ones(2), 1), EXACT)
    assert difference({"a": np.ones(2)}, {"a": np.ones(2), "b": 1}, EXACT)


def test_what_cannot_be_compared_hides_no_later_difference():
    assert difference([object(), 1], [object(), 2], EXACT) == "1 against 2 at [1]"


@pytest.mark.parametrize(
    "holding", [lambda x: (x,), lambda x: {"x": x}, Points, lambda x: np.rec.fromarrays([x])]
)
def test_float32_inside_an_argument_loosens_the_default(holding):
    tolerance = Tolerance.for_arguments(None, [holding(np.ones(1, np.float32))])
    assert difference(1.0, 1.000001, tolerance) is None


SALES = pd.Series([1.0, 2.0], index=[10, 20])
FRAME = pd.DataFrame({"a": [1, 2], "b": [3.0, None]})
MASKED = np.ma.array([1.0, 2.0], mask=[True, False])


@pytest.mark.parametrize(
    ("a", "b", "said"),
    [
        (SALES, SALES.reset_index(drop=True), "10 against 0 at .index[0]"),
        (FRAME, FRAME.set_axis(["b", "a"], axis=1), "'a' against 'b' at .columns[0]"),
        (FRAME, FRAME.fillna(0), "True against False at ['b'].isna()[1]"),
        (MASKED, MASKED.data, "True against False at .mask[0]"),
        (SALES, SALES.to_numpy(), None),
        (SALES, SALES + 1e-14, None),
        (FRAME, FRAME.convert_dtypes(), None),
        (MASKED, np.ma.array([99.0, 2.0], mask=[True, False]), None),
        (np.ma.array([1.0, 2.0]), np.array([1.0, 2.0]), None),
    ],
)
def test_labels_and_masks_are_part_of_an_answer(a, b, said):
    assert difference(a, b, Tolerance()) == said


def test_torch_tensors_are_compared_at_their_own_precision_and_copied_with_their_gradient():
    torch = pytest.importorskip("torch")
    x = torch.ones(3, requires_grad=True)
    assert difference(x * 2, x + x, Tolerance()) is None
    assert difference(x * 2, x * 3, Tolerance()) == "2.0 against 3.0 at [0]"
    assert difference(x.bfloat16() / 3, x / 3, Tolerance()) is None
    assert clone(x * 2).requires_grad
