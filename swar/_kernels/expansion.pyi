import numpy as np

from swar._kernels.shard import Shard

def candidate_sums(
    shard: Shard,
    among: np.ndarray,
    parent_starts: np.ndarray,
    parent_slots: np.ndarray,
    candidate_starts: np.ndarray,
    candidate_slots: np.ndarray,
    cell_of_row: np.ndarray,
    cell_group: np.ndarray,
    cell_class: np.ndarray,
    cell_weight: np.ndarray | None,
    expected: np.ndarray,
    observed_columns: np.ndarray,
) -> np.ndarray: ...
def candidate_rows(
    shard: Shard,
    among: np.ndarray,
    parent_starts: np.ndarray,
    parent_slots: np.ndarray,
    candidate_starts: np.ndarray,
    candidate_slots: np.ndarray,
) -> np.ndarray: ...
