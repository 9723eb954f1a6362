"""Variants that share a process: where it is, what it holds for a run, and its visits."""
