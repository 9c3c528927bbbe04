"""The `swar` command. Each subcommand imports torch only once its arguments are found good."""

import typer

from pulse._io.terminal import run
from swar._cli.demo import demo
from swar._cli.select import select

app = typer.Typer(
    help="Find which columns of a table matter, and for which rows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(select)


def main() -> None:
    run(app)
