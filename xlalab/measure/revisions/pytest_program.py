"""A pytest-benchmark or pytest-codspeed suite in a guest.

pytest runs each test with its fixtures. The test stops inside its `benchmark` fixture, where it is timed.
"""

import contextlib
import inspect
import io
import itertools
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xlalab.errors import XlalabError, one_line
from xlalab.measure.child.activity import announce_running
from xlalab.measure.child.process import Resume, serve_within
from xlalab.measure.guests import imports
from xlalab.measure.guests.program import CaseNote, Examination, PickledCase
from xlalab.measure.revisions.listing import Entry, Listed, Listing, SuiteProgram, Unimported, seed
from xlalab.measure.revisions.suite_copy import copy_of
from xlalab.measure.timers.interface import MOST_ITERATIONS, Timing
from xlalab.measure.timers.suite_calls import Arguments, SuiteCalls

FIXTURES = ("benchmark", "codspeed_benchmark")
# These would time the test themselves, slow it, stop it, or run it elsewhere.
_LEFT_OUT = (
    "benchmark",
    "codspeed",
    "cacheprovider",
    "xdist",
    "pytest_cov",
    "randomly",
    "timeout",
    "faulthandler",
)
# A conftest.py may read the options and implement the hooks of the plugins that ours stands in for.
_OPTIONS = {
    "codspeed": True,
    "benchmark-only": True,
    "benchmark-enable": True,
    "benchmark-skip": False,
    "benchmark-disable": False,
}
# The project's settings for the plugins that are left out must be no error.
_OVERRIDES = (
    *(
        word
        for name in ("addopts=", "required_plugins=", "strict=0", "strict_config=0", "strict_markers=0")
        for word in ("-o", name)
    ),
    *("-Wignore::pytest.PytestWarning", "--assert=plain", "--capture=no", "--continue-on-collection-errors"),
)
_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_IMPORT_MODE = re.compile(r"^[^#\n]*--import-mode\W+(importlib|append)", re.M)
_TESTS = re.compile(r"(?i)_?(tests?|testing|perf(ormance)?|bench(es|marks?)?)(_\w+)?")
_FAR_QUICKER, _NOTICEABLE = 3, 1e-3


class _Fixture:
    """What a test is given as `benchmark`."""

    enabled, disabled, stats = False, True, None  # as under --benchmark-disable, since it has no statistics

    def __init__(self, name: str, measure: Callable[["_Fixture"], None]) -> None:
        self.name, self._measure = name, measure
        self.group = None
        self.extra_info: dict[str, Any] = {}

    def __call__(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        return self.pedantic(function, arguments, keywords, rounds=2)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Arguments | None] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        self.target, self._given, self._setup, self._teardown = target, (args, kwargs or {}), setup, teardown
        self.is_called_once = rounds * iterations + warmup_rounds == 1 and not setup
        self._used: Arguments | None = None
        arguments, keywords = self._prepare()
        announce_running()
        start = time.perf_counter()
        result = target(*arguments, **keywords)
        self.first_seconds = time.perf_counter() - start
        self._measure(self)
        self._tear_down()
        return result

    def time(self, iterations: int, with_cpu: bool = False) -> Timing:
        calls = SuiteCalls(self.target, self._prepare, with_cpu)
        return (calls.each_prepared if self._setup or self._teardown else calls.in_one_block)(iterations)

    def _prepare(self) -> Arguments:
        self._tear_down()
        self._used = (self._setup() if self._setup else None) or self._given
        return self._used

    def _tear_down(self) -> None:
        used, self._used = self._used, None
        if used and self._teardown:
            self._teardown(*used[0], **used[1])


@dataclass
class PytestProgram(SuiteProgram):
    top: Path = Path()  # the checkout
    targets: Sequence[Path] = ()  # the files to collect

    def begin(self, folder: Path) -> None:
        """The session never ends. Its jobs are done from inside it, once the tests are collected."""
        try:
            import pytest
        except ImportError:
            raise XlalabError("a pytest suite needs pytest: install it in your environment") from None
        self._items: dict[str, Any] = {}
        self._unimported: list[Unimported] = []
        self._measure: Callable[[_Fixture], None] = lambda fixture: None
        self._reports: list[tuple[Any, Any]] = []
        self._is_open, self._problem = False, ""
        targets = [self._copied(file, folder / "top") for file in self.targets]
        here = Path.cwd() if Path.cwd().is_relative_to(self.top) else self.top
        os.chdir(folder / "top" / here.relative_to(self.top))
        imports.exempt.add("conftest")
        os.environ["PY_IGNORE_IMPORTMISMATCH"] = "1"  # A package's conftest.py comes from the revision.
        options = [word for plugin in _LEFT_OUT for word in ("-p", f"no:{plugin}")]
        options += [*_OVERRIDES, *self._import_mode(), "--basetemp", str(folder / "pytest")]
        with contextlib.redirect_stderr(complaints := io.StringIO()):
            pytest.main([*options, *map(str, targets)], [_plugin(self)])
        raise XlalabError(
            self._problem or f"pytest could not start: {' '.join(complaints.getvalue().split())[-300:]}"
        )

    def _copied(self, file: Path, mirror: Path) -> Path:
        """Every side runs the working tree's tests, even where they lie inside the package."""
        folders = (each for each in reversed(file.parents) if self.top in each.parents)
        tests = next((each for each in folders if _TESTS.fullmatch(each.name)), file)
        packages = itertools.takewhile(lambda folder: (folder / "__init__.py").exists(), tests.parents)
        name = ".".join(reversed([tests.stem, *(folder.name for folder in packages)]))
        imports.kept[name] = copy_of(tests, self.top, mirror).parent
        return mirror / file.relative_to(self.top)

    def _import_mode(self) -> list[str]:
        """The one option of the project's `addopts` that decides what a test is."""
        files = (
            each / name
            for each in self.targets[0].parents
            if each.is_relative_to(self.top)
            for name in _SETTINGS
        )
        texts = (file.read_text(errors="replace") for file in files if file.is_file())
        return [f"--import-mode={found[1]}" for found in map(_IMPORT_MODE.search, texts) if found][:1]

    def is_suites(self, file: str) -> bool:
        return Path(file).name == "conftest.py" or Path(file).name.startswith("test_")

    def listing(self) -> Listing:
        return Listing([_listed(item) for item in self._items.values()], self._unimported)

    def examine(self, case: PickledCase, reference: bool | None) -> Examination:
        """The test runs to its end, so that its own assertions check the answer."""
        if isinstance(entry := self.entries[case.name], CaseNote):
            return Examination([entry], admitted=False)
        fixtures: list[_Fixture] = []
        notes: list[CaseNote] = []

        if error := self._run(entry, 0, fixtures.append):
            return self.raised(entry, error)
        if not fixtures:
            return self.skipped(reference)
        if fixtures[0].is_called_once and fixtures[0].first_seconds > _NOTICEABLE:
            self._run(entry, 0, lambda fixture: notes.extend(self._on_later_calls(fixture)))
        return self.without_its_side() or Examination(notes, reference=True)

    def _on_later_calls(self, fixture: _Fixture) -> Iterator[CaseNote]:
        """In this second run of the test, nothing is imported or compiled any more."""
        if _FAR_QUICKER * (later := fixture.time(1)["time"]) < fixture.first_seconds > _NOTICEABLE:
            yield CaseNote("once_only", self.name, {"seconds": fixture.first_seconds, "later": later})

    def open(self, case: PickledCase, needs: Mapping[str, Any], seed: int, process: int) -> Any:
        """Its reply comes from inside the test, and its end is the reply to `close`."""
        entry = self.entries[case.name]
        reached: list[_Fixture] = []
        assert isinstance(entry, Entry)

        def wait_for_jobs(fixture: _Fixture) -> None:
            if not reached:
                reached.append(fixture)
                self._open, self._is_open = fixture, True
                serve_within(MOST_ITERATIONS)

        error = self._run(entry, seed, wait_for_jobs)
        if not reached:
            raise error or XlalabError("it skips itself in some processes and not in others")

    def time(self, iterations: int) -> Timing:
        return self._open.time(iterations, self.with_cpu)

    def costs(self) -> Mapping[str, float]:
        return {}

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            raise Resume

    def _run(self, entry: Entry, number: int, measure: Callable[[_Fixture], None]) -> Exception | None:
        item, self._measure, self._reports = self._items[entry.where], measure, []
        seed(number)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return next((XlalabError(one_line(error)) for report, error in self._reports if report.failed), None)


def _listed(item: Any) -> Listed:
    given = getattr(getattr(item, "callspec", None), "params", {})
    params = {name: _plain(name, value, item.callspec.indices[name]) for name, value in given.items()}
    module, family = item.nodeid.partition("::")[0], item.nodeid.partition("[")[0]
    return Listed(item.nodeid, family, params, module, item.nodeid, item.nodeid)


def _plain(name: str, value: Any, position: int) -> Any:
    if type(value) in (int, float, bool) or (type(value) is str and len(value) < 60):
        return value
    text = getattr(value, "__name__", None) or re.sub(r" at 0x[0-9a-f]+", "", repr(value))
    return text if len(text) < 60 and "<" not in text else f"{name}{position}"


def _plugin(program: PytestProgram) -> object:
    import pytest

    class Plugin:
        @pytest.fixture
        def benchmark(self, request: Any) -> _Fixture:
            return _Fixture(request.node.name, program._measure)

        @pytest.fixture
        def codspeed_benchmark(self, request: Any) -> _Fixture:
            return _Fixture(request.node.name, program._measure)

        def pytest_addoption(self, parser: Any) -> None:
            for name, is_set in _OPTIONS.items():
                parser.addoption(f"--{name}", action="store_true", default=is_set)

        def pytest_configure(self, config: Any) -> None:
            for marker in FIXTURES:
                config.addinivalue_line("markers", f"{marker}: a benchmark")
            config.pluginmanager.check_pending = lambda: None  # Hooks of the plugins that were left out.

        @pytest.hookimpl(wrapper=True)
        def pytest_load_initial_conftests(self) -> Iterator[None]:
            try:
                return (yield)
            except Exception as error:
                program._problem = one_line(getattr(error, "cause", error))
                raise

        def pytest_collectreport(self, report: Any) -> None:
            if not report.passed:
                said = re.findall(r"^E +(\S.*)", report.longreprtext, re.M) or [report.longreprtext[-200:]]
                program._unimported.append(Unimported(report.nodeid, said[-1], report.skipped))

        def pytest_runtestloop(self, session: Any) -> bool:
            program._items = {item.nodeid: item for item in session.items if _is_benchmark(item)}
            for item in program._items.values():
                if Path(item.module.__file__) != item.path:
                    program._problem = (
                        f"{item.nodeid} has the name of another module: give its folder an __init__.py"
                    )
                    return True
            with contextlib.redirect_stderr(sys.__stderr__):
                serve_within(None)
            return True

        @pytest.hookimpl(tryfirst=True)
        def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
            """pytest-codspeed times the whole of a marked test that takes no fixture for it."""
            if {*FIXTURES} & {*pyfuncitem.fixturenames}:
                return None
            taken = inspect.signature(pyfuncitem.obj).parameters.keys() & pyfuncitem.funcargs.keys()
            fixture = _Fixture(pyfuncitem.name, program._measure)
            fixture.pedantic(pyfuncitem.obj, kwargs={name: pyfuncitem.funcargs[name] for name in taken})
            return True

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(self, call: Any) -> Iterator[Any]:
            report = yield
            program._reports.append((report, call.excinfo and call.excinfo.value))
            return report

    return Plugin()


def _is_benchmark(item: Any) -> bool:
    return any(
        name in getattr(item, "fixturenames", ()) or item.get_closest_marker(name) for name in FIXTURES
    )
