"""When memory runs out, the tree, shape and FFI kernels raise, and leak nothing."""

import ctypes
import subprocess
import sys

import pytest

import xlalab
from tests.matrix import slow
from xlalab.measure.compiled import CompiledLoop
from xlalab.xla import shapes
from xlalab.xla.memory import stores, trees

LIBC = ctypes.CDLL(None)
LIBC.malloc.restype, LIBC.malloc.argtypes, LIBC.free.argtypes = (
    ctypes.c_void_p,
    [ctypes.c_size_t],
    [ctypes.c_void_p],
)


class FailingHeap:
    """Refuses one request, by its number, and knows which blocks are live."""

    def __init__(self):
        self.requests, self.refused, self.live, self.strays = 0, None, set(), []
        self._hooks = {
            "malloc": ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(self._allocate),
            "free": ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._free),
        }
        self.symbols = {name: ctypes.cast(hook, ctypes.c_void_p).value for name, hook in self._hooks.items()}

    def _allocate(self, size):
        self.requests += 1
        if self.requests == self.refused:
            return None
        self.live.add(block := LIBC.malloc(size))
        return block

    def _free(self, block):
        if block in self.live:
            self.live.remove(block)
            LIBC.free(block)
        else:
            self.strays.append(block)


TREES = {"subject": "trees", "trees": 2, "depth": 3, "fan_out": 2}
WALK = {"depth": 5, "fan_out": 2, "visitor": "count"}


@pytest.mark.parametrize(
    ("name", "params", "variant", "allocations"),
    [
        ("memory", TREES, "old", 35),
        ("memory", TREES, "new", 35),
        ("memory", TREES, "best", 3),
        ("memory", TREES, "best-shared-table", 3),
        *(("shapes", WALK, variant, 2) for variant in ("old", "new", "B-hoist-push", "C-no-status", "A+B+C")),
    ],
)
def test_each_allocation_may_fail(name, params, variant, allocations):
    study, heap = xlalab.study(name), FailingHeap()
    call = {**study.variants, **study.ablations}[variant](study.setup(**params))
    run = CompiledLoop(call).place(0, heap.symbols)
    run(1)
    assert heap.requests == allocations
    for refused in range(1, allocations + 1):
        heap.requests, heap.refused = 0, refused
        # The timer repeats a call that raised, with the real heap, and there it succeeds.
        with pytest.raises(RuntimeError, match="raises on some calls"):
            run(1)
        assert (heap.live, heap.strays) == (set(), [])


def test_a_vector_of_trees_that_cannot_exist():
    kind, source, _keep = stores.tree_recipe(shapes.nested(1, 2), "best")
    with pytest.raises(MemoryError, match="vector of trees"):
        trees.vector_of_trees(kind)(source, 2**55)


UNDER_A_LIMIT = """
import resource
from xlalab.xla import ffi, memory, shapes

def print_failure(job):
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**23, before[1]))
    try:
        job()
    except (MemoryError, ffi.CallError) as error:
        print(type(error).__name__, error)
    resource.setrlimit(resource.RLIMIT_AS, before)

shape = shapes.nested(2, 200)
for variant in ("new", "best"):
    memory.MemoryTree(shape, variant=variant)
    print_failure(lambda: [memory.MemoryTree(shape, variant=variant) for _ in range(1000)])

def read(text):
    if text[-1] != "a":
        raise ValueError("the string was not copied")

handler = ffi.Binding().attr("text", str).to(read)
handler.call(ffi.CallFrame(attrs={"text": "a"}))
frame = ffi.CallFrame(attrs={"text": "\\U0001f600" + "a" * 2**25})
print_failure(lambda: handler.call(frame))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
@slow
def test_trees_and_string_attributes_under_a_memory_limit():
    done = subprocess.run([sys.executable, "-c", UNDER_A_LIMIT], capture_output=True, text=True, check=True)
    *of_trees, of_string = done.stdout.splitlines()
    assert of_trees == ["MemoryError no memory for a tree"] * 2
    assert of_string.startswith("CallError MemoryError")
