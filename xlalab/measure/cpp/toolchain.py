"""C++ compiled once to assembly, and linked as often as it is to lie somewhere else."""

import functools
import os
import random
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xlalab import system
from xlalab.errors import XlalabError
from xlalab.jit.draw import STEP, TURNS, offset
from xlalab.measure import shelf
from xlalab.measure.shipping.fingerprint import file_hash
from xlalab.measure.tools import output_of

OPTIMISATION = "-O2"
# Each function gets a section, before which padding can go. Hidden symbols keep two builds apart.
_NEEDED = ("-fPIC", "-ffunction-sections", "-fvisibility=hidden", "-fno-lto")
_LINKING = ("-shared", "-Wl,--no-undefined") if sys.platform == "linux" else ("-shared",)
_FUNCTION_SECTION = re.compile(r"^\s*\.section\s+(\.text\.[^,\s]+).*\n", re.M)
_MOST_BUILDS = 64


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str  # all that it says of itself

    @property
    def name(self) -> str:
        number = re.search(r"\d+\.\d+\.\d+", self.version)
        return f"{'clang' if 'clang' in self.version else 'g++'} {number[0] if number else ''}".strip()


def find_compiler(names: Sequence[str] = ("c++", "g++", "clang++")) -> Compiler:
    """The one that CXX names, or else the first of these that is installed."""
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

    @property
    def assembly(self) -> str:
        return (self.folder / "code.s").read_text(encoding="utf-8", errors="surrogateescape")

    @property
    def compile_seconds(self) -> float:
        return float((self.folder / "seconds").read_text())

    def linked(self, layout: int) -> Path:
        """A shared library. In each `TURNS` layouts in a row, a function takes each step of a cache line."""
        if not (library := self.folder / f"{layout}.so").exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                source, draft = Path(scratch) / "code.s", Path(scratch) / library.name
                source.write_text(_shifted(self.assembly, layout), encoding="utf-8", errors="surrogateescape")
                self._run("cannot link the C++", *_LINKING, "-w", "-o", draft, source)
                draft.replace(library)
        return library

    def compile_again(self) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return self._compile(Path(scratch))

    def _compile(self, into: Path) -> float:
        start = time.perf_counter()
        self._run("cannot compile the C++", "-S", "-o", into / "code.s", *_FROM_STDIN)
        seconds = round(time.perf_counter() - start, 4)
        (into / "seconds").write_text(str(seconds))
        return seconds

    def _run(self, failure: str, *arguments: str | Path) -> str:
        # The user's flags come after the source, as a library must, and after the defaults that they replace.
        command = [*self.compiler.command, OPTIMISATION, *arguments, *self.flags, *_NEEDED]
        return output_of(command, failure, stdin=self.text, cwd=self.directory)


_FROM_STDIN = ("-x", "c++", "-", "-x", "none")


def build(text: str, flags: Sequence[str], compiler: Compiler, directory: Path) -> Build:
    """It is kept under its preprocessed text, so a change in any header gives a new one."""
    in_folder = functools.partial(Build, compiler, tuple(flags), text, directory)
    expanded = in_folder(Path())._run("cannot compile the C++", "-E", *_FROM_STDIN)
    linked = [file_hash(file) for file in _named_files(flags, directory)]
    key = compiler, tuple(flags), expanded, linked, system.cpu_name(), system.identity()

    def make(folder: Path) -> None:
        in_folder(folder)._compile(folder)
        in_folder(folder).linked(0)

    return in_folder(shelf.kept("cpp", key, make, _MOST_BUILDS))


def _named_files(flags: Sequence[str], directory: Path) -> list[Path]:
    """The objects and static libraries that the flags have linked in."""
    folders = [directory / flag[2:] for flag in flags if flag.startswith("-L")]
    archives = [f / f"lib{flag[2:]}.a" for flag in flags if flag.startswith("-l") for f in folders]
    return [*archives, *(directory / flag for flag in flags if not flag.startswith("-"))]


def _shifted(assembly: str, layout: int) -> str:
    """The compiler's own alignment follows the padding, and so still holds."""
    group, turn = divmod(layout, TURNS)
    rng, seen = random.Random(group), set()

    def pad(section: re.Match[str]) -> str:
        if section[1] in seen:
            return section[0]
        seen.add(section[1])
        # Where functions are not aligned, as under -Os, every byte is a real placement.
        return f"{section[0]}\t.p2align 6\n\t.skip {offset(rng, turn) - rng.randrange(STEP)}\n"

    return _FUNCTION_SECTION.sub(pad, assembly)
