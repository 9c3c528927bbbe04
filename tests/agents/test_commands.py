import json
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import swar
from bench.agents.tasks import LateBonus
from tests.agents.toys import Counter, Slider, late_sliders

MAZE = "swar/FourRewardMaze-v0"
TRAIN = ["train", MAZE, "--algo", "td3", "--warmup", "64", "--eval-every", "64", "--eval-episodes", "2"]


def results(folder):
    return pd.read_csv(Path(folder, "results.csv")).drop(columns="seconds")


def test_train_writes_its_files(run_swar):
    options = "--redundant", "5", "--steps", "1020", "--warmup", "1000", "--eval-every", "600", "--envs", "2"
    status, out, _ = run_swar("train", "Pendulum-v1", *options)
    folder = Path("runs/Pendulum-v1-dyn-swar-0")
    assert status == 0 and len(out.splitlines()) == 2
    assert results(folder)[["steps", "dimensions"]].to_numpy().tolist() == [[600, 6], [1020, 1]]
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert swar.load(folder / "checkpoint.swar").pruner.get_support(indices=True).tolist() == [0]
    logged = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("evaluation/return")
    assert [event.value for event in logged] == pytest.approx(results(folder)["return"].tolist(), abs=0.01)


def test_the_replay_can_be_made_smaller(run_swar):
    assert run_swar(*TRAIN, "--steps", "65", "--buffer-size", "40", "--out", "run")[0] == 0
    assert swar.load("run/checkpoint.swar").config.buffer_size == 40


def test_train_needs_no_tensorboard(run_swar, monkeypatch):
    monkeypatch.setattr("swar._training.outputs.find_spec", lambda name: None)
    assert run_swar(*TRAIN, "--steps", "65", "--out", "run")[0] == 0
    assert {path.name for path in Path("run").iterdir()} == {"checkpoint.swar", "results.csv", "curve.png"}


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_to_the_same_results(run_swar, stop, status, request):
    # A shell's background job ignores SIGINT, and so would its child, unless there is a handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    command = [sys.executable, "-m", "swar", *TRAIN, "--out", "stopped"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline() for _ in range(2)]
        process.send_signal(stop)
        assert process.wait() == status and "128 steps" in lines[1]
        assert stop == signal.SIGKILL or f"swar train {MAZE} --out stopped --resume" in process.stderr.read()
    steps = str(swar.load("stopped/checkpoint.swar").num_timesteps + 64)
    leftover = Path("stopped", f".{'0' * 32}.swar")
    leftover.touch()

    assert run_swar("train", MAZE, "--out", "stopped", "--resume", "--steps", steps)[0] == 0
    assert run_swar(*TRAIN, "--out", "straight", "--resume", "--steps", steps)[0] == 0

    pd.testing.assert_frame_equal(results("stopped"), results("straight"))
    resumed, straight = (swar.load(f"{run}/checkpoint.swar").q_values([3, 4]) for run in ("stopped", "straight"))
    assert resumed == straight and not leftover.exists()


def test_a_run_is_never_overwritten_or_changed_by_mistake(run_swar):
    run_swar(*TRAIN, "--steps", "65", "--out", "run")
    checkpoint = Path("run/checkpoint.swar").read_bytes()
    for options, message in [([], "Add --resume"), (["--resume", "--seed", "4"], "has seed 0, not 4")]:
        status, _, errors = run_swar(*TRAIN, "--out", "run", *options)
        assert status == 1 and message in errors
    Path("run/results.csv").unlink()
    assert run_swar(*TRAIN, "--out", "run", "--resume")[0] == 0
    assert Path("run/checkpoint.swar").read_bytes() == checkpoint and len(results("run")) == 2


def test_a_nan_reward_leaves_the_last_checkpoint(run_swar, monkeypatch):
    def make():
        rewards = iter([1.0] * 100)
        return gym.wrappers.TransformReward(Counter(5), lambda _: next(rewards, np.nan))

    monkeypatch.setitem(gym.registry, "Spoils-v0", gym.envs.registration.EnvSpec("Spoils-v0", make))
    status, _, errors = run_swar("train", "Spoils-v0", *TRAIN[2:], "--out", "run")
    assert status == 1 and "gave a reward of nan" in errors.splitlines()[-1]
    assert swar.load("run/checkpoint.swar").num_timesteps == 64


@pytest.mark.parametrize("command", ["train", "actions"])
@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Pendulm-v1", "Did you mean"),
        ("CartPole-v1", "must be continuous"),
        ("absent:Env-v0", "put PYTHONPATH=. before"),
        ("a:b:c", "Cannot make"),
    ],
)
def test_a_wrong_environment_is_one_line(run_swar, command, env, message):
    status, out, errors = run_swar(command, env)
    assert (status, out, len(errors.splitlines())) == (1, "", 1) and message in errors
    assert not Path("runs").exists()


def test_a_file_is_no_folder_for_a_run(run_swar):
    Path("notes").touch()
    assert "but notes is a file" in run_swar(*TRAIN, "--out", "notes/run")[2]


def test_actions_reports_the_dimensions(run_swar):
    arguments = "actions", MAZE, "--redundant", "8", "--steps", "1000"
    assert "Kept 2 of 10" in run_swar(*arguments)[1]
    report = json.loads(run_swar(*arguments, "--json", "--save", "selector.swar")[1])
    assert report["kept"] == [0, 1] and report["selection_rates"][2:] == [0] * 8
    assert swar.load("selector.swar").get_support().sum() == 2


def test_actions_explains_its_mark_on_a_line_of_its_own(run_swar, monkeypatch):
    monkeypatch.setattr("swar._actions.evidence._NEAR_SCORES", (0, 1))
    lines = run_swar("actions", MAZE, "--redundant", "1", "--steps", "1000")[1].splitlines()
    assert lines[-5].split()[:2] == ["2?", "dropped"]
    assert lines[-1] == "? is near the threshold. More --steps would settle it."


def test_actions_can_leave_the_rewards_out(run_swar, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Bonus-v0", lambda: LateBonus(Slider(), 1), disable_env_checker=True)
    monkeypatch.setitem(gym.registry, "Bonus-v0", spec)
    arguments = "actions", "Bonus-v0", "--steps", "1000", "--json"
    assert json.loads(run_swar(*arguments)[1])["delays"] == [0, 1]
    assert "try --no-rewards" in run_swar(*arguments[:-1])[1]
    assert json.loads(run_swar(*arguments, "--no-rewards")[1])["delays"] == [0, -1]


def test_actions_reports_delays_and_what_moves(run_swar, monkeypatch):
    def make():
        env = late_sliders(0, 3, redundant=1)
        space = gym.spaces.Dict(arm=env.observation_space)
        return gym.wrappers.TransformObservation(env, lambda seen: {"arm": seen}, space)

    monkeypatch.setitem(
        gym.registry, "Late-v0", gym.envs.registration.EnvSpec("Late-v0", make, disable_env_checker=True)
    )
    lines = run_swar("actions", "Late-v0", "--steps", "1000")[1].splitlines()
    assert lines[:2] == ["Kept 2 of 3 action dimensions, counted from 0.", "Delays of up to 8 steps were tested."]
    dimension, delay, _, _, moves, *_ = lines[-4].split()
    assert (dimension, delay, moves.rstrip(",")) == ("1", "3", "arm[1]")
    report = json.loads(run_swar("actions", "Late-v0", "--steps", "1000", "--horizon", "2", "--json")[1])
    assert (report["delays"], report["horizon"]) == ([0, -1, -1], 2)
    assert [row["kept"] for row in report["evidence"]] == [True, False, False]
