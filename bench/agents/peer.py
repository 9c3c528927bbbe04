"""Does `swar.TD3` learn as much from a step as Stable-Baselines3's TD3?

python -m bench.agents.peer [--seeds 101 102 103]

Each library runs with its own default networks and learning rate, and with the other's. The task is Pendulum without
redundant dimensions. The first 1,000 steps are random. Every 500 steps, the agent plays the same 10 episodes.
"""

from functools import partial

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.noise import NormalActionNoise

import swar
from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import cached, prepare

TASK = "Pendulum-v1"
WARMUP = 1_000
EVAL_EVERY = 500
EVAL_EPISODES = 10
MAX_STEPS = 15_000
GOAL_RETURN = -250
SETTINGS = {"swar's": ((256, 256), 3e-4), "Stable-Baselines3's": ((400, 300), 1e-3)}


def mean_return(agent: swar.TD3 | sb3.TD3) -> float:
    env = gym.make(TASK)
    total = 0.0
    for episode in range(EVAL_EPISODES):
        observation, _ = env.reset(seed=episode)
        truncated = False
        while not truncated:
            observation, reward, _, truncated, _ = env.step(agent.predict(observation, deterministic=True)[0])
            total += float(reward)
    return total / EVAL_EPISODES


def learn(library: str, settings: str, seed: int) -> dict:
    hidden, rate = SETTINGS[settings]
    agent: swar.TD3 | sb3.TD3
    if library == "swar":
        agent = swar.TD3(gym.make(TASK), seed, "cpu", swar.TD3Config(warmup=WARMUP, hidden=hidden, learning_rate=rate))
        take_steps = partial(agent.learn, EVAL_EVERY)
    else:
        agent = sb3.TD3(
            "MlpPolicy",
            gym.make(TASK),
            learning_rate=rate,
            learning_starts=WARMUP,
            action_noise=NormalActionNoise(np.zeros(1), np.full(1, 0.1)),
            policy_kwargs={"net_arch": list(hidden)},
            seed=seed,
            device="cpu",
        )
        take_steps = partial(agent.learn, EVAL_EVERY, reset_num_timesteps=False)
    while agent.num_timesteps < MAX_STEPS:
        take_steps()
        if mean_return(agent) > GOAL_RETURN:
            return {"passed": agent.num_timesteps}
    return {"passed": None}


def cell(library: str, settings: str, seeds: list[int]) -> str:
    runs = [cached("peer", learn, library, settings, seed)["passed"] for seed in seeds]
    return " / ".join("never" if steps is None else f"{steps:,}" for steps in runs)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS[:3])
    seeds = parser.parse_args().seeds
    prepare()
    libraries = ["swar", "Stable-Baselines3"]
    rows = ([settings, *(cell(library, settings, seeds) for library in libraries)] for settings in SETTINGS)
    print_table([f"Steps to pass {GOAL_RETURN}, with the defaults of", *libraries], rows)


if __name__ == "__main__":
    main()
