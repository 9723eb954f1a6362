"""Which side of a change a free label names, such as `Time (PR)` or `on main`."""

import re
from collections.abc import Sequence

from xlalab.formats.readers.sides import AFTER, BEFORE

_EARLY = (*BEFORE, "ref", "reference", "upstream", "trunk", "previous", "without")
_LATE = (*AFTER, "head", "patch", "branch", "optimised", "proposed", "with", "now")
# `main branch` and `without patch` are the earlier side, though they end in a word for the later one.
_WORD = re.compile(
    rf"(?<![a-z])({'|'.join(sorted(_EARLY + _LATE, key=len, reverse=True))})"
    r"(?: (?:this |the )?(?:branch|patch|pr|change))?(?![a-z])",
    re.IGNORECASE,
)
_STRONG = {"before": -1, "after": 1}  # `before this PR`, `main after the merge`


def rank(label: str) -> int:
    """-1 for the side before a change, 1 for the side after it, and 0 for neither or both."""
    words = [found.lower() for found in _WORD.findall(label)]
    ranks = {_STRONG[word] for word in words if word in _STRONG}
    # A bare `with` or `without` decides only where nothing else does: `main with numba`.
    ranks = ranks or {-1 if word in _EARLY else 1 for word in words if word not in ("with", "without")}
    ranks = ranks or {-1 if word in _EARLY else 1 for word in words}
    return ranks.pop() if len(ranks) == 1 else 0


def word(label: str) -> str:
    """A short name for the side of a sentence that has a rank."""
    return "before" if rank(label) < 0 else "after"


def split(label: str) -> tuple[str, str]:
    """`Before p99` is the side `Before` and the rest, `p99`."""
    match = _WORD.search(label)
    if not match:
        return "", label
    return match[0], " ".join(
        re.findall(r"[^\s()\[\]_:,-]+", label[: match.start()] + " " + label[match.end() :])
    )


def base_first(labels: Sequence[str]) -> list[str]:
    return sorted(labels, key=rank)


def unsure_base(labels: Sequence[str]) -> str | None:
    """A warning, where nothing but their order says which of these is the base."""
    if len(labels) > 1 and rank(labels[0]) == rank(labels[1]):
        return f"{labels[0]} is the base only because it comes first"
    return None
