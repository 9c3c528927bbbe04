"""Draws the manual's pictures into docs/images.  python -m bench.pictures [PART …]"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ConvertCallback

import pulse
import swar
from bench.common import SEEDS, run_parts

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
STEPS = 6_000
EVERY = 500
TEST_STEPS = 1_000


def tutorials() -> None:
    """Runs the tutorials as the tests do, and keeps the pictures that they draw."""
    with tempfile.TemporaryDirectory() as folder:
        pages = [sys.executable, "-m", "pytest", "-q", "tests/test_docs.py", "-k", "code_runs and tutorials"]
        subprocess.run([*pages, "--basetemp", folder], cwd=ROOT, check=True)
        for picture in Path(folder).glob("*/*.png"):
            shutil.copy(picture, IMAGES)
        screenshot(next(Path(folder).glob("*/fleet.html")), IMAGES / "report.png")


def screenshot(page: Path, picture: Path) -> None:
    """Needs Chromium, which will not start its sandbox as root."""
    options = ["--headless", "--disable-background-networking", "--hide-scrollbars", "--window-size=1000,800"]
    if os.geteuid() == 0:
        options.append("--no-sandbox")
    subprocess.run(["chromium", *options, f"--screenshot={picture}", page.as_uri()], check=True)


def curve(agent: BaseAlgorithm, env: gym.Env) -> list[float]:
    """The reward per step without exploration, as training goes on."""
    means = []

    def score(*_: object) -> bool:
        if agent.num_timesteps % EVERY == 0:
            observation, _info = env.reset(seed=0)
            total = 0.0
            for _step in range(TEST_STEPS):
                observation, reward, *ended, _info = env.step(agent.predict(observation, deterministic=True)[0])
                total += reward
                if any(ended):
                    observation, _info = env.reset()
            means.append(total / TEST_STEPS)
        return True

    agent.learn(STEPS, ConvertCallback(score))
    return means


def dqn(wrapped: bool, seed: int) -> list[float]:
    envs = [gym.make("pulse/CheeseMaze-v0") for _ in range(2)]
    if wrapped:
        model = pulse.CRF(["observation", "reward"], 2, given="action").fit(pulse.collect(envs[0], 10_000, seed))
        envs = [pulse.TEFObservation(env, model) for env in envs]
    settings = {"batch_size": 128, "gamma": 0.7, "target_update_interval": 100, "exploration_fraction": 0.6}
    return curve(DQN("MlpPolicy", envs[0], 3e-3, policy_kwargs={"net_arch": [64]}, seed=seed, **settings), envs[1])


def sac(wrapped: bool, seed: int) -> list[float]:
    envs = [swar.RedundantActions(gym.make("Pendulum-v1"), 100, shuffle_seed=seed) for _ in range(2)]
    if wrapped:
        pruner = swar.ActionSelector(random_state=seed).fit(*swar.random_transitions(envs[0], 2_000, seed))
        envs = [swar.PruneActions(env, pruner) for env in envs]
    settings = {"batch_size": 128, "policy_kwargs": {"net_arch": [64, 64]}}
    return curve(SAC("MlpPolicy", envs[0], 3e-3, seed=seed, **settings), envs[1])


def draw(axes: Axes, run, title: str, wrapper: str) -> None:
    for wrapped, label, colour in ((True, f"with {wrapper}", "#1f5fa8"), (False, "alone", "#c8553d")):
        curves = np.array([run(wrapped, seed) for seed in SEEDS[:3]])
        steps = range(EVERY, STEPS + 1, EVERY)
        axes.plot(steps, curves.mean(axis=0), color=colour, label=label)
        axes.fill_between(steps, curves.min(axis=0), curves.max(axis=0), color=colour, alpha=0.15, linewidth=0)
        print(f"{title}, {label}: {curves[:, -1].round(3)}", flush=True)
    axes.set(title=title, xlabel="Training steps", ylabel="Reward per step")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)


def embedding() -> None:
    figure = Figure(figsize=(10, 3.2), dpi=110, layout="constrained")
    left, right = figure.subplots(1, 2)
    draw(left, dqn, "DQN on the Cheese Maze", "pulse.TEFObservation")
    draw(right, sac, "SAC on Pendulum with 100 useless dimensions", "swar.PruneActions")
    figure.savefig(IMAGES / "embedding.png")


if __name__ == "__main__":
    run_parts(__doc__, {"tutorials": tutorials, "embedding": embedding})
