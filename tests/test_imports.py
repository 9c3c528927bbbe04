"""The commands start quickly, and the packages import what they need when they need it."""

import subprocess
import sys

import pytest

import pulse

UNUSED_BY_A_FIT = {"torch", "matplotlib", "jinja2", "numba", "sklearn", "distributed", "scipy.optimize", "gymnasium"}
UNUSED_BY_HELP = UNUSED_BY_A_FIT | {"numpy", "pandas", "scipy", "duckdb", "safetensors"}


def output_of(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True).stdout


def modules_after(package, status, *arguments):
    code = f"""
import sys, {package}._cli
try:
    {package}._cli.main()
except SystemExit as stop:
    assert stop.code == {status}
    print("\\n", *sys.modules)
"""
    return set(output_of(code, *arguments).splitlines()[-1].split())


@pytest.mark.parametrize(
    ("package", "status", "arguments"),
    [("pulse", 0, "--help"), ("pulse", 2, "discover"), ("swar", 0, "--help"), ("swar", 0, "train --help")],
)
def test_help_and_usage_errors_load_nothing_slow(package, status, arguments):
    loaded = modules_after(package, status, *arguments.split())
    assert loaded & UNUSED_BY_HELP == set()
    assert status or "pydantic" not in loaded  # with which Typer checks values


def test_a_fit_loads_only_what_it_uses(tmp_path):
    (tmp_path / "log.csv").write_text("event\n" + "a\nb\nc\n" * 50)
    loaded = modules_after("pulse", 0, "discover", tmp_path / "log.csv", "--target", "event", "--horizon", "2")
    assert "pandas" in loaded and loaded & UNUSED_BY_A_FIT == set()


def test_the_packages_load_no_library_and_leave_the_handlers_alone():
    code = """
import signal, sys
def handlers():
    return [*map(signal.getsignal, signal.Signals), sys.excepthook, sys.unraisablehook]
before, modules = handlers(), {*sys.modules}
import pulse, swar
print(*{name.partition(".")[0] for name in {*sys.modules} - modules})
pulse.CRF, swar.datasets, swar.metrics
assert handlers() == before
assert not {"torch", "matplotlib", "jinja2", "numba", "sklearn", "distributed"} & {*sys.modules}
"""
    assert set(output_of(code).split()) == {"pulse", "swar"}


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, pulse, swar",
        "import swar, gymnasium, pulse",
        "import pulse, swar; importlib.util.find_spec('gymnasium'); import gymnasium.spaces",
    ],
)
def test_the_environments_are_registered_whatever_the_order_of_imports(imports):
    code = f"""
import importlib.machinery, importlib.util, warnings
warnings.simplefilter("error", UserWarning)  # as of an id that is registered twice
{imports}
assert type(gymnasium.__loader__) is type(gymnasium.__spec__.loader) is importlib.machinery.SourceFileLoader
importlib.reload(gymnasium)
print(*gymnasium.registry)
"""
    assert {"pulse/CheeseMaze-v0", "swar/FourRewardMaze-v0"} <= set(output_of(code).split())


def test_pulse_offers_its_names_in_every_way():
    names = {}
    exec("from pulse import *", names)
    assert names.keys() - {"__builtins__"} == set(pulse.__all__) == set(dir(pulse))
    assert names["CRF"] is pulse.CRF and not hasattr(pulse, "nothing")
