"""From a file's bytes to clean text, within a size limit."""

import gzip
import io
import re
import unicodedata
import zlib
from pathlib import Path

from xlalab.errors import InputError

MAX_BYTES = 128 * 2**20  # of one file, unpacked

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = (b"PK\x03\x04", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd")
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*+[A-Za-z]")
_SURROGATE = re.compile("[\ud800-\udfff]")  # half of a pair, which no file or terminal takes
_SPACES = {"\r\r\n": "\n", "\r\n": "\n", "\r": "\n", "\ufeff": "", "\u200b": "", "\u00a0": " ", "\u202f": " "}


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


def clean_text(content: bytes | str) -> str:
    """Text with plain line ends and spaces, and without colour codes."""
    check_size(len(content))
    text = _SURROGATE.sub("\ufffd", content) if isinstance(content, str) else _decode(_unpack(content))
    for odd, plain in _SPACES.items():
        text = text.replace(odd, plain)
    return unicodedata.normalize("NFC", _COLOUR.sub("", text))


def _unpack(data: bytes) -> bytes:
    if data.startswith(_OTHER_ARCHIVES):
        raise InputError("an archive or a spreadsheet: unpack it or export it as CSV (only gzip is read)")
    if not data.startswith(_GZIP):
        return data
    unpacked = bytearray()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while piece := file.read1(2**20):  # in pieces, to stop at the limit
                unpacked += piece
                check_size(len(unpacked))
    except EOFError:
        pass  # A cut-off archive gives what it holds, and the reader then finds the text cut off.
    except (gzip.BadGzipFile, zlib.error) as error:
        if not str(error).startswith("Not a gzipped file"):  # bytes after the end, which gzip(1) ignores too
            raise InputError(f"damaged gzip data: {error}") from None
    return bytes(unpacked)


def _decode(data: bytes) -> str:
    import chardet  # slow to import, and pasted text has no need of it

    guess = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    return data.decode(guess["encoding"] or "utf-8", "replace").removesuffix("\ufffd")  # cut in a character
