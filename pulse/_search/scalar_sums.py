"""Scores the candidates that have a scalar. Their sums are weighted by its value, so no kernel can just count them."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._conditions.vocabulary import Factor, Ids, Packed, Vocabulary
from pulse._search.batches import Batch, Offers, Tables, batches
from pulse._shards.bit_parts import BitPart
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.vectors import RowVectors, ShardVectors
from pulse._targets.number import NumericTarget
from swar._kernels.products import event_sums, power_sums

# The columns of a shard's table, for each term. With a row's residual r and variance v, and a candidate's value x,
# of which the parent's is a factor p and the added condition's a factor a, they sum
#     x r,   x² v,   x p v,   and for the excess variance   x² r²,   x³ r v,   x⁴ v²
POWERS_OF_ADDED = np.array([1, 2, 1, 2, 3, 4], np.int32)
N_SUMS_WITH_VARIANCES = 3  # the first ones. Only a numeric target needs the others


class _Additions(NamedTuple):
    """Those of a parent's candidates that add a scalar, or those that add any other condition."""

    candidates: np.ndarray
    lags: np.ndarray  # ascending
    atoms: np.ndarray  # scalars count from the first of them

    @property
    def reach(self) -> tuple[int, int]:
        return self.lags.item(0), self.lags.item(-1)

    def picked(self, sums: np.ndarray, atoms: np.ndarray) -> np.ndarray:
        """From the sums for every lag in reach and for these sorted atoms."""
        return sums[self.lags - self.lags[0], np.searchsorted(atoms, self.atoms)]


class _Family(NamedTuple):
    """A parent and its candidates, of which the first is the parent alone."""

    parent: Packed
    parent_factors: Sequence[Factor]
    scalars: _Additions
    events: _Additions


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
    is_numeric = isinstance(labels.outcome, NumericTarget)
    n_sums = 1
    if vectors.with_variances:
        n_sums = len(POWERS_OF_ADDED) if is_numeric else N_SUMS_WITH_VARIANCES
    for batch in batches(offers, vectors.width):
        families = [_family(log.vocabulary, parent, batch.added[span]) for parent, span in batch.spans()]
        table = log.workers.total(partial(_shard_sums, families, n_sums), log.parts, labels.shards, vectors.shards)
        has_scalar = (batch.added >= 0) | batch.per_candidate([bool(each.parent_factors) for each in families])
        if vectors.with_variances:
            sums = np.hsplit(table, n_sums)
            gradient, variance = _beyond_parents(batch, sums[0], sums[1], sums[2], fitted)
            if is_numeric:
                # A lone scalar keeps the plain estimate. It is cheap to try, and large errors on its rows are the only
                # sign that it may be a factor of some product.
                order = (batch.added >= 0) + batch.per_candidate([len(parent) for parent in batch.parents])
                is_product = has_scalar & (order > 1)
                variance[is_product] *= _excess_variances(sums[0], sums[1], *sums[3:])[is_product]
            table = np.hstack([gradient, variance])
        yield replace(batch, has_scalar=has_scalar.astype(np.uint8)), table


def _family(vocabulary: Vocabulary, parent: Ids, added: np.ndarray) -> _Family:
    lags, atoms = vocabulary.atoms.locate(added[1:])
    numbers = atoms - vocabulary.atoms.first_scalar
    scalars = np.flatnonzero(numbers >= 0)
    events = np.flatnonzero(numbers < 0)
    return _Family(
        vocabulary.pack([parent]),
        vocabulary.factors(parent),
        _Additions(1 + scalars, lags[scalars], numbers[scalars]),
        _Additions(1 + events, lags[events], atoms[events]),
    )


def _beyond_parents(
    batch: Batch, gradient: np.ndarray, variance: np.ndarray, covariance: np.ndarray, fitted: Container[Ids]
) -> tuple[np.ndarray, np.ndarray]:
    """Gradients and variances, less their regression on the parent."""
    parent_row = batch.per_candidate(batch.parent_rows)
    is_adjusted = batch.per_candidate([parent in fitted for parent in batch.parents]) & (batch.added >= 0)
    slope = covariance / (variance[parent_row] + 1e-300) * is_adjusted[:, None]
    return gradient - slope * gradient[parent_row], variance - slope * covariance


def _excess_variances(
    gradient: np.ndarray, variance: np.ndarray, squares: np.ndarray, cubes: np.ndarray, fourths: np.ndarray
) -> np.ndarray:
    """By what factor the normal test overstates each candidate's evidence; at least 1.

    The squared error will judge a feature by the errors on its own rows, and by how few rows its weight rests on. So
    this is Student's test on that many rows. Without it, every product that singles out an outlier looks certain.
    """
    variance = np.maximum(variance, 1e-100)
    step = gradient / variance
    left = np.maximum(squares - 2 * step * cubes + step**2 * fourths, 1e-9 * variance)  # once it has its weight
    n_rows = np.maximum(variance**2 / np.maximum(fourths, 1e-200), 1)
    evidence = (n_rows - 1) * np.log1p(gradient**2 / (left * n_rows))
    return np.maximum(gradient * step / np.maximum(evidence, 1e-9), 1)


def _shard_sums(
    families: list[_Family], n_sums: int, part: BitPart, labels: ShardLabels, vectors: ShardVectors
) -> np.ndarray:
    """Per candidate, the first `n_sums` of those that POWERS_OF_ADDED describes."""
    of_cells = vectors.of_cells()
    n_terms = of_cells.shape[1] // min(n_sums, 2)
    powers = np.repeat(POWERS_OF_ADDED[:n_sums], n_terms)
    shard = part.shard
    offered = np.unique(np.concatenate([family.scalars.atoms for family in families]))
    by_step = np.ascontiguousarray(part.scalars[offered].T)
    tables = []
    for parent, factors, scalars, events in families:
        table = np.zeros((1 + len(scalars.candidates) + len(events.candidates), len(powers)))
        tables.append(table)
        _, rows = shard.evaluate(parent.starts, parent.items, labels.among)
        weights = _weights(of_cells.take(vectors.cell_of_row[rows], axis=0), part.product(factors, rows), n_sums)
        table[0] = weights.sum(axis=0)
        if len(scalars.candidates):
            sums = power_sums(by_step, shard.depth, rows, weights, powers, *scalars.reach)
            table[scalars.candidates] = scalars.picked(sums, offered)
        if len(events.candidates):
            atoms = np.unique(events.atoms)
            table[events.candidates] = events.picked(event_sums(shard, atoms, rows, weights, *events.reach), atoms)
    return np.vstack(tables)


def _weights(of_rows: np.ndarray, parent_values: np.ndarray, n_sums: int) -> np.ndarray:
    """What each row adds to the sums of a candidate that multiplies the parent by 1."""
    values = parent_values[:, None]
    if n_sums == 1:
        return of_rows * values
    n_terms = of_rows.shape[1] // 2
    gradients = of_rows[:, :n_terms] * values
    variances = of_rows[:, n_terms:] * values**2
    for_excess = [gradients**2, gradients * variances, variances**2] if n_sums > N_SUMS_WITH_VARIANCES else []
    return np.hstack([gradients, variances, variances, *for_excess])
