"""The command line. Each command imports what it needs when it runs, so that --help is instant."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any, NoReturn, TextIO

import typer

from xlalab.cli.bisect import bisect
from xlalab.cli.compare import compare
from xlalab.cli.doctor import doctor
from xlalab.cli.duel import duel
from xlalab.cli.hlo import hlo
from xlalab.cli.lab import lab
from xlalab.cli.run import list_studies, run
from xlalab.document.characters import printable_code
from xlalab.errors import XlalabError, one_line

ERROR = 2

app = typer.Typer(
    help="Is an optimization real: is it faster, by how much at which size, why, and here too?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lab)
app.command("list")(list_studies)
for command in (run, bisect, compare, duel, hlo, doctor):
    app.command()(command)


def main() -> None:
    """Python and typer end with 1 after an error, but here that code means a regression and nothing else."""
    try:
        with _checked_stdout():
            app(prog_name="xlalab")
    except SystemExit as ending:
        cause = ending.__context__
        if ending.code in (None, 0, ERROR) or isinstance(cause, typer.Exit):
            raise
        _fail((cause and cause.__cause__) or cause or ending)  # typer wraps some errors in an Abort.
    except Exception as error:
        _fail(error)


def _fail(error: BaseException) -> NoReturn:
    message = str(error) if isinstance(error, XlalabError) else f"stopped by {one_line(error)}"
    with contextlib.suppress(OSError):
        print(*map(printable_code, f"error: {message}".split("\n")), sep="\n", file=sys.stderr)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and then end with a code of its own.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(ERROR)


@contextlib.contextmanager
def _checked_stdout() -> Iterator[None]:
    if sys.stdout is None:
        raise XlalabError("cannot write to stdout: it is closed")
    stdout: Any = _Stdout(sys.stdout)
    with contextlib.redirect_stdout(stdout):
        try:
            yield
        finally:
            stdout.flush()


class _Stdout:
    """Says which file failed. The system's error names none, and typer would hide a closed pipe."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._named():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._named():
            self._stream.flush()

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise XlalabError(f"cannot write to stdout: {error.strerror}") from None
