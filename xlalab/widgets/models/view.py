"""What a reader has chosen to see of some Results."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from matplotlib.figure import Figure

from xlalab.errors import InputError
from xlalab.formats.writers.results_document import to_html
from xlalab.plots.figures import Look, overview
from xlalab.plots.style import WIDTH
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.curves import is_number
from xlalab.results.facets import varying
from xlalab.results.overlay import Overlay
from xlalab.results.records import DEFAULT_MARGIN, Benchmark, End
from xlalab.results.summary import summary

_MOST_ROWS = 500


class Zoom(NamedTuple):
    parameter: str
    low: float
    high: float


@dataclass
class View:
    empty: str  # how to get something to show
    overlays: Sequence[Overlay] = ()
    results: Results | None = None
    alone: Results | None = None  # the run to share, where `results` lays two over each other
    previous: Results | None = None
    label: str = ""  # where the results come from
    measuring: bool = False
    kind: str = "overview"
    on_curves: bool = False
    margin: float = DEFAULT_MARGIN
    metric: str | None = None
    family: str | None = None
    along: str | None = None
    zoom: Zoom | None = None
    hidden: set[str] = field(default_factory=set)

    @property
    def families(self) -> list[str]:
        return list(
            dict.fromkeys(row.benchmark.family for row in (self.results.comparisons if self.results else ()))
        )

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(row.metric.name for row in self._of_family()))

    @property
    def axes(self) -> list[str]:
        changing = varying(self._cases())
        return [name for name, values in changing.items() if all(map(is_number, values))]

    def settle(self) -> None:
        """Drop the choices that these results do not offer."""
        self.family = self.family if self.family in self.families else None
        self.metric = self.metric if self.metric in self.metrics else next(iter(self.metrics), None)
        self.along = self.along if self.along in self.axes else None
        self.zoom = self.zoom if self.zoom and self.zoom.parameter in self.axes else None

    def judged(self) -> Results:
        if self.results is None:
            raise InputError(self.empty)
        return _judged(self.results, self.margin, self.measuring)

    def summary(self) -> str:
        if self.results is None:
            return f"{self.empty[0].upper()}{self.empty[1:]}."
        results = self.judged()
        rows = [row for row in results.comparisons if self.family in (None, row.benchmark.family)]
        if self.measuring and not any(row.estimate for row in rows):
            return "A first look. The verdicts are on their way."
        if not (rows or self.alone):  # Nothing was measured or recorded, and the claim stands in.
            rows = [row for overlay in self.overlays[:1] for row in overlay.rows]
        return "So far, " * self.measuring + summary(rows, results.notes)

    def to_share(self) -> Results:
        """One run, in all its metrics, of the chosen family."""
        run = self.alone.with_margin(self.margin) if self.alone else self.judged()
        names = {row.benchmark.name for row in run.comparisons if row.benchmark.family == self.family}
        return _only(run, names) if self.family else run

    def narrowed(self) -> Results:
        """The chosen metric, family and range."""
        results = self.judged()
        metrics: defaultdict[str, set[str]] = defaultdict(set)
        for row in results.comparisons:
            metrics[row.benchmark.name].add(row.metric.name)
        # A case that has no row yet stays, so that the axes are fixed from the start.
        cases = [case for case in self._cases() if self.metric in metrics.get(case.name, [self.metric])]
        return _only(results, {case.name for case in self._in_zoom(cases)}, self.metric)

    def table(self) -> str:
        shown = self.narrowed()
        count, total = len(shown.comparisons), len(self.judged().comparisons)
        part = f"<p>These are {count:,} of the {total:,} rows.</p>" * (count < total)
        return part + to_html(shown, most_rows=_MOST_ROWS, advice=not self.measuring)

    def figure(self, headed: bool = True, width: float = WIDTH) -> Figure:
        results, overlays = self.judged(), self.overlays
        if zoom := self.zoom:
            results = self.narrowed()
            sizes = [case.params.get(zoom.parameter) for case in results.of_kind(Benchmark)]
            overlays = [
                replace(
                    each, rows=[row for row in each.rows if _within(row.benchmark, zoom.parameter, sizes)]
                )
                for each in overlays
            ]
        previous = (
            [r for r in self.previous.comparisons if r.metric.name == self.metric] if self.previous else []
        )
        return overview(
            results,
            view=self.kind,
            metric=self.metric,
            family=self.family,
            x=self.along,
            overlays=overlays,
            on_curves=self.on_curves,
            look=Look(self.hidden, previous if self.kind != "steps" else (), headed, width),
        )

    def _cases(self) -> list[Benchmark]:
        """Of the chosen family, with those that a run has yet to reach."""
        declared = self.results.of_kind(Benchmark) if self.results else []
        cases = [case for case in declared if self.family in (None, case.family)]
        return [*cases, *(row.benchmark for row in self._of_family())]

    def _of_family(self) -> list[Comparison]:
        rows = self.results.comparisons if self.results else []
        return [row for row in rows if self.family in (None, row.benchmark.family)]

    def _in_zoom(self, cases: Sequence[Benchmark]) -> Sequence[Benchmark]:
        """A range with under two sizes takes in its neighbours, so that there is a curve to see."""
        if not self.zoom:
            return cases
        parameter, low, high = self.zoom
        sizes = sorted({float(size) for case in cases if is_number(size := case.params.get(parameter))})  # type: ignore[arg-type]
        inside = [size for size in sizes if low <= size <= high]
        if len(inside) < 2:
            inside += [*[s for s in sizes if s < low][-1:], *[s for s in sizes if s > high][:1]]
        return [case for case in cases if case.params.get(parameter) in inside]


@functools.lru_cache(1)  # The answer, the figure and the table all ask for it.
def _judged(results: Results, margin: float, measuring: bool) -> Results:
    records = results.records
    if measuring:  # It has a bar to say that it is not finished.
        records = (*(record for record in records if getattr(record, "code", None) != "unfinished"), End(""))
    return Results(replace(results.header, margin=margin), records, results.path)


def _within(case: Benchmark, parameter: str, sizes: Sequence[object]) -> bool:
    numbers: list[float] = [*filter(is_number, sizes)]  # type: ignore[list-item]
    size = case.params.get(parameter)
    return bool(numbers) and isinstance(size, int | float) and min(numbers) <= size <= max(numbers)


def _only(results: Results, cases: Collection[str], metric: str | None = None) -> Results:
    records = [
        record
        for record in results.records
        if (name := record.name if isinstance(record, Benchmark) else getattr(record, "benchmark", None))
        is None
        or name in cases
        if metric is None or getattr(record, "metric", metric) == metric
    ]
    return results if len(records) == len(results.records) else Results(results.header, records)
