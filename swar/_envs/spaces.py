"""Between an environment's spaces and the flat rows that networks take."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from swar._io.damage import has_form, require, require_fields

MAX_OBSERVATION_SIZE = 10_000
MAX_ACTION_SIZE = 10_000
_MIN_INFINITE_BOUND = 1e30  # some environments write the largest float for "no bound"


@dataclass(frozen=True)
class _Leaf:
    """A part of an observation that has no parts of its own."""

    path: tuple[str | int, ...]  # through Dict and Tuple spaces
    shape: tuple[int, ...]
    choices: tuple[tuple[int, int], ...] = ()  # the first value and the count, for each discrete element

    @property
    def size(self) -> int:
        return sum(count for _, count in self.choices) or math.prod(self.shape)

    def values(self, observations: Any) -> np.ndarray:
        try:
            values = np.asarray(reduce(getitem, self.path, observations), np.float64)
        except (KeyError, IndexError, TypeError) as error:
            raise ValueError(f"The observation has no numbers at {self._name}.") from error
        if self.shape not in (values.shape, values.shape[1:]):
            raise ValueError(f"{self._name} has shape {values.shape}, but must be {self.shape} or a batch of such.")
        return values

    def rows(self, values: np.ndarray) -> np.ndarray:
        rows = values.reshape(-1, math.prod(self.shape))
        if not self.choices:
            return rows
        one_hot = np.hstack([rows[:, [j]] == first + np.arange(count) for j, (first, count) in enumerate(self.choices)])
        outside = one_hot.sum(1) < len(self.choices)
        if outside.any():
            raise ValueError(f"{self._name} is {rows[outside][0].squeeze()}, which is not in its discrete space.")
        return one_hot

    @property
    def _name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)


@dataclass(frozen=True)
class ObservationLayout:
    """Where each part of an observation goes in a row. Discrete parts become one-hot."""

    leaves: tuple[_Leaf, ...]

    @classmethod
    def of(cls, space: spaces.Space) -> "ObservationLayout":
        layout = cls(tuple(_leaves(space, ())))
        if not 0 < layout.size <= MAX_OBSERVATION_SIZE:
            raise ValueError(f"An observation has {layout.size:,} values; it must have 1 to {MAX_OBSERVATION_SIZE:,}.")
        return layout

    @property
    def size(self) -> int:
        return sum(leaf.size for leaf in self.leaves)

    def is_batch(self, observations: Any) -> bool:
        return self.leaves[0].values(observations).shape != self.leaves[0].shape

    def flatten(self, observations: Any) -> np.ndarray:
        """A new (rows, size) array, from one observation or a batch."""
        return np.concatenate([leaf.rows(leaf.values(observations)) for leaf in self.leaves], 1, dtype=np.float64)

    def to_json(self) -> list[Any]:
        return [[leaf.path, leaf.shape, leaf.choices] for leaf in self.leaves]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "ObservationLayout":
        sizes = range(1, MAX_OBSERVATION_SIZE + 1)
        leaf_form = (list, [sizes], [(range(-(2**63), 2**63), sizes)])
        require(has_form(stored, [leaf_form]), f"{stored!r:.60} is no layout of observations")
        leaves = [_Leaf(tuple(path), tuple(shape), tuple(map(tuple, choices))) for path, shape, choices in stored]
        for leaf in set(leaves):
            require(len(leaf.choices) in (0, math.prod(leaf.shape)), "a discrete observation does not fit its shape")
        layout = cls(tuple(leaves))
        require(layout.size in sizes, f"an observation cannot have {layout.size:,} values")
        return layout


def _leaves(space: spaces.Space, path: tuple[str | int, ...]) -> list[_Leaf]:
    match space:
        case spaces.Box() | spaces.MultiBinary():
            return [_Leaf(path, space.shape)] if math.prod(space.shape) else []
        case spaces.Discrete():
            return [_Leaf(path, (), ((int(space.start), int(space.n)),))]
        case spaces.MultiDiscrete():
            choices = zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
            return [_Leaf(path, space.shape, tuple(choices))]
        case spaces.Dict():
            return [leaf for key, part in space.items() for leaf in _leaves(part, (*path, key))]
        case spaces.Tuple():
            return [leaf for index, part in enumerate(space) for leaf in _leaves(part, (*path, index))]
    raise ValueError(f"Observations in {space} have no fixed size. Wrap the environment so that they do.")


def continuous(space: spaces.Space) -> spaces.Box:
    if not isinstance(space, spaces.Box) or space.dtype is None or space.dtype.kind != "f":
        raise ValueError(f"The actions must be continuous, in a Box of floats, but they are in {space}.")
    return space


class ActionBounds:
    """Maps rows in [−1, 1] to a space's actions. Zero, the neutral value, is the middle of each range."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = continuous(space)
        self._low, self._high = (bound.astype(np.float64).ravel() for bound in (self.space.low, self.space.high))
        self.size = len(self._low)
        if not 0 < self.size <= MAX_ACTION_SIZE:
            raise ValueError(f"An action has {self.size:,} dimensions; it must have 1 to {MAX_ACTION_SIZE:,}.")
        unbounded = np.flatnonzero(np.maximum(-self._low, self._high) >= _MIN_INFINITE_BOUND)
        if len(unbounded):
            raise ValueError(
                f"Action dimension {unbounded[0]} has an infinite bound. Give the action space finite ones, "
                "for example with gymnasium.wrappers.TransformAction."
            )
        self.middle = (self._high + self._low) / 2
        self.half_range = (self._high - self._low) / 2

    def has_same_ranges(self, other: "ActionBounds") -> bool:
        """Whether the two spaces differ in their type of float at most."""
        return np.array_equal(self.space.low, other.space.low) and np.array_equal(self.space.high, other.space.high)

    def to_actions(self, rows: np.ndarray) -> np.ndarray:
        actions = np.minimum(np.maximum(self.middle + self.half_range * rows, self._low), self._high)
        return actions.astype(self.space.dtype).reshape(len(rows), *self.space.shape)

    def to_rows(self, actions: Any) -> np.ndarray:
        values = np.asarray(actions, np.float64)
        if self.space.shape not in (values.shape, values.shape[1:]):
            raise ValueError(f"An action has shape {values.shape}, but must be {self.space.shape} or a batch of such.")
        return (values.reshape(-1, self.size) - self.middle) / np.where(self.half_range > 0, self.half_range, 1)

    def to_json(self) -> dict[str, Any]:
        return {"low": self.space.low.tolist(), "high": self.space.high.tolist(), "dtype": str(self.space.dtype)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ActionBounds":
        require_fields(stored, dtype=lambda name: np.dtype(name).kind == "f")
        low, high = (np.array(stored[bound], stored["dtype"]) for bound in ("low", "high"))
        return cls(spaces.Box(low, high, dtype=low.dtype.type))
