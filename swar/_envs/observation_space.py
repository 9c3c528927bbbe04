"""Between an environment's observations and the flat rows that networks take."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from swar._actions.trajectories import names_of_values
from swar._io.damage import has_form, require

MAX_OBSERVATION_SIZE = 10_000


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

    def value_names(self) -> list[str]:
        """One for each value of a row, such as "observation[2]" or "arm.angle"."""
        names = []
        for leaf in self.leaves:
            name = ".".join(map(str, leaf.path)) or "observation"
            names += names_of_values(name, leaf.size)
        return names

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
