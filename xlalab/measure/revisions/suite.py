"""An asv or a pytest suite as an experiment: its benchmarks as they are now, on two or more revisions."""

import contextlib
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xlalab import paths
from xlalab.errors import InputError, unknown
from xlalab.measure import presets, tools
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.guests.guest import temporary_guest
from xlalab.measure.guests.program import CaseNote, GuestSpec
from xlalab.measure.progress import waiting_for
from xlalab.measure.revisions import git, packages
from xlalab.measure.revisions.asv_modules import modules_for
from xlalab.measure.revisions.asv_program import AsvProgram
from xlalab.measure.revisions.asv_settings import Settings, settings_of
from xlalab.measure.revisions.environments import (
    WORKING_TREE,
    Environment,
    environment_of,
    label_of,
    python_required,
)
from xlalab.measure.revisions.listing import Entry, Listed, Listing, SuiteProgram
from xlalab.measure.revisions.pytest_program import PytestProgram
from xlalab.measure.revisions.ranges import commits_of, usable, with_subject
from xlalab.measure.shipping.fingerprint import Fingerprint, file_hash
from xlalab.results.records import CLOCKS

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|bench\w*\.py")
_USES_BENCHMARK = re.compile(r"def test\w*\([^)]*\b(codspeed_)?benchmark\b|mark\.(codspeed_)?benchmark\b")
_IMPORT = re.compile(r"^\s*(?:from|import) +(\w+)", re.M)


@dataclass(frozen=True)
class Side:
    label: str
    environment: Environment
    listing: Listing


class Suite:
    """Every side runs the working tree's benchmarks, so that all do equal work."""

    def __init__(
        self,
        path: Path,
        pattern: str | None = None,
        metrics: Sequence[str] = ("time",),
        python: str | None = None,
    ) -> None:
        tools.require_linux("revisions and their suites")
        for metric in {*metrics} - {*CLOCKS}:
            raise unknown("metric of a suite", metric, CLOCKS)
        self._path, self._pattern, self._metrics, self._python = path, pattern, tuple(metrics), python
        self._wanted, self._tests = _compiled(pattern), _pytest_files(path)
        given = path.resolve()
        folder = given if given.is_dir() else given.parent
        self._settings = Settings(given, folder, folder) if self._tests else settings_of(path)
        self.root, self.project = self._settings.suite, self._settings.project
        self.contents = _contents(self.root)
        self._recipe = self._settings.recipe(python or python_required(self.project))
        if not packages.python_of(self._recipe.python).is_ours:
            self._recipe = replace(self._recipe, imported=self._imported())
            if self._tests:
                self._recipe = replace(self._recipe, requirements=[packages.requirement("pytest")])
        self._loading_seconds = 0.0

    def against(self, revision: str) -> Experiment:
        """The working tree against a revision, or a range of commits as a timeline."""
        if git.is_range(revision):
            commits = commits_of(self.project, revision)
            sides = list(usable(commits, self.at_commit).values())
            return self.experiment(
                sides, self.command("run", "--against", f"{commits[0].short}..{commits[-1].short}")
            )
        old = "base" if revision == WORKING_TREE else label_of(revision)
        environments = {
            old: self._environment(revision),
            label_of(WORKING_TREE): self._environment(WORKING_TREE),
        }
        owned = set().union(*(each.modules for each in environments.values()))
        base, tree = (
            Side(name, each, self._listing(each, self.root, owned)) for name, each in environments.items()
        )
        self._require_importable(tree)
        return self.experiment([base, tree], self.command("run", "--against", base.environment.pinned))

    def at_commit(self, commit: git.Commit) -> Side:
        """Raises InputError if the commit cannot be built, or no benchmark can be imported on it."""
        environment = with_subject(self._environment(commit.short), commit.subject)
        side = Side(commit.short, environment, self._listing(environment, self.root, set()))
        if not side.listing.cases:
            self._require_importable(side)
        return side

    def command(self, verb: str, *words: str) -> str:
        options = {"--filter": self._pattern, "--python": self._python and paths.without_home(self._python)}
        options["--metrics"] = ",".join(self._metrics) * (self._metrics != ("time",))
        given = (word for pair in options.items() if pair[1] for word in pair)
        return shlex.join(["xlalab", verb, _shown(self._path), *words, *map(str, given)])

    def seconds_for(self, experiment: Experiment, preset: presets.Preset) -> float:
        """About how long a run takes, if its calls and set-ups are short."""
        planned, sides = presets.for_guests(preset), len(experiment.variants)
        each = planned.processes * planned.limit(sides, long_calls=False) + sides * planned.survey_seconds
        return len(experiment.cases) * each + planned.processes * self._loading_seconds * sides / 2

    def experiment(self, sides: Sequence[Side], command: str, only: Listing | None = None) -> Experiment:
        """The cases are `only` these, or else those of any side, under the names that the last one has."""
        *earlier, last = sides
        owned = set().union(*(side.environment.modules for side in sides))
        own_suites = {side.label: self._own_suite(side, last, owned) for side in earlier}
        named = only or last.listing
        listings = [
            each for side in earlier for each in (own_suites[side.label], side.listing) if each and not only
        ]
        gone = {case.name: case for each in listings for case in each.cases if not _same(case, each, named)}
        every = [*named.cases, *gone.values()]
        if not every:
            matching = f" that matches {self._pattern!r}" if self._pattern else ""
            raise InputError(f"{self._path} has no {'pytest' if self._tests else 'asv'} benchmark{matching}")
        entries = {
            side.label: {
                case.name: self._entry(
                    case, named, side, own_suites.get(side.label), last if side is not last else earlier[0]
                )
                for case in every
            }
            for side in sides
        }
        cases = [Case(case.name, case.params, case.family) for case in every]
        for file in last.listing.unimported if only is None else ():
            if self._wanted.search(file.module) and not any(
                case.name.startswith(file.module) for case in every
            ):
                cases.append(Case(file.module, {}))
                for name, own in entries.items():
                    own[file.module] = CaseNote("skipped_itself", name, {})
        guests = {
            side.label: self._guest(
                side, (last if side is not last else earlier[0]).label, entries[side.label], owned
            )
            for side in sides
        }
        variants: Any = dict.fromkeys(guests)
        title = (
            f"{last.label} against {earlier[0].label}"
            if len(sides) == 2
            else f"{earlier[0].label} to {last.label}"
        )
        return Experiment(
            f"{self.root.name}: {title}",
            cases,
            dict,
            variants,
            timeout=max(case.timeout or self._settings.timeout for case in every),
            metrics=self._metrics,
            guests=guests,
            command=command,
            timeline=len(sides) > 2,
        )

    def _imported(self) -> list[str]:
        """The modules that the suite's files name."""
        top = git.root_of(self.project)
        above = {folder / "conftest.py" for file in self._tests for folder in file.parents}
        shared = (file for file in above if file.is_relative_to(top) and file.is_file())
        files = [*(self._tests or _python_files(self.root)), *shared]
        texts = (file.read_text(errors="replace") for file in files)
        return sorted({name for text in texts for name in _IMPORT.findall(text)})

    def _environment(self, revision: str) -> Environment:
        found = environment_of(revision, self.project, None, self._recipe)
        if self._tests:
            return found
        python = packages.python_of(self._recipe.python).version.rpartition(".")[0]
        variables = self._settings.variables(found.commit, found.own[0], python) | {
            **self._settings.run_variables
        }
        return replace(found, variables=tuple(variables.items()))

    def _program(self, root: Path, cases: Sequence[Listed] | None = None) -> SuiteProgram:
        """It imports what these cases need, or without them what the filter may need."""
        top = git.root_of(self.project)
        if self._tests:
            files = {case.module.rpartition("/")[2] for case in cases or ()}
            return PytestProgram(
                root, top=top, targets=[f for f in self._tests if not files or f.name in files]
            )
        modules = (
            modules_for(root, self._wanted) if cases is None else sorted({case.module for case in cases})
        )
        return AsvProgram(root, modules=modules, top=top)

    def _listing(self, environment: Environment, root: Path, owned: set[str]) -> Listing:
        spec, start = environment.guest(self._program(root), owned, forks=True), time.monotonic()
        with (
            waiting_for(f"importing the benchmarks on {environment.origin}"),
            temporary_guest(spec, f"cannot list the benchmarks in {self._path}") as guest,
        ):
            found: Listing = guest.call("listing")
        self._loading_seconds = time.monotonic() - start
        return found._replace(cases=[case for case in found.cases if self._wanted.search(case.name)])

    def _require_importable(self, side: Side) -> None:
        for broken in (each for each in side.listing.unimported if not each.is_skip):
            # The filter does not choose pytest's files, so one that it does not name must not stop the rest.
            if not (self._tests and self._pattern and side.listing.cases) or self._wanted.search(
                broken.module
            ):
                raise InputError(f"cannot import {broken.module} in {self._path}: {broken.error}")
        if not side.listing.cases and side.label != label_of(WORKING_TREE):
            raise InputError(f"{self._path} has no benchmark that {side.label} can run")

    def _own_suite(self, side: Side, last: Side, owned: set[str]) -> Listing | None:
        """The benchmarks that a base has itself. None if that is not known, or they are the same."""
        mirror = side.environment.mirror
        if last.label != label_of(WORKING_TREE) or not (mirror and self.root.is_relative_to(mirror[0])):
            return None
        own = mirror[1] / self.root.relative_to(mirror[0])
        if self._tests:
            texts = (file.read_text(errors="replace") for file in _python_files(own))
            names = {name for text in texts for name in re.findall(r"def (\w+)", text)}
            return Listing([c for c in side.listing.cases if c.family.rpartition("::")[2] in names])
        if not own.is_dir():
            return Listing()
        return (
            side.listing if _contents(own) == self.contents else self._listing(side.environment, own, owned)
        )

    def _entry(
        self, case: Listed, named: Listing, side: Side, own_suite: Listing | None, other: Side
    ) -> Entry | CaseNote:
        """How a side runs a case, or why it does not."""
        if not case.can_run:
            return CaseNote("other_kind", None, {})
        before = own_suite and _same(case, named, own_suite)
        if found := _same(case, named, side.listing):
            return Entry(found.entry, is_new=own_suite is not None and not before)
        # One new import stops a whole file on the base. An unchanged benchmark in it can still run
        # from the base's own suite.
        if before and before.version == case.version:
            return Entry(before.entry)
        errors = (
            each.error
            for each in side.listing.unimported
            if re.match(rf"{re.escape(each.module)}[.:]", case.name)
        )
        if (before or own_suite is None or self._tests) and (error := next(errors, None)):
            return CaseNote("not_imported", side.label, {"error": error})
        return CaseNote("one_side", side.label, {"side": other.label})

    def _guest(
        self, side: Side, other: str, entries: Mapping[str, Entry | CaseNote], owned: set[str]
    ) -> GuestSpec:
        running = [entry.where for entry in entries.values() if isinstance(entry, Entry)]
        program = self._program(self.root, [case for case in side.listing.cases if case.entry in running])
        program = replace(
            program, name=side.label, others=other, entries=entries, with_cpu="cpu" in self._metrics
        )
        program = replace(program, folders=side.environment.folders, contents=self.contents)
        return side.environment.guest(program, owned, forks=True)


def _same(case: Listed, own: Listing, other: Listing) -> Listed | None:
    """The other's case of that name, or else the one in its position, unless that is here too."""
    if by_name := [each for each in other.cases if each.name == case.name]:
        return by_name[0]
    taken = {each.name for each in own.cases}
    return next((each for each in other.cases if each.key == case.key and each.name not in taken), None)


def _python_files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(path.rglob("*.py"))


def _contents(suite: Path) -> str:
    return Fingerprint([file_hash(file) for file in _python_files(suite)]).hex


def _pytest_files(path: Path) -> list[Path]:
    """The files whose tests are benchmarks. None if the path is an asv suite."""
    if path.suffix == ".py" and path.is_file():
        found = [path]
    elif path.is_dir() and not any(path.glob("asv.conf.json*")):
        found = [file for file in sorted(path.rglob("*.py")) if _TEST_FILE.fullmatch(file.name)]
    else:
        return []
    hidden = re.compile(r"\..*|site-packages|node_modules")
    visible = (f for f in found if f == path or not any(map(hidden.fullmatch, f.relative_to(path).parts)))
    return [file.resolve() for file in visible if _USES_BENCHMARK.search(file.read_text(errors="replace"))]


def _shown(path: Path) -> str:
    """The path as a saved run holds it, without the user's name."""
    with contextlib.suppress(ValueError):
        return str(path.absolute().relative_to(Path.cwd()))
    return paths.without_home(str(path))


def _compiled(pattern: str | None) -> re.Pattern[str]:
    try:
        return re.compile(pattern or "")
    except re.error as error:
        raise InputError(f"the filter {pattern!r} is not a valid regular expression: {error}") from None
