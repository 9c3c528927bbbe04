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

_LEVELS = 5  # values of a dimension at which the model is asked for its effect
_QUIET = 0.1  # of a dimension's usual effect: a network blurs an abrupt change, so the first guess is bold
_MIN_IDLE = 0.05  # of the states
_MAX_LOST = 0.005  # of a dimension's usual gain, in the states where it is masked
_DEEP = 0.8  # of the masked states: the rest lie near the gate's edge, where a few always err
_STRAY = 0.01  # the paper's recipe selects useless dimensions on fewer rows than this


class Found(NamedTuple):
    """Action dimensions, in rising order."""

    effective: list[int]
    untested: list[int]
    gate: ActionGate | None  # over the two together


def train_fast(problem: Problem, n_state: int, run: Run) -> Found:
    fit, untested = find_effects(into_folds(problem, run.generator), n_state, run)
    effective, untested = ([column - n_state for column in columns] for columns in (fit.columns[n_state:], untested))
    return Found(effective, untested, _gate(fit, n_state, effective, sorted(effective + untested), run))


def train_published(
    problem: Problem, n_state: int, recipe: InvaseRecipe, generator: torch.Generator, report: Report
) -> Found:
    selector = train_paper(problem, recipe, generator, report, n_given=n_state).selector
    with torch.no_grad():
        rates = (selector(problem.x)[:, n_state:] > 0).float().mean(0)
    kept = (rates >= _STRAY).nonzero()[:, 0].tolist()
    if not kept:
        return Found([], [], None)
    columns = [n_state + j for j in kept]
    gate = ActionGate.cut_from(selector, [*range(n_state), *columns], columns, list(range(len(kept))), len(kept))
    return Found(kept, [], gate)


def _gate(fit: Fit, n_state: int, effective: list[int], kept: list[int], run: Run) -> ActionGate | None:
    """A selector on the state alone, for those dimensions that really lose nothing by it."""
    if not effective:
        return None
    measures = [_effects(fit, column) for column in range(n_state, len(fit.columns))]
    effects, gains = (torch.stack(parts, 1) for parts in zip(*measures, strict=True))
    usual = effects.square().sum(0) / effects.sum(0).clamp(min=1e-12)  # idle states hardly count in this mean
    active = effects > _QUIET * usual
    tried = (active.float().mean(0) < 1 - _MIN_IDLE).nonzero()[:, 0]
    if not len(tried):
        return None

    masks = torch.hstack([torch.ones_like(fit.problem.x[:, :n_state]), active.float()])
    usual_gains = torch.cat([usual.new_zeros(n_state), usual])
    trained = train_gate(fit, Suggestion(list(range(n_state)), (n_state + tried).tolist(), masks, usual_gains), run)
    with torch.no_grad():
        logits = trained(fit.problem.x)
        next(trained.parameters()).mul_(STEEPNESS)  # the first layer's weights, as `Gate` applies them
    idle = (logits <= 0).float()
    lost = (idle * gains[:, tried]).sum(0) / idle.sum(0).clamp(min=1)
    cheap = ((idle.mean(0) > _MIN_IDLE) & (lost < _MAX_LOST * usual[tried])).nonzero()[:, 0].tolist()
    sound = [j for j in cheap if _is_idle(fit.problem, n_state, n_state + int(tried[j]), logits[:, j], run)]
    if not sound:
        return None
    gated = [kept.index(effective[j]) for j in tried[sound].tolist()]
    return ActionGate.cut_from(trained.selector, list(range(n_state)), sound, gated, len(kept))


def _is_idle(problem: Problem, n_state: int, column: int, logits: Tensor, run: Run) -> bool:
    """A small effect may be all that an agent has in some states, so the masked ones must show none."""
    rows = logits.argsort()[: int(_DEEP * (logits <= 0).sum())]
    return not has_effect(replace(problem, x=problem.x[rows], y=problem.y[rows]), n_state, column, run)


def _effects(fit: Fit, column: int) -> tuple[Tensor, Tensor]:
    """For each row, how much the model's output varies with this column, and the error that knowing it saves."""
    x, outputs = fit.problem.x.clone(), []
    for level in x[:, column].quantile((torch.arange(_LEVELS, device=x.device) + 0.5).to(x.dtype) / _LEVELS):
        x[:, column] = level
        outputs.append(fit.held_out(x))
    varied = torch.stack(outputs)
    return varied.var(0, correction=0).sum(1), fit.problem.errors(varied.mean(0), fit.problem.y) - fit.errors
