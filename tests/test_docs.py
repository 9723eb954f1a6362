"""The manual's Python examples run, and every link to or from it leads somewhere."""

import re
import sys
import types

import pytest

import xlalab
from tests.examples import NOTEBOOKS, PAGES, ROOT, cells, examples
from tests.matrix import sampled
from xlalab.studies.scorecard import scorecard


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [PAGES[0], *sampled(filter(examples, PAGES[1:]), keep=4)], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    # As in a notebook: each block is a cell of one main module.
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    monkeypatch.chdir(tmp_path)
    for number, example in enumerate(examples(page), 1):
        exec(compile(example, f"<{page.name}, example {number}>", "exec"), vars(main))
    assert not any(getattr(value, "failed", False) is True for value in vars(main).values())


def test_the_guides_study_loads_from_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (file := tmp_path / "order.py").write_text(examples(ROOT / "docs" / "adding-a-study.md")[0])
    study = xlalab.study(file)
    assert {*study.claim.claimed_ratios} < {case.name for case in study.experiment().cases}


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.+)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, folder, page=None):
    file, _, anchor = link.partition("#")
    target = folder / file if file else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, *NOTEBOOKS], ids=name)
def test_links_lead_to_files_and_headings(page):
    text = "\n".join(cells(page, "markdown")) if page in NOTEBOOKS else page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", text)
    assert [link for link in links if not leads_somewhere(link, page.parent, page)] == []


def test_pages_named_in_source_and_notebooks_exist():
    sources = [
        file for folder in ("xlalab", "scripts", "benchmarks") for file in (ROOT / folder).rglob("*.py")
    ]
    text = "\n".join(file.read_text(encoding="utf-8") for file in (*sources, *NOTEBOOKS))
    named = set(re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", text))
    assert named and [link for link in named if not leads_somewhere(link, ROOT)] == []


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [name(page) for page in PAGES[1:] if f"]({name(page)}" not in readme] == []


def test_the_readme_shows_the_scorecard_of_the_shipped_recordings():
    table = scorecard().to_markdown().split("\n\n")[0]
    assert len(table.splitlines()) == 8
    assert table in PAGES[0].read_text(encoding="utf-8")
