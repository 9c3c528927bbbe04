import numpy as np

def block_sums(
    runs: np.ndarray,
    values: np.ndarray | None,
    lengths: np.ndarray | None,
    cell_of_run: np.ndarray | None,
    vectors: np.ndarray,
    positions: np.ndarray,
    extents: np.ndarray | None,
    n_blocks: int,
) -> np.ndarray: ...
