"""How many of the ranked columns does a prediction need?

Genes, words and pixels are many weak columns that help together, though none passes a test alone. To see that, the
columns are ranked anew within each fold, and a linear model is fitted to the best 2, 4, 8 and so on.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.metrics import r2_score, roc_auc_score

from swar._selection.encoding import INDICATOR_VALUE
from swar._selection.fast.committee import z_score
from swar._selection.fast.folds import MEMBERS, whole_groups
from swar._selection.ranking.binning import BinnedTable
from swar._selection.ranking.booster import Booster
from swar._selection.ranking.rank import MIN_BOOSTED_COLUMNS, order_by
from swar._selection.ranking.stagewise import boost
from swar._selection.sample import Sample

_AMPLE_ROWS_PER_INPUT = 20  # with more, the tests of single columns miss nothing that counts
_MIN_ROWS = 5 * MEMBERS  # five for each fold
_MAX_LOST_SCORE = 0.01  # of the best size's AUC, accuracy or R²
_BOOTSTRAP_DRAWS = 16  # for the standard error of a loss of score
_MIN_Z_SCORE = 1.5  # to keep more columns than the tests found
_MIN_Z_SCORE_FROM_NONE = 2.5  # stricter, so that noise gives an empty selection
_MAX_RIDGE_ITERATIONS = 30
_RIDGE_TOLERANCE = 0.02  # the solver stops at this share of the first gradient's length


def n_columns_needed(table: BinnedTable, sample: Sample, n_found: int) -> int:
    """The fewest that predict about as well as any number, or `n_found` if more are not clearly better."""
    n_varying = int(np.count_nonzero(table.widths))
    n_independent = sample.n_rows if sample.groups is None else sample.groups.max() + 1
    if n_found == n_varying or not _MIN_ROWS <= n_independent < _AMPLE_ROWS_PER_INPUT * table.widths.sum():
        return n_found
    rng = np.random.default_rng(0)  # the same folds in every fit, so that no seed doubles the selection
    groups = _equal_rows(table, rng) if sample.groups is None else sample.groups
    if groups.max() < MEMBERS - 1:
        return n_found
    powers = [2**exponent for exponent in range(n_varying.bit_length())]
    sizes = [n_found, *(size for size in powers if n_found < size < n_varying), n_varying]
    predictions = _held_out_predictions(table, sample, groups, sizes, rng)

    errors = np.square(predictions - sample.y).sum(axis=2) * sample.row_weights
    savings = errors[0] - errors[errors.sum(axis=1).argmin()]
    min_z_score = _MIN_Z_SCORE if n_found else _MIN_Z_SCORE_FROM_NONE
    if z_score(torch.from_numpy(savings), torch.from_numpy(groups)) <= min_z_score:
        return n_found
    return sizes[_first_as_good_as_the_best(sample, predictions, groups, rng)]


def _first_as_good_as_the_best(
    sample: Sample, predictions: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> int:
    """Its index. It needs a standard error to spare, or on few rows some small size would pass by luck."""
    best = int(np.argmax([_score(sample, predicted, sample.row_weights) for predicted in predictions]))
    redrawn_weights = sample.row_weights * rng.exponential(size=(_BOOTSTRAP_DRAWS, groups.max() + 1))[:, groups]

    def scores(index: int) -> np.ndarray:
        return np.array([_score(sample, predictions[index], weights) for weights in redrawn_weights])

    best_scores = scores(best)
    for index in range(best):
        losses = best_scores - scores(index)
        if losses.mean() + losses.std() <= _MAX_LOST_SCORE:
            return index
    return best


def _score(sample: Sample, predicted: np.ndarray, weights: np.ndarray) -> float:
    """R² for numbers, AUC for two classes, and accuracy for more."""
    if not sample.classification:
        return r2_score(sample.y, predicted, sample_weight=weights)
    if sample.y.shape[1] == 2:
        return roc_auc_score(sample.y[:, 1], predicted[:, 1], sample_weight=weights)
    return np.average(predicted.argmax(axis=1) == sample.y.argmax(axis=1), weights=weights)


def _equal_rows(table: BinnedTable, rng: np.random.Generator) -> np.ndarray:
    """One number for all repeats of a row. Held out apart, they would reward any columns that tell rows apart."""
    bin_hashes = rng.random(len(table.counts))
    first_bins = np.repeat(table.bin_starts[:-1], np.diff(table.starts))
    return pd.factorize(np.bincount(table.rows, bin_hashes[first_bins + table.bins], table.n_rows))[0]


def _held_out_predictions(
    table: BinnedTable, sample: Sample, groups: np.ndarray, sizes: list[int], rng: np.random.Generator
) -> np.ndarray:
    """(sizes, rows, outputs)."""
    predictions = np.empty((len(sizes), *sample.y.shape), np.float32)
    shuffled = rng.permutation(sample.n_rows)
    for fold in whole_groups(groups[shuffled]):
        held_out = np.zeros(sample.n_rows, bool)
        held_out[shuffled[fold]] = True
        weights = sample.row_weights * ~held_out
        model = Booster(replace(sample, weights=weights))
        order = order_by(table, boost(table, model, MIN_BOOSTED_COLUMNS))
        inputs = _linear_inputs(table, order)
        ends = np.r_[0, table.widths[order].cumsum()]
        for predicted, size in zip(predictions, sizes, strict=True):
            predicted[held_out] = _ridge(inputs[:, : ends[size]], sample.y, weights, penalty=size)[held_out]
    return predictions


def _linear_inputs(table: BinnedTable, order: np.ndarray) -> sparse.csc_array:
    """The columns in this order. Numbers are standardised, but shifted so that zeros stay zeros."""
    column = np.repeat(np.arange(table.n_columns, dtype=np.int32), np.diff(table.starts))
    first_input = np.empty(table.n_columns, np.int32)
    first_input[order] = table.widths[order].cumsum() - table.widths[order]
    shifted = table.levels - np.repeat(table.levels[table.bin_starts[:-1] + table.zero_bins], table.n_bins)
    is_category = table.is_categorical[column]
    values = np.where(is_category, INDICATOR_VALUE, shifted.astype(np.float32)[table.bin_starts[column] + table.bins])
    positions = first_input[column] + is_category * table.bins
    varies = table.widths[column] > 0
    shape = table.n_rows, table.widths.sum()
    return sparse.csc_array((values[varies], (table.rows[varies], positions[varies])), shape)


def _ridge(x: sparse.csc_array, y: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """Predictions for every row, by conjugate gradients.

    A penalty equal to the number of columns expects them to explain half of the variance, and needs no tuning.
    """
    row_weights = weights.astype(np.float32)[:, None]
    shares = row_weights.T / row_weights.sum()
    residuals = (y - shares @ y).astype(np.float32)
    gradient = x.T @ (row_weights * residuals)
    direction = gradient
    norms = np.square(gradient).sum(axis=0)
    small_enough = _RIDGE_TOLERANCE**2 * norms.sum()
    tiny = np.finfo(np.float32).tiny
    for _ in range(_MAX_RIDGE_ITERATIONS):
        if norms.sum() <= small_enough:
            break
        change = x @ direction
        change -= shares @ change
        curvature = x.T @ (row_weights * change) + penalty * direction
        steps = norms / np.maximum((direction * curvature).sum(axis=0), tiny)
        residuals -= steps * change
        gradient = gradient - steps * curvature
        last_norms = norms
        norms = np.square(gradient).sum(axis=0)
        direction = gradient + norms / np.maximum(last_norms, tiny) * direction
    return y - residuals
