"""What `PruneActions` does to actions and observations, whatever kind of environment it wraps."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from swar._actions.delays import DROPPED, MAX_HORIZON
from swar._envs.action_space import ActionBounds, limits_of, space_like
from swar._envs.pending import CommandQueue

PENDING_KEY = "pending_commands"


@runtime_checkable
class HasSupport(Protocol):
    def get_support(self) -> np.ndarray: ...


Pruner = HasSupport | ArrayLike


class Pruning:
    """Its spaces are those of one environment. Pending commands are rows, one for each copy."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, pruner: Pruner, delays: ArrayLike | None
    ) -> None:
        self._bounds = ActionBounds(action_space)
        self.support = _checked_support(pruner, self._bounds.size)
        self.delays = _checked_delays(getattr(pruner, "delays_", 0) if delays is None else delays, self.support)
        self.kept = np.flatnonzero(self.support)
        low, high = limits_of(self._bounds.space)
        self.action_space = space_like(self._bounds.space, low[self.kept], high[self.kept])

        self._queue = CommandQueue(self.delays)
        self._neutral = self._bounds.neutral
        dtype = np.float64 if action_space.dtype == np.float64 else np.float32
        self._low = low[self._queue.dimensions].astype(dtype)
        self._high = high[self._queue.dimensions].astype(dtype)
        self._inner_observation_space = observation_space
        self.observation_space = self._with_pending_space(observation_space)

    def widen(self, actions: Any, n_copies: int | None = None) -> np.ndarray:
        """The inner environment's action, or a batch of `n_copies` such."""
        batch_shape = () if n_copies is None else (n_copies,)
        shape = (*batch_shape, len(self.kept))
        if np.shape(actions) != shape:
            raise ValueError(f"An action must have shape {shape}, not {np.shape(actions)}.")
        whole = np.tile(self._neutral, (*batch_shape, 1))
        whole[..., self.kept] = np.asarray(actions)
        return whole.reshape(*batch_shape, *self._bounds.space.shape)

    def at_rest(self, n_copies: int) -> np.ndarray:
        """The pending commands at the start of an episode."""
        return np.tile(self._neutral[self._queue.dimensions].astype(self._low.dtype), (n_copies, 1))

    def advance(self, pending: np.ndarray, inner_actions: ArrayLike) -> np.ndarray:
        if not self._queue.size:
            return pending
        moved = self._queue.advance(pending, np.reshape(inner_actions, (len(pending), -1)))
        return moved.clip(self._low, self._high).astype(pending.dtype)

    def observe(self, observation: Any, pending: np.ndarray) -> Any:
        """One observation with its row of pending commands, or a batch with its rows."""
        inner = self._inner_observation_space
        if not self._queue.size:
            return observation
        if _is_vector(inner):
            return np.concatenate([observation, pending], -1, dtype=self.observation_space.dtype)
        parts = observation if isinstance(inner, spaces.Dict) else {"observation": observation}
        return {**parts, PENDING_KEY: pending.copy()}

    def _with_pending_space(self, inner: spaces.Space) -> spaces.Space:
        if not self._queue.size:
            return inner
        if isinstance(inner, spaces.Box) and _is_vector(inner):
            dtype = np.result_type(inner.low, np.float32)
            low = np.concatenate([inner.low, self._low], dtype=dtype)
            high = np.concatenate([inner.high, self._high], dtype=dtype)
            return spaces.Box(low, high, dtype=dtype.type)
        parts = dict(inner) if isinstance(inner, spaces.Dict) else {"observation": inner}
        if PENDING_KEY in parts:
            raise ValueError(f"The observation has a part named {PENDING_KEY!r} already. Rename it, or give delays=0.")
        pending = spaces.Box(self._low, self._high, dtype=self._low.dtype.type)
        return spaces.Dict([*parts.items(), (PENDING_KEY, pending)])


def _is_vector(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) == 1


def _checked_support(pruner: Pruner, n_dimensions: int) -> np.ndarray:
    support = np.asarray(pruner.get_support() if isinstance(pruner, HasSupport) else pruner)
    if support.dtype != bool or support.size != n_dimensions:
        raise ValueError(
            f"The pruner must give one boolean for each of the {n_dimensions} action dimensions, "
            f"but gives {support.size} of type {support.dtype}."
        )
    if not support.any():
        raise ValueError("The pruner keeps no action dimension, so there is nothing to control.")
    return support.ravel()


def _checked_delays(delays: ArrayLike, support: np.ndarray) -> np.ndarray:
    steps = np.ravel(delays)
    fits = steps.dtype.kind in "iu" and len(steps) in (1, len(support))
    if not fits or steps.min() < DROPPED or steps.max() > MAX_HORIZON:
        raise ValueError(
            f"delays must be whole numbers of steps up to {MAX_HORIZON}: one for all, or one for each of the "
            f"{len(support)} action dimensions. They cannot be {delays!r:.60}."
        )
    return np.where(support, steps.astype(int).clip(min=0), DROPPED)
