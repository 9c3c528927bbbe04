"""The `pulse` command."""

import signal
import sys

from pulse._cli.commands import app
from pulse._io.terminal import run


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that scratch files are removed
    run(app)
