"""Machine code in memory, read from its ELF file: its instructions, their loops and their source lines."""

import bisect
import functools
import io
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import capstone
import numpy as np
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from xlalab.explanation.lines.profile import Place

_WIDE = re.compile(r"%([yz])mm")
_PACKED = re.compile(
    r"v?((add|sub|mul|div|min|max|sqrt|cmp\w*|fn?m\w+|round|cvt\w+2)p[sd]|p(add|sub|mul|m[ai]|cmp|s[lr])\w+)$"
)


class Function(NamedTuple):
    start: int
    end: int
    symbol: str


class Instruction(NamedTuple):
    offset: int
    operation: str
    operands: str

    @property
    def target(self) -> int | None:
        """Where it jumps to, if that is fixed."""
        return int(self.operands, 0) if self.operation[0] == "j" and self.operands[0].isdigit() else None

    @property
    def bits(self) -> int:
        """The width of the vectors that it works on. Clearing a register is no work."""
        if "xor" in self.operation:
            return 0
        if wide := _WIDE.findall(self.operands):
            return 512 if "z" in wide else 256
        return 128 if _PACKED.match(self.operation) else 0


class Loop(NamedTuple):
    start: int
    end: int  # the jump back


class _Scope(NamedTuple):
    """A function, or a copy of one that was inlined at `caller`."""

    name: str
    caller: tuple[str, int] | None


class Image:
    """Offsets are those of the file. In memory they lie at `base`."""

    def __init__(self, content: bytes) -> None:
        # pyelftools cannot relocate the unwind tables, and would try to.
        self._elf = ELFFile(io.BytesIO(content.replace(b".eh_frame", b".no_frame")))
        self._symbols: Any = self._elf.get_section_by_name(".symtab")
        self.base = 0
        self.instructions = functools.cache(self._instructions)
        self.loops = functools.cache(self._loops)
        self.places = functools.cache(self._places)

    @functools.cached_property
    def anchor(self) -> Any:
        """A function that this file alone defines, by which it can be found in memory."""
        exported = range(self._symbols["sh_info"], self._symbols.num_symbols())
        own = filter(_is_function, map(self._symbols.get_symbol, exported))
        return next((symbol for symbol in own if symbol["st_info"]["bind"] == "STB_GLOBAL"), None)

    @functools.cached_property
    def _text(self) -> Any:
        return self._elf.get_section(self.anchor["st_shndx"])

    def holds(self, address: int) -> bool:
        return bool(0 <= address - self.base - self._text["sh_addr"] < self._text["sh_size"])

    @functools.cached_property
    def _functions(self) -> list[Function]:
        own = (s for s in self._symbols.iter_symbols() if s["st_shndx"] == self.anchor["st_shndx"])
        return sorted(
            Function(s["st_value"], s["st_value"] + s["st_size"], s.name) for s in own if _is_function(s)
        )

    def function_at(self, offset: int) -> Function | None:
        position = bisect.bisect_right(self._functions, offset, key=lambda function: function.start) - 1
        return self._functions[position] if position >= 0 and offset < self._functions[position].end else None

    def _instructions(self, function: Function) -> list[Instruction]:
        reader = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        reader.syntax, reader.skipdata = capstone.CS_OPT_SYNTAX_ATT, True
        start = self._text["sh_addr"]
        code = self._text.data()[function.start - start : function.end - start]
        return [Instruction(at, *text) for at, _, *text in reader.disasm_lite(code, function.start)]

    def _loops(self, function: Function) -> list[Loop]:
        """The shortest first."""
        jumps = ((each.target, each.offset) for each in self.instructions(function))
        found = (Loop(to, at) for to, at in jumps if to is not None and function.start <= to <= at)
        return sorted(found, key=lambda loop: loop.end - loop.start)

    def loop_at(self, function: Function, offset: int) -> Loop | None:
        """The innermost one."""
        return next((loop for loop in self.loops(function) if loop.start <= offset <= loop.end), None)

    def _places(self, offset: int) -> tuple[Place, ...]:
        """The outermost first. Code that has no line table has only its symbol."""
        (starts, ends, scopes), (rows, lines) = self._scopes, self._lines
        chain = [scopes[i] for i in np.flatnonzero((starts <= offset) & (offset < ends))]
        if not chain:
            function = self.function_at(offset)
            chain = [_Scope(function.symbol if function else "", None)]
        row = bisect.bisect_right(rows, offset) - 1
        inner = [scope.caller or ("", 0) for scope in chain[1:]]
        return tuple(
            Place(*where, scope.name)
            for scope, where in zip(chain, [*inner, lines[row] if row >= 0 else ("", 0)], strict=True)
        )

    @functools.cached_property
    def _units(self) -> list[tuple[Any, Any, list[str]]]:
        """Each compilation unit, with its line program and its files by number."""
        if not self._elf.get_section_by_name(".debug_info"):
            return []
        dwarf = self._elf.get_dwarf_info()
        programs = ((unit, dwarf.line_program_for_CU(unit)) for unit in dwarf.iter_CUs())
        return [(unit, program, _files(unit, program)) for unit, program in programs if program]

    @functools.cached_property
    def _lines(self) -> tuple[list[int], list[tuple[str, int]]]:
        found: dict[int, tuple[str, int]] = {}
        for _, program, files in self._units:
            for state in filter(None, (entry.state for entry in program.get_entries())):
                if state.end_sequence:
                    found.setdefault(state.address, ("", 0))
                else:
                    found[state.address] = files[state.file], state.line
        return sorted(found), [found[offset] for offset in sorted(found)]

    @functools.cached_property
    def _scopes(self) -> tuple[np.ndarray, np.ndarray, list[_Scope]]:
        """A scope comes after the one that holds it."""
        spans, scopes = [], []
        for unit, _, files in self._units:
            for entry in unit.iter_DIEs():
                if entry.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine"):
                    file, line = (_value(entry, f"call_{name}") for name in ("file", "line"))
                    scope = _Scope(_name(entry), None if file is None else (files[file], line or 0))
                    spans += (own := list(_spans(entry)))
                    scopes += [scope] * len(own)
        starts, ends = np.array(spans, np.uint64).reshape(-1, 2).T
        return starts, ends, scopes


def _is_function(symbol: Any) -> bool:
    return symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF"


def _value(entry: Any, name: str) -> Any:
    return getattr(entry.attributes.get(f"DW_AT_{name}"), "value", None)


def _name(entry: Any) -> str:
    while not (name := _value(entry, "name")):
        links = [
            link for link in ("DW_AT_abstract_origin", "DW_AT_specification") if link in entry.attributes
        ]
        if not links:
            return ""
        entry = entry.get_DIE_from_attribute(links[0])
    return os.fsdecode(name)


def _spans(entry: Any) -> Iterator[tuple[int, int]]:
    if (length := _value(entry, "high_pc")) is not None:
        start = _value(entry, "low_pc")
        yield start, length if entry.attributes["DW_AT_high_pc"].form == "DW_FORM_addr" else start + length
    elif (offset := _value(entry, "ranges")) is not None:
        base = _value(entry.cu.get_top_DIE(), "low_pc") or 0
        for each in entry.dwarfinfo.range_lists().get_range_list_at_offset(offset, entry.cu):
            if isinstance(each, BaseAddressEntry):
                base = each.base_address
            else:
                start = 0 if each.is_absolute else base
                yield start + each.begin_offset, start + each.end_offset


def _files(unit: Any, program: Any) -> list[str]:
    """Before DWARF 5, files and folders are numbered from 1."""
    home, is_old = _value(unit.get_top_DIE(), "comp_dir") or b"", program["version"] < 5
    folders = [b""] * is_old + list(program["include_directory"])
    paths = (b"/".join([folders[each.dir_index] or b".", each.name]) for each in program["file_entry"])
    named = (
        each.name if each.name.startswith(b"/") else path if path.startswith(b"/") else home + b"/" + path
        for each, path in zip(program["file_entry"], paths, strict=True)
    )
    return [""] * is_old + [os.path.normpath(os.fsdecode(path)) for path in named]
