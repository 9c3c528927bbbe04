"""The acting half of `learn`: an explorer plays, and pauses now and then for a refit."""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from pulse._agents.explorer import BLOCK_STEPS, Explorer
from pulse._agents.trials import MIN_BLOCKS
from pulse._data.history import History
from pulse._envs.recording import Recording, Steps
from pulse._envs.rollout import actions_of, play
from pulse._limits import check_count

HISTORY_GROWTH = 1 / 0.6  # from one refit to the next
MAX_TURN_SHARE = 0.15  # of all steps: a late policy's faults need several turns to show and be mended
MAX_FIRST_TURN_STEPS = 300
TRIAL_SHARE = 0.04  # of the steps: the last ones, which only try the last model


class Turn(NamedTuple):
    steps: Steps  # all so far, with those of earlier calls
    n_played: int  # in this call
    mean_reward: float  # of this turn
    greedy_rewards: list[float]  # the mean of each of its blocks without exploration
    is_trial: bool


class Turns:
    def __init__(self, env: gym.Env, earlier: History | None, steps: int, seed: int) -> None:
        self._env = env
        self._steps = check_count("steps", steps, 1, sys.maxsize)
        actions = actions_of(env)
        self._recording = Recording(env, earlier)
        self._n_earlier = self._recording.steps().n_steps
        # A further call with the same seed must not meet the same luck again.
        rng = np.random.default_rng([check_count("seed", seed, 0, sys.maxsize), 1, self._n_earlier])
        self._env_seed = int(rng.integers(2**31)) if self._n_earlier else seed
        self.explorer = Explorer(actions, rng)

    def __iter__(self) -> Iterator[Turn]:
        n_trial_steps = int(TRIAL_SHARE * self._steps)
        if n_trial_steps < MIN_BLOCKS * BLOCK_STEPS:  # too few to compare models by
            n_trial_steps = 0
        n_fitted = self._steps - n_trial_steps
        ends = turn_ends(self._n_earlier, n_fitted) | {self._steps}
        n_played = 0
        rewards = []
        were_greedy = []
        for step in play(self._env, self._steps, self._env_seed, lambda _: self.explorer.act(), self.explorer):
            self._recording.add(step)
            if step.reward is None:  # a reset
                continue
            n_played += 1
            rewards.append(step.reward)
            were_greedy.append(self.explorer.is_greedy)
            if n_played in ends:
                steps = self._recording.steps()
                blocks = greedy_blocks(rewards, were_greedy)
                yield Turn(steps, n_played, float(np.mean(rewards)), blocks, is_trial=n_played > n_fitted)
                self.explorer.explores = n_played < n_fitted
                rewards.clear()
                were_greedy.clear()


def greedy_blocks(rewards: list[float], were_greedy: list[bool]) -> list[float]:
    """The mean reward of each run of BLOCK_STEPS steps without exploration."""
    means = []
    block = []
    for reward, was_greedy in zip(rewards, were_greedy, strict=True):
        block.append(reward)
        if was_greedy and len(block) == BLOCK_STEPS:
            means.append(float(np.mean(block)))
        if not was_greedy or len(block) == BLOCK_STEPS:
            block.clear()
    return means


def turn_ends(n_earlier: int, steps: int) -> set[int]:
    """Counted from the first new step. The turns are short at first, when each step changes the model most."""
    total = n_earlier + steps
    sizes = [total]
    while sizes[-1] > MAX_FIRST_TURN_STEPS:
        sizes.append(math.ceil(max(sizes[-1] / HISTORY_GROWTH, sizes[-1] - MAX_TURN_SHARE * total)))
    return {size - n_earlier for size in sizes if size > n_earlier}
