import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from jaxlib import xla_client

from tests.xla.shapes import reference
from xlalab.errors import InputError
from xlalab.xla import shapes
from xlalab.xla.shapes import Shape, flat, records

SHAPE = shapes.parse("(f32[2], (s32[], ()), token[])")


@given(reference.trees)
def test_walks_look_ups_and_counts(shape):
    for order in ("pre", "post", "leaves"):
        assert list(shapes.subshapes(shape, order)) == reference.walk(shape, order)
    for index, subshape in reference.walk(shape):
        assert shapes.subshape(shape, index) is subshape
        assert shapes.index_is_valid(shape, index)
        assert not shapes.index_is_valid(shape, (*index, len(subshape.children)))
    assert shapes.subshape_count(shape) == len(reference.walk(shape))
    assert shapes.leaf_count(shape) == len(reference.walk(shape, "leaves"))


@pytest.mark.parametrize("text", ["()", "f32[]", "((), (token[], f32[2]))"])
def test_leaves_are_what_xla_counts(text):
    assert shapes.leaf_count(shapes.parse(text)) == xla_client.Shape(text).leaf_count()


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ((0, 0), "not a tuple"),
        ((3,), "no element 3"),
        ((-1,), "no element -1"),
        (1, "sequence"),
        ("1", "whole"),
    ],
)
def test_bad_indices(index, message):
    with pytest.raises(InputError, match=message):
        shapes.subshape(SHAPE, index)


def test_an_index_may_be_an_array():
    assert shapes.subshape(SHAPE, np.array([1, 0])) == Shape("s32")


def test_shared_tuples_are_counted_without_a_walk_and_too_many_are_not_laid_out():
    huge = shapes.nested(30, 10)
    assert shapes.leaf_count(huge) == 10**30
    with pytest.raises(InputError, match="can be laid out"):
        shapes.subshape_count(huge, "old")


def test_nesting_past_the_limit_is_refused_even_through_a_shared_tuple():
    inner = shapes.nested(shapes.MAX_NESTING - 1, 1)
    assert shapes.subshape_count(shapes.tuple_of([inner])) == shapes.MAX_NESTING + 1
    with pytest.raises(InputError, match="nest more than"):
        shapes.subshape_count(shapes.tuple_of([inner, shapes.tuple_of([inner])]))


def test_text_in_place_of_a_shape_is_refused():
    with pytest.raises(InputError, match=r"shapes\.parse"):
        shapes.subshape_count("f32[2]")


@pytest.mark.parametrize("text", ["f32[2]", "(f32[2], ())"])
def test_layouts_are_kept_with_their_shape_and_no_longer(text):
    shape = pickle.loads(pickle.dumps(shapes.parse(text)))
    kept = [weakref.ref(module.lay_out(shape)) for module in (records, flat)]
    assert [layout() for layout in kept] == [records.lay_out(shape), flat.lay_out(shape)]
    del shape
    gc.collect()
    assert [layout() for layout in kept] == [None, None]


def test_edits_in_pre_order_steer_the_walk():
    seen = []

    def expand(subshape, index):
        seen.append(index)
        return {(0,): shapes.parse("(u8[], u8[])"), (1,): Shape("pred")}.get(index)

    assert str(shapes.rewrite(SHAPE, expand)) == "((u8[], u8[]), pred[], token[])"
    assert seen == [(), (0,), (0, 0), (0, 1), (1,), (2,)]


def test_edits_in_post_order_see_edited_children():
    def drop_empty(subshape, index):
        if subshape.is_tuple:
            return shapes.tuple_of(child for child in subshape.children if child != Shape("tuple"))

    assert str(shapes.rewrite(shapes.parse("(((), ()), s32[])"), drop_empty, "post")) == "(s32[])"


def test_edits_of_leaves_are_not_entered():
    wrapped = shapes.rewrite(SHAPE, lambda leaf, index: shapes.tuple_of([leaf]), "leaves")
    assert str(wrapped) == "((f32[2]), ((s32[]), ()), (token[]))"
    with pytest.raises(InputError, match="nest more than"):
        shapes.rewrite(SHAPE, lambda subshape, index: shapes.tuple_of([subshape]))


def test_a_shape_made_from_lists_is_the_parsed_one():
    made = Shape("tuple", children=[Shape("f32", np.array([2, 3]), [0, 1])])
    assert {made} == {shapes.parse("(f32[2,3]{0,1})")}
    assert shapes.subshape_count(made, "old") == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Shape("f32", 3), "dimensions must be a sequence of whole numbers"),
        (lambda: Shape("f32", (-2,)), "cannot have the dimensions"),
        (lambda: Shape("token", (2,)), "cannot have the dimensions"),
        (lambda: Shape("f32", children=(SHAPE,)), "only a tuple has children"),
        (lambda: shapes.tuple_of(SHAPE), "not from one Shape"),
        (lambda: shapes.nested(1.5, 2), "whole numbers"),
    ],
)
def test_what_is_no_shape_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
