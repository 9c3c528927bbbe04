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
    """Add action dimensions that do nothing, to test a selector or an agent.

    The new dimensions are cut off before the inner step. They lie in [−1, 1], or have the first dimension's values
    if those are discrete. The wrapper can be rebuilt from `env.spec`.

    Parameters
    ----------
    env
        A single environment, with actions in a `Box`, a `MultiDiscrete` or a `MultiBinary`.
    count
        How many dimensions to add.
    shuffle_seed
        With a seed, the true dimensions take random positions, in their own order. Without, they come first.

    Attributes
    ----------
    true_dimensions : ndarray of int
        Where the inner environment's dimensions are in the wider, flat action.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import swar
    >>> env = swar.RedundantActions(gym.make("Pendulum-v1"), 100)
    >>> env.action_space.shape, env.true_dimensions
    ((101,), array([0]))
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
        """Cut the added dimensions off an action.

        Parameters
        ----------
        action
            An action of this wrapper.

        Returns
        -------
        numpy.ndarray
            The inner environment's action.
        """
        if np.shape(action) != self.action_space.shape:
            raise ValueError(f"An action must have shape {self.action_space.shape}, not {np.shape(action)}.")
        return np.asarray(action)[self.true_dimensions].reshape(self._inner_shape)


class PruneActions(gym.ActionWrapper, RecordConstructorArgs):
    """Offer an agent only the action dimensions that matter.

    The others rest at the middle of their range, or at the discrete value nearest to 0. If a kept dimension acts
    late, the observation gains its pending commands: those that were sent and have yet to act. Without them, an
    agent cannot tell what will happen next.

    Parameters
    ----------
    env
        A single environment, a Gymnasium vector environment or a Stable-Baselines3 `VecEnv`. The result is of the
        same kind. Its actions are in a `Box` with finite bounds, a `MultiDiscrete` or a `MultiBinary`.
    pruner
        A fitted `ActionSelector`, or one boolean for each dimension.
    delays
        In steps, up to 100: one number for all dimensions, or one for each of `env`'s. By default they are the
        selector's `delays_`, or 0 with a mask.

    Attributes
    ----------
    kept_dimensions : ndarray of int
        Where this environment's dimensions are in the inner, flat action.

    Notes
    -----
    Pending commands come dimension by dimension, the oldest first, in the action's own units. An episode starts
    with all of them at rest. Where they go depends on the observation:

    - To a vector, they are appended.
    - In a `Dict`, they are under the new key "pending_commands".
    - Any other observation becomes a `Dict` of "observation" and "pending_commands".

    In Stable-Baselines3, a `Dict` needs "MultiInputPolicy", and `VecNormalize` goes outside this wrapper.
    Around a single environment, the wrapper can be rebuilt from `env.spec`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import swar
    >>> env = swar.RedundantActions(gym.make("Pendulum-v1"), 3)
    >>> selector = swar.ActionSelector(random_state=0).fit(*swar.random_transitions(env, 1_000))
    >>> swar.PruneActions(env, selector).action_space.shape
    (1,)

    With a mask of your own, and a delay of two steps, the three observed values gain two pending commands:

    >>> swar.PruneActions(env, [True, False, False, False], delays=2).observation_space.shape
    (5,)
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
        """Fill in the dropped dimensions of an action.

        Parameters
        ----------
        action
            One value for each kept dimension.

        Returns
        -------
        numpy.ndarray
            The inner environment's action.
        """
        return self._pruning.widen(action)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode, with all pending commands at rest.

        Parameters
        ----------
        seed, options
            Passed to the inner environment.

        Returns
        -------
        tuple
            Gymnasium's `(observation, info)`.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        self._pending = self._pruning.at_rest(1)
        return self._pruning.observe(observation, self._pending[0]), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take one step.

        Parameters
        ----------
        action
            One value for each kept dimension.

        Returns
        -------
        tuple
            Gymnasium's `(observation, reward, terminated, truncated, info)`.
        """
        inner_action = self.action(action)
        self._pending = self._pruning.advance(self._pending, inner_action)
        observation, reward, terminated, truncated, info = self.env.step(inner_action)
        return self._pruning.observe(observation, self._pending[0]), reward, terminated, truncated, info
