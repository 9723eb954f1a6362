"""Functions that numba has for compiled code but does not document."""

from xlalab.jit import internals

trailing_zeros = internals.trailing_zeros  # (integer)

string_kind = internals.unicode._codepoint_to_kind  # (largest code point)
empty_string = internals.unicode._empty_string  # (kind, length, is ASCII)
set_code_point = internals.unicode._set_code_point  # (string, index, code point as uint32)
