"""A graph's edges in a form that can change."""

from collections.abc import Hashable, Sequence

import numpy as np

from xlalab.xla.reachability.graph import Graph, cycle_error


class _Neighbours(dict[int, set[int]]):
    """A node's set is made when first asked for, so that a small edit of a large graph stays quick."""

    def __init__(self, owners: np.ndarray, neighbours: np.ndarray) -> None:
        by_owner = np.argsort(owners, kind="stable")
        self._owners, self._neighbours = owners[by_owner], neighbours[by_owner]

    def __missing__(self, node: int) -> set[int]:
        start, stop = self._owners.searchsorted([node, node + 1])
        self[node] = set(self._neighbours[start:stop].tolist())
        return self[node]


class Edges:
    def __init__(self, graph: Graph) -> None:
        producers, consumers = graph.edges().T
        self.inputs = _Neighbours(consumers, producers)
        self.users = _Neighbours(producers, consumers)

    def set_inputs(self, node: int, inputs: list[int], names: Sequence[Hashable]) -> None:
        self._refuse_cycle(node, set(inputs) - self.inputs[node], names)
        for producer in self.inputs[node]:
            self.users[producer].remove(node)
        self.inputs[node] = set(inputs)
        for producer in inputs:
            self.users[producer].add(node)

    def _refuse_cycle(self, node: int, added: set[int], names: Sequence[Hashable]) -> None:
        # The map itself cannot tell: set_reachable and set_to_union may have made it say anything.
        stack, seen = [node], {node}
        while added and stack:
            reached = stack.pop()
            if reached in added:
                raise cycle_error(names[reached], names[node])
            stack += self.users[reached] - seen
            seen |= self.users[reached]
