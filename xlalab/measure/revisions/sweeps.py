"""A sweep with revisions, environments, or C++ that brings shared libraries. Every variant is a guest."""

import ast
import contextlib
import functools
import inspect
import linecache
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any

from xlalab.errors import InputError
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.experiment import DEFAULT_TIMEOUT, Experiment
from xlalab.measure.guests.program import GuestSpec
from xlalab.measure.own import function_of
from xlalab.measure.revisions.variants import Elsewhere, InEnvironment, Revision
from xlalab.measure.shipping import settings
from xlalab.measure.shipping.origins import user_file


def guests_of(experiment: Experiment) -> dict[str, GuestSpec]:
    """A guest for each variant, or none if the variants can share a process.

    Two revisions cannot, and nor can two builds of one shared library.
    """
    revisions, functions = _revisions(experiment), (experiment.functions or {}).values()
    if not any(
        isinstance(f, Elsewhere) or (isinstance(f, CppFunction) and f.build.own_libraries) for f in functions
    ):
        return {}
    if "compile" in experiment.metrics:
        raise InputError(
            "compile time is not measured across revisions, environments or shared libraries: "
            "leave it out of metrics"
        )
    from xlalab.measure.revisions.function_program import FunctionProgram

    owned = {module for revision in revisions for module in revision.environment.modules}
    measured = {revision.target.module.partition(".")[0] for revision in revisions}
    guests, own_settings = {}, settings.current()
    for name, prepare in experiment.variants.items():
        function = function_of(prepare)
        # The other variants stay as names, since the watchdog identifies a variant by its position.
        variants: Any = dict.fromkeys(experiment.variants)
        own = replace(experiment, cases=(), variants=variants, functions={})
        given = function.target if isinstance(function, Elsewhere) else function
        program = FunctionProgram(
            own, name, given, own_settings.libraries, own_settings.objects, os.urandom(8).hex()
        )
        spec = GuestSpec(program)
        if isinstance(function, Elsewhere):
            spec = function.guest(program, owned if isinstance(function, Revision) else ())
        guests[name] = replace(spec, by_value=_setup_modules(experiment, measured))
    return guests


def is_timeline(experiment: Experiment) -> bool:
    """Whether its variants are three or more commits or releases, each of which follows the one before."""
    functions = (experiment.functions or {}).values()
    is_version = (isinstance(f, Revision) or (isinstance(f, InEnvironment) and f.given[0]) for f in functions)
    return experiment.timeline or (len(functions) > 2 and all(is_version) and not experiment.threads)


def _revisions(experiment: Experiment) -> list[Revision]:
    return [function for function in (experiment.functions or {}).values() if isinstance(function, Revision)]


def _setup_modules(experiment: Experiment, measured: set[str]) -> list[ModuleType]:
    """The user's files that hold the set-up and the check, unless they are in a `measured` package.

    These are sent as they are now, so that every revision gets the same set-up.
    """
    names = {getattr(_bare(function), "__module__", "") for function in (experiment.setup, experiment.check)}
    return [
        sys.modules[name]
        for name in names & sys.modules.keys()
        if user_file(sys.modules[name]) and name != "__main__" and name.partition(".")[0] not in measured
    ]


def _bare(setup: Any) -> Any:
    """The user's set-up, without the wrapper that passes it `rng`."""
    is_wrapped = isinstance(setup, functools.partial) and setup.func.__module__.startswith("xlalab.")
    return setup.args[0] if is_wrapped else setup


def sweep_command(experiment: Experiment, options: Mapping[str, Any]) -> str | None:
    """The call that repeats a sweep of revisions, with each pinned to its commit or version.

    A set-up appears by its name, or as its source if it is a lambda.
    """
    revisions = _revisions(experiment)
    if not revisions:
        return None
    calls: dict[str, list[str]] = {}
    for revision in revisions:
        calls.setdefault(revision.target.name, []).append(revision.environment.pinned)
    parts = [f"xlalab.revisions({', '.join(map(repr, [name, *pins]))})" for name, pins in calls.items()]
    others = {k: f for k, f in (experiment.functions or {}).items() if not isinstance(f, Revision)}
    parts += ["{" + ", ".join(f"{k!r}: {_written(f)}" for k, f in others.items()) + "}"] if others else []
    grid: dict[str, dict[Any, None]] = {}
    for benchmark in experiment.benchmarks():
        for name, value in benchmark.params.items():
            grid.setdefault(name, {})[value] = None
    setup = _bare(experiment.setup)
    given = {
        "setup": None if getattr(setup, "__module__", "").startswith("xlalab.") else setup,
        "grid": {name: list(values) for name, values in grid.items()} or None,
        "check": experiment.check,
        "fresh_input": experiment.fresh_input or None,
        "timeout": None if experiment.timeout == DEFAULT_TIMEOUT else experiment.timeout,
        "metrics": None if tuple(experiment.metrics) == ("time",) else list(experiment.metrics),
        "inputs": None if experiment.inputs == 1 else experiment.inputs,
        "threads": sorted(set((experiment.threads or {}).values())) or None,
        **options,
    }
    named = [f"{name}={_written(value)}" for name, value in given.items() if value is not None]
    return f"xlalab.sweep({', '.join([' | '.join(parts), *named])})"


def _written(value: Any) -> str:
    if not callable(value):
        return repr(value)
    name = getattr(value, "__name__", type(value).__name__)
    return _lambda_text(value) if name == "<lambda>" and inspect.isfunction(value) else name


def _lambda_text(function: Any) -> str:
    code = function.__code__
    with contextlib.suppress(SyntaxError):
        starts = {(line, column) for line, _, column, _ in code.co_positions()}
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
            if isinstance(node, ast.Lambda) and (node.body.lineno, node.body.col_offset) in starts:
                return ast.unparse(node)
    return "..."
