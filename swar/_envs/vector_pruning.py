"""`PruneActions` for Gymnasium's vector environments."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from swar._envs.pruning import Pruner, Pruning
from swar._io.environments import autoreset_mode_of, final_observations


class PruneVectorActions(VectorWrapper):
    def __init__(self, env: VectorEnv, pruner: Pruner, delays: ArrayLike | None = None) -> None:
        super().__init__(env)
        self._pruning = Pruning(env.single_observation_space, env.single_action_space, pruner, delays)
        self.kept_dimensions = self._pruning.kept
        self.single_action_space = self._pruning.action_space
        self.single_observation_space = self._pruning.observation_space
        self.action_space = batch_space(self.single_action_space, env.num_envs)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._mode = autoreset_mode_of(env)
        self._at_rest = self._pruning.at_rest(1)
        self._pending = self._pruning.at_rest(env.num_envs)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        restarted = (options or {}).get("reset_mask", slice(None))  # read first: the environment removes it
        observations, info = self.env.reset(seed=seed, options=options)
        self._pending[restarted] = self._at_rest
        self._ended[restarted] = False
        return self._pruning.observe(observations, self._pending), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        inner_actions = self._pruning.widen(actions, self.num_envs)
        observations, rewards, terminated, truncated, info = self.env.step(inner_actions)
        self._pending = self._pruning.advance(self._pending, inner_actions)
        ended = np.logical_or(terminated, truncated)
        if self._mode is AutoresetMode.NEXT_STEP:
            self._pending[self._ended] = self._at_rest
        elif self._mode is AutoresetMode.SAME_STEP:
            for index, holder, key in final_observations(info, ended):
                holder[key] = self._pruning.observe(holder[key], self._pending[index])
            self._pending[ended] = self._at_rest
        self._ended = ended
        return self._pruning.observe(observations, self._pending), rewards, terminated, truncated, info
