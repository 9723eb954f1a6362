"""An allocator that counts, and the two kinds of memory that come from it: owning and borrowed."""

import ctypes
import numbers
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

from xlalab.errors import InputError, XlalabError
from xlalab.xla.memory import records
from xlalab.xla.memory.records import from_python
from xlalab.xla.shapes.status import OK


class OwnershipError(XlalabError):
    """A use after a move or a free, a second free, or a second owner."""


class MoveOnly:
    """Base of whatever frees memory when it ends: by `close()`, by `with`, or when it is collected."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise OwnershipError(f"{type(self).__name__} cannot be copied or pickled; use move() or borrow()")


@dataclass(eq=False)
class Lease:
    """What all views of one buffer share."""

    allocator: "Allocator"
    extent: tuple[int, int]  # address and size
    ticket: Any = field(default_factory=records.Ticket)
    owned: bool = False

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy would not learn of the free


@dataclass(frozen=True)
class DeviceMemory:
    """Borrowed memory: an address and a size, freely copied. Null by default."""

    address: int = 0
    size: int = 0
    _lease: Lease | None = field(default=None, repr=False, compare=False)

    @property
    def is_null(self) -> bool:
        return not self.address

    def read(self) -> bytes:
        """A copy of the contents. A view could outlive the buffer."""
        return b"" if self.is_null else ctypes.string_at(self._live_address(), self.size)

    def write(self, data: Any) -> None:
        """Copy bytes, or an array's bytes, to the start of the buffer."""
        try:
            contents = memoryview(data).tobytes()
        except (TypeError, ValueError):
            raise InputError(f"expected bytes or an array, not {type(data).__name__}") from None
        if len(contents) > self.size:
            raise InputError(f"{len(contents):,} bytes do not fit in a buffer of {self.size:,}")
        if contents:
            ctypes.memmove(self._live_address(), contents, len(contents))

    def _live_address(self) -> int:
        live_lease(self)
        return self.address


NULL = DeviceMemory()


def live_lease(memory: DeviceMemory) -> Lease:
    if memory._lease is None or memory._lease.extent != (memory.address, memory.size):
        raise OwnershipError("this memory did not come from an Allocator")
    if memory._lease.ticket.freed:
        raise OwnershipError(f"this buffer of {memory.size:,} bytes has already been freed")
    return memory._lease


def as_record(memory: DeviceMemory, *, owned: bool) -> Any:
    """The `records.Owner` of this memory. It is valid while `memory` is kept."""
    record = records.Owner(records.Borrowed(memory.address, memory.size), records.NO_DEVICE)
    if memory._lease is not None:
        record.memory.payload = ctypes.addressof(memory._lease.ticket)
        if owned:
            record.device, record.allocator = 0, ctypes.addressof(memory._lease.allocator._ledger)
    return record


class Allocator:
    """Hands out zeroed buffers of host memory, which stands in for a device's, and counts them."""

    def __init__(self) -> None:
        self._deallocate = from_python(records.deallocate)
        self._ledger = records.Ledger(deallocate=records.deallocate.address)
        self._bytes_allocated = 0
        self.allocations = 0
        self.peak_bytes = 0

    @property
    def frees(self) -> int:
        return self._ledger.frees

    @property
    def live_buffers(self) -> int:
        return self.allocations - self.frees

    @property
    def live_bytes(self) -> int:
        return self._bytes_allocated - self._ledger.bytes_freed

    def allocate(self, size: int) -> "OwningMemory":
        """A new buffer of `size` bytes. A size of 0 gives null memory, which is not counted."""
        if not isinstance(size, numbers.Integral) or not 0 <= size < 2**63:
            raise InputError(f"a size must be a whole number of bytes from 0 to 2**63 - 1, not {size!r}")
        if size == 0:
            return OwningMemory()
        size = int(size)
        address = from_python(records.allocate_buffer)(size)
        if not address:
            raise XlalabError(f"out of memory: could not allocate {size:,} bytes")
        self.allocations += 1
        self._bytes_allocated += size
        self.peak_bytes = max(self.peak_bytes, self.live_bytes)
        return OwningMemory(DeviceMemory(address, size, Lease(self, (address, size))))

    def deallocate(self, memory: DeviceMemory) -> None:
        """Free memory that its owner has released. Null memory is ignored."""
        if _require_borrowed(memory).is_null:
            return
        lease = live_lease(memory)
        if lease.allocator is not self:
            raise OwnershipError("this memory came from another Allocator")
        if lease.owned:
            raise OwnershipError("this memory has an owner, which will free it; release() it first")
        if self._deallocate(self._ledger, as_record(memory, owned=False).memory) != OK:
            raise OwnershipError("another thread has just freed this buffer")

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        # A copy would share the count of frees, and not that of allocations.
        raise OwnershipError("an Allocator cannot be copied or pickled")

    def __repr__(self) -> str:
        return (
            f"<Allocator: {self.allocations} allocated, {self.frees} freed, {self.live_bytes:,} bytes live>"
        )


def _require_borrowed(memory: object) -> DeviceMemory:
    if not isinstance(memory, DeviceMemory):
        raise InputError(f"expected DeviceMemory, not {type(memory).__name__}")
    return memory


class OwningMemory(MoveOnly):
    """The one owner of a buffer, which it frees when it ends. It may adopt memory that was released."""

    _memory: DeviceMemory | None = NULL  # None once moved

    def __init__(self, memory: DeviceMemory = NULL) -> None:
        if not _require_borrowed(memory).is_null:
            lease = live_lease(memory)
            if lease.owned:
                raise OwnershipError("this memory already has an owner")
            lease.owned = True
        self._memory = memory

    def borrow(self) -> DeviceMemory:
        if self._memory is None:
            raise OwnershipError("this OwningMemory has been moved from")
        return self._memory

    def move(self) -> "OwningMemory":
        """A new owner of the buffer. Using this one is an error from now on."""
        return OwningMemory(moved_out(self))

    def release(self) -> DeviceMemory:
        """Stop owning the buffer, and become null. Freeing it is now up to the caller."""
        memory, self._memory = self.borrow(), NULL
        set_owned(memory, False)
        return memory

    def close(self) -> None:
        """Free the buffer, and become null. Harmless when there is nothing left to free."""
        if self._memory is not None and not self._memory.is_null:
            live_lease(self._memory).allocator.deallocate(self.release())

    def __del__(self) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            "<OwningMemory: moved>"
            if self._memory is None
            else f"<OwningMemory: {self._memory.size:,} bytes>"
        )


def set_owned(memory: DeviceMemory, owned: bool) -> None:
    if not memory.is_null:
        live_lease(memory).owned = owned


def moved_out(owner: OwningMemory) -> DeviceMemory:
    """The memory of an owner, which is left moved from. The caller must give it a new owner."""
    memory = owner.release()
    owner._memory = None
    return memory
