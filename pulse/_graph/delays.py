"""An edge's delay, which is read more finely than the search's windows give it."""

from collections.abc import Sequence

import numpy as np

N_FINE_BANDS = 256


def fine_edges(ends: Sequence[int]) -> np.ndarray:
    """Narrow bands of lags from the least of these to the greatest, with each of them as an edge."""
    return np.union1d(np.geomspace(min(ends), max(ends), N_FINE_BANDS).round().astype(np.int64), ends)


def median_lag(edges: np.ndarray, counts: np.ndarray) -> int:
    """Of things that are counted by band."""
    band = int(np.searchsorted(counts.cumsum(), counts.sum() / 2))
    return int(edges[band] + edges[band + 1] - 1) // 2
