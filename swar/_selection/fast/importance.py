"""The screen's backward step: what does the held-out error lose when a column is redrawn, given the others?

A column is split into what least squares on the other columns predicts and a remainder, and only the remainder is
shuffled. The new rows stay realistic, and a redundant column costs nothing, however much the network leans on it.
"""

from collections.abc import Collection, Iterable

import torch
from torch import Tensor

from swar._selection.fast.committee import Fit, z_score

_RIDGE = 1e-5  # makes the covariance invertible when two columns are copies
_REDRAWN_ROWS = 20_000  # the sample behind a column's gain, which small tables reach by redrawing more often
_MIN_REDRAWS = 2  # one would leave each row's gain to a single chance value
_MAX_REDRAWS = 8  # beyond this, the noise is that of the rows and not of the redraws
_MIN_GAIN_Z_SCORE = 2.0  # the usual two standard errors
_ERROR_FLOOR_VARIANCE_SHARE = 0.02  # of the target: beside a perfect model's error, any chance gain would look large


class Redrawer:
    """Redraws one of a fit's `columns` at a time. Its other columns are replaced by predictions from these."""

    def __init__(self, fit: Fit, columns: Iterable[int]) -> None:
        self._fit = fit
        used = fit.problem.inputs_of(list(columns))
        mean = fit.problem.x.mean(0)
        centred = (fit.problem.x - mean).double()
        covariance = centred[:, used].T @ centred / len(centred)
        identity = torch.eye(len(used), dtype=centred.dtype, device=centred.device)[used]
        self._precision = torch.linalg.inv((covariance + _RIDGE * identity)[:, used])
        self._to_inputs = torch.where(used, identity, self._precision @ covariance)
        self._centred = centred[:, used]
        self._owner = fit.problem.owner[used]
        self._x = mean + (self._centred @ self._to_inputs).float()
        self.outputs = fit.held_out(self._x)

    def redrawn_outputs(self, column: int) -> Tensor:
        """(redraws, rows, outputs)."""
        own = self._owner == column
        precision = self._precision[:, own]
        remainder = self._centred @ (precision @ torch.linalg.solve(precision[own], self._to_inputs[own]))
        remainder = remainder.float()
        redraws = min(max(_REDRAWN_ROWS // len(remainder), _MIN_REDRAWS), _MAX_REDRAWS)
        # The rows are in random order, so a shift is a shuffle.
        versions = (self._x - remainder + remainder.roll(shift + 1, 0) for shift in range(redraws))
        return torch.stack([self._fit.held_out(version) for version in versions])

    def gains(self, redrawn_outputs: Tensor) -> Tensor:
        """For each row, the error that the column saves."""
        problem = self._fit.problem
        # A wrong value costs about twice what an unknown one does.
        return (problem.errors(redrawn_outputs, problem.y).mean(0) - problem.errors(self.outputs, problem.y)) / 2


def column_gains(fit: Fit) -> Tensor:
    """(columns, rows)."""
    redrawer = Redrawer(fit, range(len(fit.columns)))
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
    # One at a time, weakest first: of two columns that stand in for each other, one is needed once the other is gone.
    for j in sorted(doubtful, key=lambda j: gains[j].mean().item()):
        redrawer = Redrawer(fit, kept)
        if not is_needed(redrawer.gains(redrawer.redrawn_outputs(j)), fit, min_gain):
            kept.remove(j)
    return [fit.columns[j] for j in sorted(kept)]
