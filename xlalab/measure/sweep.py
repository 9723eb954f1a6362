"""The user's own functions as an Experiment."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from xlalab.errors import InputError
from xlalab.measure.experiment import DEFAULT_TIMEOUT, Call, Case, Check, Experiment
from xlalab.measure.grid import Grid, as_values, combinations, plain_value
from xlalab.measure.run import Run
from xlalab.results import Results
from xlalab.results.records import DEFAULT_MARGIN

_COUNT_NAMES = ("n", "size", "length", "count", "elements")

Variants = Mapping[str, Callable[..., Any]]


def sweep(
    variants: Variants,
    setup: Callable[..., Any] | None = None,
    grid: Grid | None = None,
    *,
    check: Check = None,
    fresh_input: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    preset: str = "quick",
    margin: float = DEFAULT_MARGIN,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    name: str | None = None,
) -> Results:
    """Time two or more functions against the first, at every point of a grid.

    `setup(**point)` returns the tuple of their arguments; without it they get the point's values.
    It runs again for each pass, unless it is slow.
    `check` is a relative tolerance, a function of two answers, or False. `fresh_input` gives each call
    its own copy of the arguments. A call that takes over `timeout` seconds counts as an endless loop.
    `name` is the title of its tables, figures and saved run.
    """
    experiment = own_experiment(variants, setup, grid, check, fresh_input, timeout)
    if name is not None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"name is some text, not {name!r}")
        experiment = replace(experiment, name=name)
    return Run(experiment, preset, margin, out, resume=resume, overwrite=overwrite).execute()


def own_experiment(
    variants: Variants,
    setup: Callable[..., Any] | None = None,
    grid: Grid | None = None,
    check: Check = None,
    fresh_input: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
) -> Experiment:
    _check_variants(variants)
    if grid is not None and not (isinstance(grid, Mapping) and all(isinstance(name, str) for name in grid)):
        raise InputError('grid maps each parameter\'s name to its values, such as {"n": [64, 512]}')
    check = check.item() if isinstance(check, np.generic) else check
    if not (check is None or callable(check) or (isinstance(check, int | float) and 0 <= check < math.inf)):
        raise InputError(f"check is a relative tolerance, a function of two answers or False, not {check!r}")
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise InputError(f"timeout is a positive number of seconds, not {timeout!r}")
    if setup is not None:
        _check_setup(setup, grid or {})
    base, *others = variants
    return Experiment(
        f"{', '.join(others)} against {base}",
        _cases(grid or {}),
        setup or _values,
        {name: functools.partial(_call, function) for name, function in variants.items()},
        check=check,
        fresh_input=fresh_input,
        timeout=timeout,
    )


def _check_variants(variants: Variants) -> None:
    if not isinstance(variants, Mapping) or len(variants) < 2:
        raise InputError('give two or more variants by name, such as {"old": f, "new": g}')
    for name, function in variants.items():
        if not isinstance(name, str) or not name:
            raise InputError(f"a variant's name is text, not {name!r}")
        if not callable(function):
            raise InputError(
                f"variant {name!r} is a {type(function).__name__}: give the function, not its result"
            )


def _check_setup(setup: Callable[..., Any], grid: Grid) -> None:
    if not callable(setup):
        raise InputError("setup is a function that returns the arguments, such as lambda n: (np.arange(n),)")
    try:
        inspect.signature(setup).bind(**dict.fromkeys(grid))
    except TypeError as error:
        raise InputError(
            f"setup must take the grid's parameters ({', '.join(grid) or 'none'}): {error}"
        ) from None
    except ValueError:
        pass  # A built-in function may have no signature to check.


def _cases(grid: Grid) -> list[Case]:
    cases: dict[str, Case] = {}
    points = combinations({name: _told_apart(name, values) for name, values in grid.items()})
    for point in points:
        name = "/".join(f"{key}={label}" for key, (label, _) in point.items()) or "call"
        params = {key: value for key, (_, value) in point.items()}
        counts = [params[key] for key in _COUNT_NAMES if type(params.get(key)) is int and params[key] > 0]
        cases[name] = Case(name, params, elements=counts[0] if len(counts) == 1 else None)
    return list(cases.values())


def _told_apart(name: str, given: Any) -> list[tuple[str, Any]]:
    """Each value with a label of its own. Two lambdas, or two arrays of one shape, would share one."""
    labelled: dict[str, Any] = {}
    for value in as_values(name, given):
        label = str(plain_value(value))
        repeated = label in labelled and plain_value(value) is value and repr(labelled[label]) == repr(value)
        if not repeated:
            labelled[f"{label} #{len(labelled) + 1}" if label in labelled else label] = value
    return list(labelled.items())


def _values(**point: Any) -> tuple[Any, ...]:
    return tuple(point.values())


def _call(function: Callable[..., Any], arguments: Any) -> Call:
    return Call(function, arguments if isinstance(arguments, tuple) else (arguments,))
