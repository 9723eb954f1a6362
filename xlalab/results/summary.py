"""The answer in a sentence or two. It says only what the verdicts say, and leaves out no loss or failure."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from xlalab.results.amounts import amount, number, times
from xlalab.results.comparison import Comparison
from xlalab.results.facets import Facet, facets
from xlalab.results.notes import is_about_answers, is_warning, sentence
from xlalab.results.records import Metric, Note

_MOST_PLACES, _MOST_LETTERS = 3, 66  # that are listed; more are counted
_MOST_IN_FULL = 2  # variants, or further metrics
_MOST_PLACED = 200  # rows that are searched for curves
_USUAL_BASE = "old"
_DECIDED = ("better", "worse")
_UNDECIDED = {"same": "no change", "unclear": "no clear change", "unjudged": "no verdict"}
_OF_A_WHOLE_CASE = {"failed": "the benchmark failed", "skipped": "nothing was measured"}


class _Words(NamedTuple):
    verb: str
    lower: str
    higher: str


_WORDS = {
    "time": _Words("is", "faster", "slower"),
    "cpu": _Words("takes", "less CPU time", "more CPU time"),
    "memory": _Words("takes", "less memory", "more memory"),
    "compile": _Words("compiles", "faster", "slower"),
}


def summary(rows: Sequence[Comparison], notes: Sequence[Note] = ()) -> str:
    """`notes` are the run's, which may say that it failed or is not finished."""
    if answers := [note for note in notes if note.benchmark is None and not is_warning(note)]:
        return _on_suggestion(rows, answers)
    groups: defaultdict[str, defaultdict[tuple[str, str | None], list[Comparison]]]
    groups = defaultdict(lambda: defaultdict(list))
    for row in rows:
        groups[row.metric.name][row.base, row.variant].append(row)
    cases = len({row.benchmark.name for row in rows})
    metrics = sorted(groups, key=lambda name: name != "time")
    first, *others = [[_Pair(own, cases) for own in groups[name].values()] for name in metrics] or [[]]
    further = [pair for pairs in others for pair in pairs]
    sentences = [*_on_first_metric(first), _on_further_metrics(further), _on_failures([*first, *further])]
    sentences += ["There are no results"] * (not rows)
    if any(note.kind == "failed" and note.benchmark is None for note in notes):
        sentences.append("The run itself failed")
    elif any(note.code == "unfinished" for note in notes):
        sentences.append("The run is not finished")
    return " ".join(f"{words}." for words in sentences if words)


def _on_suggestion(rows: Sequence[Comparison], answers: Sequence[Note]) -> str:
    sentences = [sentence(note) for note in answers]
    if own := [row for row in rows if row.variant and row.variant == answers[0].variant]:
        line = " and ".join(str((answers[0].details or {}).get("line", "")).splitlines())
        sentences.insert(0, f"With {line}, the kernel is {findings(own)}")
    return " ".join(f"{words}." for words in sentences)


def findings(rows: Sequence[Comparison]) -> str:
    """What the rows of one variant and metric show, without the variant's name."""
    pair = _Pair(rows)
    return "; ".join(filter(None, [", and ".join(pair.changes(with_base=False)), *pair.undecided()]))


def _words_of(metric: Metric) -> _Words:
    return _WORDS.get(metric.name) or _Words("has", f"lower {metric.name}", f"higher {metric.name}")


def _finding(row: Comparison) -> str:
    if row.status in ("failed", "skipped"):
        return row.status
    if row.verdict != "inconclusive":
        return row.verdict
    is_tested = row.estimate or row.p is not None or any(n.code == "not_significant" for n in row.findings)
    return "unclear" if is_tested and not (row.doubted or row.moved_an_unknown_way) else "unjudged"


class _Pair:
    """One variant against its base, in one metric."""

    def __init__(self, rows: Sequence[Comparison], cases: int = 0) -> None:
        """`cases` counts those of the whole run, of which this metric may have only some."""
        self.rows, self._has_all_cases = rows, len(rows) >= cases
        self.base, self.variant, self.metric = rows[0].base, rows[0].variant, rows[0].metric
        self.found: defaultdict[str, list[Comparison]] = defaultdict(list)
        for row in rows:
            self.found[_finding(row)].append(row)
        own = [row.benchmark for row in rows]
        self._facets = facets(own) if len(rows) <= _MOST_PLACED else [Facet("", own)]

    @property
    def gain(self) -> float:
        """The mean log gain, to which only rows with a verdict add."""
        signs = {"better": 1, "worse": -1}
        return fmean(signs.get(row.verdict, 0) * abs(math.log(row.ratio or 1)) for row in self.rows)

    def sentence(self) -> str:
        if self.variant is None:
            return self._alone()
        rest = listed(list(self.undecided()))
        if changes := ", and ".join(self.changes()):
            words = f"{self.variant} {_words_of(self.metric).verb} {changes}{rest and ', with '}{rest}"
            return "; ".join([words, *self._crossings()])
        metric = "" if self.metric.name == "time" else f" in {self.metric.name}"
        if len(self.found["same"]) == len(self.rows):
            margin = f"{self.rows[0].margin:g}%"
            return f"{self.variant} is within {margin} of {self.base}{metric} {self.where(self.rows)}".strip()
        return rest and f"{self.variant} against {self.base}{metric}: {rest}"

    def changes(self, with_base: bool = True) -> Iterator[str]:
        words = _words_of(self.metric)
        than = f" than {self.base}" * (with_base and self.base != _USUAL_BASE)
        for verdict in _DECIDED:
            if rows := self.found[verdict]:
                is_lower = (verdict == "better") != self.metric.higher_is_better
                word = words.lower if is_lower else words.higher
                yield f"{_factors(rows)} {word}{than} {self.where(rows)}".strip()
                than = ""

    def undecided(self) -> Iterator[str]:
        named = any(self.found[verdict] for verdict in _DECIDED)
        for finding, words in _UNDECIDED.items():
            if rows := self.found[finding]:
                yield f"{words} {self.where(rows, axis_named=named)}".strip()
                named = True

    def where(self, rows: Sequence[Comparison], axis_named: bool = False) -> str:
        """Such as `from n = 64 to 512`, `in Sort` or `in 3 of 8 cases`."""
        names, total = {row.benchmark.name for row in rows}, len(self.rows)
        if total == 1 and self._has_all_cases:
            return ""
        if all(facet.x for facet in self._facets):
            spans, *others = {tuple(_spans(facet, names, axis_named)) for facet in self._facets}
            if not others and len(spans) <= _MOST_PLACES:
                return listed(spans)
        if len(names) == total and (self._has_all_cases or total > _MOST_PLACES):
            return "in both cases" if total == 2 else f"in all {total:,} cases"
        places = list(itertools.islice(self._places(names), _MOST_PLACES + 1))
        if len(places) <= _MOST_PLACES and (len(places) == 1 or len("".join(places)) <= _MOST_LETTERS):
            return f"in {listed(places)}"
        counted = f"in {len(names):,} of {total:,} cases"
        if rows[0].verdict != "worse":
            return counted
        return (
            f"{counted} (most in {max(rows, key=lambda row: abs(math.log(row.ratio or 1))).benchmark.name})"
        )

    def _places(self, names: set[str]) -> Iterator[str]:
        for facet in self._facets:
            own = [case.name for case in facet.benchmarks if case.name in names]
            if not facet.x or len(own) < 2:
                yield from own
            elif len(own) == len(facet.benchmarks):
                yield self._called(facet)
            else:
                yield from (
                    f"{self._called(facet)} {span}" for span in _spans(facet, names, axis_named=False)
                )

    def _called(self, curve: Facet) -> str:
        """Without the family, if all have the same."""
        families = {facet.benchmarks[0].family for facet in self._facets}
        return curve.title.removeprefix(f"{families.pop()}, ") if len(families) == 1 else curve.title

    def _crossings(self) -> Iterator[str]:
        verdicts = {row.benchmark.name: row.verdict for verdict in _DECIDED for row in self.found[verdict]}
        curves: defaultdict[str, list[str]] = defaultdict(list)  # by the place where they cross
        for facet in (facet for facet in self._facets if facet.x):
            decided = [case for case in facet.in_order() if case.name in verdicts]
            for before, after in itertools.pairwise(decided):
                if verdicts[before.name] != verdicts[after.name]:
                    low, high = (number(facet.position(case) or 0) for case in (before, after))
                    curves[f"between {facet.x} = {low} and {high}"].append(self._called(facet))
        if len(curves) > 1:
            yield f"they cross in {len(curves)} places"
        elif curves:
            [(place, names)] = curves.items()
            yield f"they cross {place}" + f" in {_some(names)}" * (len(names) < len(self._facets))

    def _alone(self) -> str:
        rows = [row for row in self.rows if row.base_value is not None]
        if not rows:
            return ""
        values = [row.base_value or 0 for row in rows]
        span = " to ".join(dict.fromkeys(amount(end, self.metric) for end in (min(values), max(values))))
        verb = "takes" if self.metric.name in _WORDS else f"has a {self.metric.name} of"
        return f"{self.base} {verb} {span} {self.where(rows)}".strip() + "; there is no other side to compare"


def _on_first_metric(pairs: Sequence[_Pair]) -> Iterator[str]:
    if len(pairs) <= _MOST_IN_FULL:
        yield from (pair.sentence() for pair in pairs)
        return
    leader, *others = sorted(pairs, key=lambda pair: (not pair.found["better"], -pair.gain))
    yield leader.sentence()
    named: defaultdict[str, list[str]] = defaultdict(list)
    base, *more_bases = dict.fromkeys(pair.base for pair in others)
    for pair in others:
        name = f"{pair.variant} (against {pair.base})" if more_bases else str(pair.variant)
        better, worse = (len(pair.found[verdict]) for verdict in _DECIDED)
        if better or worse:
            how = "better and worse by turns" if better and worse else "better" if better else "worse"
            how += " in places" * (not (better and worse) and better + worse < len(pair.rows))
            named[how].append(name)
        elif any(pair.found[finding] for finding in _UNDECIDED):
            named["not shown to differ"].append(name)
    if named:
        parts = (f"{_some(names)} {'is' if len(names) == 1 else 'are'} {how}" for how, names in named.items())
        yield f"Against {base}: " * (not more_bases) + "; ".join(parts)


def _on_further_metrics(pairs: Sequence[_Pair]) -> str:
    """Only what changed, with the losses first."""
    moved = [pair for pair in pairs if pair.found["better"] or pair.found["worse"]]
    moved.sort(key=lambda pair: not pair.found["worse"])
    parts = [
        f"{pair.variant} {_words_of(pair.metric).verb} {', and '.join(pair.changes(with_base=False))}"
        for pair in moved[:_MOST_IN_FULL]
    ]
    if losses := [
        f"{pair.variant} in {pair.metric.name}" for pair in moved[_MOST_IN_FULL:] if pair.found["worse"]
    ]:
        parts.append(f"there are further losses, of {_some(losses)}")
    return "; ".join(parts)


def _on_failures(pairs: Sequence[_Pair]) -> str:
    """Each is put down to the side that caused it."""
    said: dict[str, str] = {}  # each part, with whom it is about
    for pair in pairs:
        events: defaultdict[tuple[str, str], list[Comparison]] = defaultdict(list)
        for row in (*pair.found["failed"], *pair.found["skipped"]):
            causes = [note for note in row.findings if note.kind == row.status]
            is_wrong = any(map(is_about_answers, causes))
            for who in dict.fromkeys(note.culprit or "" for note in causes):
                events[who, "gives a different answer" if is_wrong else row.status].append(row)
        for (who, what), rows in events.items():
            subject = (
                f"{who} {'was ' * (what == 'skipped')}{what}" if who else _OF_A_WHOLE_CASE.get(what, what)
            )
            said[f"{subject} {pair.where(rows)}".strip()] = who
    parts = list(said)
    if len(parts) > _MOST_PLACES:
        parts[_MOST_PLACES - 1 :] = [f"{len(parts) - _MOST_PLACES + 1} more failed or were skipped"]
    words = "; ".join(parts)
    return words if not words or next(iter(said.values())) else words[0].upper() + words[1:]


def _spans(curve: Facet, names: set[str], axis_named: bool) -> Iterator[str]:
    axis = "" if axis_named else f"{curve.x} = "
    for is_chosen, run in itertools.groupby(curve.in_order(), lambda case: case.name in names):
        if is_chosen:
            first, *rest = (number(curve.position(case) or 0) for case in run)
            yield f"from {axis}{first} to {rest[-1]}" if rest else f"at {axis}{first}"
            axis = ""


def _factors(rows: Sequence[Comparison]) -> str:
    """Empty if a side is 0, which no factor describes."""
    if not all(row.ratio and math.isfinite(row.ratio) for row in rows):
        return ""
    factors = [max(row.ratio, 1 / row.ratio) for row in rows if row.ratio]
    return " to ".join(dict.fromkeys(map(times, (min(factors), max(factors)))))


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_PLACES + 1
    return listed(names if more <= 1 else [*names[: _MOST_PLACES - 1], f"{more} more"])


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
