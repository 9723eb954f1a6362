"""The settings of the user's process, and how another process takes them on.

What a process reads when it starts is its `start`, and a change to that needs a new process. All else is in
`_LIBRARIES`, and is set in a process once that has imported the library.
"""

import contextlib
import functools
import gc
import importlib
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import wrapt

from xlalab import system
from xlalab.measure.child.process import own_variables
from xlalab.measure.shipping import pickling
from xlalab.measure.timers import collector

Options = dict[str, Any]

# Another release of a library has other defaults, which are part of what is compared. It takes only these.
_IN_EVERY_RELEASE = {
    *("jax_enable_x64", "jax_disable_jit", "jax_default_matmul_precision", "jax_debug_nans"),
    *("threads", "errors"),
}
_VARIABLES_OF_LIBRARIES = ("NUMBA_", "JAX_", "XLA_", "OMP_", "OPENBLAS_", "MKL_", "NPY_")
_DECIMAL = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")


class _Library(NamedTuple):
    module: str
    read: Callable[[Any], Options]  # from the module
    write: Callable[[Any, str, Any], object]  # one option
    of_a_thread: bool = False  # whether each thread has its own


def _read_interpreter(module: Any) -> Options:
    names = ("recursionlimit", "switchinterval", "_int_max_str_digits")
    return {name: getattr(sys, f"get{name}")() for name in names}


def _write_collector(module: Any, name: str, value: Any) -> None:
    if name == "threshold":
        gc.set_threshold(*value)
    else:
        (gc.enable if value else gc.disable)()


def _read_warnings(module: Any) -> Options:
    """A category goes by its name, so that a filter never makes a process import a library."""
    filters = module.filters
    return {"filters": [(do, text, (c.__module__, c.__name__), *rest) for do, text, c, *rest in filters]}


def _write_warnings(module: Any, name: str, filters: list[Any]) -> None:
    module.resetwarnings()
    for action, text, (home, category), *rest in filters:
        if found := vars(sys.modules.get(home, sys)).get(category):
            module.filters.append((action, text, found, *rest))


def _read_logging(logging: Any) -> Options:
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    levels = {name: logger.level for name, logger in loggers.items() if isinstance(logger, logging.Logger)}
    return {**levels, "(disabled)": logging.root.manager.disable}


def _write_logging(logging: Any, name: str, level: int) -> None:
    (logging.disable if name == "(disabled)" else logging.getLogger(name).setLevel)(level)


def _read_decimal(decimal: Any) -> Options:
    context = decimal.getcontext()
    return {name: getattr(context, name) for name in _DECIMAL} | {"traps": dict(context.traps)}


def _printing(np: Any) -> Options:
    return {name: value for name, value in np.get_printoptions().items() if isinstance(value, int | str)}


def _write_numpy(np: Any, name: str, value: Any) -> None:
    if name == "buffer":
        np.setbufsize(value)
    elif name == "printing":
        np.set_printoptions(**value)
    else:
        np.seterr(**value)


def _read_numba(numba: Any) -> Options:
    with contextlib.suppress(RuntimeError):
        numba.config.reload_config()  # as the next compilation would, if a variable has changed
    return {
        name: value for name, value in vars(numba.config).items() if name.isupper() and name != "CACHE_DIR"
    }


def _read_threads(numba: Any) -> Options:
    try:
        numba.threading_layer()
    except ValueError:  # They have not started, and asking for their number would start them.
        return {"threads": numba.config.NUMBA_NUM_THREADS}
    return {"threads": numba.get_num_threads()}


def _read_pandas(pandas: Any) -> Options:
    groups = {group: getattr(pandas.options, group).d for group in ("compute", "display", "future", "mode")}
    found = {f"{group}.{name}": value for group, own in groups.items() for name, value in own.items()}
    return {name: value for name, value in found.items() if isinstance(value, int | str | None)}


def _thread_pools() -> dict[str, Any]:
    variables = dict(os.environ)
    from threadpoolctl import ThreadpoolController

    _set_variables(variables)  # The import sets one.
    return {pool.filepath: pool for pool in ThreadpoolController().lib_controllers}


_LIBRARIES = {
    "sys": _Library("sys", _read_interpreter, lambda _, name, value: getattr(sys, f"set{name}")(value)),
    "gc": _Library("gc", lambda _: {"threshold": gc.get_threshold(), "on": gc.isenabled()}, _write_collector),
    "warnings": _Library("warnings", _read_warnings, _write_warnings),
    "logging": _Library("logging", _read_logging, _write_logging),
    "locale": _Library(
        "locale",
        lambda locale: {"all": locale.setlocale(locale.LC_ALL)},
        lambda locale, _, value: locale.setlocale(locale.LC_ALL, value),
    ),
    "decimal": _Library(
        "decimal", _read_decimal, lambda decimal, *option: setattr(decimal.getcontext(), *option), True
    ),
    "numpy": _Library(
        "numpy",
        lambda np: {"errors": np.geterr(), "buffer": np.getbufsize(), "printing": _printing(np)},
        _write_numpy,
        True,
    ),
    "BLAS and OpenMP": _Library(
        "numpy",
        lambda _: {file: pool.num_threads for file, pool in _thread_pools().items()},
        lambda _, file, count: _thread_pools()[file].set_num_threads(count),
    ),
    "numba": _Library("numba", _read_numba, lambda numba, *option: setattr(numba.config, *option)),
    "numba's threads": _Library("numba", _read_threads, lambda numba, _, n: numba.set_num_threads(n), True),
    "jax": _Library(
        "jax", lambda jax: dict(jax.config.values), lambda jax, *option: jax.config.update(*option)
    ),
    "pandas": _Library("pandas", _read_pandas, lambda pandas, *option: pandas.set_option(*option)),
}

_wanted: dict[str, bytes] = {}  # by library, what this process was told to take on
_defaults: dict[str, Options] = {}  # by library, as importing it left them
_watched: set[str] = set()
_of_cells: dict[str, bytes] = {}  # what belongs to the thread that runs a notebook's cells


class Start(NamedTuple):
    variables: dict[str, str]
    import_path: list[str]
    cpus: set[int]


def start() -> Start:
    path = [str(Path(entry).absolute()) for entry in sys.path]
    return Start(dict(os.environ), path, system.allowed_cpus())


@dataclass(frozen=True)
class Settings:
    start: Start
    folder: Path
    # Pickled apart, since unpickling may import the library. Each has the library's version and its options.
    libraries: Mapping[str, bytes]
    objects: int  # that the collector tracks

    def apply(self) -> None:
        """Make this child process the user's. What they have not imported goes back to its defaults."""
        _set_variables(self.start.variables | own_variables)
        sys.path[:] = self.start.import_path
        importlib.invalidate_caches()
        os.chdir(self.folder)
        apply_to_libraries(self.libraries)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """For code that runs in the user's own process, on any thread. What it sets is undone afterwards."""
        variables, path, folder = dict(os.environ), list(sys.path), Path.cwd()
        # A library that the block imports may add filters of warnings, which must stay.
        before = {name: _read(name) for name in _loaded() if name != "warnings"}
        for name in self.libraries.keys() & before.keys():
            if _LIBRARIES[name].of_a_thread:
                _write(name, pickle.loads(self.libraries[name])[1], before[name])
        try:
            yield
        finally:
            _set_variables(variables)
            sys.path[:] = path
            os.chdir(folder)
            for name, options in before.items():
                _write(name, options, _read(name))

    def compile_alike(self) -> bool:
        """Whether numba has these options in this process. Its compiled code would keep any others."""
        if "numba" not in _defaults:
            return True
        now = _read("numba")
        wanted = pickle.loads(self.libraries["numba"])[1] if "numba" in self.libraries else _defaults["numba"]
        return all(now.get(name, value) == value for name, value in wanted.items())

    def concerning(self, names: Collection[str]) -> str:
        """What could change the time of code that uses these names, in a form that any process repeats."""
        variables = self.start.variables.items()
        used = [(k, v) for k, v in sorted(variables) if k in names or k.startswith(_VARIABLES_OF_LIBRARIES)]
        modules = {"decimal", "numba", "jax", "pandas"} & {*names}
        options = (own for name, own in self.libraries.items() if _LIBRARIES[name].module in modules)
        return repr([used, *map(pickle.loads, options)])


def current() -> Settings:
    libraries = {name: _pickled(name) for name in _loaded()}
    if threading.current_thread() is not threading.main_thread():
        libraries |= _of_cells
    return Settings(start(), Path.cwd(), libraries, collector.count_objects())


def follow_cells() -> None:
    """From now on another thread, such as that of a panel's buttons, goes by the settings of the cells."""
    _remember_thread()
    if shell := (ipython := sys.modules.get("IPython")) and ipython.get_ipython():
        shell.events.register("post_run_cell", _remember_thread)


def _remember_thread(*_: object) -> None:
    if threading.current_thread() is threading.main_thread():
        _of_cells.update({name: _pickled(name) for name in _loaded() if _LIBRARIES[name].of_a_thread})


def apply_to_libraries(libraries: Mapping[str, bytes]) -> None:
    _wanted.clear()
    _wanted.update(libraries)
    for name, library in _LIBRARIES.items():
        if name not in _watched:
            _watched.add(name)
            wrapt.register_post_import_hook(functools.partial(_take_on, name), library.module)
        elif name in _defaults:
            _take_on(name)


def _take_on(name: str, module: Any = None) -> None:
    options = _defaults.setdefault(name, now := _read(name))
    if name in _wanted:
        with contextlib.suppress(ImportError, AttributeError):  # a type that another release lacks
            version, options = pickle.loads(_wanted[name])
            options = {
                k: v for k, v in options.items() if version == _version(name) or k in _IN_EVERY_RELEASE
            }
    _write(name, {k: v for k, v in options.items() if not _is_given(name, k)}, now)


def _is_given(library: str, option: str) -> bool:
    """Whether a variable that this process alone was started with decides the option."""
    if library in ("BLAS and OpenMP", "numba's threads"):
        return any(name.endswith("_NUM_THREADS") for name in own_variables)
    names = {"numba": (option, f"NUMBA_{option}"), "jax": (option.upper(),)}.get(library, ())
    return any(name in own_variables for name in names)


def _loaded() -> list[str]:
    return [name for name, library in _LIBRARIES.items() if sys.modules.get(library.module)]


def _module(name: str) -> Any:
    return sys.modules[_LIBRARIES[name].module]


def _version(name: str) -> Any:
    return vars(_module(name)).get("__version__")


def _read(name: str) -> Options:
    return _LIBRARIES[name].read(_module(name))


def _pickled(name: str) -> bytes:
    return pickling.dumps((_version(name), _read(name)))


def _write(name: str, options: Options, now: Options) -> None:
    for option, value in options.items():
        if option in now and now[option] != value:
            with warnings.catch_warnings(action="ignore") if name != "warnings" else contextlib.nullcontext():
                _LIBRARIES[name].write(_module(name), option, value)


def _set_variables(wanted: Mapping[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in wanted.items() if os.environ.get(name) != value})
