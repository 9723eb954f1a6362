"""`xlalab doctor`."""

import sys


def doctor() -> None:
    """Time identical code against itself, and report what this machine can resolve."""
    from xlalab.cli.progress import progress_bar
    from xlalab.formats.ascii import to_ascii
    from xlalab.measure.doctor import examine

    with progress_bar() as show:
        text = str(examine(show))
    print(text if (sys.stdout.encoding or "").lower().startswith("utf") else to_ascii(text))
