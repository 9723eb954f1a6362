import os
import pickle

import numpy as np
import pytest
from numba import njit

import xlalab
from tests.matrix import slow
from tests.measure.revisions.projects import release
from tests.measure.sweeps import sweep
from xlalab.errors import InputError
from xlalab.measure.shipping import pickling, portable


def test_a_function_runs_with_each_release_and_its_answers_are_checked(index):
    for version, repeats, answer in (("1", 1, 0), ("2", 8, 0), ("3", 1, 1)):
        release(
            index, "lib", version, f"f = lambda n: [sum(range(n)) for _ in range({repeats})][0] + {answer}"
        )

    def work(n):
        import lib

        return lib.f(n)

    variants = {version: xlalab.environment(work, f"lib=={version}") for version in "123"}
    table, results = sweep(variants, lambda n: (n,), {"n": [300]})
    assert table.ratio.iloc[0] > 3 and "different answers" in table.note.iloc[1]
    assert (results.header.origins["2"], results.header.timeline) == ("lib 2", True)


def test_variables_reach_only_their_variant_and_a_secret_is_not_saved():
    def work(n):
        return max(sum(range(n)) for _ in range(int(os.environ.get("REPEATS", "1"))))

    slower = xlalab.environment(work, env={"REPEATS": "8", "API_TOKEN": "hunter2"})
    table, results = sweep({"here": work, "slower": slower}, lambda n: (n,), {"n": [300]})
    assert table.ratio.iloc[0] > 2 and "REPEATS" not in os.environ
    assert "REPEATS=8" in results.path.read_text() and "hunter2" not in results.path.read_text()


def test_a_variable_is_not_undone_by_the_users_own_settings():
    def threads(_):
        import numba
        import threadpoolctl

        assert {
            numba.config.NUMBA_NUM_THREADS,
            *(p["num_threads"] for p in threadpoolctl.threadpool_info()),
        } == {1}

    names = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
    assert not sweep({"one": xlalab.environment(threads, env=dict.fromkeys(names, "1"))})[1].failed


@slow
def test_explain_shows_the_machine_code_of_each_environment():
    add = njit(lambda x: x + 1.0)
    variants = {
        "here": xlalab.environment(add),
        "no AVX": xlalab.environment(add, env={"NUMBA_CPU_NAME": "generic"}),
    }
    why = xlalab.explain(variants, np.ones(64))
    assert (
        "%ymm" not in why.code.assembly["no AVX"] and why.code.assembly["here"] != why.code.assembly["no AVX"]
    )
    assert "only no AVX has NUMBA_CPU_NAME=generic" in " ".join(repr(why.source).split())


@slow
def test_explain_shows_the_hlo_of_each_environment_of_jax():
    jax = pytest.importorskip("jax")
    f = jax.jit(lambda x: jax.numpy.sin(x) * 2 + 1)
    flags = {"XLA_FLAGS": "--xla_disable_hlo_passes=fusion"}
    hlo = xlalab.explain(
        {"a": xlalab.environment(f), "b": xlalab.environment(f, env=flags)}, np.ones(4, "f4")
    ).hlo
    assert hlo.opcodes["a"]["fusion"] == 1 != hlo.opcodes["b"].get("fusion")


@slow
def test_a_function_may_be_the_first_to_import_numba_through_xlalab():
    def imports():
        import xlalab.native

        return xlalab.native.__name__

    assert xlalab.environment(imports, env={"UNUSED": "1"})() == "xlalab.native"


def test_code_can_be_sent_as_source_for_another_python():
    step = 2
    pair = lambda x: x + step, lambda x: [x * step for _ in range(step)]
    kernel = njit("f8(f8[::1])", fastmath={"nsz"})(lambda x: x.sum() * step)
    content = portable.dumps((*pair, kernel), as_source=True)
    assert pair[0].__code__.co_code in pickling.dumps(pair) and pair[1].__code__.co_code not in content
    add, repeat, total = pickle.loads(content)
    assert (add(1), repeat(3), total(np.ones(2))) == (3, [6, 6], 4)
    assert total.targetoptions["fastmath"] == {"nsz"}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((3,), {}, "takes a function"),
        ((abs, "numpy=2"), {}, "is not a requirement"),
        ((abs,), {"env": {"A": 1}}, "env maps names to text"),
        ((abs,), {"python": 3.12}, "python is a version as text"),
        ((abs, "absent==1"), {}, "cannot install what it requires"),
    ],
)
def test_bad_input_is_named(index, arguments, options, message):
    with pytest.raises(InputError, match=message):
        xlalab.environment(*arguments, **options)
