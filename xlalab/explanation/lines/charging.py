"""Charges sampled addresses to the lines of the user's own code, and names what those lines were calling."""

import bisect
import ctypes
import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from xlalab.explanation.lines.images import Function, Image
from xlalab.explanation.lines.profile import (
    ALLOCATING,
    COUNTING_REFERENCES,
    FREEING,
    NUMBAS_ALLOCATOR,
    Instruction,
    Place,
    Stack,
)
from xlalab.explanation.lines.sampler import Addresses
from xlalab.jit.symbols import ARRAY_EXPRESSION

# Whatever else a sample was in, these say most about it.
_KINDS = {
    ALLOCATING: re.compile(
        r"^(m|c|re|aligned_)alloc$|memalign|Malloc|NRT_(?!.*dealloc).*(alloc|Alloc)|^_Zn[wa]m"
    ),
    FREEING: re.compile(r"^c?free$|Free|NRT_.*(dtor|dealloc|destroy)|^_Zd[la]Pv"),
    COUNTING_REFERENCES: re.compile(r"NRT_(inc|dec)ref"),
    "sort": re.compile(r"sort(?!ed)"),
}
# glibc picks one of several unnamed versions of these when it is loaded.
_PICKED = (
    *("memcpy", "memset", "memcmp", "memchr", "strlen"),
    *(
        name + suffix
        for name in [
            "pow",
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log1p",
            "sin",
            "cos",
            "sincos",
            "tan",
            "asin",
            "acos",
            "atan",
            "atan2",
            "sinh",
            "tanh",
        ]
        for suffix in ("", "f")
    ),
)
_PACKAGE = f"{Path(__file__).parents[2]}/"
_LIBRARIES = {"_nrt_python": NUMBAS_ALLOCATOR, "_helperlib": "numba's helpers"} | dict.fromkeys(
    ("omppool", "tbbpool", "workqueue"), "waiting for threads"
)
_LONGEST_PICKED = 0x2000  # bytes
_NUMBAS_WORDS = re.compile(r"^(_|impl_|ol_|jit_|np_|numpy_|array_|py_)+|(_impl|_overload|_nd)$|<.*")


class _Symbol(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("file_start", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("start", ctypes.c_size_t),
    )


class _Frame(NamedTuple):
    places: tuple[Place, ...]  # in a library it is one, with no line
    image: Image | None = None
    function: Function | None = None
    offset: int = 0


def symbol_at(address: int) -> _Symbol:
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(symbol := _Symbol()))
    return symbol


class Charging:
    def __init__(
        self,
        samples: Mapping[Addresses, int],
        images: Sequence[Image],
        is_own: Callable[[Place], bool],
        is_timing_loop: Callable[[str], bool],
    ) -> None:
        """`is_timing_loop` is given a symbol. Samples from between its blocks are left out."""
        self._images, self._is_own, self._is_timing_loop = images, is_own, is_timing_loop
        self._frame, self._bits = functools.cache(self._frame_at), functools.cache(self._bits_at)
        self.stacks: Counter[Stack] = Counter()
        self._hits: Counter[tuple[Image, Function, int]] = Counter()
        for addresses, count in samples.items():
            self._charge([self._frame(address, not i) for i, address in enumerate(addresses)], count)

    def _charge(self, frames: list[_Frame], count: int) -> None:
        """The innermost frame is first."""
        roots = (i for i, f in enumerate(frames) if f.function and self._is_timing_loop(f.function.symbol))
        if (root := next(roots, None)) is not None:
            frames = frames[: root + 1]
        elif any(place.function.startswith("_PyEval") for frame in frames for place in frame.places):
            return
        places = [place for frame in reversed(frames) for place in frame.places]
        own = [i for i, place in enumerate(places) if self._is_own(place)]
        outside = _named(places[own[-1] + 1 :] if own else places[1:])
        bits = self._bits(frames[0]) if frames and frames[0].function else None
        self.stacks[Stack(tuple(places[i] for i in own), outside, bits)] += count
        for frame in frames:
            if frame.image and frame.function and any(map(self._is_own, frame.places)):
                self._hits[frame.image, frame.function, frame.offset] += count
                break

    def instructions(self) -> dict[tuple[str, int], list[Instruction]]:
        """Those of each line, in the functions that were seen to run."""
        found, total = defaultdict(list), self.stacks.total()
        for image, function in dict.fromkeys(key[:2] for key in self._hits):
            for each in image.instructions(function):
                if own := list(filter(self._is_own, self._places(image, function, each.offset))):
                    text = f"{each.offset:#06x}  {each.operation:<9} {each.operands}".rstrip()
                    share = self._hits[image, function, each.offset] / total
                    found[own[-1].file, own[-1].line].append(Instruction(text, share))
        return dict(found)

    def _frame_at(self, address: int, was_interrupted: bool) -> _Frame:
        image = next((image for image in self._images if image.holds(address)), None)
        if not (image and (function := image.function_at(address - image.base - (not was_interrupted)))):
            return _Frame((_in_library(address),))
        # A tick lands after the instruction that it waited for, and a call returns to the next one.
        offset, instructions = address - image.base, image.instructions(function)
        position = bisect.bisect_left(instructions, offset, key=lambda each: each.offset)
        if not (was_interrupted and (not position or any(each.target == offset for each in instructions))):
            offset = instructions[position - 1].offset
        return _Frame(self._places(image, function, offset), image, function, offset)

    def _places(self, image: Image, function: Function, offset: int) -> tuple[Place, ...]:
        """An instruction merged from several lines has none. It goes with a neighbour in its loop."""
        loop = image.loop_at(function, offset) or function
        inside = [
            each.offset for each in image.instructions(function) if loop.start <= each.offset <= loop.end
        ]
        position = bisect.bisect_right(inside, offset)
        for near in (*reversed(inside[:position]), *inside[position:]):
            places = image.places(near)
            if all(place.line for place in places if self._is_own(place._replace(line=1))):
                return places
        return image.places(offset)

    def _bits_at(self, frame: _Frame) -> int | None:
        image, function = frame.image, frame.function
        assert image and function
        innermost = functools.partial(image.loop_at, function)
        if not (loop := innermost(frame.offset)):
            return None
        if self._is_timing_loop(function.symbol) and len(image.places(loop.end)) == 1:
            return None
        inside = (each for each in image.instructions(function) if loop.start <= each.offset <= loop.end)
        return max((each.bits for each in inside if each.bits and innermost(each.offset) == loop), default=0)


def _named(places: Sequence[Place]) -> str:
    """What a line was calling, from the places outside the user's code, the outermost first."""
    for place in places:
        for kind, pattern in _KINDS.items():
            if pattern.search(place.function):
                return kind
    in_libraries = (place.function for place in places if not place.file)
    # Our own primitives stand for what C has built in, and an array expression is the line's own work.
    in_files = (
        place for place in places if place.file and place.line and not place.file.startswith(_PACKAGE)
    )
    functions = (place.function for place in in_files if not place.function.startswith(ARRAY_EXPRESSION))
    names = (_NUMBAS_WORDS.sub("", function.partition(".")[0]) for function in functions)
    return next(filter(None, in_libraries), "") or next(filter(None, names), "")


@functools.cache
def _in_library(address: int) -> Place:
    symbol = symbol_at(address - 1)
    if symbol.name:
        return Place("", 0, os.fsdecode(symbol.name).removeprefix("__libc_"))
    before = [(address - start, name) for start, name in _picked().items() if start <= address]
    distance, name = min(before, default=(_LONGEST_PICKED, ""))
    library = re.split(r"[.-]", Path(os.fsdecode(symbol.file or b"")).name)[0]
    return Place("", 0, name if distance < _LONGEST_PICKED else _LIBRARIES.get(library, library))


@functools.cache
def _picked() -> dict[int, str]:
    library = ctypes.CDLL("libm.so.6")
    return {ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0: name for name in _PICKED}
