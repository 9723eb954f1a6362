"""What share of a quick run goes on checks: `python -m benchmarks.checks`.

All that prepares a case counts, so this is an upper bound. Nothing is left to compile: the unkind case.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import xlalab
from benchmarks.pairs import CURVES, Pair
from xlalab.document import markdown
from xlalab.document.blocks import Strong, Table
from xlalab.results.records import Visit

RUNS, TARGET = 3, 0.2


def subjects() -> Iterator[tuple[str, Pair]]:
    import jax

    yield from CURVES.items()
    yield (
        "branch, varied input",
        Pair(CURVES["branch"].variants, lambda n, rng: rng.random(n), (1000, 100_000)),
    )
    yield (
        "pandas, varied input",
        Pair(
            {"old": lambda d: d.groupby("k").v.sum(), "new": lambda d: d.v.groupby(d.k).sum()},
            lambda n, rng: pd.DataFrame({"k": rng.integers(0, 10, n), "v": rng.random(n)}),
            (1000, 100_000),
        ),
    )

    def layer(a: np.ndarray) -> jax.Array:
        return jax.numpy.tanh(jax.numpy.dot(a, a))

    variants = {"old": layer, "new": jax.jit(layer)}
    yield "JAX, varied input", Pair(variants, lambda n, rng: rng.random((n, n), np.float32), (16, 256))


def share(pair: Pair) -> float:
    start = time.perf_counter()
    results = xlalab.sweep(pair.variants, pair.setup, {"n": pair.sizes})
    assert not results.failed, results.to_markdown()
    return sum(visit.checking_seconds or 0 for visit in results.of_kind(Visit)) / (
        time.perf_counter() - start
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XLALAB_HOME"] = scratch
        rows = []
        for name, pair in subjects():
            share(pair)  # compiles
            found = statistics.median(share(pair) for _ in range(RUNS))
            rows.append((name, f"{found:.0%}", "yes" if found < TARGET else Strong("no")))
    print(
        markdown.render([Table.of(("Pair", "Spent on checks", f"Under {TARGET:.0%}"), rows, "<><")]), end=""
    )
