"""The `pulse` command."""

import signal
import sys

from pulse._cli.commands import app
from pulse._io.terminal import run


def main() -> None:
    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(each, lambda number, _: sys.exit(128 + number))  # so that scratch files are removed
    run(app)
