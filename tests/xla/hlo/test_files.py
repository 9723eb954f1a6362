import copy
import gzip
import pickle

import pytest

from xlalab.errors import InputError
from xlalab.xla import hlo
from xlalab.xla.hlo import parser

TEXT = 'HloModule m\n\nENTRY main {\n  x = f32[] parameter(0), name="é"\n  ROOT y = f32[] abs(x), k=v\n}\n'


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_however_it_was_saved(tmp_path, pack, encoding, newline):
    path = tmp_path / "dump.txt"
    path.write_bytes(pack(TEXT.replace("\n", newline).encode(encoding)))
    assert [each.attributes for each in hlo.load(path).entry.instructions] == [{"name": '"é"'}, {"k": "v"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(TEXT.encode())[:-12], ": damaged gzip data"),
        (b"\n\x05jit_f\x12\x00\x08", ": this is binary data.*--xla_dump_to"),
        (TEXT.replace("(x)", "(z)").replace("\n", "\r\n").encode(), ":5: unknown operand"),
        (b" " * (2**20 + 1), ": larger than the limit"),
        (gzip.compress(b" " * 2**22), ": larger than the limit"),
    ],
    ids=["cut gzip", "proto", "crlf", "large", "large when unpacked"],
)
def test_bad_files_are_named(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(parser, "MAX_SIZE", 2**20)
    (tmp_path / "dump.hlo").write_bytes(content)
    with pytest.raises(hlo.ParseError, match=f"dump.hlo{message}"):
        hlo.load(tmp_path / "dump.hlo")


def test_what_is_no_file(tmp_path):
    for path, message in [
        (tmp_path / "gone", "gone: No such file"),
        (tmp_path, "directory"),
        (TEXT, "use parse"),
    ]:
        with pytest.raises(InputError, match=message):
            hlo.load(path)


@pytest.mark.parametrize("path", [None, b"dump.hlo", "a\0b", "~no-such-user/dump.hlo"])
def test_what_is_no_path_is_refused(path):
    with pytest.raises(InputError, match=r"path of a file|no such home"):
        hlo.load(path)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_module_can_be_copied_and_pickled(duplicate):
    module = hlo.parse(TEXT)
    entry = duplicate(module).entry
    assert entry.root is not module.entry.root
    assert (entry.root.operands, entry.root.attributes) == (entry.parameters, {"k": "v"})
