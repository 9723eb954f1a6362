"""Save a screenshot of each notebook, whole, as the real JupyterLab shows it."""

import argparse
from pathlib import Path

from browser import THEMES, run_all, running_lab
from playwright.sync_api import Page

from xlalab import paths

_CELLS = ".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Cell"
_FRAME = 160  # pixels of menus and bars around the cells
_TALLEST = 20_000


def capture(page: Page, path: Path) -> None:
    """A notebook scrolls inside the page, so the window is made as tall as its cells."""
    page.wait_for_timeout(1500)  # widgets are drawn after the kernel has gone idle
    # JupyterLab lays out only the cells near the window, so at first all must be within it.
    page.set_viewport_size({"width": 1200, "height": _TALLEST})
    page.wait_for_timeout(3000)
    first, last = (cell.bounding_box() for cell in (page.locator(_CELLS).first, page.locator(_CELLS).last))
    assert first and last
    page.set_viewport_size({"width": 1200, "height": round(last["y"] + last["height"] - first["y"]) + _FRAME})
    page.locator(_CELLS).first.scroll_into_view_if_needed()
    page.wait_for_timeout(1000)
    page.screenshot(path=path)


def main() -> None:
    notebooks = sorted(path.stem for path in paths.NOTEBOOKS.glob("*.ipynb"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the pictures go")
    parser.add_argument(
        "--notebook", action="append", choices=notebooks, help="only this one; may be repeated"
    )
    parser.add_argument("--theme", choices=list(THEMES), default="light")
    parser.add_argument("--run", action="store_true", help="run all cells first, so that the panels are live")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with running_lab() as lab:
        for name in options.notebook or notebooks:
            with lab.open(f"{name}.ipynb", options.theme) as page:
                if options.run:
                    run_all(page)
                path = options.folder / f"{name}-{options.theme}.png"
                capture(page, path)
                print(path, flush=True)


if __name__ == "__main__":
    main()
