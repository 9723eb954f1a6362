"""What a suite of any kind holds, and what its guests have in common. Nothing here imports numpy."""

import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xlalab.errors import one_line
from xlalab.measure.guests.program import CaseNote, Examination


class Listed(NamedTuple):
    """One case, as one side has it."""

    name: str
    family: str
    params: Mapping[str, Any]
    module: str  # the start of its name
    entry: Any  # by which that side's guest finds it
    key: Any  # which it has on another side too, where its name may differ
    version: str = ""  # a hash of its code, if an unchanged one may be taken from the base's own suite
    timeout: float | None = None
    can_run: bool = True


class Unimported(NamedTuple):
    module: str
    error: str
    is_skip: bool


class Listing(NamedTuple):
    cases: Sequence[Listed] = ()
    unimported: Sequence[Unimported] = ()


class Entry(NamedTuple):
    where: Any
    is_new: bool = False  # This side's own suite lacks the benchmark, so it may well fail here.


@dataclass
class SuiteProgram:
    """One side of a suite, in a guest. Each visit is a fork that serves one case."""

    root: Path
    name: str = ""
    others: str = ""  # the name of the side that it is compared with
    entries: Mapping[str, Entry | CaseNote] = field(default_factory=dict)  # by case; a note says why not
    folders: Sequence[Path] = ()  # of the code that it is to measure
    with_cpu: bool = False  # whether CPU time is among the metrics
    contents: str = ""  # a hash of the suite's files, so that an edited suite is not resumed

    def skipped(self, reference: Any) -> Examination:
        code = "skipped_itself" if reference is None else "skips_now"
        return Examination([CaseNote(code, self.name, {"side": self.others})], admitted=False)

    def raised(self, entry: Entry, error: Exception) -> Examination:
        if not entry.is_new:
            raise error
        details = {"side": self.others, "error": one_line(error)}
        return Examination([CaseNote("one_side_raised", self.name, details)], admitted=False)

    def without_its_side(self) -> Examination | None:
        files = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
        folders = tuple(map(str, self.folders))
        if any(
            isinstance(file, str) and file.startswith(folders) and not self.is_suites(file) for file in files
        ):
            return None
        return Examination([CaseNote("nothing_of_it", self.name, {})], admitted=False)

    def is_suites(self, file: str) -> bool:
        return False


def seed(number: int) -> None:
    random.seed(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)
