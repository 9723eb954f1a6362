import ctypes
import functools
import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit

from tests.matrix import sampled
from tests.xla.shapes import reference
from xlalab.errors import InputError, XlalabError
from xlalab.xla import shapes
from xlalab.xla.shapes import ablations, kernels, records, small_vector

VARIANTS = ["old", "new", "best"]
FACTS = 8
WIDTH = FACTS + shapes.MAX_NESTING


@njit
def record(subshape, index, rows, used, stop_after):
    row = rows[used[0]]
    row[0], row[1], row[2] = subshape.type_code, subshape.is_tuple, subshape.is_array
    row[3], row[4], row[5], row[6] = subshape.child_count, subshape.rank, subshape.element_count, len(index)
    for i in range(subshape.rank):
        row[7] += (i + 1) * subshape.dimensions[i]
    for i in range(len(index)):
        row[FACTS + i] = index[i]
    used[0] += 1
    if stop_after < 0:
        raise KeyError("from the visitor")
    return used[0] != stop_after


def expected_row(index, shape):
    bounded = shape.is_array and shapes.UNBOUNDED not in shape.dimensions
    return [
        *(
            shapes.type_code(shape.element_type),
            shape.is_tuple,
            shape.is_array,
            len(shape.children),
            shape.rank,
        ),
        math.prod(shape.dimensions) if bounded else 0,
        len(index),
        sum(i * size for i, size in enumerate(shape.dimensions, 1)),
        *index,
        *[0] * (shapes.MAX_NESTING - len(index)),
    ]


def recorded(shape, stop_after, **options):
    rows, used = np.zeros((shapes.subshape_count(shape), WIDTH), np.int64), np.zeros(1, np.int64)
    finished = shapes.for_each_subshape(shape, record, rows, used, stop_after, **options)
    return rows[: used[0]].tolist(), finished


# The flat walks differ by order; the recursive ones only in which visitor they are given.
WALKS = [("best", "pre"), ("best", "post"), ("best", "leaves"), ("old", "post"), ("new", "post")]
WALKS += sampled(itertools.product(["old", "new"], ["pre", "leaves"]), 1)


@pytest.mark.parametrize(("variant", "order"), WALKS)
@given(shape=reference.trees, stop_after=st.integers(1, 40) | st.just(10**6))
@example(shape=shapes.nested(shapes.MAX_NESTING, 1), stop_after=10**6)
@example(shape=shapes.parse("()"), stop_after=10**6)
def test_a_numba_visitor_sees_what_the_reference_does(variant, order, shape, stop_after):
    expected = [expected_row(*item) for item in reference.walk(shape, order)]
    seen = recorded(shape, stop_after, order=order, variant=variant)
    assert seen == (expected[:stop_after], stop_after > len(expected))


@given(reference.trees, st.sampled_from(["pre", "post", "leaves"]), st.integers(1, 30))
def test_a_python_visitor_sees_what_the_reference_does(shape, order, stop_after):
    def visit(subshape, index, seen):
        seen.append((index, subshape))
        if len(seen) == stop_after:
            return False

    seen, expected = [], reference.walk(shape, order)
    assert shapes.for_each_subshape(shape, visit, seen, order=order) == (stop_after > len(expected))
    assert seen == expected[:stop_after]


def test_a_numba_visitor_needs_no_state_and_no_result():
    assert shapes.for_each_subshape(shapes.nested(2, 2), njit(lambda subshape, index: None))


def test_an_exception_in_a_numba_visitor_is_not_lost():
    with pytest.raises(KeyError, match="from the visitor"):
        recorded(shapes.nested(3, 2), -1)
    for variant in ("old", "new"):
        with pytest.raises(XlalabError, match="the visitor raised"):
            recorded(shapes.nested(3, 2), -1, variant=variant, order="post")


@njit
def scribble(subshape, index):
    index[0] = 1


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((scribble,), {}, r"cannot compile the visitor as scribble\(subshape, index"),
        ((record,), {}, "cannot compile the visitor as record"),
        ((record, object()), {}, r"values that numba knows, not \(object\)"),
        ((3,), {}, "must be a Python or numba function"),
        ((print,), {"order": "in"}, "choose from pre, post, leaves"),
        ((print,), {"variant": "newer"}, "choose from old, new, best"),
    ],
)
def test_bad_visitors_and_options(arguments, options, message):
    with pytest.raises(InputError, match=message):
        shapes.for_each_subshape(shapes.nested(1, 1), *arguments, **options)


@pytest.mark.parametrize("variant", [*VARIANTS, *kernels.ABLATIONS])
@given(shape=reference.trees)
def test_the_timed_kernels_count_and_add_as_the_reference_does(variant, shape):
    root, nodes = kernels.lay_out(shape, variant).root, reference.walk(shape)
    assert kernels.total(variant, kernels.count)(root) == len(nodes)
    assert kernels.total(variant, kernels.checksum)(root) == sum(
        shapes.type_code(node.element_type) * len(index) + sum(index[-1:]) for index, node in nodes
    )


def test_counts_by_variant():
    assert {shapes.subshape_count(shapes.nested(4, 8), variant) for variant in VARIANTS} == {4681}


def test_sizes_are_those_of_xla():
    assert (ctypes.sizeof(records.Record), ctypes.sizeof(small_vector.Index)) == (320, 24)


def function_body(variant, name):
    kernel = kernels.total(variant, kernels.count)
    kernel(kernels.lay_out(shapes.nested(1, 1), variant).root)
    module = kernel.inspect_llvm(kernel.signatures[0])
    return re.search(rf"^define [^\n]*@{name}[^\n]*\n(.*?)^}}", module, re.MULTILINE | re.DOTALL)[1]


def callees(variant):
    return set(re.findall(r"call [^\n]*@([a-z_]+)\.\d+\(", function_body(variant, r"walk\.\d+")))


def test_only_the_old_walk_calls_accessors():
    assert callees("old") == {"walk", "_grow_index", "tuple_element_count", "tuple_shape"}
    assert callees("new") == callees("old-inlined") == callees("A-hoist-access") == {"walk", "_grow_index"}


@pytest.mark.parametrize(("variant", "tested"), [("old", True), ("new", True), ("C-no-status", False)])
def test_the_status_of_the_recursion_is_really_tested(variant, tested):
    body = function_body(variant, r"walk\.\d+")
    result = re.search(r"(%[\w.]+) = (?:tail )?call i64 @walk\.", body)
    assert bool(result and f"icmp eq i64 {result[1]}, 0" in body) == tested


@pytest.mark.parametrize(("variant", "changed"), [("old", False), ("new", True)])
def test_the_ablations_walk_compiles_to_old_and_to_new_at_its_ends(variant, changed, monkeypatch):
    def operations(name):
        return sorted(
            re.findall(r"^  (?:%\S+ = )?(?:tail )?(\w+)", function_body(name, r"walk\.\d+"), re.MULTILINE)
        )

    walk = functools.partial(ablations.partly_changed_walk, hoist_access=changed, hoist_push=changed)
    monkeypatch.setitem(kernels._RECURSIVE, f"like-{variant}", walk)
    assert operations(f"like-{variant}") == operations(variant)
    assert operations("old") != operations("new")


def test_the_flat_count_is_still_a_loop_that_builds_each_index():
    body = function_body("best", r"_ZN6xlalab\w*walk_and_add")
    loop = next(block for block in body.split("\n\n") if " phi " in block and "asm sideeffect" in block)
    assert loop.count("store i64") >= 2  # the index's last entry and its length
