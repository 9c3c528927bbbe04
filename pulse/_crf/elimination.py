"""Backward elimination by likelihood ratio."""

from typing import NamedTuple

import numpy as np

from pulse._crf.likelihood import Likelihood
from pulse._search.problem import Key

TOLERANCE = 1e-3  # in standard errors
TRIAL_TOLERANCE = 0.05  # of a refit without some features: in standard errors, or in nats left to gain
APPROACH_STEPS = 20
TRIAL_STEPS = 15
NEWTON_STEPS = 6
MAX_HESSIANS = 12
MAX_HALVINGS = 8  # of a Newton step that overshoots
# As shares of a feature's cost:
MAX_SUSPECT_GAIN = 1.2
MAX_NEEDLESS_GAIN = 0.25
MAX_BATCH_ERROR = 0.5  # by which a refit may lose more than Wald's statistics said, when many are dropped at once


class Parabola(NamedTuple):
    """The loss near a fit, as a quadratic in the weights at the positions `covered`.

    Its inverse Hessian is covariance - removed.T @ removed, since an update in full for each drop would be slow.
    """

    x: np.ndarray
    loss: float
    covered: np.ndarray
    covariance: np.ndarray
    removed: np.ndarray
    variances: np.ndarray  # the inverse Hessian's diagonal
    is_dropped: np.ndarray

    @staticmethod
    def at(likelihood: Likelihood, x: np.ndarray, pins: np.ndarray) -> "Parabola":
        covariance, covered = likelihood.covariance(x, free=pins == 0, exact=False)
        nothing = np.empty((0, len(covered)))
        none_dropped = np.zeros(len(covered), bool)
        return Parabola(x, likelihood(x)[0], covered, covariance, nothing, covariance.diagonal(), none_dropped)

    @property
    def rises(self) -> np.ndarray:
        """In loss, without each weight: half of Wald's statistic."""
        return self.x[self.covered] ** 2 / (2 * np.maximum(self.variances, 1e-12))

    def without(self, index: int) -> "Parabola":
        """Its minimum with that weight held at zero."""
        row = (self.covariance[index] - self.removed[:, index] @ self.removed) * ~self.is_dropped
        variance = max(row[index], 1e-12)
        x = self.x.copy()
        x[self.covered] -= x[self.covered[index]] / variance * row
        x[self.covered[index]] = 0
        is_dropped = self.is_dropped.copy()
        is_dropped[index] = True
        return self._replace(
            x=x,
            loss=self.loss + self.rises[index],
            removed=np.vstack([self.removed, row / np.sqrt(variance)]),
            variances=self.variances - row**2 / variance,
            is_dropped=is_dropped,
        )

    def newton_step(self, gradient: np.ndarray) -> np.ndarray:
        slopes = gradient[self.covered] * ~self.is_dropped
        step = np.zeros(len(gradient))
        step[self.covered] = ((self.removed @ slopes) @ self.removed - self.covariance @ slopes) * ~self.is_dropped
        return step

    def with_pins(self, pins: np.ndarray) -> np.ndarray:
        """An infinite penalty on each weight that it has dropped, too."""
        pins = pins.copy()
        pins[self.covered[self.is_dropped]] = np.inf
        return pins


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
        while np.count_nonzero(pins) < len(costs):
            fit = _Sweep(likelihood, _converged(likelihood, x, pins), costs, pins, self._ratios).run()
            x = fit.x
            pins = fit.with_pins(pins)
            if not fit.is_dropped.any():
                break
        return likelihood.solve(x, pins, TOLERANCE)


class _Sweep:
    """Tries each suspect once, with one Hessian. Its arrays have an entry for each weight that the fit covers."""

    def __init__(
        self, likelihood: Likelihood, fit: Parabola, costs: np.ndarray, pins: np.ndarray, ratios: dict[Key, float]
    ) -> None:
        features = np.maximum(fit.covered - likelihood.n_classes, 0)
        self._likelihood = likelihood
        self._fit = fit
        self._pins = pins
        self._known_ratios = ratios
        self._keys = [likelihood.keys[feature] for feature in features]
        self._costs = costs[features]
        self._is_untried = fit.covered >= likelihood.n_classes
        self._lone_margins = likelihood.lone_gains()[features] - self._costs
        # Untried, Wald's statistic may overstate a feature by about half its weight.
        untried_ratios = 1 / (1 + np.abs(fit.x[fit.covered]) / 2)
        self._ratios = np.array([ratios.get(*each) for each in zip(self._keys, untried_ratios, strict=True)])

    def run(self) -> Parabola:
        self._drop_the_needless_at_once()
        while (weakest := self._weakest(self._fit)) is not None:
            self._is_untried[weakest] = False
            trial = self._refitted(self._fit.without(weakest))
            rise = trial.loss - self._fit.loss
            if rise < self._costs[weakest]:
                self._accept(trial)
            else:
                self._known_ratios[self._keys[weakest]] = rise / max(self._fit.rises[weakest], 1e-9)
        return self._fit

    def _drop_the_needless_at_once(self) -> None:
        """Most candidates are needless. If the parabola is right about a batch of them, one refit shows it."""
        batch_size = len(self._keys)
        while batch_size > 1:
            expected = self._fit
            batch: list[int] = []
            while len(batch) < batch_size and (weakest := self._weakest_needless(expected)) is not None:
                expected = expected.without(weakest)
                batch.append(weakest)
            if len(batch) < 2:
                return
            trial = self._refitted(expected)
            if trial.loss < expected.loss + MAX_BATCH_ERROR * self._costs[batch].min():
                self._accept(trial)
            else:
                batch_size = len(batch) // 2

    def _accept(self, trial: Parabola) -> None:
        for index in np.flatnonzero(trial.is_dropped & ~self._fit.is_dropped):
            self._known_ratios.pop(self._keys[index], None)
        self._is_untried &= ~trial.is_dropped
        self._fit = trial

    def _weakest_needless(self, fit: Parabola) -> int | None:
        """Features that stand in for each other all look needless. The one that says least alone goes first."""
        is_needless = fit.rises * np.maximum(self._ratios, 1) < MAX_NEEDLESS_GAIN * self._costs
        return _least(self._lone_margins, is_needless & self._is_untried & ~fit.is_dropped)

    def _weakest(self, fit: Parabola) -> int | None:
        if (needless := self._weakest_needless(fit)) is not None:
            return needless
        is_suspect = fit.rises * self._ratios < MAX_SUSPECT_GAIN * self._costs
        return _least(fit.rises * np.maximum(self._ratios, 1) - self._costs, is_suspect & self._is_untried)

    def _refitted(self, expected: Parabola) -> Parabola:
        """Roughly, from the parabola's minimum, or from the present fit if that is the better start."""
        trial, has_converged = _newton(self._likelihood, expected, TRIAL_TOLERANCE)
        if has_converged:
            return trial
        pins = expected.with_pins(self._pins)
        plain = np.where(pins == 0, self._fit.x, 0)
        start = trial.x if trial.loss < self._likelihood(plain)[0] else plain
        x, loss = self._likelihood.solve(start, pins, TRIAL_TOLERANCE, TRIAL_STEPS)
        return trial._replace(x=x, loss=loss)


def _least(values: np.ndarray, is_eligible: np.ndarray) -> int | None:
    eligible = np.flatnonzero(is_eligible)
    return int(eligible[values[eligible].argmin()]) if len(eligible) else None


def _converged(likelihood: Likelihood, x: np.ndarray, pins: np.ndarray) -> Parabola:
    """At the optimum.

    Windows that differ by a sliver would take a quasi-Newton method thousands of steps, so Newton's does most of it.
    """
    for _ in range(MAX_HESSIANS):
        x, _ = likelihood.solve(x, pins, TOLERANCE, APPROACH_STEPS)
        fit, has_converged = _newton(likelihood, Parabola.at(likelihood, x, pins), TOLERANCE**2, MAX_HALVINGS)
        if has_converged:
            return fit
        x = fit.x
    return Parabola.at(likelihood, likelihood.solve(x, pins, TOLERANCE)[0], pins)


def _newton(likelihood: Likelihood, start: Parabola, slack: float, halvings: int = 0) -> tuple[Parabola, bool]:
    """Steps with a fixed Hessian, while they help. Also says whether less than `slack` nats are left to gain."""
    x = start.x
    loss, gradient = likelihood(x)
    for _ in range(NEWTON_STEPS):
        step = start.newton_step(gradient)
        if -step @ gradient < 2 * slack:
            return start._replace(x=x, loss=loss), True
        for length in 0.5 ** np.arange(halvings + 1):
            trial = x + length * step
            trial_loss, gradient = likelihood(trial)
            if trial_loss < loss:
                break
        else:
            break
        x = trial
        loss = trial_loss
    return start._replace(x=x, loss=loss), False
