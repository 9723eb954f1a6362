"""What profiling one variant in one case gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

ALLOCATING, FREEING, COUNTING_REFERENCES = "malloc", "free", "reference counting"
NUMBAS_ALLOCATOR = "numba's allocator"


class Place(NamedTuple):
    file: str
    line: int
    function: str


class Stack(NamedTuple):
    """Where a call was at one moment."""

    places: tuple[Place, ...]  # in the user's own code, the outermost first; none if it was on no line
    outside: str = ""  # what the innermost place was calling, such as malloc
    bits: int | None = None  # of the vectors in the machine code's loop: 0 if it is scalar, None if no loop


class Instruction(NamedTuple):
    text: str
    share: float


class Remark(NamedTuple):
    """What the compiler's vectoriser said."""

    file_name: str  # without its folder
    line: int
    words: str


@dataclass(frozen=True)
class Profile:
    seconds: float  # of one call, when it is not being profiled
    shares: Mapping[Stack, float]  # they add up to 1
    samples: int = 0  # none where it was traced
    language: str = "python"
    instructions: Mapping[tuple[str, int], Sequence[Instruction]] = field(default_factory=dict)  # by line
    remarks: Sequence[Remark] = ()
    sources: Mapping[str, str] = field(default_factory=dict)  # of code that is in no file
    code: Sequence[str] = ()  # every instruction, to be compared with those that are timed

    def share(self, where: Callable[[Stack], object]) -> float:
        return sum(share for stack, share in self.shares.items() if where(stack))

    @property
    def charged(self) -> float:
        """The share of the time that lies on a line."""
        return self.share(lambda stack: stack.places)
