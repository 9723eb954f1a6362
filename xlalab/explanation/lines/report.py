"""Each variant's source with the time of each line and loop, and the lines that account for a change."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from xlalab import units
from xlalab.document.blocks import Annotated, AnnotatedLine, Block, Heading, Line, Paragraph, Token
from xlalab.document.report import Report
from xlalab.explanation.diff import listing
from xlalab.explanation.jobs import Watch, apply_to_calls, apply_to_cases
from xlalab.explanation.lines.annotating import Annotation, LineCost
from xlalab.explanation.lines.profile import Instruction, Profile
from xlalab.explanation.machine_code import instructions_of
from xlalab.explanation.options import differences
from xlalab.jit.line_tables import LINE_TABLES
from xlalab.measure.experiment import Call, Case, Experiment

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("variant", "file", "line", "source", "seconds", "share", "remark", "total_share", "marked")
_SHOWN, _MOST_FUNCTIONS, _MOST_INSTRUCTIONS = 0.01, 8, 32
_CONTEXT, _WHOLE_UP_TO = 1, 30  # lines
# A change is accounted for by the fewest lines that hold this share of it, each with at least the second.
_ACCOUNTED, _LEAST_PART, _LEAST_CHANGE = 0.8, 0.1, 0.05
_READING = (
    "A share is of one call. The second figure of a line includes its loop, or the functions that it calls. "
    "Neighbouring lines trade some time, so a loop's sum is surer than its lines."
)


@dataclass(frozen=True, repr=False)
class Lines(Report):
    case: str
    variants: Mapping[str, Annotation]  # those that have lines; the base is first
    notes: Sequence[str]

    def table(self) -> "pd.DataFrame":
        """A row for each line that ran. `seconds` includes what it calls outside your code."""
        import pandas as pd

        base, *others = self.variants or [""]
        marked = {name: self._marked(base, name) for name in others}
        marked[base] = set().union(*marked.values())
        rows = [
            (
                *(name, cost.place.file, cost.place.line, cost.source.strip()),
                *(cost.share * own.profile.seconds, cost.share, " ".join(cost.notes), cost.total),
                _key(cost) in marked[name],
            )
            for name, own in self.variants.items()
            for cost in own.lines
        ]
        return pd.DataFrame(rows, columns=_COLUMNS)

    def blocks(self) -> Iterator[Block]:
        yield Heading(f"Time by line: {self.case}")
        names, is_marked = [*self.variants], False
        for pair in [[names[0], other] for other in names[1:]] or [names] * len(names):
            marked = self._marked(pair[0], pair[-1])
            is_marked |= bool(marked)
            yield Annotated({self._title(name): [*_rows(self.variants[name], marked)] for name in pair})
        if names:
            yield Paragraph(_READING + " Marked lines account for the change." * is_marked)
        yield Paragraph(" ".join(self.notes))

    def _title(self, name: str) -> str:
        return f"{name}: {units.duration(self.variants[name].profile.seconds)} a call"

    def _marked(self, base: str, variant: str) -> set[str]:
        """The lines, by their text, whose times differ most in the direction of the change."""
        before, after = (self.variants[name].profile.seconds for name in (base, variant))
        if abs(change := after - before) < _LEAST_CHANGE * max(before, after):
            return set()
        parts: defaultdict[str, float] = defaultdict(float)
        for name, seconds in ((base, -before), (variant, after)):
            for cost in self.variants[name].lines:
                parts[_key(cost)] += cost.share * seconds / change
        # A line that was only rewritten cancels against its new form, so the parts may add up to more than 1.
        marked: set[str] = set()
        left = _ACCOUNTED * max(1, sum(part for part in parts.values() if part > 0))
        for key, part in sorted(parts.items(), key=lambda pair: -pair[1]):
            if left > 0 and (part >= _LEAST_PART or not marked):
                marked, left = marked | {key}, left - part
        return marked


def lines_of(experiment: Experiment, case: Case, watch: Watch) -> Lines:
    experiment = replace(experiment, cases=[case])
    found, notes = profiles_of(experiment, watch)
    profiles = found[case.name]
    sampled = {name: experiment.variants[name] for name, profile in profiles.items() if profile.samples}
    timed = {}
    if sampled:
        timed = apply_to_calls(replace(experiment, variants=sampled), _timed_code, watch)[0][case.name]
    notes += differences(experiment.functions or {})
    notes += (_method(name, profile, timed.get(name)) for name, profile in profiles.items())
    return Lines(case.name, {name: Annotation(profile) for name, profile in profiles.items()}, notes)


def profiles_of(experiment: Experiment, watch: Watch) -> tuple[dict[str, dict[str, Profile]], list[str]]:
    return apply_to_cases(experiment, _profile_case, watch, own_worker=LINE_TABLES)


def _profile_case(calls: Mapping[str, Call], experiment: Experiment) -> dict[str, Profile]:
    from xlalab.explanation.lines.taking import profile_case  # Only the worker needs its libraries.

    return profile_case(calls, experiment)


def _timed_code(call: Call, experiment: Experiment) -> list[str]:
    return instructions_of(call)


def _method(name: str, profile: Profile, timed: Sequence[str] | None) -> str:
    if not profile.samples:
        return f"{name} was traced, and the cost of tracing was taken off each line by its count of runs."
    words = f"Of {profile.samples:,} samples of {name}, {profile.charged:.1%} lie on a line"
    if timed is None:
        return f"{words}; its code could not be compared with that which is timed."
    if list(profile.code) == list(timed):
        return f"{words}, in the very instructions that are timed."
    ours, theirs = Counter(profile.code), Counter(timed)
    if ours == theirs:
        return f"{words}, in the instructions that are timed, some in another order."
    return (
        f"{words}. Line tables changed its code: it has {(ours - theirs).total():,} instructions that the "
        f"timed code lacks, and lacks {(theirs - ours).total():,} of that code's {len(timed):,}."
    )


def _key(cost: LineCost) -> str:
    return cost.source.strip() or str(cost.place)


def _rows(own: Annotation, marked: set[str]) -> Iterator[AnnotatedLine]:
    """The functions that take most time, the callers first."""
    groups = defaultdict(list)
    for cost in own.lines:
        groups[cost.place.file, own.function_of(cost.place) or cost.place.function].append(cost)
    largest = sorted(groups.values(), key=lambda costs: -_weight(costs, marked))[:_MOST_FUNCTIONS]
    shown = [costs for costs in largest if _weight(costs, marked) >= _SHOWN]
    for costs in sorted(shown, key=lambda costs: -max(cost.total for cost in costs)):
        yield from _function_rows(own, costs, marked)
    if (rest := own.profile.charged - sum(cost.share for costs in shown for cost in costs)) >= _SHOWN:
        yield _aside(f"{rest:.0%} in other functions")


def _weight(costs: Sequence[LineCost], marked: set[str]) -> float:
    """A caller of others counts for a little, so that the way to the hot lines is shown if there is room."""
    leading = _SHOWN * (max(cost.total for cost in costs) >= _LEAST_PART)
    return sum(cost.share + (_key(cost) in marked) for cost in costs) + leading


def _function_rows(own: Annotation, costs: Sequence[LineCost], marked: set[str]) -> Iterator[AnnotatedLine]:
    file, by_number = costs[0].place.file, {cost.place.line: cost for cost in costs}
    first, last = own.function_of(costs[0].place) or (max(1, min(by_number) - 1), max(by_number) + 1)
    around = range(-_CONTEXT, _CONTEXT + 1)
    kept = {first, *(n + step for n, c in by_number.items() if c.total >= _SHOWN for step in around)}
    numbers = [n for n in range(first, last + 1) if last - first < _WHOLE_UP_TO or n in kept]
    texts = [own.text(file, number) for number in range(first, last + 1)]
    indent = min((len(text) - len(text.lstrip()) for text in texts if text), default=0)
    # A line is put first, since the highlighter drops empty ones at either end.
    code = listing("\n".join([";", *(text[indent:] for text in texts), ";"]), own.profile.language).lines[1:]
    yield _aside(Path(file).name if Path(file).name[:1].isalpha() else "")
    for before, number in itertools.pairwise([first - 1, *numbers]):
        if number > before + 1:
            yield _aside("...")
        if not (cost := by_number.get(number)):
            yield AnnotatedLine(code[number - first], number)
            continue
        whole = f"{cost.total:.0%}" if cost.total - cost.share >= _SHOWN / 2 or cost.is_loop else ""
        seconds = cost.share * own.profile.seconds
        yield AnnotatedLine(
            code[number - first],
            number,
            (units.duration(seconds), f"{cost.share:.0%}", whole) if cost.share else ("", "", whole),
            cost.share,
            _key(cost) in marked,
            cost.notes,
            cost.compiler_says,
            _assembly(own.profile.instructions.get((file, number), ())) if cost.share else (),
        )


def _aside(words: str) -> AnnotatedLine:
    return AnnotatedLine(Line([Token(words, "c")]))


def _assembly(instructions: Sequence[Instruction]) -> list[str]:
    """Of a long line, the hottest."""
    hottest = sorted(range(len(instructions)), key=lambda i: -instructions[i].share)[:_MOST_INSTRUCTIONS]
    rows = [
        f"{f'{each.share:.1%}' if each.share else '':>5}  {each.text}"
        for each in map(instructions.__getitem__, sorted(hottest))
    ]
    return rows + [f"       and {len(instructions) - len(rows):,} more"] * (len(instructions) > len(rows))
