"""The table of comparisons as strict JSON: a list of rows, one a line."""

import json
import math
from typing import Any

from xlalab.results import Results


def to_json(results: Results, *, ascii: bool = False) -> str:
    rows = (strict(comparison.row()) for comparison in results.comparisons)
    encode = json.JSONEncoder(ensure_ascii=ascii, allow_nan=False).encode
    return "[\n" + ",\n".join(map(encode, rows)) + "\n]\n"


def strict(row: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN or infinity, so they become null, like all else that is unknown."""
    return {name: _known(value) for name, value in row.items()}


def _known(value: Any) -> Any:
    if isinstance(value, dict):
        return strict(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
