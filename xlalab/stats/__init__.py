"""Pure functions on arrays: no clock and no files."""
