"""The only imports of numba's private modules, for the rest of this package.

The check runs first, so an unsupported numba gives a clear error and not an ImportError.
"""

# ruff: noqa: E402, F401
from xlalab.jit.parts import check

check()

from numba import _helperlib as helperlib
from numba.core import cgutils, compiler, config
from numba.core.base import BaseContext
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary, RuntimeLinker
from numba.core.compiler_lock import global_compiler_lock
from numba.core.debuginfo import DIBuilder
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic as Intrinsic
from numba.core.lowering import BaseLower
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import _nrt_python as nrt
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, builtin_registry, infer_global
from numba.core.typing.typeof import typeof_impl
from numba.cpython import unicode
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.experimental.jitclass._box import Box
from numba.experimental.jitclass.base import JitClassType, imp_dtor
from numba.np.arrayobj import populate_array
from numba.parfors import parfor_lowering
from numba.stencils.stencil import StencilFunc
