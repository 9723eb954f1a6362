"""XLA's own C++, from released wheels: on either side of a change, or from then on."""

import ctypes
import platform
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xlalab import build_cache, system
from xlalab.errors import InputError, XlalabError
from xlalab.measure import tools
from xlalab.measure.cpp import toolchain
from xlalab.measure.experiment import Experiment
from xlalab.measure.guests.program import CaseNote, Examination, GuestSpec, PickledCase
from xlalab.measure.timers.interface import Timing
from xlalab.results.summary import listed
from xlalab.studies.claim import Releases
from xlalab.studies.published import BASE, CHANGED, RELEASES

if TYPE_CHECKING:
    from xlalab.studies.study import Study

_DRIVERS = Path(__file__).with_name("drivers")
_LIBRARIES = ("libtensorflow_cc.so.2", "libtensorflow_framework.so.2")
# The headers and libraries do not depend on Python's version, and every one of these wheels has this one.
_WHEEL = ("--python-version=3.12", "--python-platform=x86_64-manylinux_2_28", "--only-binary=:all:")
# As pip does, go on to the next index if one has the release only for another Python.
_ANY_INDEX = "--index-strategy=unsafe-best-match"
_MOST_WHEELS = 20

Say = Callable[[str], object]  # is told of each download and build before it starts


def real_experiment(study: "Study", say: Say = lambda words: None) -> Experiment:
    """The published cases on the two releases."""
    releases = _releases_of(study)
    return release_experiment(study, {BASE: releases.old, CHANGED: releases.new}, say)


def history_experiment(study: "Study", say: Say = lambda words: None) -> Experiment:
    """A few of the published cases on each minor release, from the one before the change to the newest."""
    releases = _releases_of(study)
    real = release_experiment(study, {version: version for version in releases.versions}, say)
    return replace(
        real,
        name=f"{study.name} over {releases.package}'s releases",
        cases=[case for case in real.cases if case.name in releases.followed],
        command=f"{real.command} --history",
        timeline=True,
    )


def _releases_of(study: "Study") -> Releases:
    if not study.releases:
        raise InputError(f"no pair of releases is known for {study.name}, so it has no real run")
    return study.releases


def release_experiment(
    study: "Study", versions: Mapping[str, str], say: Say = lambda words: None
) -> Experiment:
    """The published cases, with a release for each variant."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise XlalabError("XLA's releases are run on Linux on x86-64 only")
    # XLA is built with clang, and g++ makes far slower code of its FFI header.
    releases, compiler = _releases_of(study), toolchain.find_compiler(("clang++", "c++", "g++"))
    wheels = {version: f"{releases.package}=={version}" for version in versions.values()}
    if missing := [wheel for wheel in wheels.values() if not build_cache.place("wheels", wheel).is_dir()]:
        size, where = releases.megabytes * len(missing), build_cache.place("wheels", "").parent
        say(f"downloading {listed(missing)}, about {size} MB, into {where}")
    folders = {version: _fetched(wheel) for version, wheel in wheels.items()}
    model = study.experiment(variants=(BASE, CHANGED))
    arguments = {case.name: [str(case.params[name]) for name in releases.arguments] for case in model.cases}
    guests = {}
    for variant, version in versions.items():
        say(f"building the driver for {version} with {compiler.name}")
        build = _built(study.name, version, version != releases.old, folders[version], compiler)
        origin = f"{releases.package} {version}, built with {compiler.name}"
        guests[variant] = GuestSpec(_Driver(build, arguments), origin)
    variants: Any = dict.fromkeys(guests)
    name, command = f"{study.name}, {RELEASES}", f"xlalab run {study.name} --real"
    return replace(model, name=name, variants=variants, guests=guests, command=command)


def _fetched(wheel: str) -> Path:
    """A folder with the wheel's headers and libraries. The rest of it is not kept."""

    def fetch(folder: Path) -> None:
        whole = folder / "wheel"
        options = ("--no-deps", "--no-cache", "--python", sys.executable, "--target", whole, *_WHEEL)
        tools.uv("pip", "install", *options, _ANY_INDEX, wheel, failure=f"cannot download {wheel}")
        for part in ("include", *_LIBRARIES):
            for found in whole.glob(f"*/{part}"):
                found.rename(folder / part)
        shutil.rmtree(whole)

    return build_cache.folder_for("wheels", wheel, fetch, _MOST_WHEELS)


def _built(
    study: str, version: str, has_change: bool, wheel: Path, compiler: toolchain.Compiler
) -> toolchain.Build:
    include = wheel / "include"
    flags = ["-std=c++17", "-DNDEBUG", "-w", f"-I{include}"]
    flags += [f"-DNEW={int(has_change)}", f"-DMINOR={version.split('.')[1]}"]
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

    def open(self, case: PickledCase, needs: Mapping[str, Any], seed: int, process: int) -> int:
        system.settle_allocator()
        self._library = library = ctypes.CDLL(str(self.build.linked(process)))
        library.make.restype = ctypes.c_void_p
        words = [word.encode() for word in self.arguments[case[0]]]
        self._state = ctypes.c_void_p(library.make((ctypes.c_char_p * len(words))(*words)))
        return 2**30

    def time(self, iterations: int) -> Timing:
        repeat, count = self._library.repeat, ctypes.c_int64(iterations)
        own, cpu_start, start = system.OwnTime(), time.process_time(), time.perf_counter()
        repeat(self._state, count)
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        return {"time": own.of(wall) / iterations, "cpu": max(cpu, 1e-9) / iterations}

    def costs(self) -> Mapping[str, float]:
        return {}

    def close(self) -> None:
        self._library.drop(self._state)
