"""Inverts a Hessian."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

MIN_LINK = 0.05  # the partial correlation from which two weights belong to one block
MIN_BLOCK = 64  # smaller blocks are inverted together, since a call for each would be slow


def inverse(hessian: np.ndarray) -> np.ndarray:
    """It overwrites its argument."""
    # A hair more on the diagonal keeps rounding from making a flat direction negative.
    hessian[np.diag_indices(len(hessian))] *= 1 + 1e-10
    upper, _ = linalg.lapack.dpotri(linalg.cholesky(hessian, overwrite_a=True), overwrite_c=True)
    return upper + np.triu(upper, 1).T


def inverse_by_blocks(hessian: np.ndarray) -> np.ndarray:
    """Roughly, as if weights that hardly correlate did not at all. Those of different rare classes are such."""
    roots = np.sqrt(MIN_LINK * hessian.diagonal())
    _, components = connected_components(sparse.csr_array(np.abs(hessian) > np.outer(roots, roots)), directed=False)
    blocks = (np.cumsum(np.bincount(components)) // MIN_BLOCK)[components]
    covariance = np.zeros(hessian.shape)
    for block in np.unique(blocks):
        within = np.ix_(blocks == block, blocks == block)
        covariance[within] = inverse(hessian[within])
    return covariance
