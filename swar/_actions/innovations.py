"""A command's innovation is the part that nothing before it predicts. Only that can show the command to be a cause.

A policy ties a command to the state and to the other dimensions, and smooth noise ties it to the commands before
it. With those ties taken out, a useless dimension earns nothing by them, and a late one seems no earlier.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from swar._actions.problem import shifted
from swar._actions.trajectories import NONE
from swar._selection.fast.committee import Run, fit_committee, z_score
from swar._selection.fast.proposals import standardised
from swar._selection.problem import Problem

MAX_DEVIATIONS = 4.0  # standardised values are clipped to this, so that no few rows decide a test
_MIN_OWN_VARIANCE = 0.02  # a command that is predicted more closely cannot be tested
_RIDGE = 1e-4  # keeps a covariance invertible when two of its columns are copies
_MIN_Z_SCORE = 5.0  # to believe that the state, or its own past, predicts a command


@dataclass(frozen=True)
class Innovations:
    values: Tensor  # (rows, dimensions), in the units of the standardised actions
    regressors: Tensor  # (rows, dimensions, 2): those of the value and of the magnitude, standardised
    rows: Tensor  # those that have every dimension's. In the others, a dimension that needs its past has zero
    is_testable: Tensor  # this and the rest have a boolean for each dimension
    follows_state: Tensor
    is_too_smooth: Tensor  # its own past predicts it, so that one lag cannot be told from another


def innovations_of(problem: Problem, n_state: int, earlier: Tensor, run: Run) -> Innovations:
    """The problem's first `n_state` columns are the state, and the rest the action."""
    actions = problem.x[:, n_state:]
    features = standardised(torch.hstack([actions, actions.abs()]))
    policy = fit_committee(replace(problem, y=features), list(range(n_state)), run, "Modelling the actions")
    gains = features.square() - (features - policy.outputs).square()
    # A model of pure noise would only add a bias.
    follows_state = torch.tensor([z_score(column) > _MIN_Z_SCORE for column in gains.T], device=actions.device)
    unexplained, rows, is_too_smooth = _unpredicted(features, follows_state * policy.outputs, earlier[1:])
    values, magnitudes = (_partial_out_others(half) for half in unexplained.chunk(2, 1))
    magnitudes *= magnitudes.square().mean(0) > _MIN_OWN_VARIANCE
    regressors = torch.stack([standardised(values), standardised(magnitudes)], 2)
    return Innovations(
        values,
        regressors.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS),
        rows,
        is_testable=values.square().mean(0) > _MIN_OWN_VARIANCE,
        follows_state=follows_state.view(2, -1).any(0),
        is_too_smooth=is_too_smooth.view(2, -1)[0],
    )


def _unpredicted(features: Tensor, policy: Tensor, earlier: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Takes out of each column what the policy's model and the column's own past predict.

    Returns what is left, the rows that have such a past, and for each column whether too little would be left. From
    those columns, only the policy is taken out.
    """
    unexplained = features - policy
    is_too_smooth = torch.zeros_like(features[0], dtype=torch.bool)
    earlier = earlier[(earlier != NONE).float().mean(1) >= 0.5]  # rows without all of these lags are lost
    products = unexplained * shifted(unexplained, earlier[0]) if len(earlier) else torch.zeros_like(unexplained)
    is_correlated = products.sum(0).abs() > _MIN_Z_SCORE * products.norm(dim=0)
    rows = ((earlier != NONE).all(0) | ~is_correlated.any()).nonzero()[:, 0]
    past = earlier[:, rows].T
    for column in is_correlated.nonzero()[:, 0].tolist():
        # The policy's weights are free, since a state may seem to predict a command only by recalling the last ones.
        predictors = torch.column_stack([features[past, column], policy[past, column], policy[rows, column]])
        left = _least_squares_residuals(predictors.double(), features[rows, column].double())
        if left.square().mean() > _MIN_OWN_VARIANCE:
            unexplained[:, column] = 0
            unexplained[rows, column] = left.float()
        else:
            is_too_smooth[column] = True
    return unexplained, rows, is_too_smooth


def _least_squares_residuals(x: Tensor, y: Tensor) -> Tensor:
    covariance = x.T @ x / len(x)
    covariance.diagonal().add_(_RIDGE)
    return y - x @ torch.linalg.solve(covariance, x.T @ y / len(x))


def _partial_out_others(x: Tensor) -> Tensor:
    """What least squares on all the other columns leaves of each."""
    centred = (x - x.mean(0)).double()
    covariance = centred.T @ centred / len(x)
    covariance.diagonal().add_(_RIDGE)
    precision = torch.linalg.inv(covariance)
    return (centred @ (precision / precision.diagonal())).float()
