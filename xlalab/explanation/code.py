"""The machine code of the variants: a summary, and their LLVM IR and assembly side by side."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from xlalab.document.blocks import Block, Diff, Folded, Heading, Paragraph, Table
from xlalab.document.report import Report
from xlalab.explanation.diff import compare, listing, tally
from xlalab.explanation.jobs import Watch, apply_to_calls
from xlalab.explanation.machine_code import COMPILE_TIME, MachineCode, read_code
from xlalab.explanation.normalise import assembly_key, ir_key
from xlalab.measure.experiment import Case, Experiment

if TYPE_CHECKING:
    import pandas as pd

_READING = (
    "These are places in the code, not times executed. "
    "Lines that differ only in registers, stack slots or labels are not marked below."
)
_OF_NUMBA = (
    "A numba kernel is shown inlined in its timing loop, with all that it calls. "
    "The variant that compiled first paid for whatever the variants share."
)
_OF_CPP = "A C++ function is shown with what it calls in its own file."


@dataclass(frozen=True, repr=False)
class Code(Report):
    case: str
    variants: Mapping[str, MachineCode]  # those that have any; the base is first
    notes: Sequence[str]

    @property
    def ir(self) -> dict[str, str]:
        return {name: "\n\n".join(code.ir.values()) for name, code in self.variants.items()}

    @property
    def assembly(self) -> dict[str, str]:
        return {name: "\n\n".join(code.assembly.values()) for name, code in self.variants.items()}

    def table(self) -> "pd.DataFrame":
        """The summary, with a row for each variant."""
        import pandas as pd

        return pd.DataFrame.from_dict({name: code.summary for name, code in self.variants.items()}, "index")

    def blocks(self) -> Iterator[Block]:
        yield Heading(f"Code that is timed: {self.case}")
        yield from map(Paragraph, self.notes)
        if not self.variants:
            return
        base, *others = self.variants
        summaries = [code.summary for code in self.variants.values()]
        rows = [
            (
                name,
                *(
                    f"{own[name]:,.{2 * (name == COMPILE_TIME)}f}" if name in own else "-"
                    for own in summaries
                ),
            )
            for name in dict.fromkeys(name for own in summaries for name in own)
        ]
        yield Table.of(("", *self.variants), rows, "<>", scrolls=True)
        with_ir = [bool(code.ir) for code in self.variants.values()]
        yield Paragraph(" ".join([_READING, *[_OF_NUMBA] * any(with_ir), *[_OF_CPP] * (not all(with_ir))]))
        if not others:
            yield Folded(f"Assembly of {base}", listing(self.assembly[base], "gas"))
        if not others and self.ir[base]:
            yield Folded(f"LLVM IR of {base}", listing(self.ir[base], "llvm"))
        for variant in others:
            yield from self._compare(base, variant)

    def _compare(self, base: str, variant: str) -> Iterator[Block]:
        left, right = self.variants[base], self.variants[variant]
        if (left.ir or left.assembly) == (right.ir or right.assembly):
            yield Paragraph(f"{variant} and {base} compile to the same code.")
            return
        diffs = {"Assembly": _diff((base, variant), left.assembly, right.assembly, "gas", assembly_key)}
        if left.ir and right.ir:
            diffs["LLVM IR"] = _diff((base, variant), left.ir, right.ir, "llvm", ir_key)
        for title, diff in diffs.items():
            yield Folded(f"{title}, {variant} against {base} ({tally(diff)})", diff)


def code_of(experiment: Experiment, case: Case, watch: Watch) -> Code:
    """Reads the code in the warm worker, which holds the same compiled loops that a quick run times."""
    found, notes = apply_to_calls(replace(experiment, cases=[case]), read_code, watch)
    return Code(case.name, found[case.name], notes)


def _diff(
    names: tuple[str, str],
    left: Mapping[str, str],
    right: Mapping[str, str],
    language: str,
    key: Callable[[str], str],
) -> Diff:
    """Functions are paired by name, and those that are left over by order."""
    pairs = [(text, right[name]) for name, text in left.items() if name in right and text != right[name]]
    own = [[text for name, text in a.items() if name not in b] for a, b in ((left, right), (right, left))]
    pairs += itertools.zip_longest(own[0], own[1], fillvalue="")
    diff = compare(names, pairs, language, key)
    # Keys hide operands, so a - b matches b - a. If they show no difference, compare the exact lines.
    return diff if any(row.kind == "changed" for row in diff.rows) else compare(names, pairs, language)
