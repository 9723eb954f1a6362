"""A numba that lacks a private part is refused in one clear error."""

import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import llvmlite
import numba
import pytest
from numba.core import cgutils, event
from numba.stencils.stencil import StencilFunc

from xlalab import jit
from xlalab.errors import XlalabError, one_line
from xlalab.jit import parts


def refusal():
    with pytest.raises(XlalabError) as raised:
        jit.check()
    return one_line(raised.value)  # as the worker reports it


def printed_by(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_installed_numba_passes_without_compiling():
    with event.install_recorder("numba:compile") as recorder:
        jit.check()
    assert recorder.buffer == []


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("numba.cpython.unicode", "_empty_string"),
        ("numba._helperlib", "rnd_seed"),
        ("llvmlite.binding", "create_pass_builder"),
    ],
)
def test_a_missing_part_is_named_with_the_versions_and_the_remedy(module, name, monkeypatch):
    monkeypatch.delattr(importlib.import_module(module), name)
    message = refusal()
    assert f"numba {numba.__version__} with llvmlite {llvmlite.__version__}" in message
    assert f"{module}.{name} is missing" in message
    assert f"Install a supported version ({parts.SUPPORTED})" in message
    assert parts.KNOWN_TO_WORK in message


def test_a_missing_module_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba.cpython.unsafe.numbers", None)
    assert "numba.cpython.unsafe.numbers.trailing_zeros" in refusal()


@pytest.mark.parametrize("changed", [lambda builder, ty: None, lambda builder, ty, size, zfill=False: None])
def test_a_function_with_other_parameters_is_refused(changed, monkeypatch):
    monkeypatch.setattr(cgutils, "alloca_once", changed)
    assert "numba.core.cgutils.alloca_once is missing or has changed" in refusal()


def test_a_part_that_only_instances_have_is_checked(monkeypatch):
    monkeypatch.setattr(StencilFunc, "__init__", lambda self, *args: None)
    assert "kernel_ir.func_id.func of numba's stencil" in refusal()


def test_every_way_in_is_refused_without_a_call_to_check():
    script = """
import numba
from xlalab.errors import XlalabError
from xlalab.measure.shipping import fingerprint, pickling
import numba.cpython.unicode
del numba.cpython.unicode._empty_string
kernel = numba.njit(lambda: 0)
for use in (
    "import xlalab.native", "import xlalab.jit.program",
    "fingerprint.Fingerprint(kernel)", "pickling.dumps(kernel)",
):
    try:
        exec(use)
    except XlalabError as error:
        print(error)
pickling.dumps(XlalabError("the worker can still reply"))
"""
    assert printed_by(script).count("unicode._empty_string is missing") == 4


def test_plain_functions_are_shipped_without_importing_numba():
    script = """
import sys, xlalab.measure.sweep
from xlalab.measure.shipping import pickling
pickling.dumps(lambda x: x + 1)
print("numba" in sys.modules, "llvmlite" in sys.modules)
"""
    assert printed_by(script) == "False False\n"


def test_the_supported_range_is_the_declared_one():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    assert parts.SUPPORTED in project["project"]["dependencies"]
