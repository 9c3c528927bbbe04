"""Tests whether commands, now or some steps back, correlate with what a dynamics model gets wrong.

Under random actions a command that has no effect yet is independent of the residuals, so the tests are exact.
"""

import torch
from scipy.stats import chi2
from torch import Tensor

from swar._actions.innovations import MAX_DEVIATIONS
from swar._actions.problem import shifted
from swar._selection.fast.committee import Fit
from swar._selection.fast.proposals import contexts_of, standardised, wavy_or_paired
from swar._selection.recipes import FastRecipe

MOTION, OTHER = 0, 1  # the kinds of outcome, along the last axis of scores: see `LaggedProblem.is_motion`

_MAX_COMPONENTS = 64  # principal components, to which a wide observation's residuals are reduced
_MIN_THRESHOLD_SHARE = 0.5  # that a rough statistic must reach, to be computed with care
_MAX_BLOCK_VALUES = 1 << 24  # bounds the memory of the tests


class ScoreTests:
    """A score is a chi-squared statistic over its threshold, so it passes above 1.

    A context is a weight for each row: a constant, an input or one of the model's features. The residuals' magnitude
    shows effects that no context captures, and those on the noise alone.

    `regressors` are (rows, dimensions, 2), and `earlier` is (lags, rows). Scores are (lags, dimensions, kinds).
    """

    def __init__(self, fit: Fit, is_motion: Tensor, recipe: FastRecipe) -> None:
        errors = standardised(fit.problem.y - fit.outputs)  # each output's own, so that a noisy one hides no other
        motion = _main_components(errors[:, is_motion])
        other = _main_components(errors[:, ~is_motion])
        self._residuals = standardised(torch.hstack([motion, other]).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS))
        self._signals = torch.hstack([self._residuals, standardised(self._residuals.abs())])
        self._is_motion = torch.arange(self._residuals.shape[1], device=errors.device) < motion.shape[1]
        constant = torch.ones_like(errors[:, :1])
        self._contexts = torch.hstack([constant, contexts_of(fit, standardised(fit.problem.x))])
        self._recipe = recipe

    def at_once(self, regressors: Tensor) -> Tensor:
        """Lag 0, in every context."""
        rows = torch.arange(len(regressors), device=regressors.device)
        return self._scores(regressors, rows[None], self._contexts, self._signals)

    def plain(self, regressors: Tensor, earlier: Tensor) -> Tensor:
        """Any lags, cheaply: without contexts."""
        return self._scores(regressors, earlier, self._contexts[:, :1], self._signals)

    def late(self, regressors: Tensor, earlier: Tensor) -> Tensor:
        """Later lags in every context, for weak effects whose sign depends on the state. Magnitudes are left out."""
        return self._scores(regressors[..., :1], earlier, self._contexts, self._residuals)

    def wavy_or_paired(self, regressors: Tensor, rows: Tensor) -> list[int]:
        """The dimensions that pass at lag 0 by a wave, or in a product of two, on these rows."""
        recipe = self._recipe
        return wavy_or_paired(regressors[rows, :, 0], self._residuals[rows], recipe.significance, recipe.min_gain)

    def threshold(self, n_commands: int) -> float:
        """Bonferroni's, for all tests of so many commands, unless the smallest gain that counts asks for more."""
        n_tests = 2 * n_commands * self._contexts.shape[1] * self._signals.shape[1]
        return max(chi2.isf(self._recipe.significance / n_tests, 1), self._recipe.min_gain * len(self._signals))

    def _scores(self, regressors: Tensor, earlier: Tensor, contexts: Tensor, signals: Tensor) -> Tensor:
        _, n_dimensions, n_shapes = regressors.shape
        threshold = self.threshold(max(len(earlier) * n_dimensions, 1))
        best = regressors.new_zeros(len(earlier), signals.shape[1], n_dimensions)
        contexts_per_block = max(_MAX_BLOCK_VALUES // signals.numel(), 1)
        for block in contexts.split(contexts_per_block, 1):
            terms = (block[:, :, None] * signals[:, None]).flatten(1)
            squares = terms.square()
            term_spreads = squares.sum(0)
            for lag, rows in enumerate(earlier):
                scores = _statistics(terms, squares, term_spreads, shifted(regressors.flatten(1), rows), threshold)
                by_signal = scores.view(block.shape[1], signals.shape[1], n_dimensions, n_shapes).amax((0, 3))
                best[lag] = best[lag].maximum(by_signal)
        is_motion = self._is_motion.repeat(2)[: signals.shape[1], None]
        return torch.stack([(best * is_motion).amax(1), (best * ~is_motion).amax(1)], 2) / threshold


def _statistics(terms: Tensor, squares: Tensor, term_spreads: Tensor, regressors: Tensor, threshold: float) -> Tensor:
    """Chi-squared, for each term and regressor.

    One that may pass is scaled by its own spread, so that unequal noise and long tails do not inflate it. The rest
    take the spread under equal noise, which halves the time.
    """
    sums = (terms.T @ regressors).square_()
    regressor_squares = regressors.square()
    statistics = sums / term_spreads.outer(regressor_squares.mean(0)).clamp_(min=1e-12)
    may_pass = statistics.amax(0) > _MIN_THRESHOLD_SHARE * threshold
    statistics[:, may_pass] = sums[:, may_pass] / (squares.T @ regressor_squares[:, may_pass]).clamp_(min=1e-12)
    return statistics


def _main_components(residuals: Tensor) -> Tensor:
    if residuals.shape[1] <= _MAX_COMPONENTS:
        return residuals
    _, axes = torch.linalg.eigh(residuals.T @ residuals)
    return standardised(residuals @ axes[:, -_MAX_COMPONENTS:])
