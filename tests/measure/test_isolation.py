"""The user's objects are never changed, wherever their code has to run and whatever it does."""

import copy
import ctypes
import gc
import mmap
import random
import sqlite3
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xlalab
from tests.matrix import WHOLE, slow
from tests.measure.sweeps import BRIEF, codes, notebook, sweep
from xlalab.errors import InputError
from xlalab.measure.child import forks

NOTEBOOK = """
import ctypes, os, pandas as pd, threading
class Box:
    def __init__(self): self.rows = [3, 1, 2]
    def spoil(self): self.rows.sort()
xs, table, x, box, count = [3, 1, 2], {"a": [1]}, np.array([3.0, 1, 2]), Box(), 0
frame = pd.DataFrame({"v": [1.0, 2], "w": [3, 4]})
local, machine_code = threading.local(), ctypes.CDLL(None).abs
def bump():
    global count
    count += 1
def spin():
    while True: pass
"""
CHANGES = [
    *("xs.clear()", "xs.append(0)", "table['a'].append(2)", "table.pop('a', 0)", "x.sort()", "x.fill(0)"),
    *("box.spoil()", "setattr(Box, 'mark', 1)", "bump()", "frame.pop('w')", "os.environ.update(SPOILT='1')"),
]
RAISING, CRASHING, LOOPING = "x.frist", "ctypes.string_at(1)", "spin()"
STATE = "xs, table, x.tolist(), box.rows, count, frame.to_dict(), hasattr(Box, 'mark'), dict(os.environ)"


def leaves_the_notebook_alone(endings, held, examples):
    """`held` is part of every variant, and decides where they can run."""
    lines = st.builds(
        lambda changes, end: f"({', '.join([held, *changes, end])})[-1]",
        st.lists(st.sampled_from(CHANGES), min_size=1, max_size=3),
        st.sampled_from(["0", "0", *endings]),
    )
    ways = {
        "sweep": "xlalab.sweep({{'a': lambda: {1}, 'b': lambda: {2}}}, lambda: ({0}, ())[1], {3})",
        "panel": "p = xlalab.panel({{'a': lambda: {1}, 'b': lambda: {2}}}, lambda: ({0}, ())[1], {3})\n"
        "p.run(); p.wait()",
        "cell": "%%compare {3}\nunused = {0}\n{1}\n{2}",
        "explain": "xlalab.explain({{'a': lambda _: {1}}}, 0).work",
    }
    seen = set()
    with notebook() as cell:
        cell(NOTEBOOK)
        cell("%load_ext xlalab")
        before = copy.deepcopy(cell(STATE))

        @settings(max_examples=examples)
        @given(st.sampled_from([*ways]), st.sampled_from(["0", *CHANGES]), lines, lines)
        def holds(way, setup, a, b):
            if way != "explain" or LOOPING not in a:
                results = cell(ways[way].format(setup, a, b, "preset=BRIEF, timeout=0.3"))
                seen.update(codes(results) if way != "explain" else ())
            assert cell(STATE) == before

        holds()
    return seen


def test_code_that_is_sent_leaves_the_notebook_alone():
    seen = leaves_the_notebook_alone([RAISING, CRASHING, LOOPING], "0", 16 if WHOLE else 8)
    assert "raised" in seen
    assert not seen & {"in_fork", "on_copies"}


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")
def test_code_that_runs_in_a_fork_leaves_the_notebook_alone():
    """In a new process, since other tests leave threads in this one."""
    script = f"""
        from tests import conftest
        from tests.measure.test_isolation import leaves_the_notebook_alone
        assert "in_fork" in leaves_the_notebook_alone({[RAISING, CRASHING, LOOPING]}, "local", 10)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@slow
def test_code_that_runs_on_copies_leaves_the_notebook_alone(monkeypatch):
    monkeypatch.setattr(forks, "is_safe", lambda: False)
    seen = leaves_the_notebook_alone([RAISING, LOOPING], "machine_code", 16)
    assert {"on_copies", "raised"} <= seen


def test_what_can_be_neither_forked_nor_copied_is_refused_unless_the_user_allows_it(monkeypatch):
    monkeypatch.setattr(forks, "is_safe", lambda: False)
    database, calls = sqlite3.connect(":memory:"), []
    variants = {"only": lambda x: calls.append(database.execute("select 1").fetchone())}
    with pytest.raises(InputError, match="isolate=False"):
        sweep(variants)
    assert not calls
    assert "not_isolated" in codes(sweep(variants, isolate=False)[1])
    assert calls


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory map")
def test_a_copy_is_not_trusted_with_an_address(monkeypatch):
    monkeypatch.setattr(forks, "is_safe", lambda: False)
    array, memset = np.ones(2**20), ctypes.CDLL(None).memset
    address = array.ctypes.data
    with pytest.raises(InputError, match="address"):
        sweep({"only": lambda x: memset(ctypes.c_void_p(address), 0, 8)})
    assert array[0] == 1


def test_a_fork_is_not_trusted_with_shared_memory_or_an_open_file(tmp_path, monkeypatch):
    monkeypatch.setattr(forks, "is_safe", lambda: True)
    with (tmp_path / "log").open("w") as log, pytest.raises(InputError, match="open for writing"):
        sweep({"only": lambda x: log.write("spoilt")})
    assert (tmp_path / "log").read_text() == ""
    with mmap.mmap(-1, 1) as shared, pytest.raises(InputError, match="shared memory"):
        sweep({"only": lambda x: shared.write_byte(1)})


@pytest.mark.parametrize("isolated_by", ["0", "machine_code"])
def test_a_copy_never_removes_the_file_that_its_original_owns(tmp_path, monkeypatch, isolated_by):
    monkeypatch.setattr(forks, "is_safe", lambda: False)
    (file := tmp_path / "data").touch()
    with notebook() as cell:
        cell("%load_ext xlalab")
        cell(f"""
            import ctypes, os
            class Owner:
                def __del__(self): os.remove({str(file)!r})
            owners, machine_code = [Owner()], ctypes.CDLL(None).abs
        """)
        cell(f"%%compare preset=BRIEF, fresh_input=True, check=False\nowners.clear()\n{isolated_by}")
        gc.collect()
        assert file.exists()
        cell("owners.clear()")
    assert not file.exists()


def test_a_lock_goes_to_the_worker_with_a_copy_of_what_it_guards():
    lock, calls = threading.Lock(), []

    def guarded(x):
        with lock:
            calls.append(1)

    assert not sweep({"only": guarded})[1].failed
    assert not calls


class Rows:
    def __init__(self):
        self.rows = random.Random(0).sample(range(50), 50)

    def top(self, x):
        self.rows.sort()
        return self.rows[-1]


def sorts_a_closure():
    array = np.arange(50)[::-1].copy()
    return lambda x: array.sort() or array[-1]


def rebinds_a_closure():
    rows = Rows().rows

    def top(x):
        nonlocal rows
        rows = sorted(rows)
        return rows[-1]

    return top


def remembers():
    answer = None

    def top(x):
        nonlocal answer
        answer = answer or max(range(50))
        return answer

    return top


def remembers_by_name():
    known = {}
    return lambda x: known.get("top") or known.setdefault("top", max(range(50)))


def sorts_under_a_librarys_wrapper():
    top = np.vectorize(Rows().top)
    return lambda x: int(top(0))


def sorts_an_attribute_of_a_dictionary():
    table = type("Table", (dict,), {})()
    table.rows = Rows().rows
    return lambda x: Rows.top(table, x)


@pytest.mark.parametrize(
    "make",
    [
        *(lambda: Rows().top, sorts_a_closure, rebinds_a_closure, remembers, remembers_by_name),
        *(sorts_under_a_librarys_wrapper, sorts_an_attribute_of_a_dictionary),
    ],
)
def test_changing_its_own_data_counts_as_changing_its_input(make):
    variants = {"old": lambda x: 49, "new": make()}
    table, results = sweep(variants)
    assert "changes_state" in codes(results)
    assert table.verdict.iloc[0] == "inconclusive"
    assert "changes_state" not in codes(sweep(variants, fresh_input=True)[1])


def test_with_fresh_input_every_call_finds_its_own_data_as_it_was():
    queue = [2]
    results = sweep({"old": lambda x: 2, "new": lambda x: queue.pop()}, fresh_input=True)[1]
    assert not results.failed
    assert results.comparisons[0].ratio > 0


def test_counters_logs_and_result_buffers_are_no_input():
    count, log, out, kept = [0], [], np.zeros(50), {"last": None}

    def new(x):
        count[0] += 1
        log.append(count[0])
        kept["last"] = x.sum()
        return np.multiply(x, 2, out=out)

    results = sweep({"old": lambda x: x * 2, "new": new})[1]
    assert not results.failed
    assert "changes_state" not in codes(results)


@pytest.mark.parametrize("isolated_by", ["0", "machine_code"])
def test_each_set_up_starts_from_the_notebooks_state(monkeypatch, isolated_by):
    monkeypatch.setattr(forks, "is_safe", lambda: False)
    with notebook() as cell:
        cell("%load_ext xlalab")
        cell("import ctypes\ndata, machine_code = [0], ctypes.CDLL(None).abs")
        setup = f"data.extend(range(n))\nassert len(data) == n + 1, {isolated_by}"
        assert not cell(f"%%compare n=[10, 1000], preset=BRIEF\n{setup}\nsum(data)").failed
        assert cell("data") == [0]


@pytest.mark.parametrize(
    "query", ['df.query("v > @thr")', "df.query(text)", "df.pipe(lambda d: d.query(text))"]
)
@pytest.mark.parametrize("head", ["preset=BRIEF\nthr = 2", "thr=[2], preset=BRIEF"])
def test_text_that_is_evaluated_reads_the_cells_names(head, query):
    with notebook() as cell:
        cell("%load_ext xlalab")
        cell("import pandas as pd\ndf, thr, text = pd.DataFrame({'v': [1, 2, 3]}), 0, 'v > @thr'")
        assert not cell(f"%%compare {head}\n1\nlen({query})").failed


def test_a_definition_in_a_cell_registers_nothing_in_the_notebook():
    with notebook() as cell:
        cell("%load_ext xlalab")
        cell("known = []\ndef register(f):\n    known.append(f)\n    return f")
        assert not cell("%%compare preset=BRIEF\n@register\ndef f(): return 1\nf()").failed
        cell("class Base:\n    def __init_subclass__(cls): known.append(cls)")
        assert not cell("%%compare preset=BRIEF\nclass Own(Base): pass\nOwn() and 1").failed
        assert cell("len(known)") == 0


def test_a_run_is_not_resumed_after_the_set_ups_data_has_changed(tmp_path):
    data, out = tmp_path / "data.csv", tmp_path / "run.jsonl"
    data.write_text("v\n1\n")

    def run():
        return xlalab.sweep({"only": len}, lambda: pd.read_csv(data), preset=BRIEF, out=out, resume=True)

    assert run().finished
    assert run().finished
    saved = out.read_bytes()
    data.write_text("v\n1\n2\n")
    with pytest.raises(InputError, match="no longer gives the input"):
        run()
    assert out.read_bytes() == saved


def test_an_unseeded_set_up_can_be_resumed(tmp_path):
    for _ in range(2):
        options = {"out": tmp_path / "run.jsonl", "resume": True}
        assert sweep({"only": np.sum}, lambda n: np.random.default_rng().random(n), **options)[1].finished


def test_no_variant_is_blamed_for_our_own_copy():
    class Vast:
        def __deepcopy__(self, memo):
            raise MemoryError

    results = sweep({"old": id, "new": id}, lambda n: Vast(), check=False)[1]
    assert codes(results) == {"no_room_for_copy"}
