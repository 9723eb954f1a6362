import dataclasses
import functools
import itertools
import re

import pytest
from numba import njit, stencil, types, vectorize
from numba.experimental import jitclass
from numba.extending import register_jitable

import xlalab
from xlalab import native, studies
from xlalab.explanation import source_diff
from xlalab.explanation.callees import with_callees
from xlalab.explanation.source import source_of
from xlalab.measure.experiment import Call


def changed_lines(source):
    lines = str(source).split("Shared by both")[0].splitlines()
    return [line for line in lines if line.startswith(("- ", "+ "))]


@pytest.mark.parametrize("name", studies.names())
def test_any_two_variants_differ_in_their_source(name):
    study = xlalab.study(name)
    assert not study.sources
    found = study.explain(variants=[*study.variants, *study.ablations]).source.functions
    for pair in itertools.combinations(found, 2):
        left, right = (set(found[variant]) for variant in pair)
        assert left and left != right, pair


@pytest.mark.parametrize(
    ("name", "line", "most"),
    [
        ("evaluator", "+     return converter(self, read(self.operands, index))", 6),
        ("ffi", "+ def point_at_record(record: Any) -> Any:", 8),
        ("memory", "+     construct_borrowed(cell.storage)", 20),
        ("reachability", "+ def build_new(graph: Any) -> Any:", 20),
    ],
)
def test_old_and_new_are_a_small_diff(name, line, most):
    lines = changed_lines(source_diff(xlalab.study(name)))
    assert line in lines
    assert len(lines) <= most


def test_the_source_is_that_of_the_case():
    def old(op):
        return "".join(xlalab.study("evaluator").explain(op=op, n=32768).source.functions["old"])

    assert "rebuild_and_call_erased" in old("add")
    assert "rebuild_and_call_erased" not in old("exp")


def test_an_ablation_shows_only_the_branches_that_it_compiles():
    found = source_diff(xlalab.study("shapes"), "A-hoist-access", "B-hoist-push").functions
    access, push = map("".join, found.values())
    assert "while i < count:" in access
    assert "increment_last" not in access
    assert "while i < tuple_element_count(shape):" in push
    assert "hoist_" not in access + push


@native.inline
def halve(x):
    return x / 2


@native.inline
def double(x):
    return 2 * x


def applying(step):
    @native.kernel
    def apply(x):
        return step(x)  # stays

    return apply


def study_of(**variants):
    return dataclasses.replace(xlalab.study("shapes"), variants=variants, ablations={})


def test_the_source_follows_a_change_of_kernel():
    for step in (halve, double):
        study = study_of(old=lambda _: Call(halve, (1,)), new=lambda _, step=step: Call(applying(step), (1,)))
        kernel, callee = source_diff(study).functions["new"]
        assert kernel.endswith(f"return {step.__name__}(x)  # stays")
        assert f"def {step.__name__}(x)" in callee


def test_variants_with_one_kernel_show_how_they_are_prepared():
    def prepare(x, given):
        return Call(halve, (x,))

    study = study_of(old=functools.partial(prepare, 1), new=functools.partial(prepare, 2))
    assert changed_lines(source_diff(study)) == ["- # Called with 1.", "+ # Called with 2."]


def test_listed_sources_take_the_place_of_derived_ones():
    study = study_of(old=lambda _: Call(halve, (1,)), new=lambda _: Call(halve, (1,)))
    found = source_diff(dataclasses.replace(study, sources={"new": [double]})).functions
    assert ["def halve" in found["old"][0], "def double" in found["new"][0]] == [True, True]


def test_a_variant_that_cannot_be_prepared_has_no_source():
    study = study_of(old=lambda _: Call(halve, (1,)), new=lambda _: 1 / 0)
    assert "no Python source to show for new" in str(source_diff(study))


def texts(**kernels):
    return source_of({name: with_callees(kernel) for name, kernel in kernels.items()}).functions


def test_lambdas_on_one_line_each_show_their_own_text():
    found = texts(old=njit(lambda é: halve(é)), new=lambda x: lambda: x + 1, inner=(lambda: lambda y: -y)())
    assert [each[0] for each in found.values()] == [
        "lambda é: halve(é)",
        "lambda x: lambda: x + 1",
        "lambda y: -y",
    ]


def looping(doubles, turns):
    if doubles:
        step = double

    @njit
    def loop(x):
        for _ in range(turns):
            if doubles:
                x = step(x)
        return x

    return loop


def test_a_factory_may_leave_a_variable_unset_and_a_loop_empty():
    found = texts(old=looping(False, 2), new=looping(True, 8))
    assert found["old"] == ["@njit\ndef loop(x):\n    for _ in range(turns):\n        pass\n    return x"]
    assert "x = double(x)" in found["new"][0]


def test_a_local_is_not_taken_for_the_switch_of_its_name():
    flag = True

    @njit
    def count(x):
        return sum([1 if flag else 2 for flag in x]) + flag

    assert "1 if flag else 2 for flag in x" in texts(old=count)["old"][0]


def test_a_line_at_the_margin_does_not_stop_the_folding():
    flag = False

    @njit
    def choose(x):
        """One line,
and another."""  # fmt: skip
        return halve(x) if flag else double(x)

    assert "halve" not in "".join(texts(old=choose)["old"])


def test_a_users_decorator_is_part_of_the_source():
    @functools.wraps(halve)
    def twice(x):
        return halve(halve(x))

    for kernel in (twice, njit(twice)):
        wrapper, wrapped = texts(old=kernel)["old"]
        assert "def twice" in wrapper and "def halve" in wrapped


def test_every_kind_of_compiled_callee_is_followed():
    @jitclass([("x", types.float64)])
    class Box:
        def __init__(self, x):
            self.x = x

        @property
        def half(self):
            return halve(self.x)

    @register_jitable
    def jitable(x):
        return x

    @vectorize
    def vectorized(x):
        return x

    @stencil
    def shifted(x):
        return x[1]

    @njit
    def kernel(x):
        return Box(jitable(vectorized(shifted(x))).sum()).half

    names = [re.search(r"def (\w+)", text)[1] for text in texts(old=kernel)["old"]]
    assert names == ["kernel", "__init__", "half", "jitable", "vectorized", "shifted", "halve"]


def test_a_table_that_holds_itself_is_searched_once():
    table = [halve]
    table.append(table)
    assert "def halve" in texts(old=lambda x: table[0](x))["old"][1]


def test_a_callee_has_one_name_on_both_sides():
    old, new = ("\n".join(texts) for texts in source_diff(studies.find("shapes")).functions.values())
    assert ("before(" in old) == ("before(" in new)
    assert ("count(" in old.replace("def count(", "")) == ("count(" in new.replace("def count(", ""))
