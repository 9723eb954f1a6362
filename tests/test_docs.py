"""The manual's Python examples run, and its links lead somewhere."""

import re
import sys
import types
from pathlib import Path

import pytest

from tests.matrix import sampled

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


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


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
