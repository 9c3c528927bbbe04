"""The `swar` command. Each subcommand imports torch only once its arguments are found good."""

import typer

from swar._cli.actions import actions
from swar._cli.demo import demo
from swar._cli.select import select
from swar._cli.train import train
from swar._io.terminal import run

app = typer.Typer(
    help="Find which columns of a table matter, and which dimensions of an action.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(select)
app.command()(actions)
app.command()(train)


def main() -> None:
    run(app)
