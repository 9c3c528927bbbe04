from collections.abc import Sequence

import numpy as np

def forward(
    widths: Sequence[int],
    activation: str,
    parameters: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    offsets: np.ndarray | None = None,
) -> None: ...
def train(
    widths: Sequence[int],
    activation: str,
    parameters: np.ndarray,
    moments: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    loss: str,
    rows: np.ndarray,
    rates: np.ndarray,
    steps_done: int,
    beta1: float,
    beta2: float,
    epsilon: float,
    weight_decay: float,
) -> None: ...
