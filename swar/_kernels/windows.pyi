import numpy as np

def best_windows(
    sums: np.ndarray, widths: np.ndarray, with_variances: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
