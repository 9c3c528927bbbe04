"""Agents in small noisy worlds, beside a solver that is given the true model.  python -m bench.pulse.noisy [PART …]"""

import time
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np

import pulse
from bench.common import SEEDS, print_table, run_parts
from bench.pulse.noisy_worlds import HELD_OUT_WORLDS, TUNING_WORLDS, DarkRoom, NoisyCheese, Signpost, Tiger
from bench.pulse.pomdp import Model
from bench.pulse.recurrent_ppo import recurrent_ppo
from pulse._agents.base import Agent
from pulse._envs.solving import best_reward_per_step

HORIZON = 6
STEPS = 20_000
TEST_STEPS = 30_000
TEST_SEED = 1_000
N_RANDOM_TURNS = 8
Training = Callable[[Agent, gym.Env, int, int], Agent]


def learned(agent: Agent, env: gym.Env, steps: int, seed: int) -> Agent:
    return agent.learn(env, steps, seed)


def fitted(agent: Agent, env: gym.Env, steps: int, seed: int) -> Agent:
    return agent.fit(pulse.collect(env, steps, seed))


def in_turns_with_random_actions(agent: Agent, env: gym.Env, steps: int, seed: int) -> Agent:
    """What a user would write in place of `learn`: a first turn at random, and then 30% random actions."""
    agent.conditions = "rich"
    turns = [pulse.collect(env, steps // N_RANDOM_TURNS, seed)]
    for number in range(1, N_RANDOM_TURNS):
        agent.refit(pulse.History.concat(turns))
        turns.append(pulse.collect(env, steps // N_RANDOM_TURNS, 1_000 * number + seed, agent=agent, epsilon=0.3))
    return agent.refit(pulse.History.concat(turns))


def rewards(model: Model, training: Training) -> np.ndarray:
    agents = (training(pulse.CRFAgent(HORIZON), model.world, STEPS, seed) for seed in SEEDS)
    return np.array([model.reward_per_step(agent, TEST_STEPS, TEST_SEED) for agent in agents])


def solvers_reward(model: Model) -> float:
    return model.reward_per_step(model.solver, TEST_STEPS, TEST_SEED)


def percents(shares: np.ndarray) -> str:
    return f"{100 * shares.mean():.0f} ({100 * shares.min():.0f} to {100 * shares.max():.0f})"


def worlds() -> None:
    def rows() -> Iterator[list[str]]:
        for world in [*TUNING_WORLDS, *HELD_OUT_WORLDS]:
            model = Model(world())
            best = solvers_reward(model)
            yield [world.__name__, f"{best:.3g}", *(percents(rewards(model, way) / best) for way in (learned, fitted))]

    print_table(["World", "The solver's reward", "`learn`", "Random steps, then `fit`"], rows())


def exploration() -> None:
    ways = [learned, in_turns_with_random_actions]

    def rows() -> Iterator[list[str]]:
        maze = gym.make("pulse/DelayedMaze4x4-v0")
        cells = []
        for way in ways:
            earned = [pulse.evaluate(way(pulse.CRFAgent(3), maze, 4_000, seed), maze, 21_000) for seed in SEEDS]
            cells.append(percents(np.array(earned) / best_reward_per_step(maze.unwrapped)))
        yield ["4x4 maze, 4,000 steps", *cells]
        for world in (Tiger, DarkRoom, Signpost):
            model = Model(world())
            best = solvers_reward(model)
            yield [world.__name__, *(percents(rewards(model, way) / best) for way in ways)]

    print_table(["World", "`learn`", "Turns with 30% random actions"], rows())


def speed() -> None:
    def rows() -> Iterator[list[str]]:
        for world in (Tiger, DarkRoom, NoisyCheese):
            model = Model(world())
            began = time.perf_counter()
            pulse.CRFAgent(HORIZON, n_threads=1).learn(world(), STEPS, SEEDS[0])
            ours = time.perf_counter() - began
            began = time.perf_counter()
            peer = recurrent_ppo(world(), SEEDS[0], steps=STEPS)
            theirs = time.perf_counter() - began
            share = model.reward_per_step(peer, TEST_STEPS // 10, TEST_SEED) / solvers_reward(model)
            yield [world.__name__, f"{ours:.1f} s", f"{theirs:.0f} s", f"{100 * share:.0f}"]

    print_table(["World", "`learn`", "RecurrentPPO", "RecurrentPPO's share of the solver's reward"], rows())


if __name__ == "__main__":
    run_parts(__doc__, {"worlds": worlds, "exploration": exploration, "speed": speed})
