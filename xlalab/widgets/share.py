"""The tab that hands results on: a saved run, downloads, and Markdown for a pull request."""

import base64
from collections.abc import Callable, Iterator
from pathlib import Path

import ipywidgets as w

from xlalab.errors import InputError
from xlalab.formats.writers.benchstat_text import to_benchstat
from xlalab.formats.writers.csv_table import to_csv
from xlalab.formats.writers.json_table import to_json
from xlalab.plots.report import to_report
from xlalab.results import Results, runfile
from xlalab.widgets import parts
from xlalab.widgets.notebook import notebook_folder
from xlalab.widgets.pages import Page

_DOWNLOADS: dict[str, tuple[str, Callable[[Results], str]]] = {
    "Markdown": ("results.md", Results.to_markdown),
    "CSV": ("results.csv", to_csv),
    "JSON": ("results.json", to_json),
    "benchstat": ("results.txt", to_benchstat),
    "HTML report": ("report.html", to_report),
    "the run": ("run.jsonl", lambda results: runfile.as_text(results.header, results.records)),
}


class SharePage(Page):
    def __init__(self, results: Callable[[], Results]) -> None:
        self._results = results
        self.path = w.Text("run.jsonl", layout={"width": "320px"})
        self.save_button = parts.button("Save", self._save, "Never replaces a file", icon="save")
        self.message = parts.Message()
        self.markdown = w.Textarea(rows=12, placeholder="Markdown for a pull request")
        super().__init__(self._links, parts.row(self.path, self.save_button, self.message))
        self.children += (self.markdown,)

    def _links(self) -> Iterator[str]:
        self.markdown.value = ""
        results = self._results()
        self.markdown.value = results.to_markdown()
        yield "Download: "
        for label, (name, write) in _DOWNLOADS.items():
            content = base64.b64encode(write(results).encode()).decode()
            target = f"data:application/octet-stream;base64,{content}"
            yield f'<a class="xlalab-download" download="{name}" href="{target}">{label}</a>'

    def _save(self) -> None:
        with self.message.catching():
            if not self.path.value.strip():
                raise InputError("give the file a name")
            path = notebook_folder() / Path(self.path.value.strip()).expanduser()
            if path.exists():
                raise InputError(f"{path} exists; choose another name")
            self._results().save(path)
            self.message.say(f"Saved as {path}; xlalab.read opens it.")
