"""Which side of a change a free label names, such as `Time (PR)` or `on main`."""

import re
from collections.abc import Sequence

BEFORE = ("before", "old", "baseline", "base", "main", "master", "original", "unpatched", "without this")
AFTER = ("after", "new", "patched", "optimized", "pr", "this pr", "this change", "this branch", "with this")
# The names of a column or a parameter whose values are the sides.
SIDE_KEYS = ("variant", "version", "side", "branch", "implementation", "impl")
# These name a side in a label, but are too common to make a caption of a line that starts with one.
_EARLY = (*BEFORE, "ref", "reference", "upstream", "trunk", "previous", "without")
_LATE = (*AFTER, "head", "patch", "branch", "optimised", "proposed", "with", "now")
# `main branch` and `without patch` are the earlier side, though they end in a word for the later one.
_WORD = re.compile(
    rf"(?<![a-z])({'|'.join(sorted(_EARLY + _LATE, key=len, reverse=True))})"
    r"(?: (?:this |the )?(?:branch|patch|pr|change))?(?![a-z])",
    re.IGNORECASE,
)
_STRONG = {"before": -1, "after": 1}  # `before this PR`, `main after the merge`
_WEAK = ("with", "without")
_LACKING = re.compile(r"[\W_]*+(?:pre[- ]|(?:no|not|w/o|without) |un(?:optimi[sz]|patch)ed)", re.IGNORECASE)
_HAVING = re.compile(r"[\W_]*+(?:post[- ]|w/ )", re.IGNORECASE)
_RELEASE = re.compile(r"v?\d++\.\d|v\d|.*\brelease\b", re.IGNORECASE)
_VERSION = re.compile(r"v?\d{1,9}(?:\.\d{1,9})++|v\d{1,9}")
_BRANCHES = ("main", "master", "trunk", "upstream", "mainline")
# How early a side is whose label is just this word. A label that only holds such a word ranks -1 or 1.
_PLACES = {
    **dict.fromkeys((*_EARLY, *_BRANCHES, "control"), -3),
    **dict.fromkeys(("develop", "devel", "stable"), -2),
    **dict.fromkeys((*_LATE, "feature", "topic", "candidate", "contender"), 3),
}
_FILLERS = {"origin", "refs", "heads", "on", "the", "branch", "txt", "json", "out", "log"}


def rank(label: str) -> int:
    """-1 for the side before a change, 1 for the side after it, and 0 for neither or both."""
    words = [found.lower() for found in _WORD.findall(label)]
    ranks = {_STRONG[word] for word in words if word in _STRONG}
    if not ranks and (_LACKING.match(label) or _HAVING.match(label)):
        return -1 if _LACKING.match(label) else 1
    # A bare `with` or `without` decides only where nothing else does: `main with numba`.
    ranks = ranks or {-1 if word in _EARLY else 1 for word in words if word not in _WEAK}
    ranks = ranks or {-1 if word in _EARLY else 1 for word in words}
    return ranks.pop() if len(ranks) == 1 else 0


def word(label: str) -> str:
    """`before` or `after`, as a short name for a long label that names a side."""
    return "before" if rank(label) < 0 else "after"


def split(label: str) -> tuple[str, str]:
    """`Before p99` is the side `Before` and the rest, `p99`."""
    match = _WORD.search(label)
    if not match:
        return "", label
    rest = f"{label[: match.start()]} {label[match.end() :]}"
    return match[0], " ".join(re.findall(r"[^\s()\[\]_:,-]+", rest))


def is_weak(label: str) -> bool:
    """Whether the label could also describe the input and not a side, as `with NaNs` does."""
    return all(found.lower() in _WEAK for found in _WORD.findall(label))


def base_first(labels: Sequence[str]) -> tuple[list[str], bool]:
    """The labels with the base first, and whether their names tell that it is the base."""
    places = _places(labels)
    base = min(labels, key=places.__getitem__)
    others = [label for label in labels if label != base]
    order = [base, *others]
    if not others:
        return order, True
    next_place = min(map(places.__getitem__, others))
    if places[base] == next_place:
        return order, all(map(_VERSION.fullmatch, labels)) and base == min(labels, key=_version)
    # A word inside one longer label, as in `reference-free`, is too little to overrule the printed order.
    return order, base == labels[0] or places[base] < -1 or next_place - places[base] > 1


def seem_swapped(base: str, other: str) -> bool:
    """Whether the names tell that the other side is the base."""
    return base_first([base, other]) == ([other, base], True)


def is_main(label: str) -> bool:
    return " ".join(_words(label)) in _BRANCHES


def _version(label: str) -> list[int]:
    return [int(part) for part in label.lstrip("v").split(".")]


def _words(label: str) -> list[str]:
    """Without hashes and the like, so that `origin/main (1a2b3c4)` is `main`."""
    return [word for word in re.findall(r"[^\W_]+", label.lower()) if word.isalpha() and word not in _FILLERS]


def _places(labels: Sequence[str]) -> dict[str, int]:
    """The lower, the earlier. Beside other labels, HEAD may be the base, and main is newer than a release."""
    words = {label: _words(label) for label in labels}
    common = set.intersection(*map(set, words.values()))
    places: dict[str, int] = {}
    for label, own in words.items():
        telling = " ".join(word for word in own if word not in common)
        is_parent = re.fullmatch(r"(?i)head[~^]\d*", label)
        places[label] = -3 if is_parent else _PLACES.get(" ".join(own)) or _PLACES.get(telling) or rank(label)
    has_early = min(places.values()) < 0
    releases = sum(bool(_RELEASE.match(label)) and not places[label] for label in places)
    for label in places:
        if label.lower() == "head" and not has_early:
            places[label] = 0
        elif is_main(label) and 0 < releases == len(places) - 1:
            places[label] = 3
    return places
