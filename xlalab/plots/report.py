"""One HTML file with the figures and the table, which needs no network and no script."""

import base64
import html

from matplotlib.figure import Figure

from xlalab.document.blocks import Notes, Table
from xlalab.document.characters import printable
from xlalab.document.html import escape, render
from xlalab.formats.writers.results_document import document
from xlalab.plots.figures import Look, overview
from xlalab.plots.spots import Spot, spots_of
from xlalab.plots.style import INK, MUTED, png, shown_width
from xlalab.results import Results
from xlalab.results.gate import GateResult

_MOST_FIGURES = 6
_HEAD = f"""<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body {{ font: 14px system-ui, sans-serif; color: {INK}; background: white; max-width: 64em; margin: 2em auto;
  padding: 0 1em }}
h1 {{ font-size: 1.3em; overflow-wrap: anywhere }}
figure {{ position: relative; width: fit-content; margin: 1.5em 0 }}
img {{ display: block; max-width: 100% }}
.spot {{ position: absolute; box-sizing: border-box; width: 16px; height: 16px; translate: -50% -50% }}
.spot:is(:hover, :focus) {{ z-index: 1; outline: 2px solid {INK}; border-radius: 8px }}
.spot > span {{ display: none; position: absolute; top: 100%; left: 50%; translate: -50% 6px;
  padding: 5px 8px; border-radius: 4px; background: {INK}; color: white; font-size: 12px; white-space: pre;
  pointer-events: none }}
.spot > span::first-line {{ font-weight: 600 }}
.spot:is(:hover, :focus) > span {{ display: block }}
footer {{ color: {MUTED}; font-size: .9em; margin-top: 2em }}
</style>"""
_KEY = (
    "A row is better or worse when its 95% interval lies wholly beyond the margin, the same when wholly "
    "inside, and otherwise inconclusive. A published figure without an interval is judged by its "
    "printed change and p."
)


def to_report(results: Results, gate: GateResult | None = None) -> str:
    """The page is ASCII, so that it survives any encoding of a shell's redirection."""
    header = results.header
    versions = ", ".join(f"{name} {version}" for name, version in header.versions.items())
    facts = [_KEY, header.created and f"Started {header.created}.", versions and f"Versions: {versions}."]
    blocks = document(results, gate, advice=False)
    tables = next(place for place, block in enumerate(blocks) if isinstance(block, Table | Notes))
    page = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>',
        _HEAD,
        f"<title>{html.escape(printable(header.name))}</title>\n</head>\n<body>",
        render(blocks[:tables]),
        *_figures(results),
        render(blocks[tables:]),
        f"<footer>{escape(' '.join(fact for fact in facts if fact))}</footer>",
        "</body>\n</html>\n",
    ]
    return "\n".join(page).encode("ascii", "xmlcharrefreplace").decode()


def _figures(results: Results) -> list[str]:
    drawable = (row for row in results.comparisons if row.base_value or row.value or row.ratio)
    metrics = list(dict.fromkeys(row.metric.name for row in drawable))
    parts = []
    for metric in metrics[:_MOST_FIGURES]:
        figure = overview(results, metric=metric, look=Look(headed=len(metrics) > 1))
        parts.append(_image(figure, f"Values and changes in {metric}"))
        if any(row.groups for row in results.comparisons if row.metric.name == metric):
            parts.append(_image(overview(results, metric=metric, view="passes"), f"The passes in {metric}"))
    if left_out := metrics[_MOST_FIGURES:]:
        parts.append(f"<p>In the tables only: {escape(', '.join(left_out))}.</p>")
    return parts


def _image(figure: Figure, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"
    image = f'<img alt="{html.escape(printable(description))}" width="{shown_width(figure)}" src="{source}">'
    return f"<figure>{image}{''.join(map(_hover, spots_of(figure).points))}</figure>"


def _hover(spot: Spot) -> str:
    place = f"left:{spot.x:.2%};top:{spot.y:.2%}"
    place += f";width:{spot.cell[2]:.2%};height:{spot.cell[3]:.2%}" if spot.cell else ""
    words = "\n".join(map(escape, spot.words.split("\n")))
    return f'<span class="spot" tabindex="0" style="{place}"><span>{words}</span></span>'
