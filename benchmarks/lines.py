"""Whether the time of a loop is what it takes alone, and what `suggest` finds: `python -m benchmarks.lines`.

Each kernel has two or three loops. Each loop is also a kernel of its own, timed by `sweep` on the same input.
"""

import argparse
import inspect
import os
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

import xlalab
from benchmarks.plain_loop import show

N = 4096
# Each adds to `total`, or writes to `out`. None changes what another reads.
LOOPS = {
    "sum": "for i in range(len(x)):\n    total += x[i]",
    "root": "for i in range(len(x)):\n    out[i] = np.sqrt(x[i]) + 1.0",
    "power": "for i in range(len(x) // 8):\n    total += x[i] ** 1.7",
    "sine": "for i in range(len(x) // 4):\n    total += np.sin(x[i])",
    "divide": "for i in range(len(x)):\n    out[i] = x[i] / (x[i] + 1.0)",
    "chain": "for i in range(len(x)):\n    total = total * 0.5 + x[i]",
    "gather": "for i in range(len(x)):\n    out[i] = x[keys[i]]",
    "modulo": "for i in range(len(x)):\n    total += keys[i] % (i + 3)",
    "allocate": "for i in range(len(x) // 32):\n    total += (x[i : i + 4] * 2.0).sum()",
    "sort": "for i in range(2):\n    total += np.sort(x[i : i + 256])[0]",
    "callee": "for i in range(len(x)):\n    total += bent(x[i])",
    "nested": "for i in range(64):\n    for j in range(64):\n        total += x[i] * x[j]",
}
KERNELS = [
    *[("sum", "root"), ("power", "chain"), ("sine", "divide"), ("gather", "modulo"), ("allocate", "sum")],
    *[("sort", "chain"), ("callee", "root"), ("nested", "sine"), ("power", "allocate", "sort")],
    *[("divide", "gather", "chain"), ("modulo", "callee", "nested")],
]
CPP_LOOPS = {
    "sum": "for (long i = 0; i < n; ++i) total += x[i];",
    "power": "for (long i = 0; i < n / 8; ++i) total += std::pow(x[i], 1.7);",
    "allocate": "for (long i = 0; i < n / 16; ++i) Keep(std::vector<double>(x, x + i % 8 + 1).data());",
    "sort": "for (long i = 0; i < 2; ++i) { std::copy(x, x + 256, out); std::sort(out, out + 256); }",
}
CPP_KERNELS = [("sum", "power"), ("allocate", "sort", "sum")]
_PYTHON = """import numpy as np
from numba import njit
@njit
def bent(value):
    return value * value if value > 0.5 else value + 0.25
@njit
def kernel(x, keys, out):
    total = 0.0
{}
    return total
"""
_CPP = """#include <algorithm>
#include <cmath>
#include <vector>
static void Keep(void* p) {{ asm volatile("" : : "r"(p) : "memory"); }}
double kernel(const double* x, long n, double* out) {{
  double total = 0;
{}
  return total;
}}
"""


def python_kernel(loops: tuple[str, ...], folder: Path) -> Any:
    source = _PYTHON.format(textwrap.indent("\n".join(map(LOOPS.get, loops)), "    "))
    (file := folder / f"{'_'.join(loops)}.py").write_text(source)
    exec(compile(source, file, "exec"), scope := {"__name__": "__main__"})
    return scope["kernel"]


def cpp_kernel(loops: tuple[str, ...], folder: Path) -> Any:
    return xlalab.cpp(_CPP.format("\n".join(map(CPP_LOOPS.get, loops))), "kernel")


def shares(loops: tuple[str, ...], make: Callable[..., Any], arguments: Any, folder: Path) -> dict[str, Any]:
    alone = {name: make((name,), folder) for name in loops}
    rows = xlalab.sweep(alone, lambda: arguments, check=False).table()
    seconds = np.array([rows.base_value.mean(), *(rows.base_value.mean() * rows.ratio)])
    kernel = make(loops, folder)
    xlalab.explain({"kernel": kernel}, *arguments).code  # noqa: B018
    start = time.perf_counter()
    lines = xlalab.explain({"kernel": kernel}, *arguments).lines
    took, table = time.perf_counter() - start, lines.table()
    outermost = table[table.source.str.contains(r"^for \(?(?:long )?i\b")]
    return {
        "alone": seconds / seconds.sum(),
        "profiled": outermost.total_share.to_numpy(),
        "charged": table.share.sum(),
        "same code": "very instructions" in " ".join(lines.notes),
        "seconds": took,
    }


def seconds_beyond_compiling(folder: Path) -> float:
    """What a further case adds, once a worker has compiled the kernels."""
    from xlalab.explanation import parts_sweep
    from xlalab.measure.own import own_experiment

    variants = {"old": python_kernel(KERNELS[0], folder), "new": python_kernel(KERNELS[1], folder)}
    took = []
    for sizes in ([N], [N + 8 * i for i in range(6)]):
        start = time.perf_counter()
        parts_sweep(own_experiment(variants, _arguments, {"n": sizes}))
        took.append(time.perf_counter() - start)
    return (took[1] - took[0]) / 5


def _arguments(n: int) -> tuple[Any, ...]:
    rng = np.random.default_rng(0)
    return rng.random(n), rng.integers(n, size=n), np.zeros(n)


def line_rows(folder: Path) -> Iterator[tuple[str, ...]]:
    x, keys, out = _arguments(N)
    kernels = [(loops, python_kernel, (x, keys, out)) for loops in KERNELS]
    for loops, make, arguments in [*kernels, *((loops, cpp_kernel, (x, N, out)) for loops in CPP_KERNELS)]:
        found = shares(loops, make, arguments, folder)
        yield (
            ("C++: " if make is cpp_kernel else "") + ", ".join(loops),
            *(", ".join(f"{share:.0%}" for share in found[name]) for name in ("alone", "profiled")),
            f"{100 * abs(found['alone'] - found['profiled']).max():.1f}",
            f"{found['charged']:.1%}",
            "yes" if found["same code"] else "no",
            f"{found['seconds']:.1f}",
        )


def distances(points: Any) -> Any:
    count, width = points.shape
    out = np.empty((count, count))
    for i in range(count):
        for j in range(count):
            squares = 0.0
            for k in range(width):
                squares += (points[i, k] - points[j, k]) ** 2
            out[i, j] = np.sqrt(squares)
    return out


def quotients(x: Any, y: Any) -> Any:
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = x[i] / (y[i] + 1.0)
    return out


def mean_without_nans(x: Any) -> float:
    total, count = 0.0, 0
    for i in range(len(x)):
        if x[i] == x[i]:
            total += x[i]
            count += 1
    return total / count


def window_sums(x: Any, width: int) -> Any:
    out = np.zeros(len(x) - width)
    for i in range(len(out)):
        for j in range(i, i + width):
            out[i] += x[j]
    return out


def chase(links: Any) -> int:
    place = 0
    for _ in range(len(links)):
        place = links[place]
    return place


def histogram(keys: Any) -> Any:
    counts = np.zeros(256, np.int64)
    for key in keys:
        counts[key & 255] += 1
    return counts


def running_total(x: Any) -> Any:
    out, total = np.empty_like(x), 0.0
    for i in range(len(x)):
        total += x[i]
        out[i] = total
    return out


def suggestion_rows() -> Iterator[tuple[str, ...]]:
    rng = np.random.default_rng(0)
    kernels = {
        distances: (rng.random((64, 128)),),
        quotients: (rng.random(2000), rng.random(2000)),
        mean_without_nans: (rng.random(2000),),
        window_sums: (np.arange(2000), 64),
        chase: (rng.permutation(2000),),
        histogram: (rng.integers(256, size=2000),),
        running_total: (rng.random(2000),),
    }
    for function, arguments in kernels.items():
        start = time.perf_counter()
        answer = xlalab.suggest(njit(function), lambda arguments=arguments: arguments).summary()
        yield inspect.unwrap(function).__name__, f"{time.perf_counter() - start:.1f}", answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("lines", "suggest"))
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XLALAB_HOME"] = scratch
        if only != "lines":
            show(("Kernel", "Seconds", "Answer"), suggestion_rows())
        if only != "suggest":
            headings = "Loops", "Alone", "Profiled", "Furthest, points", "On a line", "Timed code", "Seconds"
            show(headings, line_rows(Path(scratch)))
            print(f"A further case of two variants takes {seconds_beyond_compiling(Path(scratch)):.2f} s.")
