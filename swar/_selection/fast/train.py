"""The default recipe from end to end."""

from dataclasses import replace

import torch

from swar._selection.fast.committee import Fit, Run, fit_committee
from swar._selection.fast.folds import into_folds
from swar._selection.fast.gating import train_gate
from swar._selection.fast.model import FastModel, Gate
from swar._selection.fast.screen import screen
from swar._selection.fast.switches import suggest
from swar._selection.problem import Problem

_MAX_GATES = 5

# The largest share of its rows from which a new gate drops any column. A factor of a product is nearly idle
# where its partner is near zero, but that is a narrow band and no regime: leaving it out there improves nothing.
_MIN_DROPPED = 0.15
_WIDE = 0.45
_FEW_VALUES = 16  # a switch with no more has no narrow bands

_LUCK = 0.01  # two trainings differ by this share of the error, which many rows would make significant
_NEGLIGIBLE = 0.002  # of the target's variance


def train_fast(problem: Problem, run: Run, guide: torch.Tensor | None = None) -> tuple[list[int], FastModel]:
    """The columns that matter, and a model of those alone. A `guide` stands in for the targets while selecting."""
    n_outputs = problem.y.shape[1]
    rows = into_folds(problem if guide is None else replace(problem, y=torch.hstack([problem.y, guide])), run.generator)
    fit = screen(replace(rows, y=rows.y[:, -n_outputs:]), run)
    gates: list[Gate] = []
    while len(fit.columns) > 1 and len(gates) < _MAX_GATES and (found := _next_gate(fit, gates, run)):
        gates, fit = [*gates, found[0]], replace(found[1], columns=fit.columns)
    if guide is not None:
        fit = fit_committee(replace(rows, y=rows.y[:, :n_outputs]), fit.columns, run, "Fitting the targets", fit.masks)
    return fit.columns, FastModel(gates, fit.committee)


def _next_gate(fit: Fit, gates: list[Gate], run: Run) -> tuple[Gate, Fit] | None:
    """A gate that masks more at no loss, and the fit under its masks."""
    problem, switches = fit.problem, gates[-1].switches if gates else []
    run.report("Looking for switches", 0.0)
    for suggestion in suggest(fit, switches):
        gate = train_gate(fit, suggestion, run)
        with torch.no_grad():
            masks = (FastModel([*gates, gate], fit.committee).selection_logits(problem.x) > 0).float()
        dropped = ((fit.selected - masks).sum(0) / fit.selected.sum(0).clamp(min=1)).max().item()
        if dropped < _MIN_DROPPED:
            continue
        # A new committee, so that both sides of the comparison have had the same training.
        refit = fit_committee(problem, list(range(problem.n_columns)), run, "Checking the masks", masks)
        new_switches = problem.keeping(sorted({*gate.switches} - {*switches}))
        is_regime = dropped >= _WIDE or _is_discrete(new_switches) or _is_better(refit, fit)
        if is_regime and not _is_worse(refit, fit):
            return gate, refit
    return None


def _is_discrete(problem: Problem) -> bool:
    return all(len(values.unique()) <= _FEW_VALUES for values in problem.x.T)


def _is_better(fit: Fit, other: Fit) -> bool:
    return fit.lead_over(other) > 3 and bool(fit.errors.mean() < (1 - _LUCK) * other.errors.mean())


def _is_worse(fit: Fit, other: Fit) -> bool:
    negligible = _NEGLIGIBLE * fit.problem.y.var(0).sum()
    return fit.lead_over(other) < -1.5 and bool(fit.errors.mean() > (1 + _LUCK) * other.errors.mean() + negligible)
