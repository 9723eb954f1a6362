"""A range of commits, as the sides of one run."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from xlalab.errors import InputError
from xlalab.measure.progress import waiting_for
from xlalab.measure.revisions import git
from xlalab.measure.revisions.environments import Environment
from xlalab.results.summary import listed

_T = TypeVar("_T")
_MOST_COMMITS = 100  # Each is a process, and all are alive at once.


def commits_of(folder: Path, span: str) -> list[git.Commit]:
    if len(commits := git.commits_in(git.root_of(folder), span)) > _MOST_COMMITS:
        raise InputError(
            f"{span} has {len(commits):,} commits, and one run takes {_MOST_COMMITS}: "
            "give a shorter range or a list of tags, or use xlalab bisect"
        )
    return commits


def usable(commits: Sequence[git.Commit], load: Callable[[git.Commit], _T]) -> dict[git.Commit, _T]:
    """A commit that cannot be built or loaded is left out, and the next one answers for it."""
    found: dict[git.Commit, _T] = {}
    errors = []
    hidden: list[str] = []
    with waiting_for(f"preparing {len(commits)} commits"):
        for commit in commits:
            try:
                besides = f"; or before it {listed(hidden)}, which cannot be run" * bool(hidden and found)
                found[commit] = load(commit._replace(subject=commit.subject + besides))
                hidden.clear()
            except InputError as error:
                errors.append(error)
                hidden.append(commit.short)
                print(f"left out {commit.short}: {str(error).splitlines()[0].rstrip(':')}", file=sys.stderr)
    if len(found) < 2:
        raise errors[-1]
    return found


def with_subject(environment: Environment, subject: str) -> Environment:
    return replace(environment, origin=f"{environment.origin}: {subject}") if subject else environment
