import numpy as np

from swar._kernels.intervals import EventShard

def interval_sums(
    shard: EventShard,
    parent_starts: np.ndarray,
    parent_items: np.ndarray,
    candidate_starts: np.ndarray,
    candidate_slots: np.ndarray,
    timings: np.ndarray,
    timing_of_template: np.ndarray,
    bounds: np.ndarray,
    cell_of_run: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray: ...
