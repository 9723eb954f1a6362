"""How functions and values travel between a process and its worker."""

import contextlib
import ctypes
import functools
import inspect
import io
import operator
import pickle
import sys
import threading
import types
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import cloudpickle

from xlalab import system
from xlalab.jit import decorated
from xlalab.measure.copies import clone, is_typed
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.shipping.origins import is_displaced, is_installed, user_file

_LOWEST_ADDRESS = 2**32  # Smaller numbers are far more likely to be counts.
_LOCKS = [type(threading.Lock()), type(threading.RLock())]

_jitclasses: dict[str, Any] = {}  # by fingerprint, so that compiled kernels still take their instances
_structs: dict[str, type] = {}  # the same


class Pickler(cloudpickle.Pickler):
    def __init__(self, file: IO[bytes], building: tuple[type, ...] = (), salt: str = "") -> None:
        """With a `salt`, the user's code is copied whole, and shares nothing compiled with its original."""
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._building, self._salt = building, salt

    def reducer_override(self, value: Any) -> Any:
        if inspect.ismodule(value) and user_file(value) and (self._salt or is_displaced(value)):
            return _reduce_module(value)
        if isinstance(
            value, types.CodeType
        ):  # cloudpickle leaves out its file, which a profile's lines need.
            return _in_file, (*self.dispatch_table[types.CodeType](value), value.co_filename)
        if type(value) in _LOCKS and "<unlocked" in repr(value):  # One that is held belongs to some thread.
            return _new_lock, (_LOCKS.index(type(value)),)
        if type(value) is ThreadPoolExecutor and not getattr(value, "_initializer", None):
            return ThreadPoolExecutor, (value._max_workers,)
        if str(type(value).__module__).startswith("jax") and (home := self._in_jax.get(id(value))):
            return getattr, home  # A transformation's closure holds JAX's caches and primitives.
        if _is_jaxs(value, "Device"):
            return _device, (value.platform, value.id)
        if _is_jaxs(value, "Primitive"):
            raise pickle.PicklingError(f"the rules of the primitive {value} are registered with JAX")
        if _is_jaxs(value, "custom_vjp"):
            return object.__new__, (type(value),), vars(value)
        if type(value).__name__ == "PjitFunction":
            # Its own pickle leaves out the attributes that `lower` and `trace` need.
            make, arguments, state = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)[:3]
            return make, arguments, (state, vars(value)), None, None, _restore_jitted
        if decorated.is_jitclass(value):
            return self._reduce_jitclass(value)
        if type(value).__name__ == "_lru_cache_wrapper" and not self._goes_by_name(value):
            return _rebuild_cached, (value.__wrapped__, value.cache_parameters())
        if type(value).__name__ == "ufunc" and not any(
            vars(m).get(value.__name__) is value for m in _modules()
        ):
            raise pickle.PicklingError(f"the ufunc {value.__name__} is in no module that can be imported")
        if isinstance(value, type) and (reduced := _reduce_ctype(value)):
            return reduced
        if decorated.is_stencil(value):
            function, _, options = decorated.stencil_definition(value)
            return _rebuild_stencil, (function, options)
        if not (decorated.is_dispatcher(value) or type(value).__name__ == "OutOfLine"):
            return super().reducer_override(value)
        module, name = value.py_func.__module__, value.py_func.__name__
        if is_installed(module) and getattr(sys.modules[module], name, None) is value:
            return getattr, (sys.modules[module], name)
        if type(value).__name__ == "OutOfLine":
            return type(value), (value.py_func, value.prototype)
        # numba reuses what it has compiled under the same identity, even when a callee was edited since.
        return decorated.rebuild_dispatcher, (
            decorated.dispatcher_state(value, Fingerprint(value).hex + name + self._salt),
        )

    @functools.cached_property
    def _in_jax(self) -> dict[int, tuple[Any, str]]:
        """The module and the name of each of JAX's own objects."""
        modules = (module for module in _modules() if module.__name__.startswith("jax._src."))
        return {id(value): (module, name) for module in modules for name, value in [*vars(module).items()]}

    def _goes_by_name(self, function: Any) -> bool:
        return _is_importable(function, function) and (not self._salt or is_installed(function.__module__))

    def _reduce_jitclass(self, kind: Any) -> Any:
        """numba refuses to pickle one, so it is made again from the class that it decorated."""
        plain, fields = decorated.jitclass_definition(kind)
        if _is_importable(kind, plain):
            return getattr, (sys.modules[plain.__module__], plain.__name__)
        if kind in self._building:
            return str, (plain.__name__,)  # Its methods name it before it exists.
        definition = dumps((plain, fields), (*self._building, kind))
        return _rebuild_jitclass, (Fingerprint(kind).hex, definition)


class _Copier(Pickler):
    """Its pickle is loaded in this same process, and must then share nothing that can change."""

    def __init__(self, file: IO[bytes], modules: Iterable[types.ModuleType]) -> None:
        super().__init__(file, salt=uuid.uuid4().hex)
        self.beside: list[Any] = []  # what has no pickle: machine code, and copies of numba's objects
        self._positions: dict[int, int] = {}
        self._memory = system.writable_memory()
        self.globals_ref.update({id(vars(module)): _GlobalsOf(module) for module in modules})

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is int and value >= _LOWEST_ADDRESS and any(value in span for span in self._memory):
            raise pickle.PicklingError("it holds the address of some of your memory")
        if _is_jaxs(value, "Compiled", "Lowered") and "callback" in value.as_text():
            raise pickle.PicklingError("its compiled JAX code calls back into your functions")
        if type(value) in (int, float, str) or id(value) in self._positions:
            return self._positions.get(id(value))
        if _is_machine_code(value):
            self.beside.append((value, value))
        elif is_typed(value) or decorated.instance_fields(value) is not None:
            self.beside.append((value, clone(value)))
        else:
            return None
        return self._positions.setdefault(id(value), len(self.beside) - 1)

    def reducer_override(self, value: Any) -> Any:
        if value is sys.modules["__main__"]:
            return _reduce_module(value)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and "skeleton" in reduced[0].__name__:
            # By its id, cloudpickle would find the user's own class, and write the copy's members to it.
            make, (*definition, _id, extra), *rest = reduced
            return make, (*definition, None, extra), *rest
        return reduced


class _GlobalsOf:
    """Gives the copies of a module's functions the namespace of that module's copy."""

    def __init__(self, module: types.ModuleType) -> None:
        self._module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return vars, (self._module,)


def _is_machine_code(value: Any) -> bool:
    if isinstance(value, vars(ctypes)["_CFuncPtr"]):
        return "CThunkObject" not in repr(value._objects)  # A callback holds a Python function.
    kind = type(value).__name__
    if kind == "ufunc":
        return not all("O" in signature for signature in value.types)
    is_jaxs = _is_jaxs(value, "Compiled", "Lowered", "Primitive", "Device")
    return is_jaxs or kind in ("CFunc", "CDLL") or decorated.is_jitclass(value)


def _is_jaxs(value: Any, *kinds: str) -> bool:
    return type(value).__name__ in kinds and str(type(value).__module__).startswith("jax")


def _reduce_module(module: types.ModuleType) -> Any:
    members = {name: member for name, member in vars(module).items() if not name.startswith("__")}
    return types.ModuleType, (module.__name__,), members


def _device(platform: str, number: int) -> Any:
    import jax

    return next(device for device in jax.devices(platform) if device.id == number)


def _new_lock(kind: int) -> Any:
    return (threading.Lock, threading.RLock)[kind]()


def _reduce_ctype(kind: Any) -> Any:
    """cloudpickle cannot copy a ctypes class that no module holds, so it is declared again."""
    if not issubclass(kind, ctypes.Structure | ctypes.Union | ctypes.Array) or _is_importable(kind, kind):
        return None
    if issubclass(kind, ctypes.Array):
        return (operator.mul, (kind._type_, kind._length_)) if kind.__base__ is ctypes.Array else None
    fields = {field[0] for field in vars(kind).get("_fields_", ())}
    members = {k: v for k, v in vars(kind).items() if k not in {*fields, "__dict__", "__weakref__"}}
    return _rebuild_struct, (Fingerprint(kind).hex, kind.__name__, kind.__bases__, members)


def _rebuild_struct(fingerprint: str, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> type:
    if fingerprint not in _structs:
        _structs[fingerprint] = type(bases[0])(name, bases, members)
    return _structs[fingerprint]


def _modules() -> list[Any]:
    main = sys.modules["__main__"]
    return [
        module for module in list(sys.modules.values()) if inspect.ismodule(module) and module is not main
    ]


def _is_importable(value: Any, named: Any) -> bool:
    module = sys.modules.get(named.__module__) if named.__module__ != "__main__" else None
    return getattr(module, named.__name__, None) is value


def _restore_jitted(jitted: Any, state: tuple[Any, dict[str, Any]]) -> None:
    jitted.__setstate__(state[0])
    vars(jitted).update(state[1])


def _rebuild_cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _rebuild_stencil(function: Any, options: dict[str, Any]) -> Any:
    from numba import stencil

    return stencil(function, **options)


def _rebuild_jitclass(fingerprint: str, definition: bytes) -> Any:
    from numba.experimental import jitclass

    if fingerprint not in _jitclasses:
        plain, spec = pickle.loads(definition)
        kind = _jitclasses[fingerprint] = jitclass(plain, spec)
        for method in filter(inspect.isfunction, vars(plain).values()):
            method.__globals__[plain.__name__] = kind
    return _jitclasses[fingerprint]


def _in_file(make: Any, arguments: tuple[Any, ...], file: str) -> Any:
    return make(*arguments).replace(co_filename=file)


def dumps(value: Any, building: tuple[type, ...] = ()) -> bytes:
    buffer = io.BytesIO()
    Pickler(buffer, building).dump(value)
    return buffer.getvalue()


@contextlib.contextmanager
def by_value(modules: Iterable[types.ModuleType]) -> Iterator[None]:
    """Inside the block, functions of these modules are pickled with their code, and not as names."""
    with contextlib.ExitStack() as registered:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def dumps_anew(function: Any) -> bytes:
    """Pickle a function so that it, and all the user's code that it calls, must compile again when loaded."""
    buffer = io.BytesIO()
    with by_value(Fingerprint(function).user_modules()):
        Pickler(buffer, salt=uuid.uuid4().hex).dump(function)
    return buffer.getvalue()


def copy_of(value: Any) -> Any:
    """A copy in this process, with copies of the user's functions, classes and modules that it reaches."""
    modules = [module for module in _modules() if user_file(module) and not is_displaced(module)]
    with by_value(modules):
        (copier := _Copier(buffer := io.BytesIO(), modules)).dump(value)
    buffer.seek(0)

    class Loader(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return copier.beside[position][1]

    return Loader(buffer).load()
