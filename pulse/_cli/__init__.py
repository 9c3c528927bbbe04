"""The `pulse` command."""

import sys


def main() -> None:
    try:
        from swar._io.interrupts import exit_on_ctrl_c

        exit_on_ctrl_c()
    except KeyboardInterrupt:  # that import takes some milliseconds too
        sys.exit(130)

    from pulse._cli.commands import app
    from swar._io.command_line import run
    from swar._io.interrupts import unwind_on_termination

    unwind_on_termination()
    run(app)
