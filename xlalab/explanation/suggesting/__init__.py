"""`xlalab.suggest`: the changes to a numba kernel that need no rewrite, tried and raced."""
