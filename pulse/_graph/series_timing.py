"""Asks whether each chosen source still pays when a step is compared only with its neighbourhood."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._dependence.neighbourhoods import neighbourhood_length, neighbourhood_starts
from pulse._execution.workers import Held, Workers
from pulse._graph.series_factors import Factors
from pulse._graph.series_selection import MIN_ERROR_SHARE, Selection, nats
from pulse._graph.series_shards import BLOCK_ROWS, SeriesShard
from pulse._search.quadratic import with_ridge
from pulse._shards.places import Place


class _Regressions(NamedTuple):
    """Each target's variables are itself, what the others' errors say of it, the factors and its chosen columns.

    All are fitted anew. A drift has shaped the selection's weights, so they would mix unrelated series.
    """

    of_others: np.ndarray  # columns x targets
    factors: np.ndarray  # columns x factors
    chosen: Sequence[np.ndarray]

    def sizes(self) -> list[int]:
        return [2 + self.factors.shape[1] + len(chosen) for chosen in self.chosen]


def evidence_of_timing(
    selection: Selection,
    factors: Factors,
    n_series: int,
    places: Held[Place],
    shards: Held[SeriesShard],
    workers: Workers,
) -> np.ndarray:
    """series x targets: the nats that a fit within neighbourhoods would lose without all of the series' lags."""
    weights = selection.weights
    of_others = np.eye(*weights.shape) - selection.responses
    regressions = _Regressions(of_others, factors.blends, [np.flatnonzero(column) for column in weights.T])
    sizes = regressions.sizes()
    total = workers.total(partial(_grams, regressions), places, shards)

    evidence = np.zeros((n_series, weights.shape[1]))
    for target, sums in enumerate(np.split(total, np.cumsum([1 + size**2 for size in sizes])[:-1])):
        series = regressions.chosen[target] % n_series
        gram = sums[1:].reshape(sizes[target], -1)
        inverse = np.linalg.inv(with_ridge(gram[1:, 1:]))
        slopes = inverse @ gram[1:, 0]
        n_rows = max(sums[0] - len(slopes), 1)
        variance = max(gram[0, 0] - slopes @ gram[1:, 0], MIN_ERROR_SHARE * (gram[0, 0] + 1)) / n_rows
        for source in np.unique(series):
            own = len(slopes) - len(series) + np.flatnonzero(series == source)
            rise = slopes[own] @ np.linalg.solve(inverse[np.ix_(own, own)], slopes[own])
            evidence[source, target] = nats(rise / variance, n_rows)
    return evidence


def _grams(regressions: _Regressions, place: Place, shard: SeriesShard) -> np.ndarray:
    """Per target, end to end: the degrees of freedom of its complete rows, and their Gram matrix once centred."""
    starts = neighbourhood_starts(place, shard.rows - shard.n_context, neighbourhood_length(shard.horizon))
    sums = [np.zeros(1 + size**2) for size in regressions.sizes()]
    for first, block in zip(range(0, len(starts), BLOCK_ROWS), shard.blocks(), strict=True):
        of_others = block.columns @ regressions.of_others
        factors = block.columns @ regressions.factors
        for target, chosen in enumerate(regressions.chosen):
            rows = np.column_stack([block.columns[:, target], of_others[:, target], factors, block.columns[:, chosen]])
            is_complete = block.known[:, [target, *chosen]].all(axis=1)
            sums[target] += _centred_sums(rows[is_complete], starts[first : first + BLOCK_ROWS][is_complete])
    return np.concatenate(sums)


def _centred_sums(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    _, firsts, counts = np.unique(starts, return_index=True, return_counts=True)
    centred = rows - np.repeat(np.add.reduceat(rows, firsts) / counts[:, None], counts, axis=0)
    return np.r_[len(rows) - len(firsts), (centred.T @ centred).ravel()]
