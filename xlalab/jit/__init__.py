"""Every use of the private parts of numba and llvmlite."""
