"""What the scheduler knows of a variant."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

from xlalab.errors import one_line

Timing = Mapping[str, float]  # what one iteration cost, by metric: "time" and "cpu" are seconds
# Runs a block of iterations, and returns its wall and CPU seconds. An optional second argument lists each
# call's own arguments.
Block = Callable[..., tuple[float, float]]

MOST_ITERATIONS = 2**30  # in a block, where nothing else limits them


class Timer(Protocol):
    def __call__(self, iterations: int, warming: int = 0, /) -> Timing:
        """Run one variant of one case this many times, straight after `warming` untimed iterations.

        If an iteration has an untimed part, "gross" gives its seconds with that part. Raises VariantError.
        """


class VariantError(Exception):
    """A variant cannot be timed, or with `variant` None the case's set-up failed. It becomes a note."""

    def __init__(self, variant: str | None, code: str, details: Mapping[str, str | float]) -> None:
        super().__init__(variant, code, details)
        self.variant, self.code, self.details = variant, code, details


@contextlib.contextmanager
def our_copy() -> Iterator[None]:
    """Running out of memory inside the block is no fault of the user's code."""
    try:
        yield
    except MemoryError:
        raise VariantError(None, "no_room_for_copy", {}) from None


@contextlib.contextmanager
def blaming(variant: str | None) -> Iterator[None]:
    """Whatever the user's code raises becomes this variant's failure."""
    try:
        yield
    except VariantError:
        raise
    except (Exception, SystemExit) as error:
        raise VariantError(variant, "raised", {"error": one_line(error)}) from None
