"""Tells a text's format from its content, and reads it."""

from xlalab.errors import InputError
from xlalab.formats.readers import benchstat, go
from xlalab.formats.readers.reading import Reading


def detect(text: str) -> Reading:
    for reader in (go, benchstat):
        if reading := reader.read(text):
            return reading
    raise InputError("no table found")
