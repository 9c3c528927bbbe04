import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import swar

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_importing_loads_neither_torch_nor_matplotlib():
    code = "import sys, swar._cli, swar; swar.datasets, swar.metrics; print({'torch', 'matplotlib'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_every_public_name_resolves():
    assert [getattr(swar, name).__name__.removeprefix("swar.") for name in swar.__all__] == swar.__all__
    assert not hasattr(swar, "nothing")


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("swar_table.py", "Selected anywhere: mode, distance, hours to next flight, items\n"),
        ("swar_own_loop.py", "x0 = -1.0: selects x2\nx0 = +1.0: selects x1\n"),
        ("swar_prune_actions.py", "Found: [68] True: [68]\n"),
    ],
)
def test_examples(example, expected, capsys):
    with torch.random.fork_rng([]):
        runpy.run_path(str(EXAMPLES / example))
    assert expected in capsys.readouterr().out
