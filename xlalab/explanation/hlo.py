"""The optimised HLO of JAX variants: a summary, their opcodes, and their programs side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from xlalab.document.blocks import Block, Folded, Heading, Paragraph, Table
from xlalab.document.report import Report
from xlalab.explanation.diff import compare, listing, tally
from xlalab.explanation.jax_program import JaxProgram, line_key, read_program
from xlalab.explanation.jobs import Watch, apply_to_calls
from xlalab.measure.experiment import Case, Experiment

if TYPE_CHECKING:
    import pandas as pd

_READING = (
    "Instructions and opcodes are places in the program, those inside fusions included. Flops and "
    "transcendentals are XLA's estimates, which count a loop's body once and may leave out library calls."
)


@dataclass(frozen=True, repr=False)
class Hlo(Report):
    case: str
    variants: Mapping[str, JaxProgram]  # those that have one; the base is first
    notes: Sequence[str]

    @property
    def text(self) -> dict[str, str]:
        return {name: program.text for name, program in self.variants.items()}

    @property
    def opcodes(self) -> dict[str, dict[str, int]]:
        return {name: program.opcodes for name, program in self.variants.items()}

    def table(self) -> "pd.DataFrame":
        """The summary, with a row for each variant."""
        import pandas as pd

        return pd.DataFrame.from_dict({name: each.summary for name, each in self.variants.items()}, "index")

    def blocks(self) -> Iterator[Block]:
        yield Heading(f"Optimised HLO: {self.case}")
        yield from map(Paragraph, self.notes)
        if not self.variants:
            return
        base, *others = self.variants
        programs = self.variants.values()
        rows = [
            (name, *(_count(each.summary[name]) for each in programs)) for name in self.variants[base].summary
        ]
        yield Table.of(("", *self.variants), rows, "<>")
        opcodes = sorted({opcode for each in programs for opcode in each.opcodes})
        counts = {opcode: [_count(each.opcodes.get(opcode, 0)) for each in programs] for opcode in opcodes}
        if shown := [(opcode, *own) for opcode, own in counts.items() if len(set(own)) > 1 or not others]:
            yield Table.of(
                ("opcodes that differ" if others else "opcode", *self.variants), shown, "<>", scrolls=True
            )
        yield Paragraph(_READING)
        if not others:
            yield Folded(f"HLO of {base}", listing(self.text[base], "text"))
        for variant in others:
            yield self._compare(base, variant)

    def _compare(self, base: str, variant: str) -> Block:
        if self.text[base] == self.text[variant]:
            return Paragraph(f"{variant} and {base} compile to the same program.")
        names, pairs = (base, variant), [(self.text[base], self.text[variant])]
        diff = compare(names, pairs, "text", line_key)
        if not any(row.kind == "changed" for row in diff.rows):
            diff = compare(names, pairs, "text")  # Only names or the order of operands differ.
        return Folded(f"HLO, {variant} against {base} ({tally(diff)})", diff)


def hlo_of(experiment: Experiment, case: Case, watch: Watch) -> Hlo:
    found, notes = apply_to_calls(replace(experiment, cases=[case]), read_program, watch)
    return Hlo(case.name, found[case.name], notes)


def _count(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.0f}"
