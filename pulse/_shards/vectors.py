"""The per-row vectors whose sums over a candidate's rows score it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pulse._execution.workers import Held
from pulse._shards.outcomes import ShardLabels


class ShardVectors(NamedTuple):
    """One shard's vectors. The rows of a cell share theirs, in the form that `candidate_sums` describes."""

    cell_of_row: np.ndarray
    group: np.ndarray
    label: np.ndarray
    weight: np.ndarray | None
    expected: np.ndarray
    observed: np.ndarray
    bounds: np.ndarray | None = None  # as in `ShardLabels`. Each step of a row has the row's vector

    @property
    def width(self) -> int:
        return self.expected.shape[1]

    @classmethod
    def listed(cls, cell_of_row: np.ndarray, vectors: np.ndarray, bounds: np.ndarray | None = None) -> Self:
        """From a plain table, in which cell i has vectors[i]."""
        cells = np.arange(len(vectors), dtype=np.int32)
        vectors = np.ascontiguousarray(vectors, float)
        nothing_observed = np.empty((1, 0), np.int32)
        return cls(
            cell_of_row.astype(np.int32, copy=False),
            cells,
            np.zeros_like(cells),
            None,
            vectors,
            nothing_observed,
            bounds,
        )

    @classmethod
    def ones(cls, labels: ShardLabels) -> Self:
        """Vectors whose sums count the rows."""
        if labels.weights is None:
            return cls.listed(np.minimum(labels.classes, 0), np.ones((1, 1)), labels.bounds)
        weights, ranks = np.unique(labels.weights, return_inverse=True)
        return cls.listed(ranks, weights[:, None])

    def of_cells(self) -> np.ndarray:
        """The vectors in full: cells x width."""
        vectors = self.expected[self.group]
        observed = self.observed[self.label]
        cells, nth = np.nonzero(observed >= 0)
        vectors[cells, observed[cells, nth]] -= 1
        return vectors if self.weight is None else vectors * self.weight[:, None]

    def column(self, number: int) -> np.ndarray:
        """One column of `of_cells`, where no cell has a weight."""
        return self.expected[self.group, number] - (self.observed == number).any(axis=1)[self.label]

    def by_sign(self) -> Self:
        """Vectors twice as wide: the positive parts, then the negative parts' sizes."""
        vectors = self.of_cells()
        return self.listed(self.cell_of_row, np.maximum(np.hstack([vectors, -vectors]), 0), self.bounds)


@dataclass(frozen=True)
class RowVectors:
    """A vector for each row of the whole log, such as a fit's residuals."""

    shards: Held[Any]  # of `ShardVectors`, unless it `is_sparse`
    width: int
    with_variances: bool = False  # whether the second half of the columns are the first half's variances
    bound: float = 1  # on the size of any number that one step adds
    is_sparse: bool = False  # whether they are `SparseVectors`
