"""XLA's own C++, from the released wheels on either side of a change."""

import ctypes
import platform
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xlalab.errors import InputError, XlalabError
from xlalab.measure import shelf, tools
from xlalab.measure.cpp import toolchain
from xlalab.measure.experiment import Experiment
from xlalab.measure.guests.program import CaseNote, Examination, GuestSpec, PickledCase
from xlalab.measure.timers.interface import Timing

if TYPE_CHECKING:
    from xlalab.studies.study import Study

_DRIVERS = Path(__file__).with_name("drivers")
_LIBRARIES = ("libtensorflow_cc.so.2", "libtensorflow_framework.so.2")
# The headers and libraries do not depend on Python's version, and every one of these wheels has this one.
_WHEEL = ("--python-version=3.11", "--python-platform=x86_64-manylinux_2_28", "--only-binary=:all:")
_MOST_WHEELS = 10
_SIDES = ("old", "new")


@dataclass(frozen=True)
class Releases:
    package: str
    old: str
    new: str
    megabytes: int  # of one wheel
    also_changed: str  # what else lies between them
    arguments: Sequence[str] = ()  # the parameters that its driver takes

    @property
    def label(self) -> str:
        return f"{self.package} {self.old} → {self.new}"


def real_experiment(study: "Study", say: Callable[[str], object] = lambda words: None) -> Experiment:
    """The published cases on the two releases. `say` is told of each download and build before it starts."""
    if not (releases := study.releases):
        raise InputError(f"no pair of releases is known for {study.name}, so it has no real run")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise XlalabError("XLA's releases are run on Linux on x86-64 only")
    # XLA is built with clang, and g++ makes far slower code of its FFI header.
    compiler = toolchain.find_compiler(("clang++", "c++", "g++"))
    versions = dict(zip(_SIDES, (releases.old, releases.new), strict=True))
    wheels = {side: f"{releases.package}=={version}" for side, version in versions.items()}
    if missing := [wheel for wheel in wheels.values() if not shelf.place("wheels", wheel).is_dir()]:
        size, where = releases.megabytes * len(missing), shelf.place("wheels", "").parent
        say(f"downloading {' and '.join(missing)}, about {size} MB, into {where}")
    folders = {side: _fetched(wheel) for side, wheel in wheels.items()}
    say(f"building the driver with {compiler.name}")
    model = study.experiment(variants=_SIDES)
    arguments = {case.name: [str(case.params[name]) for name in releases.arguments] for case in model.cases}
    sides = {
        side: GuestSpec(
            _Driver(_built(study.name, side, folder, compiler), arguments),
            f"{releases.package} {versions[side]}, built with {compiler.name}",
        )
        for side, folder in folders.items()
    }
    name, command = f"{study.name}, XLA's releases", f"xlalab run {study.name} --real"
    return replace(model, name=name, guests=sides, command=command)


def _fetched(wheel: str) -> Path:
    """A folder with the wheel's headers and libraries. The rest of it is not kept."""

    def fetch(folder: Path) -> None:
        whole = folder / "wheel"
        options = ("--no-deps", "--no-cache", "--python", sys.executable, "--target", whole, *_WHEEL)
        tools.uv("pip", "install", *options, wheel, failure=f"cannot download {wheel}")
        for part in ("include", *_LIBRARIES):
            for found in whole.glob(f"*/{part}"):
                found.rename(folder / part)
        shutil.rmtree(whole)

    return shelf.folder_for("wheels", wheel, fetch, _MOST_WHEELS)


def _built(study: str, side: str, wheel: Path, compiler: toolchain.Compiler) -> toolchain.Build:
    include = wheel / "include"
    flags = ["-std=c++17", "-DNDEBUG", "-w", f"-DNEW={int(side == 'new')}", f"-I{include}"]
    if (wheel / _LIBRARIES[0]).exists():
        flags += ["-D_GLIBCXX_USE_CXX11_ABI=1", "-DEIGEN_MAX_ALIGN_BYTES=64"]
        flags += [f"-I{include}/external/{part}" for part in ("highwayhash", "farmhash_archive/src")]
        flags += [f"-L{wheel}", *(f"-l:{library}" for library in _LIBRARIES), f"-Wl,-rpath,{wheel}"]
        # Without the script, the library would use our copies of its inline functions.
        flags += [f"-Wl,--version-script={_DRIVERS / 'exports.map'}"]
        flags += ["-fuse-ld=gold"] if shutil.which("ld.gold") else []  # several times as fast here
    return toolchain.build(f'#include "{_DRIVERS / study}.cc"\n', flags, compiler, wheel)


@dataclass
class _Driver:
    """Runs in a guest, since two releases of a library cannot share a process."""

    build: toolchain.Build
    arguments: Mapping[str, list[str]]  # by case

    def examine(self, case: PickledCase, reference: Any) -> Examination:
        self.open(case, {}, 0, 0)
        if not self._library.is_right(self._state):
            raise XlalabError("the release gives a wrong answer")
        in_library = any(flag.startswith("-l") for flag in self.build.flags)
        return Examination([CaseNote("library_stays", None, {})] * in_library, placed=True)

    def open(self, case: PickledCase, advice: Mapping[str, Any], seed: int, process: int) -> int:
        self._library = library = ctypes.CDLL(str(self.build.linked(process)))
        library.make.restype = ctypes.c_void_p
        words = [word.encode() for word in self.arguments[case[0]]]
        self._state = ctypes.c_void_p(library.make((ctypes.c_char_p * len(words))(*words)))
        return 2**30

    def time(self, iterations: int) -> Timing:
        repeat, count = self._library.repeat, ctypes.c_int64(iterations)
        cpu_start, start = time.process_time(), time.perf_counter()
        repeat(self._state, count)
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        return {"time": wall / iterations, "cpu": max(cpu, 1e-9) / iterations}

    def costs(self) -> Mapping[str, float]:
        return {}

    def close(self) -> None:
        self._library.drop(self._state)
