"""Imports point down."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED = ["swar._io", "swar._kernels"]
LAYERS = {  # from the top
    "pulse": "__main__ _cli __init__ _loading _plots _agents _envs _crf _regression _model _wording _search _discovery "
    "_expansion _basis _data datasets _features _limits",
    "swar": "__main__ _cli _training __init__ _loading _agents _envs _actions _selection "
    "_parts datasets metrics _io _kernels",
}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [f"{alias.name}.__init__" for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (".".join(name.split(".")[:2]) for name in names if name.split(".")[0] in LAYERS)


@pytest.mark.parametrize("package", LAYERS)
def test_no_module_imports_a_layer_above_it(package):
    layers = [f"{package}.{name}" for name in LAYERS[package].split()]
    for path in (ROOT / package).rglob("*.py"):
        own = f"{package}.{path.relative_to(ROOT / package).parts[0].removesuffix('.py')}"
        allowed = {own} if own in SHARED else {*layers[layers.index(own) :], *SHARED}
        assert set(imported_layers(path)) <= allowed, path


def test_importing_loads_nothing_slow():
    code = (
        "import sys, pulse._cli, swar._cli, swar; swar.datasets, swar.metrics; "
        "print({'torch', 'matplotlib', 'numba', 'sklearn', 'distributed'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
