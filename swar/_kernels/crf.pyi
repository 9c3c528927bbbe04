import numpy as np

class Normaliser:
    def __init__(
        self,
        starts: np.ndarray,
        groups: np.ndarray,
        size: np.ndarray,
        entry_column: np.ndarray,
        entry_class: np.ndarray,
        entry_weight: np.ndarray,
        n_classes: int,
        values: np.ndarray | None = None,
    ) -> None: ...
    def evaluate(self, weights: np.ndarray) -> np.ndarray: ...
    def curvature(self, weights: np.ndarray) -> np.ndarray: ...
    def probabilities(self, weights: np.ndarray) -> np.ndarray: ...

def hessian(
    starts: np.ndarray,
    entries: np.ndarray,
    entry_class: np.ndarray,
    entry_weight: np.ndarray,
    n_weights: int,
    size: np.ndarray,
    probabilities: np.ndarray,
    values: np.ndarray | None = None,
) -> np.ndarray: ...
