"""Groups rows by their masks."""

import numpy as np


def group_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different masks, commonest first, and the number of rows that has each."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]  # one string of bytes a row sorts faster than rows do
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return masks[first[order]], counts[order]
