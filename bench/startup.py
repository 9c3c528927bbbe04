"""How long the commands take to print their help, beside an interpreter that does nothing."""

import subprocess
import sys
import time
from pathlib import Path

from bench.common import parser_for, print_table

COMMANDS = ["python -c pass", "pulse --help", "pulse discover --help", "swar --help", "swar select --help"]


def seconds(command: str) -> float:
    program, *arguments = command.split()
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name(program), *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs = parser.parse_args().runs
    rows = ([f"`{command}`", f"{min(seconds(command) for _ in range(runs)):.2f}"] for command in COMMANDS)
    print_table(["Command", f"Seconds, best of {runs}"], rows)


if __name__ == "__main__":
    main()
