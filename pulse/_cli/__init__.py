"""The `pulse` command."""

import signal
import sys

import typer

from pulse._cli.demo import demo
from pulse._cli.discover import discover
from pulse._cli.forecast import forecast
from pulse._cli.graph import graph
from pulse._cli.maze import maze
from pulse._cli.predict import predict
from swar._io.terminal import run

app = typer.Typer(
    help="Find which earlier events, at which delays, predict an outcome.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(discover)
app.command()(forecast)
app.command()(predict)
app.command()(graph)
app.command()(maze)
app.command()(demo)


def main() -> None:
    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(each, lambda number, _: sys.exit(128 + number))  # so that scratch files are removed
    run(app)
