"""What every later release must keep: the public names and flags, and the saved runs of every version."""

import enum
import importlib
import inspect
import pkgutil
import re
from dataclasses import replace
from pathlib import Path

import pytest
import typer.main
from numba import types

import xlalab
from tests.examples import NOTEBOOKS, PAGES, cells, examples
from xlalab import cli, studies, xla
from xlalab.cli.output import OutputFormat
from xlalab.explanation.code import Code
from xlalab.explanation.cost import CostModel
from xlalab.explanation.explanation import Explanation
from xlalab.explanation.hlo import Hlo
from xlalab.explanation.work import Work
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.experiment import Experiment
from xlalab.results.comparison import COLUMNS
from xlalab.results.notes import sentence
from xlalab.studies.claim import Claim
from xlalab.studies.scorecard import Finding, Scorecard
from xlalab.studies.study import Study
from xlalab.widgets.program import ProgramPanel
from xlalab.widgets.review import ReviewPanel
from xlalab.widgets.run_panel import Panel

FIXTURES = Path(__file__).parent / "fixtures"
# By module, what is public beside the `__all__` of xlalab and of each component.
IMPORTED = {
    "explanation": "cost_model explain_case parts_sweep recorded_parts source_diff work_sweep",
    "formats": "read read_contents read_text with_base",
    "measure.compiled": "CompiledLoop",
    "measure.experiment": "Call Case",
    "native": "kernel helper inline out_of_line Prototype pointer_to call_indirect address_of Struct "
    "allocate free stack copy zero cast address is_null barrier opaque count",
    "plots": "ablation releases_figure scorecard_figure study_figure",
    "plots.explanation": "cost parts work",
    "plots.structures.broadcast": "vector_to_matrix",
    "plots.structures.evaluator": "call_layers layouts",
    "plots.structures.ffi": "call_frame",
    "plots.structures.memory": "default_objects tree_layouts",
    "plots.structures.reachability": "growing_table matrix_and_intervals",
    "plots.structures.shapes": "shape_layouts",
    "studies.catalog.reachability": "on_graphs",
    "studies.catalog.shapes": "on_shapes",
    "studies.claim": "Claim",
    "studies.parameter": "Choice Size",
    "studies.scorecard": "finding scorecard",
    "studies.study": "Study StudyParts",
    "studies.your_turn": "YourTurn",
    "widgets": "play review_panel scorecard_panel",
    "widgets.program": "program_panel",
    "xla.core.literal": "Literal empty laid_out describe linear_index multi_index buffer allocate_like "
    "copy_elements",
    "xla.core.pool": "parallel_for pool_of",
    "xla.reachability.families": "dump generate",
}
MEMBERS = {
    xlalab.Results: "summary table best samples plot to_markdown save warnings failed finished",
    Study: "run panel explain recorded claim joined_by experiment",
    Claim: "results",
    Experiment: "cases",
    Explanation: "source code hlo work to_markdown",
    Code: "ir assembly table",
    Hlo: "text opcodes table",
    Work: "counts by_case table",
    CostModel: "sentences select table",
    Finding: "to_markdown",
    Scorecard: "to_markdown",
    Panel: "results run wait",
    ReviewPanel: "results",
    ProgramPanel: "module map computation",
    CompiledLoop: "ir assembly",
}
# Users get these from a function, so their constructors are not promised.
ONLY_RETURNED = {
    *("xlalab.Results", "ffi.Handler", "memory.DeviceMemory", "memory.OwningMemory"),
    *("reachability.Graph", "reachability.ReachabilityMap"),
}
# Arguments that only xlalab passes.
INTERNAL = {
    "xlalab.explanation.explain_case": {"watch"},
    "xlalab.explanation.parts_sweep": {"watch"},
    "xlalab.explanation.work_sweep": {"watch"},
    "xlalab.measure.experiment.Call": {"more_args", "threads"},
    "xlalab.native.Prototype": {"self"},
    "xlalab.studies.claim.Claim": {"releases"},
    "xlalab.studies.study.Study": {"identity", "joined", "file"},
}


def described(name, value):
    if name.startswith(("xlalab.native.", "xlalab.xla.")):
        value = inspect.unwrap(value)
    constructed = inspect.isclass(value) and inspect.isfunction(value.__init__) and name not in ONLY_RETURNED
    if not (inspect.isfunction(value) or (constructed and not issubclass(value, enum.Enum))):
        return name
    signature = inspect.signature(value.__init__ if constructed and issubclass(value, types.Type) else value)
    parameters = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in signature.parameters.values()
        if p.name not in {"typingctx", *INTERNAL.get(name, ())}
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("Ellipsis", "...")


def member(owner, name):
    """An attribute that only instances have is known by its annotation."""
    annotated = re.search(rf"^ +(self\.)?{name}: ", inspect.getsource(owner), re.MULTILINE)
    return getattr(owner, name, None) if annotated else getattr(owner, name)


def surface():
    modules = {f"xlalab.{module}": names.split() for module, names in IMPORTED.items()}
    for module, names in {"xlalab": xlalab.__all__, **modules}.items():
        yield from (described(f"{module}.{n}", getattr(importlib.import_module(module), n)) for n in names)
    for owner, names in MEMBERS.items():
        yield from (described(f"{owner.__name__}.{name}", member(owner, name)) for name in names.split())
    for component in pkgutil.iter_modules(xla.__path__):
        module = importlib.import_module(f"xlalab.xla.{component.name}")
        for name in module.__all__:
            yield described(f"{component.name}.{name}", value := getattr(module, name))
            members = vars(value).items() if inspect.isclass(value) else ()
            yield from (described(f"{component.name}.{name}.{k}", v) for k, v in members if k[0] != "_")
    for name, command in typer.main.get_command(cli.app).commands.items():
        yield f"xlalab {name}"
        yield from (f"xlalab {name} {o}" for p in command.params for o in p.opts if o.startswith("-"))
    yield from (f"--format {name}" for name in OutputFormat)
    yield from (f"column {name}" for name in COLUMNS)
    for study in map(studies.find, studies.names()):
        yield from (f"study {study.name} variant {name}" for name in (*study.variants, *study.ablations))
        yield from (f"study {study.name} parameter {parameter.name}" for parameter in study.parameters)


def test_the_public_surface_is_the_pinned_one():
    pinned, found = set((FIXTURES / "public-surface.txt").read_text().splitlines()), set(surface())
    assert pinned - found == set(), "a promised name, argument or flag is gone"
    assert found - pinned == set(), "add these to public-surface.txt, if they are meant to be kept for ever"


def test_the_notebooks_and_the_manual_import_only_what_is_pinned():
    code = [cell for notebook in NOTEBOOKS for cell in cells(notebook, "code")]
    code += [example for page in PAGES for example in examples(page)]
    lines = re.findall(r"^from (xlalab[\w.]*) import (.+)$", "\n".join(code), re.MULTILINE)
    imported = {f"{module}.{name.split()[0]}" for module, names in lines for name in names.split(",")}
    pinned = {line.partition("(")[0] for line in (FIXTURES / "public-surface.txt").read_text().splitlines()}
    pinned |= {f"xlalab.xla.{name}" for name in pinned}  # The components are listed without their package.
    pinned |= {name.rpartition(".")[0] for name in pinned}  # the modules
    assert imported and imported - pinned == set()


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("run-v*.jsonl")), ids=lambda path: path.stem)
def test_a_run_of_any_version_is_saved_again_whole(saved, tmp_path):
    results = xlalab.read(saved)
    results.save(tmp_path / "again.jsonl")
    again = xlalab.read(tmp_path / "again.jsonl")
    assert (again.header, again.records) == (results.header, results.records)
    assert again.table().equals(results.table())
    assert len(results.records) >= len(saved.read_text().splitlines()) - 1


def test_a_run_of_format_version_1_opens_whole():
    results = xlalab.read(FIXTURES / "run-v1.jsonl")
    table = results.table()
    assert list(table.verdict) == ["better", "inconclusive", "better", "better"]
    assert list(table.ratio.dropna()) == pytest.approx([0.10058, 0.86925, 0.86236], rel=1e-4)
    assert list(table.ratio_high.dropna()) == pytest.approx([0.105268, 0.874479, 0.867611], rel=1e-4)
    assert "flaky failed in n=4: ValueError: too short" in table.note[1]
    assert len(results.samples) == 122


def test_a_run_of_format_version_2_opens_whole():
    results = xlalab.read(FIXTURES / "run-v2.jsonl")
    table = results.table()
    assert (results.header.run_name, results.finished, len(results.samples)) == ("run-v2", True, 57)
    assert list(table.verdict) == ["worse", "inconclusive", "better", "worse"]
    assert list(table.status) == ["ok", "failed", "ok", "ok"]
    assert list(table.core.dropna()) == ["quiet"] * 3
    assert list(table.ratio.dropna()) == pytest.approx([1.222065, 0.155204, 4.097097], rel=1e-4)
    assert list(table.ratio_high.dropna()) == pytest.approx([1.23688, 0.187945, 4.17921], rel=1e-4)
    assert "flaky failed in n=4: ValueError: too short" in table.note[1]


def test_a_run_of_format_version_3_opens_whole():
    results = xlalab.read(FIXTURES / "run-v3.jsonl")
    table = results.table()
    assert (results.header.design, results.finished, len(results.samples)) == ("interleaved", True, 57)
    assert list(table.verdict) == ["better", "inconclusive", "better", "worse"]
    assert list(table.ratio.dropna()) == pytest.approx([0.112197, 0.800374, 4.097446], rel=1e-4)
    assert list(table.ratio_high.dropna()) == pytest.approx([0.124588, 0.815663, 4.29222], rel=1e-4)
    assert "flaky failed in n=4: ValueError: too short" in table.note[1]


def test_every_note_that_a_release_could_save_still_has_its_words():
    notes = xlalab.read(FIXTURES / "notes-v2.jsonl").notes
    unknown = {note.code: sentence(replace(note, code="")) for note in notes}
    bare = [note.code for note in notes if sentence(note) == note.code + unknown[note.code]]
    assert notes and bare == [], "saved runs hold these codes, with these details"
