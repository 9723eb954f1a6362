"""One sample of each variant's memory or compile time."""

from collections.abc import Iterator, Mapping, Sequence

from xlalab.measure.child.activity import Stage, announce
from xlalab.measure.costs import compiling, memory
from xlalab.measure.costs.metrics import METRICS, record_of
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.timers.interface import blaming
from xlalab.results.records import Record, Visit

_MEASURES = {"memory": memory.peak_bytes, "compile": compiling.compile_seconds}


def get_ready(metrics: Sequence[str]) -> None:
    """Compile what sampling needs. Call it before forking, so that it is done only once."""
    if "memory" in metrics:
        memory.get_ready()


def samples(metrics: Sequence[str], timers: Mapping[str, CallTimer], visit: Visit) -> Iterator[Record]:
    """Each sample's `process` is the pass number, so that the samples of one pass are paired when judged."""
    for metric in metrics:
        yield METRICS[metric]
        for name, timer in timers.items():
            announce(Stage.COMPILING, timer.position)
            with blaming(name):
                cost = _MEASURES[metric](timer)
            yield record_of(cost, visit.benchmark, name, metric, visit.pass_number)
