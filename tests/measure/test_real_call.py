"""The call that the user really makes: from Python, to its end, on real inputs, wherever it can run.

Where a check looks at a time, the planted effect is a hundredfold or more.
"""

import dataclasses
import functools
import random
import time

import numba
import numpy as np
import pandas as pd
import pytest

from tests.measure.sweeps import NOT_SENT, codes, import_jax, notebook, sweep
from xlalab.results.records import Probe

ALARMS = {"first_call", "memoized", "jax_fenced", "converted", "narrowed", "donated", *NOT_SENT}


def plain_total(values):
    result = 0
    for value in values:
        result += value
    return result


total = numba.njit(plain_total)


def probes(results, kind):
    return {probe.variant: probe for probe in results.of_kind(Probe) if probe.kind == kind}


@pytest.mark.filterwarnings("ignore")
def test_a_list_that_numba_converts_at_every_call_is_named_and_both_figures_are_given():
    row = sweep({"python": plain_total, "numba": total}, lambda n: list(range(n)), {"n": [2000]})[0].iloc[0]
    assert "since numba converts all of the Python list in argument 1" in row.note
    assert "in compiled code it takes" in row.note


def test_a_default_that_is_left_out_is_named():
    scaled = numba.njit(lambda x, scale=3.0, shift=7.0: x.sum() * scale + shift)
    note = sweep({"old": total, "new": scaled}, check=False)[0].note.iloc[0]
    assert "when a default is left out: pass scale, shift" in note


@pytest.mark.parametrize("returned", ["box", "nothing"])
def test_jax_work_is_awaited_wherever_its_result_went(returned):
    jax = import_jax()
    box = dataclasses.make_dataclass("Box", ["value"]) if returned == "box" else lambda _: None
    step = jax.jit(lambda a: jax.numpy.tanh(a @ a) @ a)
    variants = {"waits": lambda a: box(step(a).block_until_ready()), "leaves": lambda a: box(step(a))}
    table, results = sweep(variants, lambda n: jax.numpy.ones((n, n)), {"n": [400]})
    assert [note.details["who"] for note in results.notes if note.code == "jax_fenced"] == ["leaves"]
    assert table.ratio.iloc[0] > 0.05


def test_numpy_input_of_a_jax_variant_is_converted_once_and_its_lost_precision_is_said():
    jax = import_jax()

    def only_jax(x):
        return jax.numpy.sum(x)

    note = sweep({"numpy": np.sum, "jax": jax.jit(only_jax)})[0].note.iloc[0]
    assert "jax gets its numpy input as JAX arrays, converted outside the timing" in note
    assert "for jax, float64 becomes float32" in note
    assert "numpy gets" not in note


def test_work_that_only_a_first_call_does_is_noticed_until_the_input_is_fresh():
    variants = {"sorting": lambda i: len(np.unique(i.values)) == len(i), "kept": lambda i: i.is_unique}
    setup = lambda n: pd.Index(np.random.default_rng(0).random(n))  # noqa: E731
    row = sweep(variants, setup, {"n": [20000]})[0].iloc[0]
    assert "when called on it again, so the timing leaves work out: pass fresh_input=True" in row.note
    assert row.verdict == "inconclusive"
    assert "first_call" not in codes(sweep(variants, setup, {"n": [20000]}, fresh_input=True)[1])


def test_answers_that_are_kept_in_a_dictionary_are_noticed():
    known = {}

    def remembering(n):
        if n not in known:
            known[n] = list(range(n))
        return known[n]

    assert "memoized" in codes(sweep({"old": lambda n: list(range(n)), "new": remembering}, lambda n: n)[1])


def test_a_cache_on_the_input_is_noticed_when_its_answer_is_passed_on():
    inner, known = functools.lru_cache(lambda n: sum(range(n))), {}

    def sorted_once(x):
        if (key := x[:4].tobytes()) not in known:
            known[key] = np.array(sorted(x))
        return known[key].copy()

    assert "memoized" in codes(sweep({"halved": lambda n: inner(n) / 2}, lambda n: n, {"n": [50_000]})[1])
    assert "memoized" in codes(sweep({"copied": sorted_once}, grid={"n": [5000]})[1])


def test_a_jax_variant_that_first_works_on_the_host_keeps_its_numpy_input():
    jax = import_jax()
    variants = {"only": lambda x: jax.numpy.sin(np.float32([x[i] for i in range(50)]))}
    assert "converted" not in codes(sweep(variants)[1])


@functools.cache
def weights(n):
    return np.linspace(0, 1, n)


def innocent_pairs():
    words = lambda n: [str(i % 7) for i in range(n)]  # noqa: E731
    frame = lambda n: pd.DataFrame({"k": np.arange(n) % 5, "v": np.ones(n)})  # noqa: E731
    array = lambda n: np.linspace(1, 0, n)  # noqa: E731
    yield pytest.param(total, numba.njit(lambda x: x.sum()), array, id="numba")
    yield pytest.param(np.sort, lambda x: np.sort(x, kind="stable"), array, id="numpy")
    yield pytest.param(
        lambda x: int(np.argmax(x)),
        lambda x: int(np.argmax(x + weights(len(x)) * 0)),
        array,
        id="small answer",
    )
    large = lambda n: np.arange(700.0 * n)  # noqa: E731
    yield pytest.param(lambda x: np.argmax(x >= 5), lambda x: np.searchsorted(x, 5), large, id="large input")
    yield pytest.param(sorted, lambda x: sorted(x), words, id="python")
    yield pytest.param(
        lambda x: x @ weights(len(x)), lambda x: (x * weights(len(x))).sum(), array, id="table"
    )
    yield pytest.param(lambda d: d.groupby("k").v.sum(), lambda d: np.bincount(d.k, d.v), frame, id="pandas")


@pytest.mark.parametrize(("old", "new", "setup"), list(innocent_pairs()))
def test_the_checks_are_silent_on_innocent_code(old, new, setup):
    table, results = sweep({"old": old, "new": new}, setup, {"n": [8, 3000]})
    assert not results.failed
    assert not codes(results) & ALARMS
    assert not table.note.str.contains("as timed|replayed").any()
    assert not probes(results, "inputs")


def test_the_checks_are_silent_on_innocent_jax():
    jax = import_jax()
    eager = lambda a: jax.numpy.tanh(a @ a)  # noqa: E731
    variants = {"eager": eager, "jit": jax.jit(eager), "host": lambda a: np.asarray(eager(a))}
    results = sweep(variants, lambda n: jax.numpy.ones((n, n)), {"n": [4, 200]})[1]
    assert not results.failed
    assert not codes(results) & ALARMS


@pytest.mark.parametrize("compiled", [False, True])
def test_calls_rotate_through_the_inputs(compiled):
    def refuses_a_repeat(x, last):
        last[1] = last[1] + 1 if last[0] == x[0] else 0
        last[0] = x[0]
        if last[1] > 20:
            raise ValueError("replayed")

    kernel, last = numba.njit(refuses_a_repeat) if compiled else refuses_a_repeat, np.zeros(2)
    options = {"setup": lambda n, rng: (rng.random(n), last), "check": False}
    assert not sweep({"only": kernel}, **options, inputs=8)[1].failed
    assert sweep({"only": kernel}, **options, inputs=1)[1].failed


def test_answers_are_checked_on_every_input():
    counter = iter(range(1000))
    variants = {"old": abs, "new": lambda x: x * (x != 2)}
    assert "2 against 0 on input 3" in sweep(variants, lambda n: next(counter), inputs=4)[0].note.iloc[0]


def test_a_set_up_that_varies_is_probed_unless_inputs_are_given():
    last = [None]

    def slow_on_a_new_input(x):
        if last[0] != x[0]:
            time.sleep(1e-4)
        last[0] = x[0]

    variants = {"old": lambda x: sum(range(300)) and None, "new": slow_on_a_new_input}
    table, results = sweep(variants, lambda n, rng: rng.random(n), {"n": [10000]})
    assert probes(results, "inputs")["new"].value > 10
    assert "on one replayed input: pass inputs=" in table.note.iloc[0]
    assert table.verdict.iloc[0] == "inconclusive"
    assert not probes(sweep(variants, lambda n, rng: rng.random(n), inputs=1)[1], "inputs")


def test_rng_is_left_to_the_grid_or_to_its_default():
    assert not sweep({"only": abs}, lambda rng: rng + 1, {"rng": [3]})[1].failed
    assert not sweep({"only": abs}, lambda n, rng=random: rng.randrange(n))[1].failed


@pytest.mark.parametrize(
    "source",
    [
        "cube = numba.cfunc('float64(float64)')(lambda x: x**3)\nnew = njit(lambda x: cube(x[0]))",
        "cube = numba.vectorize(['f8(f8)'], target='parallel')(lambda x: x**3)\nnew = lambda x: cube(x)[0]",
        "import ctypes\nc_abs = ctypes.CDLL(None).abs\nnew = lambda x: c_abs(1) and x[0] ** 3",
    ],
)
def test_what_cannot_reach_the_worker_is_still_timed(source):
    with notebook() as cell:
        cell(f"import numba\n{source}")
        results = cell(
            "xlalab.sweep({'old': lambda x: x[0]**3, 'new': new}, lambda: np.ones(4), preset=BRIEF)"
        )
    assert results.comparisons[0].ratio > 0
    assert NOT_SENT & codes(results)


@pytest.mark.parametrize(
    "source",
    [
        "new = jax.jit(old).lower(setup()).compile()",
        "jitted = jax.jit(old)\nnew = lambda x: jitted.lower(x) and jitted(x)",
        "f = jax.custom_vjp(old)\nf.defvjp(lambda x: (x, None), lambda _, g: (g,))\nnew = jax.jit(f)",
        "new = jax.jit(jax.grad(jax.checkpoint(lambda x: (x * x).sum())))",
        "class P:\n    def __init__(self, w): self.w = w\n"
        "jax.tree_util.register_pytree_node(P, lambda p: ([p.w], None), lambda _, held: P(*held))\n"
        "inner = jax.jit(lambda p: old(p.w))\nnew = lambda x: inner(P(x))",
        "import dataclasses\n@jax.tree_util.register_dataclass\n@dataclasses.dataclass\nclass P: w: object\n"
        "inner = jax.jit(lambda p: old(p.w))\nnew = lambda x: inner(P(x))",
    ],
)
def test_all_kinds_of_jax_functions_are_timed(source):
    import_jax()
    with notebook() as cell:
        cell(f"import jax\nold = lambda x: x * 2\nsetup = lambda: jax.numpy.ones(4)\n{source}")
        results = cell("xlalab.sweep({'old': old, 'new': new}, setup, preset=BRIEF)")
    assert not results.failed, results.table().note[0]
    assert results.comparisons[0].ratio > 0


def test_timing_in_the_caller_leaves_its_random_state_and_names_a_real_error():
    np.random.seed(5)
    expected = np.random.RandomState(5).random()
    table, _ = sweep({"old": lambda x: 1, "new": lambda x: 1 / 0}, isolate=False)
    assert "new failed in n=50: ZeroDivisionError" in table.note.iloc[0]
    assert np.random.random() == expected


def test_check_false_never_touches_an_answer():
    class Untouchable:
        def __getattr__(self, name):
            raise SystemExit(name)

        def __eq__(self, other):
            raise SystemExit("compared")

    assert not sweep({"old": lambda x: Untouchable(), "new": lambda x: Untouchable()}, check=False)[1].failed
