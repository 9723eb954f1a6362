"""Which statement and which side each result of %timeit belongs to."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xlalab
from xlalab.errors import InputError
from xlalab.formats import read_contents

RUNS = "per loop (mean ± std. dev. of 7 runs, 10 loops each)"


def session(text):
    """`<5>` stands for a result of 5 ms."""
    return re.sub(r"<(\d+)>", rf"\1 ms ± 9 µs {RUNS}", text)


def milliseconds(results):
    return {
        row.benchmark.name: tuple(value and round(value * 1000) for value in (row.base_value, row.value))
        for row in results.comparisons
    }


@pytest.mark.parametrize(
    "text",
    [
        "Before:\n%timeit a()\n%timeit b()\n<1>\n<3>\nAfter:\n%timeit a()\n%timeit b()\n<2>\n<4>",
        "# main\nIn [1]: %timeit a()\n   ...: x = 1\n   ...: %timeit b()\n<1>\n<3>\n"
        "# PR\nIn [2]: %timeit b()\n   ...: %timeit a()\n   ...:\n<4>\n<2>",
        "%timeit a()\n%timeit b()\nBefore:\n<1>\n<3>\nAfter:\n<2>\n<4>",
        "%timeit a()\n%timeit b()\n<1> # <- main\n<2> # <- PR\n<3> # <- main\n<4> # <- PR",
        "# old\n%timeit a()\n%timeit b()\n# new\n%timeit a()\n%timeit b()\n<1>\n<3>\n<2>\n<4>",
        "%timeit a() # new\n%timeit a() # old\n%timeit b() # old\n%timeit b() # new\n<2>\n<1>\n<3>\n<4>",
        "I ran %timeit on both.\n%timeit a()\n<1> # <- main\n<2> # <- PR\n"
        "%timeit b()\n<3> # <- main\n<4> # <- PR",
        "Before:\nIn [1]: %timeit typo()\nNameError\nIn [2]: %timeit a()\n<1>\nIn [3]: %timeit b()\n<3>\n"
        "After:\n%timeit a()\n<2>\n%timeit b()\n<4>",
        *(
            f"Before:\n%timeit a()\n<1>\nAfter:\n%timeit a()\n<2>\n"
            f"{caption}\n%timeit b()\n<3>\nAfter:\n%timeit b()\n<4>"
            for caption in (
                "Before (see #7):",
                "**Before** (n=10**6, https://a.example/?q=1)",
                "### Before [1a2b3c4]",
                "Before — `np.sum`, 100% cold:",
                "Before the fix:",
            )
        ),
    ],
)
def test_each_result_goes_to_its_own_statement_and_side(text):
    results = xlalab.read_text(session(text))
    assert milliseconds(results) == {"a()": (1, 2), "b()": (3, 4)}
    assert len(results.header.variants) == 2 and not results.warnings


@given(st.lists(st.tuples(st.integers(1, 999), st.integers(1, 999), st.booleans()), min_size=1, max_size=6))
def test_statements_may_be_grouped_into_cells_in_any_way(timings):
    text = ""
    for side, caption in enumerate(["Before:\n", "After:\n"]):
        text, output = text + caption, ""
        for index, (*times, ends_cell) in enumerate(timings):
            text, output = f"{text}%timeit f({index})\n", f"{output}<{times[side]}>\n"
            if ends_cell or index == len(timings) - 1:
                text, output = text + output, ""
    found = milliseconds(xlalab.read_text(session(text)))
    assert found == {f"f({index})": timing[:2] for index, timing in enumerate(timings)}


def test_results_that_do_not_match_their_statements_are_refused():
    with pytest.raises(InputError, match="cannot tell which results belong to the 3 statements"):
        xlalab.read_text(session("%timeit a()\n%timeit b()\n%timeit c()\n<1>\n<2>"))


@pytest.mark.parametrize(
    ("text", "base", "is_guessed"),
    [
        ("%timeit x.head()\n<6>\n%timeit x[:5]\n<3>", "x.head()", True),
        ("%timeit a()\n%timeit b()\n%timeit c()\n<6>\n<3>\n<3>", "a()", True),
        ("%timeit new_sum(x)\n<3>\n%timeit old_sum(x)\n<6>", "old_sum(x)", False),
        ("# after\n%timeit b()\n<3>\n# before\n%timeit a()\n<6>", "before", False),
    ],
)
def test_different_statements_are_the_sides(text, base, is_guessed):
    results = xlalab.read_text(session(text))
    assert {(row.base, row.ratio, row.verdict) for row in results.comparisons} == {(base, 0.5, "better")}
    assert [note.code for note in results.notes] == ["base_guessed"] * is_guessed


def test_statements_keep_their_notes_as_sides():
    text = "".join(f"$ python -m timeit 'f{n}()'\n9 loops, best of 5: {n} msec per loop\n" for n in (4, 2))
    (row,) = xlalab.read_text(text).comparisons
    assert (row.ratio, row.verdict) == (0.5, "inconclusive") and "only the best run" in row.notes[0]


def test_beside_another_file_statements_are_benchmarks():
    old, new = (session(f"%timeit a()\n<{n}>\n%timeit b()\n<{n + 2}>") for n in (1, 2))
    results = read_contents([("old.txt", old), ("new.txt", new)])
    assert milliseconds(results) == {"a()": (1, 2), "b()": (3, 4)} and not results.warnings


@pytest.mark.parametrize(("old", "new"), [("2 ms", "1.9 ms"), ("1 s", "950 ms"), ("1e+03 ns", "950 ns")])
def test_a_round_value_has_three_digits(old, new):
    text = f"{old} ± 1 ns {RUNS} # <- main\n{new} ± 1 ns {RUNS} # <- PR"
    (row,) = xlalab.read_text(text).comparisons
    assert row.verdict == "better" and row.interval == pytest.approx((0.95, 0.95), abs=0.01)
