"""Models of XLA components, usable as a library. They know nothing of timing."""
