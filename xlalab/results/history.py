"""Variants that follow one another, such as commits: what each changed from the one before."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from xlalab.errors import InputError
from xlalab.results.comparison import Comparison
from xlalab.results.records import Header
from xlalab.results.summary import findings

_MOST_STEPS = 4


def stepwise(header: Header) -> Header:
    """The same run, with each variant judged against the one before it."""
    if header.bases or len(header.variants) < 2:
        raise InputError("steps need one run of two or more variants")
    return replace(header, bases={variant: before for before, variant in itertools.pairwise(header.variants)})


def subject_of(header: Header, variant: str) -> str:
    """That of its commit, if the run has it."""
    origin = (header.origins or {}).get(variant, "")
    return origin.partition(": ")[2] if origin.startswith("commit ") else ""


def named(header: Header, variant: str) -> str:
    return f'{variant} ("{subject}")' if (subject := subject_of(header, variant)) else variant


def is_step(row: Comparison) -> bool:
    return row.verdict in ("better", "worse")


def summary(header: Header, whole: Sequence[Comparison], steps: Sequence[Comparison]) -> str:
    """`whole` is against the first variant, and `steps` are each against the one before."""
    first, *_, last = header.variants
    by_variant = defaultdict(list)
    for row in steps:
        by_variant[str(row.variant)].append(row)
    overall = [row for row in whole if row.variant == last]
    sentences = [f"From {first} to {last}: {findings(overall) or 'no result'}"] if overall else []
    moved = [name for name, rows in by_variant.items() if any(map(is_step, rows))]
    # If some must be left out, the losses stay.
    shown = sorted(moved, key=lambda name: all(row.verdict != "worse" for row in by_variant[name]))[
        :_MOST_STEPS
    ]
    parts = [f"{named(header, name)}, {findings(by_variant[name])}" for name in moved if name in shown]
    more = f"; and {len(moved) - len(shown)} more" * (len(moved) > len(shown))
    if parts:
        sentences.append(f"The {'steps are' if len(moved) > 1 else 'step is'} {'; '.join(parts)}{more}")
    else:
        sentences.append("No single step is clear")
    if lost := {row.variant for row in whole if row.status in ("failed", "skipped") or row.doubted}:
        sentences.append(
            f"{len(lost)} of the {len(header.variants)} versions failed or got no verdict in some case"
        )
    return " ".join(f"{words}." for words in sentences)
