"""Results with known ratios, made without a clock."""

import math
import random

from xlalab.measure.grid import combinations
from xlalab.results import Results
from xlalab.results.records import Batch, Benchmark, Header

MACHINE = {"cpu": "Simulated CPU", "cores": 4}


def benchmarks(family, elements=None, **grid):
    return [
        Benchmark("/".join([family, *map(str, point.values())]), family, point, elements and point[elements])
        for point in combinations(grid)
    ]


def simulated(cases, ratios=None, *, noise=0.004, metrics=("time",), extra=(), name="simulated"):
    """`ratios` gives each variant its ratio to the first: a number, or a function of the benchmark."""
    ratios = ratios or {"old": 1, "new": 0.8}
    rng, records = random.Random(0), list(cases)
    for case in cases:
        base = 2e-8 * (1 + math.prod(v for v in case.params.values() if type(v) is int))
        for metric in metrics:
            for placement in range(8):
                logs = {
                    variant: math.log(ratio(case) if callable(ratio) else ratio) + rng.gauss(0, noise)
                    for variant, ratio in list(ratios.items())[1:]
                }
                centre = base * math.exp(rng.gauss(0, 10 * noise))
                values = {next(iter(ratios)): centre} | {v: centre * math.exp(x) for v, x in logs.items()}
                records.append(
                    Batch(case.name, metric, 0, placement, "quiet", 20, values, logs, 0.0, placement)
                )
    return Results(
        Header(name, tuple(ratios), preset="quick", machine=MACHINE, design="interleaved"), [*records, *extra]
    )
