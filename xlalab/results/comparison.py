"""One row of the table: a variant against its base, in one benchmark and metric."""

import zlib
from dataclasses import dataclass, replace
from typing import Any, Literal

from xlalab.results.notes import sentence
from xlalab.results.records import Benchmark, Core, Metric, Note
from xlalab.stats.estimate import Estimate, Verdict, verdict
from xlalab.stats.groups import Groups

COLUMNS = (
    *("benchmark", "params", "metric", "unit", "source", "base", "variant", "base_value", "value"),
    *("ratio", "ratio_low", "ratio_high", "p", "verdict", "note", "status", "core"),
)

Status = Literal["ok", "failed", "skipped", "partial"]


@dataclass(frozen=True, slots=True)
class Comparison:
    """Whatever is unknown is None. A side that is missing, failed or skipped has no value."""

    benchmark: Benchmark
    metric: Metric
    source: Literal["measured", "imported", "published"]
    base: str
    variant: str | None  # None when the run has one side only
    margin: float
    base_value: float | None = None
    value: float | None = None
    estimate: Estimate | None = None
    # For a row with no estimate: a printed summary, a single sample, or values that are not positive.
    bare_ratio: float | None = None
    bare_p: float | None = None
    least_p: float = 0.0  # that its test could have given, however large the change
    bare_verdict: Verdict = "inconclusive"
    # 95% intervals of the two centres, for the bands of a curve.
    base_band: tuple[float, float] | None = None
    band: tuple[float, float] | None = None
    findings: tuple[Note, ...] = ()
    doubted: bool = False
    status: Status = "ok"
    core: Core | None = None  # None where the core was not watched
    passes: tuple[float, ...] = ()  # the ratio in each pass that counts, in order
    groups: Groups | None = None
    typical: float | None = None  # a typical call's ratio, where it is not the mean's

    @property
    def key(self) -> str:
        """A short id that is safe in HTML. It ties a point of a figure to its line of the table."""
        return f"{zlib.crc32(ascii((self.benchmark.name, self.metric.name, self.variant)).encode()):x}"

    @property
    def ratio(self) -> float | None:
        return self.estimate.ratio if self.estimate else self.bare_ratio

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.estimate.interval() if self.estimate else None

    @property
    def p(self) -> float | None:
        return self.estimate.p if self.estimate else self.bare_p

    @property
    def verdict(self) -> Verdict:
        return "inconclusive" if self.doubted or self.moved_an_unknown_way else self._by_the_figures

    @property
    def outcome(self) -> str:
        """What a table shows for a verdict: a row that failed or was skipped has none."""
        if self.status not in ("failed", "skipped"):
            return self.verdict
        culprits = {note.culprit for note in self.findings if note.kind == self.status}
        return f"base {self.status}" if self.variant is not None and culprits == {self.base} else self.status

    @property
    def moved_an_unknown_way(self) -> bool:
        return not self.metric.direction_known and self._by_the_figures in ("better", "worse")

    @property
    def _by_the_figures(self) -> Verdict:
        if self.estimate is None:
            return self.bare_verdict
        return verdict(*self.estimate.interval(), self.margin, self.metric.higher_is_better)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.worded_notes(advice=True)

    def worded_notes(self, advice: bool) -> tuple[str, ...]:
        """The findings in words, each only once."""
        return tuple(dict.fromkeys(filter(None, [sentence(note, advice) for note in self.findings])))

    def with_notes(self, *notes: Note) -> "Comparison":
        """The row with these findings added. A doubt among them withholds its verdict."""
        doubted = self.doubted or any(note.kind == "doubt" for note in notes)
        return replace(self, findings=(*self.findings, *notes), doubted=doubted) if notes else self

    def row(self) -> dict[str, Any]:
        low, high = self.interval or (None, None)
        cells = (
            *(self.benchmark.name, dict(self.benchmark.params), self.metric.name, self.metric.unit),
            *(self.source, self.base, self.variant, self.base_value, self.value),
            *(self.ratio, low, high, self.p, self.verdict, "; ".join(self.notes), self.status, self.core),
        )
        return dict(zip(COLUMNS, cells, strict=True))
