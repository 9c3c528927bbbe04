"""Backward elimination by likelihood ratio."""

import numpy as np

from pulse._crf.likelihood import Likelihood
from pulse._search.problem import Key

TOLERANCE = 1e-3  # in standard errors
APPROACH_STEPS = 20
TRIAL_STEPS = 15
NEWTON_STEPS = 6
MAX_HESSIANS = 12
MAX_HALVINGS = 8  # of a Newton step that overshoots


class Elimination:
    """Drops the weakest feature until each one left raises the refitted loss by more than its cost when removed.

    Wald's statistic only picks the suspects: it is far off for rare or certain outcomes. A short refit decides, and
    its ratio to Wald's statistic is remembered, so that a feature is tried again only once it has weakened.
    """

    def __init__(self, ratios: dict[Key, float]) -> None:
        self._ratios = ratios

    def run(self, likelihood: Likelihood, x: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
        """The fitted x, with zeros for dropped features, and its loss."""
        pins = np.zeros(len(x))  # an infinite penalty on each dropped feature
        while (n_pinned := np.count_nonzero(pins)) < len(costs):
            x, loss, covariance, covered = _converge(likelihood, x, pins)
            x = self._sweep(likelihood, x, loss, covariance, covered, costs, pins)
            if np.count_nonzero(pins) == n_pinned:
                break
        return likelihood.solve(x, pins, TOLERANCE)

    def _sweep(
        self,
        likelihood: Likelihood,
        x: np.ndarray,
        loss: float,
        covariance: np.ndarray,
        covered: np.ndarray,
        costs: np.ndarray,
        pins: np.ndarray,
    ) -> np.ndarray:
        features = np.maximum(covered - likelihood.n_classes, 0)
        keys = [likelihood.keys[feature] for feature in features]
        cost = costs[features]
        undecided = covered >= likelihood.n_classes
        alone = likelihood.lone_gains()[features] - cost
        # Untried, Wald's statistic may overstate a feature by about half its weight.
        ratio = np.array([self._ratios.get(key, 1 / (1 + abs(w) / 2)) for key, w in zip(keys, x[covered], strict=True)])
        while True:
            wald = x[covered] ** 2 / (2 * np.maximum(covariance.diagonal(), 1e-12))
            suspects = np.flatnonzero(undecided & (wald * ratio < 1.2 * cost))
            if not len(suspects):
                return x
            margin = (wald * np.maximum(ratio, 1) - cost)[suspects]
            # Features that stand in for each other all look needless. The one that says least alone goes first.
            needless = suspects[margin < -0.75 * cost[suspects]]
            weakest = needless[np.argmin(alone[needless])] if len(needless) else suspects[np.argmin(margin)]
            undecided[weakest] = False
            pull = covariance[weakest] / covariance[weakest, weakest]
            compensated = x.copy()
            plain = x.copy()
            compensated[covered] -= x[covered[weakest]] * pull
            compensated[covered[weakest]] = plain[covered[weakest]] = 0
            pins[covered[weakest]] = np.inf
            trial, trial_loss, converged = _newton(likelihood, compensated, covariance, covered, 0.05, weakest)
            if not converged:
                start = trial if trial_loss < likelihood(plain)[0] else plain
                trial, trial_loss = likelihood.solve(start, pins, 0.05, TRIAL_STEPS)
            if trial_loss - loss < cost[weakest]:
                x = trial
                loss = trial_loss
                covariance -= np.outer(pull, covariance[weakest])
                covariance[weakest] = covariance[:, weakest] = 0
                self._ratios.pop(keys[weakest], None)
            else:
                pins[covered[weakest]] = 0
                self._ratios[keys[weakest]] = (trial_loss - loss) / max(wald[weakest], 1e-9)


def _converge(
    likelihood: Likelihood, x: np.ndarray, pins: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """The optimum, its loss, and `Likelihood.covariance` near it.

    Windows that differ by a sliver would take a quasi-Newton method thousands of steps, so Newton's does most of it.
    """
    for _ in range(MAX_HESSIANS):
        x, _ = likelihood.solve(x, pins, TOLERANCE, APPROACH_STEPS)
        covariance, covered = likelihood.covariance(x, free=pins == 0)
        x, loss, converged = _newton(likelihood, x, covariance, covered, TOLERANCE**2, halvings=MAX_HALVINGS)
        if converged:
            return x, loss, covariance, covered
    x, loss = likelihood.solve(x, pins, TOLERANCE)
    return x, loss, *likelihood.covariance(x, free=pins == 0)


def _newton(
    likelihood: Likelihood,
    x: np.ndarray,
    covariance: np.ndarray,
    covered: np.ndarray,
    slack: float,
    held: int | None = None,
    halvings: int = 0,
) -> tuple[np.ndarray, float, bool]:
    """Steps with a fixed inverse Hessian, while they help, that leave covered[held] where it is.

    Returns x, its loss, and whether less than `slack` nats are left to gain.
    """
    loss, gradient = likelihood(x)
    for _ in range(NEWTON_STEPS):
        step = covariance @ gradient[covered]
        if held is not None:
            step -= covariance[held] * (step[held] / covariance[held, held])
            step[held] = 0
        if step @ gradient[covered] < 2 * slack:
            return x, loss, True
        for length in 0.5 ** np.arange(halvings + 1):
            trial = x.copy()
            trial[covered] -= length * step
            trial_loss, gradient = likelihood(trial)
            if trial_loss < loss:
                break
        else:
            break
        x = trial
        loss = trial_loss
    return x, loss, False
