"""Turns logged transitions into a standardised problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from swar._actions.gate import MAX_INPUT_DEVIATIONS
from swar._actions.repeats import Command, find_repeats
from swar._actions.trajectories import NONE, Trajectories, renumbered
from swar._selection.fast.folds import rows_in_folds
from swar._selection.problem import Problem
from swar._selection.scaling import mean_and_deviation, standardising_map

_MIN_TRANSITIONS = 200
_MIN_LAGGED_TRANSITIONS = 100  # that must have a command so many steps back, for that lag to be tested


@dataclass(frozen=True)
class LaggedProblem:
    """A problem in shuffled folds, whose rows can still find the earlier steps of their episodes."""

    problem: Problem  # its columns are the state, and then the action
    n_state: int
    earlier: Tensor  # (lags, rows): the row so many steps back, or NONE. It starts with lag 0
    repeats: dict[int, Command]  # the columns of the state that only repeat a command
    # For each outcome, whether it shows the robot move. A reward may charge for a command as soon as it is sent, and
    # the observation may repeat it. Neither says when the motor acts.
    is_motion: Tensor
    outcome_names: list[str]

    @property
    def horizon(self) -> int:
        return len(self.earlier) - 1

    def with_commands(self, commands: Sequence[Command]) -> Problem:
        """The problem whose columns are the state and these commands."""
        x = self.problem.x
        lagged = [shifted(x[:, self.n_state + dimension], self.earlier[lag]) for dimension, lag in commands]
        inputs = torch.column_stack([x[:, : self.n_state], *lagged])
        return replace(self.problem, x=inputs, widths=[1] * inputs.shape[1])


def shifted(values: Tensor, earlier: Tensor) -> Tensor:
    """Each row takes the values of its `earlier` row. Before an episode they are zero, which is the mean."""
    result = values.index_select(0, earlier.clamp(min=0))
    result[(earlier == NONE).nonzero()[:, 0]] = 0
    return result


def mean_and_scale(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, scale = np.apply_along_axis(mean_and_deviation, 0, x)
    scale[(np.ptp(x, axis=0) == 0) | (scale == 0)] = 1
    return mean, scale


def problem_for(log: Trajectories, device: torch.device) -> Problem | None:
    """Predicts the outcomes that vary, from the state and the action. None if the log is too short, or none varies."""
    if len(log) < _MIN_TRANSITIONS or not log.varying_outcomes:
        return None
    x = np.hstack([log.observations, log.actions])
    mean, scale = mean_and_scale(x)
    inputs = ((x - mean) / scale).clip(-MAX_INPUT_DEVIATIONS, MAX_INPUT_DEVIATIONS)
    outcomes = log.outcomes.T[log.varying_outcomes]
    targets = np.column_stack([np.interp(values, *standardising_map(values)) for values in outcomes])
    return Problem(
        torch.tensor(inputs, dtype=torch.float32, device=device),
        torch.tensor(targets, dtype=torch.float32, device=device),
        [1] * x.shape[1],
        classification=False,
    )


def lagged_problem_for(
    log: Trajectories, horizon: int, generator: torch.Generator, device: torch.device
) -> LaggedProblem | None:
    """The horizon shrinks to what the episodes can show."""
    problem = problem_for(log, device)
    if problem is None:
        return None
    rows = rows_in_folds(problem, generator)
    previous = np.append(renumbered(log.previous, rows.numpy()), NONE)  # so that NONE leads to NONE
    earlier = [np.arange(len(rows))]
    while len(earlier) <= horizon and np.sum(previous[earlier[-1]] != NONE) >= _MIN_LAGGED_TRANSITIONS:
        earlier.append(previous[earlier[-1]])
    n_state = log.observations.shape[1]
    repeats = find_repeats(log)
    is_motion = [index < n_state and index not in repeats for index in log.varying_outcomes]
    return LaggedProblem(
        problem.on_rows(rows.to(device)),
        n_state,
        torch.tensor(np.stack(earlier), device=device),
        {column: command for column, command in repeats.items() if command.lag < len(earlier)},
        torch.tensor(is_motion, device=device),
        [log.outcome_names[index] for index in log.varying_outcomes],
    )
