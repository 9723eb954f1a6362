"""Compiles C++ once to assembly, and links it again for each placement of its code."""

import functools
import os
import random
import re
import shlex
import shutil
import tempfile
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xlalab import build_cache, system
from xlalab.errors import XlalabError
from xlalab.jit.draw import STEP, TURNS, offset
from xlalab.measure.tools import output_of, require_linux

OPTIMISATION = "-O2"
# Each function gets a section, before which padding can go. Hidden symbols keep two builds apart.
_NEEDED = ("-fPIC", "-ffunction-sections", "-fvisibility=hidden", "-fno-lto")
_LINKING = ("-shared", "-Wl,--no-undefined", "-Wl,--trace")
_FROM_STDIN = ("-x", "c++", "-", "-x", "none")
_ASKING_GCC = ("-w", "-fopt-info-vec-optimized-missed")
_ASKING_CLANG = ("-w", *(f"-Rpass{kind}=loop-vectorize" for kind in ("", "-missed", "-analysis")))
_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_SYSTEM = ("/usr/lib", "/lib")
_FUNCTION_SECTION = re.compile(r"^\s*\.section\s+(\.text\.[^,\s]+).*\n", re.M)
_MOST_BUILDS = 64


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str  # the whole output of --version

    @property
    def name(self) -> str:
        number = re.search(r"\d+\.\d+\.\d+", self.version)
        return f"{'clang' if 'clang' in self.version else 'g++'} {number[0] if number else ''}".strip()


def find_compiler(names: Sequence[str] = ("c++", "g++", "clang++")) -> Compiler:
    """The one that CXX names, or else the first of these that is installed."""
    require_linux("C++")
    if command := shlex.split(os.environ.get("CXX", "")):
        if not shutil.which(command[0]):
            raise XlalabError(f"the C++ compiler {command[0]}, which CXX names, is not installed")
    elif not (command := [name for name in names if shutil.which(name)][:1]):
        raise XlalabError(f"no C++ compiler is installed: install one of {', '.join(names)}, or set CXX")
    return Compiler(tuple(command), output_of([*command, "--version"], f"{command[0]} does not run"))


@dataclass(frozen=True)
class Build:
    compiler: Compiler
    flags: tuple[str, ...]
    text: str
    directory: Path  # where the flags' relative paths start
    folder: Path
    linking: str = ""  # a hash of the sizes and times of the files that are linked in
    own_libraries: tuple[Path, ...] = ()  # the shared ones among them that are not the system's

    @property
    def assembly(self) -> str:
        return (self.folder / "code.s").read_text(encoding="utf-8", errors="surrogateescape")

    @property
    def compile_seconds(self) -> float:
        return float((self.folder / "seconds").read_text())

    def linked(self, layout: int) -> Path:
        """The shared library for this layout.

        Over `TURNS` layouts in a row, each function takes every position within a cache line.
        """
        if not (library := self.folder / f"{self.linking}{layout}.so").exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                self._link(layout, draft := Path(scratch) / library.name)
                draft.replace(library)
        return library

    def _link(self, layout: int, library: Path) -> list[str]:
        """Link one layout, and return the files that the linker read."""
        source = library.with_suffix(".s")
        source.write_text(_shifted(self.assembly, layout), encoding="utf-8", errors="surrogateescape")
        folders = re.findall(r"(?:^|\0)-L\0?([^\0]+)", "\0".join(self.flags))
        found_later = [f"-Wl,-rpath,{self.directory / folder}" for folder in folders]
        trace = self._run("cannot link the C++", *_LINKING, *found_later, "-w", "-o", library, source)
        source.unlink()
        named = (re.sub(r"^-l\S+ \((.*)\)$|\(.*\)", r"\1", line) for line in trace.splitlines())
        return sorted({str(file.resolve()) for name in named if (file := self.directory / name).is_file()})

    def compile_again(self) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return self._compile(Path(scratch))

    def remarks(self) -> list[str]:
        """What the compiler's vectoriser says, as `file:line:column: words`."""
        asking = _ASKING_CLANG if "clang" in self.compiler.version else _ASKING_GCC
        command = "-S", "-o", os.devnull, *asking, *_FROM_STDIN
        return self._alone._run("cannot compile the C++", *command, complaints=True).splitlines()

    @property
    def _alone(self) -> "Build":
        return replace(self, flags=tuple(flag for flag in self.flags if not flag.endswith(_SOURCES)))

    def _compile(self, into: Path) -> float:
        start = time.perf_counter()
        self._alone._run("cannot compile the C++", "-S", "-o", into / "code.s", *_FROM_STDIN)
        seconds = round(time.perf_counter() - start, 4)
        (into / "seconds").write_text(str(seconds))
        return seconds

    def _run(self, failure: str, *arguments: str | Path, complaints: bool = False) -> str:
        # The user's flags come after the source, as a library must, and after the defaults that they replace.
        command = [*self.compiler.command, OPTIMISATION, *arguments, *self.flags, *_NEEDED]
        return output_of(command, failure, stdin=self.text, cwd=self.directory, complaints=complaints)


def build(text: str, flags: Sequence[str], compiler: Compiler, directory: Path) -> Build:
    """Compile, or reuse a build. The key is the preprocessed text, so an edited header gives a new build."""
    in_folder = functools.partial(Build, compiler, tuple(flags), text, directory)
    expanded = in_folder(Path())._run("cannot compile the C++", "-E", *_FROM_STDIN)
    key = compiler, tuple(flags), str(directory) * bool(flags), expanded, system.cpu_name(), system.identity()

    def make(folder: Path) -> None:
        in_folder(folder)._compile(folder)
        inputs = in_folder(folder)._link(0, trial := folder / "trial.so")
        trial.unlink()
        (folder / "inputs").write_text("\n".join(inputs))

    folder = build_cache.folder_for("cpp", key, make, _MOST_BUILDS)
    inputs = [Path(name) for name in (folder / "inputs").read_text().splitlines()]
    stamps = [(file.stat().st_mtime_ns, file.stat().st_size) for file in inputs if file.exists()]
    own = tuple(file for file in inputs if ".so" in file.suffixes and not str(file).startswith(_SYSTEM))
    return in_folder(folder, f"{zlib.crc32(repr(stamps).encode()):x}-", own)


def _shifted(assembly: str, layout: int) -> str:
    """Put padding before each function. The compiler's own alignment comes after it, and so still holds."""
    group, turn = divmod(layout, TURNS)
    rng, seen = random.Random(group), set()

    def pad(section: re.Match[str]) -> str:
        if section[1] in seen:
            return section[0]
        seen.add(section[1])
        # Where functions are not aligned, as under -Os, every byte is a real placement.
        return f"{section[0]}\t.p2align 6\n\t.skip {offset(rng, turn) - rng.randrange(STEP)}\n"

    return _FUNCTION_SECTION.sub(pad, assembly)
