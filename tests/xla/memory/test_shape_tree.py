import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.xla.shapes import reference
from xlalab.errors import InputError
from xlalab.xla import shapes
from xlalab.xla.memory import ShapeTree

SHAPE = shapes.parse("(f32[2,3]{1,0}, (s32[], ()))")


def labelled(shape):
    """A tree in which every value is its own index."""
    tree = ShapeTree(shape)
    for index, _ in reference.walk(shape, "post"):
        tree[index] = index
    return tree


@given(reference.trees)
def test_look_ups_and_iteration(shape):
    tree = labelled(shape)
    every, leaves = ([index for index, _ in reference.walk(shape, order)] for order in ("pre", "leaves"))
    assert (list(tree), list(reversed(tree)), len(tree)) == (every, every[::-1], len(every))
    for order, indices in {"pre": every, "post": every[::-1], "leaves": leaves}.items():
        assert tree.items(order) == [(index, index) for index in indices]
    assert [index for index in every if tree.is_leaf(index)] == leaves
    assert tree.leaf_count == len(leaves)
    assert tree.map(len).items() == [(index, len(index)) for index in every]


@given(reference.trees, st.data())
def test_subtrees_are_rebased_and_copied_back(shape, data):
    root, subshape = data.draw(st.sampled_from(reference.walk(shape)))
    subtree = labelled(shape).subtree(root)
    assert subtree.shape == subshape
    assert subtree.items() == [(index, root + index) for index, _ in reference.walk(subshape)]
    target = ShapeTree(shape, "untouched")
    target.copy_subtree_from(subtree, target=root)
    assert target.items() == [(i, i if i[: len(root)] == root else "untouched") for i in target]


def test_the_default_is_the_empty_tuple_which_is_no_leaf():
    tree = ShapeTree()
    assert (tree.items(), tree.leaf_count, tree.is_leaf(())) == ([((), None)], 0, False)


def test_ways_to_index():
    tree = labelled(SHAPE)
    assert (tree[1], tree[np.int64(1)], tree[1, 0], tree[np.array([1, 0])]) == ((1,), (1,), (1, 0), (1, 0))
    assert (1, 1) in tree and (0, 0) not in tree and -1 not in tree
    assert (tree.get((1, 0)), tree.get((2,), "none")) == ((1, 0), "none")
    for use in (tree.__getitem__, tree.subtree, tree.is_leaf):
        with pytest.raises(InputError, match="no subshape at"):
            use((1, 2))


def test_for_each_stops_on_false():
    seen = []
    assert not labelled(SHAPE).for_each(lambda index, value: seen.append(value) or index != (1, 0), "post")
    assert seen == [(1, 1), (1, 0)]
    assert labelled(SHAPE).for_each(lambda index, value: None)


def test_equality_ignores_the_leaves_shapes_and_copies_are_independent():
    tree = ShapeTree(SHAPE, 0)
    assert tree == ShapeTree(shapes.parse("(u8[], (u8[], u8[]))"), 0) != ShapeTree(shapes.nested(1, 4), 0)
    duplicate = copy.copy(tree)
    duplicate[0] = 1
    assert duplicate != tree and tree[0] == 0


def test_only_layouts_may_differ():
    tree, transposed = labelled(SHAPE), shapes.parse("(f32[2,3]{0,1}, (s32[], ()))")
    tree.replace_shape(transposed)
    assert tree.shape == transposed and tree == labelled(SHAPE)
    for text in ("(f32[3,2], (s32[], ()))", "(f32[2,3], (s32[]))", "(f32[2,3], (u32[], ()))", "f32[]"):
        with pytest.raises(InputError, match="the shapes differ at"):
            tree.copy_subtree_from(ShapeTree(shapes.parse(text)))
        with pytest.raises(InputError, match="the shapes differ at"):
            tree.replace_shape(shapes.parse(text))
    assert tree == labelled(SHAPE)
