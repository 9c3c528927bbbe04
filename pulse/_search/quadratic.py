"""What the squared error and the Bellman error share: an L1 solve and backward elimination on a Gram matrix."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from swar._kernels.lspi import descend_coordinates

RIDGE = 1e-7  # as a share of each feature's count: it decides only among features that stand in for each other
MAX_ALTERNATIONS = 50  # between a linear solve and coordinate descent
MAX_COORDINATE_SWEEPS = 20  # in each of those


def with_ridge(gram: np.ndarray) -> np.ndarray:
    return gram + np.diag(RIDGE * (gram.diagonal() + 1))


def l1_norm(penalty: np.ndarray, x: np.ndarray) -> float:
    """A weight that an infinite penalty holds at zero adds nothing."""
    return penalty[x != 0] @ np.abs(x[x != 0])


def solve_with_l1(A: np.ndarray, b: np.ndarray, penalty: np.ndarray, x: np.ndarray, tolerance: float) -> np.ndarray:
    """The x at which b - A @ x is a subgradient of penalty @ |x|. An infinite penalty holds a weight at zero.

    Coordinate steps find which weights are free, and linear solves settle them, however they correlate.
    """
    x = np.where(np.isinf(penalty), 0, x)
    columns = np.ascontiguousarray(A.T)
    for _ in range(MAX_ALTERNATIONS):
        _settle(A, b, penalty, x)
        if descend_coordinates(columns, b - A @ x, penalty, x, tolerance, MAX_COORDINATE_SWEEPS):
            break
    return x


def _settle(A: np.ndarray, b: np.ndarray, penalty: np.ndarray, x: np.ndarray) -> None:
    """Move x to the solution for its signs, leaving at zero each weight that gets there on the way."""
    while (free := np.flatnonzero((x != 0) | (penalty == 0))).size:
        factors = linalg.lu_factor(A[np.ix_(free, free)], check_finite=False)
        goal = linalg.lu_solve(factors, b[free] - penalty[free] * np.sign(x[free]), check_finite=False)
        if not ((goal * x[free] < 0) & (penalty[free] > 0)).any():
            x[free] = goal
            return
        inverse = linalg.lu_solve(factors, np.eye(len(free)), check_finite=False)
        while (crossing := np.flatnonzero((goal * x[free] < 0) & (penalty[free] > 0))).size:
            shares = x[free[crossing]] / (x[free[crossing]] - goal[crossing])
            x[free] += shares.min() * (goal - x[free])
            stopped = crossing[shares.argmin()]
            x[free[stopped]] = 0
            _hold_at_zero(stopped, goal, inverse)


def sweep(gram: np.ndarray, x: np.ndarray, margins: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Drops the weakest weight of a least-squares fit, in place, while any has no margin. Returns which were dropped.

    `margins` gets the rise in the sum of squares without each weight, signed like the weight.
    """
    inverse = linalg.inv(gram, check_finite=False)
    dropped = np.zeros(len(x), bool)
    while True:
        signed_rises = x * np.abs(x) / np.maximum(inverse.diagonal(), 1e-30)
        remaining = np.where(dropped, np.inf, margins(signed_rises))
        weakest = int(remaining.argmin())
        if remaining[weakest] > 0:
            return dropped
        _hold_at_zero(weakest, x, inverse)
        dropped[weakest] = True


def _hold_at_zero(index: int, solution: np.ndarray, inverse: np.ndarray) -> None:
    """Updates a linear system's solution and its inverse matrix, in place, for one more unknown held at zero."""
    pull = inverse[:, index] / inverse[index, index]
    solution -= solution[index] * pull
    inverse -= np.outer(pull, inverse[index])
    solution[index] = inverse[index] = inverse[:, index] = 0
