import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from numba import njit

import xlalab
from tests.matrix import WHOLE
from tests.measure.sweeps import sweep
from tests.results.made import row
from xlalab import paths
from xlalab.errors import XlalabError
from xlalab.results.records import Batch, Probe

needs_compiler = pytest.mark.skipif(not (WHOLE or shutil.which("c++")), reason="needs a C++ compiler")
TOTAL = """
extern "C" double total(const double* x, int64_t n) {
  double sum = 0;
  for (int64_t i = 0; i < n * TIMES; ++i) sum += x[i % n];
  return sum / TIMES;
}"""


def total(times=1):
    return xlalab.cpp(TOTAL, "total", [f"-DTIMES={times}"], returns=float)


def ones(n):
    return np.ones(n), n


@njit
def numba_total(x, n):
    return x[:n].sum()


@needs_compiler
def test_it_is_timed_in_a_compiled_loop_beside_another_and_beside_numba():
    variants = {"once": total(), "eight": total(8), "numba": numba_total}
    table, results = sweep(variants, ones, {"n": [500]}, metrics=["time", "memory"])
    times = table[table.metric == "time"]
    assert times.ratio["n=500", "eight"] > 3 and set(table.status) == {"ok"}
    assert list(table.base_value[table.metric == "memory"]) == [0, 0]
    assert all(batch.placement is not None for batch in results.of_kind(Batch))
    assert "Python" not in "".join(times.note) and results.header.origins["eight"].endswith("-O2 -DTIMES=8")


@needs_compiler
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["", "-Os -std=c++11 -fno-exceptions -Wall -Wextra -Werror"])
def test_its_code_lies_at_each_step_of_a_cache_line(compiler, flags, monkeypatch):
    if not (WHOLE or shutil.which(compiler)):
        pytest.skip(f"needs {compiler}")
    monkeypatch.setenv("CXX", compiler)
    source = 'extern "C" __attribute__((visibility("default"))) int f() { return 7; }'
    function = xlalab.cpp(source, "f", flags)
    libraries = [ctypes.CDLL(str(function.build.linked(layout))) for layout in range(8)]
    addresses = [ctypes.cast(library.f, ctypes.c_void_p).value for library in libraries]
    assert sorted((address - 1) % 64 // 16 for address in addresses[:4]) == [0, 1, 2, 3]
    assert len({address % 4096 for address in addresses}) > 4 and function() == 7


@needs_compiler
def test_an_edit_of_its_source_or_of_a_header_is_what_is_timed(tmp_path):
    (tmp_path / "k.h").write_text("constexpr int k = 1;")
    (source := tmp_path / "with space.cc").write_text(
        '#include "k.h"\nextern "C" int f(int n) { return k * n; }'
    )
    variants = {"python": lambda n: n, "cpp": xlalab.cpp(source, "f")}
    assert sweep(variants, None)[0].status.iloc[0] == "ok"
    (tmp_path / "k.h").write_text("constexpr int k = 2;")
    assert "50 against 100" in sweep(variants, None)[0].note.iloc[0]
    source.write_text('extern "C" int f(int n) { return 3 * n; }')
    assert "50 against 150" in sweep(variants, None)[0].note.iloc[0]


@needs_compiler
def test_a_result_buffer_is_its_answer_and_its_allocations_are_counted():
    source = """#include <vector>
    extern "C" void twice(const float* x, float* out, int n, float by) {
      std::vector<float> copy(x, x + n);
      asm volatile("" : : "r"(copy.data()) : "memory");
      for (int i = 0; i < n; ++i) out[i] = by * copy[i];
    }"""
    variants = {
        "numpy": lambda x, out, n, by: np.multiply(x, by, out=out),
        "cpp": xlalab.cpp(source, "twice"),
    }
    table, _ = sweep(
        variants, lambda n: (np.ones(n, "f4"), np.zeros(n, "f4"), n, 2.0), {"n": [10_000]}, metrics=["memory"]
    )
    assert (table.status.iloc[0], table.value.iloc[0]) == ("ok", pytest.approx(40_000, rel=0.01))


@needs_compiler
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(3),), "takes 2 arguments, and was given 1"),
        ((np.ones(3, "f4"), 3), "points to float64, and was given an array of float32"),
        ((np.ones(3, "i8"), 3), "points to float64, and was given an array of int64"),
        ((np.ones(6)[::2], 3), "an array with gaps"),
        ((np.ones((2, 3)).T, 6), "lies column by column"),
        (([1.0], 1), "argument 1 of total is a pointer, and was given list"),
        ((np.ones(3), 3.0), "argument 2 of total is declared as int64, and was given float"),
        ((np.ones(3), 2**63), "cannot hold"),
    ],
)
def test_arguments_must_fit_the_declaration(arguments, message):
    with pytest.raises(XlalabError, match=message):
        total()(*arguments)


@needs_compiler
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int f() {\n return oops; }", r"(?s)cannot compile.*source:2:\d+: error: .*oops"),
        ('#include "absent.h"', "(?s)cannot compile.*absent.h"),
        ("int g() { return 0; }", "the source has no function f$"),
        ("int g(); int f() { return g(); }", "(?s)cannot link.*undefined"),
        ("struct S { int a[9]; }; int f(S s) { return s.a[0]; }", "f must take numbers and pointers"),
        ("absent.cc", "cannot read .*absent.cc"),
    ],
)
def test_a_build_that_fails_says_why_and_leaves_nothing_half_made(source, message):
    with pytest.raises(XlalabError, match=message):
        xlalab.cpp(source, "f")
    assert all((folder / "inputs").exists() for folder in (paths.cache() / "cpp").glob("*"))


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "no-such++")
    with pytest.raises(XlalabError, match=r"no-such\+\+, which CXX names, is not installed"):
        total()
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(XlalabError, match=r"no C\+\+ compiler is installed: install one of c\+\+"):
        total()


@needs_compiler
def test_a_crash_or_an_exception_fails_that_variant_alone():
    throws = xlalab.cpp('#include <stdexcept>\nint f(int) { throw std::runtime_error("no luck"); }', "f")
    crashes = xlalab.cpp("int f(int n) { return *(volatile int*)0 + n; }", "f")
    table, _ = sweep({"base": abs, "throws": throws, "crashes": crashes, "fine": abs}, None)
    assert (
        "f threw no luck" in table.note["n=50", "throws"] and "segmentation" in table.note["n=50", "crashes"]
    )
    assert table.status["n=50", "fine"] == "ok"
    with pytest.raises(XlalabError, match="returns int32, and not float64"):
        xlalab.cpp("int f() { return 1; }", "f", returns="double")()


@needs_compiler
def test_explain_shows_its_source_and_assembly():
    helper = '__attribute__((noinline)) static int helper(int n) { return n * n; }\nextern "C" int f(int n) {'
    variants = {"called": xlalab.cpp(helper + " return helper(n) + 1; }", "f")}
    variants["inline"] = xlalab.cpp('extern "C" int f(int n) { return n * n + 1; }', "f")
    explanation = xlalab.explain(variants, 3)
    assert list(explanation.code.table()["direct calls"]) == [1, 0]
    assert (
        "helper" in explanation.code.assembly["called"]
        and "xlalab" not in explanation.code.assembly["called"]
    )
    assert "+ extern" in explanation.source.to_markdown() and "LLVM" not in explanation.code.to_markdown()


@pytest.mark.parametrize(("nanoseconds", "verdict"), [(4, "inconclusive"), (40, "worse")])
def test_the_cost_of_its_call_does_not_decide_a_verdict_against_numba(nanoseconds, verdict):
    values = {"old": 2e-9, "new": nanoseconds * 1e-9}
    ratios = {"new": np.log(nanoseconds / 2)}
    batches = [Batch("BM", "time", 0, i, "quiet", 9, values, ratios, pass_number=i) for i in range(8)]
    probes = [Probe("BM", "old", "python", 3e-7), Probe("BM", "new", "python", 3e-7)]
    assert row(*batches, *probes, design="interleaved").verdict == "worse"
    assert row(*batches, *probes, Probe("BM", "new", "call", 2.5e-9), design="interleaved").verdict == verdict


def _library(folder, value, shared):
    folder.mkdir(exist_ok=True)
    (folder / "k.cc").write_text(f"int k() {{ return {value}; }}")
    steps = ["c++ -shared -fPIC k.cc -o libk.so"] if shared else ["c++ -fPIC -c k.cc", "ar rc libk.a k.o"]
    for step in steps:
        subprocess.run(step.split(), cwd=folder, check=True)
    return ["-L", str(folder), "-lk"]


CALLS_K = "int k(); int f(int) { return k(); }"


@needs_compiler
def test_two_builds_of_one_shared_library_each_run_their_own(tmp_path):
    variants = {f"v{n}": xlalab.cpp(CALLS_K, "f", _library(tmp_path / str(n), n, True)) for n in (1, 2)}
    assert "1 against 2" in sweep(variants, None)[0].note.iloc[0]


@needs_compiler
def test_a_rebuilt_static_library_or_a_second_source_is_noticed(tmp_path):
    function = xlalab.cpp(CALLS_K, "f", _library(tmp_path, 1, False))
    from_source = xlalab.cpp(CALLS_K, "f", [tmp_path / "k.cc"])
    assert (function(0), from_source(0)) == (1, 1)
    _library(tmp_path, 2, False)
    function.refresh(), from_source.refresh()
    assert (function(0), from_source(0)) == (2, 2)


@needs_compiler
def test_fast_math_leaves_the_rest_of_the_process_alone():
    assert xlalab.cpp("int f() { return 3; }", "f", "-ffast-math")() == 3
    assert np.float64(1e-310) * 0.5 > 0


@needs_compiler
def test_short_macros_and_templates_compile():
    source = "#include <complex.h>\n#define N 4\ntemplate <class U> U f(U x) { return T(N) * x; }"
    assert xlalab.cpp(source, "f<double>", "-DT=double -DA -DR")(0.5) == 2
    with pytest.raises(XlalabError, match="f is overloaded or a template"):
        xlalab.cpp(source, "f", "-DT=double")
