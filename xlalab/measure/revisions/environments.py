"""A revision, built and cached. Whatever it does not provide is imported from the user's environment."""

import importlib.metadata
import os
import pkgutil
import re
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from xlalab.errors import InputError
from xlalab.measure import shelf, tools
from xlalab.measure.guests.program import GuestSpec, Isolation
from xlalab.measure.revisions import git
from xlalab.measure.shipping.fingerprint import file_hash

WORKING_TREE = "."
RELEASE = re.compile(r"([\w.-]*)==(\w[\w.!+]*)")
_MOST_KEPT = 24
_BUILD_SETTINGS = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS")
_PYTHON = (sys.version, sysconfig.get_platform())

Say = Callable[[str], object]


@dataclass(frozen=True)
class Environment:
    origin: str  # its commit and version, in words
    pinned: str  # a revision that will always mean this code, or the working tree
    own: tuple[Path, ...]  # where its modules are
    requirements: tuple[Path, ...] = ()  # where the requirements are that the user's environment lacks
    mirror: tuple[Path, Path] | None = None  # the user's checkout, and its copy of that

    @property
    def paths(self) -> list[str]:
        return [str(path) for path in (*self.own, *self.requirements)]

    @property
    def folders(self) -> tuple[Path, ...]:
        """The folders that hold the revision's own code."""
        return (*self.own, *(self.mirror or ())[1:])

    def guest(self, program: object, owned: Iterable[str] = (), *, forks: bool = False) -> GuestSpec:
        """`owned` names the other revisions' modules. If this one lacks any, importing it must fail."""
        isolation = Isolation(self.paths, sorted({*owned, *self.modules}), self.mirror, forks)
        return GuestSpec(program, self.origin, isolation)

    @property
    def modules(self) -> set[str]:
        found = {module.name for module in pkgutil.iter_modules(map(str, self.own))}
        return found - sys.stdlib_module_names


def label_of(revision: str) -> str:
    return "working tree" if revision == WORKING_TREE else revision.removeprefix("==")


def environment_of(
    revision: str, folder: Path, module: str | None, say: Say = lambda words: None
) -> Environment:
    """`folder` lies in the project. `module` helps to find the name of a release."""
    if release := RELEASE.fullmatch(revision):
        found = _of_release(release[1] or _distribution_name(folder, module), release[2], say)
    else:
        found = _of_commit(revision, folder, say)
    if "xlalab" in found.modules:
        raise InputError("xlalab cannot measure revisions of itself: run this in your own project")
    return _with_requirements(found, say)


def _of_release(name: str, version: str, say: Say) -> Environment:
    def fetch(folder: Path) -> None:
        say(f"installing {name} {version}")
        _install([f"{name}=={version}"], folder / "site", f"cannot install {name} {version}")

    folder = shelf.folder_for("revisions", (canonicalize_name(name), version, _PYTHON), fetch, _MOST_KEPT)
    return Environment(f"release {_version(folder / 'site')}", f"{name}=={version}", (folder / "site",))


def _of_commit(revision: str, inside: Path, say: Say) -> Environment:
    root = git.root_of(inside)
    commit = git.commit_of(root, "HEAD" if revision == WORKING_TREE else revision)
    changed = git.changed_files(root) if revision == WORKING_TREE else []
    project = _project_folder(inside, root).relative_to(root)
    name = "the working tree" if revision == WORKING_TREE else revision

    def build(folder: Path) -> None:
        git.check_out(root, commit, source := folder / "source")
        git.copy_changes(root, changed, source)
        if _is_package(source / project):
            say(f"building {name}")
            _install([source / project], folder / "site", f"cannot build {name}")
        shutil.rmtree(source / ".git")

    contents = [(str(file), file_hash(root / file)) for file in changed]
    key = commit, contents, str(project), _PYTHON, [os.environ.get(name) for name in _BUILD_SETTINGS]
    folder = shelf.folder_for("revisions", key, build, _MOST_KEPT)
    site, source = folder / "site", folder / "source"
    # What was not built is imported as Python would from the checkout.
    near = [] if site.exists() else [source / inside.resolve().relative_to(root)] * (inside == Path.cwd())
    own = dict.fromkeys(filter(Path.is_dir, [site, *near, source / project, source / project / "src"]))
    count = f" with {len(changed)} changed file{'s' * (len(changed) > 1)}" if changed else ""
    origin = ", ".join(filter(None, [f"commit {commit[:10]}{count}", _version(site)]))
    return Environment(origin, WORKING_TREE if changed else commit[:10], tuple(own), mirror=(root, source))


def _project_folder(inside: Path, root: Path) -> Path:
    """The nearest folder with a package, or else the root."""
    upward = [
        folder for folder in (inside.resolve(), *inside.resolve().parents) if folder.is_relative_to(root)
    ]
    return next(filter(_is_package, upward), root)


def _is_package(folder: Path) -> bool:
    """Whether the folder can be built. A pyproject.toml may hold only the settings of tools."""
    return (folder / "setup.py").exists() or bool({"project", "build-system"} & {*_pyproject(folder)})


def _pyproject(folder: Path) -> dict:
    try:
        return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise InputError(f"cannot read the pyproject.toml in {folder.name}: {error}") from None


def _distribution_name(folder: Path, module: str | None) -> str:
    top = (module or "").partition(".")[0]
    project = _project_folder(folder, Path(folder.resolve().anchor))
    is_ours = not top or any(project.glob(f"{top}*")) or any(project.glob(f"*/{top}"))
    if is_ours and (name := _pyproject(project).get("project", {}).get("name")):
        return str(name)
    if not top:
        raise InputError("the project's name is not in a pyproject.toml: give the release as NAME==VERSION")
    return importlib.metadata.packages_distributions().get(top, [top])[0]


def _install(what: Sequence[str | Path], target: Path, failure: str) -> None:
    options = ("--no-deps", "--compile-bytecode", "--link-mode=copy", "--python", sys.executable)
    tools.uv("pip", "install", *options, "--target", target, *what, failure=failure)


def _version(site: Path) -> str:
    return ", ".join(f"{each.name} {each.version}" for each in _distributions([site]))


def _distributions(folders: Iterable[Path | str]) -> list[importlib.metadata.Distribution]:
    return [each for each in importlib.metadata.distributions(path=list(map(str, folders))) if each.name]


def _with_requirements(environment: Environment, say: Say) -> Environment:
    """Add the requirements that the user's environment lacks.

    No others are fetched, so that the revisions differ in nothing else.
    """
    asked = [
        Requirement(line) for each in _distributions(environment.own[:1]) for line in each.requires or ()
    ]
    asked = [each for each in asked if not each.marker or each.marker.evaluate({"extra": ""})]
    if not asked:
        return environment
    have = {canonicalize_name(each.name): each.version for each in reversed(_distributions(sys.path))}

    def is_met(requirement: Requirement) -> bool:
        version = have.get(canonicalize_name(requirement.name))
        return version is not None and requirement.specifier.contains(version, prereleases=True)

    if not (lacking := [str(each) for each in asked if not is_met(each)]):
        return environment
    pins = sorted(f"{name}=={version}" for name, version in have.items())
    limits = [f"{each.name}{each.specifier}" for each in asked]

    def fetch(folder: Path) -> None:
        say(f"installing {', '.join(lacking)}")
        failure = f"cannot install what {environment.origin} requires"
        # uv keeps the pins that it finds in its output file, wherever they fit.
        (chosen := folder / "pins.txt").write_text("\n".join(pins))
        (constraints := folder / "limits.txt").write_text("\n".join(limits))
        options = (
            "--no-header",
            "--no-annotate",
            "--python",
            sys.executable,
            "-c",
            constraints,
            "-o",
            chosen,
        )
        tools.uv("pip", "compile", *options, "-", failure=failure, stdin="\n".join(lacking))
        _install(
            [pin for pin in chosen.read_text().splitlines() if pin not in pins], folder / "site", failure
        )

    site = shelf.folder_for("revisions", (lacking, limits, pins, _PYTHON), fetch, _MOST_KEPT) / "site"
    return replace(environment, origin=f"{environment.origin}, with {_version(site)}", requirements=(site,))
