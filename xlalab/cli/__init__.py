"""The command line. Each command imports what it needs when it runs, so that --help is instant."""

import sys

import typer

from xlalab.cli.compare import compare
from xlalab.cli.doctor import doctor
from xlalab.cli.duel import duel
from xlalab.cli.hlo import hlo
from xlalab.cli.lab import lab
from xlalab.cli.run import list_studies, run
from xlalab.document.characters import printable_code
from xlalab.errors import XlalabError

BAD_INPUT = 2

app = typer.Typer(
    help="Is an optimization real: is it faster, by how much at which size, why, and here too?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lab)
app.command("list")(list_studies)
for command in (run, compare, duel, hlo, doctor):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="xlalab")
    except XlalabError as error:
        print(*map(printable_code, f"error: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(BAD_INPUT)
