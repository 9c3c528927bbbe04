"""The steps that a clock has only because a time is stray. A fit does not count them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Stretches:
    """In order. Each runs from just after one row's step to the next row's, which has an event by construction."""

    starts: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    stops: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    are_leading: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # after a time that is too early

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def n_steps(self) -> int:
        return int((self.stops - self.starts).sum())

    def shifted(self, offset: int) -> Self:
        return type(self)(self.starts + offset, self.stops + offset, self.are_leading)

    def in_runs(self, bounds: np.ndarray) -> Self:
        """Where run i has the steps from bounds[i] up to bounds[i + 1]."""
        return type(self)(np.searchsorted(bounds, self.starts), np.searchsorted(bounds, self.stops), self.are_leading)

    def mask(self, n_steps: int) -> np.ndarray:
        """Whether each step lies in one."""
        mask = np.zeros(n_steps, bool)
        for start, stop in zip(self.starts.clip(0), self.stops.clip(0), strict=True):
            mask[start:stop] = True
        return mask

    def closed_up(self, steps: np.ndarray) -> np.ndarray:
        """Their numbers on a clock without the stretches. The steps of a stretch share that of the step before."""
        n_begun = np.searchsorted(self.starts, steps, side="right")
        n_skipped = np.r_[0, np.cumsum(self.stops - self.starts)]
        return np.maximum(steps, np.r_[0, self.stops - 1][n_begun]) - n_skipped[n_begun]

    def true_starts(self, first_steps: np.ndarray) -> np.ndarray:
        """The first steps of episodes, each moved past its leading stretches. Ages count from there."""
        if not self.are_leading.any():
            return first_steps
        candidates = np.union1d(first_steps, self.stops[self.are_leading] - 1)
        return np.setdiff1d(candidates, self.starts[self.are_leading] - 1)
