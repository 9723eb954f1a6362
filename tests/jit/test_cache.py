import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from numba import njit

import xlalab
from xlalab import native
from xlalab.jit.cache import keys
from xlalab.xla import shapes
from xlalab.xla.broadcast import visiting
from xlalab.xla.core.element_types import ELEMENT_TYPES
from xlalab.xla.evaluator import layers
from xlalab.xla.evaluator.operations import Operation
from xlalab.xla.shapes import kernels as walks
from xlalab.xla.shapes import visitors

KERNELS = """
from xlalab import native
from xlalab.callee import step

def scaled(factor):
    @native.kernel
    def scale(x):
        return step(x) * factor
    return scale
"""
CALLEE = "from xlalab import native\nstep = native.inline(lambda x: x + {})"
SCRIPT = """
import sys
from xlalab import paths
from xlalab.jit.cache import kernels
kernels.keep_in(paths.compiled_folder())
from xlalab.sample import scaled
made = [scaled(int(factor)) for factor in sys.argv[1:]]
print([(kernel(10), sum(kernel.stats.cache_hits.values())) for kernel in made])
"""


def test_a_new_process_loads_a_kernel_until_its_callee_or_its_settings_change(tmp_path):
    package = shutil.copytree(Path(xlalab.__file__).parent, tmp_path / "xlalab")
    (package / "sample.py").write_text(KERNELS)
    (package / "callee.py").write_text(CALLEE.format(1))

    def results_and_hits(*factors, **variables):
        environment = os.environ | {"XLALAB_HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-P", "-B", "-c", SCRIPT, *map(str, factors)]
        return subprocess.check_output(command, env=environment | variables, text=True).strip()

    assert results_and_hits(2) == "[(22, 0)]"
    # Each was the first of its process, so their names would be the same if they were numbered from 1.
    assert results_and_hits(3) == "[(33, 0)]"
    assert results_and_hits(5, 2, 3) == "[(55, 0), (22, 1), (33, 1)]"
    assert results_and_hits(2, NUMBA_CPU_NAME="generic") == "[(22, 0)]"
    (package / "callee.py").write_text(CALLEE.format(7))
    assert results_and_hits(2) == "[(34, 0)]"


@pytest.fixture
def key_of(monkeypatch):
    monkeypatch.setattr(keys, "_IMPORTED", float("inf"))
    return keys.key_of


def test_kernels_from_one_factory_have_keys_of_their_own(key_of):
    operations = [
        Operation(op, (ELEMENT_TYPES[t],) * 2) for op in ("add", "multiply") for t in ("f32", "s32")
    ]
    made = [
        *(layers.handler(operation, design) for operation in operations for design in layers.DESIGNS),
        *(
            walks.total(v, visit)
            for v in ("old", "new", *walks.ABLATIONS)
            for visit in (walks.count, walks.checksum)
        ),
        *(visiting.filler(variant, size) for variant in visiting.DESIGNS for size in (4, 8)),
    ]
    assert len(set(map(key_of, made))) == len(set(made))


@pytest.mark.parametrize(
    "value", [native.kernel(lambda: 0), walks.total("new", njit(lambda *_: 0)), object(), np.array([None])]
)
def test_a_users_code_and_unknown_values_have_no_key(key_of, value):
    with pytest.raises(keys.NoKeyError):
        key_of(value)


def test_what_a_factory_binds_in_an_overload_is_part_of_the_key(key_of):
    made = [
        visitors._walk_kernel(walks.count, order, variant)
        for order in ("pre", "leaves")
        for variant in ("new", "best")
    ]
    assert len(set(map(key_of, made))) == 4
    with pytest.raises(keys.NoKeyError):
        key_of(visitors._walk_kernel(njit(lambda *_: None), "pre", "best"))


def test_two_visitors_in_one_sweep_each_run_their_own_code():
    def adding(amount):
        @njit
        def visit(subshape, index, total):
            total[0] += amount

        def walk(shape):
            shapes.for_each_subshape(shape, visit, total := np.zeros(1, np.int64), order="leaves")
            return int(total[0])

        return walk

    variants = {"old": adding(1), "new": adding(2)}
    results = xlalab.sweep(variants, lambda n: (shapes.nested(2, n),), {"n": [3]})
    assert "9 against 18" in results.to_markdown()


def test_a_users_module_with_the_name_of_one_of_pythons_has_no_key(key_of, monkeypatch, tmp_path):
    module = types.ModuleType("trace")
    module.__file__ = str(tmp_path / "trace.py")
    exec("def total(x): return x", vars(module))
    monkeypatch.setitem(sys.modules, "trace", module)
    for value in (module.total, njit(module.total)):
        with pytest.raises(keys.NoKeyError):
            key_of(value)


def test_nothing_has_a_key_once_the_package_is_edited(monkeypatch):
    monkeypatch.setattr(keys, "_IMPORTED", 0)
    with pytest.raises(keys.NoKeyError, match="changed"):
        keys.key_of(1)
