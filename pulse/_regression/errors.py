"""A linear model's errors on the rows of one shard."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from pulse._search.groups import Grouped, sums_by
from pulse._shards.outcomes import ShardLabels
from pulse._shards.vectors import ShardVectors


@dataclass(frozen=True)
class Histogram:
    """Of errors, rounded to whole levels."""

    levels: np.ndarray
    sums: np.ndarray  # of the errors themselves
    rows: np.ndarray

    def __add__(self, other: "Histogram") -> "Histogram":
        levels, numbers = np.unique(np.concatenate([self.levels, other.levels]), return_inverse=True)
        sums = np.bincount(numbers, np.concatenate([self.sums, other.sums]))
        return Histogram(levels, sums, np.bincount(numbers, np.concatenate([self.rows, other.rows])))

    def means_and_rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self.sums / self.rows, self.rows


def histogram(width: float, x: np.ndarray, grouped: Grouped, labels: ShardLabels) -> Histogram:
    return _rounded(_errors(x, grouped, labels)[1], width)[1]


def shard_vectors(
    width: float, deviation: float | None, x: np.ndarray, grouped: Grouped, labels: ShardLabels
) -> ShardVectors:
    """Errors that round alike at that width share their mean. With a deviation, they are in it, and have variances."""
    _, errors = _errors(x, grouped, labels)
    numbers = np.arange(len(errors))
    if width:
        numbers, rounded = _rounded(errors, width)
        errors, _ = rounded.means_and_rows()
    cell_of_row = np.full(len(labels.classes), -1, np.int32)
    cell_of_row[labels.classes >= 0] = numbers
    columns = [errors] if deviation is None else [errors / deviation, np.ones(len(errors))]
    return ShardVectors.listed(cell_of_row, np.column_stack(columns), labels.bounds)


def weighted_squared_errors(x: np.ndarray, grouped: Grouped, labels: ShardLabels) -> np.ndarray:
    """Per feature, their sum times its value; and below that, times its value's square."""
    design = grouped.table.design
    groups, errors = _errors(x, grouped, labels)
    of_groups = sums_by(groups, errors**2, design.n_groups)
    return np.array([design.sums(of_groups), design.power(2).sums(of_groups)])


def _errors(x: np.ndarray, grouped: Grouped, labels: ShardLabels) -> tuple[np.ndarray, np.ndarray]:
    """The group and the error of each row that counts."""
    counts = labels.classes >= 0
    groups = grouped.table.cells.group[grouped.cell_of_row[counts]]
    return groups, grouped.table.design.times(x)[groups] - cast(np.ndarray, labels.values)[counts]


def _rounded(errors: np.ndarray, width: float) -> tuple[np.ndarray, Histogram]:
    """With each error's place in the histogram."""
    numbers, levels = pd.factorize(np.rint(errors / width).astype(np.int64))
    return numbers, Histogram(levels, np.bincount(numbers, errors), np.bincount(numbers))
