import re

import numpy as np
import pytest

import xlalab
from xlalab import paths
from xlalab.measure.compiled import CompiledLoop

STUDY = xlalab.study("broadcast")
DESIGNS = {**STUDY.variants, **STUDY.ablations}


def test_published_cases_have_the_published_names_and_others_their_own():
    assert [case.name for case in STUDY.experiment().cases] == list(STUDY.claim.claimed_ratios)
    grid = {"rows": [1, 16], "columns": [1, 16]}
    grid |= {name: STUDY.parameter(name).choices for name in ("element", "vector")}
    assert len(STUDY.experiment(grid).cases) == 2 * 2 * 5 * 2


def test_it_says_that_it_is_built_from_a_description():
    notebook = (paths.NOTEBOOKS / "broadcast.ipynb").read_text(encoding="utf-8")
    for text in (STUDY.question, STUDY.claim.summary, STUDY.claim.source, STUDY.claim.caveat, notebook):
        assert "built from a description" in text.lower()


@pytest.mark.parametrize("variant", DESIGNS)
def test_the_timed_kernel_computes_the_answer(variant):
    for vector, expected in zip(("down", "across"), np.indices((5, 37), np.int64), strict=True):
        given = STUDY.setup(rows=5, columns=37, element="s64", vector=vector)
        assert DESIGNS[variant](given).answer().tobytes() == expected.tobytes()


def test_the_timed_visitors_copy_and_differ_by_two_calls():
    given = STUDY.setup(rows=4, columns=4, element="f32", vector="down")
    code = {variant: CompiledLoop(prepare(given)).ir for variant, prepare in STUDY.variants.items()}
    old, new = (re.search(r"(?ms)^define [^\n]*@visit.*?^}", code[variant])[0] for variant in ("old", "new"))
    assert re.search(r"call ptr %", old) and "@llvm.memcpy" in old
    assert "store i32" in new and not re.search(r"\bcall ", new)
    assert re.search(r"store <\d+ x i32>", code["best"])
    for ir in code.values():
        assert "@aligned_alloc" in ir and "@free" in ir


def test_work_counts_show_each_part_of_the_change():
    counts = STUDY.explain(rows=4, columns=8, variants=DESIGNS).work.counts
    names = ("indirect calls", "layout steps", "memcpy calls", "allocations", "bytes allocated")
    assert {variant: tuple(found.get(name, 0) for name in names) for variant, found in counts.items()} == {
        "old": (65, 96, 32, 1, 256),
        "hoisted": (33, 96, 32, 1, 256),
        "shortcut": (65, 64, 32, 1, 256),
        "sized": (65, 96, 0, 1, 256),
        "new": (33, 64, 0, 1, 256),
        "best": (0, 0, 0, 1, 256),
    }
