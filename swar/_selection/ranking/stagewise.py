"""Ranks columns by what they add to a slowly boosted model.

Each round scores the columns against the model's residuals, and the best takes a small step. A column earns the
evidence of its steps. One that repeats an earlier column finds nothing left to explain, and earns little.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from swar._kernels.histograms import score_columns
from swar._selection.dependence import sums_by
from swar._selection.ranking.binning import BinnedTable
from swar._selection.ranking.booster import Booster

_MAX_ROUNDS_PER_COLUMN = 12
_ROUNDS_PER_FULL_SCAN = 5
_ENTRY_RATIO = 1.3
_PRIOR_ROWS = 3.0
_INTERACTION_COST = 6.0
_MARGINAL_WEIGHT = 0.375
_MAX_SPLITS = 4
_MIN_CELL_ROWS = 60
_MIN_VARIANCE_SHARE = 1e-12
_GAIN_PRIOR = 1.0


class _Shape(IntEnum):
    """In the order of the kernel's results."""

    LINE = 0
    STEP = 1
    LINES_IN_CELLS = 2


@dataclass(frozen=True)
class Path:
    gains: np.ndarray  # for each column: positive for those that entered the model
    closeness: np.ndarray  # for each column, how near it was to entering at the end
    peak_evidence: np.ndarray  # for each column, that of its best step
    residuals: np.ndarray


def boost(table: BinnedTable, model: Booster, n_wanted: int, rng: np.random.Generator) -> Path:
    varying = np.flatnonzero(table.n_bins > 1)
    gains = np.zeros(table.n_columns)
    peak = np.zeros(table.n_columns)
    closeness = np.full(table.n_columns, -np.inf)
    entered = np.zeros(table.n_columns, bool)
    costs = np.zeros((table.n_columns, 3))
    costs[:, 1] = 2 * np.log(np.maximum(table.n_bins - 1, 1))
    costs[:, 2] = _INTERACTION_COST
    first_variance = model.variance
    bar = np.inf
    prior = None
    order = []
    for number in range(_MAX_ROUNDS_PER_COLUMN * n_wanted):
        if entered.sum() >= min(n_wanted, len(varying)) or model.variance <= _MIN_VARIANCE_SHARE * first_variance:
            break
        cells = _random_cells(table, gains, model.freedom, rng)
        residuals = (model.residuals / math.sqrt(model.variance)).astype(np.float32)
        counts = np.bincount(cells).astype(float)
        means = sums_by(cells, residuals, len(counts)) / np.maximum(counts, 1)[:, None]

        def score(columns):
            evidence, cuts = score_columns(table, columns, residuals, model.freedom, cells, counts, means, _PRIOR_ROWS)
            evidence -= costs[columns]
            return evidence, np.maximum(np.maximum(evidence[:, 0], evidence[:, 1]), evidence[:, 2]), cuts

        columns = np.flatnonzero(entered)
        evidence, best, cuts = score(columns)
        top = best.max(initial=0) * _ENTRY_RATIO
        i = best.argmax() if len(best) else 0
        if top * model.variance <= bar or number % _ROUNDS_PER_FULL_SCAN == 0:
            outside = varying[~entered[varying]]
            o_evidence, o_best, o_cuts = score(outside)
            if prior is None:
                prior = np.zeros(table.n_columns)
                prior[outside] = _MARGINAL_WEIGHT * math.log(len(varying)) * np.log1p(o_best)
            closeness[outside] = o_best + prior[outside]
            bar = o_best.max() * model.variance
            if o_best.max() >= top:
                columns, evidence, best, cuts = outside, o_evidence, o_best, o_cuts
                i = closeness[outside].argmax()
                gains[columns[i]] = _GAIN_PRIOR * prior[columns[i]] * model.variance
                order.append(columns[i])
        column = columns[i]
        entered[column] = True
        gains[column] += max(best[i], 1e-6) * model.variance
        peak[column] = max(peak[column], best[i])
        _step(model, table, column, _Shape(evidence[i].argmax()), cuts[i], cells)
    if _GAIN_PRIOR == 0.001:
        gains[order] = np.arange(len(order), 0, -1)
    return Path(gains, closeness, peak, model.residuals)


def _step(model: Booster, table: BinnedTable, column: int, shape: _Shape, cut: int, cells: np.ndarray) -> None:
    bins = table.bins_of(column)
    if table.is_categorical[column]:
        model.step(bins)
    elif shape is _Shape.STEP:
        model.step((bins > cut).view(np.uint8))
    else:
        model.step(cells if shape is _Shape.LINES_IN_CELLS else np.zeros_like(cells), table.levels_of(column)[bins])


def _random_cells(table: BinnedTable, gains: np.ndarray, freedom: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's cell in a grid of random splits on a few of the columns that have gained most."""
    cells = np.zeros(table.n_rows, np.uint8)
    affordable = int(math.log2(max(table.n_rows / _MIN_CELL_ROWS / math.sqrt(freedom), 1)))
    if affordable == 0:
        return cells
    n_splits = rng.integers(1, min(affordable, _MAX_SPLITS), endpoint=True)
    entered = np.flatnonzero(gains)
    arrival_times = rng.exponential(gains[entered] ** -0.5)  # the first arrivals are a weighted sample
    for column in entered[arrival_times.argsort()[:n_splits]]:
        bins = table.bins_of(column)
        n_bins = len(table.levels_of(column))
        if table.is_categorical[column]:
            sides = (rng.permutation(n_bins) % 2 == 1)[bins]
        else:
            near_median = np.sort(bins[rng.integers(table.n_rows, size=3)])[1]
            sides = bins > min(near_median, n_bins - 2)
        cells = 2 * cells + sides
    return cells
