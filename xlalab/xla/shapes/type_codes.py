"""XLA's numbers for element types, which is how compiled code knows them."""

from xlalab.errors import unknown

CODES = {
    "pred": 1, "s8": 2, "s16": 3, "s32": 4, "s64": 5, "u8": 6, "u16": 7, "u32": 8, "u64": 9,
    "f16": 10, "f32": 11, "f64": 12, "tuple": 13, "opaque": 14, "c64": 15, "bf16": 16, "token": 17,
    "c128": 18, "f8e5m2": 19, "f8e4m3fn": 20, "s4": 21, "u4": 22, "f8e4m3b11fnuz": 23, "f8e5m2fnuz": 24,
    "f8e4m3fnuz": 25, "s2": 26, "u2": 27, "f8e4m3": 28, "f8e3m4": 29, "s1": 30, "u1": 31, "f4e2m1fn": 32,
    "f8e8m0fnu": 33, "buffer": 34,
}  # fmt: skip
UNLISTED = 0  # a small float type that is newer than this table
TUPLE, OPAQUE, TOKEN, BUFFER = (CODES[name] for name in ("tuple", "opaque", "token", "buffer"))


def type_code(element_type: str) -> int:
    """The number that a numba visitor sees in `subshape.type_code` for "f32", "tuple" and so on."""
    if element_type not in CODES:
        raise unknown("element type", element_type, CODES)
    return CODES[element_type]
