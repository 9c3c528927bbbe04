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

_MAX_ROUNDS = 6  # of testing the dimensions and refitting the model
_MIN_OWN_VARIANCE = 0.02  # a dimension that the state and the others explain further cannot be tested
_RIDGE = 1e-4  # keeps the covariance invertible when two dimensions are copies
_MAX_DEVIATIONS = 4.0  # standardised values are clipped to this, so that no few rows decide a test
_MAX_COMPONENTS = 64  # principal components, to which a wide observation's residuals are reduced
_MIN_POLICY_Z_SCORE = 5.0  # to believe that the state predicts a dimension
_MAX_BLOCK_VALUES = 1 << 24  # bounds the memory of the score tests


def find_effects(problem: Problem, n_state: int, run: Run) -> tuple[Fit, list[int]]:
    """A model of the state and the dimensions that matter, and the columns of those that could not be tested.

    The problem's first `n_state` columns are the state, and the rest are the action.
    """
    state = list(range(n_state))
    actions = torch.arange(n_state, problem.n_columns, device=problem.x.device)
    regressors, testable = _regressors(problem, state, run)
    fit = fit_committee(problem, state, run, "Modelling the dynamics")
    candidates = testable
    for _ in range(_MAX_ROUNDS):
        if not candidates.any():
            break
        run.report("Testing the dimensions", 0.0)
        passed = _significant(regressors[:, candidates], fit, run)
        found = actions[candidates][passed].tolist()
        if not found:
            break
        fit = fit_committee(problem, sorted(fit.columns + found), run, f"Adding {len(found)} of them")
        candidates = candidates & ~torch.isin(actions, actions.new_tensor(found))
    return fit, actions[~testable].tolist()


def has_effect(problem: Problem, n_state: int, column: int, run: Run) -> bool:
    """Whether one dimension shows an effect, given the state and all the others."""
    problem = into_folds(problem, run.generator)
    regressors, _ = _regressors(problem, list(range(n_state)), run)
    others = [other for other in range(problem.n_columns) if other != column]
    fit = fit_committee(problem, others, run, "Testing a gate")
    return bool(_significant(regressors[:, [column - n_state]], fit, run))


def _regressors(problem: Problem, state: list[int], run: Run) -> tuple[Tensor, Tensor]:
    """The regressors of the score tests, as (rows, dimensions, 2), and for each dimension whether it can be tested.

    They are each dimension's value and magnitude, with the state and the other dimensions partialled out. So a
    dimension earns nothing because a logging policy tied it to the state or to a dimension that matters.
    """
    actions = problem.x[:, len(state) :]
    features = standardised(torch.hstack([actions, actions.abs()]))
    policy = fit_committee(replace(problem, y=features), state, run, "Modelling the policy")
    gains = features.square() - (features - policy.outputs).square()
    # A model of pure noise would only add a bias.
    predictable = features.new_tensor([z_score(column) > _MIN_POLICY_Z_SCORE for column in gains.T])
    unexplained = features - predictable * policy.outputs
    values, magnitudes = (_partial_out_others(half) for half in unexplained.chunk(2, 1))
    testable = values.square().mean(0) > _MIN_OWN_VARIANCE
    magnitudes *= magnitudes.square().mean(0) > _MIN_OWN_VARIANCE
    regressors = torch.stack([standardised(values), standardised(magnitudes)], 2)
    return regressors.clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS), testable


def _partial_out_others(x: Tensor) -> Tensor:
    """What least squares on all the other columns leaves of each."""
    centred = (x - x.mean(0)).double()
    covariance = centred.T @ centred / len(x)
    covariance.diagonal().add_(_RIDGE)
    precision = torch.linalg.inv(covariance)
    return (centred @ (precision / precision.diagonal())).float()


def _significant(regressors: Tensor, fit: Fit, run: Run) -> Tensor:
    """For each dimension, whether a regressor correlates with a residual or its magnitude, in any context.

    A context is a weight for each row: a constant, an input or one of the model's features. The magnitude shows
    effects that no context here captures, and those on the noise alone.
    """
    residuals = _residuals(fit)
    signals = torch.hstack([residuals, standardised(residuals.abs())])
    contexts = torch.hstack([torch.ones_like(residuals[:, :1]), contexts_of(fit, standardised(fit.problem.x))])
    flat = regressors.flatten(1)
    squares = flat.square()
    best_scores = flat.new_zeros(flat.shape[1])
    contexts_per_block = max(_MAX_BLOCK_VALUES // signals.numel(), 1)
    for block in contexts.split(contexts_per_block, 1):
        terms = (block[:, :, None] * signals[:, None]).flatten(1)
        # Each score is scaled by its own spread, so that unequal noise and long tails do not inflate it.
        scores = (terms.T @ flat).square_() / (terms.square_().T @ squares).clamp_(min=1e-12)
        best_scores = best_scores.maximum(scores.amax(0))
    n_tests = flat.shape[1] * contexts.shape[1] * signals.shape[1]
    bonferroni_threshold = chi2.isf(run.recipe.significance / n_tests, 1)
    threshold = max(bonferroni_threshold, run.recipe.min_gain * len(flat))
    passed = best_scores.unflatten(0, regressors.shape[1:]).amax(1) > threshold
    if not passed.any():
        nonlinear = wavy_or_paired(regressors[..., 0], residuals, run.recipe.significance, run.recipe.min_gain)
        passed[nonlinear] = True
    return passed


def _residuals(fit: Fit) -> Tensor:
    """Each output's own, so that a noisy output hides no effect on another."""
    residuals = standardised(fit.problem.y - fit.outputs)
    if residuals.shape[1] > _MAX_COMPONENTS:
        _, axes = torch.linalg.eigh(residuals.T @ residuals)
        components = standardised(residuals @ axes[:, -_MAX_COMPONENTS:])
        rewards = residuals[:, -2:]  # the reward and the episode's end come last, and must not be lost
        residuals = torch.hstack([components, rewards])
    return standardised(residuals.clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS))
