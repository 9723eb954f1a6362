"""What every later release must keep: the public names and flags, and the saved runs of every version."""

import enum
import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import pytest
import typer.main

import xlalab
from xlalab import cli, studies, xla
from xlalab.cli.output import OutputFormat
from xlalab.results.comparison import COLUMNS
from xlalab.studies.scorecard import scorecard

FIXTURES = Path(__file__).parent / "fixtures"
RESULTS = ("table", "best", "samples", "plot", "to_markdown", "save", "warnings", "failed", "finished")
STUDY = ("run", "panel", "explain", "recorded", "claim", "joined_by")
# Users get these from a function, so their constructors are not promised.
ONLY_RETURNED = {
    *("xlalab.Results", "ffi.Handler", "memory.DeviceMemory", "memory.OwningMemory"),
    *("reachability.Graph", "reachability.ReachabilityMap"),
}


def described(name, value):
    constructed = inspect.isclass(value) and inspect.isfunction(value.__init__) and name not in ONLY_RETURNED
    if not (inspect.isfunction(value) or (constructed and not issubclass(value, enum.Enum))):
        return name
    parameters = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(value).parameters.values()
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("Ellipsis", "...")


def surface():
    for name in xlalab.__all__:
        yield described(f"xlalab.{name}", getattr(xlalab, name))
    for owner, members in ((xlalab.Results, RESULTS), (type(xlalab.study("ffi")), STUDY)):
        yield from (described(f"{owner.__name__}.{name}", getattr(owner, name)) for name in members)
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


def test_a_run_of_format_version_1_opens_whole(tmp_path):
    saved = FIXTURES / "run-v1.jsonl"
    results = xlalab.read(saved)
    results.save(tmp_path / "again.jsonl")
    lines = [
        [json.loads(line) for line in file.read_text().splitlines()]
        for file in (saved, tmp_path / "again.jsonl")
    ]
    assert (lines[0][0].pop("version"), lines[1][0]["version"]) == (1, 2)
    assert all(before.items() <= after.items() for before, after in zip(*lines, strict=True))
    table = results.table()
    assert list(table.verdict) == ["better", "inconclusive", "better", "better"]
    assert list(table.ratio.dropna()) == pytest.approx([0.10058, 0.86925, 0.86236], rel=1e-4)
    assert list(table.ratio_high.dropna()) == pytest.approx([0.105268, 0.874479, 0.867611], rel=1e-4)
    assert "flaky failed in n=4: ValueError: too short" in table.note[1]
    assert len(results.samples) == 122


def test_a_run_of_format_version_2_opens_whole(tmp_path):
    saved = FIXTURES / "run-v2.jsonl"
    results = xlalab.read(saved)
    results.save(tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_text() == saved.read_text()
    table = results.table()
    assert (results.header.run_name, results.finished, len(results.samples)) == ("run-v2", True, 57)
    assert list(table.verdict) == ["worse", "inconclusive", "better", "worse"]
    assert list(table.status) == ["ok", "failed", "ok", "ok"]
    assert list(table.core.dropna()) == ["quiet"] * 3
    assert list(table.ratio.dropna()) == pytest.approx([1.222065, 0.155204, 4.097097], rel=1e-4)
    assert list(table.ratio_high.dropna()) == pytest.approx([1.23688, 0.187945, 4.17921], rel=1e-4)
    assert "flaky failed in n=4: ValueError: too short" in table.note[1]


def test_a_scorecard_keeps_its_released_attributes():
    card = scorecard()
    [ffi] = [found for found in card.findings if found.study.name == "ffi"]
    assert ffi.tally == (3, 3) and ffi.machine and ffi.machine in card.machines
