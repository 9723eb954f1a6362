"""Which changes are tried, and how the answer is chosen. All races but one are made up."""

import math
from dataclasses import replace

import numba
import numpy as np
import pytest
from numba import njit, prange

import xlalab
from tests.matrix import slow
from tests.results.made import results
from xlalab.errors import InputError
from xlalab.explanation.jobs import apply_to_cases
from xlalab.explanation.suggesting import changes
from xlalab.explanation.suggesting.search import BASE, _layouts, suggest_for
from xlalab.explanation.suggesting.special_values import changed_answers
from xlalab.measure.experiment import Call
from xlalab.measure.own import own_experiment
from xlalab.results import Results
from xlalab.results.records import Batch, End

X = np.random.default_rng(0).random(2000)


def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


def mean_without_nans(x):
    s, count = 0.0, 0
    for i in range(len(x)):
        if x[i] == x[i]:
            s += x[i]
            count += 1
    return s / count


def sum_of_inverses(x):
    s = 0.0
    for i in prange(len(x)):
        s += 1.0 / x[i]
    return s


def names(kernel, layouts=("C",)):
    return [changes.name_of((step,)) for step in changes.steps_for(kernel, layouts)]


def test_only_changes_that_apply_are_tried():
    assert names(njit(total))[:2] == ['error_model="numpy"', 'fastmath={"reassoc"}']
    assert names(njit(total, fastmath=True, error_model="numpy")) == []
    assert names(njit(total, fastmath=True, error_model="numpy", boundscheck=True), ["A"]) == [
        "boundscheck=False",
        "contiguous copies",
    ]
    assert "parallel=True" in {*names(njit(sum_of_inverses))} & {*names(njit(lambda x: x + 1))}
    assert "parallel=False" in names(njit(sum_of_inverses, parallel=True))


@pytest.mark.parametrize(
    ("decorator", "x", "line"),
    [
        (njit(fastmath={"nsz"}, nogil=True), X, '@njit(fastmath={"reassoc", "nsz"}, nogil=True)'),
        (njit("f8(f8[:])"), X, '@njit("float64(float64[::1])", fastmath={"reassoc"})'),
        (njit, X[::2], '@njit(fastmath={"reassoc"})\ntotal(np.ascontiguousarray(x))'),
    ],
)
def test_the_line_to_paste_keeps_the_kernels_own_options_and_works(decorator, x, line):
    kernel = decorator(total)
    steps = changes.steps_for(kernel, ["C" if x.flags.c_contiguous else "A"])
    change = tuple(step for step in steps if step.value == "reassoc" or "contiguous" in step.option)
    assert changes.line_to_paste(kernel, change) == line
    pasted = eval(line.splitlines()[0][1:], {"njit": njit, "numba": numba})(total)
    assert [pasted(x), changes.changed(kernel, change)(x)] == pytest.approx([x.sum()] * 2)


@njit
def inverses(x, count):
    return 1.0 / x if count <= 1 else inverses(x, count - 1)


def test_a_recursive_call_has_the_change_too():
    change = (next(changes.steps_for(inverses, ["", ""])),)
    assert changes.changed(inverses, change)(0.0, 3) == math.inf


def test_a_callee_takes_each_candidates_options_in_the_worker_too():
    callee = njit(lambda x: 1.0 / x)
    kernel = njit(lambda x: callee(x))
    change = (next(changes.steps_for(kernel, [""])),)
    variants = {BASE: changes.changed(kernel, ()), "changed": changes.changed(kernel, change)}
    found = apply_to_cases(own_experiment(variants, lambda: (2.0,)), changed_answers, lambda: None)[0]
    assert "it returns where the kernel as written raises ZeroDivisionError" in found["call"]["changed"]


def test_an_array_that_is_written_is_never_copied():
    call = Call(njit(lambda x, out: np.add(x, 1, out).sum()), (X[::2], np.zeros(2000)[::2]))
    assert _layouts(call, None) == ["A", ""]


def never_ends_on_nan(x):
    while not x[0] < 2:
        x[1] += 1
    return x[0]


@pytest.mark.parametrize(
    ("function", "options", "how"),
    [
        (mean_without_nans, {"fastmath": {"nnan"}}, "with a NaN in argument 1, the answer changes"),
        (mean_without_nans, {"fastmath": {"reassoc"}}, ""),
        (sum_of_inverses, {"error_model": "numpy"}, "with a zero in argument 1, it returns where the kernel"),
        pytest.param(never_ends_on_nan, {"error_model": "numpy"}, "", marks=slow),
    ],
)
def test_candidates_are_checked_on_nan_infinities_and_zeros(function, options, how):
    experiment = own_experiment({BASE: njit(function), "changed": njit(function, **options)}, lambda: (X,))
    found = apply_to_cases(experiment, changed_answers, lambda: None, {})[0]["call"]["changed"]
    assert (found[: len(how)], bool(found)) == (how, bool(how))


def suggested(function, ratio, final=None):
    """`ratio` gives each variant's time from its name. The last run may have its own."""

    def execute(run):
        own = final if final and run.preset.name == "quick" else ratio
        variants = [*run.experiment.variants]
        ratios = {name: own(name) for name in variants[1:]}
        logs = {name: math.log(each) for name, each in ratios.items()}
        batches = [
            Batch("call", "time", 0, i, "quiet", 9, {BASE: 1.0, **ratios}, logs, pass_number=i)
            for i in range(6)
        ]
        header = replace(results(design="interleaved").header, variants=tuple(variants))
        return Results(header, [*batches, End("")])

    return suggest_for(own_experiment({"mine": njit(function)}, lambda: (X,)), "mine", execute)


def total_without_nans(x):
    s = t = 0.0
    for i in range(len(x)):
        s += x[i]
    for i in range(len(x)):
        if x[i] == x[i]:
            t += x[i]
    return s, t


def test_the_smallest_safe_change_wins_and_a_faster_unsafe_one_is_named_as_such():
    found = suggested(total_without_nans, lambda n: 0.07 if "nnan" in n else 0.25 if "reassoc" in n else 1)
    assert found.summary().startswith(
        'With @njit(fastmath={"reassoc"}), the kernel is 4× faster. It gives up'
    )
    assert "14× faster than the kernel as written, but with a NaN in argument 1" in found.summary()
    assert '```python\n@njit(fastmath={"reassoc"})\n```' in found.to_markdown()
    assert found.warnings == []


@slow
def test_changes_are_combined_where_none_helps_alone():
    found = suggested(
        sum_of_inverses, lambda n: 0.25 if "numpy" in n and ("reassoc" in n or "True" in n) else 1
    )
    assert '@njit(error_model="numpy", fastmath={"reassoc"})' in found.summary()
    assert "It may not be safe on every input: with a zero in argument 1" in found.summary()


@pytest.mark.parametrize("in_the_race", [0.97, 0.5])
def test_a_small_gain_or_one_that_fresh_passes_do_not_confirm_is_not_recommended(in_the_race):
    assert suggested(total, lambda name: in_the_race, lambda name: 0.97).summary().startswith("Nothing helps")


def test_a_float_sum_is_told_to_reassociate_with_the_settings_that_users_get(tmp_path):
    found = xlalab.suggest(njit(total), lambda n: (X[:n],), {"n": [2000]}, out=tmp_path / "run.jsonl")
    assert found.summary().startswith('With @njit(fastmath={"reassoc"})')
    assert {*found.table().base} == {BASE}
    assert xlalab.read(tmp_path / "run.jsonl").summary() == found.summary()


def test_what_is_no_kernel_is_refused_and_one_that_fails_gets_no_advice():
    with pytest.raises(InputError, match="takes a numba kernel"):
        xlalab.suggest(total, lambda: (X,))
    broken = xlalab.suggest(njit(lambda x: x + "1"), lambda: (1,))
    assert broken.failed
    assert "Nothing helps" not in broken.summary()
