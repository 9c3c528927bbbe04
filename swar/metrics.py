"""Scores for masks, where the right ones are known."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

__all__ = ["tpr_fdr"]


def tpr_fdr(truth: ArrayLike, mask: ArrayLike) -> tuple[float, float]:
    """The true positive rate and the false discovery rate in percent, worked out for each row and then averaged.

    Both arguments are boolean and (rows, features); either may be one mask, (features,), that holds for every row.
    A row with nothing selected has FDR 0, and a row with nothing to find has TPR 100.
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
