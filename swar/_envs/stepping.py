"""One way to step a single environment, Gymnasium's vector environments and Stable-Baselines3's."""

from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from swar._envs.observation_space import ObservationLayout
from swar._io.environments import autoreset_mode_of, final_observations, is_sb3_vec_env

Env = gym.Env | VectorEnv  # or a VecEnv


class Outcome(NamedTuple):
    """Of one step. Each array has an entry for each copy of the environment, and observations are flat rows."""

    reached: np.ndarray  # the transition's last observation
    rewards: np.ndarray
    terminated: np.ndarray
    continues: np.ndarray  # whether the next transition belongs to the same episode
    stepped: np.ndarray  # False where a copy ignored its action, and only began an episode
    following: np.ndarray | None  # the observations to act on next, or None if a reset is due


class Stepper(Protocol):
    observation_space: gym.Space
    action_space: gym.Space

    def reset(self, seed: int) -> Any: ...

    def step(self, actions: np.ndarray, layout: ObservationLayout) -> Outcome: ...


def stepper_for(env: Env) -> Stepper:
    if isinstance(env, VectorEnv):
        return _Vector(env)
    if isinstance(env, gym.Env):
        return _Single(env)
    if is_sb3_vec_env(env):
        return _VecEnv(env)
    raise TypeError(f"env must be a Gymnasium environment, as from gymnasium.make or make_vec, not {env!r}.")


class _Single:
    def __init__(self, env: gym.Env) -> None:
        self.observation_space = env.observation_space
        self.action_space = env.action_space
        self._env = env

    def reset(self, seed: int) -> Any:
        return self._env.reset(seed=seed)[0]

    def step(self, actions: np.ndarray, layout: ObservationLayout) -> Outcome:
        observation, reward, terminated, truncated, _ = self._env.step(actions[0])
        reached = layout.flatten(observation)
        ended = bool(terminated or truncated)
        return Outcome(
            reached,
            rewards=np.array(reward, float).reshape(1),
            terminated=np.array([bool(terminated)]),
            continues=np.array([not ended]),
            stepped=np.array([True]),
            following=None if ended else reached,
        )


class _Vector:
    def __init__(self, env: VectorEnv) -> None:
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        self._env = env
        self._mode = autoreset_mode_of(env)
        self._resetting = np.zeros(env.num_envs, bool)

    def reset(self, seed: int) -> Any:
        self._resetting = np.zeros_like(self._resetting)
        return self._env.reset(seed=seed)[0]

    def step(self, actions: np.ndarray, layout: ObservationLayout) -> Outcome:
        batch, rewards, terminated, truncated, info = self._env.step(actions)
        following = layout.flatten(batch)
        ended = np.logical_or(terminated, truncated)
        stepped = ~self._resetting
        reached = following.copy()
        if self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif self._mode is AutoresetMode.SAME_STEP:
            for index, holder, key in final_observations(info, ended):
                reached[index] = layout.flatten(holder[key])
        elif ended.any():
            fresh, _ = self._env.reset(options={"reset_mask": ended})
            following[ended] = layout.flatten(fresh)[ended]
        continues = stepped & ~ended
        return Outcome(reached, np.asarray(rewards, float), np.asarray(terminated, bool), continues, stepped, following)


class _VecEnv:
    def __init__(self, env: Any) -> None:
        self.observation_space = env.observation_space
        self.action_space = env.action_space
        self._env = env

    def reset(self, seed: int) -> Any:
        self._env.seed(seed)
        return self._env.reset()

    def step(self, actions: np.ndarray, layout: ObservationLayout) -> Outcome:
        batch, rewards, dones, infos = self._env.step(actions)
        following = layout.flatten(batch)
        ended = np.asarray(dones, bool)
        reached = following.copy()
        for index in np.flatnonzero(ended):
            reached[index] = layout.flatten(infos[index]["terminal_observation"])
        truncated = np.array([info.get("TimeLimit.truncated", False) for info in infos], bool)
        return Outcome(reached, np.asarray(rewards, float), ended & ~truncated, ~ended, np.ones_like(ended), following)
