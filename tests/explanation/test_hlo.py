import functools

import numba
import numpy as np

import xlalab
from tests.matrix import slow
from tests.measure.sweeps import import_jax


def test_the_hlo_of_two_jax_variants_is_compared():
    jax = import_jax()
    variants = {"left": jax.jit(lambda a, v: (a @ a) @ v), "right": jax.jit(lambda a, v: a @ (a @ v))}
    explained = xlalab.explain(variants, np.ones((64, 64), "f4"), np.ones(64, "f4"))
    table = explained.hlo.table()
    assert list(table.flops) == [2 * 64**3 + 2 * 64**2, 4 * 64**2]
    assert list(table["temporary bytes"]) == [4 * 64**2, 4 * 64]
    assert [own["dot"] for own in explained.hlo.opcodes.values()] == [2, 2]
    assert "Optimised HLO" in repr(explained)
    assert "not a numba kernel" not in repr(explained).partition("Work")[0]


def test_only_a_program_that_is_really_run_is_shown():
    jax = import_jax()
    scaled = jax.jit(lambda x, by: jax.numpy.tanh(x) * by + 1)
    x = jax.numpy.ones(8)
    variants = {
        "partial": functools.partial(scaled, by=2.0),
        "ahead": jax.jit(lambda x: jax.numpy.tanh(x) * 2 + 1).lower(x).compile(),
        "eager": lambda x: jax.numpy.tanh(x) * 2 + 1,
    }
    hlo = xlalab.explain(variants, x).hlo
    assert list(hlo.table().fusions.items()) == [("partial", 1), ("ahead", 1)]
    assert "eager failed" in hlo.notes[0]
    assert "not one jitted function" in hlo.notes[0]


@slow
def test_an_explanation_exports_to_markdown_with_names_as_text():
    def fenced(x):
        """```"""
        return x.sum()

    variants = {"<b>*a*|": numba.njit(lambda x: x.max()), "new": numba.njit(fenced)}
    markdown = xlalab.explain(variants, np.ones(4)).to_markdown()
    assert "**Source: new against &lt;b&gt;\\*a\\*\\|**" in markdown
    assert "````diff\n--- <b>*a*|" in markdown
    assert "| loads |" in markdown
    assert markdown.count("<details>") == markdown.count("</details>") > 0


@slow
def test_one_function_alone_is_explained():
    assert "x.sum()" in repr(xlalab.explain({"only": numba.njit(lambda x: x.sum())}, np.ones(4)))
