"""Steps a single or a vector environment, and gives true transitions as flat rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from sklearn.utils import check_scalar

from swar._envs.spaces import ActionBounds, ObservationLayout

Env = gym.Env | VectorEnv
Policy = Callable[[np.ndarray], np.ndarray]  # from rows of observations to rows of actions in [−1, 1]

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Steps(NamedTuple):
    observations: np.ndarray
    actions: np.ndarray
    next_observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray


class Transitions(NamedTuple):
    """The arguments of `ActionSelector.fit`, in its order."""

    observations: np.ndarray
    actions: np.ndarray
    next_observations: np.ndarray
    rewards: np.ndarray


class Rollout(ABC):
    """Every reset that this makes takes its seed from `rng`, whose state so fixes all later episodes."""

    def __init__(self, observation_space: gym.Space, action_space: gym.Space, rng: np.random.Generator) -> None:
        self.layout = ObservationLayout.of(observation_space)
        self.bounds = ActionBounds(action_space)
        self._rng = rng
        self._observations: np.ndarray | None = None

    def step(self, policy: Policy) -> Steps:
        """One step of each environment that is not just being reset."""
        observations = self._observations
        self._observations = None  # after any error, start afresh
        if observations is None:
            seed = int(self._rng.integers(2**31))
            observations = _finite(self._reset(seed), "an observation")
        steps, following = self._step(observations, policy(observations))
        _finite(steps.rewards, "a reward")
        _finite(steps.next_observations, "an observation")
        if following is not None:
            self._observations = _finite(following, "an observation")
        return steps

    def restart(self) -> None:
        self._observations = None

    def random_actions(self, observations: np.ndarray) -> np.ndarray:
        return self._rng.uniform(-1, 1, (len(observations), self.bounds.size))

    @abstractmethod
    def _reset(self, seed: int) -> np.ndarray: ...

    @abstractmethod
    def _step(self, observations: np.ndarray, actions: np.ndarray) -> tuple[Steps, np.ndarray | None]:
        """The transitions, and the observations to act on next, or None if a reset is due."""


class _SingleRollout(Rollout):
    def __init__(self, env: gym.Env, rng: np.random.Generator) -> None:
        super().__init__(env.observation_space, env.action_space, rng)
        self._env = env

    def _reset(self, seed: int) -> np.ndarray:
        return self.layout.flatten(self._env.reset(seed=seed)[0])

    def _step(self, observations: np.ndarray, actions: np.ndarray) -> tuple[Steps, np.ndarray | None]:
        observation, reward, terminated, truncated, _ = self._env.step(self.bounds.to_actions(actions)[0])
        reached = self.layout.flatten(observation)
        steps = Steps(observations, actions, reached, np.array(reward, float).reshape(1), np.array([bool(terminated)]))
        return steps, None if terminated or truncated else reached


class _VectorRollout(Rollout):
    def __init__(self, env: VectorEnv, rng: np.random.Generator) -> None:
        super().__init__(env.single_observation_space, env.single_action_space, rng)
        self._env = env
        # Older Gymnasium vectorisers write their mode into metadata that all environments of a class share.
        stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))
        self._resetting = np.zeros(env.num_envs, bool)

    def _reset(self, seed: int) -> np.ndarray:
        self._resetting = np.zeros_like(self._resetting)
        return self.layout.flatten(self._env.reset(seed=seed)[0])

    def _step(self, observations: np.ndarray, actions: np.ndarray) -> tuple[Steps, np.ndarray | None]:
        batch, rewards, terminated, truncated, info = self._env.step(self.bounds.to_actions(actions))
        following = self.layout.flatten(batch)
        ended = np.logical_or(terminated, truncated)
        stepped = ~self._resetting  # the others ignored their action, and only began an episode
        reached = following.copy()
        if self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif self._mode is AutoresetMode.SAME_STEP:
            for index in np.flatnonzero(ended):
                last = info[index]["final_obs"] if isinstance(info, list) else info["final_obs"][index]
                reached[index] = self.layout.flatten(last)
        elif ended.any():
            fresh, _ = self._env.reset(options={"reset_mask": ended})
            following[ended] = self.layout.flatten(fresh)[ended]
        parts = observations, actions, reached, np.asarray(rewards, float), np.asarray(terminated, bool)
        return Steps(*(part[stepped] for part in parts)), following


def rollout_for(env: Env, rng: np.random.Generator) -> Rollout:
    if isinstance(env, VectorEnv):
        return _VectorRollout(env, rng)
    if isinstance(env, gym.Env):
        return _SingleRollout(env, rng)
    raise TypeError(f"env must be a Gymnasium environment, as from gymnasium.make or make_vec, not {env!r}.")


def random_transitions(env: Env, steps: int, seed: int | None = 0) -> Transitions:
    """That many transitions under uniformly random actions. Observations are flattened as the agents flatten them."""
    check_scalar(steps, "steps", Integral, min_val=1)
    rollout = rollout_for(env, np.random.default_rng(seed))
    taken = []
    count = 0
    while count < steps:
        taken.append(rollout.step(rollout.random_actions))
        count += len(taken[-1].rewards)
    log = Steps(*(np.concatenate(parts)[:steps] for parts in zip(*taken, strict=True)))
    actions = rollout.bounds.to_actions(log.actions).reshape(steps, -1)
    return Transitions(log.observations, actions, log.next_observations, log.rewards)


def _finite(values: np.ndarray, what: str) -> np.ndarray:
    fits = np.abs(values) <= _FLOAT32_MAX
    if not fits.all():
        raise ValueError(f"The environment gave {what} of {values[~fits][0]}. It must be finite as a 32-bit float.")
    return values
