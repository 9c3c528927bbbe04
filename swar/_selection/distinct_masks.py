"""Finds the different masks among many rows, and counts them."""

import numpy as np


def number_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different masks, and each row's index into them."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]  # one string of bytes a row sorts faster than rows do
    _, first_rows, mask_of_row = np.unique(keys, return_index=True, return_inverse=True)
    return masks[first_rows], mask_of_row


def count_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different masks, commonest first, and the number of rows that has each."""
    distinct, mask_of_row = number_masks(masks)
    counts = np.bincount(mask_of_row)
    order = np.argsort(-counts, kind="stable")
    return distinct[order], counts[order]
