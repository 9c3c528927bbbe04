"""The `swar` command. Each subcommand imports torch only once its arguments are found good."""

import sys


def main() -> None:
    try:
        from swar._io.interrupts import exit_on_ctrl_c

        exit_on_ctrl_c()
    except KeyboardInterrupt:  # that import takes some milliseconds too
        sys.exit(130)

    from swar._cli.commands import app
    from swar._io.command_line import run

    run(app)
