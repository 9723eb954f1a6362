"""How often `xlalab bisect` names a planted step, and blames none: `python -m benchmarks.bisect`."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMITS, STEP = 64, 1.1
_GIT = "git -c user.name=xlalab -c user.email=xlalab@example.invalid -c commit.gpgsign=false"
_PACKAGE = """def work():
    total = 0
    for i in range({count}):
        total += i % 7
    return total
{unrelated}
"""


def plant(folder: Path, guilty: int | None, rng: random.Random) -> None:
    """Every commit changes the file, and so where its code and data lie."""

    def git(*words: str) -> None:
        subprocess.run([*_GIT.split(), *words], cwd=folder, check=True, capture_output=True)

    (folder / "benchmarks").mkdir(parents=True)
    (folder / "benchmarks/main.py").write_text("import pkg\n\ndef time_work():\n    pkg.work()\n")
    git("init", "-b", "main")
    unrelated = ""
    for number in range(COMMITS + 1):
        unrelated += f"def helper{number}():\n    return {'x' * rng.randrange(200)!r}\n"
        count = round(2000 * (STEP if guilty and number >= guilty else 1))
        (folder / "pkg.py").write_text(_PACKAGE.format(count=count, unrelated=unrelated))
        git("add", "-A")
        git("commit", "-m", f"change {number}")


def search(guilty: int | None, rng: random.Random) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plant(folder := Path(scratch) / "project", guilty, rng)
        command = [sys.executable, "-m", "xlalab", "bisect", "benchmarks", f"main~{COMMITS}..main"]
        start, variables = time.perf_counter(), {**os.environ, "XLALAB_HOME": f"{scratch}/home"}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=True)
    answer = done.stdout.partition("\n")[0]
    is_right = answer.count('("change ') == bool(guilty) and (not guilty or f'"change {guilty}"' in answer)
    runs = done.stderr.count(" comparing ") + done.stderr.count("confirming ")
    print(
        f"| {guilty or 'none'} | {is_right} | {runs} | {time.perf_counter() - start:.0f} | {answer} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="with a step; half as many have none")
    runs, rng = parser.parse_args().runs, random.Random(0)
    print("| Planted at | Right | Comparisons | Seconds | Answer |\n|---|---|---|---|---|")
    for guilty in [*(rng.randint(1, COMMITS) for _ in range(runs)), *[None] * (runs // 2)]:
        search(guilty, rng)
