"""The per-row vectors whose sums over a candidate's rows score it."""

import numpy as np

from pulse._crf.likelihood import Likelihood
from pulse._search.candidates import Cells, RowVectors

SMALL_GROUP = 1 / 100  # of the rows
POOLS_PER_LOGIT = 4


def residuals(likelihood: Likelihood, x: np.ndarray, *, variances: bool, exact: bool) -> tuple[RowVectors, np.ndarray]:
    """Per row and term, the prediction less the observation, then its variance if asked; and each vector's rows.

    Unless `exact`, small groups of like odds share their mean, so that their rows can be counted in bulk. That is
    good enough to choose what to fit.
    """
    p, size, cells = likelihood.term_probabilities(x), likelihood.groups.size, likelihood.groups.cells
    expected = np.hstack([p, p * (1 - p)]) if variances else p
    if not exact and likelihood.n_classes == 2 and cells[0].weight is None:
        logits = np.log(p[:, 0]) - np.log1p(-np.minimum(p[:, 0], 1 - 1e-16))
        small = size < SMALL_GROUP * size.sum()
        levels = np.where(small, np.round(logits * POOLS_PER_LOGIT), 1e4 + np.arange(len(p)))
        pool = np.unique(levels, return_inverse=True)[1].astype(np.int32)
        expected = np.column_stack([np.bincount(pool, size * column) for column in expected.T])
        size = np.bincount(pool, size)
        expected /= size[:, None]
        pool_and_class = np.divmod(np.arange(2 * len(size), dtype=np.int32), 2)
        cells = [
            Cells(np.append(2 * pool[group] + label, np.int32(-1))[cell], *pool_and_class)
            for cell, group, label, _ in cells
        ]
    return RowVectors(cells, expected, likelihood.terms.of_class), size
