"""What each case has had so far, and so what it still needs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from xlalab.measure.presets import Preset
from xlalab.results.records import Finished, Note, Record, Visit

_WAITED_FOR = 5  # quiet passes; with fewer, Student's t widens an interval sharply


class Tally:
    def __init__(self, variants: Sequence[str], preset: Preset, records: Iterable[Record]) -> None:
        self._variants = variants
        self._preset = preset
        self._visits: defaultdict[str, list[Visit]] = defaultdict(list)
        self._failed: defaultdict[str, set[str | None]] = defaultdict(set)
        self._closed: set[tuple[str, int]] = set()
        self.add(records)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, Visit):
                self._visits[record.benchmark].append(record)
            elif isinstance(record, Finished):
                self._closed.add((record.benchmark, record.process))
            elif isinstance(record, Note) and record.benchmark and record.stops_variant:
                self._failed[record.benchmark].add(record.variant)

    def variants(self, case: str) -> list[str]:
        """The variants that are still measured in this case: those that neither failed nor were skipped."""
        failed = self._failed[case]
        return [] if None in failed else [name for name in self._variants if name not in failed]

    def next_pass(self, case: str) -> int:
        return len(self._visits[case])

    def is_closed(self, case: str, process: int) -> bool:
        return (case, process) in self._closed

    def visits(self, case: str, process: int) -> list[Visit]:
        """The visits that had all the current variants.

        If a failed variant was mended and the run resumed, the visits without it do not count.
        """
        wanted = set(self.variants(case))
        return [v for v in self._visits[case] if v.process == process and wanted <= set(v.variants)]

    def is_due(self, case: str, process: int) -> bool:
        """Whether the case needs another pass: it lacks quiet passes, and has time left or too few passes."""
        visits = self.visits(case, process)
        if not self.variants(case) or _quiet(visits) >= self._preset.passes:
            return False
        return len(visits) < self._preset.least_passes or self._seconds_unspent(visits) > 0

    def lacks_quiet(self, case: str, process: int) -> bool:
        enough = min(_WAITED_FOR / self._preset.processes, self._preset.passes)
        return bool(self.variants(case)) and _quiet(self.visits(case, process)) < enough

    def steps_done(self, case: str) -> int:
        passes = self._preset.passes
        return sum(
            passes if self.is_closed(case, process) else min(len(self.visits(case, process)), passes - 1)
            for process in range(self._preset.processes)
        )

    def seconds_left(self, case: str, process: int) -> float | None:
        """The timing that a case still needs in one process. None before its first visit."""
        if self.is_closed(case, process):
            return 0.0
        if not self._visits[case]:
            return None
        visits, each = self.visits(case, process), fmean(visit.seconds for visit in self._visits[case])
        limit = self._preset.limit(len(self.variants(case)), self._visits[case][-1].long_calls)
        wanted = min((self._preset.passes - _quiet(visits)) * each, limit - each * len(visits))
        return max(wanted, (self._preset.least_passes - len(visits)) * each, 0.0)

    def _seconds_unspent(self, visits: Sequence[Visit]) -> float:
        limit = self._preset.limit(len(visits[-1].variants), visits[-1].long_calls)
        return limit - sum(visit.seconds for visit in visits)


def _quiet(visits: Sequence[Visit]) -> int:
    return sum(visit.core_state != "shared" for visit in visits)
