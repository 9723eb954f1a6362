"""The metrics that are sampled, and not timed in rounds."""

from xlalab.results.notes import note
from xlalab.results.records import Metric, Record, Sample

SAMPLES = 6  # of memory and of compile time, in a run

# `exact` lets equal samples count as free of noise, as with most memory, or with nothing to compile.
METRICS = {
    "memory": Metric("memory", "B", exact=True),
    "compile": Metric("compile", "s", exact=True),
    "peakmem": Metric("peakmem", "B"),  # asv's: the peak of the whole process
}

Cost = float | str  # a value, or the code of the note that says why there is none


def record_of(cost: Cost, benchmark: str, variant: str, metric: str, process: int) -> Record:
    if isinstance(cost, str):
        return note(cost, benchmark, variant)
    return Sample(benchmark, variant, metric, cost, process)
