"""The C libraries that compiled code runs on: random numbers and the allocator."""

import random

from xlalab.jit.internals import helperlib, nrt

# The files from which numba's typed containers and its arrays call the allocator.
ALLOCATING_LIBRARIES: tuple[str, ...] = (helperlib.__file__, nrt.__file__)


def seed(value: int) -> None:
    """Compiled code then draws what `random` and `np.random` do after this seed, in this thread."""
    helperlib.rnd_seed(helperlib.rnd_get_np_state_ptr(), value)
    *words, position = random.Random(value).getstate()[1]
    helperlib.rnd_set_state(helperlib.rnd_get_py_state_ptr(), (position, words))


def reload_allocator() -> None:
    """Make the runtime read the addresses of CPython's allocator anew."""
    nrt.memsys_use_cpython_allocator()
