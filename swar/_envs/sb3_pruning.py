"""`PruneActions` for Stable-Baselines3's `VecEnv`. It is imported only when one is given."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, unwrap_vec_normalize

from swar._envs.pruning import Pruner, Pruning


class VecPruneActions(VecEnvWrapper):
    def __init__(self, env: VecEnv, pruner: Pruner, delays: ArrayLike | None = None) -> None:
        self._pruning = Pruning(env.observation_space, env.action_space, pruner, delays)
        if self._pruning.delays.max() > 0 and unwrap_vec_normalize(env) is not None:
            warnings.warn(
                "Put VecNormalize outside PruneActions. Off-policy agents store its original observations, "
                "which lack the pending commands.",
                stacklevel=3,
            )
        super().__init__(env, self._pruning.observation_space, self._pruning.action_space)
        self.kept_dimensions = self._pruning.kept
        self._pending = self._pruning.at_rest(env.num_envs)

    def reset(self) -> Any:
        self._pending = self._pruning.at_rest(self.num_envs)
        return self._pruning.observe(self.venv.reset(), self._pending)

    def step_async(self, actions: np.ndarray) -> None:
        inner_actions = self._pruning.widen(actions, self.num_envs)
        self._pending = self._pruning.advance(self._pending, inner_actions)
        self.venv.step_async(inner_actions)

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict]]:
        observations, rewards, dones, infos = self.venv.step_wait()
        for index in np.flatnonzero(dones):
            info = infos[index]
            if "terminal_observation" in info:
                info["terminal_observation"] = self._pruning.observe(info["terminal_observation"], self._pending[index])
            self._pending[index] = self._pruning.at_rest(1)
        return self._pruning.observe(observations, self._pending), rewards, dones, infos
