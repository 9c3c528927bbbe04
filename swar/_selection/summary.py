"""Groups rows by their masks."""

import numpy as np


def group_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different masks, commonest first, and the number of rows that has each."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    _, first, counts = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return masks[first[order]], counts[order]
