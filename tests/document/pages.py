"""Awkward names, and what a browser would make of a page that holds them."""

from html.parser import HTMLParser

from hypothesis import strategies as st
from markdown_it import MarkdownIt

AWKWARD = [
    *("<script>alert(1)</script>", "a|b", "a\\|b", "$x$ and $y$", "*a* _b_ __c__", "`a`", "[a](b)"),
    *("![a](b)", "&amp;", "~~a~~", "# a", "- a", "1. a", "---", "> a", "\\(x\\)", "a\nb", "\x1b[31ma"),
    *("=1+1", "名前", "#", "+", "1.", "    a", " # a", "a\u202eb", "```", '"><b>', "</details>"),
]
FOUND_LATER = [
    *("GH-3", "gh-3", "#3", "owner/project#3", "@name", "a@example.com", "mailto:a@example.com"),
    *("www.example.com", "(WWW.example.com)", "https://example.com", ":smile:", ":+1:", "$x$"),
]
_PIECES = [*AWKWARD, *FOUND_LATER, *"ab1_*`[]()<>|\\$#@:&;!~.=+- "]
names = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=5).map("".join).filter(str.strip)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.cells, self.runs, self.in_cell = set(), [], [], False
        self.structure = []  # every tag but the spans that only split text up
        self.feed(html)

    @property
    def text(self):
        return "".join(self.runs)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag != "span":
            self.structure.append(tag)
        if tag in ("td", "th"):
            self.cells.append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.runs.append(data)
        if self.in_cell:
            self.cells[-1] += data


def rendered(markdown):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))
