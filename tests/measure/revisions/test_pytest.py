from pathlib import Path

import pytest

from tests.matrix import slow
from tests.measure.sweeps import BRIEF
from xlalab.errors import XlalabError
from xlalab.measure.revisions.suite import Suite
from xlalab.measure.run import Run
from xlalab.results.facets import facets
from xlalab.results.records import Benchmark

PACKAGE = "def work(n):\n    return [sum(range(n)) for _ in range({})][0]\n"
CONFTEST = """
    import pytest

    @pytest.fixture
    def size(request):
        assert not request.config.getoption("benchmark_skip")
        print("up", file=open(LOG, "a"))
        yield 300
        print("down", file=open(LOG, "a"))

    def pytest_benchmark_update_json(config, benchmarks, output_json):
        pass
"""
TESTS = """
    import time
    import pytest
    import pkg

    @pytest.mark.parametrize("n", [100, 400])
    def test_sizes(benchmark, n):
        benchmark.group, benchmark.extra_info["n"] = "sizes", n
        assert benchmark(pkg.work, n=n) == sum(range(n))

    class TestPedantic:
        def test_used_up(self, benchmark, size):
            benchmark.pedantic(lambda left: pkg.work(left.pop()), setup=lambda: (([size],), {}), rounds=3)

    @pytest.mark.benchmark
    def test_whole(size):
        pkg.work(size)

    def test_wrong(benchmark):
        assert benchmark(pkg.work, 10) == pkg.ANSWER

    def test_once(benchmark):
        left = [0.02]
        benchmark.pedantic(lambda: time.sleep(left.pop()) if left else pkg.work(1))

    @pytest.mark.skip
    def test_skipped(benchmark):
        pass

    def test_no_benchmark():
        raise SystemExit
"""


def run(path, pattern=None, **options):
    results = Run(Suite(Path(path), pattern, **options).against("main"), BRIEF).execute()
    table = results.table()
    return table.set_index(table.benchmark.str.rpartition("::")[2]), results


def test_a_suite_runs_unchanged_with_its_fixtures_parameters_and_assertions(repository, tmp_path):
    conftest = CONFTEST.replace("LOG", repr(str(tmp_path / "log")))
    files = {"tests/conftest.py": conftest, "tests/perf/test_a.py": TESTS}
    settings = "[pytest]\naddopts = --cov --benchmark-skip\nfilterwarnings = error::DeprecationWarning"
    repository.commit({"pkg.py": PACKAGE.format(1) + "ANSWER = 45", "pytest.ini": settings, **files})
    repository.write({"pkg.py": PACKAGE.format(8) + "ANSWER = 0"})
    before = repository.state()
    table, results = run("tests/perf")
    assert repository.state() == before
    assert all(table.ratio[["test_sizes[100]", "test_sizes[400]", "test_used_up", "test_whole"]] > 2)
    assert list(table.status[["test_wrong", "test_skipped"]]) == ["failed", "skipped"]
    assert "AssertionError" in table.note["test_wrong"] and "test_no_benchmark" not in table.index
    assert "calls it only once" in table.note["test_once"]
    assert (2, "n") in [(len(curve.benchmarks), curve.x) for curve in facets(results.of_kind(Benchmark))]
    words = (tmp_path / "log").read_text().split()
    assert words.count("up") == words.count("down") > 4


def test_both_sides_run_the_working_trees_tests_even_inside_the_package(repository):
    test = "import pkg\nfrom .sizes import N\ndef test_a(benchmark):\n    benchmark(pkg.work, N)"
    files = {"pkg/tests/__init__.py": "", "pkg/tests/test_a.py": test, "pkg/tests/sizes.py": "N = 10"}
    repository.commit({"pkg/__init__.py": PACKAGE.format(8), **files})
    added = "from pkg import fresh\ndef test_b(benchmark):\n    benchmark(fresh)"
    repository.write({"pkg/__init__.py": PACKAGE.format(1) + "fresh = int", "pkg/tests/sizes.py": "N = 2000"})
    repository.write({"pkg/tests/test_b.py": added})
    table, results = run("pkg/tests", metrics=["time", "cpu"])
    assert all(table.ratio["test_a"] < 0.4) and {*table.metric["test_a"]} == {"time", "cpu"}
    assert "cannot be imported at main: ImportError" in table.note["test_b"].iloc[0] and not results.failed


@pytest.mark.parametrize(
    ("files", "pattern", "message"),
    [
        ({}, "zzz", "has no pytest benchmark that matches 'zzz'"),
        ({"tests/conftest.py": "import absent"}, None, "cannot list .*No module named 'absent'"),
        pytest.param(
            {"tests/test_b.py": "import absent\ndef test_b(benchmark): ..."}, None, "test_b.py", marks=slow
        ),
    ],
)
def test_bad_input_is_named(repository, files, pattern, message):
    repository.commit({"pkg.py": "", "tests/test_a.py": "def test_a(benchmark): ...", **files})
    with pytest.raises(XlalabError, match=message):
        run("tests", pattern)
