"""Scores the candidates that have a scalar. Their sums are weighted by its value, so no kernel can just count them."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._conditions.vocabulary import Factor, Ids, Packed, Vocabulary
from pulse._search.batches import Batch, Offers, Tables, batches, plain_sums
from pulse._shards.bit_parts import BitPart
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.vectors import RowVectors, ShardVectors


class _Family(NamedTuple):
    """A parent and its candidates."""

    parent: Packed
    parent_factors: Sequence[Factor]
    added: np.ndarray
    adds_scalar: np.ndarray
    added_factors: Sequence[Factor]  # one for each candidate that adds a scalar


def split_by_scalars(offers: Offers, vocabulary: Vocabulary) -> tuple[Offers, Offers]:
    """The offers that have no scalar, and the others."""
    plain = {}
    with_scalars = {}
    for parent, offered in offers.items():
        if vocabulary.factors(parent):
            with_scalars[parent] = offered[~np.isin(offered, parent)]
            continue
        is_scalar = vocabulary.are_scalars(offered)
        plain[parent] = offered[~is_scalar]
        if is_scalar.any():
            with_scalars[parent] = offered[is_scalar]
    return plain, with_scalars


def scalar_tables(labels: Labels, offers: Offers, vectors: RowVectors, fitted: Container[Ids]) -> Tables:
    """A candidate whose parent is among the `fitted` is scored for what it adds to that."""
    log = labels.encoded
    for batch in batches(offers, vectors.width):
        families = [_family(log.vocabulary, parent, batch.added[span]) for parent, span in batch.spans()]
        of_shard = partial(_shard_sums, families, vectors.with_variances)
        table = log.workers.total(of_shard, log.parts, labels.shards, vectors.shards)
        if vectors.with_variances:
            table = _beyond_parents(batch, table, fitted)
        has_scalar = (batch.added >= 0) | batch.per_candidate([bool(each.parent_factors) for each in families])
        yield replace(batch, has_scalar=has_scalar.astype(np.uint8)), table


def _family(vocabulary: Vocabulary, parent: Ids, added: np.ndarray) -> _Family:
    adds_scalar = (added >= 0) & vocabulary.are_scalars(added)
    added_factors = vocabulary.factors(tuple(added[adds_scalar].tolist()))
    return _Family(vocabulary.pack([parent]), vocabulary.factors(parent), added, adds_scalar, added_factors)


def _beyond_parents(batch: Batch, table: np.ndarray, fitted: Container[Ids]) -> np.ndarray:
    """Gradients and variances, less their regression on the parent."""
    gradient, variance, covariance = np.hsplit(table, 3)
    parent_row = batch.per_candidate(batch.parent_rows)
    is_adjusted = batch.per_candidate([parent in fitted for parent in batch.parents]) & (batch.added >= 0)
    slope = covariance / (variance[parent_row] + 1e-300) * is_adjusted[:, None]
    return np.hstack([gradient - slope * gradient[parent_row], variance - slope * covariance])


def _shard_sums(
    families: list[_Family], with_variances: bool, part: BitPart, labels: ShardLabels, vectors: ShardVectors
) -> np.ndarray:
    """Gradients times the candidates' values; then, with variances, those times their squares, and the covariances
    with the parent."""
    of_cells = vectors.of_cells()
    n_terms = of_cells.shape[1] // 2 if with_variances else of_cells.shape[1]
    depth = np.asarray(part.shard.depth)
    tables = []
    for family in families:
        table = np.zeros((len(family.added), 3 * n_terms if with_variances else n_terms))
        tables.append(table)
        _, rows = part.shard.evaluate(family.parent.starts, family.parent.items, labels.among)
        if not len(rows):
            continue
        parent_values = part.product(family.parent_factors, rows)[:, None]
        per_row = of_cells[vectors.cell_of_row[rows]] * parent_values
        per_row[:, n_terms:] *= parent_values

        cell_of_row = np.zeros(part.shard.n_rows, np.int32)
        cell_of_row[rows] = np.arange(len(rows))
        plain = family.added[~family.adds_scalar]
        weighted = ShardVectors.listed(cell_of_row, per_row)
        sums = plain_sums(family.parent, np.array([0, len(plain)]), plain, part, labels, weighted)
        table[~family.adds_scalar] = np.hstack([sums, sums[:, n_terms:]])

        depth_of_rows = depth[rows]
        for candidate, factor in zip(np.flatnonzero(family.adds_scalar), family.added_factors, strict=True):
            values = part.product([factor], rows) * (depth_of_rows >= factor.lag)
            linear = values @ per_row
            table[candidate] = np.r_[linear[:n_terms], values**2 @ per_row[:, n_terms:], linear[n_terms:]]
    return np.vstack(tables)
