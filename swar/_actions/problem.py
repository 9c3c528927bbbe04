"""Turns logged transitions into a standardised problem."""

import numpy as np
import torch

from swar._actions.gate import MAX_INPUT_DEVIATIONS
from swar._selection.problem import Problem
from swar._selection.scaling import mean_and_deviation, standardising_map

_MIN_TRANSITIONS = 200


def mean_and_scale(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, scale = np.apply_along_axis(mean_and_deviation, 0, x)
    scale[(np.ptp(x, axis=0) == 0) | (scale == 0)] = 1
    return mean, scale


def problem_for(x: np.ndarray, outcomes: np.ndarray, device: torch.device) -> Problem | None:
    """`x` is each state joined with its action. None if the log is too short, or no outcome varies."""
    if len(x) < _MIN_TRANSITIONS or not np.ptp(outcomes, axis=0).any():
        return None
    mean, scale = mean_and_scale(x)
    inputs = ((x - mean) / scale).clip(-MAX_INPUT_DEVIATIONS, MAX_INPUT_DEVIATIONS)
    varying = [column for column in outcomes.T if np.ptp(column) > 0]
    targets = np.column_stack([np.interp(column, *standardising_map(column)) for column in varying])
    return Problem(
        torch.tensor(inputs, dtype=torch.float32, device=device),
        torch.tensor(targets, dtype=torch.float32, device=device),
        [1] * x.shape[1],
        classification=False,
    )
