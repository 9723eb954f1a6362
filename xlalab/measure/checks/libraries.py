"""What other libraries count as part of a value, beyond its elements: names, types, labels and gaps.

Labels count only where both values have them, so a Series may stand against a plain array.
"""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

Pair = tuple[Any, Any, str]  # two values, and where they lie within the whole
BLOCK = 2**16  # elements that are compared at a time, so that a large answer needs no large temporaries

_THROUGH_NARWHALS = ("polars", "pyarrow", "modin", "cudf")
_KINDS = {"b": "booleans", "i": "integers", "u": "integers", "f": "floats", "M": "times", "m": "durations"}


class _Column(NamedTuple):
    values: np.ndarray  # any at all, where they are missing
    missing: np.ndarray
    kind: str | None  # None where the values must speak for themselves


def library_of(value: Any) -> str:
    """The package that defines the value's class, or a class that it extends, if we know its values."""
    packages = (str(kind.__module__).partition(".")[0] for kind in type(value).__mro__)
    return next((name for name in packages if name in ("pandas", "xarray", *_THROUGH_NARWHALS)), "")


def library_parts(a: Any, b: Any) -> Iterator[Pair] | None:
    """The pairs of parts to compare, or None if neither value is a library's that we know."""
    plain = as_numpy(a), as_numpy(b)
    if plain[0] is not a or plain[1] is not b:
        return iter([(*plain, "")])
    if (sparse := sys.modules.get("scipy.sparse")) and (sparse.issparse(a) or sparse.issparse(b)):
        return _sparse_parts(sparse, a, b)
    libraries = {library_of(a), library_of(b)}
    if libraries == {""}:
        return None
    if "xarray" in libraries:
        return _xarray_parts(sys.modules["xarray"], a, b)
    a, b = _wrapped(a), _wrapped(b)
    if _is_frame(a) or _is_frame(b):
        return _frame_parts(a, b)
    if all(_is_column(x) or isinstance(x, np.ndarray | list | tuple) for x in (a, b)):
        return _series_parts(a, b)
    return None


def as_numpy(value: Any) -> Any:
    """The elements of a tensor, a device's array or an Arrow scalar. Any other value stays as it is."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        tensor = value.detach().to_dense()
        import ml_dtypes  # slow to import

        if narrow := getattr(ml_dtypes, str(tensor.dtype).removeprefix("torch."), None):
            return tensor.float().numpy(force=True).astype(narrow)
        return tensor.numpy(force=True)
    if _is_a(value, "cupy", "ndarray"):
        return value.get()
    if hasattr(type(value), "copy_to_host"):
        return value.copy_to_host()
    if (arrow := sys.modules.get("pyarrow")) and isinstance(value, arrow.Scalar):
        return value.as_py()
    return value


def float_types(value: Any) -> list[np.dtype]:
    """Those of a frame's columns, or of a labelled array."""
    value = _wrapped(value)
    if _is_a(value, "narwhals", "DataFrame"):
        types = value.schema.dtypes()
    else:
        types = value.dtypes if _is_frame(value) else [value.dtype]
    return [
        np.dtype(name) for name in {str(each).lower() for each in types} & {"float16", "float32", "float64"}
    ]


def _sparse_parts(sparse: Any, a: Any, b: Any) -> Iterator[Pair] | None:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        a, b = (x.toarray() if sparse.issparse(x) else x for x in (a, b))
        return iter([(a, b, "")])
    if not (sparse.issparse(a) and sparse.issparse(b)):
        return None
    if a.format == b.format and a.shape == b.shape and _are_stored_alike(a, b):
        return iter(())
    a, b = (x.tocsr(copy=True) if x.ndim == 2 else x.tocoo(copy=True) for x in (a, b))
    for matrix in a, b:
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    names = ("shape", "indptr", "indices", "data") if a.ndim == 2 else ("shape", "coords", "data")
    return ((getattr(a, name), getattr(b, name), f".{name}") for name in names)


def _are_stored_alike(a: Any, b: Any) -> bool:
    """A short cut that copies neither matrix."""
    if a.format not in ("csr", "csc", "coo"):
        return False
    stored = ([x.data, *(x.coords if x.format == "coo" else (x.indices, x.indptr))] for x in (a, b))
    return all(map(_hold_the_same_bytes, *stored))


def _hold_the_same_bytes(a: np.ndarray, b: np.ndarray) -> bool:
    is_alike = (a.dtype, a.shape) == (b.dtype, b.shape)
    return is_alike and all(a[cut].tobytes() == b[cut].tobytes() for cut in _cuts(len(a)))


def _cuts(length: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, length, BLOCK))


def _xarray_parts(xarray: Any, a: Any, b: Any) -> Iterator[Pair] | None:
    if all(isinstance(x, xarray.Dataset) for x in (a, b)):
        return iter(
            [(_variables(a.coords), _variables(b.coords), ".coords"), (_variables(a), _variables(b), "")]
        )
    if all(isinstance(x, xarray.DataArray) for x in (a, b)):
        coordinates = _variables(a.coords), _variables(b.coords), ".coords"
        return iter([*_names(a, b), (a.dims, b.dims, ".dims"), coordinates, (a.variable, b.variable, "")])
    if all(isinstance(x, xarray.Variable) for x in (a, b)):
        kinds = _KINDS.get(a.dtype.kind), _KINDS.get(b.dtype.kind), ".dtype"
        return iter([(a.dims, b.dims, ".dims"), *[kinds] * all(kinds), (a.data, b.data, "")])
    if "pandas" in (library_of(a), library_of(b)) and any(isinstance(x, xarray.DataArray) for x in (a, b)):
        a, b = (x.to_pandas() if isinstance(x, xarray.DataArray) else x for x in (a, b))
        return iter([(a, b, "")])
    return None


def _variables(arrays: Any) -> dict[Any, Any]:
    return {name: array.variable for name, array in arrays.items()}


def _wrapped(value: Any) -> Any:
    """A frame or a column as narwhals' own. pandas stays, since narwhals knows nothing of an index."""
    if (library := library_of(value)) not in _THROUGH_NARWHALS:
        return value
    import narwhals

    if library == "pyarrow":
        arrow = sys.modules[library]
        if isinstance(value, arrow.Array):
            value = arrow.chunked_array([value])
        elif isinstance(value, arrow.RecordBatch):
            value = arrow.table(value)
    return narwhals.from_native(value, eager_only=True, allow_series=True, pass_through=True)


def _is_a(value: Any, package: str, *names: str) -> bool:
    module = sys.modules.get(package)
    return module is not None and isinstance(value, tuple(getattr(module, name, ()) for name in names))


def _is_frame(value: Any) -> bool:
    return _is_a(value, "pandas", "DataFrame") or _is_a(value, "narwhals", "DataFrame")


def _is_column(value: Any) -> bool:
    return (
        _is_a(value, "pandas", "Series", "Index")
        or _is_a(value, "pandas.api.extensions", "ExtensionArray")
        or _is_a(value, "narwhals", "Series")
    )


def _frame_parts(a: Any, b: Any) -> Iterator[Pair]:
    if not (_is_frame(a) and _is_frame(b)):
        if not any(isinstance(x, np.ndarray) and x.ndim == 2 for x in (a, b)):
            yield type(a).__name__, type(b).__name__, ".__class__"
            return
        yield a.shape, b.shape, ".shape"
    elif library_of(a) == library_of(b) == "pandas":
        yield a.columns, b.columns, ".columns"
        yield a.index, b.index, ".index"
    else:
        a, b = _with_keys(a, b), _with_keys(b, a)
        yield list(a.columns), list(b.columns), ".columns"
    if a.shape[1] == b.shape[1]:
        for position, label in enumerate((a if _is_frame(a) else b).columns):
            x, y = (x.iloc[:, position] if library_of(x) else x[:, position] for x in (a, b))
            yield from _column_parts(x, y, f"[{label!r}]")


def _with_keys(frame: Any, other: Any) -> Any:
    """What pandas keeps in its index, as after grouping, the other libraries keep in columns."""
    if library_of(frame) == "pandas" and set(frame.index.names) <= set(other.columns) - set(frame.columns):
        return frame.reset_index()
    return frame


def _series_parts(a: Any, b: Any) -> Iterator[Pair]:
    if all(_is_a(x, "pandas", "MultiIndex") for x in (a, b)) and a.nlevels == b.nlevels:
        yield from ((a.get_level_values(i), b.get_level_values(i), f".levels[{i}]") for i in range(a.nlevels))
        return
    if all(_is_a(x, "pandas", "Series") for x in (a, b)):
        yield a.index, b.index, ".index"
    yield from _column_parts(a, b, "")
    yield from _names(a, b)


def _names(a: Any, b: Any) -> list[Pair]:
    names = getattr(a, "name", None), getattr(b, "name", None)
    return [] if any(name is None or name == "" for name in names) else [(*names, ".name")]


def _column_parts(a: Any, b: Any, where: str) -> Iterator[Pair]:
    if _are_equal_natively(a, b):
        return
    # Only Arrow's kind of column tells a missing value from a NaN.
    nan_is_missing = not all(_is_a(x, "narwhals", "Series") for x in (a, b))
    x, y = _column(a, nan_is_missing), _column(b, nan_is_missing)
    if x.missing.shape != y.missing.shape:
        yield x.missing, y.missing, where
        return
    yield x.missing, y.missing, f"{where}.isna()"
    if {x.kind, y.kind} == {"integers", "floats"} and x.missing.any():
        # pandas needs floats to hold a gap. They stand for integers, so they get no tolerance.
        x, y = _whole(x), _whole(y)
    elif x.kind and y.kind and not x.missing.all():
        yield x.kind, y.kind, f"{where}.dtype"
    yield np.ma.array(x.values, mask=x.missing), np.ma.array(y.values, mask=y.missing), where


def _whole(column: _Column) -> _Column:
    integers = column.values.astype(np.int64)
    return (
        column._replace(values=integers) if np.all((integers == column.values) | column.missing) else column
    )


def _are_equal_natively(a: Any, b: Any) -> bool:
    """A short cut that makes no Python object for each string, and no copy of a column."""
    if type(a) is not type(b) or not _is_column(a) or a.dtype != b.dtype or a.dtype == np.dtype(object):
        return False
    if not library_of(a):
        a, b = a.to_native(), b.to_native()
        return type(a) is type(b) and bool(a.equals(b))
    if _is_a(a, "pandas", "RangeIndex"):
        return bool(a.equals(b))
    a, b = (getattr(x, "array", x) for x in (a, b))
    return len(a) == len(b) and all(a[cut].equals(b[cut]) for cut in _cuts(len(a)))


def _column(column: Any, nan_is_missing: bool) -> _Column:
    if _is_a(column, "narwhals", "Series"):
        missing, zone = column.is_null().to_numpy(), getattr(column.dtype, "time_zone", None)
        present = column.drop_nulls()
        is_plain = column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype.is_boolean()
        values = present.to_numpy() if is_plain else np.fromiter(present.to_list(), object, len(present))
        values = _spread(values, missing)
        if nan_is_missing and values.dtype.kind == "f":
            missing = missing | np.isnan(values)
    else:
        import pandas

        flat = column.to_flat_index() if isinstance(column, pandas.MultiIndex) else column
        flat = pandas.Series(flat) if isinstance(flat, list | tuple) else flat
        missing, zone = np.asarray(pandas.isna(flat)), getattr(flat.dtype, "tz", None)
        if isinstance(flat.dtype, np.dtype):
            values = np.asarray(flat)
        else:  # With its gaps, it would become floats or objects.
            values = _spread(np.asarray(flat[~missing], f"M8[{flat.dtype.unit}]" if zone else None), missing)
    kind = _KINDS.get(values.dtype.kind) if _is_column(column) else None
    return _Column(values, missing, f"times in {zone}" if zone else kind)


def _spread(present: np.ndarray, missing: np.ndarray) -> np.ndarray:
    if not missing.any():
        return present
    values = np.zeros(missing.shape, present.dtype)
    values[~missing] = present
    return values
