"""Whether a row is what a plain loop pays, and the same in the next run: `python -m benchmarks.plain_loop`.

Each run and each loop is a new process. Both are held to the same core, unless the subject uses threads.
xlalab is used as a user would use it, with its defaults. The studies' headline rows have no plain loop.
"""

import argparse
import contextlib
import gc
import inspect
import itertools
import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pandas as pd

import xlalab
from benchmarks.headlines import HEADLINES
from benchmarks.load import busy_loops
from benchmarks.pairs import PAIRS, Pair

LOADS = {"idle": 0, "busy": 1}
KINDS = {name: pair.kind for name, pair in PAIRS.items()} | dict.fromkeys(HEADLINES, "study")
# The kinds that share a process. The first group is held to one core.
GROUPS = (ONE_CORE := ("Python", "numba", "revisions"), ("threads", "study"), ("JAX",))
LOOP_PROCESSES, TURNS, TURN_SECONDS = 3, 4, 0.25  # so each side loops for 3 s
DRAWS = 1000  # inputs that a loop goes round, where the set-up is random
CASE = ["subject", "benchmark"]  # Its runs under both loads count together.

Loops = dict[str, list[tuple[float, float]]]  # by row, the seconds of old and new in each process


def in_new_processes(job: Callable[..., list[Any]], names: Sequence[str], load: str, *more: Any) -> list[Any]:
    found = []
    shuffled = random.sample(names, len(names))
    alone = [name for name in shuffled if name in PAIRS and PAIRS[name].alone]
    shared = [[name for name in shuffled if KINDS[name] in kinds and name not in alone] for kinds in GROUPS]
    for chosen in filter(None, [*shared, *([name] for name in alone)]):
        cores = {max(os.sched_getaffinity(0))} if KINDS[chosen[0]] in ONE_CORE else os.sched_getaffinity(0)
        spawn = multiprocessing.get_context("spawn")
        with busy_loops(LOADS[load]), ProcessPoolExecutor(1, spawn, os.sched_setaffinity, (0, cores)) as pool:
            found += pool.submit(job, chosen, *more).result()
    return found


def made_ready(pair: Pair) -> Pair:
    if pair.kind != "JAX":
        return pair
    import jax

    return pair._replace(
        variants={name: jax.jit(function) for name, function in pair.variants.items()},
        setup=lambda n: tuple(map(jax.numpy.asarray, pair.setup(n))),
    )


def loop_of(function: Any, kind: str, inputs: Sequence[tuple[Any, ...]]) -> Callable[[int], Any]:
    """Goes round the inputs so many times."""
    function(*inputs[0])
    if kind in ("numba", "threads"):
        # Given as a pointer, the kernel cannot be inlined, and so cannot be moved out of the loop.
        pointer = numba.types.FunctionType(function.nopython_signatures[0])

        @numba.njit((pointer, numba.int64, numba.typeof(inputs[0])))
        def compiled(kernel: Any, count: int, arguments: Any) -> None:
            for _ in range(count):
                kernel(*arguments)

        return lambda count: compiled(function, count, inputs[0])

    # timeit's loop, around the call as a caller writes it. `function(*arguments)` has another cost.
    names = ", ".join(f"value{place}" for place in range(len(inputs[0])))
    call = f"function({names})" + ".block_until_ready()" * (kind == "JAX")
    statement = f"for [{names}] in inputs: {call}" if len(inputs) > 1 else call
    setup = f"gc.enable(); function, inputs = given; [{names}] = inputs[0]"
    return timeit.Timer(statement, setup, globals={"gc": gc, "given": (function, inputs)}).timeit


def loop_seconds(pair: Pair, n: int) -> tuple[float, float]:
    """The mean cost of a call of each side. They take turns, so that the machine's drift falls on both."""
    rng = np.random.default_rng()
    is_random = "rng" in inspect.signature(pair.setup).parameters
    inputs = [pair.setup(n, rng) for _ in range(DRAWS)] if is_random else [pair.setup(n)]
    # On one core, CPU time is the clock's less the turns of other processes.
    clock = time.process_time if pair.kind in ONE_CORE else time.perf_counter

    def seconds(loop: Callable[[int], Any], count: int) -> float:
        start = clock()
        loop(count)
        return clock() - start

    def filling_a_turn(loop: Callable[[int], Any]) -> int:
        loop(count := 1)
        while (taken := seconds(loop, count)) < TURN_SECONDS / 3:
            count *= 2
        return max(1, round(count * TURN_SECONDS / taken))

    loops = [loop_of(function, pair.kind, inputs) for function in pair.variants.values()]
    counts, totals = [filling_a_turn(loop) for loop in loops], [0.0, 0.0]
    for side in (0, 1, 1, 0) * (TURNS // 2):
        totals[side] += seconds(loops[side], counts[side]) / (TURNS * counts[side] * len(inputs))
    return totals[0], totals[1]


def loop_once(names: Sequence[str]) -> list[tuple[str, tuple[float, float]]]:
    return [
        (f"{name}/{n}", loop_seconds(made_ready(PAIRS[name]), n)) for name in names for n in PAIRS[name].sizes
    ]


def plain_loops(names: Sequence[str], loads: Iterable[str], file: Path) -> Loops:
    """Those that the file holds are not measured again."""
    loops: Loops = json.loads(file.read_text()) if file.exists() else {}
    for load, done in itertools.product(loads, range(LOOP_PROCESSES)):
        missing = [
            name
            for name in PAIRS.keys() & names
            if any(len(loops.get(f"{load}/{name}/{n}", ())) <= done for n in PAIRS[name].sizes)
        ]
        for row, seconds in in_new_processes(loop_once, missing, load):
            loops.setdefault(f"{load}/{row}", []).append(seconds)
        file.write_text(json.dumps(loops))
    return loops


@contextlib.contextmanager
def as_variants(pair: Pair) -> Iterator[Any]:
    if pair.kind != "revisions":
        yield pair.variants
        return
    old, new = (
        f"from typing import Any\nimport numpy as np\n{inspect.getsource(function)}work = {function.__name__}"
        for function in pair.variants.values()
    )
    git = "git -c user.name=xlalab -c user.email=xlalab@example.invalid -c commit.gpgsign=false"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("subject.py").write_text(old)
        for step in ("init", "add .", "commit -m old"):
            subprocess.run(f"{git} {step}".split(), check=True, capture_output=True)
        Path("subject.py").write_text(new + "\n")
        yield xlalab.revisions("subject:work", "HEAD", ".")


def rows_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.rows.pickle"


def run_once(names: Sequence[str], folder: Path) -> list[str]:
    xlalab.sweep({"start the worker": lambda: None})
    for name in names:
        saving: dict[str, Any] = {"out": folder / f"{name}.jsonl", "overwrite": True}
        start = time.perf_counter()
        if name in PAIRS:
            with as_variants(pair := made_ready(PAIRS[name])) as variants:
                results = xlalab.sweep(variants, pair.setup, {"n": pair.sizes}, **saving)
        else:
            results = xlalab.study(name).run(HEADLINES[name], variants=["old", "new"], **saving)
        seconds = time.perf_counter() - start
        if results.failed:
            print(name, results.to_markdown(), file=sys.stderr)
        table = results.table().query("metric == 'time'")
        table.assign(subject=name, seconds=seconds / max(1, len(table))).to_pickle(rows_file(folder, name))
    return [*names]


def measure(names: Sequence[str], loads: Sequence[str], runs: int, folder: Path) -> pd.DataFrame:
    """The loads take turns, so that each sees the machine over the whole span. Kept runs are not repeated."""
    tables = []
    for run, load in itertools.product(range(runs), loads):
        (place := folder / load / str(run)).mkdir(parents=True, exist_ok=True)
        in_new_processes(
            run_once, [name for name in names if not rows_file(place, name).exists()], load, place
        )
        tables += [pd.read_pickle(rows_file(place, name)).assign(load=load, run=run) for name in names]
    return pd.concat(tables, ignore_index=True)


def magic_seconds() -> float:
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext xlalab\ndata = list(range(1000))")
    found = []
    for _ in range(6):
        start = time.perf_counter()
        shell.run_cell_magic("compare", "", "sorted(data)[-1]\nmax(data)")
        found.append(time.perf_counter() - start)
    return float(np.median(found[1:]))


def judged(rows: pd.DataFrame, loops: Loops) -> pd.DataFrame:
    """The rows beside their plain loops, and beside the other runs of their case."""

    def beside_loop(row: Any) -> dict[str, float]:
        if row.subject not in PAIRS:
            return {}
        old, new = np.array(loops[f"{row.load}/{row.subject}/{row.params['n']}"]).T
        ratios = new / old
        return {"loop_old": old.mean(), "loop_new": new.mean(), "least": ratios.min(), "most": ratios.max()}

    columns = ["loop_old", "loop_new", "least", "most"]
    rows = rows.join(pd.DataFrame(map(beside_loop, rows.itertuples()), columns=columns, dtype=float))
    rows["loop"] = rows.loop_new / rows.loop_old
    # A row with no ratio is as far off as can be.
    rows["off"] = np.exp(np.log(rows.ratio / rows.loop).abs()).fillna(np.inf).where(rows.loop.notna())
    # The loop is noisy too, so each of its processes must disagree.
    rows["contradicted"] = (
        ((rows.verdict == "better") & (rows.least >= 1))
        | ((rows.verdict == "worse") & (rows.most <= 1))
        | ((rows.verdict == "same") & ((rows.least > 1.05) | (rows.most < 0.95)))
    )
    logs = rows.assign(log=np.log(rows.ratio)).groupby(CASE).log
    rows["holds"] = np.exp(logs.transform("mean")).between(rows.ratio_low, rows.ratio_high)
    rows["scatter"] = logs.transform("std")
    rows["half_width"] = np.log(rows.ratio_high / rows.ratio_low) / 2
    return rows


def neighbour_errors(rows: pd.DataFrame) -> pd.Series:
    """How far each run's step in time from one size to the next lies from the mean step."""
    steps = np.log(rows[["base_value", "value"]]).groupby([rows.load, rows.subject, rows.run]).diff()
    return (steps - steps.groupby([rows.load, rows.subject]).transform("mean")).abs().stack().dropna()


def targets(rows: pd.DataFrame, magic: float) -> Iterator[tuple[str, ...]]:
    def line(what: str, value: float, form: str, bound: str, limit: float) -> tuple[str, ...]:
        met = value <= limit if bound == "at most" else value >= limit
        shown = "not run" if pd.isna(value) else form.format(value) if met else f"**{form.format(value)}**"
        return what, shown, f"{bound} {form.format(limit)}"

    looped, several = rows[rows.loop.notna()], bool(rows.run.max())
    identical, planted = (rows[rows.subject.str.endswith(end)].verdict for end in ("identical", "+5%"))
    even = rows[~rows.subject.isin([name for name, pair in PAIRS.items() if pair.uneven])]
    plain = rows[rows.subject.map(KINDS).eq("Python") & ~rows.subject.str.contains("numba")]
    holds = (rows.holds if several else rows.holds * np.nan).astype(float)
    share = "{:.1%}"
    yield line("Verdicts that the plain loop contradicts", looped.contradicted.sum(), "{}", "at most", 0)
    yield line("Ratios within 10% of the plain loop's", (looped.off <= 1.1).mean(), share, "at least", 0.9)
    yield line("The furthest from it", looped.off.max(), "{:.2f}×", "at most", 1.5)
    yield line("The interval holds the mean of the runs", holds.mean(), share, "at least", 0.9)
    yield line("The same, worst subject", holds.groupby(rows.subject).mean().min(), share, "at least", 0.85)
    yield line(
        "Identical: better or worse", identical.isin(["better", "worse"]).mean(), share, "at most", 0.01
    )
    yield line("+5%: worse", planted.eq("worse").mean(), share, "at least", 0.95)
    yield line("Half-width of even subjects, median", even.half_width.median(), share, "at most", 0.028)
    yield line("Scatter of even subjects, median", even.scatter.median(), share, "at most", 0.01)
    neighbours = neighbour_errors(rows).median() if several else np.nan
    yield line("A step between sizes against its mean, median", neighbours, share, "at most", 0.02)
    yield line("A case with nothing to compile, median", plain.seconds.median(), "{:.2f} s", "at most", 1.22)
    yield line("A warm `%%compare` of two lines", magic, "{:.2f} s", "at most", 1.5)


CASE_HEADINGS = (
    *("Subject", "Load", "Loop, µs", "xlalab, µs", "Loop's ratio", "xlalab's", "Furthest"),
    *("Holds the mean", "Half-width", "Verdicts", "Shared", "Seconds"),
)


def cases(rows: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    for (subject, benchmark, load), own in rows.groupby(["subject", "benchmark", "load"]):
        mid = own.median(numeric_only=True)
        looped = subject in PAIRS
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in own.verdict.value_counts().items())
        yield (
            f"{subject}, {benchmark}",
            load,
            f"{mid.loop_old * 1e6:.4g}, {mid.loop_new * 1e6:.4g}" if looped else "",
            f"{mid.base_value * 1e6:.4g}, {mid.value * 1e6:.4g}",
            f"{mid.loop:.3g} ({mid.least:.3g} to {mid.most:.3g})" if looped else "",
            f"{mid.ratio:.3g} ({own.ratio.min():.3g} to {own.ratio.max():.3g})",
            f"{own.off.max():.2f}×" if looped else "",
            f"{own.holds.mean():.0%}" if len(own) > 1 else "",
            f"{mid.half_width:.1%}",
            f"**{verdicts}**" if own.contradicted.any() else verdicts,
            f"{own.core.eq('shared').mean():.0%}",
            f"{mid.seconds:.2f}",
        )


def between_runs(rows: pd.DataFrame, folder: Path) -> Iterator[tuple[str, ...]]:
    """Each saved run against the one before it, as `compare --base` judges them. The code is the same."""
    tables = []
    for subject, own in rows.groupby("subject"):
        runs = own[["load", "run"]].drop_duplicates().itertuples(index=False)
        files = [folder / load / str(run) / f"{subject}.jsonl" for load, run in runs]
        tables += [xlalab.read(run, base=base).table() for base, run in itertools.pairwise(files)]
    for core, own in pd.concat(tables).query("metric == 'time'").groupby("core") if tables else ():
        middle, high = np.expm1(np.log(own.ratio).abs().quantile([0.5, 0.95]))
        alarms = own.verdict.isin(["better", "worse"]).mean()
        yield core, str(len(own)), f"{alarms:.1%}", f"{middle:.1%}", f"{high:.1%}"


def show(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    print(*(f"| {' | '.join(line)} |" for line in (headings, ["---"] * len(headings), *lines)), "", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="only the subjects whose names match this expression")
    parser.add_argument("--runs", type=int, default=5, help="of each subject under each load")
    parser.add_argument("--load", choices=LOADS, help="only this one")
    parser.add_argument("--loops", type=Path, help="keep the plain loops' figures here, and use those it has")
    parser.add_argument("--folder", type=Path, help="keep the runs here, and use those it has")
    options = parser.parse_args()
    if not (names := [name for name in KINDS if re.search(options.filter, name)]):
        parser.error(f"no subject matches; they are: {'; '.join(KINDS)}")
    loads = [options.load] if options.load else [*LOADS]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XLALAB_HOME"] = scratch
        folder = (options.folder or Path(scratch)).resolve()
        loops = plain_loops(names, loads, options.loops or Path(scratch, "loops.json"))
        rows = judged(measure(names, loads, options.runs, folder), loops)
        magic = magic_seconds() if re.search(options.filter, "%%compare") else np.nan
        show(CASE_HEADINGS, cases(rows))
        between = ("Cores", "Rows", "Called better or worse", "Change, median", "Change, 95th percentile")
        show(between, between_runs(rows, folder))
        show((f"Over {len(rows)} rows", "Measured", "Target"), targets(rows, magic))
