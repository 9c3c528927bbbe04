"""The `pulse` command."""

from pulse._cli.commands import app
from pulse._io.terminal import run


def main() -> None:
    run(app)
