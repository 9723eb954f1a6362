"""Small samples of each format, and plain views of what was read."""

import json
from collections import defaultdict

from xlalab.results.notes import sentence
from xlalab.results.records import Note, Sample, Summary

OLD_TABLE = """\
name          old time/op    new time/op    delta
BM_Sort/64      11.0ns ± 3%    12.1ns ±10%  +10.00%  (p=0.000 n=67+69)
BM_Sort/4k      5.19µs ±50%    5.10µs ±159%    ~     (p=0.548 n=5+5)

name          old speed      new speed      delta
BM_Sort/64     433MB/s ± 1%  1.30GB/s ± 0%  +200.23%  (p=0.008 n=5+5)
"""
NEW_TABLE = """\
pkg: example/sort
          │   old.txt   │               new.txt               │
          │   sec/op    │   sec/op     vs base                │
Sort/1-8    1.726m ± 0%   1.101m ± 1%  -36.21% (p=0.000 n=30)
Sort/2-8    100.0n ± ∞ ¹  100.0n ± ∞ ¹       ~ (p=1.095 n=4+5) ²
geomean     13.14µ        10.49µ       -20.13%
¹ need >= 6 samples for confidence interval at level 0.95
² all samples are equal

          │   old.txt    │               new.txt               │
          │     B/op     │     B/op      vs base               │
Sort/1-8    2.000Ki ± 0%   1.000Ki ± 0%  -50.00% (p=0.002 n=6)
"""
GOOGLE_TABLE = """\
name                   cpu/op        cpu/op      vs base
BM_Map<int, 4>/0/0     4.886n ± 0%   4.902n ± 1%        ~ (p=0.365 n=20)
BM_Map<int, 4>/2/8     377.9n ± 1%   249.2n ± 1%  -34.06% (p=0.000 n=20)
geomean                42.97n        34.95n       -18.66%
"""
COMPARE_PY = """\
Benchmark              Time       CPU    Time Old    Time New     CPU Old     CPU New
-------------------------------------------------------------------------------------
BM_Copy/8           -0.2500   +0.1000          40          30          40          44
BM_Fill             +0.1000   +0.1000          10          11          10          11
BM_Fill             +0.3000   +0.3000          10          13          10          13
BM_Fill_pvalue       0.0002    0.6831    U Test, Repetitions: 10 vs 9
BM_Fill_mean        +0.1900   +0.1900          10          12          10          12
BM_Fill_median      +0.2000   +0.2000          10          12          10          12
BM_Fill_stddev      +5.0000   +5.0000           0           1           0           1
OVERALL_GEOMEAN     -0.0513   +0.1489           0           0           0           0
"""
GO = """\
goos: linux
pkg: example/hash
BenchmarkSum/size=1k-8   \t 1000\t 242.5 ns/op\t 263.60 MB/s\t 0 B/op
BenchmarkSum/size=1k-8   \t 1000\t 300.5 ns/op\t 212.66 MB/s\t 0 B/op
BenchmarkHash/sha-256-8  \t 1000\t 2.25 ns/op
PASS
"""
CONSOLE = """\
Run on (2 X 2400 MHz CPU s)
Load Average: 1.62, 1.75, 1.71
-----------------------------------------------------------------------
Benchmark                  Time             CPU   Iterations UserCounters...
-----------------------------------------------------------------------
BM_Fill<int, 2>/8       95.3 ns         93.8 ns        54870 bytes_per_second=2Mi/s per item=7.5ns
BM_Fill<int, 2>/8       97.5 ns         92.3 ns        54870 bytes_per_second=3Mi/s per item=7.6ns
BM_Fill<int, 2>/8_mean  96.4 ns         93.0 ns            2 bytes_per_second=2.5Mi/s per item=7.55ns
BM_Fill<int, 2>/8_cv    1.68 %          1.16 %             2 bytes_per_second=1.16% per item=1.00%
BM_Fill_BigO            0.19 NlgN       0.19 NlgN
BM_Fill_RMS                4 %             3 %
BM_Slow                 12.5 ms         1.25 ms           10
BM_Error            ERROR OCCURRED: 'no device, sorry'
"""
GOOGLE_CSV = """\
Load Average: 1.62, 1.75, 1.71
name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,error_message,"hits"
"BM_Fill/8",59570,126.25,100.5,ns,3.2e+08,,,,,4
"BM_Fill/8",59570,104.75,95.5,ns,3.4e+08,,,,,4
"BM_Fill/8_mean",2,115.5,98,ns,3.3e+08,,,,,4
"BM_Fill/8_cv",2,1.3e+08,3.4e+07,ns,0.03,,,,,0
"BM_Fill_BigO",,0.2,0.19,NlgN,,,,,
"BM_Error",,,,,,,,true,"no device, sorry"
"BM_Skip",,,,,,,,false,"needs a GPU"
"BM_Slow",3,1.5,1.25,ms,,,"a, ""label"" k=1",,,2
"""
PLAIN_CSV = "name,variant,time (ms)\nsort/8,old,1.5\nsort/8,new,1.25\nsort/8,old,1.75\nsort/8,new,1.0\n"


def google_row(name, time, unit="ns", **fields):
    return {
        "name": name,
        "iterations": 1000,
        "real_time": time,
        "cpu_time": time,
        "time_unit": unit,
        **fields,
    }


def google_json(*rows, **context):
    return json.dumps({"context": context, "benchmarks": rows}, indent=1)


def hyperfine_json(*results):
    return json.dumps({"results": results}, indent=1)


GOOGLE_JSON = google_json(
    google_row("BM_Fill/8", 95.5, run_type="iteration", items_per_second=4e6),
    google_row("BM_Fill/8", 97.5, run_type="iteration", items_per_second=5e6),
    google_row("BM_Fill/8_mean", 96.5, run_type="aggregate", aggregate_name="mean", repetitions=2),
    google_row("BM_Slow", 1.5, "ms"),
    google_row("BM_Error", 0.0, error_occurred=True, error_message="no device"),
    google_row("BM_Skip", 0.0, skipped=True, skip_message="needs a GPU"),
)
PYPERF = json.dumps(
    {
        "benchmarks": [{"runs": [{"warmups": [[1, 9.0]]}, {"values": [1.5, 2.5]}, {"values": [3.5]}]}],
        "metadata": {"name": "sort", "unit": "second"},
        "version": "1.0",
    }
)
PYTEST = json.dumps(
    {
        "machine_info": {},
        "benchmarks": [
            {"fullname": "t.py::test_a[8]", "params": {"n": 8}, "stats": {"rounds": 2, "data": [0.5, 0.75]}},
            {"fullname": "t.py::test_b", "stats": {"rounds": 9, "median": 0.25, "mean": 0.5, "stddev": 0.05}},
        ],
    }
)
HYPERFINE = hyperfine_json(
    {"command": "./old", "times": [0.5, 0.75], "exit_codes": [0, 0]},
    {"command": "./new", "times": [0.25, 0.125], "exit_codes": [0, 0]},
)
TABLES = {"old": OLD_TABLE, "new": NEW_TABLE, "google": GOOGLE_TABLE}
SAMPLES = TABLES | {
    "compare.py": COMPARE_PY,
    "go": GO,
    "console": CONSOLE,
    "google csv": GOOGLE_CSV,
    "plain csv": PLAIN_CSV,
    "google json": GOOGLE_JSON,
    "pyperf": PYPERF,
    "pytest": PYTEST,
    "hyperfine": HYPERFINE,
}


def values(results, metric="time", variant=None):
    """Each benchmark's samples or printed centres, the variants one after another."""
    found = defaultdict(list)
    for record in results.records:
        if (
            isinstance(record, Sample | Summary)
            and record.metric == metric
            and variant in (None, record.variant)
        ):
            found[record.benchmark].append(record.value)
    return dict(found)


def figures(results):
    return [record for record in results.records if isinstance(record, Sample | Summary)]


def notes(results, kind=None):
    return {
        note.benchmark: sentence(note)
        for note in results.of_kind(Note)
        if note.benchmark and kind in (None, note.kind)
    }


def rows(results):
    return {(row.benchmark.name, row.metric.name): row for row in results.comparisons}
