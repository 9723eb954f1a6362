"""Sweeps simulated from known cost functions, in nanoseconds."""

import numpy as np

from xlalab.results import Results
from xlalab.results.records import Benchmark, Header, Sample

POWERS = [2**power for power in range(17)]


def simulated(old, new, sizes=POWERS, seed=0, noise=0.003, family="f", machine=None):
    random = np.random.default_rng(seed)
    records = []
    for n in sizes:
        name = f"{family}/{n}"
        records.append(Benchmark(name, family, {"n": n}, elements=n, working_set=8 * n))
        for variant, cost in {"old": old, "new": new}.items():
            values = 1e-9 * cost(n) * random.lognormal(0, noise, 10)
            records += [Sample(name, variant, "time", float(value)) for value in values]
    return Results(Header(family, ("old", "new"), machine=machine or {}), records)
