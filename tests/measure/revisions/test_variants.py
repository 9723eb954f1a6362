import importlib
import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import xlalab
from tests.matrix import slow
from tests.measure.revisions.projects import BACKEND, Repository, pyproject, release
from tests.measure.sweeps import BRIEF, codes, notebook, sweep
from xlalab import paths
from xlalab.errors import XlalabError
from xlalab.measure.seeding import new_generator, seeded
from xlalab.results.records import Batch, Probe

SLOW = "def f(x):\n    return [sum(x) for _ in range(8)][0]\n"
FAST = "def f(x):\n    return sum(x)\n"


def numbers(n):
    return (list(range(n)),)


def compared(target="pkg:f", setup=numbers, **options):
    table, results = sweep(xlalab.revisions(target, "main", "."), setup, {"n": [300]}, **options)
    return table.iloc[0], results


def kept():
    return set((paths.cache() / "revisions").glob("*"))


def test_the_working_tree_is_timed_against_a_commit_and_nothing_of_the_users_is_touched(
    repository, monkeypatch
):
    commit = repository.commit({"pkg/__init__.py": SLOW})
    repository.write({"pkg/__init__.py": "from pkg.untracked import f", "pkg/untracked.py": FAST})
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository.root / ".git/index"))  # as in a hook
    before = repository.state()
    row, results = compared(setup=lambda n: (list(range(n)),))
    assert repository.state() == before
    assert (row.base, row.name[1], row.status, row.ratio < 0.4) == ("main", "working tree", "ok", True)
    assert (results.header.design, results.header.variants) == ("guests", ("main", "working tree"))
    assert {batch.process for batch in results.of_kind(Batch)} == {0, 1}
    text = xlalab.read(results.path).to_markdown()
    assert f"- main: commit {commit[:10]}\n- working tree: commit {commit[:10]} with 2 changed files" in text
    call = f"xlalab.revisions('pkg:f', '{commit[:10]}', '.'), "
    call += "setup=lambda n: (list(range(n)),), grid={'n': [300]}"
    assert f"```text\nxlalab.sweep({call})\n```" in text
    commands = [child.as_dict(["cmdline"], ad_value=[]) for child in psutil.Process().children(True)]
    assert "XLALAB_PADDING" not in str(commands)  # which only a guest has


@slow
def test_an_edit_after_the_variants_were_made_is_what_is_timed(repository):
    repository.commit({"pkg.py": SLOW})
    variants = xlalab.revisions("pkg:f", "main", ".")
    repository.write({"pkg.py": "def f(x):\n    return -1\n"})
    _, results = sweep(variants, numbers)
    assert "main and working tree give different answers in n=50: 1225 against -1" in results.table().note[0]


@slow
def test_revisions_are_compared_on_the_inputs_that_the_passes_draw(repository):
    repository.commit({"pkg.py": "def f(x):\n    return x\n"})
    with seeded(0):
        first = new_generator().random()
    repository.write({"pkg.py": f"def f(x):\n    return {first!r}\n"})
    row, _ = compared(setup=lambda n, rng: rng.random())
    assert (row.status, row.ratio > 0) == ("failed", True)
    assert f"against {first!r}" in row.note


@slow
def test_a_saved_notebook_or_run_is_no_edit_and_an_edit_stops_a_resume(repository):
    repository.commit({"pkg.py": FAST})
    compared(out="run.jsonl")
    repository.write({"work.ipynb": "{}", "report.md": ""})
    assert compared(out="run.jsonl", resume=True)[1].finished
    repository.write({"pkg.py": SLOW})
    with pytest.raises(XlalabError, match="the measured code"):
        compared(out="run.jsonl", resume=True)


def test_a_package_is_built_once_and_gets_the_requirements_that_the_user_lacks(repository, index):
    release(index, "extra", "1.0", "SHIFT = 1")
    release(index, "extra", "2.0", "SHIFT = 2")
    code = "import extra, numpy, pkg.generated\nf = lambda: (extra.SHIFT, numpy.__file__)"
    needs = pyproject("1.0", ["extra<2", "numpy"])
    repository.commit({"pyproject.toml": needs, "backend.py": BACKEND, "src/pkg/__init__.py": code})
    repository.write({"pyproject.toml": pyproject("1.1", ["extra", "numpy", "absent; python_version < '3'"])})
    before = repository.state()
    old, new = xlalab.revisions("pkg:f", "main", ".").values()
    assert (old(), new()) == ((1, np.__file__), (2, np.__file__))
    assert old.origin.endswith(", pkg 1.0, with extra 1.0") and new.origin.endswith(
        ", pkg 1.1, with extra 2.0"
    )
    assert repository.state() == before and importlib.util.find_spec("extra") is None
    folders = kept()
    for wheel in index.iterdir():
        wheel.unlink()
    assert xlalab.revisions("pkg:f", "main")["main"]()[0] == 1 and kept() == folders


@slow
def test_releases_need_no_repository(tmp_path, index, monkeypatch):
    monkeypatch.chdir(tmp_path)
    release(index, "pkg", "0.1", SLOW)
    release(index, "pkg", "0.2", FAST)
    table, results = sweep(xlalab.revisions("pkg:f", "==0.1", "==0.2"), numbers, {"n": [300]})
    assert table.ratio["n=300", "0.2"] < 0.4
    assert results.header.origins == {"0.1": "release pkg 0.1", "0.2": "release pkg 0.2"}
    with pytest.raises(XlalabError, match="is in no git repository"):
        xlalab.revisions("pkg:f", "main")


@pytest.mark.parametrize(
    ("target", "revision", "message"),
    [
        ("pkg:f", "nope", "has no revision 'nope'"),
        ("pkg:f", "--all", "has no revision '--all'"),
        ("pkg:g", "main", "cannot load pkg:g at main: AttributeError: module 'pkg' has no attribute 'g'"),
        ("pkg.gone:f", "main", "cannot load pkg.gone:f at main: .*No module named 'pkg.gone'"),
        ("numpy:sum", "main", "numpy is not part of that revision"),
        ("pkg.f", "main", "package.module:function"),
        ("pkg:f", ".", "(?s)cannot build the working tree:.*the flux capacitor is missing"),
        ("pkg:f", "==9.9", "(?s)cannot install pkg 9.9:.*not found"),
    ],
)
def test_what_cannot_be_had_gets_one_message_and_leaves_nothing_half_made(
    repository, target, revision, message
):
    repository.commit({"pyproject.toml": pyproject(), "backend.py": BACKEND, "src/pkg/__init__.py": FAST})
    xlalab.revisions("pkg:f", "main")
    repository.write({"broken": ""})
    folders = kept()
    with pytest.raises(XlalabError, match=message):
        xlalab.revisions(target, revision)
    assert kept() == folders


def test_the_users_own_copy_never_stands_in_for_a_revision(repository, monkeypatch):
    repository.commit({"other.py": ""})
    repository.write({"pkg.py": FAST})
    monkeypatch.syspath_prepend(repository.root)
    with pytest.raises(XlalabError, match=r"at main: .*No module named 'pkg'"):
        xlalab.revisions("pkg:f", "main", ".")


def test_a_submodule_and_a_shallow_clone_are_checked_out(repository, tmp_path, monkeypatch):
    inner = Repository(tmp_path / "inner")
    inner.commit({"__init__.py": "VALUE = 1"})
    repository.git("submodule", "add", inner.root, "vendored")
    repository.commit({"pkg.py": "import vendored\nf = lambda: vendored.VALUE"})
    repository.write({"vendored/__init__.py": "VALUE = 2"})
    assert [f() for f in xlalab.revisions("pkg:f", "main", ".").values()] == [1, 2]
    repository.commit({"pkg.py": "f = lambda: 3"})
    repository.git("clone", "--depth=1", repository.root.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert xlalab.revisions("pkg:f", "origin/main")["origin/main"]() == 3


@slow
def test_a_kernel_is_timed_in_compiled_code_only_if_every_revision_has_one(repository):
    plain = "def f(x):\n    return x[0] + x[1]\n"
    repository.commit({"pkg.py": plain})
    repository.write({"pkg.py": f"import numba\n@numba.njit\n{plain}"})
    results = compared(setup=lambda n: (np.ones(n),))[1]
    assert {batch.placement for batch in results.of_kind(Batch)} == {None}
    assert [note.variant for note in results.notes if note.code == "compiled_time"] == ["working tree"]
    assert "python" not in {probe.kind for probe in results.of_kind(Probe)}
    repository.commit({"pkg.py": f"import numba\n@numba.njit(fastmath=True)\n{plain}"})
    results = compared(setup=lambda n: (np.ones(n),))[1]
    assert [batch.placement for batch in results.of_kind(Batch)] == [
        b.process for b in results.of_kind(Batch)
    ]


@pytest.mark.parametrize(
    "setup",
    [
        lambda n: (np.random.rand(n),),
        lambda n, rng: (rng.random(n),),
        lambda n: (np.random.default_rng().random(n),),
    ],
    ids=["global", "rng", "unseeded"],
)
@slow
def test_every_side_gets_the_same_random_input(repository, setup):
    repository.commit({"pkg.py": FAST})
    repository.write({"pkg.py": SLOW})
    row, results = compared(setup=setup)
    assert row.status == "ok" and "other_inputs" not in codes(results)


def test_a_set_up_makes_each_revisions_own_objects(repository, monkeypatch):
    box = "class Box:\n    def __init__(self, n):\n        self.{0} = n\nLIMIT = {1}\nf = lambda box: box.{0}"
    repository.commit({"pkg.py": box.format("size", 1)})
    helper = "import pkg\ndef setup(n):\n    return (pkg.Box(n),)"
    repository.write({"pkg.py": box.format("count", 2), "new_helper.py": helper})
    monkeypatch.syspath_prepend(repository.root)
    try:
        row, _ = compared(setup=importlib.import_module("new_helper").setup)
    finally:
        del sys.modules["pkg"], sys.modules["new_helper"]
    assert (row.status, row.ratio > 0) == ("ok", True)


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        ("import os\nf = lambda x: os.abort()", "failed", "working tree crashed in n=300: aborted"),
        ("f = lambda x: 1 / 0", "failed", "working tree failed in n=300: ZeroDivisionError"),
        ("def f(x):\n    while True: pass", "failed", "working tree failed in n=300: no answer within 1 s"),
        ("def f(x):\n    x.reverse()\n    return sum(x)", "ok", "working tree changes its input"),
        ("def f(x):\n    print('noise')\n    return sum(x)", "ok", ""),
    ],
    ids=["crash", "error", "endless", "changes input", "prints"],
)
@slow
def test_a_revision_gets_the_usual_checks(repository, code, status, said):
    repository.commit({"pkg.py": FAST})
    repository.write({"pkg.py": code})
    row, _ = compared(timeout=1)
    assert (row.status, said in row.note, row.base_value > 0) == (status, True, True)


def test_both_sides_run_on_one_cpu_with_one_hash_seed_and_neither_is_confined(repository, tmp_path):
    code = f"""
        import ctypes, os
        cpu, log = ctypes.CDLL(None).sched_getcpu, open({str(tmp_path / "log")!r}, "a", buffering=1)
        def f(x):
            print(os.getpid(), hash("a"), len(os.sched_getaffinity(0)), file=log)
    """
    repository.commit({"pkg.py": code})
    compared()
    seen = {tuple(line.split()) for line in (tmp_path / "log").read_text().splitlines()}
    assert [len({each[column] for each in seen}) for column in (0, 1)] == [4, 2]
    assert {each[2] for each in seen} == {str(len(os.sched_getaffinity(0)))}


@slow
def test_a_local_function_and_other_metrics_stand_beside_revisions(repository):
    repository.commit({"pkg.py": "f = lambda x: sum(x * 50) // 50"})
    variants = xlalab.revisions("pkg:f", "main") | {"mine": sum}
    table, _ = sweep(variants, numbers, {"n": [300]}, metrics=["time", "memory"], inputs=2)
    assert list(table.metric) == ["time", "memory"] and table.ratio.iloc[0] < 0.2
    assert table.base_value.iloc[1] == pytest.approx(8 * 300 * 50, rel=0.05)
    with pytest.raises(XlalabError, match="compile time is not measured"):
        sweep(variants, numbers, metrics=["compile"])


def test_a_revision_inside_another_function_is_refused(repository):
    repository.commit({"pkg.py": FAST})
    main = xlalab.revisions("pkg:f", "main")["main"]
    table, _ = sweep({"sum": sum, "wrapped": lambda x: main(x)}, numbers)
    assert "pass it as a variant" in table.note.iloc[0]


@slow
def test_a_panel_runs_revisions_and_shows_their_source(repository):
    repository.commit({"pkg.py": SLOW})
    with notebook() as cell:
        cell("variants = xlalab.revisions('pkg:f', 'main', '.')")
        panel = cell("xlalab.panel(variants, lambda n: (list(range(n)),), {'n': [300]}, preset=BRIEF)")
        repository.write({"pkg.py": FAST})
        runs = panel.runs
        results = runs.new_run(
            runs.experiment({"n": [300]}, ["main", "working tree"]), BRIEF.name, 2
        ).execute()
        assert results.comparisons[0].ratio < 0.4
        source = cell("xlalab.explain(variants, [1]).source.to_markdown()")
    assert "-     return [sum(x) for _ in range(8)][0]\n+     return sum(x)" in source


def test_a_sibling_package_and_a_new_data_file_come_from_the_revision(repository, monkeypatch):
    repository.commit({"app/app.py": "from core import f", "core/core.py": "f = lambda: 'old'"})
    reading = "import pathlib\nf = lambda: (pathlib.Path(__file__).parents[1] / 'data.txt').read_text()"
    repository.write({"core/core.py": reading, "data.txt": "new"})
    for folder in ("app", "core"):
        monkeypatch.syspath_prepend(repository.root / folder)
    assert [f() for f in xlalab.revisions("app:f", "main", ".").values()] == ["old", "new"]


@slow
def test_a_kernel_that_numba_caches_is_timed(repository):
    repository.commit({"pkg.py": "import numba\n@numba.njit(cache=True)\ndef f(x):\n    return x[0]\n"})
    assert compared(setup=lambda n: (np.ones(n),))[0].status == "ok"


@pytest.mark.parametrize("killed", [False, True])
@slow
def test_guests_leave_no_temporary_files(repository, tmp_path, killed):
    repository.commit({"pkg/__init__.py": FAST})
    (temporary := tmp_path / "temporary").mkdir()
    script = f"""
import os, xlalab
from xlalab.measure.own import own_experiment
from xlalab.measure.presets import Preset
from xlalab.measure.run import Run

def watch(progress):
    if {killed} and progress.done:
        os.kill(os.getpid(), 9)

experiment = own_experiment(xlalab.revisions("pkg:f", "main", "."), lambda: ([1],))
run = Run(experiment, Preset("quick", seconds=0.02))
assert not run.execute(watch).failed
print(len(os.listdir(os.environ["TMPDIR"])))
"""
    environment = os.environ | {"TMPDIR": str(temporary)}
    ended = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    # After a whole run, the one folder is the warm worker's.
    assert (ended.returncode, ended.stdout) == ((-9, "") if killed else (0, "1\n")), ended.stderr
    deadline = time.monotonic() + 20
    while any(temporary.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not list(temporary.iterdir())
