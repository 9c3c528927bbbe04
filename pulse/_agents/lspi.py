"""Least-squares policy iteration (Lagoudakis and Parr) with an L1 penalty, on weighted transitions."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pulse._search.quadratic import solve_with_l1, with_ridge
from swar._kernels.lspi import cross_products, descend_coordinates, row_sums

MAX_POLICIES = 30
MAX_REGRESSIONS = 100
TIE = 1e-9  # values that differ by less count as equal


class CountedSteps(NamedTuple):
    """Each occurred `count` times. `following` is -1 after a terminal step. Sorting by state and action saves time."""

    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    following: np.ndarray
    count: np.ndarray  # type: ignore[assignment]


class LSPI:
    """Q = design @ x, where `design` holds 0 and 1 and has the row state * n_actions + action.

    It finds the fixed point of the projected Bellman equation or, if `residual`, the least squared Bellman error.
    """

    def __init__(
        self, design: sparse.csr_array, n_actions: int, steps: CountedSteps, discount: float, residual: bool
    ) -> None:
        self._design = design.indptr.astype(np.int64), design.indices.astype(np.int32, copy=False)
        self._transposed = design.T
        self._n_features = design.shape[1]
        self._n_actions = n_actions
        self.steps = steps
        self._discount = discount
        self._residual = residual
        self._taken = (steps.state * n_actions + steps.action).astype(np.int64)

    def values(self, x: np.ndarray) -> np.ndarray:
        """states x actions."""
        return row_sums(*self._design, x).reshape(-1, self._n_actions)

    def policy(self, x: np.ndarray) -> np.ndarray:
        values = self.values(x)
        return np.argmax(values >= values.max(axis=1, keepdims=True) - TIE, axis=1)

    def errors(self, x: np.ndarray) -> np.ndarray:
        """Per transition, Q less its target."""
        values = self.values(x)
        future = np.append(values.max(axis=1), 0)[self.steps.following]
        return values.ravel()[self._taken] - self.steps.reward - self._discount * future

    def squared_error(self, x: np.ndarray) -> float:
        return float(self.steps.count @ np.square(self.errors(x)))

    @cached_property
    def gram(self) -> np.ndarray:
        rows = np.unique(self._taken)
        return with_ridge(self._products(rows, rows, np.bincount(self._taken, self.steps.count)[rows]))

    def system(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A and b, with A @ x = b for this policy's Q."""
        following = self.steps.following
        count = self.steps.count
        chosen = np.append(np.arange(len(policy)) * self._n_actions + policy, -1)[following]
        ahead = self._discount * self._products(self._taken, chosen, count)
        if not self._residual:
            return self.gram - ahead, self._reward_sums
        rows, visits = np.unique(chosen[following >= 0], return_inverse=True)
        both_ahead = self._discount**2 * self._products(rows, rows, np.bincount(visits, count[following >= 0]))
        rewards_ahead = self._discount * self._sums_at(chosen, self.steps.reward)
        return self.gram - ahead - ahead.T + both_ahead, self._reward_sums - rewards_ahead

    def solve(self, x: np.ndarray, penalty: np.ndarray, tolerance: float) -> np.ndarray:
        """Policy iteration from x. If policies cycle, as they may for an inexact Q, the best of the cycle."""
        tried: dict[bytes, np.ndarray] = {}  # each policy's solution
        policy = self.policy(x)
        while policy.tobytes() not in tried and len(tried) < MAX_POLICIES:
            A, b = self.system(policy)
            with np.errstate(all="ignore"):
                solution = solve_with_l1(A, b, penalty, x, tolerance)
            if not descend_coordinates(A.T.copy(), b - A @ solution, penalty, solution.copy(), 10 * tolerance, 1):
                return self._fitted_q(x, penalty, tolerance)
            x = tried[policy.tobytes()] = solution
            policy = self.policy(x)
        start_of_cycle = list(tried).index(policy.tobytes()) if policy.tobytes() in tried else 0
        return min(list(tried.values())[start_of_cycle:], key=self.squared_error)

    def _fitted_q(self, x: np.ndarray, penalty: np.ndarray, tolerance: float) -> np.ndarray:
        """Off the policy's own steps, A can be indefinite, and the search for its L1 fixed point can diverge.

        Regressions on the last Q's targets have the same fixed points, and clipped targets keep them bounded.
        """
        steps = self.steps
        least, most = np.array([steps.reward.min(initial=0), steps.reward.max(initial=0)]) / (1 - self._discount)
        for _ in range(MAX_REGRESSIONS):
            future = np.append(self.values(x).max(axis=1).clip(least, most), 0)[steps.following]
            b = self._sums_at(self._taken, steps.reward + self._discount * future)
            last = x
            x = solve_with_l1(self.gram, b, penalty, x, tolerance)
            if (np.abs(x - last) * np.sqrt(self.gram.diagonal())).max() <= tolerance:
                break
        return x

    @cached_property
    def _reward_sums(self) -> np.ndarray:
        return self._sums_at(self._taken, self.steps.reward)

    def _sums_at(self, rows: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        sums = np.bincount(rows + 1, self.steps.count * amounts, len(self._design[0]))
        return self._transposed @ sums[1:]

    def _products(self, left: np.ndarray, right: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return cross_products(*self._design, self._n_features, left, right, np.asarray(counts, float))
