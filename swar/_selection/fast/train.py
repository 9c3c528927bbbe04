"""The default recipe from end to end."""

from dataclasses import replace

import torch
from torch import Tensor

from swar._selection.fast.committee import Run, fit_committee
from swar._selection.fast.folds import into_folds
from swar._selection.fast.gate_search import find_gates
from swar._selection.fast.model import FastModel
from swar._selection.fast.screen import screen
from swar._selection.problem import Problem


def train_fast(problem: Problem, run: Run, selection_targets: Tensor | None = None) -> tuple[list[int], FastModel]:
    """The columns that matter, and a model of those alone.

    `selection_targets` stand in for the problem's own until the masks are settled.
    """
    n_outputs = problem.y.shape[1]
    if selection_targets is not None:
        problem = replace(problem, y=torch.hstack([problem.y, selection_targets]))  # to be shuffled together
    shuffled = into_folds(problem, run.generator)
    fit = screen(replace(shuffled, y=shuffled.y[:, -n_outputs:]), run)
    columns = fit.columns
    gates, fit = find_gates(fit, run)
    if selection_targets is not None:
        original = replace(shuffled, y=shuffled.y[:, :n_outputs])
        fit = fit_committee(original, columns, run, "Fitting the targets", fit.masks)
    return columns, FastModel(gates, fit.committee)
