"""Lends a model's memory to any agent."""

from functools import wraps
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate

from pulse._agents.parts import Model, Parts
from swar._io.environments import autoreset_mode_of, final_observations


class TEFObservation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds to each observation which parts of the model's rules are already satisfied.

    The new observation is one float32 vector: the old one flattened (one-hot if discrete), then a 0 or 1 for each
    conjunction in `parts`. Their lags count back from the observation that they come with. A rule on "cell 0, two
    steps before the reward" so shows first as cell 0 at lag 0 and then at lag 1, in time for the agent to act.

    Args:
        env: One environment, or a Gymnasium vector environment, whose copies each get a memory of their own.
        model: A `pulse.CRF`, a `pulse.Regressor` or an agent, with a horizon in steps and without scalars,
            fitted to the channels of `pulse.collect(env, ...)`.
    """

    def __init__(self, env: gym.Env, model: Model) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(
                f"Expected a Gymnasium environment, not a {type(env).__name__}. For Stable-Baselines3, wrap each copy: "
                "make_vec_env(id, n, wrapper_class=pulse.TEFObservation, wrapper_kwargs={'model': model})."
            )
        gym.utils.RecordConstructorArgs.__init__(self, model=model, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        self._parts = Parts(model, env.observation_space)
        self._state = 0
        self.parts = self._parts.conjunctions
        self.observation_space = self._parts.space

    # It shows the signature of __init__, but a copy is made without arguments, and a subclass may take others.
    @wraps(__init__, assigned=())  # type: ignore[misc]
    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        return VectorTEFObservation(env, *arguments, **options) if isinstance(env, VectorEnv) else super().__new__(cls)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = self._parts.memory.start(observation)
        return self._parts.extended(observation, self._state), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._state = self._parts.memory.step(self._state, action, observation, reward, bool(terminated))
        return self._parts.extended(observation, self._state), reward, terminated, truncated, info


class VectorTEFObservation(VectorWrapper):
    def __init__(self, env: VectorEnv, model: Model) -> None:
        super().__init__(env)
        self._parts = Parts(model, env.single_observation_space)
        self._mode = autoreset_mode_of(env)
        self._states = [0] * env.num_envs
        self._ended = np.zeros(env.num_envs, bool)
        self.parts = self._parts.conjunctions
        self.single_observation_space = self._parts.space
        self.observation_space = batch_space(self._parts.space, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        restarted = (options or {}).get("reset_mask", slice(None))  # read first: the environment removes it
        batch, info = self.env.reset(seed=seed, options=options)
        observations = list(iterate(self.env.observation_space, batch))
        for copy in np.arange(self.num_envs)[restarted]:
            self._states[copy] = self._parts.memory.start(observations[copy])
        self._ended[restarted] = False
        return self._extended(observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch, rewards, terminated, truncated, info = self.env.step(actions)
        observations = list(iterate(self.env.observation_space, batch))
        ended = np.logical_or(terminated, truncated)
        memory = self._parts.memory

        def stepped(copy: int, observation: Any) -> int:
            return memory.step(self._states[copy], actions[copy], observation, rewards[copy], bool(terminated[copy]))

        restarted = self._ended if self._mode is AutoresetMode.NEXT_STEP else np.zeros_like(ended)
        if self._mode is AutoresetMode.SAME_STEP:
            restarted = ended
            for copy, holder, key in final_observations(info, ended):
                holder[key] = self._parts.extended(holder[key], stepped(copy, holder[key]))
        for copy, observation in enumerate(observations):
            self._states[copy] = memory.start(observation) if restarted[copy] else stepped(copy, observation)
        self._ended = ended
        return self._extended(observations), rewards, terminated, truncated, info

    def _extended(self, observations: list[Any]) -> np.ndarray:
        return np.stack(list(map(self._parts.extended, observations, self._states)))
