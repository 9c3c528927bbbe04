"""Steps per second after the warm-up, beside Stable-Baselines3's TD3, on Pendulum with 100 redundant dimensions.

python -m bench.agents.speed [--rounds 9] [--steps 200] [--bf16]

All have 2×256 networks, batches of 256 and one thread, and take turns so that they meet the same load.
"""

import time
from collections.abc import Callable
from functools import partial

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise

import swar
from bench.common import parser_for, print_table
from bench.swar.common import prepare
from swar._agents.networks import Stack
from swar._agents.products import torch_product

WARMUP = 5_000


def make_env() -> gym.Env:
    return swar.RedundantActions(gym.make("Pendulum-v1"), 100)


def peer() -> Callable[[int], object]:
    noise = NormalActionNoise(np.zeros(101), np.full(101, 0.1))
    settings = {"learning_starts": WARMUP, "batch_size": 256, "policy_kwargs": {"net_arch": [256, 256]}}
    model = sb3.TD3("MlpPolicy", make_env(), action_noise=noise, seed=0, device="cpu", **settings).learn(WARMUP)
    return partial(model.learn, reset_num_timesteps=False)


def ours(kind: type[swar.TD3], bf16: bool = False, **options: object) -> swar.TD3:
    return kind(make_env(), 0, "cpu", swar.TD3Config(warmup=WARMUP, bf16=bf16), **options).learn(WARMUP)


def stacks(agent: swar.TD3) -> list[Stack]:
    return [network for network in agent._trainer.learner.children() if isinstance(network, Stack)]


def on_torch(agent: swar.TD3) -> swar.TD3:
    for stack in stacks(agent):
        stack._product = torch_product
    return agent


def bare_products(agent: swar.TD3) -> Callable[[int], None]:
    """Repeats the matrix products of the agent's updates and nothing else."""
    calls = []
    own = stacks(agent)[0]._product

    def record(left, right, out, *others, **options):
        calls.append((left, right, torch.empty_like(out)))
        return own(left, right, out, *others, **options)

    for stack in stacks(agent):
        stack._product = record
    for _ in range(agent.config.policy_delay):
        agent._trainer.update()
    for stack in stacks(agent):
        stack._product = own

    def repeat(steps: int) -> None:
        for operands in calls * (steps // agent.config.policy_delay):
            own(*operands)

    return repeat


def rates(runs: dict[str, Callable[[int], object]], rounds: int, steps: int) -> dict[str, float]:
    seconds = {name: [] for name in runs}
    for _ in range(rounds + 1):
        for name, run in runs.items():
            began = time.perf_counter()
            run(steps)
            seconds[name].append(time.perf_counter() - began)
    return {name: steps / np.median(times[1:]) for name, times in seconds.items()}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--bf16", action="store_true", help="also time bf16, which is very slow on a CPU without it")
    options = parser.parse_args()
    prepare()
    agents = {
        "TD3": ours(swar.TD3),
        "TD3 on torch's products": on_torch(ours(swar.TD3)),
        "Dyn-SWAR": ours(swar.DynSWAR),
        "TD-SWAR": ours(swar.TDSWAR),
        "TD-SWAR, ic-invase": ours(swar.TDSWAR, recipe="ic-invase"),
    }
    if options.bf16:
        agents |= {"TD3, bf16": ours(swar.TD3, bf16=True), "Dyn-SWAR, bf16": ours(swar.DynSWAR, bf16=True)}
    runs = {"Stable-Baselines3": peer()}
    for name, agent in agents.items():
        runs |= {name: agent.learn, f"{name} floor": bare_products(agent)}
    rate = rates(runs, options.rounds, options.steps)

    rows = [["Stable-Baselines3's TD3", f"{rate['Stable-Baselines3']:.0f}", "1×", "", ""]]
    for name in agents:
        own = rate[name]
        floor = rate[f"{name} floor"]
        rows.append(
            [name, f"{own:.0f}", f"{own / rate['Stable-Baselines3']:.2f}×", f"{floor:.0f}", f"{own / floor:.0%}"]
        )
    print_table(["Agent", "Steps/s", "Ratio", "Products alone", "Share of that floor"], rows)


if __name__ == "__main__":
    main()
