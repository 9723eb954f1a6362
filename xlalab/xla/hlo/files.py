"""From a dump on disk, or its bytes, to a Module."""

import codecs
import gzip
import io
import os
import zlib
from pathlib import Path

from xlalab.errors import InputError
from xlalab.xla.hlo import diagnosis, parser
from xlalab.xla.hlo.module import Module
from xlalab.xla.hlo.source import ParseError

_GZIP_MAGIC = b"\x1f\x8b"


def load(path: str | os.PathLike[str]) -> Module:
    """Read a module from a file of HLO text, which may be gzipped."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a file, not {type(path).__name__}")
    name = os.fspath(path)
    if "\n" in name or "\0" in name:
        raise InputError("load takes the path of a file; use parse for HLO text")
    try:
        with Path(name).expanduser().open("rb") as file:
            if os.fstat(file.fileno()).st_size > parser.MAX_SIZE:
                raise parser.too_large(name)
            content = file.read(parser.MAX_SIZE + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    except RuntimeError:
        raise InputError(f"{name}: no such home folder") from None
    return parse_bytes(content, name)


def parse_bytes(content: bytes, name: str) -> Module:
    """Read a module from the content of the file called `name`."""
    if content.startswith(_GZIP_MAGIC):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(parser.MAX_SIZE + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ParseError(f"{name}: damaged gzip data: {error}") from None
    if len(content) > parser.MAX_SIZE:
        raise parser.too_large(name)
    return parser.parse(_decoded(content, name), name)


def _decoded(content: bytes, name: str) -> str:
    # PowerShell's > writes UTF-16.
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not wide and b"\0" in content:
        raise diagnosis.not_text(name)
    # Only strings and comments can hold other than ASCII, so a stray byte is kept as an escape.
    return content.decode("utf-16" if wide else "utf-8", errors="backslashreplace")
