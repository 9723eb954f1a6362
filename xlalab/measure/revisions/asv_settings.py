"""What asv.conf.json says: where the suite and its project lie, and how they are built and run."""

import functools
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import json5
from packaging.requirements import Requirement

from xlalab.errors import InputError
from xlalab.measure import tools
from xlalab.measure.revisions import git, packages
from xlalab.measure.revisions.environments import Recipe
from xlalab.measure.revisions.packages import Python

_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_KINDS = ("req", "env", "env_nobuild")
_TIMEOUT = 60.0  # seconds, as in asv
_PIP_NAMES = (None, "virtualenv", "uv", "existing")  # the types of environment whose packages are on an index
_BUILD_TOOLS = ("pip", "wheel", "build", "setuptools")


@dataclass(frozen=True)
class Settings:
    suite: Path
    project: Path  # a folder within it
    folder: Path  # that holds the settings
    name: str = ""
    timeout: float = _TIMEOUT
    requirements: tuple[Requirement, ...] = ()
    build_variables: Mapping[str, str] = field(default_factory=dict)
    run_variables: Mapping[str, str] = field(default_factory=dict)
    commands: tuple[str, ...] = ()  # that build a wheel

    def variables(self, commit: str, environment: Path, python: str) -> dict[str, str]:
        """Those that asv sets."""
        own = {"project": self.name, "conf_dir": self.folder, "env_dir": environment, "commit": commit}
        own |= {"env_name": f"xlalab-py{python}", "env_type": "virtualenv"}
        return {"ASV": "true"} | {f"ASV_{name.upper()}": str(value) for name, value in own.items()}

    def recipe(self, python: str | None) -> Recipe:
        build = functools.partial(_wheel, self) if self.commands else None
        key = self.commands and (self.commands, [*map(str, self.requirements)])
        return Recipe(python, self.requirements, {"ASV": "true", **self.build_variables}, build, key)


def settings_of(path: Path) -> Settings:
    """`path` is the suite's folder, its asv.conf.json, or the folder that holds that file."""
    if not (path.is_dir() or (path.is_file() and path.suffix in (".json", ".jsonc"))):
        raise InputError(f"{path} is not a folder: give a suite's folder, and --filter for a part of it")
    given = path.resolve()
    nearby = (folder / name for folder in (given, *given.parents) for name in _NAMES)
    for file in [given] if given.is_file() else filter(Path.is_file, nearby):
        found = _read(file)
        if given in (file, file.parent, found.suite):
            if not found.suite.is_dir():
                raise InputError(
                    f"{file.name} names {found.suite} as its benchmark_dir, which is not a folder"
                )
            return found
    # A pyproject.toml within the suite is not that of the code which it measures.
    project = given if (given / ".git").exists() else given.parent
    return Settings(given, project, project)


def _read(file: Path) -> Settings:
    try:
        given = json5.loads(file.read_text(encoding="utf-8-sig"))
        # If `repo` is a URL, use the checkout that holds the settings.
        local = file.parent / given.get("repo", ".")
        repository, inner = local if local.is_dir() else file.parent, given.get("repo_subdir")
        matrix = given.get("matrix") or {}
        matrix = matrix if matrix.keys() & {*_KINDS} else {"req": matrix}
        asked, both, running = ({k: _listed(v) for k, v in matrix.get(kind, {}).items()} for kind in _KINDS)
        commands = given.get("build_command") or []
        return Settings(
            (file.parent / given.get("benchmark_dir", "benchmarks")).resolve(),
            (git.root_of(repository) / inner if inner else repository).resolve(),
            file.parent,
            str(given.get("project", "")),
            float(given.get("default_benchmark_timeout") or _TIMEOUT),
            tuple(_requirements(asked, given.get("environment_type") in _PIP_NAMES)),
            _first(both),
            _first(both | running),
            tuple(map(str.strip, [commands] if isinstance(commands, str) else commands)),
        )
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(f"cannot read {file.name}: {error}") from None


def _listed(values: Any) -> list[Any]:
    return (values or [""]) if isinstance(values, list) else [values]


def _first(choices: Mapping[str, list[Any]]) -> dict[str, str]:
    return {name: str(values[0]) for name, values in choices.items() if values[0] is not None}


def _requirements(choices: Mapping[str, list[Any]], has_pip_names: bool) -> Iterator[Requirement]:
    """One point of the matrix: that which the user's environment meets, or else the first.

    A conda package may have a namesake on the index, so it is never fetched.
    """
    for name, versions in choices.items():
        if not (has_pip_names or name.startswith("pip+")) or not re.fullmatch(r"(pip\+)?[\w.\[\],-]+", name):
            continue
        exact = (each and re.sub(r"^(?=\d)", "==", str(each)) for each in versions)
        asked = [
            None if each is None else packages.requirement(name.removeprefix("pip+") + each) for each in exact
        ]
        if chosen := next((each for each in asked if not each or packages.is_met(each)), asked[0]):
            yield chosen


def _wheel(settings: Settings, project: Path, scratch: Path, python: Python, commit: str) -> Path | None:
    """Run the suite's build commands as asv does, in an environment that has its matrix."""
    (wheels := scratch / "wheels").mkdir(parents=True)
    environment, failure = scratch / "environment", "the suite's build_command failed"
    tools.uv("venv", "--no-project", "--python", python.executable, environment, failure=failure)
    asked = (*_BUILD_TOOLS, *map(str, settings.requirements))
    tools.uv("pip", "install", "--python", environment, *asked, failure=failure)
    own = settings.variables(commit, environment, python.version)
    own |= {"ASV_BUILD_DIR": str(project), "ASV_BUILD_CACHE_DIR": str(wheels)}
    variables = {
        **tools.without_repository(),
        **own,
        **settings.build_variables,
        "VIRTUAL_ENV": str(environment),
    }
    variables["PATH"] = os.pathsep.join([str(environment / "bin"), variables.get("PATH", "")])
    variables.pop("PYTHONPATH", None)
    for command in settings.commands:
        try:
            words = [
                word.format_map({k[4:].lower(): v for k, v in own.items()}) for word in shlex.split(command)
            ]
        except (KeyError, ValueError, IndexError) as error:
            raise InputError(f"cannot read the build_command {command!r}: {error}") from None
        options = {}
        while words and (option := re.fullmatch(r"([\w-]+)=(.*)", words[0])):
            options[option[1]], words = option[2], words[1:]
        folder, may_fail = project / options.pop("in-dir", "."), options.pop("return-code", "0") != "0"
        try:
            tools.output_of(
                words or [sys.executable, "-c", ""], failure, cwd=folder, environment=variables | options
            )
        except InputError:
            if not may_fail:
                raise
    # pip leaves the wheels of the project's requirements there too.
    made = [*wheels.glob("*.whl"), *project.glob("dist/*.whl")]
    name = re.sub(r"[-_.]+", "_", settings.name).lower()
    ours = [wheel for wheel in made if wheel.name.lower().startswith(f"{name}-")]
    if not ours and len({wheel.name for wheel in made}) > 1:
        raise InputError(f"the suite's build_command made several wheels, and none is named {settings.name}")
    return next(iter(ours or made), None)
