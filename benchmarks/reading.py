"""How fast xlalab reads: `python -m benchmarks.reading`. Exits with 1 if a target is missed."""

import gzip
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import xlalab
from xlalab.document import markdown
from xlalab.document.blocks import Table
from xlalab.formats.readers.decoding import MAX_BYTES
from xlalab.formats.writers.benchstat_text import to_benchstat
from xlalab.formats.writers.results_document import to_text
from xlalab.results import Results

SAMPLES = 100_000
REPETITIONS = 50
SECONDS = 5.0
LINEAR = 6.0  # four times the input may take at most this many times as long
QUICK = 1.0  # seconds

RUNS = "per loop (mean ± std. dev. of 7 runs, 10 loops each)"
MEAN = "  Time (mean ± σ): 1.0 ms ± 0.1 ms\n"
# A header, and a row to be numbered.
PRINTED = {
    "asv table": ("", "| + | 1.00±0.1ms | 2.00±0.1ms | 2.00 | fills.time_fill({}) |\n"),
    "pyperf table": ("| Benchmark | a | b |\n|---|---|---|\n", "| fill{} | 1 ms | 2 ms: 2.00x slower |\n"),
    "%timeit": ("", f"%timeit fill({{}})\n1 ms ± 1 µs {RUNS} # <- main\n2 ms ± 1 µs {RUNS} # <- PR\n"),
    "Markdown table": ("| case | before | after |\n|---|---|---|\n", "| fill/{} | 1 ms | 2 ms |\n"),
    "copied table": ("case\tbefore\tafter\n", "fill/{}\t1 ms\t2 ms\n"),
    "boxed table": ("┌───┐\n│ case │ before │ after │\n", "├───┼───┤\n│ fill/{} │ 1 ms │ 2 ms │\n"),
    "table with spaces": ("case  before  after\n", "fill/{}  1 ms  2 ms\n"),
    "hyperfine console": (f"Benchmark 1: old\n{MEAN}", f"Benchmark 2: fill {{}}\n{MEAN}"),
    "pytest-benchmark table": ("Name (time in us) Median\n", "test_fill[{}] 1.0 (1.0)\n"),
    "criterion": ("", "fill/{} time: [1 ms 2 ms 3 ms]\n"),
    "JMH": ("Benchmark (n) Mode Cnt Score Error Units\n", "B.fill {} avgt 5 1.0 ± 0.1 ns/op\n"),
}

Writer = Callable[[int, int], str]


def samples(count: int, seed: int) -> Iterator[tuple[str, float]]:
    rng = random.Random(seed)
    for index in range(count):
        size = index // REPETITIONS + 1
        yield f"Fill/{size}", size * rng.lognormvariate(4, 0.02)


def google_json(count: int, seed: int) -> str:
    rows = [
        {"name": f"BM_{name}", "run_name": f"BM_{name}", "run_type": "iteration", "repetitions": REPETITIONS}
        | {"threads": 1, "iterations": 1000, "real_time": ns, "cpu_time": ns, "time_unit": "ns"}
        for name, ns in samples(count, seed)
    ]
    return json.dumps({"context": {}, "benchmarks": rows}, indent=2)


def google_csv(count: int, seed: int) -> str:
    rows = (f'"BM_{name}",1000,{ns:.6g},{ns:.6g},ns,,,,,\n' for name, ns in samples(count, seed))
    header = "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,"
    return header + "error_occurred,error_message\n" + "".join(rows)


def google_console(count: int, seed: int) -> str:
    rows = (f"BM_{name:16} {ns:10.1f} ns {ns:12.1f} ns {1000:12}\n" for name, ns in samples(count, seed))
    return "Benchmark  Time  CPU  Iterations\n" + "".join(rows)


def go_text(count: int, seed: int) -> str:
    return "".join(f"Benchmark{name}-8 \t 1000\t {ns:.1f} ns/op\n" for name, ns in samples(count, seed))


def plain_csv(count: int, seed: int) -> str:
    return "name,time (ns)\n" + "".join(f"{name},{ns:.2f}\n" for name, ns in samples(count, seed))


def pyperf_json(count: int, seed: int) -> str:
    runs: dict[str, list[dict[str, list[float]]]] = {}
    for name, ns in samples(count, seed):
        runs.setdefault(name, []).append({"values": [ns / 1e9]})
    benchmarks = [{"metadata": {"name": name}, "runs": own} for name, own in runs.items()]
    return json.dumps({"version": "1.0", "benchmarks": benchmarks})


def single_samples(count: int, seed: int) -> str:
    """The most rows that so many samples can make."""
    rng = random.Random(seed)
    return "".join(f"BenchmarkFill/{size}-8 1000 {rng.uniform(10, 999):.1f} ns/op\n" for size in range(count))


def flattened_table(rows: int) -> str:
    cells = "11.0ns ± 3% 11.2ns ±10% +1.76% (p=0.000 n=67+69)"
    return "name old cpu/op new cpu/op delta " + " ".join(f"BM_Fill/{row} {cells}" for row in range(rows))


def timed(action: Callable[[], object]) -> float:
    """The best of three, in seconds."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def compare_files(write: Writer, count: int, folder: Path, show: Callable[[Results], str] = to_text) -> float:
    paths = [folder / "old", folder / "new"]
    for seed, path in enumerate(paths):
        path.write_text(write(count // 2, seed), encoding="utf-8")
    assert xlalab.read(*paths).comparisons[0].ratio
    return timed(lambda: show(xlalab.read(*paths)))


def compare_text(text: str, rows: int) -> float:
    assert len(xlalab.read_text(text).comparisons) == rows
    return timed(lambda: xlalab.read_text(text).comparisons)


def refusal(read: Callable[[], object], cause: str) -> float:
    def refused() -> None:
        try:
            read()
        except xlalab.XlalabError as error:
            assert cause in str(error), error
        else:
            raise AssertionError("it was read")

    return timed(refused)


def lines(folder: Path) -> Iterator[tuple[str, float, float | None, float]]:
    """What was read, its time, its time over that of a quarter of it, and the time allowed."""
    writers: dict[str, Writer] = {
        "Google Benchmark JSON": google_json,
        "Google Benchmark CSV": google_csv,
        "Google Benchmark console": google_console,
        "Go text": go_text,
        "pyperf JSON": pyperf_json,
        "plain CSV": plain_csv,
        "Go text with one sample a side": single_samples,
    }
    for name, write in writers.items():
        whole, quarter = (compare_files(write, count, folder) for count in (SAMPLES, SAMPLES // 4))
        yield f"{name}, {SAMPLES:,} samples", whole, whole / quarter, SECONDS
    whole, quarter = (compare_files(single_samples, n, folder, to_benchstat) for n in (SAMPLES, SAMPLES // 4))
    yield "the same, printed as benchstat does", whole, whole / quarter, SECONDS
    whole, quarter = (compare_text(flattened_table(rows), rows) for rows in (20_000, 5_000))
    yield "benchstat table of 20,000 rows on one line", whole, whole / quarter, SECONDS
    for name, (header, row) in PRINTED.items():
        whole, quarter = (
            compare_text(header + "".join(map(row.format, range(n))), n) for n in (10_000, 2_500)
        )
        yield f"{name}, 10,000 rows", whole, whole / quarter, SECONDS
    prose = "about 2.5% faster (± noise) at 64 | 128 "
    texts = (prose * (size // len(prose)) for size in (2_000_000, 500_000))
    whole, quarter = (refusal(partial(xlalab.read_text, text), "no table found") for text in texts)
    yield "2 MB of prose on one line, refused", whole, whole / quarter, SECONDS

    with (folder / "large").open("wb") as file:
        file.truncate(8 * MAX_BYTES)
    yield "a file of 1 GiB, refused", refusal(lambda: xlalab.read(folder / "large"), "limit"), None, QUICK
    with gzip.open(folder / "packed", "wb", compresslevel=1) as packed:
        for _ in range(8):
            packed.write(bytes(MAX_BYTES))
    seconds = refusal(lambda: xlalab.read(folder / "packed"), "limit")
    yield "gzip that unpacks to 1 GiB, refused", seconds, None, QUICK


def main() -> int:
    rows = []
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for name, seconds, growth, allowed in lines(Path(folder)):
            met = seconds <= allowed and (growth or 0) <= LINEAR
            missed |= not met
            shown = f"{growth:.1f}×" if growth else ""
            rows.append((name, f"{seconds:.2f} s", shown, f"{allowed:.0f} s", "yes" if met else "NO"))
    headings = ("Read and compared", "Time", "Against a quarter of it", "Target", "Met")
    print(markdown.render([Table.of(headings, rows, "<>>><")]), end="")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
