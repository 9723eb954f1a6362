"""Variants that need a process of their own: a function at a revision, or in another environment."""

import functools
import inspect
import pickle
import pkgutil
import re
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from xlalab import paths
from xlalab.errors import InputError, XlalabError
from xlalab.measure import tools
from xlalab.measure.built import Built
from xlalab.measure.child import activity
from xlalab.measure.guests.guest import temporary_guest
from xlalab.measure.guests.program import GuestSpec
from xlalab.measure.revisions import git, packages
from xlalab.measure.revisions.environments import Environment, environment_of, label_of, with_requirements
from xlalab.measure.revisions.ranges import commits_of, usable, with_subject
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.fingerprint import Fingerprint

_SECRET = re.compile(r"TOKEN|SECRET|PASSW|KEY|CREDENTIAL|AUTH", re.I)


@dataclass(frozen=True)
class Target:
    """The function to measure. Its methods are called in a guest."""

    name: str  # "package.module:function"
    folders: tuple[Path, ...]  # one of which must hold it

    @property
    def module(self) -> str:
        return self.name.partition(":")[0]

    def function(self) -> Any:
        found = pkgutil.resolve_name(self.name)
        file = Path(getattr(sys.modules[self.module], "__file__", None) or "")
        if not any(file.is_relative_to(folder) for folder in self.folders):
            raise XlalabError(
                f"{self.module} is not part of that revision, and would come from your own environment"
            )
        if not callable(found):
            raise XlalabError(f"it is a {type(found).__name__}, not a function")
        return found

    def source(self) -> str:
        function = self.function()
        try:
            return textwrap.dedent(inspect.getsource(getattr(function, "py_func", function))).rstrip()
        except (OSError, TypeError):
            return ""

    def result(self, arguments: bytes) -> bytes:
        return pickling.dumps(self.function()(*pickle.loads(arguments)))


@dataclass(frozen=True)
class Sent:
    """The user's own function, which is sent to a guest."""

    given: Any

    def function(self) -> Any:
        return self.given

    def result(self, arguments: bytes) -> bytes:
        return pickling.dumps(self.given(*pickle.loads(arguments)))


class Elsewhere(Built):
    """A function that runs in a guest."""

    environment: Environment
    target: "Target | Sent"

    def guest(self, program: object, owned: Iterable[str] = ()) -> GuestSpec:
        is_portable = isinstance(self.target, Sent) or bool(self.environment.python)
        return replace(self.environment.guest(program, owned), portable=is_portable)

    def __call__(self, *arguments: Any) -> Any:
        """Call the function once. This starts a process, and so is slow."""
        if activity.in_worker():
            raise XlalabError(
                "a revision or an environment runs in a process of its own: "
                "pass it as a variant, and do not call it from one"
            )
        with temporary_guest(self.guest(self.target), f"{self.__name__} failed") as guest:
            return pickle.loads(guest.call("result", pickling.dumps(arguments)))

    def __repr__(self) -> str:
        return f"<{self.__name__} at {self.origin}>"


class InEnvironment(Elsewhere):
    def __init__(
        self, function: Any, requirements: Sequence[str], variables: Mapping[str, str], python: str | None
    ) -> None:
        self.__name__, self.target = getattr(function, "__name__", "function"), Sent(function)
        self.given = tuple(requirements), dict(variables), python
        self.refresh()

    def refresh(self) -> None:
        (requirements, variables, python), function = self.given, self.target.function()
        asked = [*map(packages.requirement, requirements)]
        used = packages.fetchable(Fingerprint(function).libraries - {"xlalab"})
        blank = Environment("", "", (), variables=tuple(variables.items()))
        found = with_requirements(blank, asked, packages.python_of(python), used)
        met = (
            f"{each.name} {metadata.version(each.name)}"
            for each in asked
            if not found.python and packages.is_met(each)
        )
        # A value may be a secret, and a saved run may be shared.
        shown = (f"{name}={'...' if _SECRET.search(name) else value}" for name, value in variables.items())
        self.origin = (
            paths.without_home(tools.without_passwords(", ".join(filter(None, [found.origin, *met, *shown]))))
            or "your environment"
        )
        self.environment = replace(found, origin=self.origin)
        self.source = ""


class Revision(Elsewhere):
    """A function at one revision. Each run reads the working tree, or the branch's latest commit, again."""

    target: Target

    def __init__(self, target: str, revision: str, folder: Path, subject: str = "") -> None:
        self.__name__ = target
        self._revision, self._folder, self._subject = revision, folder, subject
        self.refresh()

    def refresh(self) -> None:
        module = self.__name__.partition(":")[0]
        self.environment = with_subject(environment_of(self._revision, self._folder, module), self._subject)
        self.target = Target(self.__name__, self.environment.folders)
        self.origin = self.environment.origin
        failure = f"cannot load {self.__name__} at {label_of(self._revision)}"
        self.source = _source(self.target, self.environment, failure)


@functools.lru_cache
def _source(target: Target, environment: Environment, failure: str) -> str:
    """The function's source. Fetching it also checks that the function exists."""
    with temporary_guest(environment.guest(target), failure) as guest:
        return str(guest.call("source"))


def revisions(function: str, *versions: str) -> dict[str, Revision]:
    """Variants for `sweep` or `panel`: "package.module:function" at each of these, the first being the base.

    Each is a git revision of the repository that you are in, "." for its working tree, or a release
    such as "==0.11.4". A range such as "v1.0..main" gives its start and every commit after it.
    """
    if not (isinstance(function, str) and re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", function)):
        raise InputError(f'name the function as "package.module:function", not {function!r}')
    if not versions or not all(isinstance(each, str) and each.strip() for each in versions):
        raise InputError('give the revisions by name, such as "main" and "." for the working tree')
    found: dict[str, Revision] = {}

    def add(label: str, revision: Revision) -> None:
        found[f"{label} #{len(found) + 1}" if label in found else label] = revision

    for version in map(str.strip, versions):
        if not git.is_range(version):
            add(label_of(version), Revision(function, version, Path.cwd()))
            continue
        load = functools.partial(_at_commit, function, Path.cwd())
        for commit, revision in usable(commits_of(Path.cwd(), version), load).items():
            add(commit.short, revision)
    return found


def _at_commit(function: str, folder: Path, commit: git.Commit) -> Revision:
    return Revision(function, commit.short, folder, commit.subject)


def environment(
    function: Any, *requirements: str, env: Mapping[str, str] | None = None, python: str | None = None
) -> InEnvironment:
    """A variant: your function, run with these packages and environment variables, or on another Python.

    What the requirements do not decide stays as in your own environment. `python` is a version or a path.
    """
    tools.require_linux("environments")
    if not callable(function) or isinstance(function, Built):
        raise InputError(f"environment takes a function of your own, not a {type(function).__name__}")
    if not (env is None or isinstance(env, Mapping)) or not all(
        isinstance(name, str)
        and isinstance(value, str)
        and name
        and "=" not in name
        and "\0" not in name + value
        for name, value in (env or {}).items()
    ):
        raise InputError('env maps names to text, such as {"OMP_NUM_THREADS": "1"}')
    if not isinstance(python, str | Path | None):
        raise InputError(f'python is a version as text or a path, such as "3.12", not {python!r}')
    return InEnvironment(function, requirements, env or {}, python and str(python))
