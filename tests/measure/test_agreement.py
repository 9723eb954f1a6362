"""What a sweep says when answers differ, and which inputs it checks."""

import threading

import numba
import numpy as np
import pytest

import xlalab
from tests.measure.sweeps import BRIEF, sweep
from xlalab.measure.checks import agreement
from xlalab.measure.checks.agreement import Entrant
from xlalab.measure.checks.allowance import Allowance, Outcome
from xlalab.measure.experiment import Call, Case
from xlalab.measure.own import own_experiment
from xlalab.results.notes import note, sentence
from xlalab.studies.parameter import Size
from xlalab.studies.study import Study

X = np.random.default_rng(0).integers(0, 5, 40)
FLOATS = np.random.default_rng(0).random(2000)


def found(old, new, *arguments, check=None):
    """The note on two functions' answers, without a run."""
    experiment = own_experiment({"old": old, "new": new}, check=check)
    base, other = (Entrant(experiment, name, experiment.call(name, [arguments])) for name in ("old", "new"))
    return other.note("call", "old", *(each.side(0, each.tried(0)) for each in (base, other)))


def shuffled(x):
    return np.random.default_rng().permutation(x)


def vectors(x):
    return np.linalg.eigh(np.cov(x.reshape(4, -1)))


def negate(x):
    x *= -1


def reverse(x):
    x[:] = x[::-1].copy()


@pytest.mark.parametrize(
    ("cause", "kind", "old", "new", "x"),
    [
        ("order", "doubt", np.sort, lambda x: x[::-1], X),
        ("order", "doubt", np.ndarray.sort, lambda x: x[::-1], X),
        ("order", "doubt", np.ndarray.sort, reverse, X),
        ("order", "doubt", np.sort, shuffled, X),
        ("ties", "doubt", np.argmax, lambda x: len(x) - 1 - np.argmax(x[::-1]), X),
        ("signs", "doubt", vectors, lambda x: (vectors(x)[0], vectors(x)[1] * [1, -1, 1, 1]), FLOATS),
        ("near_zero", "doubt", lambda x: 1e-16, lambda x: -3e-16, X),
        ("draws", "doubt", lambda x: np.random.rand(), lambda x: np.random.rand(2)[1], X),
        ("draws", "doubt", np.mean, lambda x: np.random.choice(x, 9).mean(), FLOATS),
        ("base_reorders", "doubt", shuffled, shuffled, FLOATS),
        ("base_varies", "doubt", lambda x: shuffled(x)[:9], lambda x: x[:9], FLOATS),
        ("base_unwritten", "doubt", np.empty_like, np.zeros_like, X),
        ("varies", "failed", lambda x: x[:9], lambda x: shuffled(x)[:9], FLOATS),
        ("rounding", "failed", np.sum, lambda x: x.sum() * 1.00001, FLOATS),
        ("shape", "failed", np.copy, lambda x: x[:, None], X),
    ],
)
def test_the_cause_is_named_and_the_printed_check_accepts_it(cause, kind, old, new, x):
    said = found(old, new, x)
    assert (said.code, said.kind) == (f"differs_{cause}", kind)
    check = eval(sentence(said).partition("pass check=")[2], {"np": np})
    assert found(old, new, x, check=check) is None


@pytest.mark.parametrize(
    ("old", "new"), [(np.sum, lambda x: x.sum() + 2), (shuffled, lambda x: x + 1), (negate, reverse)]
)
def test_a_plain_mistake_fails_even_beside_a_base_that_varies(old, new):
    said = found(old, new, X)
    assert (said.code, said.kind) == ("differs", "failed")


def test_a_true_answer_of_zero_agrees_unless_a_tolerance_is_given():
    old, new = lambda x: (x - x.mean()).sum(), lambda x: sum(x - x.mean())
    assert found(old, new, FLOATS) is None
    assert found(old, new, FLOATS, check=1e-6).code == "differs_near_zero"


def test_our_failure_to_compare_fails_no_variant(monkeypatch):
    said = found(lambda: threading.Lock(), lambda: threading.Lock())
    assert said.kind == "doubt"
    assert "xlalab could not compare the answers of old and new: they hold a lock" in sentence(said)
    monkeypatch.setattr(agreement, "_pairs", None)
    assert found(abs, abs, 1).code == "not_compared"


def test_an_error_in_the_users_check_is_the_checks():
    assert "your check raised ZeroDivisionError" in sentence(found(abs, abs, 1, check=lambda a, b: a / 0))
    assert "your check returned None" in sentence(found(abs, abs, 1, check=np.testing.assert_equal))


def test_different_answers_are_timed_with_no_verdict():
    variants = {"old": np.sort, "turned": lambda x: x, "wrong": lambda x: x + 1}
    table, results = sweep(variants)
    assert table.ratio.notna().all()
    assert list(table.verdict) == ["inconclusive"] * 2
    assert list(table.status) == ["ok", "failed"]
    assert "`check=lambda a, b: np.allclose(np.sort(a), np.sort(b))`" in results._repr_markdown_()
    assert results.best().best[0] == "old"


def test_a_wrong_variant_that_changes_its_input_spoils_no_other_row():
    table, _ = sweep({"old": np.sum, "wrong": negate, "right": lambda x: x.sum()})
    assert list(table.ratio.isna()) == [True, False]
    assert "changes its input" not in table.note.iloc[1]


def least_by_luck(x):
    least = np.empty(1)
    return np.minimum(least, x.min())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (np.zeros_like, np.empty_like),
        (np.zeros_like, numba.njit(lambda x: np.empty_like(x))),
        (lambda x: x > 0, lambda x: np.empty(len(x), bool)),
        (lambda x: np.full(9, 0x5A, np.uint8), lambda x: np.empty(9, np.uint8)),
        (lambda x: x.min(keepdims=True), least_by_luck),
    ],
)
def test_unwritten_memory_never_matches_by_luck(old, new):
    table, _ = sweep({"old": old, "new": new})
    assert table.status.iloc[0] == "failed"
    assert "new answers from memory that it never wrote" in table.note.iloc[0]


def test_a_result_buffer_from_the_set_up_holds_no_answer_by_luck():
    variants = {"old": lambda out: out.fill(0), "new": lambda out: out[1:].fill(0)}
    assert sweep(variants, lambda n: np.empty(n), {"n": [2**18]})[1].failed


def test_a_studys_variant_does_not_find_the_answer_of_the_one_before():
    kernels = {"old": lambda out: out.fill(7), "new": lambda out: None}
    study = Study(
        name="shared",
        question="?",
        parameters=[Size("n", "Length", 4, 1, 9, [4])],
        published_cases=[{"n": 4}],
        case=lambda n: Case(f"Fill/{n}", {"n": n}),
        setup=lambda n: np.zeros(n),
        variants={name: lambda out, kernel=kernel: Call(kernel, (out,)) for name, kernel in kernels.items()},
    )
    (row,) = study.run(preset=BRIEF).comparisons
    assert (row.status, row.value) == ("failed", None)


def drawing(folder, make):
    """A set-up whose first input is all ones, and whose later ones are not."""

    def setup(n):
        is_later = (seen := folder / "seen").exists()
        seen.touch()
        return make(np.full(n, 1.0 + is_later))

    return setup


def square_into(x, out):
    np.multiply(x, x, out)


def copy_ones_into(x, out):
    out[x == 1] = 1


@pytest.mark.parametrize(
    ("old", "new", "make", "options"),
    [
        (np.square, np.copy, lambda x: x, {}),
        (np.square, np.copy, lambda x: x, {"metrics": ["memory"]}),
        (np.square, np.copy, lambda x: x, {"check": np.array_equal}),
        (square_into, copy_ones_into, lambda x: (x, np.zeros_like(x)), {}),
        (lambda x: square_into(x, x) or x, np.copy, lambda x: x, {"fresh_input": True}),
    ],
)
def test_answers_are_checked_on_the_inputs_that_the_passes_draw(tmp_path, old, new, make, options):
    table, results = sweep({"old": old, "new": new, "right": old}, drawing(tmp_path, make), **options)
    assert list(table.status) == ["failed", "ok"]
    assert sum("different answers" in sentence(each) for each in results.notes) == 1


def test_a_difference_that_a_pass_found_outlasts_a_resume(tmp_path):
    (tmp_path / "flag").mkdir()
    run = {"variants": {"old": np.square, "new": np.copy}, "setup": drawing(tmp_path / "flag", np.copy)}
    options = {"grid": {"n": [9]}, "preset": BRIEF, "out": tmp_path / "run.jsonl"}
    assert xlalab.sweep(**run, **options).failed
    (tmp_path / "flag" / "seen").unlink()
    assert xlalab.sweep(**run, **options, resume=True).failed


@pytest.mark.parametrize(("check", "checked"), [(0.001, 16), (0.009, 10), (0.06, 2)])
def test_the_checks_take_a_tenth_of_the_visits_time(check, checked):
    allowance = Allowance(["old", "new"])
    for _ in range(16):
        if allowance.due(["old", "new"]):
            allowance.spend(Outcome([], check))
        allowance.earn(0.045)
    assert allowance.checks == checked


def test_a_variant_that_has_differed_or_stopped_is_checked_no_further():
    allowance = Allowance(["old", "new", "wrong", "crashed"])
    allowance.spend(Outcome([note("differs", "call", "wrong")], 0))
    assert allowance.due(["old", "new", "wrong"]) == ["old", "new"]
    assert allowance.due(["old", "wrong"]) == []
