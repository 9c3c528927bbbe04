"""Checks a selection against the rows themselves, for what a Gram matrix hides: gaps and outliers."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._execution.workers import Held, Workers
from pulse._graph.series_factors import Factors
from pulse._graph.series_selection import MIN_ERROR_SHARE, Selection, nats
from pulse._graph.series_shards import SeriesShard, centred, with_constant
from pulse._search.quadratic import sweep, with_ridge

CLIP_DEVIATIONS = 3  # normal numbers lose almost nothing by it, and no outlier outweighs a few other rows
N_SCORE_SUMS = 4  # that `_score_sums` gives for each column


class _Regressions(NamedTuple):
    responses: np.ndarray  # of the selection
    factors: Factors
    chosen: Sequence[np.ndarray]  # per target, its columns

    def complete_rows(self, shard: SeriesShard) -> Iterator[tuple[int, np.ndarray]]:
        """For each block and target: a constant, the response and the chosen columns, where all of them are known."""
        for block in shard.blocks():
            columns = self.factors.removed_from(block.columns)
            responses = columns @ self.responses
            for target, chosen in enumerate(self.chosen):
                rows = with_constant(np.column_stack([responses[:, target], columns[:, chosen]]))
                yield target, rows[block.known[:, [target, *chosen]].all(axis=1)]


class _Refit(NamedTuple):
    """One target's least squares on its complete rows. Blends apply to the rows of `complete_rows`."""

    n_rows: int
    evidence: np.ndarray  # per chosen column; 0 if it no longer pays
    errors_without: np.ndarray  # per column, the blend that gives the error without it, in standard deviations
    unique_parts: np.ndarray  # per column, that of the part of it that the others do not give, in standard deviations


def checked_evidence(
    selection: Selection, factors: Factors, cost: float, shards: Held[SeriesShard], workers: Workers
) -> np.ndarray:
    """Each weight's nats: the lesser of the selection's and of those on complete rows.

    It is 0 where one of them, or a robust test, does not exceed the cost. This takes two passes.
    """
    weights = selection.weights
    regressions = _Regressions(selection.responses, factors, [np.flatnonzero(column) for column in weights.T])
    sizes = np.array([len(chosen) for chosen in regressions.chosen])

    flat_grams = np.split(workers.total(partial(_grams, regressions), shards), np.cumsum((sizes + 2) ** 2)[:-1])
    grams = [gram.reshape(size + 2, size + 2) for gram, size in zip(flat_grams, sizes, strict=True)]
    refits = [_refit(gram, cost) for gram in grams]
    sums = np.split(workers.total(partial(_scores, regressions, refits), shards), np.cumsum(sizes)[:-1], axis=1)

    evidence = np.zeros_like(weights)
    for target, (chosen, refit) in enumerate(zip(regressions.chosen, refits, strict=True)):
        robust = _robust_evidence(sums[target], refit.n_rows)
        evidence[chosen, target] = np.where(robust > cost, refit.evidence, 0)
    return np.minimum(evidence, selection.evidence)


def _grams(regressions: _Regressions, shard: SeriesShard) -> np.ndarray:
    """Each target's Gram matrix, end to end."""
    grams = [np.zeros((len(chosen) + 2, len(chosen) + 2)) for chosen in regressions.chosen]
    for target, rows in regressions.complete_rows(shard):
        grams[target] += rows.T @ rows
    return np.concatenate([gram.ravel() for gram in grams])


def _refit(gram: np.ndarray, cost: float) -> _Refit:
    n_rows = max(int(gram[0, 0]), 1)
    n_chosen = len(gram) - 2
    spread = centred(gram)
    kept = _paying_columns(spread, n_rows, cost)
    inverse, weights, variance = _least_squares(spread, kept, n_rows)
    own_squares = 1 / inverse.diagonal()
    rises = weights**2 * own_squares

    evidence = np.zeros(n_chosen)
    evidence[kept] = nats(rises / variance, n_rows)
    less_means = np.vstack([-gram[0, 1:] / n_rows, np.eye(n_chosen + 1)])  # the blends that centre each variable
    error = less_means[:, 0] - less_means[:, 1 + kept] @ weights
    own_parts = less_means[:, 1 + kept] @ inverse * own_squares
    errors_without = np.zeros((len(gram), n_chosen))
    errors_without[:, kept] = (error[:, None] + own_parts * weights) / np.sqrt(variance + rises / n_rows)
    unique_parts = np.zeros((len(gram), n_chosen))
    unique_parts[:, kept] = own_parts / np.sqrt(own_squares / n_rows)
    return _Refit(n_rows, evidence, errors_without, unique_parts)


def _paying_columns(spread: np.ndarray, n_rows: int, cost: float) -> np.ndarray:
    """A column that only filled in for another's missing values stops paying on complete rows."""
    columns = np.arange(len(spread) - 1)
    if not len(columns):
        return columns
    _, weights, variance = _least_squares(spread, columns, n_rows)
    dropped = sweep(with_ridge(spread[1:, 1:]), weights, lambda rises: nats(np.abs(rises) / variance, n_rows) - cost)
    return columns[~dropped]


def _least_squares(spread: np.ndarray, columns: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Of the response, which comes first, on these columns: the inverse Gram matrix, weights and error variance."""
    inverse = np.linalg.inv(with_ridge(spread[np.ix_(1 + columns, 1 + columns)]))
    weights = inverse @ spread[1 + columns, 0]
    squares = max(spread[0, 0] - weights @ spread[1 + columns, 0], MIN_ERROR_SHARE * (spread[0, 0] + 1))
    return inverse, weights, squares / max(n_rows - len(columns) - 1, 1)


def _scores(regressions: _Regressions, refits: Sequence[_Refit], shard: SeriesShard) -> np.ndarray:
    sums = [np.zeros((N_SCORE_SUMS, len(chosen))) for chosen in regressions.chosen]
    for target, rows in regressions.complete_rows(shard):
        sums[target] += _score_sums(rows, refits[target])
    return np.hstack(sums)


def _score_sums(rows: np.ndarray, refit: _Refit) -> np.ndarray:
    unique_parts = np.clip(rows @ refit.unique_parts, -CLIP_DEVIATIONS, CLIP_DEVIATIONS)
    errors = np.clip(rows @ refit.errors_without, -CLIP_DEVIATIONS, CLIP_DEVIATIONS)
    scores = unique_parts * errors
    return np.array([terms.sum(axis=0) for terms in (unique_parts, errors, scores, scores**2)])


def _robust_evidence(sums: np.ndarray, n_rows: int) -> np.ndarray:
    """A score test, in nats, that takes its variance from the scores themselves. So one row is worth half a nat at
    most, however large."""
    unique_parts, errors, scores, squares = sums
    return (scores - unique_parts * errors / n_rows) ** 2 / (2 * squares + np.finfo(float).tiny)
