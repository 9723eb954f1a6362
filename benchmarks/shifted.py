"""Identical C++ at two addresses: `python -m benchmarks.shifted`. Any `better` or `worse` is false."""

import collections
import os
import statistics
import tempfile
from dataclasses import replace

import numpy as np

import xlalab
from xlalab.document import markdown
from xlalab.document.blocks import Table
from xlalab.measure.own import own_experiment
from xlalab.measure.presets import PRESETS
from xlalab.measure.run import Run

RUNS, SHIFT = 10, 47
# Without -O2's alignment, a loop lies wherever the bytes before it leave it.
FLAGS = {"aligned": [], "not aligned": ["-O1"]}
LOOPS = {"sum": "total += x[i];", "count": "if (x[i] > 127) ++total;"}
SOURCE = """extern "C" int64_t f(const uint8_t* x, int64_t n) {{
  int64_t total = 0;
  for (int64_t i = 0; i < n; ++i) {}
  return total;
}}"""


def setup(n: int) -> tuple[np.ndarray, int]:
    return np.random.default_rng(0).integers(0, 256, n, np.uint8), n


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XLALAB_HOME"] = scratch
        lines = []
        for loop, body in LOOPS.items():
            for name, flags in FLAGS.items():
                padded = [*flags, f"-fpatchable-function-entry={SHIFT},{SHIFT}"]
                source = SOURCE.format(body)
                variants = {"old": xlalab.cpp(source, "f", flags), "new": xlalab.cpp(source, "f", padded)}
                experiment = own_experiment(variants, setup, {"n": [1000]})
                # With one salt, a warm worker would give every run the same placements.
                runs = [Run(experiment, replace(PRESETS["quick"], salt=n)).execute() for n in range(RUNS)]
                rows = [run.comparisons[0] for run in runs]
                said = collections.Counter(row.verdict for row in rows)
                quiet = (run.samples.query("core == 'quiet'").value for run in runs)
                spread = statistics.median(times.max() / times.min() for times in quiet if len(times))
                width = statistics.median(row.estimate.half_width() for row in rows)
                counts = (f"{count} of {RUNS}" for count in (said["better"] + said["worse"], said["same"]))
                lines.append((f"{loop}, {name}", f"{spread:.2f}×", *counts, f"{width:.1%}"))
        headings = ("Loop", "Slowest pass over fastest", "better or worse", "same", "Half-width, median")
        print(markdown.render([Table.of(headings, lines, "<>")]))
