"""Reading the user's repository. Its files, index and references are never written to."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from xlalab.errors import InputError
from xlalab.measure.tools import output_of, without_repository

# Saving a notebook or a run's output is no change of the code.
_NEVER_CODE = {".ipynb_checkpoints", "__pycache__", ".asv"}
_OUTPUTS = {".jsonl", ".lock", ".log", ".out", ".html", ".png"}
_REPORTS = {".md", ".txt", ".json", ".csv"}  # An empty one is taken for this run's redirected output.
_SUBMODULE = "160000"
# Each of these would run a program of the user's, hide a file, or write beside their index.
_SETTINGS = (
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.ignoreStat=false"),
    *("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "submodule.recurse=false"),
)


class Commit(NamedTuple):
    hash: str
    subject: str

    @property
    def short(self) -> str:
        return self.hash[:10]


def root_of(folder: Path) -> Path:
    failure = f"{folder} is in no git repository"
    return Path(_git(folder, "rev-parse", "--show-toplevel", failure=failure).rstrip("\n"))


def commit_of(root: Path, revision: str) -> str:
    found = _parsed(root, revision)
    if found is None:
        advice = (
            f"try origin/{revision}" if _parsed(root, f"origin/{revision}") else "check the name, or fetch it"
        )
        raise InputError(f"the repository {root.name} has no revision {revision!r}: {advice}")
    return found


def is_range(revision: str) -> bool:
    return ".." in revision


def commits_in(root: Path, span: str) -> list[Commit]:
    """The start of `A..B`, and the commits that lead from it to the end. A merged branch counts as one."""
    start, _, end = span.partition("..")
    if end.startswith("."):
        raise InputError(f"a range has two dots, as in v1.0..main, and {span} has more")
    first, last = (commit_of(root, name or "HEAD") for name in (start, end))
    listing = ("log", "--no-show-signature", "--format=%H %s", "-z")
    later = _git(root, *listing, "--first-parent", "--ancestry-path", "--reverse", f"{first}..{last}")
    if not later:
        raise InputError(
            f"no commit leads from {start or 'HEAD'} to {end or 'HEAD'}: give the older one first"
        )
    entries = _names(_git(root, *listing, "-1", first) + later)
    return [Commit(*entry.partition(" ")[::2]) for entry in entries]


def changed_files(root: Path, commit: str) -> list[Path]:
    """The files that differ from the commit or are new, in submodules too. Ignored files are left out.

    The user's index is not asked, since it can be told to overlook an edit.
    """
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch) / "index"
        _git(root, "read-tree", commit, index=index)
        edited = _git(
            root, "diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=all", index=index
        )
        untracked = _names(_git(root, "ls-files", "-z", "-o", "--exclude-standard", index=index))
        added = {*_names(_git(root, "ls-files", "-z"))} - {*_names(_git(root, "ls-files", "-z", index=index))}
    found: list[Path] = []
    for name in {*_names(edited), *added, *untracked}:
        file = root / name
        is_output = name in untracked and name not in added and _is_output(file, root)
        if (file / ".git").exists() and not file.is_symlink():
            found += (
                file / each for each in _names(_git(file, "ls-files", "-z", "-co", "--exclude-standard"))
            )
        elif not (is_output or file.suffix == ".ipynb" or _NEVER_CODE & {*Path(name).parts}):
            found.append(file)
    for name, own_commit in _submodules(root, commit):
        if (root / name / ".git").exists():
            found += (root / name / each for each in changed_files(root / name, own_commit))
    return sorted({file.relative_to(root) for file in found})


def ignored_files(root: Path) -> list[Path]:
    """A folder stands for all that it holds."""
    return [
        root / name
        for name in _names(_git(root, "ls-files", "-z", "-oi", "--exclude-standard", "--directory"))
    ]


def empty_submodules(root: Path, commit: str) -> dict[str, str]:
    """Those that were never checked out here, each with the commit that is recorded for it."""
    return {name: own for name, own in _submodules(root, commit) if not (root / name / ".git").exists()}


def check_out(root: Path, commit: str, into: Path) -> None:
    """Make a whole copy of a commit, or refuse.

    The user's repository writes the files, since only it has its filters and can fetch what a partial clone
    lacks. The copy is a repository too, as a build may take its version from the tags.
    """
    common = root / _git(root, "rev-parse", "--git-common-dir").rstrip("\n")
    hashing = _git(root, "rev-parse", "--show-object-format").strip()
    _git(root, "init", "--template=", f"--object-format={hashing}", into)
    (into / ".git/objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    with contextlib.suppress(FileNotFoundError):
        shutil.copy(common / "shallow", into / ".git")
    tags = _git(root, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    _git(into, "update-ref", "--stdin", stdin=tags)
    _git(into, "update-ref", "--no-deref", "HEAD", commit)
    failure = f"cannot make a whole copy of {commit[:10]}"
    _git(
        root,
        f"--work-tree={into}",
        "read-tree",
        "-u",
        "--reset",
        commit,
        index=into / ".git/index",
        failure=failure,
    )
    for name in _names(_git(root, "ls-tree", "-r", "-z", "--name-only", commit)):
        if not os.path.lexists(into / name):
            raise InputError(f"{failure}: git left out {name}")
    for name, own_commit in _submodules(root, commit):
        if (root / name / ".git").exists():
            check_out(root / name, own_commit, into / name)


def copy_changes(root: Path, changed: list[Path], into: Path) -> None:
    for name in changed:
        if not (into / name).is_dir() or (into / name).is_symlink():
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                (into / name).unlink()
    for name in changed:
        if (root / name).is_file() or (root / name).is_symlink():
            shutil.rmtree(into / name, ignore_errors=True)
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, into / name, follow_symlinks=False)


def words_in(root: Path, commit: str | None, words: Iterable[str], files: Iterable[str]) -> set[str]:
    """Those of the words that stand in these files of a commit, or with None of the working tree."""
    command = ("grep", "-howIF", "--no-color", "--no-line-number", "--no-column", "-f", "-")
    patterns = [f":(glob)**/{name}" for name in files]
    with contextlib.suppress(InputError):  # It fails if it finds none.
        return {
            *_git(root, *command, commit or "--untracked", "--", *patterns, stdin="\n".join(words)).split()
        }
    return set()


def _is_output(file: Path, root: Path) -> bool:
    if file.parent not in (root, Path.cwd()):
        return False
    return file.suffix in _OUTPUTS or (file.suffix in _REPORTS and not file.lstat().st_size)


def _submodules(root: Path, commit: str) -> Iterator[tuple[str, str]]:
    for entry in _names(_git(root, "ls-tree", "-r", "-z", commit)):
        fields, _, name = entry.partition("\t")
        if fields.startswith(_SUBMODULE):
            yield name, fields.split()[2]


def _parsed(root: Path, revision: str) -> str | None:
    with contextlib.suppress(InputError):
        return _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
    return None


def _names(listing: str) -> list[str]:
    return list(filter(None, listing.split("\0")))


def _git(
    folder: Path,
    *arguments: str | Path,
    failure: str = "git failed",
    stdin: str = "",
    index: Path | None = None,
) -> str:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    environment = without_repository() | ({"GIT_INDEX_FILE": str(index)} if index else {})
    command = ["git", "--no-optional-locks", "-C", folder, *settings, *arguments]
    return output_of(command, failure, stdin=stdin, environment=environment)
