"""What a reader finds in one file, before files become variants."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers import side_labels
from xlalab.formats.readers.names import metric_named
from xlalab.results import Results
from xlalab.results.notes import note
from xlalab.results.records import CLOCKS, Benchmark, Geomean, Metric, Note, Summary, Value

ONLY_SIDE = ""  # the side of a file that has just one and gives it no name
_MOST_NAMED = 5  # captions
_LONGEST_DETAIL = 400  # characters, of the text that a note quotes


class Name(NamedTuple):
    """A printed name. The same name in another group, such as a Go package, is another benchmark."""

    text: str
    group: str = ""


class SampleKey(NamedTuple):
    name: Name
    metric: str
    side: str = ONLY_SIDE
    process: int = 0
    step: float = 0.0  # the place value of the last printed digit, where the samples were rounded


@dataclass
class Reading:
    """In its summaries, geomeans and notes, `variant` holds a side. `assembly` turns it into a variant."""

    sides: dict[str, None] = field(default_factory=dict)  # in order; the first is the base
    names: dict[Name, Benchmark | None] = field(default_factory=dict)  # None: infer it from the name
    metrics: dict[str, Metric] = field(default_factory=dict)
    samples: dict[SampleKey, list[float]] = field(default_factory=dict)
    summaries: list[tuple[Name, Summary]] = field(default_factory=list)
    geomeans: list[Geomean] = field(default_factory=list)
    # Those that were printed over some of the rows, as in one table of several.
    partial_geomeans: list[tuple[Geomean, tuple[Name, ...]]] = field(default_factory=list)
    notes: list[tuple[Name | None, Note]] = field(default_factory=list)  # `assembly` drops the repeats
    machine: dict[str, str] = field(default_factory=dict)  # whatever should agree between the sides
    margin: float | None = None
    go_names: bool = False  # whether a name may end in `-8`, the number of processors
    names_are_commands: bool = False
    pools_runs: bool = False  # whether it has warned that it pools several runs
    configurations: dict[tuple[Name, str], dict[str, str]] = field(default_factory=dict)  # Go's, by side
    bases: dict[str, str] = field(default_factory=dict)  # where not every side is compared with the first
    # Where the sides are commands or settings: the file read as one side, to be compared with other files.
    as_one_side: "Reading | None" = None
    run: Results | None = None  # a saved run, in which case the other fields are empty

    def add_sample(self, key: SampleKey, value: float) -> None:
        values = self.samples.get(key)
        if not math.isfinite(value):
            self.note(key.name, "sample_not_finite", key.side, metric=key.metric, value=str(value))
        elif value < 0 and key.metric in CLOCKS:
            self.note(key.name, "negative_time", key.side, metric=key.metric)
        elif values is None:
            self._register(key.name, key.side)
            self.samples[key] = [value]
        else:
            values.append(value)

    def add_summary(self, name: Name, metric: str, side: str, value: float | None, **printed: Any) -> None:
        if any(isinstance(own, float) and not math.isfinite(own) for own in (value, *printed.values())):
            self.note(name, "summary_not_finite", side, metric=metric)
            return
        self._register(name, side)
        self.summaries.append((name, Summary(name.text, side, metric, value, **printed)))

    def keep(self, name: Name | None, said: Note, side: str | None = ONLY_SIDE) -> None:
        """Keeps a note on one benchmark, or without a name on the whole file."""
        if name is not None:
            self._register(name, side)
        self.notes.append((name, replace(said, variant=name and side)))

    def note(self, name: Name, code: str, side: str | None = ONLY_SIDE, /, **details: Value) -> None:
        self.keep(name, quoting(code, **details), side)

    def warn(self, code: str, /, **details: Value) -> None:
        self.keep(None, quoting(code, **details))

    def warn_of_unread(self, line: str) -> None:
        self.warn("unread_line", line=" ".join(line.split())[:80])

    def warn_of_runs(self, count: int, captions: str = "") -> None:
        """Warns if several runs are pooled, and names the captions between them."""
        if count > 1 and captions:
            self.warn("runs_pooled_across", count=count, captions=captions)
        elif count > 1:
            self.warn("runs_pooled", count=count)
        self.pools_runs |= count > 1

    def base_first(self, sides: Iterable[str]) -> list[str]:
        """Orders sides whose format does not say which is the base."""
        order, is_told = side_labels.base_first(list(sides))
        if not is_told:
            self.warn("base_guessed", base=order[0])
        return order

    def choose_base(self) -> None:
        if len(self.sides) > 1:
            self.sides = dict.fromkeys(self.base_first(self.sides))

    def check_base(self) -> None:
        """A tool compares with the first file that it was given, which may have been the wrong one."""
        first, *others = self.sides or [ONLY_SIDE]
        for side in others:
            if side_labels.seem_swapped(base := self.bases.get(side, first), side):
                self.warn("base_guessed", base=base)

    def one_side(self) -> "Reading | None":
        """The reading as one side of a comparison. None if it can only be a comparison of its own."""
        return self.as_one_side or (self if len(self.sides) <= 1 and self.run is None else None)

    def metric(self, name: str, unit: str | None = None) -> str:
        """Declare a metric, unless it is a clock or already known."""
        if name not in self.metrics and name not in CLOCKS:
            self.metrics[name] = metric_named(name, unit or name)
        return name

    def include(self, other: "Reading", places: Mapping[Name, tuple[Name, str]]) -> None:
        """Adds the figures and notes of one side's reading, each under a new name and side."""
        for key, values in other.samples.items():
            self.samples[key._replace(name=places[key.name][0], side=places[key.name][1])] = values
        for name, own in other.summaries:
            self.summaries.append((places[name][0], replace(own, variant=places[name][1])))
        self.configurations |= {places[name]: lines for (name, _), lines in other.configurations.items()}
        for about, said in other.notes:
            self.keep(about and places[about][0], said, about and places[about][1])

    def _register(self, name: Name, side: str | None) -> None:
        self.names.setdefault(name)
        if side is not None:
            self.sides.setdefault(side)


def in_several_groups(readings: Iterable[Reading]) -> set[str]:
    """Only these names keep their group: a package may be renamed, or pasted on one side only."""
    counts = (Counter(name.text for name in reading.names) for reading in readings)
    return {text for own in counts for text, count in own.items() if count > 1}


def quoting(code: str, /, **details: Value) -> Note:
    """A note whose details may quote the text, which has no limit of its own."""
    short = {key: own[:_LONGEST_DETAIL] if isinstance(own, str) else own for key, own in details.items()}
    return replace(note(code), details=short)


def stopped(failed: bool, reason: str = "") -> Note:
    """That a benchmark failed or was skipped, with the tool's own words for why."""
    if reason:
        return note("row_failed_because" if failed else "row_skipped_because", reason=reason)
    return note("row_failed" if failed else "row_skipped")


def check_same_unit(known: Metric, unit: str) -> None:
    """Only times are converted. Where no unit was given, the unit is the name of the metric."""
    if len({known.unit, unit} - {known.name}) > 1:
        raise InputError(f"{known.name} comes in both {known.unit} and {unit}; convert it to one unit")


class RunCounter:
    """Numbers the runs in a text. A reader tells it of each row, and of each line that lies between rows."""

    def __init__(self, *, grouped: bool) -> None:
        """With `grouped`, one run prints a name's repetitions together, so A B A B is two runs."""
        self.process = 0
        self._grouped = grouped
        self._stretch = 0  # counts the unbroken stretches of rows
        self._stretch_of: dict[Hashable, int] = {}  # of each name in this run
        self._previous: Hashable = None
        self._runs_of: dict[Hashable, int] = {}
        self._caption = self._remark = ""
        self._captions: dict[str, None] = {}

    def gap(self, line: str = "") -> None:
        """Tells of a line between rows: a blank line, a header, a caption or prose."""
        self._stretch += 1
        if any(map(str.isalpha, line)):
            self._caption = line.strip()[:60]

    def end(self) -> None:
        """The tool says that its run is over."""
        self.process += 1
        self._stretch_of = {}

    def row(self, name: Hashable, remark: str = "") -> int:
        """Returns the row's process. A new remark beside a row, such as `(after)`, counts as a gap."""
        if remark != self._remark:
            self.gap(remark)
            self._remark = remark
        if self._grouped and name != self._previous:
            self._stretch += 1
        if (stretch := self._stretch_of.get(name)) != self._stretch:
            if stretch is not None:
                self.end()
            self._stretch_of[name] = self._stretch
            self._runs_of[name] = self._runs_of.get(name, 0) + 1
            if self._caption and self._runs_of[name] > 1:
                self._captions[self._caption] = None
        self._previous = name
        return self.process

    def warn(self, reading: Reading) -> None:
        reading.warn_of_runs(max(self._runs_of.values(), default=0), quoted(self._captions))


def warn_of_pooled_summaries(reading: Reading) -> None:
    """Two summaries of one benchmark and side count as two processes, but may well be two sides."""
    counts = Counter((name, summary.metric, summary.variant) for name, summary in reading.summaries)
    if not reading.pools_runs:
        reading.warn_of_runs(max(counts.values(), default=0))


def quoted(captions: Iterable[str]) -> str:
    named = [repr(caption) for caption in islice(captions, _MOST_NAMED + 1)]
    return ", ".join(named[:_MOST_NAMED]) + (", ..." if len(named) > _MOST_NAMED else "")
