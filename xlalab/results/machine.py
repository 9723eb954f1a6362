"""What a run records about where it was measured. Never a host or user name."""

import contextlib
import hashlib
import platform
import re
from importlib import metadata
from pathlib import Path

import psutil

from xlalab.results.records import Header, Value

_LIBRARIES = ("xlalab", "numba", "llvmlite", "numpy", "jax")


def describe() -> dict[str, Value]:
    model = re.search(r"^model name\s*: (.+)$", _text("/proc/cpuinfo"), re.MULTILINE)
    identity = _text("/etc/machine-id").strip() or platform.node()
    return {
        "cpu": re.sub(r"\((R|TM)\)", "", model[1]) if model else platform.processor() or "unknown CPU",
        "cores": psutil.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        # Tells two machines of one model apart. Too short to give the name back.
        "id": hashlib.sha256(f"xlalab {identity}".encode()).hexdigest()[:4],
        **_data_caches(),
    }


def _data_caches() -> dict[str, int]:
    sizes = {}
    for cache in sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*")):
        level, kind, size = (_text(cache / name).strip() for name in ("level", "type", "size"))
        if kind != "Instruction" and re.fullmatch(r"\d+K", size):
            sizes[f"cache_l{level}"] = int(size[:-1]) * 1024
    return sizes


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


def _text(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""
