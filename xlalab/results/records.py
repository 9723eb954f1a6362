"""What a run is made of. Every source, measured or imported, is turned into these records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

DEFAULT_MARGIN = 2.0  # percent
CLOCKS = ("time", "cpu")  # the metrics that are timed in rounds, in seconds per operation

Value = str | int | float | bool | None
NoteKind = Literal["remark", "doubt", "skipped", "failed"]
Core = Literal["quiet", "shared"]
# How the variants were measured, which decides how they are judged.
Design = Literal[
    "interleaved",  # in rounds within one process, over passes
    "guests",  # the same, with a process for each variant
    "duel",  # in rounds, each of which starts a process for each variant
    "placements",  # in rounds within one process, with no passes and no watch on the core
    "imported",  # by another tool
]
# What a row's figures are.
Statistic = Literal[
    "mean",  # of all calls
    "trimmed",  # a typical call: the batches hold medians, and the highest and lowest fifth are left out
]


@dataclass(frozen=True)
class Side:
    """One side of a comparison: a variant, in a run."""

    variant: str
    design: Design
    threads: int | None = None  # where thread counts are compared
    run: str | None = None  # the run's label, where several are shown together
    pooled: bool = False  # it pools several runs, each as one process
    statistic: Statistic = "mean"

    @property
    def name(self) -> str:
        """What its own run calls it."""
        if self.threads is None:
            return self.variant
        return f"{self.variant}, {self.threads} thread{'s' * (self.threads > 1)}"

    @property
    def label(self) -> str:
        return f"{self.name} @ {self.run}" if self.run else self.name


@dataclass(frozen=True)
class Header:
    name: str
    variants: tuple[str, ...]  # the labels that the records use; the first is the base
    margin: float = DEFAULT_MARGIN
    preset: str | None = None
    created: str | None = None
    machine: Mapping[str, Value] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    code_hash: str | None = None
    # Where runs lie side by side, each variant's own base. Empty when all share the first variant.
    bases: Mapping[str, str] = field(default_factory=dict)
    run_name: str | None = None  # tells this run from others of the same experiment
    processes: int | None = None  # as planned
    passes: int | None = None  # as planned, in each process
    design: Design = "imported"
    statistic: Statistic = "mean"
    # What a label stands for, unless it is just a variant with the run's `design` and `statistic`.
    sides: Mapping[str, Side] = field(default_factory=dict)

    # For a user's own code: the names of its functions and parameters, which tell it from other experiments.
    identity: Mapping[str, str] | None = None
    recorded: bool | None = None  # it ships with xlalab, and so was not measured here
    origins: Mapping[str, str] | None = None  # a variant's commit, version or compiler, in words
    command: str | None = None  # the command that repeats the run
    timeline: bool | None = None  # each variant is a later commit or release than the one before

    @property
    def how_made(self) -> str:
        return "recorded" if self.recorded else "measured"

    @property
    def runs(self) -> list[str]:
        """The labels of the runs that are shown together. Empty for a single run."""
        return list(dict.fromkeys(side.run for side in self.sides.values() if side.run))

    def side(self, label: str) -> Side:
        return self.sides.get(label) or Side(label, self.design, statistic=self.statistic)


@dataclass(frozen=True)
class Benchmark:
    """A case as a run records it. The benchmarks of one family can form curves."""

    name: str
    family: str
    params: Mapping[str, Value] = field(default_factory=dict)
    elements: int | None = None
    working_set: int | None = None  # bytes


@dataclass(frozen=True)
class Metric:
    """Describes a metric other than `time` and `cpu`, which are seconds per operation."""

    name: str
    unit: str
    higher_is_better: bool = False
    printed_unit: str | None = None  # as in a Go file, before conversion: `ns/op`, `MB/s`
    exact: bool = False  # Go's `assume=exact`: the values have no noise
    direction_known: bool = True  # without it, a row that moved is neither better nor worse


@dataclass(frozen=True, slots=True)
class Batch:
    """The rounds of one case, pass and state of the core, summarised."""

    benchmark: str
    metric: str
    process: int
    placement: int | None  # None where the code was not moved
    core_state: Core | None  # None where the core was not watched
    rounds: int
    values: Mapping[str, float]  # each variant's time for a call; the first is the base
    log_ratios: Mapping[str, float]  # for each other variant, the log of its ratio to the first
    resolution: float = 0.0  # the share of a block that reading the clock, or a collection, leaves open
    pass_number: int | None = None  # None where the design has no passes
    sentinel_ratio: float | None = None  # the sentinel's wide loop over its narrow one
    reference_loop_seconds: float | None = None  # the narrow loop, which follows the clock speed
    threaded: tuple[str, ...] | None = None  # the variants that kept other threads at work
    spell: Literal["fast", "slow"] | None = None  # the machine's speed, where the core was not watched
    # A typical call of each variant: the first one's median, times the median of the rounds' ratios to it.
    typical: Mapping[str, float] | None = None
    uneven: tuple[str, ...] | None = None  # the variants in which the survey found pauses


@dataclass(frozen=True, slots=True)
class Sample:
    """One observation. In a run that we measured, those of one `process` are a round, and so partners."""

    benchmark: str
    variant: str
    metric: str
    value: float
    process: int = 0
    step: float = 0.0  # the place value of the last printed digit, where a tool rounds coarsely


@dataclass(frozen=True, slots=True)
class Summary:
    """A centre that some other tool printed, without its samples."""

    benchmark: str
    variant: str
    metric: str
    value: float | None  # None where only a delta was printed, or a time without its unit
    spread: float | None = None  # the printed ±, as a fraction
    n: int | None = None
    ratio: float | None = None  # the printed delta against the base, as a ratio; None for `~`
    p: float | None = None
    insignificant: bool = False  # the tool tested the difference and found none: benchstat's `~`
    interval: tuple[float, float] | None = None  # of the ratio, at 95%
    core: Core | None = None  # only our own CSV holds it
    significant: bool | None = None  # the tool tested the difference and found one, but printed no p
    error: float | None = None  # the value's standard error, as a fraction, where it follows from the print


@dataclass(frozen=True, slots=True)
class GoOrigin:
    """Where a Go benchmark's samples came from, which benchstat's layout shows."""

    benchmark: str
    variant: str
    printed: str  # the name without the package that ours may have gained
    file: str
    config: Mapping[str, str] = field(default_factory=dict)  # the `key: value` lines in force


@dataclass(frozen=True)
class Geomean:
    """The geomean that a pasted table printed. It is no benchmark and is never judged."""

    variant: str
    metric: str
    value: float | None
    ratio: float | None = None
    benchmarks: tuple[str, ...] | None = None  # the rows of its own table, where there are others


@dataclass(frozen=True)
class Note:
    """Without a benchmark it concerns the whole run; without a variant, all of them."""

    text: str | None = None  # for a note that came as words, as from another tool
    benchmark: str | None = None
    variant: str | None = None
    # `doubt` leaves the figures but forbids a verdict; `failed` makes the command exit with 3.
    kind: NoteKind = "remark"
    code: str | None = None
    details: Mapping[str, Value] | None = field(default=None, hash=False)
    run: str | None = None  # for a note on one of several runs that are shown together

    @property
    def culprit(self) -> str | None:
        """Its variant, unless it is about a whole case and names one only to say which run it is from."""
        return self.variant if (self.details or {}).get("who", self.variant) else None

    @property
    def stops_variant(self) -> bool:
        """Whether the variant, or without one the whole case, is measured no further."""
        return self.kind in ("failed", "skipped") and not (self.details or {}).get("timed")


@dataclass(frozen=True)
class Probe:
    """A short extra timing of a variant under other conditions than the run's."""

    benchmark: str
    variant: str
    kind: Literal["python", "inputs", "call"]
    # For `python`, the seconds that a call from Python adds. For `inputs`, the factor when inputs vary.
    # For `call`, the most seconds that it pays for not being inlined in its timing loop.
    value: float
    cause: str | None = None  # of a call that adds far more than ordinary dispatch


@dataclass(frozen=True)
class Visit:
    """Closes the records of one case in one pass."""

    benchmark: str
    pass_number: int
    process: int
    variants: tuple[str, ...]  # those that were timed
    core_state: Core | None = None  # quiet if enough rounds were; None where the core is not watched
    seconds: float = 0.0  # what it took, without compiling and checking
    long_calls: bool = False
    forked: bool | None = None
    data: Literal["rebuilt", "moved", "kept"] | None = None
    turn_seconds: float | None = None  # after a slow set-up, how long this case is timed before the next
    compile_seconds: Mapping[str, float] | None = None  # on the first visit in a process
    input_hash: str | None = None  # then too: of what a user's set-up gave with a fixed seed
    checking_seconds: float | None = None  # besides `seconds`; on a first visit, all that prepared the case


@dataclass(frozen=True)
class Finished:
    """Closes one case in one process, so that a resumed run knows what is left."""

    benchmark: str
    process: int


@dataclass(frozen=True)
class End:
    """The last record of a run that finished."""

    at: str


Record = (
    Benchmark | Metric | Batch | Sample | Summary | GoOrigin | Geomean | Note | Probe | Visit | Finished | End
)
