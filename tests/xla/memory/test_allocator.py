import copy
import dataclasses
import pickle

import numpy as np
import pytest

from xlalab.errors import InputError, XlalabError
from xlalab.xla.memory import Allocator, DeviceMemory, OwnershipError, OwningMemory


@pytest.fixture
def allocator():
    return Allocator()


def test_counts(allocator):
    kept = allocator.allocate(10)
    with allocator.allocate(30):
        assert (allocator.live_buffers, allocator.live_bytes) == (2, 40)
    allocator.allocate(5)  # collected at once
    assert (allocator.allocations, allocator.frees, allocator.live_bytes, allocator.peak_bytes) == (
        3,
        2,
        10,
        40,
    )
    kept.close()
    kept.close()
    assert (allocator.frees, kept.borrow()) == (3, DeviceMemory())


def test_size_zero_is_null_and_freeing_null_does_nothing(allocator):
    memory = allocator.allocate(0).release()
    allocator.deallocate(memory)
    assert memory.is_null and memory.read() == b"" and (allocator.allocations, allocator.frees) == (0, 0)


def test_borrowed_memory_works_until_its_owner_ends(allocator):
    with allocator.allocate(6) as owner:
        borrowed = copy.deepcopy(owner.borrow())
        borrowed.write(np.array([1, 2], "<u2"))
        assert owner.borrow().read() == b"\1\0\2\0\0\0"
        with pytest.raises(InputError, match="do not fit"):
            borrowed.write(bytes(7))
        with pytest.raises(InputError, match="expected bytes"):
            borrowed.write("text")
        with pytest.raises(OwnershipError, match="did not come from"):
            dataclasses.replace(borrowed, size=10**9).read()
    for use in (borrowed.read, lambda: borrowed.write(b"x"), lambda: OwningMemory(borrowed)):
        with pytest.raises(OwnershipError, match="already been freed"):
            use()


def test_use_after_a_move_is_an_error(allocator):
    source = allocator.allocate(8)
    moved = source.move()
    for use in (source.borrow, source.move, source.release):
        with pytest.raises(OwnershipError, match="moved from"):
            use()
    del source, use
    assert (allocator.frees, moved.borrow().size) == (0, 8)


def test_released_memory_is_freed_by_hand_once_or_adopted(allocator):
    first, second = allocator.allocate(1).release(), allocator.allocate(2).release()
    assert allocator.frees == 0
    with pytest.raises(OwnershipError, match="another Allocator"):
        Allocator().deallocate(first)
    allocator.deallocate(first)
    with pytest.raises(OwnershipError, match="already been freed"):
        allocator.deallocate(first)
    OwningMemory(second).close()
    assert allocator.frees == 2


def test_there_is_never_a_second_owner(allocator):
    owner = allocator.allocate(8)
    for attempt in (copy.copy, copy.deepcopy, pickle.dumps):
        with pytest.raises(OwnershipError, match="cannot be copied"):
            attempt(owner)
    with pytest.raises(OwnershipError, match="already has an owner"):
        OwningMemory(owner.borrow())
    with pytest.raises(OwnershipError, match="has an owner"):
        allocator.deallocate(owner.borrow())
    assert allocator.frees == 0


def test_a_bare_address_is_never_touched():
    with pytest.raises(OwnershipError, match="did not come from"):
        DeviceMemory(8, 8).read()


@pytest.mark.parametrize(
    ("size", "message"), [(-1, "whole"), (1.5, "whole"), (2**64, "whole"), (2**62, "out of")]
)
def test_bad_sizes(allocator, size, message):
    with pytest.raises(XlalabError, match=message):
        allocator.allocate(size)
    assert allocator.allocations == 0


@pytest.mark.parametrize("duplicate", [copy.copy, pickle.dumps])
def test_an_allocator_has_no_copy_that_would_miscount(duplicate):
    with pytest.raises(OwnershipError, match="cannot be copied"):
        duplicate(Allocator())
