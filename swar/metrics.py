"""Scores for masks, where the right ones are known."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

__all__ = ["tpr_fdr"]


def tpr_fdr(truth: ArrayLike, mask: ArrayLike) -> tuple[float, float]:
    """Score masks against the true ones, by true positive rate and false discovery rate.

    Both rates are worked out for each row, and then averaged.

    Parameters
    ----------
    truth
        True for the values that matter. Its shape is (n_samples, n_features), or (n_features,) for one mask that holds
        on every row. It may be sparse.
    mask
        True for the values that were selected, in either of those shapes.

    Returns
    -------
    tpr : float
        The percentage of the values that matter which were selected. A row with nothing to find counts as 100.
    fdr : float
        The percentage of the selected values that do not matter. A row with nothing selected counts as 0.

    Examples
    --------
    The first row is right. The second finds one of the two values that matter, and one of its two picks is false.

    >>> import swar
    >>> swar.metrics.tpr_fdr(truth=[1, 1, 0], mask=[[1, 1, 0], [1, 0, 1]])
    (75.0, 25.0)
    """
    relevant = _as_masks(truth, "truth")
    selected = _as_masks(mask, "mask")
    rows_match = len(relevant) == len(selected) or 1 in (len(relevant), len(selected))
    if relevant.shape[1] != selected.shape[1] or not rows_match:
        raise ValueError(f"truth has shape {np.shape(truth)}, but mask has shape {np.shape(mask)}.")
    found = (relevant & selected).sum(axis=1)
    n_relevant = relevant.sum(axis=1)
    n_selected = selected.sum(axis=1)
    missed = (n_relevant - found) / np.maximum(n_relevant, 1)
    false = (n_selected - found) / np.maximum(n_selected, 1)
    return float(100 - 100 * missed.mean()), float(100 * false.mean())


def _as_masks(values: ArrayLike, name: str) -> np.ndarray:
    masks = np.atleast_2d(sparse.csr_array(values).toarray() if sparse.issparse(values) else values)
    if masks.ndim != 2 or len(masks) == 0:
        raise ValueError(f"{name} must be one mask, or one for each row, but its shape is {masks.shape}.")
    if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
        raise ValueError(f"{name} must hold only booleans, or 0 and 1. Apply a threshold to probabilities first.")
    return masks.astype(bool, copy=False)
