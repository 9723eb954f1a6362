import json

import pytest

from tests.formats.reading import HYPERFINE, PYPERF, PYTEST, figures, hyperfine_json, notes, values
from xlalab import read_text
from xlalab.errors import InputError
from xlalab.formats import read_contents
from xlalab.results.records import Benchmark, Summary


def test_pyperf_runs_are_processes_and_warmups_are_not_samples():
    found = [(sample.benchmark, sample.value, sample.process) for sample in figures(read_text(PYPERF))]
    assert found == [("sort", 1.5, 0), ("sort", 2.5, 0), ("sort", 3.5, 1)]


def test_pyperf_in_bytes_and_in_its_old_format():
    old = {"version": 5, "benchmarks": [{"common_metadata": {"name": "a"}, "runs": [{"samples": [0.5]}]}]}
    assert values(read_text(json.dumps(old))) == {"a": [0.5]}
    memory = PYPERF.replace('"second"', '"byte"').replace(".5", "000")
    assert values(read_text(memory), "memory") == {"sort": [1000, 2000, 3000]}
    with pytest.raises(InputError, match="before it gives the unit"):
        read_text(memory[: memory.index('"metadata"')])


def test_pytest_benchmark_with_and_without_samples():
    results = read_text(PYTEST)
    assert values(results)["t.py::test_a[8]"] == [0.5, 0.75]
    assert results.of_kind(Summary) == [Summary("t.py::test_b", "pasted", "time", 0.25, 0.1, 9)]
    assert results.of_kind(Benchmark)[0] == Benchmark("t.py::test_a[8]", "t.py::test_a", {"n": 8})


def test_pytest_benchmark_with_its_samples_shortened():
    results = read_text(PYTEST.replace('"rounds": 9', '"rounds": 9, "data": [7.0, "..."]'))
    assert values(results)["t.py::test_b"] == [0.25]
    assert "incomplete" in notes(results)["t.py::test_b"]


def test_hyperfine_commands_are_sides_alone_and_benchmarks_beside_another_file():
    assert values(read_text(HYPERFINE), variant="./new") == {"./old vs ./new": [0.25, 0.125]}
    results = read_contents([("a", HYPERFINE), ("b", HYPERFINE)])
    assert values(results, variant="b") == {"./old": [0.5, 0.75], "./new": [0.25, 0.125]}


def test_hyperfine_files_of_one_command_each_are_compared():
    files = [
        (name, hyperfine_json({"command": f"./{name}", "times": [t]})) for name, t in [("a", 2), ("b", 1)]
    ]
    assert [row.ratio for row in read_contents(files).comparisons] == [0.5]


def test_hyperfine_leaves_out_failed_runs():
    results = read_text(hyperfine_json({"command": "a", "times": [1, 0.1, 0.2], "exit_codes": [0, 1, None]}))
    assert values(results) == {"a": [1]}
    assert notes(results, "doubt") == {"a": "2 of 3 runs failed and are left out"}


def test_hyperfine_scans():
    def scan(commands, key, settings):
        results = [
            {"command": command.format(value), "parameters": {key: value}, "times": [1]}
            for value in settings
            for command in commands
        ]
        return read_text(hyperfine_json(*results))

    sizes = scan(["sha1 {}", "md5 {}"], "n", ["1", "20", "300"])
    assert sizes.header.variants == ("sha1 {n}", "md5 {n}")
    assert [benchmark.params for benchmark in sizes.of_kind(Benchmark)] == [{"n": 1}, {"n": 20}, {"n": 300}]
    assert scan(["{} x.c"], "cc", ["gcc", "clang"]).header.variants == ("gcc", "clang")


def test_hyperfine_user_and_system_time_and_memory_are_summaries():
    def command(name, user, peak):
        return {
            "command": name,
            "times": [1, 2],
            "user": user,
            "system": 0.5,
            "memory_usage_byte": [peak] * 2,
        }

    results = read_text(hyperfine_json(command("a", 2, 1000), command("b", 1, 3000), command("c", 1, 3000)))
    found = {(row.variant, row.metric.name): row.ratio for row in results.comparisons}
    assert [found["b", metric] for metric in ("user time", "system time", "memory")] == [0.5, 1, 3]
    assert found["c", "memory"] is None
    assert "repeats the peak" in results.warnings[0]
    assert set(results.samples.metric) == {"time"}
