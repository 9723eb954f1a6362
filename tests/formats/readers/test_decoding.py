import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.reading import GO, OLD_TABLE
from xlalab.errors import InputError
from xlalab.formats.readers.decoding import clean_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", ["name,time\nGröße,1 µs\n", GO * 2000 + OLD_TABLE], ids=["short", "late"])
def test_a_few_signs_tell_the_encoding(text, encoding):
    assert clean_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_cut_inside_a_character(encoding):
    assert clean_text((OLD_TABLE + "µ").encode(encoding)[:-1]) == OLD_TABLE


def test_gzip_joined_cut_off_followed_and_damaged():
    packed = gzip.compress(GO.encode())
    assert clean_text(packed * 3) == GO * 3
    assert clean_text(packed + b"\n") == clean_text(packed[:-8]) == GO
    assert GO.startswith(part := clean_text(packed[:-30]))
    assert "BenchmarkSum" in part
    with pytest.raises(InputError, match="damaged gzip"):
        clean_text(packed[:-8] + bytes(8))


@given(st.sampled_from([b"", b"\x1f\x8b", b"\x1f\x8b\x08\0", b"\xff\xfe"]), st.binary())
def test_any_bytes_give_clean_text_or_a_refusal(start, rest):
    try:
        text = clean_text(start + rest)
    except InputError:
        return
    assert b"\r" not in text.encode()
