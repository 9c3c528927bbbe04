"""The per-row vectors whose sums over a candidate's rows score it."""

from functools import partial

import numpy as np

from pulse._crf.likelihood import Likelihood
from pulse._search.groups import Grouped
from pulse._shards.vectors import RowVectors, ShardVectors
from swar._kernels.groups import look_up

SMALL_GROUP = 1 / 100  # of the rows
POOLS_PER_LOGIT = 4


def residuals(likelihood: Likelihood, x: np.ndarray, *, variances: bool, exact: bool) -> tuple[RowVectors, np.ndarray]:
    """Per row and term, the prediction less the observation, then its variance if asked; and the predictions' sums.

    Unless `exact`, small groups of like odds share their mean, so that their rows can be counted in bulk. That is
    good enough to choose what to fit.
    """
    groups = likelihood.groups
    p = likelihood.term_probabilities(x)
    expected = np.hstack([p, p * (1 - p)]) if variances else p
    size = groups.size
    of_cells = groups.of_cells
    counts_in_bulk = not groups.on_intervals and groups.cells[0].weight is None
    if pooled := not exact and likelihood.n_classes == 2 and counts_in_bulk:
        logits = np.log(p[:, 0]) - np.log1p(-np.minimum(p[:, 0], 1 - 1e-16))
        small = size < SMALL_GROUP * size.sum()
        levels = np.where(small, np.round(logits * POOLS_PER_LOGIT), 1e4 + np.arange(len(p)))
        pool = np.unique(levels, return_inverse=True)[1].astype(np.int32)
        expected = np.column_stack([np.bincount(pool, size * column) for column in expected.T])
        size = np.bincount(pool, size)
        of_cells = [pool[group] for group in of_cells]
        expected /= size[:, None]
    own = [(group, expected) if pooled or len(of_cells) == 1 else _own_groups(group, expected) for group in of_cells]
    shards = groups.workers.hold_map(partial(_shard_vectors, pooled, likelihood.terms.of_class), groups.shards, own)
    return RowVectors(shards, expected.shape[1], variances, np.inf if groups.has_scalars else 1), size @ expected


def _own_groups(of_cells: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present, renumbered = np.unique(of_cells, return_inverse=True)
    return renumbered.astype(np.int32), expected[present]


def _shard_vectors(
    pooled: bool, observed: np.ndarray, grouped: Grouped, own: tuple[np.ndarray, np.ndarray]
) -> ShardVectors:
    of_cells, expected = own
    cells = grouped.cells
    if not pooled:
        return ShardVectors(
            grouped.cell_of_row, of_cells, cells.label, cells.weight, expected, observed, grouped.bounds
        )
    merged = look_up(np.append(np.int32(-1), 2 * of_cells + cells.label), grouped.cell_of_row)
    return ShardVectors(merged, *np.divmod(np.arange(2 * len(expected), dtype=np.int32), 2), None, expected, observed)
