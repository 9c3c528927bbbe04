"""sb3-contrib's RecurrentPPO, with its defaults, as an agent for `pulse.evaluate`."""

import math
import time
from typing import Any

import gymnasium as gym
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import ConvertCallback


class RecurrentAgent:
    def __init__(self, ppo: RecurrentPPO, space: gym.Space) -> None:
        self.ppo = ppo
        self._space = space

    def reset(self, observation: Any) -> None:
        self._state = None
        self.observe(None, observation, 0)

    def act(self) -> int:
        return int(self._action)

    def observe(self, action: Any, observation: Any, reward: float) -> None:
        flat = gym.spaces.flatten(self._space, observation)
        self._action, self._state = self.ppo.predict(flat, self._state, deterministic=True)


def recurrent_ppo(env: gym.Env, seed: int, steps: int = 10**9, seconds: float = math.inf) -> RecurrentAgent:
    """Trained on one thread, until either limit."""
    torch.set_num_threads(1)
    ppo = RecurrentPPO("MlpLstmPolicy", gym.wrappers.FlattenObservation(env), seed=seed, device="cpu")
    end = time.perf_counter() + seconds
    ppo.learn(steps, ConvertCallback(lambda *_: time.perf_counter() < end))
    return RecurrentAgent(ppo, env.observation_space)
