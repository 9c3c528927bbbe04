"""Applies a user's function to the window before each step."""

from typing import Any

import numba
import numpy as np


@numba.njit(nogil=True)  # compiled anew for each function, so it cannot be cached
def over_windows(function: Any, columns: np.ndarray, depth: np.ndarray, length: int) -> np.ndarray:
    """function(columns[t - length : t]) for each t, with NaN in the rows that are more than depth[t] back."""
    results = np.empty(len(columns))
    window = np.empty((length, columns.shape[1]))
    for step in range(len(columns)):
        for lag in range(1, length + 1):
            for channel in range(columns.shape[1]):
                window[length - lag, channel] = columns[step - lag, channel] if lag <= depth[step] else np.nan
        results[step] = function(window)
    return results
