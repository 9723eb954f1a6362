"""C++ functions as variants."""
