"""Makes score tests fair where the rows of a group are alike."""

import numpy as np


def sums_by(labels: np.ndarray, values: np.ndarray, n_labels: int) -> np.ndarray:
    """(labels, outputs) from (rows, outputs)."""
    return np.stack([np.bincount(labels, column, n_labels) for column in values.T], axis=1)


def discount_groups(residuals: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Shrink each group's mean of centred residuals, until its sum varies as little as that of independent rows.

    Otherwise a column that is constant within groups would count the same evidence once for each row.
    """
    if groups is None:
        return residuals
    sizes = np.bincount(groups)
    sums = sums_by(groups, residuals, len(sizes))
    squares = np.square(residuals).sum()
    n_pairs = sizes @ (sizes - 1)
    if n_pairs == 0 or squares == 0:
        return residuals
    pair_covariance = (np.square(sums).sum() - squares) / n_pairs
    correlation = np.clip(pair_covariance / (squares / len(groups)), 0, 1)
    shrinkage = (1 + np.maximum(sizes - 1, 0) * correlation)[:, None] ** -0.5
    means = sums / np.maximum(sizes, 1)[:, None]
    centre = (shrinkage * sums).sum(axis=0) / (sizes @ shrinkage)  # so that the result is centred too
    return residuals + (shrinkage * (means - centre) - means)[groups]
