"""Credits each column with what it adds to a slowly boosted model.

Each round scores the columns against the model's residuals, and the best takes a small step. A column that repeats an
earlier one finds nothing left to explain. Scores are evidence, -2 log p: times the residuals' variance, that is about
the loss that a full step would save, less what chance would.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from swar._kernels.histograms import score_columns
from swar._selection.dependence import sums_by
from swar._selection.ranking.binning import BinnedTable
from swar._selection.ranking.booster import Booster

_MAX_ROUNDS_PER_COLUMN = 12  # bounds the time where a few columns go on explaining more
_ROUNDS_PER_FULL_SCAN = 5  # the residuals change slowly, so between them only the best outside the model are scored
_SHORTLISTED_COLUMNS = 100
_ENTRY_RATIO = 1.3  # a new column must beat the model's own by this factor, which a near-copy seldom does
_PRIOR_ROWS = 3.0  # shrink every estimate, so that a few odd rows prove little
_INTERACTION_COST = 6.0  # in evidence: a prior of 1 to 20 against an effect that changes from cell to cell
_MARGINAL_WEIGHT = 0.375  # see `_marginal_priors`
_MAX_SPLITS = 4  # of the rows into cells, so an interaction has up to five columns
_MIN_CELL_ROWS = 60  # on average, for one output
_MIN_VARIANCE_SHARE = 1e-12  # of the residuals at the start: below it there is only rounding error
_MIN_EVIDENCE = 1e-6  # so that every column in the model has some gain


class _Shape(IntEnum):
    """Of a column's effect, in the order of the kernel's results."""

    LINE = 0
    STEP = 1
    LINES_IN_CELLS = 2


class _Scores(NamedTuple):
    columns: np.ndarray
    evidence: np.ndarray  # of each column's best shape
    by_shape: np.ndarray  # (columns, shapes)
    cuts: np.ndarray  # the last bin below each column's best step


@dataclass(frozen=True)
class Credits:
    """One value for each column."""

    gains: np.ndarray  # the loss that its steps saved; 0 outside the model
    prospects: np.ndarray  # outside the model, the loss that it would save
    peak_evidence: np.ndarray  # of its best step


def boost(table: BinnedTable, model: Booster, n_wanted: int) -> Credits:
    """Train the model until it has `n_wanted` columns, or nothing is left to explain."""
    rng = np.random.default_rng(0)  # the same grids in every fit, so that no seed decides between near-copies
    path = _Path(table, model)
    n_wanted = min(n_wanted, int(np.count_nonzero(table.widths)))
    min_variance = _MIN_VARIANCE_SHARE * model.variance
    for number in range(_MAX_ROUNDS_PER_COLUMN * n_wanted):
        if len(path.entered) == n_wanted or model.variance <= min_variance:
            break
        cells = _random_cells(table, path.entered, path.credits.gains, model.degrees_of_freedom, rng)
        path.advance(cells, scan_all=number % _ROUNDS_PER_FULL_SCAN == 0)
    return path.credits


class _Path:
    """The columns that have entered the model so far, and those that wait outside it."""

    def __init__(self, table: BinnedTable, model: Booster) -> None:
        self._table = table
        self._model = model
        self.credits = Credits(*np.zeros((3, table.n_columns)))
        self.entered = np.zeros(0, np.int64)
        self._waiting = np.flatnonzero(table.widths)
        self._shortlist = self._waiting
        self._best_waiting_gain = math.inf
        self._shape_costs = np.zeros((table.n_columns, len(_Shape)))
        self._shape_costs[:, _Shape.STEP] = 2 * np.log(np.maximum(table.n_bins - 1, 1))  # Bonferroni's, for the cuts
        self._shape_costs[:, _Shape.LINES_IN_CELLS] = _INTERACTION_COST
        self._priors = np.zeros(table.n_columns)

    def advance(self, cells: np.ndarray, scan_all: bool) -> None:
        """One step, on the best of the model's columns or on a new one."""
        variance = self._model.variance
        score = _Scorer(self._table, self._model, cells, self._shape_costs)
        inside = score(self.entered)
        to_beat = _ENTRY_RATIO * inside.evidence.max(initial=0)
        if scan_all or to_beat * variance <= self._best_waiting_gain:
            outside = score(self._waiting if scan_all else self._shortlist)
            self._note_prospects(outside)
            if outside.evidence.max() >= to_beat:
                self._enter(outside, cells)
                return
        self._step(inside, int(inside.evidence.argmax()), cells)

    def _note_prospects(self, outside: _Scores) -> None:
        if len(self.entered) == 0:
            self._priors[outside.columns] = _marginal_priors(outside.evidence)
        variance = self._model.variance
        self.credits.prospects[outside.columns] = (outside.evidence + self._priors[outside.columns]) * variance
        self._best_waiting_gain = outside.evidence.max() * variance
        best_first = np.argsort(-self.credits.prospects[outside.columns], kind="stable")
        self._shortlist = outside.columns[best_first[:_SHORTLISTED_COLUMNS]]

    def _enter(self, outside: _Scores, cells: np.ndarray) -> None:
        best = int(self.credits.prospects[outside.columns].argmax())
        column = outside.columns[best]
        self.entered = np.append(self.entered, column)
        self._waiting = self._waiting[self._waiting != column]
        self._shortlist = self._shortlist[self._shortlist != column]
        self.credits.gains[column] = self._priors[column] * self._model.variance
        self._step(outside, best, cells)

    def _step(self, scores: _Scores, index: int, cells: np.ndarray) -> None:
        column = scores.columns[index]
        evidence = max(scores.evidence[index], _MIN_EVIDENCE)
        self.credits.gains[column] += evidence * self._model.variance
        self.credits.peak_evidence[column] = max(self.credits.peak_evidence[column], evidence)

        bins = self._table.bins_of(column)
        shape = scores.by_shape[index].argmax()
        if self._table.is_categorical[column]:
            self._model.step(bins)
        elif shape == _Shape.STEP:
            self._model.step((bins > scores.cuts[index]).view(np.uint8))
        else:
            x = self._table.levels_of(column).take(bins)
            self._model.step(cells if shape == _Shape.LINES_IN_CELLS else np.zeros_like(cells), x)


class _Scorer:
    """Scores columns against the residuals of one round."""

    def __init__(self, table: BinnedTable, model: Booster, cells: np.ndarray, shape_costs: np.ndarray) -> None:
        self._table = table
        self._shape_costs = shape_costs
        residuals = model.residuals / math.sqrt(model.variance)
        counts = np.bincount(cells).astype(np.float64)
        means = sums_by(cells, residuals, len(counts)) / np.maximum(counts, 1)[:, None]
        squares = np.bincount(cells, np.square(residuals).sum(axis=1))
        variances = np.maximum(
            squares / np.maximum(counts, 1) / model.degrees_of_freedom, 1
        )  # a rare class fills a few cells
        residuals = residuals.astype(np.float32, order="C")
        self._kernel_arguments = residuals, model.degrees_of_freedom, cells, counts, means, variances

    def __call__(self, columns: np.ndarray) -> _Scores:
        by_shape, cuts = score_columns(self._table, columns, *self._kernel_arguments, _PRIOR_ROWS)
        by_shape -= self._shape_costs.take(columns, axis=0)
        line, step, lines_in_cells = by_shape.T
        return _Scores(columns, np.maximum(np.maximum(line, step), lines_in_cells), by_shape, cuts)


def _marginal_priors(first_evidence: np.ndarray) -> np.ndarray:
    """Extra evidence for columns that explain the target alone.

    Once the residuals are mostly noise, the best of many useless columns beats a weak, real one. This prior is of the
    size of that luck, so it settles such ties and hardly matters beside a strong effect.
    """
    return _MARGINAL_WEIGHT * math.log(len(first_evidence)) * np.log1p(first_evidence)


def _random_cells(
    table: BinnedTable, columns: np.ndarray, gains: np.ndarray, degrees_of_freedom: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's cell in a grid of random splits on a few of the columns, mostly those with large gains."""
    cells = np.zeros(table.n_rows, np.uint8)
    affordable_splits = int(math.log2(max(table.n_rows / _MIN_CELL_ROWS / math.sqrt(degrees_of_freedom), 1)))
    if affordable_splits == 0:
        return cells
    n_splits = rng.integers(1, min(affordable_splits, _MAX_SPLITS), endpoint=True)
    arrival_times = rng.exponential(gains[columns] ** -0.5)  # the first to arrive are a weighted sample
    for column in columns[arrival_times.argsort()[:n_splits]]:
        bins = table.bins_of(column)
        n_bins = len(table.levels_of(column))
        if table.is_categorical[column]:
            sides = (rng.permutation(n_bins) % 2 == 1).take(bins)
        else:
            median_of_three = np.sort(bins[rng.integers(table.n_rows, size=3)])[1]
            sides = bins > min(int(median_of_three), n_bins - 2)
        cells = 2 * cells + sides
    return cells
