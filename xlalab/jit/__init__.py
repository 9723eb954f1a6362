"""Every use of the private parts of numba and llvmlite.

Importing this package, `decorated`, `draw` or `symbols` does not import numba.
"""

from xlalab.jit.parts import check

__all__ = ["check"]
