"""The per-row vectors whose sums over a candidate's rows score it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from pulse._crf.likelihood import AnySoftmax, Likelihood
from pulse._crf.sparse_softmax import SparseSoftmax
from pulse._search.groups import Grouped, GroupTable
from pulse._shards.sparse_vectors import SparseVectors
from pulse._shards.vectors import RowVectors, ShardVectors
from swar._kernels.groups import look_up

MIN_UNPOOLED_SHARE = 1 / 100  # of a shard's rows. Smaller groups are pooled
POOLS_PER_LOGIT = 4
MAX_LOGIT = 40  # beyond it, all odds are alike


def residuals(likelihood: Likelihood, x: np.ndarray, *, variances: bool, exact: bool) -> RowVectors:
    """Per row and term, the prediction less the observation, and then its variance if asked.

    Unless `exact`, small groups of like odds share their mean, so that their rows can be counted in bulk. That is
    good enough to choose what to fit.
    """
    groups = likelihood.groups
    terms = likelihood.terms
    may_pool = not exact and likelihood.n_classes == 2 and not groups.on_intervals
    of_shard = partial(_shard_vectors, likelihood.softmax_of, x, terms.of_class, variances, may_pool)
    shards = groups.workers.hold_map(of_shard, groups.shards)
    return RowVectors(shards, len(terms) * (1 + variances), variances, np.inf if groups.has_scalars else 1)


def sparse_residuals(likelihood: Likelihood, x: np.ndarray, *, variances: bool) -> RowVectors:
    """Likewise, for a likelihood with a `SparseSoftmax`. They are always exact."""
    groups = likelihood.groups
    shards = groups.workers.hold_map(partial(_sparse_vectors, likelihood.softmax_of, x, variances), groups.shards)
    return RowVectors(shards, likelihood.n_classes * (1 + variances), variances, is_sparse=True)


def _sparse_vectors(
    softmax_of: Callable[[GroupTable], Any], x: np.ndarray, with_variances: bool, grouped: Grouped
) -> SparseVectors:
    softmax: SparseSoftmax = softmax_of(grouped.table)
    p = softmax.predict(x)
    changes = softmax.by_group(p.moved - p.unmoved)
    if with_variances:
        changes = sparse.hstack([changes, softmax.by_group(p.variance_changes)], "csr")
    cells = grouped.table.cells
    return SparseVectors(grouped.cell_of_row, cells.group, cells.label, p.base_rates, p.scale, changes)


def _shard_vectors(
    softmax_of: Callable[[GroupTable], AnySoftmax],
    x: np.ndarray,
    observed: np.ndarray,
    with_variances: bool,
    may_pool: bool,
    grouped: Grouped,
) -> ShardVectors:
    table, cell_of_row, weight, bounds = grouped
    cells = table.cells
    p = softmax_of(table).term_probabilities(x)
    parts = [p, p * (1 - p)] if with_variances else [p]
    if not (may_pool and weight is None and len(p)):
        return ShardVectors(cell_of_row, cells.group, cells.label, weight, np.hstack(parts), observed, bounds)
    pool = _pools(p[:, 0], table.size)
    pool_size = np.bincount(pool, table.size)
    expected = np.column_stack([np.bincount(pool, table.size * part[:, 0]) / pool_size for part in parts])
    merged = look_up(np.append(np.int32(-1), 2 * pool[cells.group] + cells.label), cell_of_row)
    return ShardVectors(merged, *np.divmod(np.arange(2 * len(expected), dtype=np.int32), 2), None, expected, observed)


def _pools(p: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each group's, numbered from 0. A large group is a pool by itself."""
    logits = np.log(p / np.maximum(1 - p, 1e-16) + 1e-300).clip(-MAX_LOGIT, MAX_LOGIT)
    levels = np.rint((logits + MAX_LOGIT) * POOLS_PER_LOGIT).astype(np.intp)
    large = np.flatnonzero(size >= MIN_UNPOOLED_SHARE * size.sum())
    levels[large] = levels.max() + 1 + np.arange(len(large))
    return (np.cumsum(np.bincount(levels) > 0, dtype=np.int32) - 1)[levels]
