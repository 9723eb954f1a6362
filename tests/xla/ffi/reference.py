"""What a handler must do, in plain Python on plain values. It knows nothing of the C layout."""

import ml_dtypes
import numpy as np

NAMES = {
    np.dtype(dtype): name
    for name, dtype in {
        "pred": bool,
        "s8": np.int8,
        "s32": np.int32,
        "s64": np.int64,
        "u16": np.uint16,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "f32": np.float32,
        "f64": np.float64,
        "c128": np.complex128,
    }.items()
}


def _mismatch(what, expected, actual):
    return [] if expected in (None, actual) else [f"wrong {what}: expected {expected} but got {actual}"]


def buffer_problems(dtype, rank, array):
    return _mismatch("dtype", dtype, NAMES[array.dtype]) or _mismatch("rank", rank, array.ndim)


def _kind(value):
    if isinstance(value, str | dict):
        return "string" if isinstance(value, str) else "dictionary"
    return "array" if np.ndim(value) else "scalar"


def attribute_problems(path, expected, value):
    """`expected` is an example of the right type."""
    problems = _mismatch("kind", _kind(expected), _kind(value))
    if not problems and isinstance(expected, dict):
        return struct_problems(f"attribute {path!r}", f"{path}.", expected, value)
    if not problems and not isinstance(expected, str):
        problems = _mismatch("dtype", NAMES[expected.dtype], NAMES[value.dtype])
    return [f"attribute {path!r}: {problem}" for problem in problems]


def listing(attrs):
    return f"{len(attrs)} ({', '.join(map(repr, sorted(attrs)))})" if attrs else "0"


def struct_problems(label, prefix, expected, attrs):
    if len(attrs) != len(expected):
        return [f"{label}: wrong number of attributes: expected {len(expected)} but got {listing(attrs)}"]
    problems = []
    for name, example in expected.items():
        if name in attrs:
            problems += attribute_problems(prefix + name, example, attrs[name])
        else:
            problems.append(f"attribute {prefix + name!r}: missing from the {listing(attrs)} given")
    return problems


def named_error(expected, attrs, first_position):
    """The error of a handler that binds each of `expected` by name, or None."""
    if len(attrs) != len(expected):
        return f"wrong number of attributes: expected {len(expected)} but got {listing(attrs)}"
    problems = [[]] * first_position
    for name, example in expected.items():
        found = sorted(attrs)[sorted(expected).index(name)]
        if found == name:
            problems.append(attribute_problems(name, example, attrs[name]))
        else:
            place = sorted(expected).index(name)
            problems.append([f"attribute {name!r}: expected at sorted position {place} but got {found!r}"])
    return error(problems)


def error(problems_by_position):
    bad = [str(position) for position, problems in enumerate(problems_by_position) if problems]
    lines = [line for problems in problems_by_position for line in problems]
    return f"bad operands at {', '.join(bad)}: {'; '.join(lines)}" if bad else None
