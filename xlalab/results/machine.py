"""What a run records about where it was measured. Never a host or user name."""

import contextlib
import hashlib
import platform
from importlib import metadata

import psutil

from xlalab import system
from xlalab.results.records import Header, Value

_LIBRARIES = ("xlalab", "numba", "llvmlite", "numpy", "jax")


def describe() -> dict[str, Value]:
    return {
        "cpu": system.cpu_name(),
        "cores": psutil.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        # Tells two machines of one model apart. Too short to give the name back.
        "id": hashlib.sha256(f"xlalab {system.identity()}".encode()).hexdigest()[:4],
        **system.data_caches(),
    }


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def label(header: Header) -> str:
    """The machine in a few words; empty when the run names none."""
    cores = header.machine.get("cores")
    parts = (header.machine.get("cpu"), cores and f"{cores} cores", header.machine.get("system"))
    return ", ".join(str(part) for part in parts if part)
