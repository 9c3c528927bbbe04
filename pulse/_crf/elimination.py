"""Backward elimination by likelihood ratio."""

import numpy as np

from pulse._crf.likelihood import Likelihood
from pulse._crf.parabola import Parabola
from pulse._search.problem import Key

TOLERANCE = 1e-3  # in standard errors
TRIAL_TOLERANCE = 0.05  # of a refit without some features: in standard errors, or in nats left to gain
APPROACH_STEPS = 20  # of the solver, before each Hessian
TRIAL_STEPS = 15  # of the solver, where Newton steps do not settle a refit
MAX_HESSIANS = 12  # on the way to one optimum
MAX_HALVINGS = 8  # of a Newton step that overshoots
MAX_SUSPECT_GAIN = 1.2  # as a share of a feature's cost
MAX_NEEDLESS_GAIN = 0.25  # likewise
MIN_BATCH = 100  # fewer suspects are tried one by one, which is a little more exact
MAX_CORRELATION = 0.1  # of two weights that are tried together
N_NODES = 4  # of the quadrature along a batch's way to zero


def eliminate(
    likelihood: Likelihood, x: np.ndarray, costs: np.ndarray, ratios: dict[Key, float]
) -> tuple[np.ndarray, float]:
    """Drops the weakest feature until each one left raises the refitted loss by more than its cost when removed.

    Wald's statistic only picks the suspects: it is far off for rare or certain outcomes. A short refit decides, and
    its ratio to Wald's statistic is noted in `ratios`, so that a feature is tried again only once it has weakened.

    Returns the fitted x, with zeros for dropped features, and its loss.
    """
    pins = np.zeros(len(x))  # an infinite penalty on each dropped feature
    while np.count_nonzero(pins) < len(costs):
        fit = _Sweep(likelihood, _converged(likelihood, x, pins), costs, pins, ratios).run()
        x = fit.x
        pins = fit.with_pins(pins)
        if not fit.is_held.any():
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
        untried_ratios = 1 / (1 + np.abs(fit.weights) / 2)
        self._ratios = np.array([ratios.get(*each) for each in zip(self._keys, untried_ratios, strict=True)])

    def run(self) -> Parabola:
        while len(suspects := self._suspects()) >= MIN_BATCH:
            batch = self._independent(suspects)
            if len(batch) < MIN_BATCH or not self._try_together(batch):
                break
        while len(suspects := self._suspects()):
            weakest = suspects[:1]
            trial = self._refitted_without(weakest)
            rise = trial.loss - self._fit.loss
            self._note(weakest, np.array([rise]))
            if rise < self._costs[weakest].item():
                self._fit = trial
        return self._fit

    def _suspects(self) -> np.ndarray:
        """The weakest first. Features that stand in for each other all look needless, and go by what they say alone."""
        rises = self._fit.rises
        suspects = np.flatnonzero(self._is_untried & (rises * self._ratios < MAX_SUSPECT_GAIN * self._costs))
        at_most = rises * np.maximum(self._ratios, 1)
        is_needless = at_most < MAX_NEEDLESS_GAIN * self._costs
        margins = np.where(is_needless, self._lone_margins, at_most - self._costs)
        return suspects[np.lexsort([margins[suspects], ~is_needless[suspects]])]

    def _independent(self, suspects: np.ndarray) -> np.ndarray:
        """Those whose fate does not hang on that of a weaker one."""
        return suspects[~np.tril(np.abs(self._fit.correlations(suspects)) > MAX_CORRELATION, -1).any(axis=1)]

    def _try_together(self, batch: np.ndarray) -> bool:
        """Whether a refit confirms the result. Of a thousand rare rules, hundreds are suspects in every round."""
        rises = self._rises_together(batch)
        fails = rises < self._costs[batch]
        self._note(batch[~fails], rises[~fails])
        if fails.any():
            trial = self._refitted_without(batch[fails])
            if trial.loss - self._fit.loss >= self._costs[batch[fails]].sum():
                return False
            self._note(batch[fails], rises[fails])
            self._fit = trial
        return True

    def _rises_together(self, batch: np.ndarray) -> np.ndarray:
        """The weights shrink to zero in step, while the others are refitted. A rise is the integral of a slope."""
        positions = self._fit.covered[batch]
        weights = self._fit.x[positions]
        without = self._fit.without(batch)
        way = without.x - self._fit.x
        x = self._fit.x
        rises = np.zeros(len(batch))
        nodes, widths = np.polynomial.legendre.leggauss(N_NODES)
        for stride, width in zip(np.diff(nodes, prepend=-1) / 2, widths / 2, strict=True):
            trial, has_converged = without._replace(x=x + stride * way).descended(self._likelihood, TRIAL_TOLERANCE)
            x = trial.x
            if not has_converged:
                x = self._likelihood.solve_for(without.with_pins(self._pins) == 0, x, TRIAL_TOLERANCE)
            rises -= width * weights * self._likelihood(x)[1][positions]
        return rises

    def _note(self, tried: np.ndarray, rises: np.ndarray) -> None:
        self._is_untried[tried] = False
        for index, rise, expected in zip(tried, rises, self._fit.rises[tried], strict=True):
            if rise < self._costs[index]:
                self._known_ratios.pop(self._keys[index], None)
            else:
                self._known_ratios[self._keys[index]] = rise / max(expected, 1e-9)

    def _refitted_without(self, indices: np.ndarray) -> Parabola:
        """Roughly, from the parabola's minimum, or from the present fit if that is the better start."""
        trial, has_converged = self._fit.without(indices).descended(self._likelihood, TRIAL_TOLERANCE)
        if has_converged:
            return trial
        pins = trial.with_pins(self._pins)
        plain = np.where(pins == 0, self._fit.x, 0)
        start = trial.x if trial.loss < self._likelihood(plain)[0] else plain
        x, loss = self._likelihood.solve(start, pins, TRIAL_TOLERANCE, TRIAL_STEPS)
        return trial._replace(x=x, loss=loss)


def _converged(likelihood: Likelihood, x: np.ndarray, pins: np.ndarray) -> Parabola:
    """At the optimum.

    Windows that differ by a sliver would take a quasi-Newton method thousands of steps, so Newton's does most of it.
    """
    for _ in range(MAX_HESSIANS):
        x, _ = likelihood.solve(x, pins, TOLERANCE, APPROACH_STEPS)
        fit, has_converged = Parabola.at(likelihood, x, pins).descended(likelihood, TOLERANCE**2, MAX_HALVINGS)
        if has_converged:
            return fit
        x = fit.x
    return Parabola.at(likelihood, likelihood.solve(x, pins, TOLERANCE)[0], pins)
