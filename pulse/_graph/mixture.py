"""Shares one target's events out among the causes that could have set them off."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

TOLERANCE = 1e-3  # in nats
MAX_STEPS = 100
RIDGE = 1e-9  # as a share of the curvature: it decides only among causes that stand in for each other
SUSPECT_MARGIN = 2  # Wald's statistic is seldom this many times too high


class Fit(NamedTuple):
    offspring: np.ndarray  # the number of events that each cause accounts for
    loss: float


class Mixture:
    """A Poisson process whose rate is a sum of causes, none of them negative. The first is the base rate.

    `densities` is distinct rows x causes: each cause's share of its exposure that lies at such a row.
    The likelihood needs no other steps than those with an event, `counts` of which have each row.
    """

    def __init__(self, densities: np.ndarray, counts: np.ndarray) -> None:
        # Half an event that nothing else explains keeps the base rate above zero.
        unexplained = np.r_[densities[0, 0], np.zeros(densities.shape[1] - 1)]
        self._densities = np.asfortranarray(np.vstack([densities, unexplained]))
        self._counts = np.r_[counts, 0.5]

    def solve(self, start: np.ndarray, is_free: np.ndarray, enough: float = -np.inf) -> Fit:
        """Newton's method under the bounds, with an EM step between. It stops early at a loss below `enough`."""
        from scipy.optimize import nnls  # slow to import

        densities = self._densities[:, is_free]
        offspring = start[is_free]
        offspring[0] = max(offspring[0], 0.5)
        loss = self._loss(densities, offspring)
        for _ in range(MAX_STEPS):
            offspring = offspring * (self._counts / (densities @ offspring) @ densities)
            earlier_loss = loss
            loss = self._loss(densities, offspring)
            if loss < enough:
                break
            pulls, curvature = self._derivatives(densities, offspring)
            scales = np.sqrt(curvature.diagonal())
            upper = linalg.cholesky(curvature / np.outer(scales, scales), check_finite=False)
            goal = linalg.solve_triangular(upper, (2 * pulls - 1) / scales, trans="T", check_finite=False)
            step = nnls(upper, goal, maxiter=30 * len(goal))[0] / scales - offspring
            for length in 0.5 ** np.arange(20):
                if (trial_loss := self._loss(densities, offspring + length * step)) < loss:
                    offspring = offspring + length * step
                    loss = trial_loss
                    break
            if earlier_loss - loss < TOLERANCE or step @ (pulls - 1) < TOLERANCE:
                break
        solution = np.zeros(len(start))
        solution[is_free] = offspring
        return Fit(solution, loss)

    def eliminate(self, start: np.ndarray, cost: float) -> Fit:
        """The fit without the causes that save fewer nats than they cost. Wald's statistic picks the suspects."""
        fit = self.solve(start, np.ones(len(start), bool))
        is_undecided = np.arange(len(start)) > 0  # the base rate always stays
        while True:
            causes = np.flatnonzero(fit.offspring)
            offspring = fit.offspring[causes]
            covariance = linalg.inv(self._derivatives(self._densities[:, causes], offspring)[1], check_finite=False)
            wald = np.where(is_undecided[causes], offspring**2 / (2 * covariance.diagonal()), np.inf)
            weakest = wald.argmin()
            if wald[weakest] > SUSPECT_MARGIN * cost:
                return self.solve(fit.offspring, fit.offspring > 0)
            is_undecided[causes[weakest]] = False
            compensated = np.zeros(len(start))
            shift = offspring[weakest] * covariance[weakest] / covariance[weakest, weakest]
            compensated[causes] = np.maximum(offspring - shift, offspring / 10)
            is_free = fit.offspring > 0
            is_free[causes[weakest]] = False
            trial = self.solve(compensated, is_free, enough=fit.loss + cost / 10)
            if trial.loss < fit.loss + cost:
                fit = trial

    def loss_without(self, fit: Fit, is_dropped: np.ndarray) -> float:
        return self.solve(fit.offspring, (fit.offspring > 0) & ~is_dropped).loss

    def typical_pulls(self, offspring: np.ndarray) -> np.ndarray:
        """Per cause, what one event adds to the likelihood's slope, as a mean in which each counts by that amount."""
        pulls = self._densities / (self._densities @ offspring)[:, None]
        return self._counts @ pulls**2 / (self._counts @ pulls)

    def _loss(self, densities: np.ndarray, offspring: np.ndarray) -> float:
        rates = densities @ offspring
        return float(offspring.sum() - self._counts @ np.log(rates)) if rates.min() > 0 else np.inf

    def _derivatives(self, densities: np.ndarray, offspring: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cause's pull, which is 1 minus the loss's gradient, and the Hessian."""
        rates = densities @ offspring
        scaled = densities * (np.sqrt(self._counts) / rates)[:, None]
        curvature = scaled.T @ scaled
        curvature[np.diag_indices(len(curvature))] *= 1 + RIDGE
        return self._counts / rates @ densities, curvature
