"""Guesses from a sample of a graph whether its ancestor sets are too scattered to be worth intervals.

A wrong guess costs time or memory, and never changes an answer.
"""

from typing import Any

from numba import boolean

from xlalab import native
from xlalab.native import Prototype, pointer_to
from xlalab.xla.reachability.ordering import Adjacency

_WALKS = 32
_STEPS = 8
_NEAR = 4  # in stored order


@native.out_of_line(Prototype(boolean, pointer_to(Adjacency)))
def looks_scattered(graph: Any) -> bool:
    """Whether most nodes on a few short walks towards the inputs mix ancestors from far apart.

    A node mixes if none of its inputs is stored just before it, and two of them are results that other nodes
    use too. In a program most instructions use a recent result, or one that is theirs alone, and in a tree
    nothing is shared.
    """
    starts, inputs = graph.starts, graph.inputs
    mixing = steps = 0
    for walk in range(_WALKS):
        node = graph.size - 1 - walk * graph.size // (2 * _WALKS)
        for _ in range(_STEPS):
            latest, shared = -1, 0
            for edge in range(starts[node], starts[node + 1]):
                other = inputs[edge]
                if starts[other] < starts[other + 1]:
                    latest = max(latest, other)
                    shared += graph.user_counts[other] > 1
            steps += 1
            if latest < 0:
                break
            mixing += shared > 1 and abs(node - latest) > _NEAR
            node = latest
    return 2 * mixing > steps
