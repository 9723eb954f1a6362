"""Packages for a guest, installed into folders of the cache. The user's environment is never changed."""

import functools
import importlib.metadata
import re
import sys
import sysconfig
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from xlalab import build_cache
from xlalab.errors import InputError
from xlalab.measure import tools
from xlalab.measure.progress import waiting_for

MOST_KEPT = 24
_OLDEST_PYTHON = (3, 11)
# Of xlalab's requirements, those that no guest imports.
_OF_THE_LAB = {"anywidget", "ipython", "ipywidgets", "jupyterlab", "matplotlib", "nbformat", "typer", "uv"}
_DESCRIBE = "import platform, sysconfig; print(platform.python_version(), sysconfig.get_config_var('SOABI'))"


class Python(NamedTuple):
    executable: str
    version: str
    build: str

    @property
    def is_ours(self) -> bool:
        return self.executable == sys.executable


def python_of(wanted: str | None) -> Python:
    """`wanted` is a version, a range of them or a path. uv finds it, or else downloads it."""
    ours = Python(sys.executable, sys.version.split()[0], f"{sys.version} {sysconfig.get_platform()}")
    return ours if wanted is None or f"{ours.version}.".startswith(f"{wanted}.") else _other_python(wanted)


@functools.cache
def _other_python(wanted: str) -> Python:
    find = ("python", "find", "--no-project", "--system", "--", wanted)
    failure = f"cannot find or download Python {wanted}"
    try:
        executable = tools.uv(*find, failure=failure).strip()
    except InputError:
        with waiting_for(f"downloading Python {wanted}"):
            tools.uv("python", "install", "--no-bin", "--", wanted, failure=failure)
        executable = tools.uv(*find, failure=failure).strip()
    version, build = tools.output_of(
        [executable, "-I", "-c", _DESCRIBE], f"{executable} does not run"
    ).split()
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PYTHON:
        raise InputError(f"xlalab's timers need Python 3.11 or later, and that is {version}")
    return Python(executable, version, build)


def requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except (InvalidRequirement, TypeError):
        raise InputError(f'{text!r} is not a requirement, such as "numpy==2.2"') from None


def install(
    what: Sequence[str | Path],
    target: Path,
    python: Python,
    failure: str,
    variables: Mapping[str, str] | None = None,
) -> None:
    options = ("--no-deps", "--compile-bytecode", "--link-mode=copy", "--python", python.executable)
    tools.uv("pip", "install", *options, "--target", target, *what, failure=failure, variables=variables)


def distributions(folders: Iterable[Path | str]) -> list[importlib.metadata.Distribution]:
    return [each for each in importlib.metadata.distributions(path=list(map(str, folders))) if each.name]


def versions_in(site: Path, names: Iterable[str] | None = None) -> str:
    wanted = None if names is None else {canonicalize_name(name) for name in names}
    own = (each for each in distributions([site]) if wanted is None or canonicalize_name(each.name) in wanted)
    return ", ".join(sorted(f"{each.name} {each.version}" for each in own))


def required_by(found: Iterable[importlib.metadata.Distribution], python: Python) -> list[Requirement]:
    facts = {
        "extra": "",
        "python_full_version": python.version,
        "python_version": python.version.rpartition(".")[0],
    }
    asked = (Requirement(line) for each in found for line in each.requires or ())
    return [each for each in asked if not each.marker or each.marker.evaluate(facts)]


def is_met(asked: Requirement) -> bool:
    """By the user's environment."""
    try:
        version = importlib.metadata.version(asked.name)
    except importlib.metadata.PackageNotFoundError:
        return False
    return not asked.url and asked.specifier.contains(version, prereleases=True)


def fetchable(modules: Collection[str]) -> set[str]:
    """The installed packages of these modules that came from an index. Others may have a namesake there."""
    of_modules = importlib.metadata.packages_distributions() if modules else {}
    found = (importlib.metadata.distribution(name) for each in modules for name in of_modules.get(each, ()))
    return {each.name for each in found if not each.read_text("direct_url.json") and "+" not in each.version}


def providing(
    asked: Sequence[Requirement], python: Python, who: str, beside: Iterable[str] = ()
) -> Path | None:
    """A folder with what the user's environment lacks, or None if it lacks nothing.

    All else keeps its version where it can, so that two variants differ in nothing else. `beside` names
    installed packages that must still work. Another Python has none of the user's, and so gets all.
    """
    lacking = [str(each) for each in asked if not (python.is_ours and is_met(each))]
    if not python.is_ours:
        ours = required_by([importlib.metadata.distribution("xlalab")], python)
        lacking += (each.name for each in ours if each.name not in _OF_THE_LAB)
    if not lacking:
        return None
    wanted, limits = [*lacking, *sorted(beside)], [f"{each.name}{each.specifier}" for each in asked]
    pins = sorted(f"{name}=={version}" for name, version in _installed().items())

    def fetch(folder: Path) -> None:
        failure = f"cannot install what {who} requires"
        # uv keeps the pins that it finds in its output file, wherever they fit.
        (chosen := folder / "pins.txt").write_text("\n".join(pins))
        (constraints := folder / "limits.txt").write_text("\n".join(limits))
        options = (
            "--no-header",
            "--no-annotate",
            "--python",
            python.executable,
            "-c",
            constraints,
            "-o",
            chosen,
        )
        what = ", ".join(lacking) if python.is_ours else f"packages for Python {python.version}"
        with waiting_for(f"installing {tools.without_passwords(what)}"):
            tools.uv("pip", "compile", *options, "-", failure=failure, stdin="\n".join(wanted))
            lines = (line for line in chosen.read_text().splitlines() if re.match(r"\w", line))
            install(
                [pin for pin in lines if not (python.is_ours and pin in pins)],
                folder / "site",
                python,
                failure,
            )

    return (
        build_cache.folder_for("revisions", (wanted, limits, pins, python.build), fetch, MOST_KEPT) / "site"
    )


def _installed() -> dict[str, str]:
    return {canonicalize_name(each.name): each.version for each in reversed(distributions(sys.path))}
