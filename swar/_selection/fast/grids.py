"""Ways to cut the rows into cells by the values of a few columns, in search of the regimes' boundaries."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor

from swar._selection.problem import Problem

_MAX_BINS = {1: 16, 2: 8}  # for each axis of a grid with this many: fine enough to start a gate near a boundary
_MEAN_CELL_ROWS = 36  # small tables get coarser grids, so that most cells can be judged


class Grid(NamedTuple):
    columns: list[int]
    cells: Tensor  # (rows,), numbered from 0


def single_grids(problem: Problem, columns: list[int]) -> Iterator[Grid]:
    for column in columns:
        yield Grid([column], bins_of(problem.x[:, problem.owner == column], n_axes=1))


def paired_grids(problem: Problem, columns: list[int]) -> Iterator[Grid]:
    return (_crossed(*axes) for axes in combinations([_axis(problem, column) for column in columns], 2))


def crossed_grids(problem: Problem, grid: Grid, columns: list[int]) -> Iterator[Grid]:
    """The grid with each of the `columns` as a further axis."""
    return (_crossed(grid, _axis(problem, column)) for column in columns)


def _axis(problem: Problem, column: int) -> Grid:
    return Grid([column], bins_of(problem.x[:, problem.owner == column], n_axes=2))


def _crossed(first: Grid, second: Grid) -> Grid:
    return Grid(first.columns + second.columns, first.cells * (second.cells.max() + 1) + second.cells)


def bins_of(inputs: Tensor, n_axes: int) -> Tensor:
    """Number a column's rows by the quantile of its first input, and by which of its other indicators is set."""
    n_rows, width = inputs.shape
    affordable = int((n_rows / _MEAN_CELL_ROWS) ** (1 / n_axes))
    n_bins = max(min(_MAX_BINS[n_axes], affordable), 2)
    # By mid-rank, so that tied values share a bin.
    _, values, counts = inputs[:, 0].unique(return_inverse=True, return_counts=True)
    quantiles = (2 * counts.cumsum(0) - counts) * n_bins // (2 * n_rows)
    indicator = ((inputs[:, 1:] > 0) * torch.arange(1, width, device=inputs.device)).sum(1)
    return compacted(quantiles[values] * width + indicator)


def compacted(cells: Tensor) -> Tensor:
    """Numbered anew, without the empty ones."""
    return ((cells.bincount() > 0).cumsum(0) - 1)[cells]
