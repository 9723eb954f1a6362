"""numba kernels as XLA custom calls, for use inside jax.jit."""

import collections
import functools
import inspect
import itertools
import numbers
from typing import Any

from xlalab.errors import InputError, XlalabError, unknown
from xlalab.xla.core.variants import require_variant
from xlalab.xla.ffi.binding import Handler
from xlalab.xla.ffi.buffers import Buffer
from xlalab.xla.ffi.designs import DESIGNS
from xlalab.xla.ffi.dtypes import name_of, numba_scalar
from xlalab.xla.ffi.first_calls import with_first_calls_checked
from xlalab.xla.ffi.functions import as_numba, check_callable
from xlalab.xla.ffi.handlers import value_types
from xlalab.xla.ffi.jax_attributes import Constant, constant
from xlalab.xla.ffi.operands import AttributeOperand, BufferOperand, Operand, Part
from xlalab.xla.ffi.views import View, array_type

VMAP_METHODS = ("sequential", "broadcast_all", "expand_dims")

# XLA can neither bind a name again nor forget one, so names are numbered and handlers are kept for ever.
_registered: dict[str, Handler] = {}
_serial = itertools.count()


def jax_kernel(kernel: Any = None, *, vmap_method: str = "sequential", variant: str = "best") -> Any:
    """Make `kernel(*inputs, *outputs)` callable from JAX as `f(*inputs, out=ShapeDtypeStruct, **attributes)`.

    Attributes are constants, passed to the kernel's parameters of the same names. Under `vmap` the kernel
    is called once an item ("sequential"), or once with a leading axis on every array: of the batch's size
    ("broadcast_all"), or of size 1 on inputs that are not batched ("expand_dims").
    """
    if vmap_method not in VMAP_METHODS:
        raise unknown("vmap_method", vmap_method, VMAP_METHODS)
    require_variant(variant)
    if kernel is None:
        return functools.partial(jax_kernel, vmap_method=vmap_method, variant=variant)
    return JaxKernel(as_numba(kernel), vmap_method, variant)


class JaxKernel:
    """A kernel with one XLA handler for each combination of dtypes and ranks that it has met."""

    def __init__(self, kernel: Any, vmap_method: str, variant: str) -> None:
        self._jax = _import_jax()
        self._kernel, self._vmap_method, self._variant = kernel, vmap_method, variant
        self._parameters = inspect.signature(kernel.py_func).parameters
        self._targets: dict[tuple[Operand, ...], str] = {}
        self.__name__, self.__doc__ = kernel.__name__, kernel.__doc__

    def __repr__(self) -> str:
        return f"<JAX kernel {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Registered names mean nothing in another process, or mean another kernel.
        return JaxKernel, (self._kernel, self._vmap_method, self._variant)

    def __call__(self, /, *inputs: Any, out: Any = None, **attributes: Any) -> Any:
        """Run the kernel. `out` is anything with a shape and a dtype, or a tuple or list of such."""
        jax = self._jax
        several = isinstance(out, tuple | list)
        results = list(out) if several else [out]
        if not results or not all(
            hasattr(result, "shape") and hasattr(result, "dtype") for result in results
        ):
            raise InputError(
                f"out must give each output's shape and dtype, as a ShapeDtypeStruct; got {out!r}"
            )
        results = [jax.ShapeDtypeStruct(r.shape, jax.dtypes.canonicalize_dtype(r.dtype)) for r in results]
        given = self._defaults(len(inputs) + len(results), attributes) | attributes
        constants = {name: constant(name, value) for name, value in given.items()}
        outputs = self._call([self._as_array(i, x) for i, x in enumerate(inputs)], results, constants)
        return tuple(outputs) if several else outputs[0]

    def _as_array(self, index: int, value: Any) -> Any:
        try:
            return self._jax.numpy.asarray(value)
        except (TypeError, ValueError) as error:
            raise InputError(f"input {index} of {self.__name__} is not an array of numbers") from error

    def _call(self, inputs: list[Any], results: list[Any], constants: dict[str, Constant]) -> Any:
        def call(*arrays: Any) -> Any:
            target = self._target(self._operands(arrays, results, constants))
            values = {name: given.value for name, given in constants.items()}
            return self._jax.ffi.ffi_call(target, results, vmap_method="sequential")(*arrays, **values)

        if self._vmap_method == "sequential":
            return call(*inputs)

        # JAX's own rule would send arrays of a higher rank to a handler compiled for these.
        def call_on_batch(size: int, batched: list[bool], *arrays: Any) -> Any:
            jnp, leading = self._jax.numpy, size if self._vmap_method == "broadcast_all" else 1
            given = zip(arrays, batched, strict=True)
            whole = [x if has_axis else jnp.broadcast_to(x, (leading, *x.shape)) for x, has_axis in given]
            outputs = [self._jax.ShapeDtypeStruct((size, *result.shape), result.dtype) for result in results]
            return self._call(whole, outputs, constants), [True] * len(results)

        batchable = self._jax.custom_batching.custom_vmap(call)
        batchable.def_vmap(call_on_batch)
        return batchable(*inputs)

    def _defaults(self, arrays: int, attributes: dict[str, Any]) -> dict[str, Any]:
        """The default values of the parameters that neither an array nor an attribute reaches."""
        unnamed = [p for name, p in self._parameters.items() if name not in attributes]
        return {p.name: p.default for p in unnamed[arrays:] if p.default is not p.empty}

    def _operands(self, inputs: Any, results: Any, constants: dict[str, Constant]) -> tuple[Operand, ...]:
        """One operand for each of the kernel's parameters: attributes by name, and the arrays in order."""
        arrays = [_buffer(Part.ARGUMENT, x) for x in inputs] + [_buffer(Part.RESULT, r) for r in results]
        parameters = self._parameters
        named = {name for name, p in parameters.items() if p.kind != p.VAR_POSITIONAL}
        if strangers := sorted(constants.keys() - named):
            raise unknown("attribute", strangers[0], [name for name in parameters if name in named])
        operands: list[Operand] = []
        left = collections.deque(arrays)
        for name, parameter in parameters.items():
            if name in constants:
                operands.append(AttributeOperand(name, constants[name].type))
            elif parameter.kind == parameter.VAR_POSITIONAL:
                operands += [left.popleft() for _ in range(len(left))]
            elif left and left[0].part == Part.RESULT and isinstance(parameter.default, numbers.Number | str):
                raise InputError(f"{self.__name__} would get an output in {name!r}; give attributes by name")
            elif left:
                operands.append(left.popleft())
            else:
                raise InputError(f"{self.__name__} was given no value for {name!r}")
        if left:
            raise InputError(f"{self.__name__} takes {len(arrays) - len(left)} arrays, not {len(arrays)}")
        return tuple(operands)

    def _target(self, operands: tuple[Operand, ...]) -> str:
        if operands not in self._targets:
            self._targets[operands] = self._register(operands)
        return self._targets[operands]

    def _register(self, operands: tuple[Operand, ...]) -> str:
        values = value_types(operands, DESIGNS[self._variant])
        check_callable(
            self._kernel, tuple(array_type(value) if isinstance(value, View) else value for value in values)
        )
        handler = Handler(operands, with_first_calls_checked(self._kernel), self._variant)
        name = f"xlalab.{self.__name__}.{next(_serial)}"
        _registered[name] = handler
        self._jax.devices("cpu")  # until the backend exists, a registration is put off
        self._jax.ffi.register_ffi_target(name, self._jax.ffi.pycapsule(handler.address), platform="cpu")
        return name


def _buffer(part: Part, array: Any) -> BufferOperand:
    buffer = Buffer(array.dtype, len(array.shape))
    if numba_scalar(buffer.dtype) is None:
        raise InputError(f"numba cannot compute on {name_of(buffer.dtype)}; convert the array to float32")
    return BufferOperand(part, buffer)


def _import_jax() -> Any:
    try:
        import jax
    except ImportError:
        raise XlalabError("jax_kernel needs jax; install it with: pip install 'xlalab[jax]'") from None
    return jax
