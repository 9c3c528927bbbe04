import numpy as np

from swar._kernels.shard import Shard

def power_sums(
    values: np.ndarray,
    depth: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    powers: np.ndarray,
    nearest: int,
    furthest: int,
) -> np.ndarray: ...
def event_sums(
    shard: Shard, atoms: np.ndarray, rows: np.ndarray, weights: np.ndarray, nearest: int, furthest: int
) -> np.ndarray: ...
