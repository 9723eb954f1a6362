"""Variants that cannot share a process. Each is the guest of its own, and the worker times them in turn."""
