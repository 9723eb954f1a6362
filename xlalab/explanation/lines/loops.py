"""The loops in source code, and what became of each: vectorised and how wide, or why not."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xlalab.explanation.lines.profile import Stack

_CPP_NOISE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.S)
# The `while` that ends a `do` opens no loop.
_CPP_LOOP = re.compile(r"\b(?:for\s*(?=\()|while\s*(?=\()(?!\([^;{]*\)\s*;)|do\b)", re.M)
_CPP_MARK = re.compile(r"[(){};]")
_VECTORISED = re.compile(r"^vectorized loop|^loop vectorized")
# These say only that it was not, or come from a second look at a loop that was.
_EMPTY = re.compile(
    r"^loop not vectorized$|already been vectorized|couldn't vectorize loop|interleav|\d loops in"
)
_REORDERING = "adding in another order would round differently"
_LEAVING = "it can be left early"
_REASONS = {
    r"reorder floating-point|unsafe fp math": _REORDERING,
    r"(?i)early exit|multiple exits|number of (loop )?iterations|control flow": _LEAVING,
    r"call instruction|library call|clobbers memory|function call": "it makes a call with no vector form",
    r"unsafe dependent memory|possible dependence": "one trip may read what an earlier one has written",
    r"array bounds|reorder memory|run-?time.*check|alias": "its arrays might overlap",
    r"identified as reduction|unsupported use|cross-iteration": "each trip needs a value from the one before",
    r"not beneficial|not profitable|cost model|costings": "the compiler expects no gain from it",
}
_HINTS = {
    ("python", _REORDERING): '; fastmath={"reassoc"} allows that',
    ("cpp", _REORDERING): "; -ffast-math allows that",
    (
        "python",
        _LEAVING,
    ): ', by a break or by an error; error_model="numpy" removes the test for a zero divisor',
}


class Span(NamedTuple):
    first: int
    last: int

    def holds(self, line: int) -> bool:
        return self.first <= line <= self.last


@functools.lru_cache
def loops_in(source: str, language: str) -> list[Span]:
    """The shortest first."""
    found = _cpp_loops(source) if language == "cpp" else _python_spans(source, (ast.For, ast.While))
    return sorted(set(found), key=lambda span: span.last - span.first)


@functools.lru_cache
def functions_in(source: str, language: str) -> list[Span]:
    """The shortest first. Those of C++ are not looked for."""
    found = [] if language == "cpp" else _python_spans(source, (ast.FunctionDef,))
    return sorted(found, key=lambda span: span.last - span.first)


def innermost(spans: Sequence[Span], line: int) -> Span | None:
    return next((span for span in spans if span.holds(line)), None)


def _python_spans(source: str, kinds: tuple[type[ast.stmt | ast.expr], ...]) -> list[Span]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        return []
    return [Span(node.lineno, node.end_lineno or node.lineno) for node in nodes if isinstance(node, kinds)]


def _cpp_loops(source: str) -> Iterator[Span]:
    """A loop ends with the first semicolon or brace that lies in no bracket of its own."""
    code = _CPP_NOISE.sub(lambda found: re.sub(r".", " ", found[0]), source)
    for loop in _CPP_LOOP.finditer(code):
        depth = 0
        for mark in _CPP_MARK.finditer(code, loop.end()):
            depth += (mark[0] in "({") - (mark[0] in ")}")
            if depth <= 0 and mark[0] in ";}":
                yield Span(*(code.count("\n", 0, at) + 1 for at in (loop.start(), mark.start())))
                break


def vectorisation(shares: Mapping[Stack, float], said: Sequence[str], language: str) -> tuple[str, list[str]]:
    """A loop in plain words, and the compiler's own. The code that ran decides; `said` explains."""
    by_bits: Counter[int] = Counter()
    for stack, share in shares.items():
        by_bits[stack.bits or 0] += share  # type: ignore[assignment]
    bits = by_bits.most_common(1)[0][0]
    done = [words for words in said if _VECTORISED.match(words)]
    refusals = [words for words in said if words not in done and not _EMPTY.search(words)]
    if done and bits:
        lanes = re.search(r"vectorization width: (\d+)", done[-1])
        each = f", {lanes[1]} elements at a time" if lanes else ""
        return f"Vectorised{each}, in registers of {bits} bits.", done[-1:]
    if done and not refusals:
        return "Vectorised, but here most of its time is not spent in the vector code.", done[-1:]
    for pattern, reason in _REASONS.items():
        if matching := [words for words in refusals if re.search(pattern, words)]:
            return f"Not vectorised: {reason}{_HINTS.get((language, reason), '')}.", matching[:1]
    if bits and not refusals:
        return f"Works on vectors of {bits} bits.", []
    return "Not vectorised.", refusals[:1]
