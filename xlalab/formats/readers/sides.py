"""The words by which people name the two sides of a change."""

BEFORE = ("before", "old", "baseline", "base", "main", "master", "original", "unpatched", "without this")
AFTER = ("after", "new", "patched", "optimized", "pr", "this pr", "this change", "this branch", "with this")
VARIANTS = (
    "variant",
    "version",
    "side",
    "branch",
    "implementation",
    "impl",
)  # a column or parameter of sides
