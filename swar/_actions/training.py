"""Trains either recipe on a standardised problem whose first columns are the state."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from swar._actions.effects import find_effects, has_effect
from swar._actions.gate import ActionGate
from swar._selection.fast.committee import Fit, Run
from swar._selection.fast.folds import into_folds
from swar._selection.fast.gating import train_gate
from swar._selection.fast.model import STEEPNESS
from swar._selection.fast.switches import Suggestion
from swar._selection.paper import train_paper
from swar._selection.problem import Problem, Report
from swar._selection.recipes import InvaseRecipe

_EFFECT_QUANTILES = 5  # values of a dimension at which the model is asked for its effect
_MIN_ACTIVE_EFFECT_SHARE = 0.1  # of a dimension's usual effect; high, because a network blurs an abrupt change
_MIN_IDLE_STATE_SHARE = 0.05  # a dimension that is idle in fewer states gets no gate
_MAX_LOST_GAIN_SHARE = 0.005  # of a dimension's usual gain, in the states where it is masked
_TESTED_MASKED_SHARE = 0.8  # of the masked states: the rest lie near the gate's edge, where a few always err
_MIN_SELECTION_RATE = 0.01  # the paper's recipe selects useless dimensions on fewer rows than this


class Found(NamedTuple):
    """Action dimensions, in rising order."""

    effective: list[int]
    untested: list[int]
    gate: ActionGate | None  # over the two together


def train_fast_recipe(problem: Problem, n_state: int, run: Run) -> Found:
    fit, untested_columns = find_effects(into_folds(problem, run.generator), n_state, run)
    effective = [column - n_state for column in fit.columns[n_state:]]
    untested = [column - n_state for column in untested_columns]
    gate = _gate(fit, n_state, effective, sorted(effective + untested), run)
    return Found(effective, untested, gate)


def train_paper_recipe(
    problem: Problem, n_state: int, recipe: InvaseRecipe, generator: torch.Generator, report: Report
) -> Found:
    selector = train_paper(problem, recipe, generator, report, n_given=n_state).selector
    with torch.no_grad():
        rates = (selector(problem.x)[:, n_state:] > 0).float().mean(0)
    kept = (rates >= _MIN_SELECTION_RATE).nonzero()[:, 0].tolist()
    if not kept:
        return Found([], [], None)
    columns = [n_state + j for j in kept]
    inputs = [*range(n_state), *columns]
    gate = ActionGate.cut_from(selector, inputs, outputs=columns, gated=list(range(len(kept))), n_kept=len(kept))
    return Found(kept, [], gate)


def _gate(fit: Fit, n_state: int, effective: list[int], kept: list[int], run: Run) -> ActionGate | None:
    """A selector on the state alone, for those dimensions that really lose nothing by it."""
    if not effective:
        return None
    measures = [_effects(fit, column) for column in range(n_state, len(fit.columns))]
    effects, gains = (torch.stack(parts, 1) for parts in zip(*measures, strict=True))
    usual_effects = effects.square().sum(0) / effects.sum(0).clamp(min=1e-12)  # idle states hardly count in this mean
    active = effects > _MIN_ACTIVE_EFFECT_SHARE * usual_effects
    candidates = (active.float().mean(0) < 1 - _MIN_IDLE_STATE_SHARE).nonzero()[:, 0]
    if not len(candidates):
        return None

    state_columns = list(range(n_state))
    candidate_columns = (n_state + candidates).tolist()
    masks = torch.hstack([torch.ones_like(fit.problem.x[:, :n_state]), active.float()])
    usual_gains = torch.cat([usual_effects.new_zeros(n_state), usual_effects])
    trained = train_gate(fit, Suggestion(state_columns, candidate_columns, masks, usual_gains), run)
    with torch.no_grad():
        logits = trained(fit.problem.x)
        next(trained.parameters()).mul_(STEEPNESS)  # the first layer's weights, as `Gate` applies them

    idle = (logits <= 0).float()
    lost_gains = (idle * gains[:, candidates]).sum(0) / idle.sum(0).clamp(min=1)
    often_idle = idle.mean(0) > _MIN_IDLE_STATE_SHARE
    loses_little = lost_gains < _MAX_LOST_GAIN_SHARE * usual_effects[candidates]
    promising = (often_idle & loses_little).nonzero()[:, 0].tolist()
    confirmed = [j for j in promising if _is_idle(fit.problem, n_state, candidate_columns[j], logits[:, j], run)]
    if not confirmed:
        return None
    gated = [kept.index(effective[j]) for j in candidates[confirmed].tolist()]
    return ActionGate.cut_from(trained.selector, state_columns, confirmed, gated, len(kept))


def _is_idle(problem: Problem, n_state: int, column: int, logits: Tensor, run: Run) -> bool:
    """A small effect may be all that an agent has in some states, so the masked ones must show none."""
    n_tested = int(_TESTED_MASKED_SHARE * (logits <= 0).sum())
    rows = logits.argsort()[:n_tested]
    return not has_effect(replace(problem, x=problem.x[rows], y=problem.y[rows]), n_state, column, run)


def _effects(fit: Fit, column: int) -> tuple[Tensor, Tensor]:
    """For each row, how much the model's output varies with this column, and the error that knowing it saves."""
    x = fit.problem.x.clone()
    quantiles = (torch.arange(_EFFECT_QUANTILES, device=x.device) + 0.5).to(x.dtype) / _EFFECT_QUANTILES
    outputs = []
    for value in x[:, column].quantile(quantiles):
        x[:, column] = value
        outputs.append(fit.held_out(x))
    varied = torch.stack(outputs)
    effects = varied.var(0, correction=0).sum(1)
    gains = fit.problem.errors(varied.mean(0), fit.problem.y) - fit.errors
    return effects, gains
