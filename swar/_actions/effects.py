"""Finds the action dimensions that have any effect, by score tests on what a dynamics model gets wrong.

Under random actions a useless dimension is independent of everything else, so the tests are exact. Each dimension
that is found joins the model, whose smaller residuals then show weaker ones.
"""

from dataclasses import replace

import torch
from scipy.stats import chi2
from torch import Tensor

from swar._selection.fast.committee import Fit, Run, fit_committee, z_score
from swar._selection.fast.folds import into_folds
from swar._selection.fast.proposals import contexts_of, standardised, wavy_or_paired
from swar._selection.problem import Problem

_MAX_ROUNDS = 6
_MIN_OWN_VARIANCE = 0.02  # a dimension that the state and the others explain further cannot be tested
_RIDGE = 1e-4
_CLIP = 4.0  # standard deviations
_MAX_DIRECTIONS = 64  # of a wide observation's residuals
_CLEAR = 5.0  # standard errors
_BLOCK = 1 << 24  # numbers held at once by a scan


def find_effects(problem: Problem, n_state: int, run: Run) -> tuple[Fit, list[int]]:
    """A model of the state and the dimensions that matter, and the columns of those that could not be tested.

    The problem's first `n_state` columns are the state, and the rest are the action.
    """
    state, actions = list(range(n_state)), torch.arange(n_state, problem.n_columns, device=problem.x.device)
    probes, testable = _probes(problem, state, run)
    fit, outside = fit_committee(problem, state, run, "Modelling the dynamics"), testable
    for _ in range(_MAX_ROUNDS):
        if not outside.any():
            break
        run.report("Testing the dimensions", 0.0)
        found = actions[outside][_significant(probes[:, outside], fit, run)].tolist()
        if not found:
            break
        fit = fit_committee(problem, sorted(fit.columns + found), run, f"Adding {len(found)} of them")
        outside = outside & ~torch.isin(actions, actions.new_tensor(found))
    return fit, actions[~testable].tolist()


def has_effect(problem: Problem, n_state: int, column: int, run: Run) -> bool:
    """Whether one dimension shows an effect, given the state and all the others."""
    problem = into_folds(problem, run.generator)
    probes, _ = _probes(problem, list(range(n_state)), run)
    fit = fit_committee(
        problem, [other for other in range(problem.n_columns) if other != column], run, "Testing a gate"
    )
    return bool(_significant(probes[:, [column - n_state]], fit, run))


def _probes(problem: Problem, state: list[int], run: Run) -> tuple[Tensor, Tensor]:
    """(rows, dimensions, 2): each dimension's value and size, less what the state and the others say of them.

    So a dimension earns nothing because a logging policy tied it to the state or to a dimension that matters.
    """
    actions = problem.x[:, len(state) :]
    shapes = standardised(torch.hstack([actions, actions.abs()]))
    policy = fit_committee(replace(problem, y=shapes), state, run, "Modelling the policy")
    gains = shapes.square() - (shapes - policy.outputs).square()
    # A model of pure noise would only add a bias.
    predictable = shapes.new_tensor([z_score(column) > _CLEAR for column in gains.T])
    values, sizes = (_own_parts(part) for part in (shapes - predictable * policy.outputs).chunk(2, 1))
    testable = values.square().mean(0) > _MIN_OWN_VARIANCE
    sizes *= sizes.square().mean(0) > _MIN_OWN_VARIANCE
    return torch.stack([standardised(values), standardised(sizes)], 2).clamp(-_CLIP, _CLIP), testable


def _own_parts(x: Tensor) -> Tensor:
    """What least squares on all the other columns leaves of each."""
    centred = (x - x.mean(0)).double()
    covariance = centred.T @ centred / len(x)
    covariance.diagonal().add_(_RIDGE)
    precision = torch.linalg.inv(covariance)
    return (centred @ (precision / precision.diagonal())).float()


def _significant(probes: Tensor, fit: Fit, run: Run) -> Tensor:
    """For each dimension, whether a probe goes with some residual or with its size, in any context.

    The size shows effects that no context here captures, and those on the noise alone.
    """
    residuals = _residuals(fit)
    signals = torch.hstack([residuals, standardised(residuals.abs())])
    contexts = torch.hstack([torch.ones_like(residuals[:, :1]), contexts_of(fit, standardised(fit.problem.x))])
    flat = probes.flatten(1)
    squares, best = flat.square(), flat.new_zeros(flat.shape[1])
    for block in contexts.split(max(_BLOCK // signals.numel(), 1), 1):
        terms = (block[:, :, None] * signals[:, None]).flatten(1)
        # Each score is scaled by its own spread, so that unequal noise and long tails do not inflate it.
        scores = (terms.T @ flat).square_() / (terms.square_().T @ squares).clamp_(min=1e-12)
        best = best.maximum(scores.amax(0))
    n_tests = flat.shape[1] * contexts.shape[1] * signals.shape[1]
    threshold = max(chi2.isf(run.recipe.significance / n_tests, 1), run.recipe.min_gain * len(flat))
    passed = best.unflatten(0, probes.shape[1:]).amax(1) > threshold
    if not passed.any():
        passed[wavy_or_paired(probes[..., 0], residuals, run.recipe.significance, run.recipe.min_gain)] = True
    return passed


def _residuals(fit: Fit) -> Tensor:
    """Each output's own, so that a noisy output hides no effect on another."""
    residuals = standardised(fit.problem.y - fit.outputs)
    if residuals.shape[1] > _MAX_DIRECTIONS:  # the last outputs are the rewards
        _, axes = torch.linalg.eigh(residuals.T @ residuals)
        residuals = torch.hstack([standardised(residuals @ axes[:, -_MAX_DIRECTIONS:]), residuals[:, -2:]])
    return standardised(residuals.clamp(-_CLIP, _CLIP))
