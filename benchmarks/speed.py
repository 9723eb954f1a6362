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

XLALAB = str(Path(sys.executable).with_name("xlalab"))
OLD_AND_NEW = ["old", "new"]


def within(what: str, seconds: float, limit: float) -> Line:
    return Line(what, f"{seconds:.2g} s", f"within {limit:g} s", seconds <= limit)


def command_seconds(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def first_point_seconds(study: str) -> float:
    """From pressing Run again to the first case's result, on a worker that has run the study before."""
    experiment = studies.find(study).experiment(variants=OLD_AND_NEW)
    for _ in ("cold", "warm"):
        start = time.perf_counter()
        run = Run(experiment)
        run.execute(lambda progress, run=run: progress.done and run.stop())
    return time.perf_counter() - start


def stop_seconds(after: float) -> float:
    run = Run(studies.find("reachability").experiment({"n": [32768]}), "thorough")
    thread = threading.Thread(target=run.execute)
    thread.start()
    time.sleep(after)
    start = time.perf_counter()
    run.stop()
    thread.join()
    return time.perf_counter() - start


def measure() -> Iterator[Line]:
    for study in studies.names():
        seconds = command_seconds(XLALAB, "run", study, "--variants", ",".join(OLD_AND_NEW))
        yield within(f"`xlalab run {study} --variants old,new`, from cold", seconds, 30)
    yield within("First point of a rerun, slowest study", max(map(first_point_seconds, studies.names())), 1)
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
