"""One module for each format that xlalab reads."""
