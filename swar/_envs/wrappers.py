"""Wrappers that widen and narrow an action space."""

from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from swar._envs.spaces import MAX_ACTION_SIZE, ActionBounds, continuous


class RedundantActions(gym.ActionWrapper, RecordConstructorArgs):
    """Adds `count` action dimensions in [−1, 1] that do nothing: they are cut off before the inner step.

    They are appended, unless `shuffle_seed` is given: then the true dimensions take random positions, in their order.

    Attributes:
        true_dimensions: Where the inner environment's dimensions are in the wider, flat action.
    """

    def __init__(self, env: gym.Env, count: int = 100, shuffle_seed: int | None = None) -> None:
        inner = _action_space(env)
        check_scalar(count, "The count of redundant dimensions", Integral, min_val=0, max_val=MAX_ACTION_SIZE)
        count = int(count)
        RecordConstructorArgs.__init__(self, count=count, shuffle_seed=shuffle_seed)
        gym.ActionWrapper.__init__(self, env)
        size = inner.low.size + count
        order = np.arange(size) if shuffle_seed is None else np.random.default_rng(shuffle_seed).permutation(size)
        self.true_dimensions = np.sort(order[: inner.low.size])
        self._inner_shape = inner.shape
        low = np.full(size, -1, inner.dtype)
        high = np.full(size, 1, inner.dtype)
        low[self.true_dimensions] = inner.low.ravel()
        high[self.true_dimensions] = inner.high.ravel()
        self.action_space = gym.spaces.Box(low, high, dtype=low.dtype.type)

    def action(self, action: Any) -> np.ndarray:
        return _checked(action, self.action_space)[self.true_dimensions].reshape(self._inner_shape)


@runtime_checkable
class _HasSupport(Protocol):
    def get_support(self) -> np.ndarray: ...


class PruneActions(gym.ActionWrapper, RecordConstructorArgs):
    """Offers only the action dimensions that `pruner` keeps. The others rest at the middle of their range.

    `pruner` is a fitted `ActionSelector`, or one boolean for each dimension.

    Attributes:
        kept_dimensions: Where this environment's dimensions are in the inner, flat action.
    """

    def __init__(self, env: gym.Env, pruner: _HasSupport | ArrayLike) -> None:
        bounds = ActionBounds(_action_space(env))
        support = np.asarray(pruner.get_support() if isinstance(pruner, _HasSupport) else pruner)
        if support.dtype != bool or support.size != bounds.size:
            raise ValueError(
                f"The pruner must give one boolean for each of the {bounds.size} action dimensions, "
                f"but gives {support.size} of type {support.dtype}."
            )
        if not support.any():
            raise ValueError("The pruner keeps no action dimension, so there is nothing to control.")
        RecordConstructorArgs.__init__(self, pruner=support.ravel().tolist())  # a spec must fit in JSON
        gym.ActionWrapper.__init__(self, env)
        self.kept_dimensions = np.flatnonzero(support)
        self._neutral = bounds.to_actions(np.zeros((1, bounds.size)))[0]
        low, high = (bound.ravel()[self.kept_dimensions] for bound in (bounds.space.low, bounds.space.high))
        self.action_space = gym.spaces.Box(low, high, dtype=low.dtype.type)

    def action(self, action: Any) -> np.ndarray:
        whole = self._neutral.copy()
        whole.flat[self.kept_dimensions] = _checked(action, self.action_space)
        return whole


def _action_space(env: gym.Env) -> gym.spaces.Box:
    if not isinstance(env, gym.Env):
        raise TypeError(f"Wrap a single environment, not {env!r}. For several, use gymnasium.make_vec's wrappers=.")
    return continuous(env.action_space)


def _checked(action: Any, space: gym.Space) -> np.ndarray:
    if np.shape(action) != space.shape:
        raise ValueError(f"An action must have shape {space.shape}, not {np.shape(action)}.")
    return np.asarray(action)
