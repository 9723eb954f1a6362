"""What to measure: named cases, and variants that do the same job."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xlalab.errors import InputError
from xlalab.measure.grid import plain_value
from xlalab.measure.guests.program import GuestSpec
from xlalab.results.records import Benchmark

DEFAULT_TIMEOUT = 20.0
# Wall time, the time of all threads, the peak of allocated bytes, and the time to compile.
METRICS = ("time", "cpu", "memory", "compile")


@dataclass(frozen=True)
class Case:
    name: str
    params: Mapping[str, Any]
    family: str | None = None  # cases of one family lie on one curve; the experiment's name by default
    elements: int | None = None  # for the time per element
    memory: int = 0  # bytes needed at the peak; the case is skipped when they are not free
    working_set: int | None = None  # bytes that one call touches


@dataclass(frozen=True)
class Call:
    """`kernel(*args)` is one operation. A numba kernel is timed in compiled code, any other from Python."""

    kernel: Callable[..., Any]
    args: tuple[Any, ...] = ()
    # Returns what the variants must agree on, where that is not the kernel's result. Never timed.
    answer: Callable[[], Any] | None = None
    # Whatever owns the memory behind raw addresses in `args`. It lives until the case is over.
    keep: Any = None
    more_args: tuple[tuple[Any, ...], ...] = ()  # further inputs, which the calls rotate through
    threads: int | None = None  # how many numba may use

    @property
    def inputs(self) -> tuple[tuple[Any, ...], ...]:
        return (self.args, *self.more_args)


Prepare = Callable[[Any], Call]
Check = Callable[[Any, Any], bool] | float | bool | None


@dataclass(frozen=True)
class Experiment:
    name: str
    cases: Sequence[Case]
    # `setup(**case.params)` makes the input that all variants share. Untimed.
    setup: Callable[..., Any]
    # Each turns that input into its call. Untimed. The first variant is the base.
    variants: Mapping[str, Prepare]
    # None: equal up to rounding. A number: a relative tolerance. A function of two answers. False: no check.
    check: Check = None
    # Give every call its own copy of the arguments, made outside the timing.
    fresh_input: bool = False
    # Whether a kernel may write to its arguments without a warning, as to a result buffer.
    writes_arguments: bool = False
    timeout: float = DEFAULT_TIMEOUT  # seconds after which one call counts as an endless loop
    metrics: Sequence[str] = ("time",)  # among METRICS
    # How many results of `setup` the calls rotate through. None means one, and a short probe of whether other
    # inputs would change the result.
    inputs: int | None = 1
    # A user's own functions, by the names that they were given. None for a study's built-in variants.
    functions: Mapping[str, Callable[..., Any]] | None = None
    identity: Mapping[str, str] | None = None  # see Header.identity
    threads: Mapping[str, int] | None = None  # each variant's count, where thread counts are compared
    # Set where each variant needs a process of its own. The guests run in place of `setup` and `variants`.
    guests: Mapping[str, GuestSpec] | None = None
    command: str | None = None  # the command that repeats the run
    timeline: bool = False  # whether each variant is a later version of the one before
    isolate: bool = True  # False: in the caller's process, on the caller's own objects

    @property
    def own_code(self) -> bool:
        return self.functions is not None

    @property
    def input_count(self) -> int:
        return self.inputs or 1

    def call(self, variant: str, inputs: Sequence[Any]) -> Call:
        """A variant's call on one or more results of `setup`."""
        first, *others = map(self.variants[variant], inputs)
        if not isinstance(first, Call):
            raise InputError(f"a study's variant must return a Call, not a {type(first).__name__}")
        threads = (self.threads or {}).get(variant, first.threads)
        return replace(first, more_args=tuple(other.args for other in others), threads=threads)

    def benchmarks(self) -> list[Benchmark]:
        """The cases, as a run records them."""
        return [
            Benchmark(
                case.name,
                case.family or self.name,
                {name: plain_value(value) for name, value in case.params.items()},
                *(None if size is None else int(size) for size in (case.elements, case.working_set)),
            )
            for case in self.cases
        ]
