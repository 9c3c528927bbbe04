"""Screens the products of two scalars. Where neither has an effect alone, a narrow beam would not extend them."""

from functools import partial

import numpy as np

from pulse._conditions.vocabulary import Factor
from pulse._shards.bit_parts import BitPart
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.vectors import RowVectors, ShardVectors
from swar._kernels.products import power_sums

MAX_PRODUCTS = 4e9  # rows x terms x pairs. Beyond it, only the nearest scalars are paired with all others
MIN_SCREENED = 4
MAX_SCREENED = 256
COLUMNS_AT_ONCE = 32  # bounds the memory of their values


def gains_with_partners(labels: Labels, scalars: np.ndarray, residuals: RowVectors) -> np.ndarray:
    """For the first of these sorted plain conditions, about the nats of each one's best product with a later one.

    A product's sum is judged against its own terms' squares, so one outlier does not make it significant.
    """
    log = labels.encoded
    lags, atoms = log.vocabulary.atoms.locate(scalars)
    numbers = atoms - log.vocabulary.atoms.first_scalar
    n_terms = residuals.width // 2
    n_screened = int(np.clip(MAX_PRODUCTS / (labels.n_rows * n_terms * len(scalars)), MIN_SCREENED, MAX_SCREENED))
    gains = []
    for first in range(0, min(n_screened, len(scalars)), COLUMNS_AT_ONCE):
        own = slice(first, min(first + COLUMNS_AT_ONCE, n_screened))
        factors = list(map(Factor, lags[own].tolist(), numbers[own].tolist()))
        of_shard = partial(_shard_sums, factors, lags.item(-1))
        table = log.workers.total(of_shard, log.parts, labels.shards, residuals.shards)
        sums, squares = np.split(table[:, lags[first:] - lags[first], numbers[first:]], 2, axis=-1)
        of_pairs = (sums**2 / (2 * squares + 1e-300)).max(axis=0)  # partners x factors
        gains.append(np.tril(of_pairs, -1).max(axis=0))
    return np.concatenate(gains)


def _shard_sums(
    factors: list[Factor], furthest: int, part: BitPart, labels: ShardLabels, residuals: ShardVectors
) -> np.ndarray:
    """Terms x partner's lag x partner x factors: the sums of residual x factor x partner, and then of its square."""
    rows = np.flatnonzero(labels.classes >= 0).astype(np.int32)
    depth = np.asarray(part.shard.depth)
    values = np.column_stack([part.product([factor], rows) * (depth[rows] >= factor.lag) for factor in factors])
    by_step = np.ascontiguousarray(part.scalars.T)
    powers = np.repeat(np.array([1, 2], np.int32), len(factors))
    tables = []
    for term in range(residuals.width // 2):
        weights = values * residuals.column(term)[residuals.cell_of_row[rows], None]
        weights = np.hstack([weights, weights**2])
        tables.append(power_sums(by_step, depth, rows, weights, powers, factors[0].lag, furthest))
    return np.array(tables)
