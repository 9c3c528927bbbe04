"""Candidates of N+ in batches of bounded size, and their sums on one shard."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pulse._conditions.vocabulary import Ids, Packed
from pulse._shards.bit_parts import BitPart
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part
from pulse._shards.sparse_vectors import SparseSums, SparseVectors
from pulse._shards.vectors import ShardVectors
from swar._kernels.expansion import candidate_rows

MIN_BATCH_NUMBERS = 2**18  # small parents are batched until their table has this many numbers
MAX_PARENT_NUMBERS = 2**23  # a parent with a larger table is split
SPARSE_WIDTH = 4  # a candidate's sparse sums are batched as so many numbers
ALONE = np.array([-1], np.int32)  # adds no condition to the parent
NOTHING = np.empty(0, np.int32)

Offers = Mapping[Ids, np.ndarray]  # each parent, with the sorted plain conditions that may extend it


@dataclass(frozen=True)
class Batch:
    """Candidate i is parents[p] AND added[i], for starts[p] <= i < starts[p + 1]. The first is the parent alone."""

    parents: list[Ids]
    starts: np.ndarray
    added: np.ndarray
    has_scalar: np.ndarray | None = None  # per candidate

    @property
    def parent_rows(self) -> np.ndarray:
        """The candidates that are a parent alone."""
        return self.starts[:-1]

    def spans(self) -> Iterator[tuple[Ids, slice]]:
        """Each parent, with its candidates."""
        return zip(self.parents, map(slice, self.starts[:-1], self.starts[1:]), strict=True)

    def per_candidate(self, per_parent: Sequence[float] | np.ndarray) -> np.ndarray:
        """Each parent's value, repeated for each of its candidates."""
        return np.repeat(per_parent, np.diff(self.starts), axis=0)

    def parent_numbers(self, candidates: np.ndarray) -> np.ndarray:
        """For each of these candidates, the position of its parent in `parents`."""
        return np.searchsorted(self.starts, candidates, side="right") - 1

    def conjunctions(self, candidates: np.ndarray) -> list[Ids]:
        pairs = zip(self.parent_numbers(candidates).tolist(), self.added[candidates].tolist(), strict=True)
        return [extended(self.parents[number], condition) for number, condition in pairs]


Table = np.ndarray | SparseSums  # a row of sums per candidate
Tables = Iterator[tuple[Batch, Any]]  # each batch, with its `Table`


def extended(parent: Ids, condition: int) -> Ids:
    """The parent AND the condition. A negative one, as in ALONE, adds nothing."""
    return parent if condition < 0 or condition in parent else tuple(sorted((*parent, condition)))


def batches(offers: Offers, width: int) -> Iterator[Batch]:
    """The offers' candidates, in batches whose tables of `width` numbers per candidate have a bounded size."""
    most_per_parent = max(MAX_PARENT_NUMBERS // width, 1)
    parents: list[Ids] = []
    pieces: list[np.ndarray] = []
    starts = [0]
    for parent, offered in offers.items():
        for first in range(0, max(len(offered), 1), most_per_parent):
            parents.append(parent)
            pieces.append(ALONE)
            pieces.append(offered[first : first + most_per_parent])
            starts.append(starts[-1] + 1 + len(pieces[-1]))
            if starts[-1] * width >= MIN_BATCH_NUMBERS:
                yield Batch(parents, np.array(starts), np.concatenate(pieces))
                parents = []
                pieces = []
                starts = [0]
    if parents:
        yield Batch(parents, np.array(starts), np.concatenate(pieces))


def plain_sums(
    parents: Packed, starts: np.ndarray, added: np.ndarray, part: Part, labels: ShardLabels, vectors: ShardVectors
) -> np.ndarray:
    """Each candidate's sum of the rows' vectors, with any scalar taken as 1."""
    return part.sums(parents, starts, added, labels, vectors)


def sparse_sums(
    parents: Packed, starts: np.ndarray, added: np.ndarray, part: BitPart, labels: ShardLabels, vectors: SparseVectors
) -> SparseSums:
    """As `plain_sums`, for so many classes that a number for each would be too slow."""
    candidates, rows = candidate_rows(part.shard, labels.among, parents.starts, parents.items, starts, added)
    return vectors.sums(candidates, rows, len(added))
