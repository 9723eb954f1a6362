"""What a guest runs. Nothing here imports numpy, whose memory would count towards a benchmark's peak."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from xlalab.errors import InputError, one_line
from xlalab.measure.timers.interface import Timing


def as_path(text: str) -> Path:
    """For a pickle that any release of Python can open."""
    return Path(text)


class PickledCase(NamedTuple):
    """The worker passes a case on without unpickling it, since that could import the measured package."""

    name: str
    params: bytes


class CaseNote(NamedTuple):
    """A note on the current case, as a code and its details."""

    code: str
    variant: str | None
    details: Mapping[str, Any]


@dataclass
class Examination:
    """What checking a case found. Only the first guest of a variant checks, and later ones rely on this."""

    notes: list[CaseNote] = field(default_factory=list)
    records: Sequence[Any] = ()
    admitted: bool = True
    timed: bool = True  # False if it has only sampled metrics, such as peak memory
    reference: Any = None  # what the later variants must agree with
    needs: Any = None  # what timing it takes; passed to `open` in every later guest
    placed: bool = False  # whether each process puts its code somewhere else
    agrees: bool = False  # whether it has answers, which agreed and are to be checked again in the passes
    call_seconds: float = 0.0  # roughly, as it would be timed alone
    inputs: int = 1  # how many it must go round in an iteration


class GuestProgram(Protocol):
    """One variant, as a guest runs it. Whatever a method raises is that variant's failure.

    It may also have `begin(folder)`, which is called once it is loaded. The folder outlasts the guest.
    """

    def examine(self, case: PickledCase, reference: Any) -> Examination: ...

    def open(self, case: PickledCase, needs: Mapping[str, Any], seed: int, process: int) -> int:
        """Set a case up, and return the most iterations for a block. `needs` is by variant."""

    def time(self, iterations: int) -> Timing:
        """Time a block, as a Timer does."""

    def costs(self) -> Mapping[str, float | str]:
        """One sample of each metric that is not timed, or the code of the note that says why not."""

    def answers(self, seconds: float) -> Any:
        """If it `agrees`: its answers to the first open input, and to as many more as there is time for."""

    def compare(self, case: str, expected: Any) -> Sequence[Any]:
        """If it `agrees`: the notes on how its answers differ from another guest's."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Isolation:
    """What keeps one guest's code apart from the others' and from the user's own checkout."""

    paths: Sequence[str] = ()  # imports look here first
    owned: Sequence[str] = ()  # top-level modules that come from `paths` or not at all
    # The user's checkout and this guest's copy of it. Imports from the checkout are redirected to the copy.
    mirror: tuple[Path, Path] | None = None
    # Whether each visit runs in a fork, in a scratch folder, so that no case sees what another has left.
    forks: bool = False
    refused: Mapping[str, str] = field(
        default_factory=dict
    )  # modules that must not be missed, with the reason
    variables: Mapping[str, str] = field(default_factory=dict)
    python: tuple[str, Sequence[str]] | None = (
        None  # another interpreter, and the folders of all its packages
    )


@dataclass(frozen=True)
class GuestSpec:
    """How to run one variant in a guest."""

    program: object  # a GuestProgram. A temporary guest can hold any object whose methods are to be called.
    origin: str | None = None  # its commit or version, in words
    isolation: Isolation = Isolation()
    by_value: Sequence[ModuleType] = ()  # modules whose code is sent with the program, not imported there
    portable: bool = False  # whether it must be opened by other releases of Python, numba and JAX

    def pickled(self, value: object, what: str) -> bytes:
        from xlalab.measure.shipping import pickling, portable

        try:
            with pickling.by_value(self.by_value):
                return (
                    portable.dumps(value, bool(self.isolation.python))
                    if self.portable
                    else pickling.dumps(value)
                )
        except Exception as error:
            raise InputError(f"{what} cannot be sent to another process: {one_line(error)}") from None
