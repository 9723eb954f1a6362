"""The user's own functions as an Experiment."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from xlalab.errors import InputError, one_line, unknown
from xlalab.jit.functions import innermost
from xlalab.measure.built import Built
from xlalab.measure.experiment import DEFAULT_TIMEOUT, METRICS, Call, Case, Check, Experiment, Prepare
from xlalab.measure.grid import Grid, as_values, combinations, plain_value
from xlalab.measure.seeding import new_generator
from xlalab.results.records import Side

_COUNT_NAMES = ("n", "size", "length", "count", "elements")
_MOST_INPUTS = 10_000

Variants = Mapping[str, Callable[..., Any]]
Elements = Callable[..., int] | None


def own_experiment(
    variants: Variants,
    setup: Callable[..., Any] | None = None,
    grid: Grid | None = None,
    check: Check = None,
    fresh_input: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    *,
    name: str | None = None,
    elements: Elements = None,
    metrics: Sequence[str] = ("time",),
    inputs: int | None = None,
    threads: Sequence[int] | None = None,
    isolate: bool = True,
) -> Experiment:
    _check_variants(variants)
    if grid is not None and not (isinstance(grid, Mapping) and all(isinstance(key, str) for key in grid)):
        raise InputError('grid maps each parameter\'s name to its values, such as {"n": [64, 512]}')
    check = check.item() if isinstance(check, np.generic) else check
    inputs = int(inputs) if isinstance(inputs, np.integer) else inputs
    if not (check is None or callable(check) or (isinstance(check, int | float) and 0 <= check < math.inf)):
        raise InputError(f"check is a relative tolerance, a function of two answers or False, not {check!r}")
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise InputError(f"timeout is a positive number of seconds, not {timeout!r}")
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise InputError(f"name is some text, not {name!r}")
    if inputs is not None and not (type(inputs) is int and 1 <= inputs <= _MOST_INPUTS):
        raise InputError(
            f"inputs is how many results of setup to use, from 1 to {_MOST_INPUTS:,}, not {inputs!r}"
        )
    if setup is None and (inputs or 1) > 1:
        raise InputError("inputs needs a setup that makes them")
    if not isinstance(isolate, bool):
        raise InputError(f"isolate is True or False, not {isolate!r}")
    base, *others = variants
    at_counts = _at_thread_counts(variants, threads)
    return Experiment(
        name or (f"{', '.join(others)} against {base}" if others else base),
        _cases(grid or {}, elements),
        _values if setup is None else _ready_setup(setup, grid or {}, inputs is not None),
        {label: functools.partial(call_of, function) for label, (function, _) in at_counts.items()},
        check=check,
        fresh_input=fresh_input,
        timeout=timeout,
        metrics=_metrics(metrics),
        inputs=1 if setup is None else inputs,
        functions=dict(variants),
        identity=_identity(variants, setup, grid or {}, name),
        threads={label: count for label, (_, count) in at_counts.items() if count} or None,
        isolate=isolate,
    )


def _check_variants(variants: Variants) -> None:
    if not isinstance(variants, Mapping) or not variants:
        raise InputError('give one or more variants by name, such as {"old": f, "new": g}')
    for name, function in variants.items():
        if not isinstance(name, str) or not name:
            raise InputError(f"a variant's name is text, not {name!r}")
        if not callable(function):
            raise InputError(
                f"variant {name!r} is a {type(function).__name__}: give the function, not its result"
            )


def _identity(variants: Variants, setup: Any, grid: Grid, name: str | None) -> dict[str, str]:
    """Identifies the experiment across edits of its code, so that a panel can list its earlier runs."""
    functions = {**variants, "(setup)": setup}
    names = {label: _known_as(function) for label, function in functions.items()}
    return {"(name)": name} if name else names | {"(parameters)": ", ".join(grid)}


def _known_as(function: Any) -> str:
    if isinstance(function, Built):
        return function.__name__
    return getattr(innermost(function), "__qualname__", type(function).__name__)


def _metrics(given: Sequence[str]) -> tuple[str, ...]:
    metrics = as_values("metrics", given)
    for metric in metrics:
        if not isinstance(metric, str) or metric not in METRICS:
            raise unknown("metric", metric, METRICS)
    return tuple(dict.fromkeys(metrics))


def _at_thread_counts(variants: Variants, threads: Sequence[int] | None) -> dict[str, tuple[Any, int | None]]:
    if threads is None:
        return {name: (function, None) for name, function in variants.items()}
    import numba

    counts, most = as_values("threads", threads), vars(numba.config)["NUMBA_NUM_THREADS"]
    if not all(type(count) is int and 1 <= count <= most for count in counts):
        raise InputError(
            f"threads are counts from 1 to {most} (numba's NUMBA_NUM_THREADS here), not {counts}"
        )
    return {
        Side(name, "interleaved", count).label: (function, count)
        for name, function in variants.items()
        for count in counts
    }


def _ready_setup(setup: Callable[..., Any], grid: Grid, has_inputs: bool) -> Callable[..., Any]:
    if not callable(setup):
        raise InputError("setup is a function that returns the arguments, such as lambda n: (np.arange(n),)")
    try:
        signature = inspect.signature(setup)
    except ValueError:
        return setup  # A built-in function may have no signature to check.
    rng = None if "rng" in grid else signature.parameters.get("rng")
    # An `rng` with a default is left alone, since it may be some other kind of generator.
    takes_rng = rng is not None and (rng.default is rng.empty or (has_inputs and rng.default is None))
    try:
        signature.bind(**dict.fromkeys([*grid, "rng"] if takes_rng else grid))
    except TypeError as error:
        raise InputError(
            f"setup must take the grid's parameters ({', '.join(grid) or 'none'}): {error}"
        ) from None
    return functools.partial(_with_rng, setup) if takes_rng else setup


def _cases(grid: Grid, elements: Elements) -> list[Case]:
    cases: dict[str, Case] = {}
    points = combinations({name: _told_apart(name, values) for name, values in grid.items()})
    for point in points:
        name = "/".join(f"{key}={label}" for key, (label, _) in point.items()) or "call"
        params = {key: value for key, (_, value) in point.items()}
        count = _count_by_name(params) if elements is None else _count(elements, params, name)
        cases[name] = Case(name, params, elements=count)
    return list(cases.values())


def _count_by_name(params: Mapping[str, Any]) -> int | None:
    counts = [params[key] for key in _COUNT_NAMES if type(params.get(key)) is int and params[key] > 0]
    return counts[0] if len(counts) == 1 else None


def _count(elements: Callable[..., int], params: Mapping[str, Any], case: str) -> int | None:
    """Call `elements` with those of the case's parameters that it names."""
    if not callable(elements):
        raise InputError("elements is a function of the grid's parameters, such as lambda n: n * n")
    try:
        named = inspect.signature(elements).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in named.values())
        count = round(elements(**{key: value for key, value in params.items() if takes_all or key in named}))
    except Exception as error:
        raise InputError(f"elements gives no count for {case}: {one_line(error)}") from None
    if count < 0:
        raise InputError(f"elements gives {count} for {case}")
    return count or None


def _told_apart(name: str, given: Any) -> list[tuple[str, Any]]:
    """Give each value a distinct label.

    Two lambdas, or two arrays of one shape, would otherwise share one.
    """
    labelled: dict[str, Any] = {}
    for value in as_values(name, given):
        label = str(plain_value(value))
        repeated = label in labelled and plain_value(value) is value and repr(labelled[label]) == repr(value)
        if not repeated:
            labelled[f"{label} #{len(labelled) + 1}" if label in labelled else label] = value
    return list(labelled.items())


def _with_rng(setup: Callable[..., Any], /, **point: Any) -> Any:
    return setup(**point, rng=new_generator())


def _values(**point: Any) -> tuple[Any, ...]:
    return tuple(point.values())


def call_of(function: Callable[..., Any], arguments: Any) -> Call:
    return Call(function, arguments if isinstance(arguments, tuple) else (arguments,))


def function_of(prepare: Prepare) -> Any:
    """The function that a variant of a sweep calls."""
    return prepare.args[0] if isinstance(prepare, functools.partial) and prepare.args else prepare
