"""Cross-fitting: each member of a committee trains on all folds but its own, so every row is held out once."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from swar._selection.problem import Problem

MEMBERS = 4  # each trains on three quarters of the rows; saved models have this many
MAX_ROWS = 100_000  # bounds the time and memory of a fit


def into_folds(problem: Problem, generator: torch.Generator) -> Problem:
    """Shuffle the rows and trim them to equal folds: member i holds out the i-th run of rows."""
    n_rows = max(min(problem.n_rows, MAX_ROWS) // MEMBERS, 1) * MEMBERS
    shuffled = torch.randperm(problem.n_rows, generator=generator)
    rows = shuffled.repeat(2)[:n_rows].to(problem.x.device)  # with fewer rows than members, some are used twice
    return replace(problem, x=problem.x[rows], y=problem.y[rows])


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
