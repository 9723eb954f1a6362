"""XLA's foreign function interface: handlers in numba that decode XLA's own call frames."""

from xlalab.xla.ffi.attributes import Array
from xlalab.xla.ffi.binding import Binding, Handler
from xlalab.xla.ffi.buffers import Buffer
from xlalab.xla.ffi.diagnostics import CallError
from xlalab.xla.ffi.dtypes import DataType
from xlalab.xla.ffi.frames import CallFrame
from xlalab.xla.ffi.jax_bridge import jax_kernel
from xlalab.xla.ffi.layout import ErrorCode

__all__ = [
    "Array",
    "Binding",
    "Buffer",
    "CallError",
    "CallFrame",
    "DataType",
    "ErrorCode",
    "Handler",
    "jax_kernel",
]
