"""How often the gate turns red by chance, and how often it catches a regression: `python -m benchmarks.gate`.

The timings are simulated, as those of an asv suite. The judge, the choice of suspects and the gate are real.
"""

import argparse
import math
import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from xlalab.document import markdown
from xlalab.document.blocks import Table
from xlalab.measure import presets
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.gate import gate, suspects
from xlalab.results.records import Batch, Header

PERCENT, PLANTED = 5, 1.3
SUITES = (10, 100, 1000)
HEADER = Header("simulated", ("old", "new"), design="guests")
PLANNED = presets.for_guests(presets.PRESETS["quick"])


class Runner(NamedTuple):
    scatter: float  # of a side's log time between passes; three times as much on a shared core
    shared: float  # the share of passes on a shared core
    strays: float  # the share of times that are 1.2 to 2 times as long, with nothing else to show it


RUNNERS = {
    "calm": Runner(0.01, 0.1, 0.0),
    "noisy": Runner(0.05, 0.5, 0.02),
    "seldom quiet": Runner(0.03, 0.85, 0.02),
    "never quiet": Runner(0.03, 1.0, 0.02),
}


def passes(name: str, ratio: float, numbers: range, runner: Runner, rng: random.Random) -> Iterator[Batch]:
    for number in numbers:
        is_shared = rng.random() < runner.shared
        old, new = (
            time
            * rng.lognormvariate(0, runner.scatter * (3 if is_shared else 1))
            * (rng.uniform(1.2, 2) if rng.random() < runner.strays else 1)
            for time in (1.0, ratio)
        )
        core = "shared" if is_shared else "quiet"
        values, logs = {"old": old, "new": new}, {"new": math.log(new / old)}
        yield Batch(name, "time", number, None, core, 10, values, logs, pass_number=number)


def measured(name: str, ratio: float, runner: Runner, rng: random.Random) -> tuple[Comparison, Comparison]:
    """A row after its planned passes, and after any further ones."""
    batches = [*passes(name, ratio, range(PLANNED.processes), runner, rng)]
    [first] = Results(HEADER, batches).comparisons
    if not suspects([first], PERCENT):
        return first, first
    batches += passes(name, ratio, range(PLANNED.processes, presets.further(PLANNED).processes), runner, rng)
    return first, Results(HEADER, batches).comparisons[0]


def outcome(rows: list[Comparison]) -> str:
    suite = Results(HEADER, [])
    suite.comparisons = rows  # A row's verdict depends on no other, so one set of rows serves all sizes.
    return gate(suite, PERCENT).outcome


def rates(name: str, runner: Runner, trials: int) -> Iterator[tuple[str, ...]]:
    rng = random.Random(name)
    counts = {size: Counter[str]() for size in SUITES}
    further = 0
    for _ in range(trials):
        unchanged = [measured(str(i), 1.0, runner, rng) for i in range(max(SUITES))]
        further += sum(first is not last for first, last in unchanged)
        for size, count in counts.items():
            for start in range(0, min(len(unchanged), 10 * size), size):
                before, rows = map(list, zip(*unchanged[start : start + size], strict=True))
                first, last = measured("planted", PLANTED, runner, rng)
                found = outcome([last, *rows[1:]])
                count.update(
                    suites=1,
                    red=int(outcome(rows) != "passed"),
                    stopped=int(found != "passed"),
                    failed=int(found == "failed"),
                    at_once=int(outcome([first, *before[1:]]) == "failed"),
                )
    for size, count in counts.items():
        shares = (f"{count[key] / count['suites']:.1%}" for key in ("red", "stopped", "failed", "at_once"))
        yield name, f"{size:,}", f"{count['suites']:,}", *shares, f"{further / trials / max(SUITES):.0%}"


def main(trials: int) -> None:
    rows = [row for name, runner in RUNNERS.items() for row in rates(name, runner, trials)]
    headings = (
        *("Runner", "Rows", "Suites", "Unchanged: red", "30% worse: red", "30% worse: exit 1"),
        *("The same, with no further passes", "Suspects"),
    )
    print(markdown.render([Table.of(headings, rows, "<>")]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="suites of 1,000 rows for each runner")
    main(**vars(parser.parse_args()))
