"""Timers: each runs one variant of one case, and says how long it took."""
