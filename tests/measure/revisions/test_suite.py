import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.matrix import slow
from tests.measure.revisions.projects import BACKEND, Repository, pyproject, release
from tests.measure.sweeps import BRIEF
from xlalab.errors import XlalabError
from xlalab.measure.revisions import packages
from xlalab.measure.revisions.asv_modules import modules_for
from xlalab.measure.revisions.environments import python_required
from xlalab.measure.revisions.suite import Suite
from xlalab.measure.run import Run
from xlalab.results.facets import facets
from xlalab.results.records import Benchmark

PACKAGE = (
    "def work(n):\n    return [sum(range(n)) for _ in range({0})][0]\nhold = lambda: b'x' * ({0} << 23)\n"
)
SUITE = """
    import pkg
    from asv_runner.benchmarks.mark import SkipNotImplemented, skip_benchmark, skip_for_params

    def note(word):
        with open(LOG, "a") as log:
            print(word, file=log)

    class Sizes:
        params = ([100, 400, 1600], ["a", "b"])
        param_names = ["n", "kind"]

        def setup(self, n, kind):
            if kind == "b":
                raise NotImplementedError
            self.left = [n]

        def time_work(self, n, kind):
            pkg.work(self.left.pop())  # It needs its set-up before every call.

    class Cached:
        def setup_cache(self):
            note("cache")
            with open("made.txt", "w") as file:
                file.write("20000")
            return {"n": 20000}

        def setup(self, cache):
            assert open("made.txt").read() == str(cache["n"])
            note("setup")

        def teardown(self, cache):
            note("teardown")

        def time_work(self, cache):
            pkg.work(cache["n"])

    def peakmem_hold():
        pkg.hold()

    def track_answer():
        return 42

    def time_late_skip():
        raise SkipNotImplemented("no")

    @skip_for_params([(1,)])
    def time_some(n):
        pass
    time_some.params = [1]

    @skip_benchmark
    def time_never():
        pass
"""


def run(path="benchmarks", pattern=None, **options):
    results = Run(Suite(Path(path), pattern).against("main"), BRIEF, **options).execute()
    return results.table().set_index("benchmark"), results


def plain(*names, head="import pkg"):
    return "\n".join([head, *(f"def time_{name}():\n    pkg.work(100)" for name in names)])


def test_a_suite_runs_as_asv_would_run_it(repository, tmp_path):
    suite = SUITE.replace("LOG", repr(str(tmp_path / "log")))
    commit = repository.commit(
        {"pkg.py": PACKAGE.format(1), "benchmarks/__init__.py": "", "benchmarks/b.py": suite}
    )
    repository.write({"pkg.py": PACKAGE.format(8)})
    before = repository.state()
    table, results = run()
    assert repository.state() == before
    timed = ["b.Sizes.time_work(100, 'a')", "b.Sizes.time_work(1600, 'a')", "b.Cached.time_work"]
    assert all(table.ratio[timed] > 1.5) and not results.failed
    peak = table.loc["b.peakmem_hold"]
    assert (peak.metric, peak.value - peak.base_value) == ("peakmem", pytest.approx(7 << 23, rel=0.05))
    assert peak.base_value < 60 << 20
    skipped = table.note[table.status == "skipped"]
    assert len(skipped) == 6 and "b.time_never" not in table.index
    assert "skips itself at main" in skipped["b.time_some(1)"] and "only time_" in skipped["b.track_answer"]
    curve = facets(results.of_kind(Benchmark))[0]
    assert (curve.title, curve.x, len(curve.benchmarks)) == ("b.Sizes.time_work, kind=a", "n", 3)
    words = (tmp_path / "log").read_text().split()
    assert words.count("cache") == 2 and words.count("setup") == words.count("teardown") > 4
    assert results.header.command == f"xlalab run benchmarks --against {commit[:10]}"


def test_a_benchmark_that_one_side_lacks_is_listed_and_the_rest_are_compared(repository):
    repository.commit(
        {
            "pkg.py": PACKAGE.format(1),
            "benchmarks/a.py": plain("kept", "removed"),
            "benchmarks/b.py": plain("kept"),
        }
    )
    repository.write(
        {
            "pkg.py": PACKAGE.format(1) + "fresh = lambda: 0",
            "benchmarks/a.py": plain("kept", "added") + "\ndef time_fresh():\n    pkg.fresh()",
            "benchmarks/b.py": plain("kept", "added", head="import pkg\nfrom pkg import fresh"),
        }
    )
    table, results = run()
    assert (
        set(table.ratio.dropna().index) == {"a.time_kept", "a.time_added", "b.time_kept"}
        and not results.failed
    )
    assert table.note["a.time_removed"] == "only main has this benchmark"
    assert table.note["b.time_added"] == "only working tree has this benchmark"
    assert (
        "only working tree has this benchmark, and at main it raises AttributeError"
        in table.note["a.time_fresh"]
    )


def test_a_benchmark_that_breaks_fails_alone_and_cannot_reach_the_working_tree(repository):
    head = "import os, sys\nsys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))\nimport pkg"
    suite = plain("fine", head=head) + "\ndef time_crash():\n    pkg.risky()"
    repository.commit(
        {
            "pkg.py": PACKAGE.format(1) + "risky = int",
            "asv/suite/a.py": suite.replace("dirname(__file__)", "dirname(os.path.dirname(__file__))"),
        }
    )
    repository.write({"pkg.py": PACKAGE.format(8) + "from os import abort as risky"})
    repository.write({"asv/asv.conf.json": '{\n// as asv writes it\n"benchmark_dir": "suite",\n}'})
    table, _ = run("asv")
    assert table.ratio["a.time_fine"] > 2
    assert table.note["a.time_crash"].startswith("working tree crashed in a.time_crash: aborted")


@pytest.mark.parametrize(
    ("files", "path", "pattern", "message"),
    [
        ({}, "nowhere", None, "nowhere is not a folder"),
        ({}, "benchmarks", "(", "not a valid regular expression"),
        ({}, "benchmarks", "zzz", "has no asv benchmark that matches 'zzz'"),
        (
            {"benchmarks/b.py": "import absent"},
            "benchmarks",
            None,
            "cannot import .*No module named 'absent'",
        ),
        ({"asv.conf.json": "{"}, ".", None, "cannot read asv.conf.json"),
    ],
)
def test_bad_input_is_named(repository, files, path, pattern, message):
    repository.commit({"pkg.py": PACKAGE.format(1), "benchmarks/a.py": plain("x"), **files})
    with pytest.raises(XlalabError, match=message):
        run(path, pattern)


@slow
def test_the_command_gates_on_a_regression(repository):
    repository.commit({"pkg.py": PACKAGE.format(1), "benchmarks/a.py": plain("x", "y")})
    repository.write({"pkg.py": PACKAGE.format(8)})
    words = ["run", "benchmarks/", "--against", "main", "--filter", "time_x", "--fail-on-regression", "5"]
    done = subprocess.run([sys.executable, "-m", "xlalab", *words], capture_output=True, text=True)
    assert (done.returncode, "time_y" in done.stdout) == (1, False)
    assert "regression: a.time_x, time, working tree" in done.stderr


def _slower(repository, files, module="pkg.py"):
    repository.commit({module: PACKAGE.format(1), **files})
    repository.write({module: PACKAGE.format(8)})


@pytest.mark.parametrize("layout", ["repo_subdir", "on the path", "own pyproject", "own repository"])
@slow
def test_the_users_own_copy_is_never_what_a_suite_times(repository, tmp_path, monkeypatch, layout):
    files, path = {"benchmarks/a.py": plain("x")}, "benchmarks"
    module = "python/pkg.py" if layout in ("repo_subdir", "on the path") else "pkg.py"
    if layout == "repo_subdir":
        files |= {"asv.conf.json": '{"repo": "https://example.invalid/a", "repo_subdir": "python"}'}
    elif layout == "own pyproject":
        files |= {"benchmarks/pyproject.toml": "[project]"}
    elif layout == "own repository":
        Repository(path := tmp_path / "suite").commit(files | {"asv.conf.json": '{"repo": "../a project"}'})
    _slower(repository, files, module)
    monkeypatch.syspath_prepend((repository.root / module).parent)
    assert run(path)[0].ratio["a.time_x"] > 2


def test_a_suite_that_imports_nothing_of_the_project_fails(repository):
    _slower(repository, {"benchmarks/a.py": "def time_x():\n    pass"})
    table, results = run()
    assert results.failed and "imports nothing that main holds" in table.note["a.time_x"]


@slow
def test_the_sides_do_not_share_numbas_cache(repository):
    kernel = """
        import numba
        @numba.njit
        def work(x):
            for _ in range({}):
                x = x * x % 7.1
            return x
    """
    suite = """
        import numba, pkg
        drive = numba.njit(cache=True)(lambda x: pkg.work(x))
        def time_x():
            drive(3.0)
    """
    repository.commit({"pkg.py": kernel.format(100), "benchmarks/a.py": suite})
    repository.write({"pkg.py": kernel.format(2000)})
    assert run()[0].ratio["a.time_x"] > 3


@slow
def test_odd_benchmarks_are_run_as_named_or_listed(repository):
    suite = """
        import random, secrets, time
        import pkg

        def time_unordered(a, b):
            time.sleep(len(a) * 1e-3)
        time_unordered.params, time_unordered.param_names = [list({"a", "aaaaaaaa"}), [1]], ["n", "n"]

        def timeraw_import():
            return "import pkg"

        class Seeded:
            def setup_cache(self):
                return [random.random() for _ in range(99)]
            def time_x(self, cache):
                pass

        class Unseeded(Seeded):
            def setup_cache(self):
                return secrets.token_bytes(999)

        class Gone:
            def setup(self):
                if hasattr(pkg, "gone"):
                    raise NotImplementedError
            def time_x(self):
                pass
    """
    files = {"benchmarks/a.py": suite, "benchmarks/b.py": "import unittest\nraise unittest.SkipTest"}
    repository.commit({"pkg.py": PACKAGE.format(1), "benchmarks/c.py": plain("x"), **files})
    edited = plain("x", head="import pkg\nfrom pkg import gone").replace("100", "101")
    repository.write({"pkg.py": PACKAGE.format(1) + "gone = True", "benchmarks/c.py": edited})
    table, results = run()
    long = table.loc["a.time_unordered('aaaaaaaa', 1)"]
    assert long.params == {"n 1": "aaaaaaaa", "n 2": 1}
    # The row's own values are scaled by clock speed and ratio, and so can lie under the sleep.
    slept = results.samples[results.samples.benchmark == long.name].groupby("variant").value.min()
    assert list(slept > 8e-3) == [True, True]
    assert list(table.status[["a.timeraw_import", "b", "a.Gone.time_x"]]) == ["skipped", "skipped", "failed"]
    assert "seed it" in table.note["a.Unseeded.time_x"] and "seed it" not in table.note["a.Seeded.time_x"]
    assert "cannot be imported at main: ImportError" in table.note["c.time_x"]


@slow
def test_each_side_and_each_cache_has_its_own_files_beside_the_suite(repository):
    suite = """
        import pathlib, pkg
        STORE = pathlib.Path(__file__).resolve().parent / "store"
        assert (STORE.parents[1] / "data.txt").read_text() == "shared"

        class _Fitted:
            def _fill(self):
                STORE.mkdir(exist_ok=True)
                for old in STORE.iterdir():
                    old.unlink()
                (STORE / type(self).__name__).write_text(str(pkg.SIZE))
            def setup(self):
                self.size = int((STORE / type(self).__name__).read_text())
            def time_x(self):
                sum(range(self.size))

        class A(_Fitted):
            def setup_cache(self):
                self._fill()

        class B(_Fitted):
            def setup_cache(self):
                self._fill()
    """
    repository.commit({"pkg.py": "SIZE = 2000", "benchmarks/b.py": suite, "data.txt": "shared"})
    repository.write({"pkg.py": "SIZE = 20000"})
    assert [ratio > 3 for ratio in run()[0].ratio] == [True, True]
    assert not (repository.root / "benchmarks/store").exists()


@slow
def test_an_object_is_matched_by_position_and_a_number_by_value(repository):
    suite = """
        import functools, pkg
        def time_options(options):
            pkg.work(300)
        time_options.params = [pkg.OPTIONS]
        def time_partial(f):
            f()
        time_partial.params = [functools.partial(pkg.work, 300), functools.partial(pkg.work, 300)]
        def time_sizes(n):
            pkg.work(n)
        time_sizes.params = pkg.SIZES
    """
    repository.commit(
        {"pkg.py": PACKAGE.format(1) + "OPTIONS, SIZES = {'a': 1}, [10, 400]", "benchmarks/b.py": suite}
    )
    repository.write({"pkg.py": PACKAGE.format(8) + "OPTIONS, SIZES = {'a': 1, 'b': 2}, [400, 900]"})
    table, results = run()
    assert sorted(table.index[table.ratio.isna()]) == ["b.time_sizes(10)", "b.time_sizes(900)"]
    assert [ratio > 2 for ratio in table.ratio.dropna()] == [True] * 4 and not results.failed


@slow
def test_the_settings_give_the_matrix_the_variables_and_the_timeout(repository, index):
    release(index, "extra", "1.5", "")
    suite = """
        import os, pathlib, extra, pkg
        def time_x():
            assert (pathlib.Path(os.environ["ASV_CONF_DIR"]) / "asv.conf.json").exists()
            assert (os.environ["ASV_PROJECT"], os.environ["MODE"]) == ("pkg", "a")
            assert len(os.environ["ASV_COMMIT"]) == 40
    """
    matrix = {
        "req": {"extra": ["1.5", "2"], "numpy": [], "unwanted": [None]},
        "env_nobuild": {"MODE": ["a", "b"]},
    }
    settings = json.dumps({"project": "pkg", "matrix": matrix, "default_benchmark_timeout": 7})
    _slower(repository, {"benchmarks/b.py": suite, "asv.conf.json": settings})
    assert Suite(Path()).against("main").timeout == 7
    table, results = run(".")
    assert list(table.status) == ["ok"] and results.header.origins["main"].endswith("with extra 1.5")


@slow
def test_a_build_command_makes_the_wheel(repository, index):
    for tool in ("pip", "wheel", "build", "setuptools"):
        release(index, tool, "1", "")
    script = "import backend, os, sys\nopen('src/pkg/how.py', 'w').write(f'HOW = {os.environ[\"HOW\"]}')\n"
    command = "HOW=7 in-dir={build_dir} python make.py {build_cache_dir}"
    files = {
        "pyproject.toml": pyproject(),
        "backend.py": BACKEND,
        "make.py": script + "backend.build_wheel(sys.argv[1])",
        "asv.conf.json": json.dumps({"project": "pkg", "build_command": ["return-code=any false", command]}),
        "benchmarks/b.py": "from pkg.how import HOW\ndef time_x():\n    assert HOW == 7",
    }
    _slower(repository, files, "src/pkg/__init__.py")
    assert list(run(".")[0].status) == ["ok"]


def test_a_project_that_excludes_the_users_python_gets_one_that_it_admits(repository):
    for asked, needed in ((">=3.0", None), (">=4", ">=4"), ("three", None)):
        repository.commit({"pyproject.toml": f'[project]\nname = "pkg"\nrequires-python = "{asked}"'})
        assert python_required(Path()) == needed


def test_another_python_is_found_by_its_path():
    found = packages.python_of(str(Path(sys.base_prefix, "bin/python3")))
    assert found.version == sys.version.split()[0] and Path(found.executable).is_file()


@slow
def test_a_project_that_starts_threads_when_it_is_imported_is_not_forked(repository):
    pool = "from concurrent import futures\nPOOL = futures.ThreadPoolExecutor(1)\nPOOL.submit(int).result()\n"
    suite = "import pkg\n" + "".join(
        f"def time_{n}():\n    pkg.POOL.submit(pkg.work, 9000).result(5)\n" for n in "xy"
    )
    repository.commit({"pkg.py": pool + PACKAGE.format(1), "benchmarks/b.py": suite})
    assert list(run()[0].status) == ["ok", "ok"]


@slow
def test_only_the_modules_that_the_filter_needs_are_imported_and_list_runs_nothing(repository, tmp_path):
    unwanted = f"open({str(tmp_path / 'imported')!r}, 'w')\nimport absent\ndef time_other():\n    pass"
    _slower(repository, {"benchmarks/wanted.py": plain("x", "y"), "benchmarks/unwanted.py": unwanted})
    assert list(run(pattern="time_x")[0].index) == ["wanted.time_x"]
    words = ["run", "benchmarks", "--against", "main", "--filter", r"^wanted\.", "--list"]
    done = subprocess.run([sys.executable, "-m", "xlalab", *words], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "wanted.time_x\nwanted.time_y\n")
    assert "2 benchmarks: about" in done.stderr and not (tmp_path / "imported").exists()


@pytest.mark.parametrize(
    ("pattern", "modules"),
    [
        ("time_own", ["a", "sub.b"]),
        (r"Child\.time_own\(1", ["sub.b"]),
        (r"^a\.|time_plain", ["a", "c"]),
        ("plain", ["a", "c"]),
        (r"Child.*\((1|2)\)|time_plain", ["c", "sub.b"]),
        (r"(?i)child[.|]|TIME_PLAIN", ["c", "sub.b"]),
        (r"(Child.*\(1|time_plain)", None),
        ("time_own|17", None),
        ("", None),
    ],
)
def test_a_filters_modules_include_inherited_benchmarks_and_parameters(tmp_path, pattern, modules):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.py").write_text("class Base:\n    params = ['plain']\n    def time_own(self, kind): ...")
    (tmp_path / "sub/b.py").write_text("from .. import a\nclass Child(a.Base): ...")
    (tmp_path / "c.py").write_text("def time_plain(): ...")
    assert modules_for(tmp_path, re.compile(pattern)) == modules


@slow
def test_a_numba_kernel_is_compiled_once_for_each_revision_and_each_set_of_options(repository, tmp_path):
    kernel = f"""
        import numba
        from numba.core import event

        class Log(event.Listener):
            def on_start(self, started):
                if started.data["dispatcher"].py_func.__name__ == "invert":
                    print("compiled", file=open({str(tmp_path / "log")!r}, "a"))
            def on_end(self, ended):
                pass

        event.register("numba:compile", Log())
        def invert(x):
            return 1 / x
        strict, lax = numba.njit(invert), numba.njit(invert, error_model="numpy")
    """
    suite = "import pkg\ndef time_x():\n    pkg.strict(1.0), pkg.lax(0.0)"
    repository.commit({"pkg.py": kernel, "benchmarks/a.py": suite})
    assert list(run()[0].status) == ["ok"]
    assert len((tmp_path / "log").read_text().split()) == 4
