"""A revision, built and cached. Whatever it does not provide is imported from the user's environment."""

import importlib.metadata
import os
import pkgutil
import re
import shutil
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from xlalab import build_cache
from xlalab.errors import InputError
from xlalab.measure import tools
from xlalab.measure.guests.program import GuestSpec, Isolation
from xlalab.measure.progress import waiting_for
from xlalab.measure.revisions import git, packages
from xlalab.measure.revisions.packages import MOST_KEPT, Python
from xlalab.measure.shipping.fingerprint import file_hash

WORKING_TREE = "."
RELEASE = re.compile(r"([\w.-]*)==(\w[\w.!+]*)")
# The variables that compilers and build tools read. A project's own are found in its files.
_OF_BUILD_TOOLS = re.compile(
    r"\w*FLAGS\w*|CC|CXX|CPP|FC|F77|F90|AR|LD|(LD|LDCXX)SHARED|(CPLUS_|C_)INCLUDE_PATH|CPATH|(LD_)?LIBRARY_PATH"
    r"|(CMAKE|MESON|SKBUILD|CARGO|RUST|MATURIN|PYO3|CYTHON|MYPYC|SETUPTOOLS|HATCH|PKG_CONFIG|NPY)_?\w*"
)
_BUILD_FILES = (
    "setup*.py",
    "*build*.py",
    "*.toml",
    "setup.cfg",
    "meson*",
    "CMakeLists.txt",
    "*.cmake",
    "build.rs",
)
_OF_THE_SHELL = {"_", "PWD", "OLDPWD", "SHLVL", "PATH", "HOME", "TERM"}
_COMPILERS = {"CC": "cc", "CXX": "c++", "FC": "gfortran", "RUSTC": "rustc"}


class BuildError(InputError):
    """This revision cannot be had, though another may."""


@dataclass(frozen=True)
class Recipe:
    """How revisions are built and run, where that is not as the user's own process is."""

    python: str | None = None
    requirements: Sequence[Requirement] = ()  # beside the project's own
    build_variables: Mapping[str, str] = field(default_factory=dict)
    # Makes a wheel from the project's folder, in an empty one. It gives None to leave the build to uv.
    build: Callable[[Path, Path, Python, str], Path | None] | None = None
    key: object = None  # all that `build` depends on
    imported: Sequence[str] = ()  # the modules of the user's environment that another Python needs too


@dataclass(frozen=True)
class Environment:
    origin: str  # its commit and version, in words
    pinned: str  # a revision that will always mean this code, or the working tree
    own: tuple[Path, ...]  # where its modules are
    requirements: tuple[Path, ...] = ()  # where the requirements are that the user's environment lacks
    mirror: tuple[Path, Path] | None = None  # the user's checkout, and its copy of that
    python: str | None = None  # the executable, if it is not the user's
    variables: tuple[tuple[str, str], ...] = ()
    refused: tuple[tuple[str, str], ...] = ()  # the modules that the copy lacks, each with the reason
    commit: str = ""

    @property
    def paths(self) -> list[str]:
        return [str(path) for path in (*self.own, *self.requirements)]

    @property
    def folders(self) -> tuple[Path, ...]:
        """The folders that hold the revision's own code."""
        return (*self.own, *(self.mirror or ())[1:])

    def guest(self, program: object, owned: Iterable[str] = (), *, forks: bool = False) -> GuestSpec:
        """`owned` names the other revisions' modules. If this one lacks any, importing it must fail."""
        # The hook of an editable install would come before a release that was asked for.
        added = [] if self.python else pkgutil.iter_modules(map(str, self.requirements))
        isolation = Isolation(
            self.paths,
            sorted({*owned, *self.modules, *(module.name for module in added)}),
            self.mirror,
            forks,
            refused=dict(self.refused),
            variables=dict(self.variables),
            python=(self.python, [*map(str, self.requirements)]) if self.python else None,
        )
        return GuestSpec(program, self.origin, isolation)

    @property
    def modules(self) -> set[str]:
        found = {module.name for module in pkgutil.iter_modules(map(str, self.own))}
        return found - sys.stdlib_module_names


def label_of(revision: str) -> str:
    return "working tree" if revision == WORKING_TREE else revision.removeprefix("==")


def environment_of(
    revision: str, folder: Path, module: str | None, recipe: Recipe | None = None
) -> Environment:
    """`folder` lies in the project. `module` helps to find the name of a release."""
    tools.require_linux("revisions and their suites")
    recipe = recipe or Recipe()
    python = packages.python_of(recipe.python)
    if release := RELEASE.fullmatch(revision):
        found = _of_release(release[1] or _distribution_name(folder, module), release[2], python)
    else:
        found = _of_commit(revision, folder, recipe, python)
    if "xlalab" in found.modules:
        raise InputError("xlalab cannot measure revisions of itself: run this in your own project")
    asked = packages.required_by(packages.distributions(found.own[:1]), python)
    beside = packages.fetchable({*recipe.imported} - found.modules)
    return with_requirements(found, [*asked, *recipe.requirements], python, beside)


def python_required(inside: Path) -> str | None:
    """What the working tree's project asks of Python, if the user's own does not meet that."""
    project = _pyproject(_project_folder(inside, git.root_of(inside))).get("project", {})
    try:
        asked = SpecifierSet(str(project.get("requires-python", "")))
    except InvalidSpecifier:
        return None  # The build will say so.
    return None if asked.contains(packages.python_of(None).version, prereleases=True) else str(asked)


def with_requirements(
    environment: Environment, asked: Sequence[Requirement], python: Python, beside: Iterable[str] = ()
) -> Environment:
    if not (site := packages.providing(asked, python, environment.origin or "it", beside)):
        return environment
    named = None if python.is_ours else [*(each.name for each in asked), *beside]
    added = filter(
        None, ["" if python.is_ours else f"Python {python.version}", packages.versions_in(site, named)]
    )
    return replace(
        environment,
        origin=", with ".join(filter(None, [environment.origin, ", ".join(added)])),
        requirements=(site,),
        python=None if python.is_ours else python.executable,
    )


def _of_release(name: str, version: str, python: Python) -> Environment:
    def fetch(folder: Path) -> None:
        with waiting_for(f"installing {name} {version}"):
            packages.install(
                [f"{name}=={version}"], folder / "site", python, f"cannot install {name} {version}"
            )

    key = canonicalize_name(name), version, python.build, tools.index_settings()
    site = build_cache.folder_for("revisions", key, fetch, MOST_KEPT) / "site"
    return Environment(f"release {packages.versions_in(site)}", f"{name}=={version}", (site,))


def _of_commit(revision: str, inside: Path, recipe: Recipe, python: Python) -> Environment:
    root, is_tree = git.root_of(inside), revision == WORKING_TREE
    commit = git.commit_of(root, "HEAD" if is_tree else revision)
    changed = git.changed_files(root, commit) if is_tree else []
    project = _project_folder(inside, root).relative_to(root)
    name, empty = "the working tree" if is_tree else revision, git.empty_submodules(root, commit)
    now = git.empty_submodules(root, "HEAD") if empty else {}
    for path in (path for path in empty if now.get(path, empty[path]) != empty[path]):
        raise InputError(f"the submodule {path} differs in {name}, and {_is_empty(path)}")
    contents = [(str(file), file_hash(root / file)) for file in changed]

    def build(folder: Path) -> None:
        with waiting_for(f"copying {name}"):
            git.check_out(root, commit, source := folder / "source")
            git.copy_changes(root, changed, source)
        for file, digest in contents:
            if not (source / file).is_symlink() and file_hash(source / file) != digest:
                raise InputError(f"{file} changed while the working tree was copied: try again")
        if _is_package(source / project):
            try:
                with waiting_for(f"building {name}"):
                    wheel = recipe.build and recipe.build(source / project, folder / "build", python, commit)
                    what, failure = wheel or source / project, f"cannot build {name}"
                    packages.install([what], folder / "site", python, failure, recipe.build_variables)
            except InputError as error:
                raise BuildError(
                    "\n".join([str(error), *(f"{path}: it {_is_empty(path)}" for path in empty)])
                ) from None
        for leftover in (source / ".git", folder / "build"):
            shutil.rmtree(leftover, ignore_errors=True)

    settings = (
        _build_settings(root, None if changed else commit),
        recipe.key,
        sorted(recipe.build_variables.items()),
    )
    key = commit, contents, sorted(empty), str(project), python.build, settings
    folder = build_cache.folder_for("revisions", key, build, MOST_KEPT)
    site, source = folder / "site", folder / "source"
    # What was not built is imported as Python would from the checkout.
    near = [] if site.exists() else [inside.resolve().relative_to(root)] * (inside == Path.cwd())
    tops = [*near, project, project / "src"]
    own = dict.fromkeys(filter(Path.is_dir, [site, *(source / top for top in tops)]))
    count = f" with {len(changed)} changed file{'s' * (len(changed) > 1)}" if changed else ""
    origin = ", ".join(filter(None, [f"commit {commit[:10]}{count}", packages.versions_in(site)]))
    lacking = {root / path: _is_empty(path) for path in empty} | (
        dict(_ignored_modules(root)) if is_tree else {}
    )
    refused = [
        (".".join(path.relative_to(root / top).parts), f"{path.relative_to(root)} {why}")
        for path, why in lacking.items()
        for top in tops
        if path.is_relative_to(root / top)
    ]
    pinned = WORKING_TREE if changed else commit[:10]
    return Environment(
        origin, pinned, tuple(own), mirror=(root, source), refused=tuple(refused), commit=commit
    )


def _is_empty(submodule: str) -> str:
    return f"is an empty submodule here: run git submodule update --init {submodule}"


def _ignored_modules(root: Path) -> Iterator[tuple[Path, str]]:
    """Each without its ending."""
    why = (
        "is ignored by git, so no revision has it: add it with git add -f, or let the project's build make it"
    )
    for path in git.ignored_files(root):
        if path.suffix in (".py", ".so") or (path / "__init__.py").exists():
            yield path.with_name(path.name.partition(".")[0] or path.name), why


def _build_settings(root: Path, commit: str | None) -> object:
    """The variables that the tools or the project's build files read, and the compilers."""
    read = git.words_in(
        root, commit, filter(str.isidentifier, os.environ.keys() - _OF_THE_SHELL), _BUILD_FILES
    )
    names = sorted(name for name in os.environ if name in read or _OF_BUILD_TOOLS.fullmatch(name))
    programs = (
        shutil.which(os.environ.get(name, usual).partition(" ")[0]) for name, usual in _COMPILERS.items()
    )
    compilers = [(Path(each).resolve(), Path(each).stat().st_mtime_ns) for each in programs if each]
    return [(name, os.environ[name]) for name in names], compilers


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
