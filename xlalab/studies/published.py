"""What a study's run is set beside: its claim, and the releases on either side of its change."""

import contextlib
import itertools
from dataclasses import replace

from xlalab.errors import InputError
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.notes import sentence
from xlalab.results.overlay import Overlay
from xlalab.results.records import DEFAULT_MARGIN, Benchmark, Metric
from xlalab.stats.estimate import verdict
from xlalab.studies.study import Study

BASE, CHANGED = "old", "new"  # the two variants that a claim is about
RELEASES = "XLA's releases"
_RECORDING = "real"


def overlays(study: Study, releases: Results | None = None) -> list[Overlay]:
    """`releases` is a run of them, by default the recorded one."""
    found = [Overlay("published", published_rows(study))]
    if run := releases or recorded_releases(study):
        cut_short = "".join(
            f" {sentence(n)}." for n in run.notes if n.code == "unfinished" and not n.benchmark
        )
        return [*found, Overlay(RELEASES, run.comparisons, about_releases(study) + cut_short, run.header)]
    missing = f"{about_releases(study)}{' They have not been measured.' * bool(study.releases)}"
    return [*found, Overlay(RELEASES, [], missing)] if study.ships else found


def recorded_releases(study: Study) -> Results | None:
    return study.recorded(_RECORDING) if study.has_recording(_RECORDING) else None


def is_of_releases(study: Study, results: Results) -> bool:
    return results.header.name == f"{study.name}, {RELEASES}"


def about_releases(study: Study) -> str:
    """Which they are, and what else changed between them."""
    if pair := study.releases:
        return f"{RELEASES} are {pair.label}. {pair.also_changed}".strip()
    return f"This study has no pair of {RELEASES}, so only our model is measured." * study.ships


def published_rows(study: Study) -> list[Comparison]:
    """The claim in the study's own terms: its parameters, variants and metrics."""
    if not study.claim.has_figures:
        return []
    benchmarks = {b.name: b for b in study.experiment(variants=(BASE, CHANGED)).benchmarks()}
    table = study.claim.results.comparisons if study.claim.results else []
    rows = []
    for row in table:
        # On one thread CPU time is wall time, so a study that measures one of them answers for either.
        alone = len({other.metric.name for other in table}) == 1 and row.metric.name not in study.metrics
        metric = replace(row.metric, name=study.metrics[0]) if alone else row.metric
        benchmark = benchmarks.get(row.benchmark.name) or _on_request(study, row.benchmark)
        rows.append(replace(row, benchmark=benchmark, metric=metric, base=BASE, variant=CHANGED))
    for name, ratio in study.claim.claimed_ratios.items():
        measured = benchmarks.get(name) or Benchmark(name, name), Metric(study.metrics[0], "s")
        blank = Comparison(*measured, "published", BASE, CHANGED, DEFAULT_MARGIN)
        rows.append(replace(blank, bare_ratio=ratio, bare_verdict=verdict(ratio, ratio, DEFAULT_MARGIN)))
    return rows


def _on_request(study: Study, printed: Benchmark) -> Benchmark:
    """A published case that a plain run leaves out, such as a huge one, found by the size in its name."""
    for parameter, value in itertools.product(study.parameters, printed.params.values()):
        with contextlib.suppress(InputError):
            (benchmark,) = study.experiment({parameter.name: value}).benchmarks()
            if benchmark.name == printed.name:
                return benchmark
    return printed
