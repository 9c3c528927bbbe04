"""What scrutiny needs of one regular series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pulse._dependence.axes import Axis
from pulse._dependence.sums import Column, column_sums, moments
from pulse._graph.scrutiny import Outline
from pulse._graph.series_checks import CLIP_DEVIATIONS
from pulse._graph.series_selection import MIN_ERROR_SHARE, Moments
from pulse._graph.series_shards import SeriesShard
from pulse._search.quadratic import with_ridge
from pulse._shards.places import Place


@dataclass(frozen=True)
class SeriesTrial:
    """A `Trial` whose features are the target's sources, each as the blend of its lags that the selection gave it.

    It takes the series as they are. Less the factors or each other's errors, each would have a part of the others.
    """

    n_series: int
    moments: Moments
    means: np.ndarray  # of all columns
    target: int
    weights: np.ndarray  # of all columns
    sources: np.ndarray  # by the numbers of their series
    timing: np.ndarray  # each one's `evidence_of_timing`

    @property
    def is_exempt(self) -> np.ndarray:
        return np.equal(self.sources, self.target)

    def outline(self) -> Callable[..., Outline]:
        return partial(_outline, self.target)

    def sums(self, is_trusted: np.ndarray, axes: Sequence[Axis]) -> Callable[..., np.ndarray]:
        chosen = np.flatnonzero(self.weights)
        chosen = chosen[np.isin(chosen % self.n_series, self.sources)]
        is_of_source = chosen[:, None] % self.n_series == self.sources
        columns = np.r_[self.target, chosen]
        covariance = self.moments.gram[np.ix_(columns, columns)] / self.moments.n_rows

        fitted = 1 + np.flatnonzero(is_of_source[:, is_trusted].any(axis=1))
        blends = np.zeros((len(columns), 1 + np.count_nonzero(~is_trusted)))
        blends[0, 0] = 1
        blends[fitted, 0] = -np.linalg.solve(with_ridge(covariance[np.ix_(fitted, fitted)]), covariance[fitted, 0])
        blends[1:, 1:] = self.weights[chosen, None] * is_of_source[:, ~is_trusted]
        variances = (blends * (covariance @ blends)).sum(axis=0)
        return partial(_sums, columns, self.means[columns], blends / np.sqrt(variances.clip(MIN_ERROR_SHARE)), axes)

    def gains(self, features: np.ndarray, of_scores: np.ndarray) -> np.ndarray:
        """Not those of the scores, in which a hidden factor may drown a true source."""
        return self.timing[features]


def _outline(target: int, place: Place, shard: SeriesShard) -> Outline:
    return Outline(np.arange(len(place.steps)), np.nan_to_num(shard.numbers[shard.n_context :, target]), 1)


def _sums(
    columns: np.ndarray, means: np.ndarray, blends: np.ndarray, axes: Sequence[Axis], place: Place, shard: SeriesShard
) -> np.ndarray:
    """The first of the columns' blends is the error, and the others are the suspects, all in standard deviations."""
    values = np.array([shard.column(column) - mean for column, mean in zip(columns, means, strict=True)])
    is_complete = ~np.isnan(values).any(axis=0)
    errors, *features = np.clip(blends.T @ values[:, is_complete], -CLIP_DEVIATIONS, CLIP_DEVIATIONS)
    steps = (shard.rows[is_complete] - shard.n_context).astype(np.int32)
    cell_of_step = np.full(len(place.steps), -1, np.int32)
    cell_of_step[steps] = np.arange(len(steps))
    of_cells = moments(np.ones(len(steps)), errors)
    listed = [Column(steps, feature, of_cells) for feature in [None, *features]]
    return column_sums(listed, None, cell_of_step, place, axes)
