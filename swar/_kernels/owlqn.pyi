from collections.abc import Callable

import numpy as np

def minimize(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    penalty: np.ndarray,
    curvature: np.ndarray,
    tolerance: float,
    max_steps: int,
) -> tuple[np.ndarray, float, float]: ...
