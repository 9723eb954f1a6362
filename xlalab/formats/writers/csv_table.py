"""The table of comparisons as CSV, which is safe to open in a spreadsheet and which xlalab reads back."""

import csv
import io
import json
from typing import Any

from xlalab.formats.writers.ascii import to_ascii
from xlalab.formats.writers.json_table import strict
from xlalab.results import Results
from xlalab.results.comparison import COLUMNS

# The margin and the direction let a reader judge the row again. A column never changes its position.
CSV_COLUMNS = (*COLUMNS[:-2], "margin", "higher_is_better", *COLUMNS[-2:])
_QUOTE = "'"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(results: Results, *, ascii: bool = False) -> str:
    text = io.StringIO()
    # With CR among the line's ending characters, the csv module also quotes a cell that holds one.
    writer = csv.writer(text, lineterminator="\r\n")
    writer.writerow(CSV_COLUMNS)
    for comparison in results.comparisons:
        higher = comparison.metric.higher_is_better if comparison.metric.direction_known else None
        cells = strict(comparison.row()) | {"margin": comparison.margin, "higher_is_better": higher}
        writer.writerow([_cell(cells[column], ascii) for column in CSV_COLUMNS])
    return text.getvalue()


def _cell(value: Any, ascii: bool) -> Any:
    if isinstance(value, dict | bool):
        return json.dumps(value, ensure_ascii=ascii)
    if not isinstance(value, str):
        return value
    text = to_ascii(value) if ascii else value
    return _QUOTE + text if text.startswith((*_FORMULA_STARTS, _QUOTE)) else text


def restore_text(cell: str) -> str:
    """Takes off the quote that keeps a spreadsheet from running a name as a formula."""
    return cell[1:] if cell.startswith(_QUOTE) and cell.startswith((*_FORMULA_STARTS, _QUOTE), 1) else cell
