import numpy as np

def is_available() -> bool: ...
def product(
    left: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
    bias: np.ndarray | None = None,
    relu: bool = False,
    gate: np.ndarray | None = None,
) -> None: ...
