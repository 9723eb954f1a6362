import functools
import re

import numba
import numpy as np
import pytest
from numba import types

import xlalab
from xlalab import native
from xlalab.explanation import explain_case
from xlalab.explanation.machine_code import count_operations
from xlalab.measure.own import own_experiment


@functools.cache
def explained():
    prototype = native.Prototype(types.int64, types.int64)

    @native.out_of_line(prototype)
    def triple(k):
        return 3 * k

    @numba.njit
    def minus(x, j, k):
        return j - k

    @numba.njit
    def renamed(y, a, b):
        difference = a - b
        return difference

    @numba.njit
    def swapped(x, j, k):
        return k - j

    @numba.njit
    def direct(x, j, k):
        return triple(k)

    @numba.njit
    def indirect(x, j, k):
        return native.call_indirect(prototype, native.opaque(native.address_of(triple)), k)

    @numba.njit
    def vector(x, j, k):
        y = np.empty_like(x)
        for i in range(len(x)):
            y[i] = x[i] + k
        return y

    @numba.njit
    def mistyped(x, j, k):
        return x.missing

    def python(x, j, k):
        return j - k

    kernels = (minus, renamed, swapped, direct, indirect, vector, mistyped, python)
    found = xlalab.explain({kernel.__name__: kernel for kernel in kernels}, np.arange(64), 5, 3)
    return found, kernels


@pytest.fixture
def code():
    return explained()[0].code


def test_the_summary_leaves_out_the_clock(code):
    calls = code.table()[["direct calls", "indirect calls"]]
    assert [tuple(calls.loc[name]) for name in ("minus", "direct", "indirect")] == [(0, 0), (1, 0), (0, 1)]


def test_the_summary_sees_vectors_references_and_size(code):
    small, large = code.table().loc["minus"], code.table().loc["vector"]
    assert small["widest vector (bits)"] == 0
    assert large["widest vector (bits)"] >= 128
    assert small["reference counting calls"] == 0 < large["reference counting calls"]
    for figure in ("loads", "stores", "instructions", "code size (bytes)"):
        assert 0 < small[figure] < large[figure]
    assert 1 < large["code size (bytes)"] / large["instructions"] < 15
    assert large["compile time (s)"] > 0


def test_names_are_no_difference(code):
    assert (code.ir["minus"], code.assembly["minus"]) == (code.ir["renamed"], code.assembly["renamed"])
    assert "renamed and minus compile to the same code." in str(code)


def test_swapped_operands_are_a_difference(code):
    listing = str(code).split("LLVM IR, swapped against minus")[1].split("Assembly")[0]
    assert re.search(r"^\+ .* = sub i64", listing, re.M)


def test_wrappers_and_mangled_names_are_gone(code):
    assert not re.search(r"_ZN|cpython|cfunc|PyErr|![a-z]|\.cfi", code.ir["vector"] + code.assembly["vector"])
    assert "call i64 @triple(" in code.ir["direct"]
    assert "\ntriple:\n  " in code.assembly["direct"]


def test_variants_without_code_are_named(code):
    mistyped, python = code.notes
    assert "mistyped" in mistyped and "Unknown attribute 'missing'" in mistyped
    assert "python" in python and "not a numba kernel" in python


def test_nothing_is_compiled_in_this_process(code):
    assert not any(getattr(kernel, "signatures", None) for kernel in explained()[1])


def test_source_follows_compiled_callees():
    functions = explained()[0].source.functions
    assert [re.search(r"def (\w+)", text)[1] for text in functions["direct"]] == ["direct", "triple"]


def test_source_that_is_missing_or_the_same_is_said_to_be():
    def f(x):
        return x

    text = str(xlalab.explain({"f": f, "bound": functools.partial(f), "built in": abs}, 1).source)
    assert "The source is the same" in text
    assert "no Python source to show for built in" in text


def test_a_watch_can_give_up():
    def give_up():
        raise TimeoutError

    experiment = own_experiment({"a": abs, "b": abs})
    found = explain_case(experiment, experiment.cases[0].name, watch=give_up)
    with pytest.raises(TimeoutError):
        _ = found.work


def test_operations_in_ir():
    ir = """
  %v1 = load <8 x float>, ptr %v0
  %v2 = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr %v0)
  store i64 0, ptr %v0
  call void @llvm.memcpy.p0.p0.i64(ptr %v0, ptr %v0, i64 8, i1 false)
  call void asm sideeffect "", "r,~{memory}"(ptr %v0)
  call void @NRT_decref(ptr %v0)
  %v3 = call i32 (ptr, ...) @printf(ptr @data.1)
  %v4 = call { i64, i64 } %v9(ptr @f)
  %v5 = call double inttoptr (i64 1234 to ptr)(double 1.0)
"""
    assert list(count_operations(ir).values()) == [2, 1, 2, 1, 1, 256, 1]
