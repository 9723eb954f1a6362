"""Any values that a tool could print come back, and damaged output never crashes a reader."""

import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xlalab
from tests.formats.reading import values
from xlalab.errors import InputError
from xlalab.formats.readers.registry import READERS

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
RUNS = "per loop (mean ± std. dev. of 7 runs, 10 loops each)"
LAYOUTS = {
    "asv": "| | {a}±0.1{u} | {b}±0.1{u} | {ratio:.2f} | suite.time_{name}(1) |\n",
    "asv without bars": "   {a}±0.1{u}   {b}±0.1{u}   {ratio:.2f}  suite.time_{name}\n",
    "pyperf lines": "{name}: Mean +- std dev: [x] {a} {u} +- 1 ns -> [y] {b} {u} +- 1 ns: {change}\n",
    "pyperf table": "| Benchmark | x | y |\n|---|---|---|\n| {name} | {a} {u} | {b} {u}: {change} |\n",
    "timeit": f"%timeit {{name}}()\n{{b}} {{u}} ± 1 ns {RUNS} # <- PR\n{{a}} {{u}} ± 1 ns {RUNS} # <- main\n",
    "markdown": "| case | new ({u}) | old | change |\n|-|-|-|-|\n| {name} | {b} | {a} {u} | {change} |\n",
    "pytest": "Name (time in {u})  Median  Rounds\n---\n{name}[new]  {b}  5\n{name}[old]  {a}  5\n",
    "criterion": "Before:\n{name}_ time: [{a} {u} {a} {u} {a} {u}]\n"
    "After:\n{name}_ time: [{b} {u} {b} {u} {b} {u}]\n",
    "hyperfine": "Benchmark 1: ./new {name}\n Time (mean ± σ): {b} {u} ± 0.1 {u}\n"
    "Benchmark 2: ./old {name}\n Time (mean ± σ): {a} {u} ± 0.1 {u}\n",
    "jmh": "Before:\nB.{name} avgt 5 {a} ± 0.1 {u}/op\nAfter:\nB.{name} avgt 5 {b} ± 0.1 {u}/op\n",
}
# Each format of samples, from a name and its times in seconds.
FILES = {
    "google-json": lambda name, times: json.dumps(
        {"benchmarks": [{"name": name, "real_time": time, "time_unit": "s"} for time in times]}
    ),
    "google-csv": lambda name, times: (
        "name,iterations,real_time,cpu_time,time_unit\n"
        + "".join(f'"{name}",1000,{time},{time},s\n' for time in times)
    ),
    "google-console": lambda name, times: "".join(f"{name}  {time} s  {time} s  1000\n" for time in times),
    "pytest-json": lambda name, times: json.dumps(
        {"benchmarks": [{"fullname": name, "stats": {"data": times}}]}
    ),
    "pyperf-json": lambda name, times: json.dumps(
        {"benchmarks": [{"metadata": {"name": name}, "runs": [{"values": times}]}], "version": "1.0"}
    ),
    "hyperfine-json": lambda name, times: json.dumps({"results": [{"command": name, "times": times}]}),
    "csv": lambda name, times: (
        "name;seconds\n" + "".join(f"{name};{time}\n".replace(".", ",") for time in times)
    ),
}
REAL = [path.read_text(encoding="utf-8") for path in sorted((Path(__file__).parent / "printed").iterdir())]
SAMPLES = REAL + [reader.example for reader in READERS if reader.name in ("timeit", "jmh", "markdown")]
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)
figures = st.integers(100, 99_999).map(lambda hundredths: hundredths / 100)


@pytest.mark.parametrize("layout", LAYOUTS)
@seeded
@given(figures, figures, st.sampled_from(list(UNITS)), st.from_regex(r"f[a-z_0-9]{0,12}", fullmatch=True))
def test_printed_values_come_back(layout, a, b, unit, name):
    change = f"{a / b:.2f}x faster" if a > b else f"{b / a:.2f}x slower"
    text = LAYOUTS[layout].format(a=a, b=b, u=unit, name=name, ratio=b / a, change=change)
    (row,) = xlalab.read_text(text).comparisons
    assert name in row.benchmark.name
    assert (row.base_value, row.value) == pytest.approx((a * UNITS[unit], b * UNITS[unit]), rel=1e-9, abs=0)
    assert row.ratio == pytest.approx(b / a, rel=0.011)
    assert not row.doubted
    assert row.verdict != ("better" if b > a else "worse")


@pytest.mark.parametrize("format", FILES)
@seeded
@given(st.from_regex(r"f[a-z0-9é<>]{0,12}", fullmatch=True), st.lists(figures, min_size=1, max_size=5))
def test_samples_come_back(format, name, times):
    for forced in (None, format):
        found = values(xlalab.read_text(FILES[format](name, times), format=forced))
        assert (list(found), sorted(found[name])) == ([name], sorted(times))


@seeded
@given(figures, figures)
def test_compare_py_gives_the_printed_change(a, b):
    change = f"{b / a - 1:+.4f}"
    row, _ = xlalab.read_text(f"BM_a  {change}  {change}  {a}  {b}  {a}  {b}\n").comparisons
    assert (row.ratio, row.doubted) == (pytest.approx(b / a, abs=1e-4), False)


@seeded
@given(st.lists(figures, min_size=1, max_size=4), st.integers(1, 40))
def test_go_output_may_be_split_anywhere(samples, width):
    text = "".join(f"BenchmarkGet-2 \t 100\t {sample} ns/op\n" for sample in samples)
    events = ({"Action": "output", "Output": text[i : i + width]} for i in range(0, len(text), width))
    found = values(xlalab.read_text("\n".join(map(json.dumps, events))))
    assert found == {"Get-2": pytest.approx([sample * 1e-9 for sample in samples], abs=0, rel=1e-9)}


@pytest.mark.parametrize("index", range(len(SAMPLES)))
@seeded
@given(st.data())
def test_damage_is_read_or_refused(index, data):
    text = SAMPLES[index]
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.sampled_from([0, 1, 3, 30, len(text)]))
    damaged = (
        text[:start] + data.draw(st.sampled_from(["", "0", "|", "\n", "e99", ",", " ", "("])) + text[end:]
    )
    with contextlib.suppress(InputError):
        assert all(row.ratio is None or row.ratio >= 0 for row in xlalab.read_text(damaged).comparisons)
