"""A document as a piece of HTML, for a notebook, a panel or a report."""

import functools
import html
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import assert_never

from xlalab.document import blocks as b
from xlalab.document.characters import printable, printable_code

_UNSCROLLED_ROWS = 16
_UNBROKEN = 36  # characters
# The text's colour is inherited and the tints are translucent, so that light and dark pages both work.
# JupyterLab drops this sheet from a notebook that is not yet trusted, so essential styles are inline.
_STYLE = """<style>
.xlalab { color: var(--jp-ui-font-color1, inherit); line-height: 1.4; overflow-x: auto }
.xlalab p, .xlalab ol, .xlalab ul { margin: .5em 0 }
.xlalab table { border-collapse: collapse; margin: .8em 0; color: inherit; font-size: inherit }
.xlalab th, .xlalab td { padding: .2em .7em; border-bottom: 1px solid #8884 }
.xlalab th, .xlalab [data-row] td:first-child { overflow-wrap: break-word; max-width: 30em }
.xlalab th { border-bottom-color: #888 }
.xlalab .number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.xlalab .better { background: #009e7344; font-weight: 600 }
.xlalab .worse { background: #d55e0055; font-weight: 600 }
.xlalab .failed { font-weight: 600 }
.xlalab .inconclusive, .xlalab .skipped { font-style: italic }
.xlalab .warning { border-left: 3px solid #e69f00; padding-left: .6em }
.xlalab .notes { font-size: .9em }
.xlalab .k { color: var(--jp-mirror-editor-keyword-color, #2f81d6) }
.xlalab .m { color: var(--jp-mirror-editor-number-color, #1a9a6c) }
.xlalab .s { color: var(--jp-mirror-editor-string-color, #c8683a) }
.xlalab .c { color: var(--jp-mirror-editor-comment-color, #808890) }
</style>"""
_REMOVED, _ADDED, _NEUTRAL = "rgba(213,94,0,0.2)", "rgba(0,130,220,0.2)", "rgba(128,128,128,0.12)"
_PRE = "margin:0;padding:0;font-size:12px;line-height:17px;white-space:pre;float:left;min-width:100%"
_BAR = "rgba(230,159,0,0.5)"
_WRAPPED = "white-space:pre-wrap;padding-left:26ch;text-indent:-26ch;min-height:16px"
_UNDER = "margin:1px 0 4px 22ch;padding-left:.5em;border-left:2px solid #e69f00;font-family:sans-serif"
_DETAILS = f"white-space:pre;overflow-x:auto;margin:2px 0 4px 2ch;background-color:{_NEUTRAL}"


def render(blocks: Iterable[b.Block]) -> str:
    content = filter(None, map(_block, blocks))
    return "\n".join([_STYLE, '<div class="xlalab tex2jax_ignore mathjax_ignore">', *content, "</div>"])


def escape(text: str) -> str:
    return _escaped(printable(text))


def _escaped(text: str) -> str:
    # MathJax may ignore our classes, but it finds no formula whose marks are in elements of their own.
    return html.escape(text, quote=False).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _block(block: b.Block) -> str:
    match block:
        case b.Title(text):
            return f"<h1>{escape(text)}</h1>"
        case b.Heading(text):
            return f'<p style="margin:1em 0 .4em">{_inline(b.Strong(text))}</p>'
        case b.Paragraph(words):
            return f"<p>{_inline(words)}</p>" if words else ""
        case b.Caution(text):
            return f'<p class="warning">Warning: {escape(text)}</p>'
        case b.Items(items):
            return _list("ul", items)
        case b.Notes(footnotes, remarks, command):
            repeat = [("To repeat it: ", b.Name(command))] if command else []
            lists = _list("ol", footnotes) + _list("ul", [*remarks, *repeat])
            return f'<div class="notes">{lists}</div>' if lists else ""
        case b.Table():
            return _table(block)
        case b.Listing():
            return _scrolled(_code([(row.kind, row.left) for row in block.shown()], ""))
        case b.Diff(names):
            left = _code([(row.kind, row.left) for row in block.shown()], _REMOVED)
            right = _code([(row.kind, row.right) for row in block.shown()], _ADDED)
            return _halves([_inline(b.Strong(name)) for name in names]) + _scrolled(_halves([left, right]))
        case b.Annotated(sides):
            listings = [
                _annotated(title, rows, (_REMOVED, _ADDED)[i % 2])
                for i, (title, rows) in enumerate(sides.items())
            ]
            return _halves(listings) if len(listings) > 1 else "".join(listings)
        case b.Folded(title, content):
            summary = f'<summary style="cursor:pointer">{escape(title)}</summary>'
            return f"<details>{summary}{_block(content)}</details>"
    assert_never(block)


def _inline(words: b.Words) -> str:
    match words:
        case str():
            return escape(words)
        case tuple():
            return "".join(map(_inline, words))
        case b.Strong(text):
            return f"<strong>{escape(text)}</strong>"
        case b.Name(text):
            return f"<code>{escape(text)}</code>"
        case b.Link(text):
            return (
                f'<a href="{_attribute(words.target)}">{escape(text)}</a>' if words.target else escape(text)
            )
    assert_never(words)


def _attribute(value: str) -> str:
    return html.escape(printable(value))


def _list(tag: str, items: Sequence[b.Words]) -> str:
    return f"<{tag}>{''.join(f'<li>{_inline(item)}</li>' for item in items)}</{tag}>" if items else ""


def _table(table: b.Table) -> str:
    headings = "".join(_cell("th", column, column.heading) for column in table.columns)
    openings = (f'<tr data-row="{_attribute(key)}">' for key in table.keys)
    # Most cells of a long column come many times.
    columns = (map(functools.cache(functools.partial(_cell, "td", c)), c.cells) for c in table.columns)
    rows = [f"{next(openings, '<tr>')}{''.join(cells)}</tr>" for cells in zip(*columns, strict=True)]
    head = f"<thead><tr>{headings}</tr></thead>" if table.has_headings else ""
    markup = "\n".join([f'<table style="margin-left:0">{head}<tbody>', *rows, "</tbody></table>"])
    if table.scrolls and len(rows) > _UNSCROLLED_ROWS:
        markup = _scrolled(markup)
    return "\n".join([markup, *(f"<p>{escape(line)}</p>" for line in table.footer)])


def _cell(tag: str, column: b.Column, words: b.Words) -> str:
    if column.numeric:
        attributes = 'class="number range"' if " to " in b.text_of(words) else 'class="number"'
    elif column.is_verdict and tag == "td":
        attributes = f'class="{_attribute(b.text_of(words))}" style="text-align:left"'
    else:
        attributes = 'style="text-align:left"'
    attributes += " data-minor" * column.minor
    if isinstance(words, str) and len(words) > _UNBROKEN:
        # A long name may wrap between its parts, and so never inside a number.
        parts = re.split(r"(?<=[/_=(])", words)
        return f"<{tag} {attributes}>{'<wbr>'.join(map(escape, parts))}</{tag}>"
    return f"<{tag} {attributes}>{_inline(words)}</{tag}>"


def _code(lines: Sequence[tuple[str, b.Line | None]], changed: str) -> str:
    def background(pair: tuple[str, b.Line | None]) -> str:
        kind, line = pair
        return {"changed": changed, "note": _NEUTRAL}.get(kind, "") if line else ""

    runs = []
    for colour, run in itertools.groupby(lines, background):
        # A space keeps an empty line as tall as its neighbour on the other side.
        text = "\n".join("".join(map(_token, line.tokens if line else ())) or " " for _, line in run)
        runs.append(
            f'<div style="background-color:{colour}">{text}</div>' if colour else f"<div>{text}</div>"
        )
    return f'<pre class="highlight" style="{_PRE}">{"".join(runs)}</pre>'


def _annotated(title: str, rows: Sequence[b.AnnotatedLine], tint: str) -> str:
    def one(row: b.AnnotatedLine) -> str:
        time, share, whole = row.figures
        figures = _escaped(printable_code(f"{time:>7} {share:>4} {whole:>4}"))
        bar = f"background:linear-gradient(to right,{_BAR} {row.share:.0%},transparent 0)"
        code = "".join(map(_token, row.code.tokens))
        line = f'<span style="{bar}">{figures}</span><span class="c"> {row.number or "":>3} </span>{code}'
        line = f"<strong>{line}</strong>" if row.marked else line
        style = f"{_WRAPPED};background-color:{tint if row.marked else 'transparent'}"
        under = [
            *map(escape, row.notes),
            *(f'<span class="c">{escape(quote)}</span>' for quote in row.quotes),
        ]
        notes = f'<div style="{_UNDER}">{"<br>".join(under)}</div>' if under else ""
        if not row.details:
            return f'<div style="{style}">{line}</div>{notes}'
        clickable = f'title="Show its assembly" style="{style};cursor:pointer;display:block"'
        summary = f"<summary {clickable}>{line}</summary>"
        details = "\n".join(_escaped(printable_code(each)) for each in row.details)
        return f'<details>{summary}<div style="{_DETAILS}">{details}</div></details>{notes}'

    lines = (
        f'<div style="font:11.5px/16px var(--jp-code-font-family,monospace)">{"".join(map(one, rows))}</div>'
    )
    return _inline(b.Strong(title)) + lines


def _token(token: b.Token) -> str:
    text = _escaped(printable_code(token.text))
    return f'<span class="{token.kind}">{text}</span>' if token.kind and text.strip() else text


def _halves(contents: Sequence[str]) -> str:
    half = '<div style="float:left;width:49.5%;margin-right:0.5%;overflow-x:auto">{}</div>'
    return f'<div style="overflow:hidden">{"".join(map(half.format, contents))}</div>'


def _scrolled(content: str) -> str:
    return f'<div style="max-height:420px;overflow:auto">{content}</div>'
