"""Dumps against the counts that jaxlib gave. XLALAB_HLO names a further folder with a manifest.json."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest

from xlalab import paths
from xlalab.xla import hlo

SHIPPED = paths.DATA / "hlo"
FOLDERS = [SHIPPED, *([Path(os.environ["XLALAB_HLO"])] if os.environ.get("XLALAB_HLO") else [])]
DUMPS = {
    f"{'shipped' if folder == SHIPPED else 'given'}/{name}": (folder / name, counts)
    for folder in FOLDERS
    for name, counts in json.loads((folder / "manifest.json").read_text())["files"].items()
}


@pytest.mark.parametrize("dump", DUMPS)
def test_counts_match_jaxlib(dump):
    path, expected = DUMPS[dump]
    module = hlo.load(path)
    everything = [each for computation in module.computations for each in computation.instructions]
    found = {
        "module": module.name,
        "entry": module.entry.name,
        "computations": len(module.computations),
        "instructions": len(everything),
        "entry_instructions": len(module.entry.instructions),
        "operand_edges": sum(len(each.operands) for each in everything),
        "entry_operand_edges": sum(len(each.operands) for each in module.entry.instructions),
    }
    assert found == {key: expected[key] for key in found}
    # jaxlib counts opcodes under their C++ names.
    assert sorted(Counter(each.opcode for each in everything).values()) == sorted(
        expected["opcodes"].values()
    )


def test_every_shipped_dump_is_in_the_manifest_and_they_stay_small():
    files = list(SHIPPED.glob("*.hlo*"))
    assert {f"shipped/{file.name}" for file in files} == {
        name for name in DUMPS if name.startswith("shipped")
    }
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 1_500_000


@pytest.mark.parametrize("name", ["collectives.after.hlo", "oddities.before.hlo", "sort_topk.after.hlo"])
def test_every_instruction_has_the_operands_that_jaxlib_reads(name):
    text = (SHIPPED / name).read_text()
    theirs = pytest.importorskip("jaxlib._hlo").hlo_module_from_text(text)
    expected = {
        (computation.name, each.name): [operand.name for operand in each.operands()]
        for computation in theirs.computations()
        for each in computation.instructions()
    }
    assert expected == {
        (computation.name, each.name): [operand.name for operand in each.operands]
        for computation in hlo.parse(text).computations
        for each in computation.instructions
    }
