from typing import Any

import numpy as np

def bin_columns(
    starts: np.ndarray, values: np.ndarray, ordered: np.ndarray, bin_rows: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
def score_columns(
    table: Any,
    columns: np.ndarray,
    residuals: np.ndarray,
    freedom: float,
    cells: np.ndarray,
    cell_counts: np.ndarray,
    cell_means: np.ndarray,
    cell_variances: np.ndarray,
    prior_rows: float,
) -> tuple[np.ndarray, np.ndarray]: ...
