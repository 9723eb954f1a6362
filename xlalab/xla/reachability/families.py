"""Graphs to measure on: generated ones of any size, and the dumps that ship with xlalab."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from xlalab import paths
from xlalab.xla import hlo
from xlalab.xla.reachability.graph import Graph


class Family(NamedTuple):
    # Gives an array in which row v lists the inputs of node v. A negative one is none.
    inputs: Callable[[int, int], np.ndarray]
    most_inputs: int


def _previous(n: int, count: int) -> np.ndarray:
    return np.arange(n)[:, None] - 1 - np.arange(count)


def _children(n: int, count: int) -> np.ndarray:
    from_root = np.arange(n)[::-1, None]
    return n - 2 - count * from_root - np.arange(count)


def _any_earlier(n: int, count: int) -> np.ndarray:
    inputs = (np.random.default_rng(n).random((n, count)) * np.arange(n)[:, None]).astype(np.int32)
    inputs[:1] = -1
    return inputs


def _previous_layer(n: int, count: int) -> np.ndarray:
    """The layers are as wide as they are many."""
    width = math.isqrt(n)
    first = (np.arange(n)[:, None] // width - 1) * width
    return first + np.random.default_rng(n).integers(width, size=(n, count))


GENERATED = {
    "chain": Family(_previous, 1),  # XLA's benchmark: a constant, then one exp after another
    "tree": Family(_children, 2),
    "random": Family(_any_earlier, 2),
    "layered": Family(_previous_layer, 4),
    "dense": Family(_any_earlier, 64),
}
DUMPS = {
    "mlp": "mlp.before.hlo",
    "rnn": "rnn_scan.before.hlo",
    "transformer2": "transformer2.before.hlo",
    "transformer2-compiled": "transformer2.after.hlo.gz",
    "transformer24": "transformer24.before.hlo.gz",
    "transformer96": "transformer96.before.hlo.gz",
}


@functools.cache
def dump(name: str) -> Graph:
    """The entry computation of a shipped dump."""
    return Graph.from_computation(hlo.load(paths.DATA / "hlo" / DUMPS[name]).entry)


def generate(name: str, n: int) -> Graph:
    """A graph of n nodes, the same one every time."""
    family = GENERATED[name]
    inputs = family.inputs(n, family.most_inputs)
    present = inputs >= 0
    return Graph.from_edges(np.column_stack([inputs[present], np.nonzero(present)[0]]), n)
