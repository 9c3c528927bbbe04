"""The screen's backward step: what does the held-out error lose when a column is redrawn, given the others?

A column is split into what least squares on the other columns predicts and a remainder, and only the remainder is
shuffled. The new rows stay realistic, and a redundant column costs nothing, however much the network leans on it.
"""

from collections.abc import Collection
from itertools import accumulate

import torch
from torch import Tensor

from swar._selection.fast.committee import Fit, z_score
from swar._selection.fast.folds import by_member

_RIDGE = 1e-5  # makes the covariance invertible when two columns are copies
_REDRAWN_ROWS = 20_000  # the sample behind a column's gain, which small tables reach by redrawing more often
_MIN_REDRAWS = 2  # one would leave each row's gain to a single chance value
_MAX_REDRAWS = 8  # beyond this, the noise is that of the rows and not of the redraws
_MIN_GAIN_Z_SCORE = 2.0  # the usual two standard errors
_ERROR_FLOOR_VARIANCE_SHARE = 0.02  # of the target: beside a perfect model's error, any chance gain would look large


class Redrawer:
    """Redraws one of a fit's columns at a time."""

    def __init__(self, fit: Fit, max_redraws: int = _MAX_REDRAWS) -> None:
        self._fit = fit
        self._redraws = min(max(_REDRAWN_ROWS // fit.problem.n_rows, _MIN_REDRAWS), max_redraws)
        self._centred = (fit.problem.x - fit.problem.x.mean(0)).double()
        covariance = self._centred.T @ self._centred / len(self._centred)
        covariance.diagonal().add_(_RIDGE)
        self._precision = torch.linalg.inv(covariance)
        self._starts = [0, *accumulate(fit.problem.widths)]
        self._weights, self._sums = fit.first_layer()
        self._errors = fit.errors

    def redrawn_outputs(self, column: int) -> Tensor:
        """(redraws, rows, outputs)."""
        own = self._inputs_of(column)
        remainder = (self._centred @ self._to_remainder(own)).float()
        # The rows are in random order, so a shift is a shuffle.
        redrawn = torch.stack([remainder.roll(shift + 1, 0) for shift in range(self._redraws)])
        changes = (redrawn - remainder) * self._fit.selected[:, column, None]
        return self._fit.held_out_from(self._sums, changes, self._weights[:, own])

    def gains(self, redrawn_outputs: Tensor) -> Tensor:
        """For each row, the error that the column saves."""
        problem = self._fit.problem
        # A wrong value costs about twice what an unknown one does.
        return (problem.errors(redrawn_outputs, problem.y).mean(0) - self._errors) / 2

    def drop(self, column: int) -> None:
        """From now on, the column is replaced by its prediction from those that remain. For a fit without masks."""
        problem = self._fit.problem
        own = self._inputs_of(column)
        to_remainder = self._to_remainder(own)
        remainder = (self._centred @ to_remainder).float()
        own_weights = self._weights[:, own]
        self._errors = problem.errors(self._fit.held_out_from(self._sums, -remainder[None], own_weights)[0], problem.y)
        self._sums = self._sums - by_member(remainder) @ own_weights
        # The others now act through that prediction too.
        self._weights = self._weights - to_remainder.float() @ own_weights
        self._precision.addmm_(to_remainder, self._precision[own].clone(), alpha=-1)

    def _inputs_of(self, column: int) -> slice:
        return slice(self._starts[column], self._starts[column + 1])

    def _to_remainder(self, own: slice) -> Tensor:
        """The linear map from all inputs to what least squares on the others leaves of these."""
        return torch.linalg.solve(self._precision[own, own], self._precision[own]).T


def column_gains(fit: Fit) -> Tensor:
    """(columns, rows)."""
    redrawer = Redrawer(fit)
    return torch.stack([redrawer.gains(redrawer.redrawn_outputs(j)) for j in range(len(fit.columns))])


def is_needed(gains: Tensor, fit: Fit, min_gain: float) -> bool:
    """Whether these savings of error, one for each row, are both sure and large enough."""
    error = fit.errors.mean() + _ERROR_FLOOR_VARIANCE_SHARE * fit.problem.y.var(0).sum()
    return z_score(gains, fit.problem.groups) > _MIN_GAIN_Z_SCORE and bool(gains.mean() > min_gain * error)


def prune(fit: Fit, protected: Collection[int], min_gain: float) -> list[int]:
    """The fit's columns, less those that add nothing to the rest."""
    gains = column_gains(fit)
    kept = set(range(len(fit.columns)))
    doubtful = [j for j in sorted(kept) if fit.columns[j] not in protected and not is_needed(gains[j], fit, min_gain)]
    redrawer = Redrawer(fit)
    # One at a time, weakest first: of two columns that stand in for each other, one is needed once the other is gone.
    for j in sorted(doubtful, key=lambda j: gains[j].mean().item()):
        if not is_needed(redrawer.gains(redrawer.redrawn_outputs(j)), fit, min_gain):
            kept.remove(j)
            redrawer.drop(j)
    return [fit.columns[j] for j in sorted(kept)]
