import array
import copy
import re
import tracemalloc
import warnings
from dataclasses import dataclass
from decimal import Decimal
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from numba import typed, typeof
from scipy import sparse

from xlalab.measure.checks.answers import EXACT, IncomparableError, Tolerance, difference, identical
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


@pytest.mark.parametrize(
    ("a", "b"), [(re.match("a", "aa"), re.compile("a").search("aa")), (KeyError("a"), KeyError("b"))]
)
def test_state_that_no_attribute_shows_is_not_taken_to_agree(a, b):
    with pytest.raises(IncomparableError, match=type(a).__name__):
        difference(a, b, EXACT)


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


def table(library, **changes):
    """The same table in any library: times, large ids, text with a gap, and floats."""
    columns = {
        "when": np.array(["2029-03-01T10:00", "2029-03-01T11:00"], "M8[us]"),
        "key": [7 * 10**12, 7 * 10**12 + 1],
        "text": ["x", None],
        "count": [2**40, None],
        "size": [0.1 + 0.2, 4.0],
    }
    module = pytest.importorskip(library)
    return (module.table if library == "pyarrow" else module.DataFrame)(columns | changes)


@pytest.mark.parametrize("first", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("second", ["pandas", "polars", "pyarrow"])
def test_frames_of_any_two_libraries_are_compared_by_name_type_and_value(first, second):
    def said(**changes):
        return difference(table(first), table(second, **changes), Tolerance())

    when = np.array(["2029-03-01T10:00", "2029-03-01T11:00"], "M8[ns]")
    assert said(size=[0.3, 4.0], when=when) is None
    assert said(key=[7 * 10**12, 7 * 10**12 + 2]) == "7000000000001 against 7000000000002 at ['key'][1]"
    assert said(when=when + np.timedelta64(1, "us")).endswith("at ['when'][0]")
    assert said(when=when.astype("M8[us]").astype(int)) == "'times' against 'integers' at ['when'].dtype"
    assert said(key=[7e12, 7e12 + 1]) == "'integers' against 'floats' at ['key'].dtype"
    if {first, second} != {"pandas"}:  # It holds these as floats.
        assert said(count=[2**40 + 1, None]) == f"{2**40} against {2**40 + 1} at ['count'][0]"
    assert said(text=["x", ""]) == "True against False at ['text'].isna()[1]"
    assert said(text=["y", None]) == "'x' against 'y' at ['text'][0]"
    assert "at .columns" in said(more=[1, 2])
    assert identical(table(first), copy.deepcopy(table(first)))


def test_what_only_some_libraries_hold():
    pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    grouped = pd.DataFrame({"g": ["a", "b"], "v": [1, 2]}).groupby("g").sum()
    zoned = pl.Series([0]).cast(pl.Datetime("us", "Asia/Tokyo"))
    agreeing = [
        (grouped, pl.DataFrame({"g": pl.Series(["a", "b"], dtype=pl.Categorical), "v": [1, 2]})),
        (pl.Series([[0.1 + 0.2], []]), pa.array([[0.3], []])),
        (pl.Series([1.0, np.nan]), pd.Series([1.0, None])),
        (pl.Series([1, 2]), np.array([1, 2])),
        (pl.Series([1, 2]), [1, 2]),
        (pl.DataFrame({"v": [1, 2]}), np.array([[1], [2]])),
        (pl.DataFrame({"v": [1, 2]}), pa.record_batch({"v": [1, 2]})),
        (zoned, zoned.to_pandas()),
        (pa.scalar(3), 3),
    ]
    assert [difference(a, b, Tolerance()) for a, b in agreeing] == [None] * len(agreeing)
    differing = [
        (pl.Series([1.0, np.nan]), pl.Series([1.0, None])),
        (pl.Series("low", [1]), pl.Series("high", [1])),
        (pl.Series([{"k": 2**60}]), pl.Series([{"k": 2**60 + 1}])),
        (pl.Series([Decimal("1.10")]), pl.Series([Decimal("1.11")])),
        (zoned, zoned.dt.convert_time_zone("UTC")),
        (pl.DataFrame({"v": [1, 2]}), pl.DataFrame({"v": [1]})),
        (pl.DataFrame({"v": [1, 2]}), {"v": [1, 2]}),
        (pl.Series([1, 2]), 1),
    ]
    assert all(difference(a, b, Tolerance()) for a, b in differing)
    assert Tolerance.for_arguments(None, [pl.DataFrame({"v": np.ones(1, np.float32)})]).epsilon > 1e-8


def test_xarray_is_compared_with_its_dimensions_and_coordinates():
    xr = pytest.importorskip("xarray")
    a = xr.DataArray(np.eye(2), dims=("row", "column"), coords={"row": [10, 20]}, name="v")
    assert difference(a, a + 1e-17, Tolerance()) is None
    assert difference(a, a.values, Tolerance()) is None
    assert difference(a, a.assign_coords(row=[10, 30]), Tolerance()) == "20 against 30 at .coords['row'][1]"
    assert difference(a, a.T, Tolerance()) == "'row' against 'column' at .dims[0]"
    assert difference(a, a.rename("w"), Tolerance()) == "'v' against 'w' at .name"
    assert difference(a, a.drop_vars("row"), Tolerance()) == "the keys ['row'] against [] at .coords"
    assert difference(a.to_dataset(), (2 * a).to_dataset(), Tolerance()) == "1.0 against 2.0 at ['v'][0, 0]"


def test_times_are_compared_as_times():
    day = np.array(["2029-03-01"], "M8[ns]")
    assert difference(day, day.astype("M8[D]"), Tolerance()) is None
    assert difference(day, day.astype(int), Tolerance())
    assert difference(np.array([5], "m8[s]"), np.array([5]), Tolerance())


class OnlyItself:
    def __eq__(self, other):
        return self is other

    __hash__ = object.__hash__


class Entry:
    def __init__(self, *fields):
        self.fields = fields

    def __eq__(self, other):
        return self.fields == other.fields


def test_a_copy_is_identical_though_it_holds_what_is_equal_only_to_itself():
    entry = Entry(1, OnlyItself(), {object(): 2})
    assert identical(entry, copy.deepcopy(entry))
    assert not identical(entry, Entry(2, *entry.fields[1:]))
    assert not identical(Decimal(1), Decimal(2))
    assert not identical({1}, {2})


@pytest.mark.parametrize(
    "holding",
    [
        lambda n: {OnlyItself(), n},
        lambda n: Entry(frozenset({object(), object(), n})),
        lambda n: {(1, object()): n, "plain": 0},
        lambda n: [slice(OnlyItself(), 1), n],
        lambda n: {Slotted(n)},
    ],
)
def test_a_sentinel_is_no_change_wherever_it_is_and_hides_none(holding):
    value = holding(1)
    assert identical(value, copy.deepcopy(value))
    assert not identical(value, holding(2))


@pytest.mark.parametrize(
    "holding",
    [
        np.asarray,
        pd.Series,
        lambda x: pd.Series(x, dtype="Float64"),
        lambda x: array.array("d", x.tobytes()),
        lambda x: sparse.csr_array((x, np.arange(len(x)), [0, len(x)])),
    ],
)
def test_a_large_input_is_seen_to_be_unchanged_without_a_copy(holding):
    x = np.random.default_rng(0).random(2_000_000)
    x[0] = np.nan
    a, b = holding(x), holding(x.copy())
    tracemalloc.start()
    with np.errstate(all="raise"):
        assert identical(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8
    assert not identical(a, holding(np.append(x[:-1], np.nextafter(x[-1], 2))))


class NeverDense:
    def __init__(self, *stored):
        self.stored = np.array(stored)

    def __array__(self, *args, **kwargs):
        raise RuntimeError("too large")


def test_our_failure_to_compare_is_no_difference():
    assert difference(NeverDense(1, 2), NeverDense(1, 2), EXACT) is None
    assert difference(NeverDense(1, 2), NeverDense(1, 3), EXACT) == "2 against 3 at .stored[1]"
    with pytest.raises(IncomparableError, match=r"NeverDense .RuntimeError: too large"):
        difference([NeverDense(1)], [np.ones(1)], EXACT)
    assert difference([NeverDense(1), 1], [np.ones(1), 2], EXACT) == "1 against 2 at [1]"


def test_comparing_ignores_the_users_strictness():
    a = np.array([1e308, -1e308, 5e-324, np.inf, np.nan])
    with np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        assert difference(a, a * np.array([1, -1, 1, 1, 1]), Tolerance()) == "-1e+308 against 1e+308 at [1]"
        assert difference(a.astype(complex), a.copy(), Tolerance()) is None


@pytest.mark.parametrize("holding", [np.asarray, np.asfortranarray, pd.DataFrame, np.ma.masked_invalid])
def test_large_answers_are_compared_in_little_memory(holding):
    x = np.random.default_rng(0).random((500_000, 8))
    y = x * (1 + 1e-15)
    x[0, 0] = y[0, 0] = np.nan
    y[-2, -1] = 2
    a, b = holding(x), holding(y)
    tracemalloc.start()
    said = difference(a, b, Tolerance())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "against 2.0 at" in said
    assert "499998" in said
    assert peak < x.nbytes / 2
