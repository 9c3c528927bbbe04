"""Wrappers that widen and narrow an action space."""

from functools import wraps
from numbers import Integral
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from swar._envs.action_space import MAX_ACTION_SIZE, is_discrete, limits_of, space_like, with_dimensions
from swar._envs.pruning import Pruner, Pruning
from swar._envs.vector_pruning import PruneVectorActions
from swar._io.environments import is_sb3_vec_env


class RedundantActions(gym.ActionWrapper, RecordConstructorArgs):
    """Adds `count` action dimensions that do nothing: they are cut off before the inner step.

    They lie in [−1, 1], or have the first dimension's values if those are discrete. They are appended, unless
    `shuffle_seed` is given: then the true dimensions take random positions, in their order.

    Attributes:
        true_dimensions: Where the inner environment's dimensions are in the wider, flat action.
    """

    def __init__(self, env: gym.Env, count: int = 100, shuffle_seed: int | None = None) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(f"Wrap a single environment, not {env!r}. For several, use gymnasium.make_vec's wrappers=.")
        inner = with_dimensions(env.action_space)
        check_scalar(count, "The count of redundant dimensions", Integral, min_val=0, max_val=MAX_ACTION_SIZE)
        count = int(count)  # a spec must fit in JSON, which has no NumPy integers
        shuffle_seed = int(shuffle_seed) if isinstance(shuffle_seed, np.integer) else shuffle_seed
        RecordConstructorArgs.__init__(self, count=count, shuffle_seed=shuffle_seed)
        gym.ActionWrapper.__init__(self, env)
        inner_low, inner_high = limits_of(inner)
        size = len(inner_low) + count
        order = np.arange(size) if shuffle_seed is None else np.random.default_rng(shuffle_seed).permutation(size)
        self.true_dimensions = np.sort(order[: len(inner_low)])
        self._inner_shape = inner.shape
        low = np.full(size, inner_low[0] if is_discrete(inner) else -1, inner.dtype)
        high = np.full(size, inner_high[0] if is_discrete(inner) else 1, inner.dtype)
        low[self.true_dimensions] = inner_low
        high[self.true_dimensions] = inner_high
        self.action_space = space_like(inner, low, high)

    def action(self, action: Any) -> np.ndarray:
        if np.shape(action) != self.action_space.shape:
            raise ValueError(f"An action must have shape {self.action_space.shape}, not {np.shape(action)}.")
        return np.asarray(action)[self.true_dimensions].reshape(self._inner_shape)


class PruneActions(gym.ActionWrapper, RecordConstructorArgs):
    """Offers only the action dimensions that `pruner` keeps. The others rest at the middle of their range, or at the
    discrete value nearest to 0.

    Where a kept dimension is late, the observation gains the commands that it has yet to act on, the oldest first.
    They are appended to a vector. Any other observation becomes a dict with the key "pending_commands".

    Parameters:
        env: A single environment, a Gymnasium vector environment or a Stable-Baselines3 `VecEnv`. The result is of
            the same kind.
        pruner: A fitted `ActionSelector`, or one boolean for each dimension.
        delays: Steps, one for all dimensions or one for each of `env`'s. By default they are the pruner's `delays_`.

    Attributes:
        kept_dimensions: Where this environment's dimensions are in the inner, flat action.
    """

    def __init__(self, env: Any, pruner: Pruner, delays: ArrayLike | None = None) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(f"env must be a Gymnasium environment, a vector environment or a VecEnv, not {env!r}.")
        self._pruning = Pruning(env.observation_space, env.action_space, pruner, delays)
        is_late = self._pruning.delays.max() > 0
        recorded: dict[str, Any] = {"delays": self._pruning.delays.tolist()} if is_late else {}
        RecordConstructorArgs.__init__(self, pruner=self._pruning.support.tolist(), **recorded)  # a spec is JSON
        gym.ActionWrapper.__init__(self, env)
        self.kept_dimensions = self._pruning.kept
        self.action_space = self._pruning.action_space
        self.observation_space = self._pruning.observation_space
        self._pending = self._pruning.at_rest(1)

    # It shows the signature of __init__, but a copy is made without arguments, and a subclass may take others.
    @wraps(__init__, assigned=())  # type: ignore[misc]
    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        if isinstance(env, VectorEnv):
            return PruneVectorActions(env, *arguments, **options)
        if is_sb3_vec_env(env):
            from swar._envs.sb3_pruning import VecPruneActions

            return VecPruneActions(env, *arguments, **options)
        return super().__new__(cls)

    def action(self, action: Any) -> np.ndarray:
        return self._pruning.widen(action)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._pending = self._pruning.at_rest(1)
        return self._pruning.observe(observation, self._pending[0]), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        inner_action = self.action(action)
        self._pending = self._pruning.advance(self._pending, inner_action)
        observation, reward, terminated, truncated, info = self.env.step(inner_action)
        return self._pruning.observe(observation, self._pending[0]), reward, terminated, truncated, info
