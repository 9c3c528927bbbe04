"""A table with each value replaced by its bin. Zeros are not stored, so sparse and dense tables become the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from swar._kernels.histograms import bin_columns
from swar._selection.encoding import numbers_or_codes
from swar._selection.tables import Table, column_name, refuse_infinity

_QUANTILES = 32  # of a column's values other than zero; the bins' means then correlate with the values at 0.99
_DENSE_VALUES_PER_STORED = 2  # the memory that dense columns may take, for each stored value
_BLOCK_VALUES = 1 << 20  # of a dense table, converted at a time


@dataclass(frozen=True)
class BinnedTable:
    """Column j's values are `starts[j]` to `starts[j + 1]`, and its bins `bin_starts[j]` to `bin_starts[j + 1]`."""

    n_rows: int
    starts: np.ndarray
    rows: np.ndarray  # for each stored value
    bins: np.ndarray  # for each stored value, counted within its column
    bin_starts: np.ndarray
    counts: np.ndarray  # for each bin, its rows
    levels: np.ndarray  # for each bin, its mean, standardised within the column
    zero_bins: np.ndarray  # for each column, the bin of the rows that are not stored
    is_categorical: np.ndarray  # for each column, whether its bins have no order

    @classmethod
    def of(cls, table: Table) -> "BinnedTable":
        parts = [_binned(block, is_categorical) for block, is_categorical in _blocks(table)]
        n_stored, rows, is_categorical, bins, n_bins, zero_bins, counts, levels = map(
            np.concatenate, zip(*parts, strict=True)
        )
        starts = np.r_[0, n_stored.cumsum()]
        bin_starts = np.r_[0, n_bins.cumsum()]
        return cls(table.shape[0], starts, rows, bins, bin_starts, counts, levels, zero_bins, is_categorical)

    @property
    def n_columns(self) -> int:
        return len(self.zero_bins)

    @cached_property
    def n_bins(self) -> np.ndarray:
        return np.diff(self.bin_starts)

    @cached_property
    def widths(self) -> np.ndarray:
        """For each column, the inputs that a linear model needs: one for numbers, and one for each category."""
        return np.where(self.is_categorical, self.n_bins, 1) * (self.n_bins > 1)

    def affordable_columns(self, at_least: int) -> int:
        """How many columns may be made dense, for the memory to stay in proportion to the stored values."""
        return max(_DENSE_VALUES_PER_STORED * len(self.bins) // self.n_rows, at_least)

    def bins_of(self, column: int) -> np.ndarray:
        """For every row."""
        stored = slice(self.starts[column], self.starts[column + 1])
        bins = np.full(self.n_rows, self.zero_bins[column])
        bins[self.rows[stored]] = self.bins[stored]
        return bins

    def levels_of(self, column: int) -> np.ndarray:
        """For each of the column's bins."""
        return self.levels[self.bin_starts[column] : self.bin_starts[column + 1]]


def _blocks(table: Table) -> Iterator[tuple[sparse.csc_array, np.ndarray]]:
    """Runs of columns as numbers, and for each column whether those are the codes of categories."""
    n_rows, n_columns = table.shape
    step = n_columns if sparse.issparse(table) else max(_BLOCK_VALUES // n_rows, 1)
    for start in range(0, n_columns, step):
        columns = range(start, min(start + step, n_columns))
        values, is_categorical = _numbers(table, columns)
        infinite = np.flatnonzero(np.isinf(values.data))
        if len(infinite):
            refuse_infinity(column_name(table, start + np.searchsorted(values.indptr, infinite[0], "right") - 1))
        yield values, is_categorical


def _numbers(table: Table, columns: range) -> tuple[sparse.csc_array, np.ndarray]:
    no_categories = np.zeros(len(columns), bool)
    if sparse.issparse(table):
        values = sparse.csc_array(table, dtype=np.float64, copy=True)
        values.sum_duplicates()
        values.eliminate_zeros()
        return values, no_categories
    if not isinstance(table, pd.DataFrame):
        return _compressed(table[:, columns.start : columns.stop].T), no_categories
    block = table.iloc[:, columns.start : columns.stop]
    if all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in block.dtypes):
        return _compressed(block.to_numpy(np.float64).T), no_categories
    numbers, is_categorical = zip(*(numbers_or_codes(table, column) for column in columns), strict=True)
    return _compressed(np.stack(numbers)), np.array(is_categorical)


def _compressed(by_column: np.ndarray) -> sparse.csc_array:
    """From (columns, rows). SciPy's own conversion takes several times as long."""
    n_columns, n_rows = by_column.shape
    flat = by_column.ravel()
    positions = np.flatnonzero(flat != 0)
    starts = np.searchsorted(positions, n_rows * np.arange(n_columns + 1))
    return sparse.csc_array((flat[positions].astype(np.float64), positions % n_rows, starts), (n_rows, n_columns))


def _binned(values: sparse.csc_array, is_categorical: np.ndarray) -> tuple[np.ndarray, ...]:
    """One block's part of each array that `BinnedTable.of` joins."""
    starts = values.indptr.astype(np.int64)
    ordered = values.data.copy()
    for start, stop in pairwise(starts.tolist()):
        ordered[start:stop].sort()
    n_stored = np.diff(starts)
    rows_per_bin = np.where(is_categorical, 1, 1 + n_stored // _QUANTILES)
    binned = bin_columns(starts, values.data, ordered, rows_per_bin, values.shape[0])
    return n_stored, values.indices.astype(np.int32), is_categorical, *binned
