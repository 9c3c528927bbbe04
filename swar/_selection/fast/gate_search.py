"""Finds the gates of a fit, one after another: suggest switches, train a gate on them, and check its masks."""

import torch
from torch import Tensor

from swar._selection.fast.committee import Fit, Run, fit_committee
from swar._selection.fast.gating import train_gate
from swar._selection.fast.idleness import is_discrete, is_more_than_a_band
from swar._selection.fast.model import FastModel, Gate
from swar._selection.fast.switches import suggest
from swar._selection.problem import Problem

MAX_GATED_COLUMNS = 128  # among more, the search is slow and single columns are too weak to show a regime
_MAX_GATES = 5  # bounds the time: each costs two trainings
_MIN_WIDE_ROW_SHARE = 0.45  # more than a band: a gate masks a factor of a product on fewer rows, with no regime
_MIN_LEAD_Z_SCORE = 3.0  # strict, or the luck of one training would decide whether a regime is reported
_TRAINING_NOISE_SHARE = 0.01  # two trainings differ by this share of the error, which many rows would make significant


def find_gates(fit: Fit, run: Run) -> tuple[list[Gate], Fit]:
    """The gates in the order in which they apply, and the fit under their masks."""
    gates: list[Gate] = []
    if not 1 < len(fit.columns) <= MAX_GATED_COLUMNS:
        return gates, fit
    while len(gates) < _MAX_GATES and (found := _next_gate(fit, gates, run)):
        gate, fit = found
        gates.append(gate)
    return gates, fit


def _next_gate(fit: Fit, gates: list[Gate], run: Run) -> tuple[Gate, Fit] | None:
    """A gate that masks more at no loss, and the fit under its masks."""
    problem = fit.problem
    switches = gates[-1].switches if gates else []
    run.report("Looking for switches", 0.0)
    for suggestion in suggest(fit, switches, run.recipe.min_gain):
        gate = train_gate(fit, suggestion, run)
        with torch.no_grad():
            logits = FastModel([*gates, gate], fit.committee).selection_logits(problem.x)
        masks = (logits > 0).float()
        if masks.equal(fit.selected):
            continue
        # A new committee, so that both sides of the comparison have had the same training.
        refit = _trained_under(masks, fit, run)
        new_switches = problem.keeping(sorted({*gate.switches} - {*switches}))
        # A training now and then goes badly, so the side that loses gets a second one.
        if _leads(fit, refit):
            refit = _trained_under(masks, fit, run)
        if _has_a_plain_boundary(gate, new_switches, fit.selected, masks):
            is_accepted = not _leads(fit, refit)
        else:
            is_accepted = _leads(refit, fit) and _leads(refit, _trained_under(fit.masks, fit, run))
        if is_accepted:
            return gate, refit
    return None


def _trained_under(masks: Tensor | None, fit: Fit, run: Run) -> Fit:
    return fit_committee(fit.problem, list(range(fit.problem.n_columns)), run, "Checking the masks", masks)


def _has_a_plain_boundary(gate: Gate, new_switches: Problem, masks: Tensor, narrowed: Tensor) -> bool:
    """Whether the regimes would repeat across seeds even though knowing them predicts no better.

    An abrupt boundary does improve the error. A gradual one across several columns can be drawn in many ways.
    """
    if len(gate.switches) > 1:
        return is_discrete(new_switches)
    return is_more_than_a_band(masks, narrowed, new_switches, _MIN_WIDE_ROW_SHARE)


def _leads(fit: Fit, other: Fit) -> bool:
    """Whether the held-out error of `fit` is clearly the lower."""
    is_beyond_noise = bool(fit.errors.mean() < (1 - _TRAINING_NOISE_SHARE) * other.errors.mean())
    return is_beyond_noise and fit.lead_over(other) > _MIN_LEAD_Z_SCORE
