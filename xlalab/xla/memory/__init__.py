"""Device memory that is owned or borrowed, and trees that hold a value for every subshape."""

from xlalab.xla.memory.allocator import Allocator, DeviceMemory, OwnershipError, OwningMemory
from xlalab.xla.memory.maybe_owning import MaybeOwningMemory
from xlalab.xla.memory.memory_tree import MemoryTree
from xlalab.xla.memory.shape_tree import ShapeTree

__all__ = [
    "Allocator",
    "DeviceMemory",
    "MaybeOwningMemory",
    "MemoryTree",
    "OwnershipError",
    "OwningMemory",
    "ShapeTree",
]
