"""Trains either recipe on a log."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from swar._actions.effects import Effects, find_effects, has_effect
from swar._actions.evidence import Finding, findings_from, findings_of_mask
from swar._actions.gate import ActionGate
from swar._actions.problem import lagged_problem_for, mean_and_scale, problem_for
from swar._actions.trajectories import Trajectories
from swar._selection.fast.committee import Fit, Run
from swar._selection.fast.gating import train_gate
from swar._selection.fast.model import STEEPNESS
from swar._selection.fast.switches import Suggestion
from swar._selection.paper import train_paper
from swar._selection.problem import Problem, Report
from swar._selection.recipes import InvaseRecipe, Recipe

_EFFECT_QUANTILES = 5  # values of a dimension at which the model is asked for its effect
_MIN_ACTIVE_EFFECT_SHARE = 0.1  # of a dimension's usual effect; high, because a network blurs an abrupt change
_MIN_IDLE_STATE_SHARE = 0.05  # a dimension that is idle in fewer states gets no gate
_MAX_LOST_GAIN_SHARE = 0.005  # of a dimension's usual gain, in the states where it is masked
_TESTED_MASKED_SHARE = 0.8  # of the masked states: the rest lie near the gate's edge, where a few always err
_MIN_SELECTION_RATE = 0.01  # the paper's recipe selects useless dimensions on fewer rows than this


class Found(NamedTuple):
    findings: list[Finding]  # for each dimension
    gate: ActionGate | None  # over the kept ones
    horizon: int  # the longest delay that was tested


def train(log: Trajectories, recipe: Recipe, horizon: int, seed: int, device: torch.device, report: Report) -> Found:
    generator = torch.Generator().manual_seed(seed)
    if isinstance(recipe, InvaseRecipe):
        found = _train_paper_recipe(log, recipe, generator, device, report)
    else:
        found = _train_fast_recipe(log, horizon, Run(recipe, generator, report), device)
    if found is None:
        return Found([Finding(0, doubt="no effect in the log")] * log.actions.shape[1], None, 0)
    if found.gate is not None:
        kept_actions = log.actions[:, [finding.is_kept for finding in found.findings]]
        found.gate.standardise_by(*mean_and_scale(np.hstack([log.observations, kept_actions])))
    return found


def _train_fast_recipe(log: Trajectories, horizon: int, run: Run, device: torch.device) -> Found | None:
    lagged = lagged_problem_for(log, horizon, run.generator, device)
    if lagged is None:
        return None
    effects = find_effects(lagged, run)
    if not effects.commands:
        return None
    findings = findings_from(effects, lagged.outcome_names)
    kept = [dimension for dimension, finding in enumerate(findings) if finding.is_kept]
    return Found(findings, _gate(effects, lagged.n_state, kept, run), lagged.horizon)


def _train_paper_recipe(
    log: Trajectories, recipe: InvaseRecipe, generator: torch.Generator, device: torch.device, report: Report
) -> Found | None:
    problem = problem_for(log, device)
    if problem is None:
        return None
    n_state = log.observations.shape[1]
    selector = train_paper(problem, recipe, generator, report, n_given=n_state).selector
    with torch.no_grad():
        rates = (selector(problem.x)[:, n_state:] > 0).float().mean(0)
    support = (rates >= _MIN_SELECTION_RATE).cpu().numpy()
    columns = (n_state + np.flatnonzero(support)).tolist()
    if not columns:
        return None
    inputs = [*range(n_state), *columns]
    gate = ActionGate.cut_from(selector, inputs, columns, gated=list(range(len(columns))), n_kept=len(columns))
    return Found(findings_of_mask(support), gate, 0)


def _gate(found: Effects, n_state: int, kept: list[int], run: Run) -> ActionGate | None:
    """A selector on the state alone, for those dimensions that really lose nothing by it.

    A late dimension gets none: it will act in a state that has yet to come.
    """
    fit = found.fit
    late = {command.dimension for command in found.commands if command.lag}
    is_late = torch.tensor([command.dimension in late for command in found.commands], device=fit.problem.x.device)
    measures = [_effects(fit, column) for column in range(n_state, len(fit.columns))]
    effects, gains = (torch.stack(parts, 1) for parts in zip(*measures, strict=True))
    usual_effects = effects.square().sum(0) / effects.sum(0).clamp(min=1e-12)  # idle states hardly count in this mean
    active = effects > _MIN_ACTIVE_EFFECT_SHARE * usual_effects
    active |= is_late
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
    gated = [kept.index(found.commands[j].dimension) for j in candidates[confirmed].tolist()]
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
