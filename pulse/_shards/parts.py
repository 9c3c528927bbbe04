"""What a search and a rule set ask of each shard, however it holds its events."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from pulse._conditions.vocabulary import Packed
from pulse._shards.outcomes import ShardLabels
from pulse._shards.vectors import ShardVectors


class DistinctRows(NamedTuple):
    """A *cell* is the rows on which the same conjunctions hold. With a scalar, each row is a cell of its own."""

    labels: ShardLabels  # whose runs of steps are cut wherever a conjunction begins or ends to hold
    cell_of_row: np.ndarray  # -1 where the row is only context
    first_rows: np.ndarray  # of each cell
    design: sparse.csc_array  # cells x conjunctions


class Runs(NamedTuple):
    """A shard's steps, in runs within which no conjunction changes."""

    bounds: np.ndarray | None  # as in `ShardLabels`; None if each run is one step
    lists: list[np.ndarray]  # per conjunction, the runs that count and on which it holds
    values: list[np.ndarray | None]  # likewise the product of its scalars there, if it has any


class Part(Protocol):
    """`BitPart` visits every step, and is fastest on plain conditions. `EventPart` skips the quiet ones."""

    def every_step(self) -> ShardLabels:
        """Labels under which all steps count, as class 0."""
        ...

    def activations(self, packed: Packed) -> sparse.csr_array:
        """steps x conjunctions: where a conjunction holds, the product of its scalars, or 1."""
        ...

    def distinct_rows(self, packed: Packed, labels: ShardLabels, n_classes: int) -> DistinctRows:
        """Unless `n_classes` is 1, a cell has one class. It always has one weight."""
        ...

    def runs(self, packed: Packed, labels: ShardLabels, cuts: np.ndarray) -> Runs:
        """A run also begins at each of the `cuts`."""
        ...

    def fingerprints(self, packed: Packed, labels: ShardLabels) -> np.ndarray:
        """Per conjunction, its number of rows and a hash of them. Both add up over shards."""
        ...

    def sums(
        self, parents: Packed, starts: np.ndarray, added: np.ndarray, labels: ShardLabels, vectors: ShardVectors
    ) -> np.ndarray:
        """For each candidate of a `Batch`, the sum of its steps' vectors, with any scalar taken as 1."""
        ...


def indicator(starts: np.ndarray, rows: np.ndarray, n_rows: int, dtype: type = bool) -> sparse.csc_array:
    if len(rows) < 2**31:
        starts = starts.astype(np.int32)  # else SciPy would copy the rows to 64 bits
    return sparse.csc_array((np.ones(len(rows), dtype), rows, starts), (n_rows, len(starts) - 1))
