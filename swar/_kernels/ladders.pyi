import numpy as np

def histograms(
    row_starts: np.ndarray,
    row_bins: np.ndarray,
    offsets: np.ndarray,
    usual_bins: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray: ...
def best_cuts(
    table: np.ndarray,
    offsets: np.ndarray,
    has_sides: np.ndarray,
    costs: np.ndarray,
    total_variance: float,
    prior_variance: float,
    sign: float,
    is_normal: bool,
) -> tuple[np.ndarray, np.ndarray]: ...
