"""Results as a piece of HTML, for a panel or a report."""

from html import escape

from xlalab.formats.writers.ascii import printable
from xlalab.formats.writers.layout import Column, Layout, Table, lay_out
from xlalab.results import Results

# The text's colour is inherited and the tints are translucent, so that light and dark pages both work.
_STYLE = """<style>
.xlalab { color: var(--jp-ui-font-color1, inherit); line-height: 1.4; overflow-x: auto }
.xlalab p, .xlalab ol, .xlalab ul { margin: .5em 0 }
.xlalab table { border-collapse: collapse; margin: .8em 0; color: inherit; font-size: inherit }
.xlalab th, .xlalab td { padding: .2em .7em; text-align: left; border-bottom: 1px solid #8884 }
.xlalab th, .xlalab td:first-child { overflow-wrap: anywhere; min-width: 4.5em }
.xlalab th { border-bottom-color: #888 }
.xlalab .number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.xlalab .better { background: #009e7344; font-weight: 600 }
.xlalab .worse { background: #d55e0055; font-weight: 600 }
.xlalab .failed { font-weight: 600 }
.xlalab .inconclusive, .xlalab .skipped { font-style: italic }
.xlalab .warning { border-left: 3px solid #e69f00; padding-left: .6em }
.xlalab ol, .xlalab ul { font-size: .9em }
</style>"""


def to_html(results: Results, *, most_rows: int | None = None, part_of: Results | None = None) -> str:
    """`most_rows` shortens each table, for a page that is often redrawn. The headline counts `part_of`."""
    layout = lay_out(results)
    headline = layout.summary
    if part_of and (total := len(part_of.comparisons)) > len(results.comparisons):
        headline = (
            f"{lay_out(part_of).summary} Shown below: {len(results.comparisons):,} of these {total:,} rows."
        )
    parts = [_tag("p", headline)]
    parts += [_tag("p", f"Warning: {warning}", "warning") for warning in layout.warnings]
    for table in layout.tables:
        parts += _table(table, most_rows)
    return "\n".join(
        [_STYLE, '<div class="xlalab tex2jax_ignore mathjax_ignore">', *parts, *_notes(layout), "</div>"]
    )


def _table(table: Table, most_rows: int | None) -> list[str]:
    rows = table.rows()
    shown = rows[:most_rows]
    headings = "".join(
        _tag("th", column.heading, "number" if column.numeric else "") for column in table.columns
    )
    body = [
        f'<tr data-row="{compared.key}">{"".join(map(_cell, table.columns, row))}</tr>'
        for row, compared in zip(shown, table.compared, strict=False)
    ]
    rest = [f"The first {len(shown):,} of {len(rows):,} rows."] if len(shown) < len(rows) else []
    after = [_tag("p", line) for line in (*rest, *table.geomeans)]
    return [f"<table><thead><tr>{headings}</tr></thead><tbody>", *body, "</tbody></table>", *after]


def _cell(column: Column, text: str) -> str:
    if column.numeric and not column.is_verdict:
        return _tag("td", text, "number range" if " to " in text else "number")
    return _tag("td", text, text if column.is_verdict else "")


def _notes(layout: Layout) -> list[str]:
    repeat = [f"To repeat it: {layout.command}"] if layout.command else []
    lists = {"ol": layout.footnotes, "ul": [*layout.remarks, *repeat]}
    return [
        f"<{kind}>{''.join(_tag('li', note) for note in notes)}</{kind}>"
        for kind, notes in lists.items()
        if notes
    ]


def _tag(name: str, text: str, css_class: str = "") -> str:
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{name}{attribute}>{as_html(text)}</{name}>"


def as_html(text: str) -> str:
    # A formula cannot begin in one element and end in another, whatever MathJax is told to ignore.
    return escape(printable(text)).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
