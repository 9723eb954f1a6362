"""An asv suite in a guest, found and set up by asv's own runner."""

import ast
import contextlib
import hashlib
import importlib
import itertools
import os
import pickle
import pkgutil
import re
import shutil
import sys
import tempfile
import timeit
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks, update_sys_path

from xlalab import system
from xlalab.errors import XlalabError, one_line
from xlalab.measure.child.activity import announce_running
from xlalab.measure.guests import imports
from xlalab.measure.guests.program import CaseNote, Examination, PickledCase
from xlalab.measure.revisions.listing import Entry, Listed, Listing, SuiteProgram, Unimported, seed
from xlalab.measure.revisions.suite_copy import copy_of
from xlalab.measure.timers.interface import MOST_ITERATIONS, Timing
from xlalab.measure.timers.suite_calls import Arguments, SuiteCalls

_KINDS = {"time": "time", "peakmemory": "peakmem"}  # asv's kinds of benchmark, and the metric of each
# A set-up empties the processor's caches. That can explain a slow call of up to these seconds, and is
# reported if it slows the call by this factor.
_COLD_CALL, _FAR_SLOWER = 200e-6, 3
_TRIES, _PROBE_SECONDS = 3, 0.2
_SAVED = "cache.pickle"
_LEAST_DATA = 256  # bytes
_SKIPS = ("Skipped", "SkipTest")  # pytest's and unittest's
_NO_CACHE = "none"


class Where(NamedTuple):
    root: Path
    module: str
    benchmark: str
    values: Sequence[tuple[str, int]]  # each parameter's text and position


@dataclass
class AsvProgram(SuiteProgram):
    modules: Sequence[str] | None = None  # those to import, or None for all
    top: Path = Path()  # the highest folder above the suite in which it may look for files

    def begin(self, folder: Path) -> None:
        self._folder = folder
        self._benchmark: Any = None
        os.chdir(folder)
        self._found = self._discovered(self.root, self.modules)

    def listing(self) -> Listing:
        cases = [
            case
            for module, benchmark in self._found.values()
            for case in _cases(self.root, module, benchmark)
        ]
        starts = [".".join(filter(None, [self.root.name, module])) for module in self.modules or [""]]
        errors = (each for start in starts for each in _import_errors(start))
        return Listing(cases, [Unimported(name, one_line(error), _is_skip(error)) for name, error in errors])

    def examine(self, case: PickledCase, reference: str | None) -> Examination:
        """The reference is the digest of the base's cache, once the base has run the case."""
        if isinstance(entry := self.entries[case.name], CaseNote):
            return Examination([entry], admitted=False)
        try:
            if self._set_up(entry.where, 0):
                raise SkipNotImplemented
            announce_running()
            self._benchmark.func(*self._benchmark._build_params())
        except SkipNotImplemented:
            return self.skipped(reference)
        except Exception as error:
            with contextlib.suppress(Exception):  # A teardown that fails too would hide the cause.
                self.close()
            return self.raised(entry, error)
        if refusal := self.without_its_side():
            return refusal
        is_timed, digest = self._benchmark.type == "time", self._cache_digest()
        notes = list(self._cold_call()) if is_timed and self._benchmark._setups else []
        if reference and digest and digest != reference and self._cache_varies():
            notes.append(CaseNote("other_cache", None, {}))
        return Examination(notes, timed=is_timed, reference=digest)

    def open(self, case: PickledCase, needs: Mapping[str, Any], seed: int, process: int) -> int:
        entry = self.entries[case.name]
        assert isinstance(entry, Entry)
        if self._set_up(entry.where, seed):
            raise XlalabError("it skips itself in some processes and not in others")
        self._used = False
        return MOST_ITERATIONS

    def time(self, iterations: int) -> Timing:
        """As in asv, a benchmark with a set-up gets it before every call."""
        benchmark = self._benchmark

        def prepare() -> Arguments:
            if benchmark._setups and self._used:
                benchmark.do_teardown()
                benchmark.do_setup()
            self._used = True
            return benchmark._build_params(), {}

        calls = SuiteCalls(benchmark.func, prepare, self.with_cpu, benchmark.timer)
        return (calls.each_prepared if benchmark._setups else calls.in_one_block)(iterations)

    def costs(self) -> Mapping[str, float]:
        is_timed = self._benchmark.type == "time"
        return {} if is_timed else {_KINDS[self._benchmark.type]: float(self._benchmark.do_run())}

    def close(self) -> None:
        benchmark, self._benchmark = self._benchmark, None
        if benchmark:
            benchmark.do_teardown()

    def _discovered(self, root: Path, modules: Sequence[str] | None) -> dict[str, tuple[str, Any]]:
        """Each benchmark with its module, by name. A file that cannot be imported is left out."""
        for name in [name for name in sys.modules if name.partition(".")[0] == root.name]:
            del sys.modules[name]
        imports.exempt.add(root.name)
        update_sys_path(str(self._copy_of(root)))
        found = {}
        for module in _all_modules(root) if modules is None else modules:
            for each in disc_benchmarks(
                ".".join(filter(None, [root.name, module])), ignore_import_errors=True
            ):
                found[each.name] = module, each
        return found

    def _copy_of(self, root: Path, cache: str | None = None) -> Path:
        """This side's copy of the suite as one `setup_cache` has left it, or with no `cache` as it is.

        The copies take turns at one path, which modules may have noted when they were imported.
        """
        top = self.top if self.top in root.parents else root.parent
        home = self._folder / _digest(str(root).encode())
        copy, label = copy_of(root, top, home / "top"), home / "label"
        current = label.read_text() if label.exists() else _NO_CACHE
        if cache and cache != current:
            copy.rename(home / current)
            if (home / cache).exists():
                (home / cache).rename(copy)
            else:
                shutil.copytree(home / _NO_CACHE, copy)
            label.write_text(cache)
        return copy

    def _set_up(self, where: Where, number: int) -> bool:
        """Set a case up, and return whether it skips itself."""
        found = self._found if where.root == self.root else self._discovered(where.root, [where.module])
        benchmark = found[where.benchmark][1]
        index = 0
        for texts, (text, position) in zip(_texts(benchmark), where.values, strict=True):
            # The order of a set's members differs between processes.
            index = index * len(texts) + (texts.index(text) if text in texts else position)
        if where.values:
            benchmark.set_param_idx(index)
        if benchmark.setup_cache_key is None:
            self._copy_of(where.root, _NO_CACHE)
        else:
            # `setup_cache` runs once for each variant, in the folder where its benchmarks then run too.
            self._copy_of(where.root, key := _digest(f"{where.root} {benchmark.setup_cache_key}".encode()))
            (self._folder / key).mkdir(exist_ok=True)
            os.chdir(self._folder / key)
            if not Path(_SAVED).exists():
                Path(_SAVED).write_bytes(_made_cache(benchmark))
            benchmark.set_cache(pickle.loads(Path(_SAVED).read_bytes()))
        seed(number)
        try:
            skips = bool(benchmark.do_setup())
        except SkipNotImplemented:
            skips = True
        self._benchmark, self._used = None if skips else benchmark, True
        return skips

    def _cache_digest(self) -> str:
        """It is empty for a cache that is too small to be data, such as a file's name."""
        saved = Path(_SAVED).read_bytes() if self._benchmark.setup_cache_key is not None else b""
        return _digest(saved) if len(saved) > _LEAST_DATA else ""

    def _cache_varies(self) -> bool:
        if not (answer := Path("cache.varies")).exists():
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                again = _made_cache(self._benchmark)
            answer.write_text("yes" * (again != Path(_SAVED).read_bytes()))
        return bool(answer.read_text())

    def _cold_call(self) -> Iterator[CaseNote]:
        first = self.time(1)
        tries = _TRIES if first["gross"] < _PROBE_SECONDS else 0
        if first["time"] > _FAR_SLOWER * _COLD_CALL:
            return
        cold = min([first["time"], *(self.time(1)["time"] for _ in range(tries))])
        function, arguments, warm = self._benchmark.func, self._benchmark._build_params(), cold
        # Without its set-up it may fail, or never end.
        with contextlib.suppress(Exception), system.interrupt_after(_PROBE_SECONDS):
            warm = min(timeit.repeat(lambda: function(*arguments), number=1, repeat=_TRIES))
        if _FAR_SLOWER * warm < cold < _COLD_CALL:
            yield CaseNote("cold_call", self.name, {"seconds": cold, "later": warm})


def _all_modules(root: Path) -> list[str]:
    """The suite's own package comes first, so that each benchmark ends up with the module that holds it."""
    return ["", *(module.name for module in pkgutil.iter_modules([str(root)]))]


def _import_errors(name: str) -> Iterator[tuple[str, BaseException]]:
    """The errors from importing a module and the modules within it."""
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        yield name.partition(".")[2] or name, error
    else:
        for inner in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{name}."):
            yield from _import_errors(inner.name)


def _is_skip(error: BaseException) -> bool:
    return isinstance(error, NotImplementedError | SkipNotImplemented) or type(error).__name__ in _SKIPS


def _texts(benchmark: Any) -> list[list[str]]:
    """Each parameter's values as asv writes them, without the addresses that it leaves in."""
    axes = [[re.sub(r" at 0x[0-9a-f]+", "", text) for text in axis] for axis in benchmark.params]
    return [
        [f"{text} ({axis[:i].count(text)})" if axis.count(text) > 1 else text for i, text in enumerate(axis)]
        for axis in axes
    ]


def _cases(root: Path, module: str, benchmark: Any) -> Iterator[Listed]:
    """Named as asv names them. The benchmark is their family.

    On another side an object is the one at the same position, as in asv. A number or a text must be equal.
    """
    names = [
        f"{name} {i}" if benchmark.param_names.count(name) > 1 else name
        for i, name in enumerate(benchmark.param_names, 1)
    ]
    can_run = benchmark.type in _KINDS and not type(benchmark).__name__.startswith("Timeraw")
    axes = [[(text, position) for position, text in enumerate(axis)] for axis in _texts(benchmark)]
    for values in itertools.product(*axes):
        texts = [text for text, _ in values]
        key = benchmark.name, *(position if _value(text) is text else text for text, position in values)
        yield Listed(
            f"{benchmark.name}({', '.join(texts)})" if texts else benchmark.name,
            benchmark.name,
            dict(zip(names, map(_value, texts), strict=True)),
            module,
            Where(root, module, benchmark.name, values),
            key,
            benchmark.version,
            benchmark.timeout,
            can_run,
        )


def _value(text: str) -> Any:
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        if isinstance(
            value := ast.literal_eval(re.sub(r"^np\.\w+\((.*)\)$", r"\1", text)), int | float | str
        ):
            return value
    return text


def _made_cache(benchmark: Any) -> bytes:
    seed(0)
    return pickle.dumps(benchmark.do_setup_cache())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
