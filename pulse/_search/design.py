"""Which conjunctions hold in which groups of rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from swar._kernels.designs import column_sums, cross_products, row_sums
from swar._kernels.groups import merge_rows


class Design(NamedTuple):
    """A matrix of groups x conjunctions in CSC form, whose first column always holds.

    It has `values` only where a conjunction has a scalar. Plain arrays cost far less to make than SciPy's matrices.
    """

    starts: np.ndarray
    groups: np.ndarray
    values: np.ndarray | None
    n_groups: int

    @classmethod
    def with_constant(cls, matrix: sparse.csc_array, has_values: bool) -> Self:
        n_groups = matrix.shape[0]
        starts = np.concatenate([[0], matrix.indptr.astype(np.int64) + n_groups])
        groups = np.concatenate([np.arange(n_groups, dtype=np.int32), matrix.indices], dtype=np.int32)
        return cls(starts, groups, np.concatenate([np.ones(n_groups), matrix.data]) if has_values else None, n_groups)

    @classmethod
    def stacked(cls, designs: Sequence[Self]) -> Self:
        """One design with the groups of each of these in turn."""
        sizes = np.array([np.diff(each.starts) for each in designs])
        firsts = np.cumsum([0, *(each.n_groups for each in designs)]).tolist()
        columns = np.repeat(np.tile(np.arange(sizes.shape[1]), len(designs)), sizes.ravel())
        order = np.argsort(columns, kind="stable")
        groups = np.concatenate([each.groups + first for each, first in zip(designs, firsts, strict=False)])
        values = [each.values for each in designs if each.values is not None]
        starts = np.concatenate([[0], sizes.sum(axis=0).cumsum()])
        return cls(starts, groups[order], np.concatenate(values)[order] if values else None, firsts[-1])

    def merged(self) -> tuple[np.ndarray, Self]:
        """Each group's number among the distinct ones, and their design. With values, each counts as distinct."""
        if self.values is not None:
            return np.arange(self.n_groups, dtype=np.int32), self
        numbers, firsts, starts, groups = merge_rows(self.starts, self.groups, np.zeros(self.n_groups, np.int32), 1)
        return numbers, self._replace(starts=starts, groups=groups, n_groups=len(firsts))

    def matrix(self) -> sparse.csc_array:
        values = np.ones(len(self.groups)) if self.values is None else self.values
        starts = self.starts.astype(np.int32) if len(values) < 2**31 else self.starts  # else SciPy widens the groups
        return sparse.csc_array((values, self.groups, starts), (self.n_groups, len(self.starts) - 1))

    def take(self, columns: np.ndarray) -> Self:
        """The design with only these columns."""
        sizes = np.diff(self.starts)[columns]
        starts = np.concatenate([[0], sizes.cumsum()])
        spans = [slice(0), *map(slice, self.starts[columns].tolist(), self.starts[columns + 1].tolist())]
        groups = np.concatenate([self.groups[span] for span in spans])
        values = None if self.values is None else np.concatenate([self.values[span] for span in spans])
        return self._replace(starts=starts, groups=groups, values=values)

    def column_of_entries(self) -> np.ndarray:
        """Each entry's column. Beside `groups`, it gives the matrix in COO form."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def power(self, exponent: int) -> Self:
        """The design with each value raised to that power. With 0, it only says where a conjunction holds."""
        return self._replace(values=None if self.values is None or exponent == 0 else self.values**exponent)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """A number per group, from a weight per conjunction."""
        return row_sums(self.starts, self.groups, self.values, self.n_groups, weights)

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """A number per conjunction, from a weight per group."""
        return column_sums(self.starts, self.groups, self.values, weights)

    def cross_products(self, weights: np.ndarray) -> np.ndarray:
        """conjunctions x conjunctions, from a weight per group."""
        return cross_products(self.starts, self.groups, self.values, weights)
