"""A real project's asv suite, beside `asv continuous`: `python -m benchmarks.suites`.

It downloads PyWavelets' source, and commits it three times: as the base, with a changed comment, and with a
planted slowdown. Each tool builds each commit before anything is timed.
"""

import argparse
import io
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.parse
import urllib.request
from collections import Counter
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from xlalab.document import markdown
from xlalab.document.blocks import Table

PROJECT, VERSION = "pywavelets", "1.9.0"
INDEX = f"https://pypi.org/simple/{PROJECT}/"
# Each discrete transform, with one wavelet, mode and type, at the smallest size and at 256.
FILTER = r"dwt_benchmarks\..*\((2, )?(16|256), 'db4'(, 'symmetric'|, <class 'numpy.float64'>)?\)"
ONE_ROW = r"time_dwt\(16, 'db4', 'symmetric'\)"
PLANTED, MARGIN = 1.05, 1.02
# Every commit has the wrapper, so that they differ only in the factor.
PLANT = """

def _stretched(function, factor={factor}):  # {comment}
    from time import perf_counter

    def stretched(*args, **kwargs):
        start = perf_counter()
        result = function(*args, **kwargs)
        end = start + factor * (perf_counter() - start)
        while perf_counter() < end:
            pass
        return result

    return stretched


for _name in ("dwt", "idwt", "wavedec", "waverec"):
    for _suffix in ("", "2", "n"):
        globals()[_name + _suffix] = _stretched(globals()[_name + _suffix])
"""
COMMITS = {"main": (1.0, "base"), "identical": (1.0, "the same"), "planted": (PLANTED, "slower")}


@dataclass
class Tally:
    verdicts: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def share(self, *wanted: str) -> str:
        count = sum(verdict in wanted for verdict in self.verdicts)
        return f"{count} of {len(self.verdicts)} ({count / len(self.verdicts):.1%})"


def git(root: Path, *arguments: str) -> None:
    who = ("-c", "user.name=xlalab", "-c", "user.email=xlalab@example.invalid")
    subprocess.run(["git", *who, *arguments], cwd=root, check=True, capture_output=True)


def make_repository(folder: Path) -> Path:
    if (root := folder / f"{PROJECT}-{VERSION}").exists():
        return root
    listing = urllib.request.urlopen(INDEX).read().decode()
    link = re.findall(rf'href="([^"#]+{re.escape(root.name)}\.tar\.gz)', listing)[0]
    with tarfile.open(
        fileobj=io.BytesIO(urllib.request.urlopen(urllib.parse.urljoin(INDEX, link)).read())
    ) as sdist:
        sdist.extractall(folder, filter="data")
    settings = {"version": 1, "project": "pywt", "repo": str(root), "branches": ["main"]}
    settings |= {"benchmark_dir": str(root / "benchmarks/benchmarks"), "environment_type": "virtualenv"}
    settings |= {"matrix": {"req": {"numpy": [metadata.version("numpy")]}}, "build_cache_size": len(COMMITS)}
    settings |= {"build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"]}
    settings |= {"install_command": ["in-dir={env_dir} python -m pip install --no-deps {wheel_file}"]}
    settings |= {"uninstall_command": [f"return-code=any python -m pip uninstall -y {PROJECT}"]}
    (folder / "asv.conf.json").write_text(json.dumps(settings))
    git(root, "init", "-b", "source")
    original = (package := root / "pywt/__init__.py").read_text()
    for name, (factor, comment) in COMMITS.items():
        git(root, "checkout", "-b", name)
        package.write_text(original + PLANT.format(factor=factor, comment=comment))
        git(root, "add", "-A")
        git(root, "commit", "-m", name)
    return root


def with_xlalab(root: Path, commit: str, pattern: str) -> list[str]:
    git(root, "checkout", commit)
    words = ["run", "benchmarks", "--against", "main", "--filter", pattern, "--format", "json"]
    done = subprocess.run([sys.executable, "-m", "xlalab", *words], cwd=root, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [row["verdict"] for row in json.loads(done.stdout)]


def with_asv(root: Path, commit: str, pattern: str, rounds: int) -> list[str]:
    """With xlalab's margin as its factor. At its default of 1.1 it could not report 5%."""
    shutil.rmtree(root.parent / "results", ignore_errors=True)  # It would print earlier runs' rows too.
    asv = [sys.executable, "-m", "asv"]
    subprocess.run([*asv, "machine", "--yes"], cwd=root.parent, check=True, capture_output=True)
    options = [
        "--no-only-changed",
        "--interleave-rounds",
        f"--factor={MARGIN}",
        f"--attribute=rounds={rounds}",
    ]
    command = [*asv, "continuous", *options, f"--bench={pattern}", "main", commit]
    done = subprocess.run(command, cwd=root.parent, capture_output=True, text=True)
    # It also lists the parameters that were not asked for, with no time.
    marks = re.findall(r"^\| (.) +\| \d.*\| dwt_benchmarks\.", done.stdout, re.M)
    if not marks:
        sys.exit(done.stdout + done.stderr)
    return [{"+": "worse", "-": "better"}.get(mark, "unchanged") for mark in marks]


def measure(root: Path, runs: dict[str, int]) -> None:
    tallies = {(tool, commit): Tally() for tool in ("xlalab", "asv continuous") for commit in runs}
    rounds = 4
    for commit, count in runs.items():
        for _ in range(count):
            ours, theirs = tallies["xlalab", commit], tallies["asv continuous", commit]
            start = time.perf_counter()
            ours.verdicts += with_xlalab(root, commit, FILTER)
            middle = time.perf_counter()
            theirs.verdicts += with_asv(root, commit, FILTER, rounds)
            ours.seconds.append(middle - start)
            theirs.seconds.append(time.perf_counter() - middle)
            print(
                f"{commit}: {ours.seconds[-1]:.0f} s, and {theirs.seconds[-1]:.0f} s in {rounds} rounds",
                file=sys.stderr,
            )
            print(Counter(ours.verdicts), Counter(theirs.verdicts), file=sys.stderr)
            # asv gets as many rounds as take the time that xlalab does.
            rounds = max(2, math.ceil(rounds * ours.seconds[-1] / theirs.seconds[-1]))
    rows = []
    for tool in ("xlalab", "asv continuous"):
        same, slower = tallies[tool, "identical"], tallies[tool, "planted"]
        seconds = sum(same.seconds + slower.seconds) / sum(runs.values())
        found = same.share("better", "worse"), slower.share("worse"), slower.share("better")
        rows.append((tool, *found, f"{seconds:.0f}"))
    headings = ("", "Identical: better or worse", "+5%: worse", "+5%: better", "Seconds a run")
    print(
        markdown.render([Table.of(headings, [*rows, ("Target", "under 1%", "at least 90%", "", "")], "<>")])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--identical", type=int, default=3, help="runs of the unchanged code")
    parser.add_argument("--planted", type=int, default=2, help="runs of the slower code")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the builds for next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (options.keep or Path(scratch)).absolute()).mkdir(exist_ok=True)
        # asv keeps its description of the machine in the home folder.
        os.environ |= {"XLALAB_HOME": str(folder / "xlalab"), "HOME": str(folder)}
        root = make_repository(folder)
        if not (built := folder / "built").exists():
            for commit in ("identical", "planted"):
                with_xlalab(root, commit, ONE_ROW), with_asv(root, commit, ONE_ROW, 1)
            built.touch()
        measure(root, {"identical": options.identical, "planted": options.planted})


if __name__ == "__main__":
    main()
