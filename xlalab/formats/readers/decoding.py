"""From a file's bytes to clean text, within a size limit."""

import codecs
import re
import unicodedata
import zlib
from pathlib import Path

from xlalab.errors import InputError

MAX_BYTES = 128 * 2**20  # of one file, unpacked

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = (b"PK\x03\x04", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*+[A-Za-z]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACES = {"\r\n": "\n", "\r": "\n", "\ufeff": "", "\u200b": "", "\u00a0": " ", "\u202f": " "}
# A Windows console or editor that takes UTF-8 for its own code page leaves these for a table's signs.
_GARBLED = {sign.encode().decode(page): sign for sign in "µ±│∞¹²³" for page in ("cp1252", "cp437", "cp850")}


def load(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)  # a pipe has no size to check
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES // 2**20} MiB, unpacked; filter or split it")


def to_text(content: bytes | str) -> str:
    """Text with plain line ends and spaces, and without colour codes."""
    check_size(len(content))
    text = _SURROGATE.sub("\ufffd", content) if isinstance(content, str) else _decode(_unpack(content))
    for odd, plain in (_SPACES | _GARBLED).items():
        text = text.replace(odd, plain)
    return unicodedata.normalize("NFC", _COLOUR.sub("", text))


def _unpack(data: bytes) -> bytes:
    """A cut-off archive gives what it holds, and the reader then finds the text cut off."""
    if data.startswith(_OTHER_ARCHIVES):
        raise InputError("an archive or a spreadsheet: unpack it or export it as CSV (only gzip is read)")
    if not data.startswith(_GZIP):
        return data
    unpacked = bytearray()
    for _ in range(1000):
        member = zlib.decompressobj(wbits=31)
        try:
            unpacked += member.decompress(data, MAX_BYTES + 1 - len(unpacked))
        except zlib.error as error:
            raise InputError(f"damaged gzip data: {error}") from None
        check_size(len(unpacked))
        data = member.unused_data
        if not data.startswith(_GZIP):
            return bytes(unpacked)
    raise InputError("more than 1000 gzip files joined together: unpack it first")


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", "replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "ignore")
    if 0 in data[:2] and 0 in data[2:4]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", "ignore")
    try:
        # Not final, so that a file cut inside a character is still UTF-8.
        return codecs.getincrementaldecoder("utf-8")().decode(data, final=False)
    except UnicodeDecodeError:
        pass
    # Windows saves µ and ± as single bytes. Where they are already UTF-8, some other byte is at fault.
    is_utf8 = any(sign.encode() in data for sign in "µ±│")
    return data.decode("utf-8" if is_utf8 else "cp1252", "replace")
