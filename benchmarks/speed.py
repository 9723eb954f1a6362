"""How long a user waits: `python -m benchmarks.speed`."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.components.report import Line, markdown
from xlalab import studies
from xlalab.measure.run import Run
from xlalab.measure.worker.warm import warm_worker

XLALAB = str(Path(sys.executable).with_name("xlalab"))
OLD_AND_NEW = ["old", "new"]
_FIRST_CASE = """
import sys, xlalab
from xlalab.measure.run import Run
run = Run(xlalab.study(sys.argv[1]).experiment(variants=["old", "new"]))
run.execute(lambda progress: progress.done and run.stop())
"""


def within(what: str, seconds: float, limit: float) -> Line:
    return Line(what, f"{seconds:.2g} s", f"within {limit:g} s", seconds <= limit)


def command_seconds(*command: str, **variables: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    return time.perf_counter() - start


def start_seconds(study: str, home: str) -> float:
    """From the start of a new process to the result of the study's first case."""
    return command_seconds(sys.executable, "-c", _FIRST_CASE, study, XLALAB_HOME=home)


def stop_seconds(after: float) -> float:
    run = Run(studies.find("reachability").experiment({"n": [32768]}), "thorough")
    thread = threading.Thread(target=run.execute)
    thread.start()
    time.sleep(after)
    start = time.perf_counter()
    run.stop()
    thread.join()
    return time.perf_counter() - start


def stops_that_keep_the_worker(moments: tuple[float, ...]) -> int:
    experiment, kept = studies.find("reachability").experiment(variants=OLD_AND_NEW), 0
    for after in moments:
        run, worker = Run(experiment), warm_worker()
        threading.Timer(after, run.stop).start()
        run.execute()
        kept += run.stopped and worker.alive
    return kept


def measure() -> Iterator[Line]:
    for study in studies.names():
        with tempfile.TemporaryDirectory() as home:
            first, second = (start_seconds(study, home) for _ in range(2))
        measured = f"{second:.1f} s, {second / first:.0%} of the first's {first:.1f} s"
        yield Line(f"{study}: a second start", measured, "at most 40%; aims at 4 s", second <= 0.4 * first)
    for study in studies.names():
        with tempfile.TemporaryDirectory() as home:
            seconds = command_seconds(
                XLALAB, "run", study, "--variants", ",".join(OLD_AND_NEW), XLALAB_HOME=home
            )
        yield within(f"`xlalab run {study} --variants old,new`, from cold", seconds, 30)
    kept = stops_that_keep_the_worker((0.2, 0.5, 1, 2, 3))
    yield Line("Stops that leave the worker warm", f"{kept} of 5", "all", kept == 5)
    yield within("Stop, slowest of five moments", max(map(stop_seconds, (0.3, 1.5, 3, 5, 8))), 0.5)
    for what, command, limit in (
        ("`xlalab --help`", [XLALAB, "--help"], 0.5),
        ("`import xlalab`, with Python's start", [sys.executable, "-c", "import xlalab"], 0.3),
    ):
        yield within(
            f"{what}, median of 5", statistics.median(command_seconds(*command) for _ in range(5)), limit
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["XLALAB_HOME"] = home
        print(markdown(list(measure())))
