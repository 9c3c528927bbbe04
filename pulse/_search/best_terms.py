"""Each candidate's best outcome term, from a table of either kind."""

import numpy as np

from pulse._search.batches import Batch, Table
from pulse._shards.sparse_vectors import SparseSums
from swar._kernels.terms import likeliest_terms, steepest_terms


def steepest(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """For each candidate, the term whose gradient is largest in size, and that gradient."""
    return table.compiled().steepest_terms() if isinstance(table, SparseSums) else steepest_terms(table)


def likeliest(
    batch: Batch, table: Table, is_fitted: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each candidate, the term that would gain most, and that gain in nats, with the sign of its weight."""
    if isinstance(table, SparseSums):
        return table.compiled().likeliest_terms(batch.starts, is_fitted, variances)
    return likeliest_terms(table, batch.starts, is_fitted, variances, batch.has_scalar)
