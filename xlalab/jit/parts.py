"""The private parts that this package uses, and a check that the installed numba has them.

A part is a dotted name. For a function it may go on with a call as we make it, `f(a, b, keyword=)`,
which the function must accept. The names of positional arguments are only for the reader.
"""

import functools
import importlib
import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

from xlalab.errors import XlalabError, one_line

SUPPORTED = "numba>=0.65"  # as in pyproject.toml
KNOWN_TO_WORK = "numba==0.68.*"

IN_MODULES: dict[str, tuple[str, ...]] = {
    "numba._helperlib": (
        "rnd_get_np_state_ptr",
        "rnd_get_py_state_ptr",
        "rnd_seed",
        "rnd_set_state",
    ),
    "numba.core.base": ("BaseContext.DIBuilder", "BaseContext.enable_debuginfo"),
    "numba.core.bytecode": ("FunctionIdentity._unique_ids",),
    "numba.core.caching": (
        "NullCache.load_overload(self, signature, context)",
        "NullCache.save_overload(self, signature, result)",
    ),
    "numba.core.callconv": (
        "CPUCallConv.call_function(self, builder, callee, returns, types, values, attrs=)",
        "CPUCallConv.get_function_type(self, returns, types)",
        "CPUCallConv.raise_error(self, builder, python, status)",
        "CPUCallConv.return_status_propagate(self, builder, status)",
        "Status.is_error",
    ),
    "numba.core.cgutils": (
        "alloca_once(builder, type, zfill=)",
        "alloca_once_value(builder, value)",
        "as_bool_bit(builder, value)",
        "for_range(builder, count)",
        "get_or_insert_function(module, prototype, name)",
        "is_not_null(builder, value)",
        "is_null(builder, value)",
        "make_anonymous_struct(builder, values)",
        "memset(builder, start, size, value)",
        "pack_array(builder, values)",
        "pack_struct(builder, values)",
        "raw_memcpy(builder, destination, source, count, itemsize)",
        "true_bit",
        "unpack_tuple(builder, values, count)",
        "voidptr_t",
        "Loop.index",
        "_StructProxy._getvalue(self)",
    ),
    "numba.core.codegen": (
        "JITCodeLibrary._finalize_final_module(self)",
        "JITCodeLibrary._object_compiled_hook(module, content)",
        "JITCodeLibrary._object_getbuffer_hook(module)",
        "JITCodeLibrary._optimize_final_module(self)",
        "JITCodeLibrary.add_ir_module(self, module)",
        "JITCodeLibrary.add_linking_library(self, library)",
        "JITCodeLibrary.create_ir_module(self, name)",
        "JITCodeLibrary.enable_object_caching(self)",
        "JITCodeLibrary.finalize(self)",
        "JITCodeLibrary.get_llvm_str(self)",
        "JITCodeLibrary.get_pointer_to_function(self, name)",
        "JITCodeLibrary.has_dynamic_globals",
        "JITCodeLibrary.serialize_using_object_code(self)",
        "RuntimeLinker.PREFIX",
    ),
    "numba.core.compiler": (
        "CompileResult._rebuild",
        "CompileResult._reduce(self)",
        "CompileResult.fndesc",
        "CompileResult.library",
        "CompileResult.lifted",
        "CompileResult.metadata",
        "CompileResult.signature",
        "CompileResult.target_context",
        "Flags.no_compile",
        "compile_extra(typing, target, function, types, returns, flags, locals=, library=)",
    ),
    "numba.core.compiler_lock": ("global_compiler_lock",),
    "numba.core.config": ("CACHE_DIR", "OPT", "USE_LLVMLITE_MEMORY_MANAGER"),
    "numba.core.cpu": (
        "CPUContext.active_code_library",
        "CPUContext.add_linking_libs(self, libraries)",
        "CPUContext.call_conv",
        "CPUContext.call_internal_no_propagate(self, builder, descriptor, signature, values)",
        "CPUContext.create_module(self, name)",
        "CPUContext.declare_function(self, module, descriptor)",
        "CPUContext.get_python_api(self, builder)",
        "CPUContext.insert_func_defn(self, definitions)",
        "CPUContext.nrt",
        "CPUContext.refresh(self)",
        "CPUContext.subtarget(self, enable_nrt=)",
    ),
    "numba.core.debuginfo": (
        "DIBuilder(module, file, context, directives_only)",
        "DIBuilder._di_subroutine_type",
        "DIBuilder.finalize(self)",
        "DIBuilder.mark_location(self, builder, line)",
        "DIBuilder.mark_subprogram(self, function, name, arguments, types, line)",
        "DIBuilder.mark_variable",
    ),
    # The callback writes the compile time into a result's metadata.
    "numba.core.dispatcher": (
        "Dispatcher",
        "Dispatcher._callback_add_compiler_timer",
        "Dispatcher.enable_caching(self)",
    ),
    "numba.core.extending": ("_Intrinsic",),
    "numba.core.funcdesc": ("FunctionDescriptor.llvm_func_name",),
    "numba.core.lowering": ("BaseLower._compute_def_location(self)", "BaseLower.notify_loc(self, place)"),
    "numba.core.pythonapi": (
        "PythonAPI.alloca_buffer(self)",
        "PythonAPI.alloca_obj(self)",
        "PythonAPI.decref(self, object)",
        "PythonAPI.err_fetch(self, kind, error, traceback)",
        "PythonAPI.get_buffer(self, object, view)",
        "PythonAPI.gil_ensure(self)",
        "PythonAPI.gil_release(self, state)",
        "PythonAPI.long_from_longlong(self, value)",
        "PythonAPI.release_buffer(self, view)",
    ),
    "numba.core.registry": (
        "CPUDispatcher",
        "cpu_target.options.parse_as_flags(flags, options)",
        "cpu_target.target_context.codegen()",
        "cpu_target.typing_context.resolve_function_type(function, types, keywords)",
        "cpu_target.typing_context.resolve_overload(key, signatures, types, keywords)",
    ),
    "numba.core.runtime._nrt_python": ("memsys_use_cpython_allocator",),
    "numba.core.runtime.context": (
        "NRTContext.decref(self, builder, type, value)",
        "NRTContext.incref(self, builder, type, value)",
        "NRTContext.meminfo_alloc_dtor(self, builder, size, destructor)",
        "NRTContext.meminfo_data(self, builder, meminfo)",
    ),
    "numba.core.typeconv": ("Conversion.safe",),
    "numba.core.types": (
        "Dispatcher.dispatcher",
        "Dispatcher.get_call_type(self, typing, types, keywords)",
        "Function.get_call_type(self, typing, types, keywords)",
        "Type.can_convert_to(self, typing, other)",
    ),
    "numba.core.typing.templates": (
        "AbstractTemplate",
        "AttributeTemplate.generic_resolve",
        "builtin_registry.attributes",
        "builtin_registry.globals",
        "infer_global(function)",
    ),
    "numba.core.typing.typeof": ("typeof_impl.registry",),
    "numba.cpython.unicode": ("_codepoint_to_kind", "_empty_string", "_set_code_point"),
    "numba.cpython.unsafe.numbers": ("trailing_zeros",),
    "numba.experimental.jitclass._box": ("Box",),
    "numba.experimental.jitclass.base": ("JitClassType", "imp_dtor(context, module, type)"),
    "numba.np.arrayobj": ("populate_array(array, data=, shape=, strides=, itemsize=, meminfo=)",),
    "numba.parfors.parfor_lowering": ("_create_gufunc_for_parfor_body",),
    "numba.stencils.stencil": ("StencilFunc",),
    # Documented, but llvmlite changes these along with LLVM.
    "llvmlite.binding": (
        "FunctionPassManager.add_aggressive_dce_pass(self)",
        "FunctionPassManager.add_jump_threading_pass(self)",
        "FunctionPassManager.add_sccp_pass(self)",
        "FunctionPassManager.add_simplify_cfg_pass(self)",
        "FunctionPassManager.add_sroa_pass(self)",
        "ModulePassManager.add_always_inliner_pass(self)",
        "ModulePassManager.add_global_dead_code_eliminate_pass(self)",
        "ModulePassManager.add_strip_dead_prototype_pass(self)",
        "create_mcjit_compiler(module, machine, use_lmm=)",
        "create_new_function_pass_manager()",
        "create_new_module_pass_manager()",
        "create_pass_builder(machine, options)",
        "create_pipeline_tuning_options()",
    ),
}


# Some parts exist only on instances. These functions make one of each kind, without compiling.
def _code_generator() -> Any:
    return importlib.import_module("numba.core.registry").cpu_target.target_context.codegen()


def _code_library() -> Any:
    return _code_generator().create_library("sample")


def _dispatcher() -> Any:
    import numba

    return numba.njit(lambda: 0)


def _intrinsic() -> Any:
    from numba.extending import intrinsic

    return intrinsic(lambda typingctx: None)


def _jitclass() -> Any:
    from numba.experimental import jitclass

    # From Python 3.13, numba needs attributes that only a class statement sets.
    class Sample:
        def __init__(self) -> None: ...

    return jitclass(Sample, [])


@functools.cache
def _overloaded_type() -> Any:
    from numba.extending import overload

    def sample() -> None: ...

    overload(sample)(lambda: None)
    registered = importlib.import_module("numba.core.typing.templates").builtin_registry.globals
    return next(numba_type for function, numba_type in registered if function is sample)


def _overload() -> Any:
    return _overloaded_type().templates[0]


def _stencil() -> Any:
    import numba

    return numba.stencil(lambda a: a[0])


def _ufunc() -> Any:
    import numba

    return numba.vectorize(lambda x: x)


ON_INSTANCES: dict[Callable[[], Any], tuple[str, ...]] = {
    _code_generator: (
        "_customize_tm_options(options)",
        "_engine.get_function_address(name)",
        "_engine.get_global_value_address(name)",
        "_engine.is_symbol_defined(name)",
        "_engine.set_object_cache",
        "_library_class",
        "_tm.emit_assembly(module)",
        "create_library(name)",
        "magic_tuple()",
        "unserialize_library(state)",
    ),
    _code_library: ("_final_module", "_shared_module"),
    _dispatcher: (
        "_cache",
        "_can_compile",
        "_rebuild(uuid=, py_func=, locals=, targetoptions=, can_compile=, sigs=)",
        "_reduce_states()",
        "locals",
        "nopython_signatures",
        "overloads",
        "targetoptions",
        "typeof_pyval(value)",
        "typingctx",
    ),
    _intrinsic: ("_defn",),
    _jitclass: ("class_type.instance_type.get_data_type()", "class_type.struct"),
    _overload: ("_inline._inline", "_jit_options", "_overload_func", "_strict"),
    _overloaded_type: ("typing_key",),
    _stencil: ("kernel_ir.func_id.func", "mode", "options"),
    _ufunc: ("_dispatcher.py_func", "_dispatcher.targetoptions"),
}


class UnsupportedNumbaError(XlalabError):
    """The installed numba or llvmlite lacks a private part, or has changed it."""


def check() -> None:
    """Import numba, and raise `UnsupportedNumbaError` unless it has every part. Compiles nothing."""
    for name, find_owner, part in _all_parts():
        try:
            _verify(find_owner(), part)
        except Exception as error:
            if getattr(sys.modules.get("numba.core.config"), "DISABLE_JIT", False):
                raise XlalabError(
                    "NUMBA_DISABLE_JIT is set, and xlalab needs numba's compiler: unset it and start again"
                ) from None
            raise UnsupportedNumbaError(_message(name, error)) from None


def _all_parts() -> Iterator[tuple[str, Callable[[], Any], str]]:
    for module, parts in IN_MODULES.items():
        for part in parts:
            name = f"{module}.{part.partition('(')[0]}"
            yield name, functools.partial(importlib.import_module, module), part
    for make, parts in ON_INSTANCES.items():
        sample, kind = functools.cache(make), make.__name__.replace("_", " ").strip()
        for part in parts:
            yield f"{part.partition('(')[0]} of numba's {kind}", sample, part


def _verify(owner: Any, part: str) -> None:
    name, is_called, call = part.partition("(")
    found = operator.attrgetter(name)(owner)
    if is_called:
        arguments = call.removesuffix(")").replace(",", " ").split()
        keywords = {word.removesuffix("="): None for word in arguments if word.endswith("=")}
        inspect.signature(found).bind(*arguments[: len(arguments) - len(keywords)], **keywords)


def _message(part: str, error: Exception) -> str:
    # The cause comes last, since a message from the worker is cut short.
    return (
        f"xlalab cannot use {_installed('numba')} with {_installed('llvmlite')}: the private part {part} is "
        f"missing or has changed. Install a supported version ({SUPPORTED}), for example with "
        f"pip install '{KNOWN_TO_WORK}'. {one_line(error)}"
    )


def _installed(package: str) -> str:
    from importlib import metadata  # Slow to import, and needed only here.

    try:
        version = getattr(sys.modules.get(package), "__version__", None) or metadata.version(package)
    except metadata.PackageNotFoundError:
        version = "(not installed)"
    return f"{package} {version}"
