"""Line tables, unwind tables and the vectoriser's remarks for all that numba compiles in this process.

Only a worker that was started with `LINE_TABLES` has them. They are metadata: numba's own `debug=True` would
also stop inlining and check bounds.
"""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import llvmlite.binding as llvm
import numba
from llvmlite import ir

from xlalab.jit.internals import (
    BaseContext,
    BaseLower,
    DIBuilder,
    JITCodeLibrary,
    cpu_target,
    parfor_lowering,
)
from xlalab.jit.symbols import FUNCTION_PREFIX

_SWITCH = "XLALAB_LINE_TABLES"
LINE_TABLES = {_SWITCH: "1"}
_GENERATED = "<generated>"
# What kernels are written in, which is not part of their source.
_LANGUAGE = (
    Path(numba.__file__).parent,
    *(Path(__file__).parents[1] / ours for ours in ("jit", "native", "measure")),
)
_REMARKS = "xlalab remarks: "


class Loaded(NamedTuple):
    """An object file, and the engine that has loaded it."""

    content: bytes
    address_of: Callable[[str], int]


loaded: list[Loaded] = []


def are_on() -> bool:
    return bool(os.environ.get(_SWITCH))


@functools.cache
def is_own(file: str) -> bool:
    """Whether the lines of this file are the kernel's, and not those of numba or of generated code."""
    is_generated = Path(file).name in (_GENERATED, "<string>", "unknown location")
    return not (is_generated or any(map(Path(file).is_relative_to, _LANGUAGE)))


class _LinesOnly(DIBuilder):
    def mark_variable(self, *_: Any, **__: Any) -> None:
        pass

    def _di_subroutine_type(self, *_: Any) -> Any:
        return self.module.add_debug_info("DISubroutineType", {"types": self.module.add_metadata([])})

    def mark_location(self, builder: Any, line: int) -> None:
        """`mark_place` does it, since a line alone does not say which file it is in."""

    def mark_place(self, builder: Any, place: Any) -> None:
        """numba inlines some functions itself. Code of its own then stays on the line that came before."""
        scope, file = self.subprograms[-1], Path(place.filename).absolute()
        if str(file) != self.filepath:
            if not is_own(str(file)):
                return
            other = self.module.add_debug_info(
                "DIFile", {"directory": str(file.parent), "filename": file.name}
            )
            scope = self.module.add_debug_info(
                "DILexicalBlockFile", {"scope": scope, "file": other, "discriminator": 0}
            )
        where = {"line": max(place.line or 0, 0), "column": 1, "scope": scope}
        builder.debug_metadata = self.module.add_debug_info("DILocation", where)


def switch_on() -> None:
    """Call it before anything is compiled. It cannot be undone."""
    add_module, optimise = JITCodeLibrary.add_ir_module, JITCodeLibrary._optimize_final_module

    def add_completed(library: Any, module: ir.Module) -> None:
        add_module(library, completed(module))

    def optimise_with_remarks(library: Any) -> None:
        with _standard_error() as said:
            optimise(library)
        # Kept in the module, so that they follow its code into callers and into the cache on disk.
        remarks = "\n".join(dict.fromkeys(re.findall(r"^remark: (.*)", "".join(said), re.M)))
        holder = ir.Module()
        holder.add_named_metadata("xlalab.remarks", [_REMARKS + quote(remarks)])
        parsed = llvm.parse_assembly(str(holder))
        parsed.triple, parsed.data_layout = library._final_module.triple, library._final_module.data_layout
        library._final_module.link_in(parsed)

    def parallel_body(
        lower: Any, loop: Any, *rest: Any, make: Any = parfor_lowering._create_gufunc_for_parfor_body
    ) -> Any:
        lower.notify_loc(loop.loc)  # Its threads would be started on the line before it.
        return make(lower, loop, *rest)

    parfor_lowering._create_gufunc_for_parfor_body = parallel_body
    BaseContext.enable_debuginfo, BaseContext.DIBuilder = True, _LinesOnly
    BaseLower.notify_loc = lambda lower, place: lower.debuginfo.mark_place(lower.builder, place)
    BaseLower._compute_def_location = lambda lower: lower.func_ir.loc  # numba would look for the source.
    JITCodeLibrary.add_ir_module, JITCodeLibrary._optimize_final_module = add_completed, optimise_with_remarks
    for kind in ("", "-missed", "-analysis"):
        llvm.set_option("", f"--pass-remarks{kind}=loop-vectorize")
    engine = cpu_target.target_context.codegen()._engine
    keep_objects(engine, JITCodeLibrary._object_compiled_hook, JITCodeLibrary._object_getbuffer_hook)


def keep_objects(
    engine: Any, compiled: Callable[..., None] = lambda *_: None, cached: Callable[..., Any] = lambda _: None
) -> None:
    """Add what the engine loads from now on to `loaded`. The two functions are its own object cache."""

    def on_compiled(module: Any, content: bytes) -> None:
        loaded.append(Loaded(content, engine.get_function_address))
        compiled(module, content)

    def from_cache(module: Any) -> Any:
        if content := cached(module):
            loaded.append(Loaded(content, engine.get_function_address))
        return content

    engine.set_object_cache(on_compiled, from_cache)


def completed(module: ir.Module) -> ir.Module:
    """Give every function an unwind table, and every caller of numba's functions a place.

    A function with no place would drop the lines of all that is inlined into it.
    """
    for function in module.functions if are_on() else ():
        if function.is_declaration:
            continue
        function.attributes.add("uwtable")
        instructions = [each for block in function.blocks for each in block.instructions]
        called = (getattr(each.callee, "name", "") for each in instructions if isinstance(each, ir.CallInstr))
        if "dbg" not in function.metadata and any(name.startswith(FUNCTION_PREFIX) for name in called):
            places = _LinesOnly(module, _GENERATED, None, False)
            places.mark_subprogram(function, function.name, (), (), 1)
            places.finalize()
        if scope := function.metadata.get("dbg"):
            place = module.add_debug_info("DILocation", {"line": 0, "column": 1, "scope": scope})
            for each in instructions:
                place = each.metadata.get("dbg", place)
                if isinstance(each, ir.CallInstr):
                    each.set_metadata("dbg", place)
    return module


def remarks_in(module_ir: str) -> list[str]:
    """What the vectoriser said of a module and all that was linked in, as `file:line:column: words`."""
    found = re.findall(rf'!"{_REMARKS}([^"]+)"', module_ir)
    return list(dict.fromkeys(line for each in found for line in unquote(each).splitlines()))


@contextlib.contextmanager
def _standard_error() -> Iterator[list[str]]:
    """LLVM writes to the descriptor itself."""
    said: list[str] = []
    before = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield said
        finally:
            os.dup2(before, 2)
            os.close(before)
            file.seek(0)
            said.append(file.read())
