"""Finds the gates of a fit, one after another: suggest switches, train a gate on them, and check its masks."""

import torch

from swar._selection.fast.committee import Fit, Run, fit_committee
from swar._selection.fast.gating import train_gate
from swar._selection.fast.model import FastModel, Gate
from swar._selection.fast.switches import suggest
from swar._selection.problem import Problem

_MAX_GATES = 5  # bounds the time: each costs two trainings
_MIN_REGIME_MASKED_SHARE = 0.45  # of a column's rows; a factor of a product looks idle on fewer, with no regime
_MAX_DISCRETE_VALUES = 16  # a switch with no more has no narrow band around zero to mistake for a regime
_MIN_BETTER_Z_SCORE = 3.0  # strict, since a false regime hides columns that matter
_MIN_WORSE_Z_SCORE = 1.5  # lenient, for the same reason
_TRAINING_NOISE_SHARE = 0.01  # two trainings differ by this share of the error, which many rows would make significant


def find_gates(fit: Fit, run: Run) -> tuple[list[Gate], Fit]:
    """The gates in the order in which they apply, and the fit under their masks."""
    gates: list[Gate] = []
    while len(fit.columns) > 1 and len(gates) < _MAX_GATES and (found := _next_gate(fit, gates, run)):
        gate, fit = found
        gates.append(gate)
    return gates, fit


def _next_gate(fit: Fit, gates: list[Gate], run: Run) -> tuple[Gate, Fit] | None:
    """A gate that masks more at no loss, and the fit under its masks."""
    problem = fit.problem
    switches = gates[-1].switches if gates else []
    run.report("Looking for switches", 0.0)
    for suggestion in suggest(fit, switches):
        gate = train_gate(fit, suggestion, run)
        with torch.no_grad():
            logits = FastModel([*gates, gate], fit.committee).selection_logits(problem.x)
        masks = (logits > 0).float()
        if masks.equal(fit.selected):
            continue
        # A new committee, so that both sides of the comparison have had the same training.
        refit = fit_committee(problem, list(range(problem.n_columns)), run, "Checking the masks", masks)
        new_switches = problem.keeping(sorted({*gate.switches} - {*switches}))
        if _is_regime(fit, refit, new_switches) and not _is_worse(refit, fit):
            return gate, refit
    return None


def _is_regime(fit: Fit, refit: Fit, new_switches: Problem) -> bool:
    """Whether the refit's masks show more than that a factor of a product is nearly idle where its partner is zero.

    That band is narrow, needs a continuous switch, and masking in it improves nothing. Any other sign will do.
    """
    masked_shares = (fit.selected - refit.selected).sum(0) / fit.selected.sum(0).clamp(min=1)
    is_wide = masked_shares.max().item() >= _MIN_REGIME_MASKED_SHARE
    is_discrete = all(len(values.unique()) <= _MAX_DISCRETE_VALUES for values in new_switches.x.T)
    return is_wide or is_discrete or _is_better(refit, fit)


def _is_better(fit: Fit, other: Fit) -> bool:
    return _leads(fit, other, _MIN_BETTER_Z_SCORE)


def _is_worse(fit: Fit, other: Fit) -> bool:
    return _leads(other, fit, _MIN_WORSE_Z_SCORE)


def _leads(fit: Fit, other: Fit, z_score: float) -> bool:
    is_beyond_noise = bool(fit.errors.mean() < (1 - _TRAINING_NOISE_SHARE) * other.errors.mean())
    return is_beyond_noise and fit.lead_over(other) > z_score
