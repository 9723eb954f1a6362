"""A study in the user's own file or notebook cell."""

import json
import os
import subprocess
import sys

import pytest

import xlalab
from tests.matrix import slow
from tests.measure.sweeps import BRIEF, NOT_SENT, codes, notebook
from tests.plots.legibility import words
from xlalab.errors import InputError
from xlalab.plots import study_figure
from xlalab.studies.scorecard import finding

IMPORTS = """
import numpy as np
from numba import njit
from xlalab.measure.experiment import Call, Case
from xlalab.studies.claim import Claim
from xlalab.studies.parameter import Choice, Size
from xlalab.studies.study import Study
"""
KERNELS = """
OFFSET = 0
slow = njit(lambda x: (x * 1.0).sum())
fast = njit(lambda x: x.sum() + OFFSET)
"""
FIELDS = {
    "name": '"sums"',
    "question": '"Does a copy cost anything?"',
    "parameters": '[Size("n", "Length", 8, 1, 4096, [8, 64])]',
    "published_cases": '[{"n": 8}, {"n": 64}]',
    "case": 'lambda n: Case(f"Sum/{n}", {"n": n}, elements=n)',
    "setup": "lambda n: np.ones(n)",
    "variants": '{"old": lambda x: Call(slow, (x,)), "new": lambda x: Call(fast, (x,))}',
}
CLAIM = 'Claim("No copy is faster.", claimed_ratios={"Sum/8": 0.5})'


def declaration(**fields):
    return f"STUDY = Study({', '.join(f'{name}={value}' for name, value in (FIELDS | fields).items())})\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(kernels=KERNELS, after="", file="my-study.py", **fields):
        (path := tmp_path / file).parent.mkdir(exist_ok=True)
        path.write_text(IMPORTS + kernels + declaration(**fields) + after)
        return path

    yield write
    sys.modules.pop("own_kernels", None)


def edit(path, before, after):
    """Keeps the file's size and time, which are all that Python's own cache looks at."""
    stat = path.stat()
    path.write_text(path.read_text().replace(before, after))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_a_study_with_no_claim_runs_in_the_worker_and_is_explained_and_drawn(write):
    study = xlalab.study(write(after='if __name__ == "__main__":\n    raise SystemExit\n'))
    results = study.run(preset=BRIEF)
    assert [(row.benchmark.name, row.ratio > 0) for row in results.comparisons] == [
        ("Sum/8", True),
        ("Sum/64", True),
    ]
    assert not NOT_SENT & codes(results)
    assert study_figure(study, results).axes
    counts = study.explain(n=64).work.counts
    assert (counts["old"]["allocations"], counts["new"]["allocations"]) == (1, 0)
    with pytest.raises(InputError, match="sums has no recording"):
        study_figure(study)
    with pytest.raises(InputError, match="sums claims no figures"):
        finding(study, results)


def test_a_claim_of_the_users_is_judged_with_no_word_of_xla(write):
    study = xlalab.study(write(claim=CLAIM))
    assert finding(study).model.answer == "not measured"
    results = study.run(preset=BRIEF)
    found = finding(study, results)
    assert [(score.published.ratio, score.measured.benchmark.name) for score in found.model.scores] == [
        (0.5, "Sum/8")
    ]
    assert "-50.0%" in found.to_markdown() and "XLA" not in found.to_markdown()
    drawn = words(study_figure(study, results))
    assert "Measured on" in drawn and "model" not in drawn and "XLA" not in drawn


@pytest.mark.parametrize(
    "fields", [{"claim": CLAIM}, {"variants": FIELDS["variants"].replace("old", "a").replace("new", "b")}]
)
@slow
def test_the_panel_measures_and_shows_any_claim(write, fields):
    panel = xlalab.study(write(**fields)).panel()
    assert [row.ratio for each in panel.runs.subject.overlays for row in each.rows] == [0.5] * (
        "claim" in fields
    )
    panel.run()
    assert [row.ratio > 0 for row in panel.wait().comparisons] == [True, True]
    assert bytes(panel.viewer.figure.image.value).startswith(b"\x89PNG")


STRUCT = """
import ctypes
from xlalab import native
class Cell(native.Struct):
    _fields_ = (("items", ctypes.c_int64 * 2), ("total", ctypes.c_int64))
slow = njit(lambda x: len(x) * 2**32)
@native.kernel
def fast(x):
    cell = native.stack(Cell, 1)
    cell.total = len(x) * 2**32
    return cell.total
"""


def test_a_struct_reaches_the_worker_and_an_edit_of_its_fields_counts(write, tmp_path):
    path, options = write(STRUCT), {"preset": BRIEF, "out": tmp_path / "run.jsonl", "resume": True}
    results = xlalab.study(path).run(**options)
    assert not results.failed and not NOT_SENT & codes(results)
    edit(path, '"total", ctypes.c_int64', '"total", ctypes.c_int32')
    with pytest.raises(InputError, match=r"cannot resume .* code"):
        xlalab.study(path).run(**options)
    assert xlalab.study(path).run(preset=BRIEF).failed  # The total no longer fits.


def test_a_variant_that_gives_no_call_is_told_so(write):
    study = xlalab.study(write(variants='{"old": lambda x: Call(np.sum, (x,)), "new": np.sum}'))
    assert "must return a Call, not a float64" in study.run(preset=BRIEF).table().note[0]


def test_a_shipped_studys_name_brings_nothing_of_that_study(write):
    study = xlalab.study(write(name='"memory"'))
    assert not (study.claim.has_figures or study.releases or study.has_recording())
    assert study.experiment().identity != xlalab.study("memory").experiment().identity


def test_an_edit_is_timed_by_the_next_load_and_never_resumed(write, tmp_path):
    path, options = write(), {"preset": BRIEF, "out": tmp_path / "run.jsonl", "resume": True}
    study = xlalab.study(path)
    first = study.run(**options)
    assert not first.failed
    assert xlalab.study(path).run(**options).records[:-1] == first.records[:-1]
    edit(path, "OFFSET = 0", "OFFSET = 1")
    with pytest.raises(InputError, match=r"my-study\.py has changed since it was loaded"):
        study.run(**options)
    with pytest.raises(InputError, match=r"cannot resume .* code"):
        xlalab.study(path).run(**options)
    assert xlalab.study(path).run(preset=BRIEF).failed  # The answers now differ.


def test_a_file_beside_it_is_imported_and_never_stale_or_mistaken(write, tmp_path):
    paths = [write("from own_kernels import fast, slow\n", file=f"{folder}/study.py") for folder in "ab"]
    for path in paths:
        path.with_name("own_kernels.py").write_text(IMPORTS + KERNELS)
    results = xlalab.study(paths[0]).run(preset=BRIEF)
    assert not results.failed and not NOT_SENT & codes(results)
    with pytest.raises(InputError, match="own_kernels, which was already imported from"):
        xlalab.study(paths[1])
    edit(paths[0].with_name("own_kernels.py"), "OFFSET = 0", "OFFSET = 1")
    with pytest.raises(InputError, match=r"own_kernels\.py has changed"):
        xlalab.study(paths[0]).run(preset=BRIEF)


def test_a_study_in_a_cell_never_times_an_earlier_version():
    with notebook() as run:
        run(IMPORTS + KERNELS + "def make(n): return np.ones(n)\n" + declaration(setup="make"))
        assert not run("STUDY.run(preset=BRIEF)").failed
        run("fast = njit(lambda x: x.sum() + 1)")
        assert run("STUDY.run(preset=BRIEF)").failed
        run("def make(n): return np.zeros(n)")
        with pytest.raises(InputError, match="make has been edited"):
            run("STUDY.run(preset=BRIEF)")


@slow
def test_the_command_runs_a_file_and_keeps_its_prints_out_of_the_table(write):
    command = [sys.executable, "-m", "xlalab", "run", write(after="print('loaded')\n"), "--format", "json"]
    done = subprocess.run([*command, "--set", "n=3"], capture_output=True, text=True, check=True)
    assert [row["benchmark"] for row in json.loads(done.stdout)] == ["Sum/3"]
    for flags, said in (["--against", "main"], "is not a folder"), (["--real"], "no pair of releases"):
        done = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
        assert done.returncode == 2 and said in done.stderr


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"after": "def broken(:\n"}, r"my-study\.py, line 13: not valid Python"),
        ({"after": "\0"}, "not valid Python"),
        ({"after": "import no_such_module\n"}, "line 13: ModuleNotFoundError"),
        ({"after": "raise SystemExit(0)\n"}, "line 13: SystemExit"),
        ({"after": "STUDY.run()\n"}, "line 13: the file starts a run when it is loaded"),
        ({"after": "del STUDY\n"}, "defines no study"),
        ({"after": "STUDY = {}\n"}, "is a dict, not a Study"),
        ({"name": "None"}, "line 12: a study's name is some text"),
        ({"parameters": '{"n": [8]}'}, "a list of Size and Choice"),
        ({"parameters": '[Size("n", "", 0, 1, 9, [2])]'}, "from 1 to 9, not 0"),
        ({"parameters": '[Choice("n", "", "a", ["b"])]'}, "unknown n 'a'"),
        ({"published_cases": "[]"}, "published_cases lists"),
        ({"published_cases": '[{"m": 8}]'}, "case function fails on .* 'm'"),
        ({"case": "lambda n: n"}, "must return a Case"),
        ({"setup": "np.ones(8)"}, "the set-up must be a function"),
        ({"variants": "[slow, fast]"}, "variants are functions by name"),
        ({"variants": '{"old": print}'}, "two variants"),
        ({"variants": '{"old": slow, "new": fast}'}, r"old is a kernel.*Call\(kernel"),
        ({"ablations": '{"new": print}'}, "new is the name of a variant and of an ablation"),
        ({"sources": '{"old": slow}'}, "sources are lists of functions"),
        ({"parameters": '[Size("n", "", 2, 1, 9, [2])] * 2'}, "two parameters have the same name"),
        ({"claim": 'Claim("", claimed_ratios=0.5)'}, "by the name of a case"),
        ({"metrics": '"time"'}, "metrics is a list"),
        ({"claim": '"faster"'}, "must be a Claim"),
        ({"claim": 'Claim("", claimed_ratios={"Sum/8": -20})'}, "new over old"),
        ({"claim": CLAIM, "variants": '{"a": print, "b": print}'}, "called old and new"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(write, given, said):
    with pytest.raises(InputError, match=said):
        xlalab.study(write(**given)).experiment()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*gone\.py: No such file"):
        xlalab.study(str(tmp_path / "gone.py"))
