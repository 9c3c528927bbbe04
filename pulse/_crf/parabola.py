"""The likelihood near a fit, as a quadratic: what a refit without some weights would give, and steps towards it."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from pulse._crf.likelihood import Likelihood

NEWTON_STEPS = 6
MIN_VARIANCE = 1e-12


class Parabola(NamedTuple):
    """In the weights at the positions `covered` of x. An index counts among those.

    Its inverse Hessian is covariance - removed.T @ removed, since an update in full for each drop would be slow.
    """

    x: np.ndarray
    loss: float
    covered: np.ndarray
    covariance: np.ndarray
    removed: np.ndarray
    variances: np.ndarray  # the inverse Hessian's diagonal
    is_held: np.ndarray  # at zero, since its feature is dropped

    @classmethod
    def at(cls, likelihood: Likelihood, x: np.ndarray, pins: np.ndarray) -> Self:
        covariance, covered = likelihood.covariance(x, free=pins == 0, exact=False)
        nothing = np.empty((0, len(covered)))
        none_held = np.zeros(len(covered), bool)
        return cls(x, likelihood(x)[0], covered, covariance, nothing, covariance.diagonal(), none_held)

    @property
    def weights(self) -> np.ndarray:
        return self.x[self.covered]

    @property
    def rises(self) -> np.ndarray:
        """In loss, without each weight: half of Wald's statistic."""
        return self.weights**2 / (2 * np.maximum(self.variances, MIN_VARIANCE))

    def correlations(self, indices: np.ndarray) -> np.ndarray:
        removed = self.removed[:, indices]
        errors = np.sqrt(np.maximum(self.variances[indices], MIN_VARIANCE))
        return (self.covariance[np.ix_(indices, indices)] - removed.T @ removed) / np.outer(errors, errors)

    def without(self, indices: np.ndarray) -> Self:
        """At its minimum with these weights held at zero. They must not stand in for each other. The loss is stale."""
        rows = (self.covariance[indices] - self.removed[:, indices].T @ self.removed) * ~self.is_held
        among = rows[:, indices]
        np.fill_diagonal(among, np.maximum(among.diagonal(), MIN_VARIANCE))
        lower = np.linalg.cholesky(among)
        removed = linalg.solve_triangular(lower, rows, lower=True, check_finite=False)
        x = self.x.copy()
        x[self.covered] -= (
            linalg.solve_triangular(lower, self.weights[indices], lower=True, check_finite=False) @ removed
        )
        x[self.covered[indices]] = 0
        is_held = self.is_held.copy()
        is_held[indices] = True
        variances = self.variances - np.square(removed).sum(axis=0)
        return self._replace(x=x, removed=np.vstack([self.removed, removed]), variances=variances, is_held=is_held)

    def with_pins(self, pins: np.ndarray) -> np.ndarray:
        """With an infinite penalty on each weight that it holds, too."""
        pins = pins.copy()
        pins[self.covered[self.is_held]] = np.inf
        return pins

    def descended(self, likelihood: Likelihood, slack: float, halvings: int = 0) -> tuple[Self, bool]:
        """After Newton steps with its Hessian, while they help; and whether under `slack` nats are left to gain."""
        x = self.x
        loss, gradient = likelihood(x)
        for _ in range(NEWTON_STEPS):
            step = self._newton_step(gradient)
            if -step @ gradient < 2 * slack:
                return self._replace(x=x, loss=loss), True
            for length in 0.5 ** np.arange(halvings + 1):
                trial = x + length * step
                trial_loss, gradient = likelihood(trial)
                if trial_loss < loss:
                    break
            else:
                break
            x = trial
            loss = trial_loss
        return self._replace(x=x, loss=loss), False

    def _newton_step(self, gradient: np.ndarray) -> np.ndarray:
        slopes = gradient[self.covered] * ~self.is_held
        step = np.zeros(len(gradient))
        step[self.covered] = ((self.removed @ slopes) @ self.removed - self.covariance @ slopes) * ~self.is_held
        return step
