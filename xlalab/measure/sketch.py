"""A first look at one of our own kernels, for a curve to appear at once. It is never saved or judged."""

import math
from collections.abc import Iterator, Mapping

from xlalab.measure.experiment import Call, Experiment
from xlalab.measure.timers.interface import Timing
from xlalab.results.records import CLOCKS, Batch

_BLOCK_SECONDS = 300e-6
_TRIES, _LONG_CALL = 3, 2e-3  # A longer call is made only twice.


def glance(call: Call, experiment: Experiment) -> Timing:
    """Runs in the worker. The first look also places the code, which later ones find ready."""
    from xlalab.measure.timers.calls import CallTimer, compiled_loop

    loop = compiled_loop(call)
    assert loop
    timer = CallTimer("", 0, loop, 0, fresh_input=False)
    timer(1)
    if (once := timer(1))["time"] > _LONG_CALL:
        return once
    iterations = math.ceil(_BLOCK_SECONDS / once["time"])
    return min((timer(iterations) for _ in range(_TRIES)), key=lambda timing: timing["time"])


def as_batches(experiment: Experiment, glances: Mapping[str, Mapping[str, Timing]]) -> Iterator[Batch]:
    """`glances` are by case and variant."""
    base, *others = experiment.variants
    for case, timings in glances.items():
        for metric in (metric for metric in experiment.metrics if metric in CLOCKS):
            if timings.keys() == experiment.variants.keys():
                values = {name: timings[name][metric] for name in experiment.variants}
                ratios = {name: math.log(values[name] / values[base]) for name in others}
                yield Batch(case, metric, 0, None, None, 1, values, ratios, pass_number=0)
