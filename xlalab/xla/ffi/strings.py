"""A string attribute's UTF-8 bytes as a numba string."""

from typing import Any

from numba import types

from xlalab import native
from xlalab.jit.primitives import empty_string, set_code_point, string_kind

_LAST_CODE_POINT = 0x10FFFF


@native.helper
def _character_at(data: Any, at: int, size: int) -> tuple[int, int]:
    """A code point and its length in bytes, which is 0 where the bytes are not UTF-8."""
    lead = types.int64(data[at])
    if lead < 0x80:
        return lead, 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if not 0xC2 <= lead <= 0xF4 or at + length > size:
        return 0, 0
    code = lead & (0x7F >> length)
    for following in range(at + 1, at + length):
        if data[following] & 0xC0 != 0x80:
            return 0, 0
        code = code << 6 | data[following] & 0x3F
    shortest = 2 if code < 0x800 else 3 if code < 0x10000 else 4
    if length != shortest or 0xD800 <= code <= 0xDFFF or code > _LAST_CODE_POINT:
        return 0, 0
    return code, length


@native.helper
def survey(data: Any, size: int) -> tuple[int, int, int]:
    """How many bytes are valid from the start, how many characters they hold, and the largest of those."""
    at = characters = largest = 0
    while at < size:
        code, length = _character_at(data, at, size)
        if length == 0:
            break
        at, characters, largest = at + length, characters + 1, max(largest, code)
    return at, characters, largest


@native.helper
def to_string(data: Any, size: int, characters: int, largest: int) -> str:
    text = empty_string(string_kind(largest), characters, largest < 0x80)
    at = 0
    for index in range(characters):
        code, length = _character_at(data, at, size)
        set_code_point(text, index, types.uint32(code))
        at += length
    return text
