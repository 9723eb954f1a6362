"""`xlalab doctor`: how small a change this machine can resolve."""

from xlalab.cli.output import needs_ascii


def doctor() -> None:
    """Repeat a quick run of ordinary kernels, and report what this machine can resolve."""
    from xlalab.document.characters import to_ascii
    from xlalab.measure.doctor import diagnose
    from xlalab.measure.progress import progress_bar

    with progress_bar() as show:
        text = str(diagnose(show))
    print(to_ascii(text) if needs_ascii() else text)
