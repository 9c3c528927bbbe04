"""The commands start quickly."""

import subprocess
import sys


def test_importing_loads_nothing_slow():
    code = (
        "import sys, pulse._cli, swar._cli, swar; swar.datasets, swar.metrics; "
        "print({'torch', 'matplotlib', 'jinja2', 'numba', 'sklearn', 'distributed', 'scipy.optimize'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
