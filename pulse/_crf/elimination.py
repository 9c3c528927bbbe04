"""Backward elimination by likelihood ratio."""

import numpy as np

from pulse._crf.likelihood import Key, Likelihood

TOLERANCE = 1e-3  # in standard errors
TRIAL_STEPS = 15


class Elimination:
    """Drops the weakest feature until each one left raises the refitted loss by more than its cost when removed.

    Wald's statistic only picks the suspects: it is far off for rare or certain outcomes. A short refit decides, and
    its ratio to Wald's statistic is remembered, so that a feature is tried again only once it has weakened.
    """

    def __init__(self) -> None:
        self._ratios: dict[Key, float] = {}

    def run(self, likelihood: Likelihood, x: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
        """The fitted x, with zeros for dropped features, and its loss."""
        pins = np.zeros(len(x))
        while True:
            x, loss = likelihood.solve(x, pins, TOLERANCE)
            n_pinned = np.count_nonzero(pins)
            if n_pinned < len(costs):
                x = self._sweep(likelihood, x, loss, costs, pins)
            if np.count_nonzero(pins) == n_pinned:
                return x, loss

    def _sweep(
        self, likelihood: Likelihood, x: np.ndarray, loss: float, costs: np.ndarray, pins: np.ndarray
    ) -> np.ndarray:
        n_classes, keys = likelihood.n_classes, likelihood.keys
        covariance, covered = likelihood.covariance(x, free=pins == 0)
        features = covered - n_classes  # negative for intercepts
        undecided = features >= 0
        cost = costs[np.maximum(features, 0)]
        alone = likelihood.lone_gains()[np.maximum(features, 0)] - cost
        # Untried, Wald's statistic may overstate a feature by about half its weight.
        ratio = np.array(
            [self._ratios.get(keys[f], 1 / (1.5 + abs(x[n_classes + f]) / 2)) if f >= 0 else 1 for f in features]
        )
        while undecided.any():
            wald = x[covered] ** 2 / (2 * np.maximum(covariance.diagonal(), 1e-300))
            suspects = np.flatnonzero(undecided & (wald * ratio < 1.2 * cost))
            if not len(suspects):
                break
            margin = (wald * np.maximum(ratio, 1) - cost)[suspects]
            # Features that stand in for each other all look needless. The one that says least alone goes first.
            needless = suspects[margin < -0.75 * cost[suspects]]
            weakest = needless[np.argmin(alone[needless])] if len(needless) else suspects[np.argmin(margin)]
            undecided[weakest] = False
            position, pull = covered[weakest], covariance[weakest] / covariance[weakest, weakest]
            plain, compensated = x.copy(), x.copy()
            compensated[covered] -= x[position] * pull
            compensated[pins > 0] = plain[position] = compensated[position] = 0
            trial_loss, trial = min(
                ((likelihood(start)[0], start) for start in (compensated, plain)), key=lambda t: t[0]
            )
            pins[position] = np.inf
            if trial_loss - loss > 0.25 * cost[weakest]:
                trial, trial_loss = likelihood.solve(trial, pins, 0.05, TRIAL_STEPS)
            if trial_loss - loss < cost[weakest]:
                x, loss = trial, trial_loss
                covariance -= np.outer(pull, covariance[weakest])
                self._ratios.pop(keys[features[weakest]], None)
            else:
                pins[position] = 0
                self._ratios[keys[features[weakest]]] = (trial_loss - loss) / max(wald[weakest], 1e-9)
        return x
