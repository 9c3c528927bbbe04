"""POPGym and MiniGrid's memory task, beside RecurrentPPO.  python -m bench.pulse.memory_tasks [PART …]"""

import time
import warnings
from collections.abc import Callable

import gymnasium as gym
import numpy as np
import popgym.envs

import pulse
from bench.common import SEEDS, print_table, run_parts
from bench.pulse.recurrent_ppo import recurrent_ppo
from pulse._envs.rollout import Acting, play

POPGYM_STEPS = 50_000
MINIGRID_STEPS = 5_000
SECONDS_PER_FIT = 5  # on MiniGrid, which has 148 channels to model
EPISODES = 100
LEVELS = ["Easy", "Medium", "Hard"]
POPGYM_TASKS = [
    *(f"{task}{level}" for task in ("RepeatFirst", "RepeatPrevious") for level in LEVELS),
    "CountRecallEasy",
    "AutoencodeEasy",
]
HEADER = ["Task", "`CRFAgent`", "Seconds", "RecurrentPPO", "Its steps in that time"]


def mean_return(agent: Acting, env: gym.Env, seed: int, episodes: int) -> float:
    total = 0.0
    n_begun = 0
    for step in play(env, 10**9, seed, lambda _: agent.act(), agent):
        n_begun += step.reward is None
        if n_begun > episodes:
            break
        total += step.reward or 0
    return total / episodes


def compared(name: str, env: gym.Env, train: Callable[[gym.Env, int], Acting]) -> list[str]:
    """The time includes that of the environment's steps."""
    ours, seconds, theirs, their_steps = np.empty((4, len(SEEDS)))
    for number, seed in enumerate(SEEDS):
        began = time.perf_counter()
        agent = train(env, seed)
        seconds[number] = time.perf_counter() - began
        ours[number] = mean_return(agent, env, 1_000 + seed, EPISODES)
        peer = recurrent_ppo(env, seed, seconds=seconds[number])
        their_steps[number] = peer.ppo.num_timesteps
        theirs[number] = mean_return(peer, env, 1_000 + seed, EPISODES // 10)  # its steps are slow
    returns = f"{ours.mean():.2f} ({ours.min():.2f} to {ours.max():.2f})"
    return [name, returns, f"{seconds.mean():.1f}", f"{theirs.mean():.2f}", f"{their_steps.mean():,.0f}"]


def popgym_tasks() -> None:
    def train(env: gym.Env, seed: int) -> Acting:
        agent = pulse.CRFAgent(horizon=70, discount=0.0, conditions="rich", n_threads=1)
        return agent.fit(pulse.collect(env, POPGYM_STEPS, seed))

    print_table(HEADER, (compared(name, getattr(popgym.envs, name)(), train) for name in POPGYM_TASKS))


def minigrid() -> None:
    def train(env: gym.Env, seed: int) -> Acting:
        with warnings.catch_warnings(action="ignore"):  # of the time budget
            return pulse.CRFAgent(horizon=6, n_threads=1, max_seconds=SECONDS_PER_FIT).learn(env, MINIGRID_STEPS, seed)

    env = gym.wrappers.FilterObservation(gym.make("minigrid:MiniGrid-MemoryS7-v0"), ["direction", "image"])
    print_table(HEADER, [compared("MiniGrid-MemoryS7", env, train)])


if __name__ == "__main__":
    run_parts(__doc__, {"popgym": popgym_tasks, "minigrid": minigrid})
