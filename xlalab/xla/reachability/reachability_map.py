"""The map that users ask and edit."""

import functools
import itertools
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from xlalab import units
from xlalab.errors import InputError, XlalabError
from xlalab.xla.hlo import Computation, Instruction, Module
from xlalab.xla.reachability.edges import Edges
from xlalab.xla.reachability.graph import Graph, Restriction, input_rule
from xlalab.xla.reachability.storage import store


def build(
    source: Computation | Graph | Iterable[Any],
    variant: str = "best",
    *,
    nodes: int | Iterable[Hashable] | None = None,
    inputs: Restriction | None = None,
    channels: bool = False,
) -> "ReachabilityMap":
    """The reflexive, transitive closure of a computation, a graph or a list of edges.

    `nodes` is as in `Graph.from_edges`; `inputs` and `channels` are as in `Graph.from_computation`.
    """
    if isinstance(source, Module):
        raise InputError("a map covers one computation, not a module; pass module.entry")
    if nodes is not None and isinstance(source, Computation | Graph):
        raise InputError("nodes= goes with a list of edges")
    if isinstance(source, Computation):
        graph = Graph.from_computation(source, inputs, channels=channels)
        return ReachabilityMap(graph, variant, source.instructions, input_rule(source, inputs, channels))
    if inputs or channels:
        raise InputError("inputs= and channels= go with a computation")
    return ReachabilityMap(source if isinstance(source, Graph) else Graph.from_edges(source, nodes), variant)


def identity(nodes: int | Iterable[Hashable], variant: str = "best") -> "ReachabilityMap":
    """A map in which each node reaches only itself."""
    listed = list(nodes) if isinstance(nodes, Iterable) and not isinstance(nodes, str) else nodes
    graph = Graph.from_edges([], listed)
    if isinstance(listed, list) and all(isinstance(node, Instruction) for node in listed):
        return ReachabilityMap(graph, variant, listed)
    return ReachabilityMap(graph, variant)


class ReachabilityMap:
    """Made by `build` or `identity`. A node is an instruction, its name, its index, or an end of an edge."""

    def __init__(
        self,
        graph: Graph,
        variant: str,
        instructions: Sequence[Any] = (),
        inputs_of: Restriction | None = None,
    ) -> None:
        self.variant = variant
        self._storage = store(graph, variant)
        self._graph = graph
        self._nodes = graph.names  # shared until a node is replaced
        self._instructions: dict[int, Instruction] = dict(enumerate(instructions))
        self._inputs_of: Restriction = inputs_of or (lambda instruction: instruction.inputs)

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, node: Any) -> bool:
        return node in self._nodes

    def __repr__(self) -> str:
        return f"<reachability map of {len(self):,} nodes in {units.size(self.nbytes)} ({self.variant})>"

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        # A shallow copy would share its rows, and so its edits.
        raise XlalabError("a reachability map cannot be copied or pickled; build another")

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The nodes by index; instructions by their names."""
        return tuple(self._nodes.values)

    @property
    def nbytes(self) -> int:
        """The memory that the compiled map holds."""
        return self._storage.nbytes

    def index_of(self, node: Any) -> int:
        return self._nodes.index(node)

    def is_reachable(self, producer: Any, consumer: Any) -> Any:
        """Whether a path leads from producer to consumer; true if they are one node.

        Arrays or lists of nodes broadcast, and give an array.
        """
        return self._ask(self._nodes.indices(producer), self._nodes.indices(consumer))

    def is_connected(self, a: Any, b: Any) -> Any:
        """Whether either is reachable from the other."""
        first, second = self._nodes.indices(a), self._nodes.indices(b)
        return self._ask(first, second) | self._ask(second, first)

    def ancestors(self, node: Any) -> list[Hashable]:
        """The other nodes that this one depends on, by index."""
        index = self.index_of(node)
        return self._others(self._storage.bits(index)[self._storage.row_of], index)

    def descendants(self, node: Any) -> list[Hashable]:
        """The other nodes that depend on this one, by index."""
        index = self.index_of(node)
        return self._others(self._ask(np.array(index), np.arange(len(self))), index)

    def set_reachable(self, producer: Any, consumer: Any) -> None:
        """Record this one pair. Nothing follows from it for other pairs."""
        source, target = self.index_of(producer), self.index_of(consumer)
        words = self._storage.union([target])
        self._storage.add(source, words)
        self._storage.overwrite(target, words)

    def set_to_union(self, inputs: Iterable[Any], node: Any) -> bool:
        """Make the node reachable from itself and whatever reaches `inputs`, and from nothing else.

        Returns whether that is a change. The node's users are not updated.
        """
        return self._set_to_union(self._nodes.indices(inputs).ravel(), self.index_of(node))

    def update_through(self, node: Any, inputs: Iterable[Any] | None = None) -> None:
        """Bring the node, and all that depends on it, up to date after its inputs have changed.

        An instruction's inputs are read from it as they are now, unless `inputs` gives them.
        """
        index = self.index_of(node)
        if inputs is None and index in self._instructions:
            inputs = list(self._inputs_of(self._instructions[index]))
        if inputs is not None:
            self._edges.set_inputs(index, self._nodes.indices(inputs).ravel().tolist(), self._nodes.values)
        worklist, queued = deque([index]), {index}
        while worklist:
            index = worklist.popleft()
            queued.remove(index)
            if self._set_to_union(list(self._edges.inputs[index]), index):
                users = [user for user in self._edges.users[index] if user not in queued]
                worklist += users
                queued.update(users)

    def replace(self, old: Any, new: Any) -> None:
        """Let `new` take the place of `old`, with its index and all its answers."""
        index = self.index_of(old)
        if new not in self or self.index_of(new) != index:
            if self._nodes is self._graph.names:
                self._nodes = self._nodes.copy()
            self._nodes.rename(index, new)
            self._instructions.pop(index, None)
        if isinstance(new, Instruction):
            self._instructions[index] = new

    @functools.cached_property
    def _edges(self) -> Edges:
        return Edges(self._graph)

    def _ask(self, sources: np.ndarray, targets: np.ndarray) -> Any:
        if sources.shape != targets.shape:
            try:
                sources, targets = np.broadcast_arrays(sources, targets)
            except ValueError:
                raise InputError(
                    f"nodes of shapes {sources.shape} and {targets.shape} do not broadcast"
                ) from None
        answers = self._storage.query(_flat(sources), _flat(targets)).reshape(sources.shape)
        return answers if answers.ndim else bool(answers)

    def _others(self, chosen: np.ndarray, index: int) -> list[Hashable]:
        chosen[index] = False
        return list(itertools.compress(self._nodes.values, chosen.tolist()))

    def _set_to_union(self, inputs: Any, index: int) -> bool:
        words = self._storage.union(inputs)
        self._storage.add(index, words)
        changed = not np.array_equal(words, self._storage.union([index]))
        if changed:
            self._storage.overwrite(index, words)
        return changed


def _flat(indices: np.ndarray) -> np.ndarray:
    """In the one array type that the kernels are compiled for."""
    return indices.astype(np.int32, order="C").reshape(-1)
