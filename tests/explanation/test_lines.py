"""Time by line. Shares come from real samples, so only differences of several times are asserted."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit, prange

import xlalab
from tests.matrix import slow
from tests.plots.legibility import flaws
from xlalab import explanation, studies
from xlalab.errors import InputError
from xlalab.explanation.lines import loops
from xlalab.explanation.lines.annotating import Annotation
from xlalab.explanation.lines.loops import Span
from xlalab.explanation.lines.profile import Instruction, Place, Profile, Stack
from xlalab.explanation.lines.report import Lines, _method
from xlalab.measure.own import own_experiment
from xlalab.plots import explanation as figures


@njit
def cube(value):
    return value**3.1


@njit
def wasteful(x):
    total = 0.0
    for i in range(len(x) - 3):
        window = x[i : i + 3].copy()
        total += cube(window[0])
    return total + np.sort(x)[0]


def add_up(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@njit(parallel=True)
def sines(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        out[i] = np.sin(x[i] * 1e9)
    return out


def slow_part(x):
    return sorted(x.tolist() * 8)


def in_python(x):
    first = x[0]
    return first + slow_part(x)[0]


X = np.random.default_rng(0).random(2000)


def row(table, variant, text):
    [found] = table[(table.variant == variant) & table.source.str.startswith(text)].itertuples()
    return found


@pytest.fixture(scope="module")
def lines():
    variants = {"wasteful": wasteful, "plain": njit(add_up), "fast": njit(add_up, fastmath={"reassoc"})}
    return xlalab.explain(variants | {"python": in_python, "builtin": len}, X).lines


def test_time_outside_the_users_code_goes_to_the_line_that_called_it(lines):
    table = lines.table()
    assert [*table.columns[:7]] == ["variant", "file", "line", "source", "seconds", "share", "remark"]
    assert "on malloc" in row(table, "wasteful", "window =").remark
    assert "Allocates inside a loop" in row(table, "wasteful", "window =").remark
    assert "on pow" in row(table, "wasteful", "return value**").remark
    assert "on sort" in row(table, "wasteful", "return total + np.sort").remark
    assert "Allocates inside" not in row(table, "wasteful", "return total + np.sort").remark
    assert table.groupby("variant").share.sum().min() > 0.9
    assert {*table.file} == {__file__}


def test_a_loop_and_a_call_also_have_all_that_they_lead_to(lines):
    table = lines.table()
    call, callee = row(table, "wasteful", "total += cube"), row(table, "wasteful", "return value**")
    assert call.total_share == pytest.approx(call.share + callee.share)
    loop, rest = row(table, "wasteful", "for i"), row(table, "wasteful", "return total +")
    assert loop.total_share + rest.share == pytest.approx(1, abs=0.1)


def test_a_call_that_lost_its_line_stays_in_its_own_loop():
    @njit
    def two_loops(x, out):
        for i in range(len(x)):
            out[i] = np.sin(x[i])
        for j in range(len(x)):
            out[j] += x[j] / (x[j] + 1.0)

    table = xlalab.explain({"two": two_loops}, X, X.copy()).lines.table()
    assert "on sin" in row(table, "two", "out[i] =").remark
    assert "on sin" not in row(table, "two", "for j").remark


def test_a_hot_loop_says_whether_it_was_vectorised(lines):
    assert 'Not vectorised: adding in another order would round differently; fastmath={"reassoc"}' in (
        row(lines.table(), "plain", "for i").remark
    )
    assert row(lines.table(), "fast", "for i").remark.startswith("Vectorised, ")
    assert "cannot prove it is safe to reorder floating-point operations" in repr(lines)


def test_the_profiled_code_is_the_timed_code_and_a_line_has_its_assembly(lines):
    assert sum("in the very instructions that are timed" in note for note in lines.notes) == 3
    assert "addsd" in lines._repr_html_().partition("<details>")[2]


def test_python_has_lines_and_what_has_none_says_so(lines):
    table = lines.table()
    assert row(table, "python", "return sorted").share > 0.8
    assert (
        row(table, "python", "return first").total_share
        > 0.8
        > 0.2
        > row(table, "python", "return first").share
    )
    assert sum("builtin" in note and "it has no lines" in note for note in lines.notes) == 1


def test_options_are_named_where_they_differ():
    variants = {"old": njit(add_up), "new": njit(add_up, fastmath={"nsz", "reassoc"}, error_model="numpy")}
    said = " ".join(repr(xlalab.explain(variants, X).source).split())
    assert said.startswith('The options differ: only new has fastmath={"reassoc", "nsz"} and error_model=')
    assert "The source is the same. Shared" in said


def scaled(x):
    first = x[0]
    return np.sqrt(x) * x + first


@slow
def test_an_array_expression_stays_on_its_line():
    assert row(xlalab.explain({"f": njit(scaled)}, X).lines.table(), "f", "return np.sqrt").share > 0.7


@slow
def test_a_parallel_loop_and_a_kernel_that_writes_its_input_have_lines():
    x = X.copy()
    table = xlalab.explain({"threads": sines, "in place": njit(lambda x: x.sort())}, x).lines.table()
    assert row(table, "threads", "for i").total_share > 0.8
    assert "on sort" in " ".join(table[table.variant == "in place"].remark)
    assert (x == X).all()


CPP = """#include <cmath>
static double Bend(double v) {
  return std::pow(v, 1.7);
}
double f(const double* x, long n) {
  double total = 0;
  for (long i = 0; i < n; ++i) {
    total += Bend(x[i]);
  }
  return total;
}
"""


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=slow)])
def test_cpp_has_lines(compiler, monkeypatch):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    monkeypatch.setenv("CXX", compiler)
    lines = xlalab.explain({"C++": xlalab.cpp(CPP, "f")}, X, len(X)).lines
    assert "on pow" in row(lines.table(), "C++", "return std::pow").remark
    assert row(lines.table(), "C++", "for (").total_share > 0.9
    assert row(lines.table(), "C++", "for (").remark.startswith("Not vectorised")
    assert "very instructions" in lines.notes[-1]


def made(seconds, **shares):
    source = "def f(x):\n    a = '<b>$x$'\n    b = 2\n    c = 3\n"
    stacks = {Stack((Place("f.py", 2 + "abc".index(name), "f"),)): share for name, share in shares.items()}
    code = {("f.py", 2): [Instruction("<i>", 0.5)]}
    return Annotation(Profile(seconds, stacks, 100, sources={"f.py": source}, instructions=code))


@pytest.mark.parametrize(
    ("new", "marked"),
    [
        (made(0.5, b=0.8, c=0.2), {"a"}),
        (made(1.02, a=0.6, b=0.3, c=0.1), set()),
        (made(2, a=0.25, c=0.75), {"c"}),
    ],
)
def test_the_lines_that_account_for_a_change_are_marked(new, marked):
    table = Lines("", {"old": made(1, a=0.5, b=0.4, c=0.1), "new": new}, []).table()
    assert {source[0] for source in table[table.marked].source} == marked


def test_source_stays_text():
    lines = Lines("", {"<u>": made(1, a=1)}, [])
    assert not any(markup in lines._repr_html_() for markup in ("<b>", "<u>", "<i>", "$x$"))
    assert "'<b>$x$'" in lines.to_markdown()


def test_a_difference_from_the_timed_code_is_counted():
    profile = Profile(1, {}, 10, code=["add", "mul", "mul"])
    assert "has 2 instructions that the timed code lacks, and lacks 1" in _method(
        "f", profile, ["add", "sub"]
    )
    assert "another order" in _method("f", profile, ["mul", "add", "mul"])


@st.composite
def cpp_statements(draw, depth=2):
    """Lines of C++, and the first and last line of each loop among them."""
    if not depth or draw(st.booleans()):
        return [draw(st.sampled_from(["f(x);", "g(';', \"for (}\"); // while (", "/* do */ ++i;"]))], []
    body, inner = draw(cpp_statements(depth - 1))
    head, tail = draw(
        st.sampled_from([("for (;f(i);)", []), ("while (a) {", ["}"]), ("do {", ["} while (b);"])])
    )
    lines = [head, *body, *tail]
    return lines, [(1, len(lines)), *((first + 1, last + 1) for first, last in inner)]


@given(cpp_statements())
def test_the_loops_of_cpp_are_found(statement):
    lines, expected = statement
    assert {*loops.loops_in("\n".join([*lines, "after();"]), "cpp")} == {Span(*each) for each in expected}


@given(st.text("for(){};do whil'\"/*\n:x"), st.sampled_from(["cpp", "python"]))
def test_any_text_has_loops_within_it(text, language):
    assert all(
        1 <= span.first <= span.last <= text.count("\n") + 1 for span in loops.loops_in(text, language)
    )


@pytest.mark.parametrize(
    ("bits", "said", "start"),
    [
        (256, ["vectorized loop (vectorization width: 4, interleaved count: 4)"], "Vectorised, 4 elements"),
        (0, ["vectorized loop (vectorization width: 4, interleaved count: 4)"], "Vectorised, but"),
        (128, ["loop vectorized using 16 byte vectors"], "Vectorised, in registers of 128"),
        (
            0,
            ["loop not vectorized", "loop not vectorized: Early exit loop"],
            "Not vectorised: it can be left",
        ),
        (0, [], "Not vectorised."),
    ],
)
def test_the_code_that_ran_decides_what_is_said_of_a_loop(bits, said, start):
    assert loops.vectorisation({Stack((), "", bits): 1.0}, said, "python")[0].startswith(start)


@slow
def test_a_curve_of_your_own_is_taken_apart_by_its_loops():
    experiment = own_experiment({"old": wasteful}, lambda n: (X[:n],), {"n": [200, 2000]})
    parts = explanation.parts_sweep(experiment)
    assert {"malloc and free", "for i in range(len(x) - 3)", "return total + np.sort(x)[0]"} <= {*parts.names}
    assert parts.table().groupby("benchmark").share.sum().tolist() == pytest.approx([1, 1])
    assert not flaws(figures.parts(parts))


@pytest.mark.parametrize("name", studies.names())
def test_every_study_has_its_parts_recorded_and_they_hold_most_of_its_time(name):
    study = xlalab.study(name)
    parts = explanation.recorded_parts(study)
    largest = parts.table().groupby("part").share.max()
    assert parts.names == [*study.parts.functions, "the rest"]
    assert largest.pop("the rest") < 0.35
    assert largest.min() > 0.02
    assert not flaws(figures.parts(parts))


def test_in_reachability_old_rehashes_new_does_not_and_the_rows_overtake_both():
    shares = (
        explanation.recorded_parts(xlalab.study("reachability")).table().set_index(["variant", "part"]).share
    )
    old, new = (shares[variant].groupby("part").agg(list) for variant in ("old", "new"))
    assert old["rehashing"][0] > 0.1 > 0.03 > max(new["rehashing"])
    for own in (old, new):
        rows = np.add(own["making and freeing the rows"], own["ORing the rows"])
        assert rows[-1] > 2 / 3 > rows[0]


def test_a_study_of_your_own_has_no_recorded_parts():
    with pytest.raises(InputError, match="parts_sweep"):
        explanation.recorded_parts(replace(xlalab.study("ffi"), name="mine"))
