"""Compares steps only with those near them in their episode.

What is left is the evidence in the timing. That two channels are high in the same episodes or seasons says nothing
of which comes first, in however many of them it is so.
"""

from typing import NamedTuple, Self

import numpy as np

from pulse._dependence.sums import moments
from pulse._shards.places import Place

HORIZONS_PER_NEIGHBOURHOOD = 8  # so that even an effect that lasts a whole horizon keeps most of its evidence
MIN_NEIGHBOURHOOD_STEPS = 64  # a series that moves slowly needs some time to move at all


def neighbourhood_length(horizon: int) -> int:
    return max(HORIZONS_PER_NEIGHBOURHOOD * horizon, MIN_NEIGHBOURHOOD_STEPS)


def neighbourhood_starts(place: Place, steps: np.ndarray, length: int) -> np.ndarray:
    """The first step of the neighbourhood that each of these sorted steps lies in. It may lie before the shard."""
    return steps - place.ages(steps) % length


class Neighbourhoods(NamedTuple):
    """Runs of steps, each of which lies in one neighbourhood."""

    of_runs: np.ndarray  # numbered from 0
    lengths: np.ndarray  # of the runs, in the steps that count
    variances: np.ndarray  # that the model expects of each run's errors

    @classmethod
    def of(cls, starts: np.ndarray, lengths: np.ndarray, variances: np.ndarray) -> Self:
        """From each run's `neighbourhood_starts`."""
        return cls(np.cumsum(np.diff(starts, prepend=starts[:1]) != 0), lengths, variances)

    def of_pieces(self, runs: np.ndarray, lengths: np.ndarray) -> Self:
        """For pieces of these runs, which have these lengths."""
        return type(self)(self.of_runs[runs], lengths, self.variances[runs])

    def centred(self, feature: np.ndarray) -> np.ndarray:
        """The feature, less its weighted mean in each neighbourhood."""
        return feature - self._per_variance(feature * self.variances)

    def moments(self, errors: np.ndarray) -> np.ndarray:
        """As if the model knew the size of each neighbourhood's errors.

        They are not centred: a cycle would give them and a feature means that rise and fall together.
        """
        return moments(self.variances * self._per_variance(errors**2), errors)

    def _per_variance(self, values: np.ndarray) -> np.ndarray:
        """For each run: the sum of the values over its neighbourhood, divided by that of the variances."""
        totals = np.bincount(self.of_runs, self.lengths * values)
        variances = np.bincount(self.of_runs, self.lengths * self.variances)
        return (totals / np.where(variances > 0, variances, 1))[self.of_runs]
