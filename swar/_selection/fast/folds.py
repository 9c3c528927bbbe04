"""Cross-fitting: each member of a committee trains on all folds but its own, so every row is held out once."""

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import GroupKFold
from torch import Tensor, nn

from swar._selection.problem import Problem

MEMBERS = 4  # each trains on three quarters of the rows; saved models have this many
MAX_ROWS = 100_000  # bounds the time and memory of a fit


def into_folds(problem: Problem, generator: torch.Generator) -> Problem:
    """Shuffle the rows and trim them to equal folds: member i holds out the i-th run of rows."""
    return problem.on_rows(rows_in_folds(problem, generator).to(problem.x.device))


def rows_in_folds(problem: Problem, generator: torch.Generator) -> Tensor:
    """The rows that `into_folds` takes, in its order."""
    fold_size = max(min(problem.n_rows, MAX_ROWS) // MEMBERS, 1)
    shuffled = torch.randperm(problem.n_rows, generator=generator)
    if problem.groups is None:
        rows = shuffled.repeat(2)[: MEMBERS * fold_size]  # with fewer rows than members, some are used twice
    else:
        folds = [shuffled[fold] for fold in whole_groups(problem.groups.cpu()[shuffled].numpy())]
        # A short fold repeats its rows, which their groups keep from counting twice.
        rows = torch.cat([fold[torch.arange(fold_size) % len(fold)] for fold in folds])
    return rows


def whole_groups(groups: np.ndarray) -> list[np.ndarray]:
    """The rows of folds that split no group, and are as equal as that allows."""
    by_first_row, _ = pd.factorize(groups)  # the rows are shuffled, so this shuffles groups of one size
    return [fold for _, fold in GroupKFold(MEMBERS).split(by_first_row, groups=by_first_row)]


def by_member(values: Tensor) -> Tensor:
    """Each member's held-out rows."""
    return values.unflatten(0, (MEMBERS, -1))


def draw_rows(problem: Problem, size: int, generator: torch.Generator, held_out: bool = False) -> Tensor:
    """(members, size) random rows from each member's training folds, or from its own fold."""
    fold_size = problem.n_rows // MEMBERS
    fold_starts = fold_size * torch.arange(MEMBERS)[:, None]
    offset_range = (0, fold_size) if held_out else (fold_size, problem.n_rows)
    offsets = torch.randint(*offset_range, (MEMBERS, size), generator=generator)
    return ((fold_starts + offsets) % problem.n_rows).to(problem.x.device)


def take(values: Tensor, rows: Tensor) -> Tensor:
    """`values[rows]`, several times faster."""
    return nn.functional.embedding(rows, values)
