"""Record the studies and XLA's releases into data/recorded, then execute the notebooks."""

import argparse
import base64
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image

from xlalab import explanation, paths, studies
from xlalab.measure.experiment import Experiment
from xlalab.measure.presets import PRESETS
from xlalab.measure.progress import REMINDER_ENDING
from xlalab.measure.run import Run
from xlalab.studies.releases import history_experiment, real_experiment
from xlalab.studies.study import Study
from xlalab.widgets.parts import SAVED_CLASS

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
PATIENCE = 40  # seconds that a recording may wait for a quiet core
KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


def record(study: Study, preset: str) -> None:
    """A recording is replaced only by a run in which nothing failed."""
    for part, options in [(None, {"preset": preset}), *study.recordings.items()]:
        experiment = study.experiment(options.get("grid"), options.get("variants"))
        _record(study, part, experiment, options.get("preset", "quick"))


def record_parts(study: Study) -> None:
    if study.parts:
        print(f"recording {study.parts_path.name}", flush=True)
        parts = explanation.parts_sweep(study, study.parts.grid, study.parts.variants)
        if parts.notes:
            sys.exit(f"a case failed, so {study.parts_path.name} is left as it was:\n{parts}")
        parts.save(study.parts_path)


def record_releases(study: Study, preset: str) -> None:
    if study.releases:
        _record(study, "real", real_experiment(study, print), preset)


def record_history(study: Study) -> None:
    if study.releases:
        _record(study, "history", history_experiment(study, print), "quick")


def _record(study: Study, part: str | None, experiment: Experiment, preset: str) -> None:
    name = study.recording_path(part).name
    patient = replace(PRESETS[preset], patience=PATIENCE / PRESETS[preset].processes)
    print(f"recording {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        results = Run(experiment, patient, out=Path(scratch) / "run.jsonl").execute()
    if results.failed:
        sys.exit(f"a case failed, so {name} is left as it was:\n{results.to_markdown()}")
    study.save_recording(results, part)


def execute(path: Path) -> NotebookNode:
    """The notebook with fresh outputs, as it ships. It runs in an empty folder."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        client = NotebookClient(
            notebook,
            timeout=600,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            resources={"metadata": {"path": scratch}},
        )
        client.execute()
        folders = (scratch, paths.home(), sys.prefix, paths.NOTEBOOKS.parent)
        return for_shipping(notebook, [str(folder) for folder in folders])


def for_shipping(notebook: NotebookNode, folders: list[str]) -> NotebookNode:
    """Without widgets, which would read "model not found", and without this machine's `folders`."""
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if not _is_passing(output)]
    for output in outputs(notebook):
        content = output.get("data", output)
        content.pop(WIDGET_VIEW, None)
        for kind, value in content.items():
            if kind == "image/png":
                content[kind] = _with_palette(value)
            elif kind.startswith("text"):
                for folder in sorted(folders, key=len, reverse=True):
                    content[kind] = content[kind].replace(folder + os.sep, "")
    return notebook


def _is_passing(output: NotebookNode) -> bool:
    """A panel's saved picture, a line of progress, or the empty place of one."""
    data, waiting = output.get("data", {}), output.get("text", "").endswith(REMINDER_ENDING)
    return waiting or SAVED_CLASS in data.get("text/html", "") or data == {"text/plain": ""}


def outputs(notebook: NotebookNode) -> Iterator[NotebookNode]:
    for cell in notebook.cells:
        yield from cell.get("outputs", [])


def _with_palette(encoded: str) -> str:
    """A chart has few colours, and a palette makes it about a third of the size."""
    picture, buffer = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"), io.BytesIO()
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        buffer, "png", optimize=True
    )
    return base64.b64encode(buffer.getvalue()).decode()


def main(argv: list[str] | None = None) -> None:
    notebooks = sorted(path.stem for path in paths.NOTEBOOKS.glob("*.ipynb"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="only these studies and notebooks; a study brings its notebook"
    )
    parser.add_argument(
        "--only", choices=("runs", "parts", "releases", "history", "notebooks"), help="only one of the steps"
    )
    parser.add_argument(
        "--preset", choices=("quick", "thorough"), default="thorough", help="for published cases"
    )
    options = parser.parse_args(argv)
    known = sorted({*studies.names(), *notebooks})
    for name in set(options.names) - set(known):
        parser.error(f"unknown study or notebook {name!r}; choose from {', '.join(known)}")
    chosen = options.names or known

    for name in filter(chosen.__contains__, studies.names()):
        if options.only in (None, "runs"):
            record(studies.find(name), options.preset)
        if options.only in (None, "parts"):
            record_parts(studies.find(name))
        if options.only in (None, "releases"):
            record_releases(studies.find(name), options.preset)
        if options.only in (None, "history"):
            record_history(studies.find(name))
    if options.only in (None, "notebooks"):
        # A home of their own keeps the notebooks' runs out of yours, and yours out of their outputs.
        with tempfile.TemporaryDirectory() as home:
            os.environ["XLALAB_HOME"] = home
            for name in filter(chosen.__contains__, notebooks):
                path = paths.NOTEBOOKS / f"{name}.ipynb"
                print(f"executing {path.name}", flush=True)
                nbformat.write(execute(path), path)


if __name__ == "__main__":
    main()
