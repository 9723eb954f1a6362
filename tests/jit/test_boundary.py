"""Only xlalab/jit uses numba's private parts. import-linter cannot tell them from the public ones."""

import ast
import re
from pathlib import Path

import pytest

import xlalab
from xlalab.jit import parts

PACKAGE = Path(xlalab.__file__).parent
PUBLIC_MODULES = {
    *("numba", "numba.config", "numba.experimental", "numba.extending", "numba.typed", "numba.types"),
    *("llvmlite", "llvmlite.binding", "llvmlite.ir"),
}
PRIVATE_PATH = re.compile(
    r"numba\.(core|cpython|np|misc|parfors|stencils|experimental\.jitclass\.|typed\.typed)"
    r"|(numba|llvmlite)(\.\w+)*\._(?!_)"
)
# Without types, an attribute is known only by its name. These mean nothing else in xlalab.
PRIVATE_NAMES = {
    *("_can_compile", "_customize_tm_options", "_defn", "_dispatcher", "_engine", "_getvalue", "_inline"),
    *("_is_initialized", "_jit_options", "_numba_type_", "_overload_func", "_rebuild", "_reduce_states"),
    *("active_code_library", "add_linking_libs", "call_conv", "call_internal_no_propagate", "class_type"),
    *("declare_function", "fndesc", "get_call_type", "get_llvm_str", "get_pointer_to_function"),
    *("get_python_api", "kernel_ir", "library", "nopython_signatures", "overloads", "pyapi"),
    *("target_context", "targetoptions", "typeof_pyval", "typing_key", "typingctx"),
    *("CPUDispatcher", "JitClassType", "StencilFunc"),
}
NAMESAKES = {"self._inline", "decorated.overloads", "library"}


def imported(node):
    if isinstance(node, ast.Import):
        return [(alias.name, alias.name) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [(node.module, f"{node.module}.{alias.name}") for alias in node.names]
    return []


def private_imports(tree):
    for node in ast.walk(tree):
        for module, path in imported(node):
            ours = path.partition(".")[0] in ("numba", "llvmlite")
            if ours and (module not in PUBLIC_MODULES or PRIVATE_PATH.match(path)):
                yield path


def private_uses(source):
    tree = ast.parse(source)
    yield from private_imports(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            text, name = ast.unparse(node), node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            text = name = node.value
        else:
            continue
        if PRIVATE_PATH.match(text) or (name in PRIVATE_NAMES and text not in NAMESAKES):
            yield text


def test_no_private_part_is_used_outside_jit():
    found = [
        f"{file.relative_to(PACKAGE)}: {use}"
        for file in PACKAGE.rglob("*.py")
        if not file.is_relative_to(PACKAGE / "jit")
        for use in private_uses(file.read_text(encoding="utf-8"))
    ]
    assert found == [], "move these behind a function in xlalab/jit"


def test_private_modules_are_imported_in_one_place_and_all_are_checked():
    imports = {
        file.name: list(private_imports(ast.parse(file.read_bytes()))) for file in PACKAGE.glob("jit/*.py")
    }
    assert [name for name, paths in imports.items() if paths] == ["internals.py"]
    checked = [f"{module}.{part}" for module, names in parts.IN_MODULES.items() for part in names]
    unchecked = [p for p in imports["internals.py"] if not any(re.match(rf"{p}\b", part) for part in checked)]
    assert unchecked == [], "add these to parts.py"


@pytest.mark.parametrize(
    "source",
    [
        "import numba.core.cgutils",
        "from numba.np.arrayobj import populate_array",
        "from numba import core",
        "from numba import _helperlib",
        "from numba.extending import _Intrinsic",
        "from llvmlite.binding.ffi import lib",
        "def late():\n    from numba.experimental.jitclass.base import imp_dtor",
        "numba.core.config.OPT",
        "sys.modules.get('numba.np.ufunc.parallel')",
        "getattr(module, '_is_initialized', False)",
        "compiled.library",
        "type(value).__name__ == 'StencilFunc'",
    ],
)
def test_a_private_use_is_found(source):
    assert list(private_uses(source))


def test_public_uses_pass():
    source = """
import llvmlite.binding as llvm
from numba import TypingError, njit, types
from numba.experimental import jitclass
context.get_value_type(types.int64), numba.__version__, kernel.py_func
"""
    assert list(private_uses(source)) == []
