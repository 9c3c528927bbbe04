import re
import runpy
from pathlib import Path

import pytest
import torch

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "pulse_lend_memory.py": r"(?s).*Stacked frames, .*: [3-7]\d% of turns pay\nPULSE's memory, \d+ numbers: 100%",
    "pulse_own_parts.py": r"\+2\.[67]\d .*'pump', lag=1, value='on'.*'valve', lag=4, value='open'\)\)\n$",
    "swar_own_loop.py": r"x0 = -1.0: selects x2\nx0 = \+1.0: selects x1\n",
    "swar_prune_actions.py": r"Found: \[68\] True: \[68\]\n",
    "swar_table.py": r"Selected anywhere: mode, distance, hours to next flight, items\n",
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
@pytest.mark.no_cover
def test_an_example_prints_its_answer(name, capsys):
    with torch.random.fork_rng([]):
        runpy.run_path(str(EXAMPLES / name))
    assert re.match(EXPECTED[name], capsys.readouterr().out)
