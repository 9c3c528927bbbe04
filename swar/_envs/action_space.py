"""Between an environment's actions and flat rows of numbers."""

from typing import Any

import numpy as np
from gymnasium import spaces

from swar._io.damage import require_fields

MAX_ACTION_SIZE = 10_000
_MIN_INFINITE_BOUND = 1e30  # some environments write the largest float for "no bound"

ActionSpace = spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary


def continuous(space: spaces.Space) -> spaces.Box:
    if not isinstance(space, spaces.Box) or is_discrete(space):
        raise ValueError(f"The actions must be continuous, in a Box of floats, but they are in {space}.")
    return space


def with_dimensions(space: spaces.Space) -> ActionSpace:
    if not isinstance(space, ActionSpace):
        raise ValueError(
            f"The actions must be continuous, MultiDiscrete or MultiBinary, to have dimensions. They are in {space}."
        )
    return space


def is_discrete(space: ActionSpace) -> bool:
    return np.dtype(space.dtype).kind != "f"


def limits_of(space: ActionSpace) -> tuple[np.ndarray, np.ndarray]:
    """Each dimension's lowest and highest value, flat and of the space's own type."""
    if isinstance(space, spaces.Box):
        return space.low.ravel(), space.high.ravel()
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel(), (space.start + (space.nvec - 1)).ravel()
    low = np.zeros(space.shape, space.dtype).ravel()
    return low, low + 1


def space_like(space: ActionSpace, low: np.ndarray, high: np.ndarray) -> ActionSpace:
    """A flat space of the same kind, with these limits."""
    if isinstance(space, spaces.Box):
        return spaces.Box(low, high, dtype=low.dtype.type)
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(high - low + 1, start=low, dtype=low.dtype.type)
    return spaces.MultiBinary(len(low))


class ActionBounds:
    """Maps rows in [−1, 1] to a space's actions. The values of a discrete dimension share that range equally."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = with_dimensions(space)
        self.low, self.high = (limit.astype(np.float64) for limit in limits_of(self.space))
        self.size = len(self.low)
        if not 0 < self.size <= MAX_ACTION_SIZE:
            raise ValueError(f"An action has {self.size:,} dimensions; it must have 1 to {MAX_ACTION_SIZE:,}.")
        unbounded = np.flatnonzero(np.maximum(-self.low, self.high) >= _MIN_INFINITE_BOUND)
        if len(unbounded):
            raise ValueError(
                f"Action dimension {unbounded[0]} has an infinite bound. Give the action space finite ones, "
                "for example with gymnasium.wrappers.TransformAction."
            )
        self.middle = (self.high + self.low) / 2
        self.half_range = (self.high - self.low) / 2

    @property
    def neutral(self) -> np.ndarray:
        """A flat action at rest: the middle of each range, or the discrete value nearest to 0."""
        values = np.clip(0, self.low, self.high) if is_discrete(self.space) else self.middle
        return values.astype(self.space.dtype)

    def has_same_ranges(self, other: "ActionBounds") -> bool:
        """Whether the two spaces differ in their type of number at most."""
        same_limits = np.array_equal(self.low, other.low) and np.array_equal(self.high, other.high)
        return same_limits and self.space.shape == other.space.shape

    def to_actions(self, rows: np.ndarray) -> np.ndarray:
        if is_discrete(self.space):
            values = np.round(self.middle + (self.half_range + 0.5) * rows)
        else:
            values = self.middle + self.half_range * rows
        actions = np.minimum(np.maximum(values, self.low), self.high)
        return actions.astype(self.space.dtype).reshape(len(rows), *self.space.shape)

    def to_rows(self, actions: Any) -> np.ndarray:
        values = np.asarray(actions, np.float64)
        if self.space.shape not in (values.shape, values.shape[1:]):
            raise ValueError(f"An action has shape {values.shape}, but must be {self.space.shape} or a batch of such.")
        return (values.reshape(-1, self.size) - self.middle) / np.where(self.half_range > 0, self.half_range, 1)

    def to_json(self) -> dict[str, Any]:
        box = continuous(self.space)
        return {"low": box.low.tolist(), "high": box.high.tolist(), "dtype": str(box.dtype)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ActionBounds":
        require_fields(stored, dtype=lambda name: np.dtype(name).kind == "f")
        low, high = (np.array(stored[bound], stored["dtype"]) for bound in ("low", "high"))
        return cls(spaces.Box(low, high, dtype=low.dtype.type))
