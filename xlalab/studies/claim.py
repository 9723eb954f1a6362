"""What a change's authors published, read from data/published."""

import functools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from xlalab import paths

if TYPE_CHECKING:
    from xlalab.results import Results


@dataclass(frozen=True)
class Claim:
    summary: str  # the change and its claim, in one sentence
    source: str  # the pull request, or wherever the figures come from
    url: str
    table: str | None = None  # the published figures, as a benchstat table
    # For a claim that came with no table: benchmark name to the claimed ratio of new over old.
    claimed_ratios: Mapping[str, float] = field(default_factory=dict)
    controls: Sequence[str] = ()  # benchmarks that the change should not move
    caveat: str = ""  # how sure we are that we rebuilt the right change
    releases: Mapping[str, Any] | None = None  # the fields of `Releases`

    @functools.cached_property
    def results(self) -> "Results | None":
        from xlalab.formats import read_text

        return read_text(self.table) if self.table else None


def load_claim(study: str) -> Claim:
    return Claim(**tomllib.loads((paths.DATA / "published" / f"{study}.toml").read_text(encoding="utf-8")))
