"""Residuals for thousands of classes, and their sums over candidates, without a number for each class."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from swar._kernels.terms import SparseTable


@dataclass(frozen=True)
class SparseSums:
    """A table of candidates x columns, in the form that `SparseTable` describes."""

    base_rates: np.ndarray
    scales: np.ndarray
    rest: sparse.csr_array

    def __add__(self, other: "SparseSums") -> "SparseSums":
        return SparseSums(self.base_rates, self.scales + other.scales, self.rest + other.rest)

    def __getitem__(self, candidates: np.ndarray) -> np.ndarray:
        """Their rows of the table, in full."""
        scale, squared_scale = self.scales[candidates].T
        table = self.rest[candidates].toarray()
        n_terms = len(self.base_rates)
        expected = np.outer(scale, self.base_rates)
        table[:, :n_terms] += expected
        if table.shape[1] > n_terms:
            table[:, n_terms:] += expected - np.outer(squared_scale, self.base_rates**2)
        return table

    def compiled(self) -> SparseTable:
        starts = self.rest.indptr.astype(np.int64)
        columns = self.rest.indices.astype(np.int32, copy=False)
        return SparseTable(self.base_rates, self.scales, starts, columns, self.rest.data)


class Exceptions(NamedTuple):
    """The rows that observe a term, or on which a feature moves it."""

    rows: np.ndarray  # in order
    changes: np.ndarray  # of its probability

    def changes_at(self, rows: np.ndarray) -> np.ndarray:
        """The changes at these rows, which are 0 where a row is no exception."""
        positions = np.searchsorted(self.rows, rows)
        return np.append(self.changes, 0)[positions] * (np.append(self.rows, -1)[positions] == rows)


class SparseVectors(NamedTuple):
    """As `ShardVectors`, on a shard of bits. A class is its own term.

    A cell expects scale[group] * base_rates, with the variances of those probabilities if it has that half, plus
    changes[group]. It has observed its label.
    """

    cell_of_row: np.ndarray
    group: np.ndarray
    label: np.ndarray
    base_rates: np.ndarray
    scale: np.ndarray
    changes: sparse.csr_array
    bounds: None = None

    @property
    def width(self) -> int:
        return self.changes.shape[1]

    def column(self, number: int) -> np.ndarray:
        """A number per cell."""
        is_variance, term = divmod(number, len(self.base_rates))
        p = self.scale * self.base_rates[term]
        of_groups = (p * (1 - p) if is_variance else p) + self.changes[:, [number]].toarray()[:, 0]
        return of_groups[self.group] - (self.label == number)

    def scales(self, rows: np.ndarray) -> np.ndarray:
        return self.scale[self.group[self.cell_of_row[rows]]]

    def exceptions(self, terms: list[int]) -> Iterator[Exceptions]:
        """The `Exceptions` of each of these terms."""
        counted = np.flatnonzero(self.cell_of_row >= 0).astype(np.int32)
        cells = self.cell_of_row[counted]
        moved = self.changes[:, terms][self.group[cells]].tocsc()
        observed = sparse.eye_array(len(self.base_rates), format="csr")[:, terms][self.label[cells]].tocsc()
        for number in range(len(terms)):
            own = slice(*moved.indptr[number : number + 2])
            changes = Exceptions(counted[moved.indices[own]], moved.data[own])
            observing = counted[observed.indices[slice(*observed.indptr[number : number + 2])]]
            rows = np.sort(np.concatenate([changes.rows, observing]))
            rows = rows[np.diff(rows, prepend=-1) > 0]
            yield Exceptions(rows, changes.changes_at(rows))

    def sums(self, candidates: np.ndarray, rows: np.ndarray, n_candidates: int) -> SparseSums:
        """Each candidate's sum of vectors, from each pair of a candidate and a row on which it holds."""
        cells = self.cell_of_row[rows]
        n_pairs = len(cells)
        # A counting sort by candidate. Repeats stay apart, since SciPy would need a slower sort to merge them.
        by_candidate = sparse.csc_array((cells, candidates, np.arange(n_pairs + 1)), (n_candidates, n_pairs)).tocsr()
        cells = by_candidate.data
        # One product adds both: a pair takes its group's changes, less a row of the identity for its label.
        n_groups, width = self.changes.shape
        addends = sparse.vstack([self.changes, -sparse.eye_array(len(self.base_rates), width)], "csr")
        taken = np.column_stack([self.group[cells], n_groups + self.label[cells]]).ravel()
        takes = sparse.csr_array(
            (np.ones(2 * n_pairs), taken, 2 * by_candidate.indptr), (n_candidates, addends.shape[0])
        )
        powers = np.zeros((addends.shape[0], 2))
        powers[:n_groups] = self.scale[:, None] ** [1, 2]
        return SparseSums(self.base_rates, takes @ powers, takes @ addends)
