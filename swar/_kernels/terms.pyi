import numpy as np

def steepest_terms(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def likeliest_terms(
    table: np.ndarray,
    candidate_starts: np.ndarray,
    fitted: np.ndarray,
    variances: np.ndarray,
    valued: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]: ...

class SparseTable:
    def __init__(
        self, base_rates: np.ndarray, scales: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray
    ) -> None: ...
    def steepest_terms(self) -> tuple[np.ndarray, np.ndarray]: ...
    def likeliest_terms(
        self, candidate_starts: np.ndarray, fitted: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...
