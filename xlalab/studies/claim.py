"""What a change's authors published."""

import functools
import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from xlalab import paths
from xlalab.errors import InputError

if TYPE_CHECKING:
    from xlalab.results import Results


@dataclass(frozen=True)
class Releases:
    package: str
    old: str
    new: str
    megabytes: int  # of one wheel
    also_changed: str  # what else lies between them
    arguments: Sequence[str] = ()  # the parameters that its driver takes
    later: Sequence[str] = ()  # one for each minor release after `new`
    followed: Sequence[str] = ()  # the cases that are measured over all of them

    @property
    def label(self) -> str:
        return f"{self.package} {self.old} → {self.new}"

    @property
    def versions(self) -> tuple[str, ...]:
        return (self.old, self.new, *self.later)


@dataclass(frozen=True)
class Claim:
    summary: str  # the change and its claim, in one sentence
    source: str = ""  # the pull request, or wherever the figures come from
    url: str = ""
    table: str | None = None  # the published figures, as a benchstat table
    # For a claim that came with no table: benchmark name to the claimed ratio of new over old.
    claimed_ratios: Mapping[str, float] = field(default_factory=dict)
    controls: Sequence[str] = ()  # benchmarks that the change should not move
    caveat: str = ""  # how sure we are that we rebuilt the right change
    releases: Mapping[str, Any] | None = None  # the fields of `Releases`

    def __post_init__(self) -> None:
        if not isinstance(self.claimed_ratios, Mapping):
            raise InputError('claimed_ratios are by the name of a case, such as {"Sum/256": 0.5}')
        for name, ratio in self.claimed_ratios.items():
            if not (isinstance(ratio, int | float) and 0 < ratio < math.inf):
                raise InputError(f"the claimed ratio of {name} is new over old, such as 0.8, not {ratio!r}")

    @property
    def has_figures(self) -> bool:
        return bool(self.table or self.claimed_ratios)

    @functools.cached_property
    def results(self) -> "Results | None":
        from xlalab.formats import read_text

        return read_text(self.table) if self.table else None


NO_CLAIM = Claim("")


@functools.cache
def shipped_claim(study: str) -> Claim:
    file = paths.DATA / "published" / f"{study}.toml"
    return Claim(**tomllib.loads(file.read_text(encoding="utf-8"))) if file.exists() else NO_CLAIM
