"""Candidates of N+ in batches of bounded size, and their sums on one shard."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pulse._data.labels import ShardLabels
from pulse._data.parts import Factors, Part
from pulse._data.vocabulary import Packed, Slots, pack
from pulse._search.vectors import ShardVectors
from swar._kernels.expansion import candidate_sums

BATCH_CELLS = 2**18  # small parents are batched until their table has this many numbers
PARENT_CELLS = 2**23  # a parent with a larger table is split
ALONE, NOTHING = np.array([-1], np.int32), np.empty(0, np.int32)

Offers = Mapping[Slots, np.ndarray]  # each parent, with the sorted plain slots that may extend it


class Sweep(dict[Slots, np.ndarray]):
    """Offers with too many parents to remember anything of each."""


@dataclass(frozen=True)
class Batch:
    """Candidate i is parents[p] AND slots[i], for starts[p] <= i < starts[p + 1]. The first is the parent alone."""

    parents: list[Slots]
    starts: np.ndarray
    slots: np.ndarray
    valued: np.ndarray | None = None  # which candidates have a scalar

    def per_candidate(self, per_parent: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.repeat(per_parent, np.diff(self.starts), axis=0)

    def owners(self, candidates: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, candidates, side="right") - 1

    def conjunctions(self, candidates: np.ndarray) -> list[Slots]:
        pairs = zip(self.owners(candidates).tolist(), self.slots[candidates].tolist(), strict=True)
        return [extended(self.parents[owner], slot) for owner, slot in pairs]


def extended(parent: Slots, slot: int) -> Slots:
    return parent if slot < 0 or slot in parent else tuple(sorted((*parent, slot)))


def batches(offers: Offers, width: int) -> Iterator[Batch]:
    parents: list[Slots] = []
    pieces: list[np.ndarray] = []
    starts, most = [0], max(PARENT_CELLS // width, 1)
    for parent, slots in offers.items():
        for first in range(0, max(len(slots), 1), most):
            parents.append(parent)
            pieces += ALONE, slots[first : first + most]
            starts.append(starts[-1] + 1 + len(pieces[-1]))
            if starts[-1] * width >= BATCH_CELLS:
                yield Batch(parents, np.array(starts), np.concatenate(pieces))
                parents, pieces, starts = [], [], [0]
    if parents:
        yield Batch(parents, np.array(starts), np.concatenate(pieces))


def plain_sums(
    parents: Packed, candidates: Packed, part: Part, labels: ShardLabels, vectors: ShardVectors
) -> np.ndarray:
    (parent_starts, parent_slots), (starts, slots) = parents, candidates
    return candidate_sums(part.shard, labels.among, parent_starts, parent_slots, starts, slots, *vectors)


def valued_sums(
    parents: Packed,
    candidates: Packed,
    factors: Factors,
    with_variances: bool,
    part: Part,
    labels: ShardLabels,
    vectors: ShardVectors,
) -> np.ndarray:
    """Like `plain_sums`, with gradients times the candidates' values, and variances times their squares.

    With variances, a third block of columns has each candidate's covariance with its parent.
    """
    shard, of_cells, (starts, slots) = part.shard, vectors.of_cells(), candidates
    n_terms, first_scalar = of_cells.shape[1] // (1 + with_variances), shard.n_atoms - len(part.scalars)
    table = np.zeros((len(slots), n_terms * (3 if with_variances else 1)))
    for number, of_parent in enumerate(factors):
        parent = pack([tuple(parents[1][parents[0][number] : parents[0][number + 1]])])
        rows, own = shard.evaluate(*parent, labels.among)[1], np.arange(starts[number], starts[number + 1])
        if not len(rows):
            continue
        per_row = of_cells[vectors.cell_of_row[rows]] * (value := part.product(of_parent, rows)[:, None])
        per_row[:, n_terms:] *= value
        is_scalar = (slots[own] >= 0) & (slots[own] % shard.n_atoms >= first_scalar)
        cell_of_row = np.zeros(shard.n_rows, np.int32)
        cell_of_row[rows] = np.arange(len(rows))
        offered = np.array([0, np.count_nonzero(~is_scalar)]), slots[own[~is_scalar]]
        sums = plain_sums(parent, offered, part, labels, ShardVectors.listed(cell_of_row, per_row))
        table[own[~is_scalar]] = np.hstack([sums, sums[:, n_terms:]])
        depth = np.asarray(shard.depth)[rows]
        for candidate in own[is_scalar]:
            lag, atom = divmod(slots[candidate], shard.n_atoms)
            factor = part.product([(lag, atom - first_scalar)], rows) * (depth >= lag)
            linear = factor @ per_row
            table[candidate] = np.r_[linear[:n_terms], factor**2 @ per_row[:, n_terms:], linear[n_terms:]]
    return table
