"""One number for each cell, for selectors that take neither text nor gaps."""

import numpy as np
from sklearn.impute import SimpleImputer

from swar._comparison.table import Matrix, Table, stored_values
from swar._comparison.task import CLASSIFICATION

_PRIOR_ROWS = 10  # a category's mean is drawn towards the overall one, as if by this many average rows
_N_PARTS = 5  # of the rows: each part's categories are encoded from the other parts' targets


def numeric_inputs(table: Table, rows: np.ndarray, seed: int) -> Matrix:
    """A gap becomes its column's median, and a category the mean target of other rows that have it.

    So each column stays one column, and a size counts the user's own. Only `rows` are looked at.
    """
    values = table.values[rows]
    y = table.y[rows]
    units = rows if table.groups is None else table.groups[rows]
    _, unit_of_row = np.unique(units, return_inverse=True)
    part_of_row = np.random.default_rng(seed).permutation(unit_of_row.max() + 1)[unit_of_row] % _N_PARTS
    for j in np.flatnonzero(table.is_category):
        codes = values[:, j].astype(np.intp)
        target = _class_scores(codes, y) if table.task == CLASSIFICATION else y
        values[:, j] = _means_in_other_parts(codes, target, part_of_row)
    if np.isnan(stored_values(values)).any():
        return SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(values)
    return values


def _class_scores(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's class as a number from 0, on the axis along which the categories' class shares differ most."""
    counts = np.zeros((codes.max() + 1, y.max() + 1))
    np.add.at(counts, (codes, y), 1)
    sizes = counts.sum(axis=1, keepdims=True)
    excess = (counts - sizes * counts.sum(axis=0) / len(y)) / np.sqrt(sizes + _PRIOR_ROWS)
    axis = np.linalg.svd(excess, full_matrices=False).Vh[0]
    return (axis - axis.min())[y]


def _means_in_other_parts(codes: np.ndarray, target: np.ndarray, part_of_row: np.ndarray) -> np.ndarray:
    """A row's own target stays out of its mean, and so do its group's, or a column of ids would look perfect."""
    sums = np.zeros((codes.max() + 1, _N_PARTS))
    counts = np.zeros_like(sums)
    np.add.at(sums, (codes, part_of_row), target - target.mean())
    np.add.at(counts, (codes, part_of_row), 1)
    other_sums = sums.sum(axis=1, keepdims=True) - sums
    other_counts = counts.sum(axis=1, keepdims=True) - counts
    # Against the other parts' own mean, which is low where a part's is high, and so would give the target away.
    differences = other_sums / other_counts.clip(1) - other_sums.sum(axis=0) / other_counts.sum(axis=0).clip(1)
    return target.mean() + (differences * other_counts / (other_counts + _PRIOR_ROWS))[codes, part_of_row]
