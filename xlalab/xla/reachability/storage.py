"""Owns the memory of a compiled map, and gives every variant the same few operations on rows."""

import abc
import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from xlalab import units
from xlalab.errors import XlalabError, unknown
from xlalab.xla.reachability import bit_matrix, compressed, row_blocks, swiss_table
from xlalab.xla.reachability.graph import Graph
from xlalab.xla.reachability.ordering import Adjacency
from xlalab.xla.reachability.room import NO_LIMIT, matrix_bytes, room_for_map

_GRAPH = ctypes.POINTER(Adjacency)
_BUILD_COMPRESSED = ctypes.CFUNCTYPE(ctypes.POINTER(compressed.Compressed), _GRAPH, ctypes.c_int64)
_DESTRUCTOR = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Storage(abc.ABC):
    """A row is a node's ancestors. Rows are read and written as full-width arrays of words."""

    def __init__(self, kernels: Any, struct: Any, row_of: np.ndarray) -> None:
        self._address = ctypes.addressof(struct)  # numba takes an integer much sooner than a struct
        weakref.finalize(self, _DESTRUCTOR(kernels.destroy.address), self._address).atexit = False
        self.kernels = kernels
        self.struct = struct
        self.row_of = row_of  # by node index; it is also the node's bit in every row

    @property
    @abc.abstractmethod
    def nbytes(self) -> int: ...

    def query(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        answers = np.empty(len(sources), np.bool_)
        self.kernels.query(self.struct, self.row_of, sources, targets, answers)
        return answers

    def query_one(self, source: int, target: int) -> bool:
        return self.kernels.query_one(self._address, self.row_of, source, target)

    def union(self, nodes: Any) -> np.ndarray:
        words = np.zeros((len(self.row_of) + 63) // 64, np.int64)
        self.kernels.unite(self.struct, self.row_of[nodes], words)
        return words

    def overwrite(self, node: int, words: np.ndarray) -> None:
        if not self.kernels.overwrite(self.struct, int(self.row_of[node]), words):
            raise MemoryError("no memory for an edited row of the reachability map")

    def add(self, node: int, words: np.ndarray) -> None:
        word, bit = divmod(int(self.row_of[node]), 64)
        words.view(np.uint64)[word] |= np.uint64(1 << bit)

    def bits(self, node: int) -> np.ndarray:
        """A node's row, with one boolean for each row number."""
        octets = self.union([node]).astype("<i8").view(np.uint8)
        return np.unpackbits(octets, count=len(self.row_of), bitorder="little").view(np.bool_)


def _whole_matrix(graph: Graph, build: Any, struct: Any) -> Any:
    """The struct of a map that has n bits for each of its n nodes."""
    needed, free = matrix_bytes(len(graph)), room_for_map(len(graph))
    needs = f"a bit matrix of {len(graph):,} nodes needs {units.size(needed)}"
    if needed > free:
        raise XlalabError(f'{needs}, and {units.size(free)} are free; use variant="best"')
    if not (built := ctypes.CFUNCTYPE(ctypes.POINTER(struct), _GRAPH)(build.address)(graph.adjacency())):
        raise XlalabError(f'{needs}, which this process could not allocate; use variant="best"')
    return built.contents


class MatrixStorage(Storage):
    def __init__(self, graph: Graph, build: Any) -> None:
        row_of = np.empty(len(graph), np.int32)
        super().__init__(bit_matrix, _whole_matrix(graph, build, bit_matrix.Matrix), row_of)
        if len(graph):
            slots, full = swiss_table.view(self.struct.indices)
            row_of[slots["instruction_id"][full]] = slots["index"][full]

    @property
    def nbytes(self) -> int:
        return matrix_bytes(len(self.row_of))


class BlocksStorage(Storage):
    def __init__(self, graph: Graph) -> None:
        row_of = np.empty(len(graph), np.int32)
        super().__init__(row_blocks, _whole_matrix(graph, row_blocks.build_today, row_blocks.Blocks), row_of)
        ctypes.memmove(row_of.ctypes.data, self.struct.row_of, row_of.nbytes)

    @property
    def nbytes(self) -> int:
        return (len(self.row_of) + 1) * self.struct.width * 8 + self.row_of.nbytes


class CompressedStorage(Storage):
    def __init__(self, graph: Graph, build: Any) -> None:
        free, row_of = room_for_map(len(graph)), np.empty(len(graph), np.int32)
        built = _BUILD_COMPRESSED(build.address)(graph.adjacency(), free)
        if not built:
            amount = "" if free == NO_LIMIT else f"; the machine has {units.size(free)} free"
            raise XlalabError(
                f"the map of these {len(graph):,} nodes needs more memory than this process can get{amount}"
            )
        super().__init__(compressed, built.contents, row_of)
        ctypes.memmove(row_of.ctypes.data, self.struct.row_of, row_of.nbytes)

    @property
    def nbytes(self) -> int:
        return compressed.footprint(self.struct)


_STORES: dict[str, Callable[[Graph], Storage]] = {
    "old": lambda graph: MatrixStorage(graph, bit_matrix.build_old),
    "new": lambda graph: MatrixStorage(graph, bit_matrix.build_new),
    "today": BlocksStorage,
    "best": lambda graph: CompressedStorage(graph, compressed.build_best),
}


def store(graph: Graph, variant: str) -> Storage:
    if not (isinstance(variant, str) and variant in _STORES):
        raise unknown("variant", variant, _STORES)
    return _STORES[variant](graph)
