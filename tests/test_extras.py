"""Without an extra, what needs it ends in one line that says how to add it."""

import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

ROOT = Path(__file__).parents[1]
DISCOVER = ["--target", "y", "--horizon", "1"]


def assert_names(extra, status, errors):
    assert status != 0
    (line,) = errors.strip().splitlines()
    assert line.endswith(
        f"needs the {extra} extra. Install it, in a clone of swar-pulse, with: pip install '.[{extra}]'"
    )


@pytest.fixture
def run(run_pulse, run_swar):
    return lambda program, *arguments: {"pulse": run_pulse, "swar": run_swar}[program](*arguments)


@pytest.mark.parametrize(
    ("extra", "module", "command"),
    [
        ("excel", "python_calamine", ["pulse", "discover", "log.xlsx", *DISCOVER]),
        ("excel", "python_calamine", ["swar", "select", "log.xlsx", "--target", "y"]),
        ("xes", "rustxes", ["pulse", "discover", "log.xes", *DISCOVER]),
        ("cluster", "distributed", ["pulse", "discover", "log.csv", *DISCOVER, "--scheduler", "unused"]),
        ("cluster", "distributed", ["pulse", "graph", "log.csv", "--horizon", "1", "--scheduler", "unused"]),
    ],
)
def test_files_and_clusters(extra, module, command, run, monkeypatch):
    Path(command[2]).write_text("x,y\n" + "a,b\nb,a\n" * 50)
    monkeypatch.setitem(sys.modules, module, None)
    status, _, errors = run(*command)
    assert_names(extra, status, errors)


@pytest.mark.parametrize("command", ["pulse train", "swar train", "swar actions"])
@pytest.mark.parametrize(("module", "env_id"), [("Box2D", "BipedalWalker-v3"), ("mujoco", "Hopper-v5")])
def test_simulators(command, module, env_id, run, monkeypatch, tmp_path):
    for name in list(sys.modules):
        if name.startswith((f"{module}.", f"gymnasium.envs.{module.lower()}")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, module, None)
    status, _, errors = run(*command.split(), env_id)
    assert_names("envs", status, errors)
    assert list(tmp_path.iterdir()) == []


def test_what_the_envs_extra_would_not_mend_keeps_its_own_advice(run_swar, monkeypatch):
    def make():
        raise gym.error.DependencyNotInstalled("Install the simulator of the kiln.")

    monkeypatch.setitem(gym.registry, "Kiln-v0", gym.envs.registration.EnvSpec("Kiln-v0", make))
    _, _, errors = run_swar("actions", "Kiln-v0")
    assert errors.endswith("'Kiln-v0': Install the simulator of the kiln.\n")


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("bench", ["-c", "import sys; sys.modules['lightgbm'] = None; import bench.pulse.boosting"]),
        ("envs", ["-c", "import sys; sys.modules['mujoco'] = None; import bench, gymnasium as g; g.make('Hopper-v5')"]),
        ("bench", ["-m", "pytest", "bench", "-p", "no:benchmark"]),
    ],
)
def test_benchmarks(extra, arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert_names(extra, done.returncode, done.stderr)
