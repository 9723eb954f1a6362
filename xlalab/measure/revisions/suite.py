"""An asv suite as an experiment: the working tree against a revision."""

import ast
import contextlib
import itertools
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import json5

from xlalab.errors import InputError
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.guests.process import visited
from xlalab.measure.guests.program import Said, Side
from xlalab.measure.revisions import git
from xlalab.measure.revisions.environments import WORKING_TREE, Environment, Say, environment_of, label_of
from xlalab.measure.revisions.suite_program import KINDS, Entry, Listed, SuiteProgram
from xlalab.measure.shipping.fingerprint import Fingerprint, file_hash

_TIMEOUT = 60.0  # seconds, as in asv
_NEW = label_of(WORKING_TREE)


class _Found(NamedTuple):
    case: Case
    benchmark: Listed
    entry: Entry


def suite_experiment(
    path: Path, against: str, pattern: str | None = None, say: Say = lambda words: None
) -> Experiment:
    """Both sides run the working tree's benchmarks, so that they do equal work."""
    root, wanted = _suite_folder(path), _compiled(pattern)
    old = "base" if against == WORKING_TREE else label_of(against)
    base = environment_of(against, root, None, say)
    tree = environment_of(WORKING_TREE, root, None, say)
    owned = sorted(base.modules | tree.modules)

    def side(environment: Environment, program: SuiteProgram) -> Side:
        return Side(program, environment.origin, environment.paths, owned, isolated=True)

    def cases(environment: Environment, suite: Path, strict: bool = False) -> dict[str, _Found]:
        failure = f"cannot import the benchmarks in {path}"
        asking = side(environment, SuiteProgram("", suite))
        with tempfile.TemporaryDirectory() as scratch, visited(asking, failure, Path(scratch)) as guest:
            found = (each for listed in guest.call("listing", strict) for each in _cases(listed, suite))
            return {each.case.name: each for each in found if wanted.search(each.case.name)}

    ours, on_base = cases(tree, root, strict=True), cases(base, root)
    own_suite = base.source and base.source / root.relative_to(git.root_of(root))
    theirs = cases(base, own_suite) if own_suite and own_suite.is_dir() else {}
    every = {**ours, **{name: found for name, found in (theirs | on_base).items() if name not in ours}}
    if not every:
        raise InputError(f"{path} has no asv benchmark{f' that matches {pattern!r}' if pattern else ''}")

    entries: dict[str, dict[str, Entry | Said]] = {old: {}, _NEW: {}}
    for name, found in every.items():
        before = _entry_on_base(ours.get(name), on_base.get(name), theirs.get(name), bool(own_suite))
        if found.benchmark.kind not in KINDS:
            entries[old][name] = entries[_NEW][name] = Said("other_kind", None, {})
        elif name in ours:
            entries[old][name], entries[_NEW][name] = (
                before or Said("one_side", old, {"side": _NEW}),
                found.entry,
            )
        else:
            entries[old][name], entries[_NEW][name] = (
                (on_base.get(name) or found).entry,
                Said("one_side", _NEW, {"side": old}),
            )
    contents = Fingerprint([file_hash(file) for file in sorted(root.rglob("*.py"))]).hex
    sides = {
        old: side(base, SuiteProgram(old, root, _NEW, entries[old], contents)),
        _NEW: side(tree, SuiteProgram(_NEW, root, old, entries[_NEW], contents)),
    }
    words = [
        "xlalab",
        "run",
        _shown(path),
        "--against",
        base.pinned,
        *(["--filter", pattern] if pattern else []),
    ]
    variants: Any = dict.fromkeys(sides)
    return Experiment(
        f"{root.name}: {_NEW} against {old}",
        [found.case for found in every.values()],
        dict,
        variants,
        timeout=max(_TIMEOUT, *(found.benchmark.timeout or 0 for found in every.values())),
        sides=sides,
        command=shlex.join(words),
    )


def _entry_on_base(
    ours: _Found | None, on_base: _Found | None, theirs: _Found | None, has_own_suite: bool
) -> Entry | None:
    if on_base:
        return on_base.entry._replace(is_new=has_own_suite and theirs is None)
    # One new import keeps a whole file from loading there, though its other benchmarks are as they were.
    return theirs.entry if ours and theirs and theirs.benchmark.version == ours.benchmark.version else None


def _suite_folder(path: Path) -> Path:
    """The folder itself, or the one that its asv.conf.json names."""
    configuration = path if path.is_file() else path / "asv.conf.json"
    if configuration.is_file() and configuration.suffix in (".json", ".jsonc"):
        try:
            named = json5.loads(configuration.read_text(encoding="utf-8-sig")).get(
                "benchmark_dir", "benchmarks"
            )
            path = configuration.parent / named
        except (ValueError, AttributeError, TypeError) as error:
            raise InputError(f"cannot read {configuration}: {error}") from None
    if not path.is_dir():
        raise InputError(
            f"{path} is no folder: give the folder of an asv suite, and --filter for a part of it"
        )
    return path.resolve()


def _shown(path: Path) -> str:
    """A run holds no user name."""
    with contextlib.suppress(ValueError):
        return str(path.absolute().relative_to(Path.cwd()))
    return str(path).replace(f"{Path.home()}/", "~/")


def _compiled(pattern: str | None) -> re.Pattern[str]:
    try:
        return re.compile(pattern or "")
    except re.error as error:
        raise InputError(f"the filter {pattern!r} is not a valid regular expression: {error}") from None


def _cases(benchmark: Listed, root: Path) -> Iterator[_Found]:
    """Named as asv names them, with the benchmark as the family of its curves."""
    if not benchmark.parameters:
        yield _Found(Case(benchmark.name, {}, benchmark.name), benchmark, Entry(root, benchmark.name, None))
        return
    for number, texts in enumerate(itertools.product(*benchmark.parameters.values())):
        params: Mapping[str, Any] = dict(zip(benchmark.parameters, map(_value, texts), strict=True))
        case = Case(f"{benchmark.name}({', '.join(texts)})", params, benchmark.name)
        yield _Found(case, benchmark, Entry(root, benchmark.name, number))


def _value(text: str) -> Any:
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        if isinstance(
            value := ast.literal_eval(re.sub(r"^np\.\w+\((.*)\)$", r"\1", text)), int | float | str
        ):
            return value
    return text
