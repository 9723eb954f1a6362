"""How often xlalab's verdicts are right, idle and beside two busy loops: `python -m benchmarks.calibration`.

A change is planted as extra trips round a dependent chain, so the true ratio is known.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import peer_tools
from benchmarks.chain import chain_experiment
from benchmarks.load import busy_loops
from xlalab.document import markdown
from xlalab.document.blocks import Table
from xlalab.measure.presets import PRESETS
from xlalab.measure.run import Run
from xlalab.results.comparison import Comparison

# With a call's fixed cost of a trip or two, 18 trips against 19 is about 5%.
SIZES = {
    "20 ns": {"old": 18, "identical": 18, "+5%": 19},
    "1 µs": {"old": 800, "identical": 800, "+5%": 840, "+1%": 808},
    "100 µs": {"old": 80_000, "identical": 80_000, "+5%": 84_000},
}
SECONDS = PRESETS["quick"].seconds  # of measuring in one trial, shared by all its variants


def trial(trips: Mapping[str, int], salt: int) -> dict[str, Comparison]:
    """One quick run, on placements of its own."""
    preset = replace(PRESETS["quick"], seconds=SECONDS / (len(trips) / 2), salt=salt)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(chain_experiment("calibration", {"chain": trips}), preset, out=Path(folder) / "run.jsonl")
        return {row.variant: row for row in run.execute().comparisons}


def fixed_cost() -> float:
    """What a call costs besides its chain, in trips: the state goes through memory once."""
    short = SIZES["20 ns"]["old"]
    long = 4 * short
    ratio = statistics.median(trial({"old": short, "long": long}, salt=i)["long"].ratio for i in range(15))
    return (long - ratio * short) / (ratio - 1)


def verdict_row(
    load: str, size: str, trials: Sequence[dict[str, Comparison]], fixed: float
) -> tuple[str, ...]:
    trips = SIZES[size]

    def share(variant: str, verdicts: set[str], margin: float = 2.0) -> str:
        if variant not in trips:
            return ""
        return (
            f"{statistics.fmean(replace(t[variant], margin=margin).verdict in verdicts for t in trials):.0%}"
        )

    def coverage(variant: str) -> str:
        truth = (trips[variant] + fixed) / (trips["old"] + fixed)
        intervals = [t[variant].interval for t in trials]
        return f"{statistics.fmean(low <= truth <= high for low, high in intervals):.0%}"

    cells = (
        share("identical", {"better", "worse"}),
        share("+5%", {"worse"}),
        share("+1%", {"worse"}, margin=0.5),
        " / ".join(coverage(variant) for variant in trips if variant != "old"),
        f"{statistics.median(t['+5%'].estimate.half_width() for t in trials):.3%}",
    )
    return (f"{size}, {load}", *cells)


def tool_errors(count: int, fixed: float) -> dict[str, list[float]]:
    """Each tool's error in the ratio of a planted +5% at 1 µs, with the same time for each."""
    old, new = SIZES["1 µs"]["old"], SIZES["1 µs"]["+5%"]
    ours = [trial({"old": old, "new": new}, salt=-2 - i)["new"].ratio for i in range(count)]
    ratios = {"xlalab": ours, **peer_tools.ratios(old, new, count, SECONDS / 2)}
    truth = (new + fixed) / (old + fixed)
    return {tool: [abs(ratio - truth) for ratio in found] for tool, found in ratios.items()}


def main(trials: int, peer_trials: int) -> None:
    start = time.monotonic()
    fixed = fixed_cost()
    print(f"A call's fixed cost is {fixed:.2f} trips.\n")
    verdicts = []
    errors = {}
    for load, loops in (("idle", 0), ("busy", 2)):
        with busy_loops(loops):
            for size, trips in SIZES.items():
                done = [trial(trips, salt=hash((load, size, i))) for i in range(trials)]
                verdicts.append(verdict_row(load, size, done, fixed))
                print(f"measured {size}, {load}", file=sys.stderr)
            errors[load] = tool_errors(peer_trials, fixed) if peer_trials else {}
    misses = [
        (tool, *(f"{pick(errors[load][tool]):.2%}" for load in errors for pick in (statistics.median, max)))
        for tool in errors["idle"]
    ]
    of_verdicts = (
        "Kernel",
        "Identical: better or worse",
        "+5%: worse",
        "+1%: worse",
        "Coverage",
        "Half-width",
    )
    of_misses = ("Error in the ratio", "Idle, median", "Idle, worst", "Busy, median", "Busy, worst")
    print(markdown.render([Table.of(of_verdicts, verdicts, "<>"), Table.of(of_misses, misses, "<>")]))
    print(f"The whole benchmark took {(time.monotonic() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--peer-trials", type=int, default=30)
    main(**vars(parser.parse_args()))
