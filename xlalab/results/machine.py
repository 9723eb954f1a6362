"""What a run records about where it was measured. Never a host or user name."""

import contextlib
import platform
from collections.abc import Iterator, Sequence
from importlib import metadata

import psutil

from xlalab import system
from xlalab.results.notes import note
from xlalab.results.records import Header, Note, Value

_LIBRARIES = ("xlalab", "numba", "llvmlite", "numpy", "jax")


def current() -> dict[str, Value]:
    return {
        "cpu": system.cpu_name(),
        "cores": psutil.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "id": system.short_identity(),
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


def told_apart(headers: Sequence[Header]) -> list[str]:
    """Each run's machine. Two of one description are two machines only if their ids say so."""

    def name(header: Header) -> str:
        ids = {other.machine.get("id") for other in headers if label(other) == label(header)}
        own_id = f" (machine {header.machine['id']})" if len(ids) > 1 and None not in ids else ""
        return (label(header) or "an unnamed machine") + own_id

    return list(map(name, headers))


def differences(headers: Sequence[Header]) -> Iterator[Note]:
    """Notes on what differs, apart from the code, between the first run and the others."""
    first, *others = headers
    for other in others:
        if first.machine.get("cpu") != other.machine.get("cpu"):
            yield note("other_processor", base=first.machine.get("cpu"), other=other.machine.get("cpu"))
        elif first.machine != other.machine:
            yield note("other_machine")
        for library, version in first.versions.items():
            if other.versions.get(library, version) != version:
                yield note("other_versions", library=library, base=version, other=other.versions[library])
