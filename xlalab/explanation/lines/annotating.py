"""A profile laid over its source. Runs in the user's process, which alone has a notebook's cells."""

import functools
import linecache
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from xlalab.explanation.lines import loops
from xlalab.explanation.lines.loops import Span
from xlalab.explanation.lines.profile import ALLOCATING, Place, Profile, Stack

_HOT = 0.05  # of a call, from which a loop gets a remark
_WORTH_NAMING = 0.01
_MOST_NAMED = 3


@dataclass(frozen=True)
class LineCost:
    """Shares are of the whole call."""

    place: Place
    source: str
    share: float  # with what it calls outside the user's own code
    total: float  # with its loop's body, if it opens one, and with all that it calls
    is_loop: bool = False
    went_on: Mapping[str, float] = field(default_factory=dict)  # outside the user's own code
    remarks: tuple[str, ...] = ()
    compiler_says: tuple[str, ...] = ()

    @property
    def notes(self) -> list[str]:
        named = [f"{share:.0%} on {what}" for what, share in self.went_on.items() if share >= _WORTH_NAMING]
        return [f"Spends {', '.join(named[:_MOST_NAMED])}."] * bool(named) + [*self.remarks]


class Annotation:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.source = functools.cache(self._source)

    def _source(self, file: str) -> str:
        if file in self.profile.sources:
            return self.profile.sources[file]
        linecache.checkcache(file)
        # A compiler puts a folder before a name such as `<ipython-input-3>`.
        return "".join(linecache.getlines(file) or linecache.getlines(Path(file).name))

    def text(self, file: str, line: int) -> str:
        return "".join(self.source(file).split("\n")[line - 1 : line]).rstrip()

    def loop_of(self, place: Place) -> Span | None:
        return loops.innermost(loops.loops_in(self.source(place.file), self.profile.language), place.line)

    def function_of(self, place: Place) -> Span | None:
        return loops.innermost(loops.functions_in(self.source(place.file), self.profile.language), place.line)

    @functools.cached_property
    def lines(self) -> list[LineCost]:
        """Each line that was seen to run, and each loop around one, by file and number."""
        own: defaultdict[tuple[str, int], dict[Stack, float]] = defaultdict(dict)
        totals: defaultdict[tuple[str, int], float] = defaultdict(float)
        functions: dict[tuple[str, int], str] = {}
        headers = set()
        for stack, share in self.profile.shares.items():
            reached: dict[tuple[str, int], str] = {}
            for place in stack.places:
                around = {(place.file, loop.first) for loop in self._loops_around(place)}
                reached |= dict.fromkeys([place[:2], *around], place.function)
                headers |= around
            for line in reached:
                totals[line] += share
            functions |= reached
            if stack.places:
                own[stack.places[-1][:2]][stack] = share
        return [
            self._cost(Place(*line, functions[line]), own[line], totals[line], line in headers)
            for line in sorted(totals)
        ]

    def _loops_around(self, place: Place) -> Iterator[Span]:
        function = self.function_of(place)
        for loop in loops.loops_in(self.source(place.file), self.profile.language):
            if loop.holds(place.line) and (not function or function.holds(loop.first)):
                yield loop

    def _cost(self, place: Place, own: Mapping[Stack, float], total: float, is_loop: bool) -> LineCost:
        went_on: defaultdict[str, float] = defaultdict(float)
        for stack, share in own.items():
            went_on[stack.outside] += share
        named = dict(sorted(((k, v) for k, v in went_on.items() if k), key=lambda pair: -pair[1]))
        remarks, said = self._vectorisation(place, own, is_loop)
        allocating = (stack for stack in own if stack.outside == ALLOCATING)
        if any(any(self._loops_around(each)) for stack in allocating for each in stack.places):
            remarks.append("Allocates inside a loop.")
        text = self.text(place.file, place.line)
        return LineCost(place, text, sum(own.values()), total, is_loop, named, (*remarks,), (*said,))

    def _vectorisation(
        self, place: Place, own: Mapping[Stack, float], is_loop: bool
    ) -> tuple[list[str], list[str]]:
        """Of the loop that this line opens, or that it runs by itself as an array expression does."""
        profile, loop = self.profile, self.loop_of(place)
        if is_loop:
            shares = {s: share for s, share in profile.shares.items() if self._is_in(s, place.file, loop)}
        else:
            alone = (s for s in own if s.bits is not None and not self._innermost_loop(s))
            shares = {stack: own[stack] for stack in alone}
        if not profile.samples or sum(shares.values()) < _HOT:
            return [], []
        here = (each for each in profile.remarks if each.file_name == Path(place.file).name)
        said = [
            each.words
            for each in here
            if (self.loop_of(place._replace(line=each.line)) == loop if is_loop else each.line == place.line)
        ]
        words, compiler_says = loops.vectorisation(shares, said, profile.language)
        # A line that calls a sort runs loops too, but nobody expects vectors of it.
        return ([words], compiler_says) if is_loop or said or any(s.bits for s in shares) else ([], [])

    def _innermost_loop(self, stack: Stack) -> tuple[str, Span] | None:
        found = ((place.file, loop) for place in reversed(stack.places) for loop in self._loops_around(place))
        return next(found, None)

    def _is_in(self, stack: Stack, file: str, loop: Span | None) -> bool:
        return self._innermost_loop(stack) == (file, loop)

    def part_of(self, stack: Stack) -> str:
        """The innermost loop that a sample lies in, or else its line."""
        if not stack.places:
            return ""
        file, span = self._innermost_loop(stack) or (
            stack.places[-1].file,
            Span(*[stack.places[-1].line] * 2),
        )
        text, function = self.text(file, span.first).strip(), self.function_of(Place(file, span.first, ""))
        before = range(function.first if function else 1, span.first)
        count = 1 + sum(self.text(file, line).strip() == text for line in before)
        owner = next(
            (p.function for p in reversed(stack.places) if p.file == file and span.holds(p.line)), ""
        )
        # The kernel is not named, so that two variants share the parts that they have in common.
        within = f"{owner.rpartition('.')[2]}: " * (owner != stack.places[0].function)
        return f"{within}{text.rstrip('{: ') or f'line {span.first}'}" + f" ({count})" * (count > 1)
