"""Sums over the rows of every candidate of N+, in batches of bounded size."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple, Self

import numpy as np

from pulse._basis import Basis
from pulse._data.encoded import EncodedHistory, Slots, pack
from pulse._expansion import Extension
from pulse._features import Conjunction
from swar._kernels.expansion import candidate_sums

BATCH_CELLS = 2**18  # small parents are batched until their table has this many numbers
PARENT_CELLS = 2**23  # a parent with a larger table is split
ALONE = np.array([-1], np.int32)

Offers = Mapping[Slots, np.ndarray]  # each parent, with the slots that may extend it
Fingerprint = tuple[int, int]  # a conjunction's number of rows, and a hash of them


class Cells(NamedTuple):
    """One shard's rows, in sets that share a group, a class and the number of steps that each row stands for."""

    of_row: np.ndarray
    group: np.ndarray
    label: np.ndarray
    weight: np.ndarray | None = None


@dataclass(frozen=True)
class RowVectors:
    """A vector per row, in the shared form that `candidate_sums` describes."""

    cells: Sequence[Cells]  # per shard
    expected: np.ndarray
    observed_columns: np.ndarray
    bound: float = 1  # on the size of any number that one step adds

    @classmethod
    def of_steps(cls, encoded: EncodedHistory, number: np.ndarray, vectors: np.ndarray, bound: float) -> Self:
        """Step t has vectors[number[t]]."""
        groups = np.arange(len(vectors), dtype=np.int32)
        cells = [Cells(number[span].astype(np.int32), groups, 0 * groups) for span in encoded.spans]
        return cls(cells, np.ascontiguousarray(vectors, float), np.empty((1, 0), np.int32), bound)


@dataclass(frozen=True)
class Batch:
    """Candidate i is parents[p] AND slots[i], for starts[p] <= i < starts[p + 1]. The first is the parent alone."""

    parents: list[Slots]
    starts: np.ndarray
    slots: np.ndarray

    def per_candidate(self, per_parent: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.repeat(per_parent, np.diff(self.starts))

    def owners(self, candidates: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, candidates, side="right") - 1

    def conjunctions(self, candidates: np.ndarray) -> list[Slots]:
        owners = self.owners(candidates)
        return [
            extended(self.parents[p], slot)
            for p, slot in zip(owners.tolist(), self.slots[candidates].tolist(), strict=True)
        ]


def extended(parent: Slots, slot: int) -> Slots:
    return parent if slot < 0 or slot in parent else tuple(sorted((*parent, slot)))


class Candidates:
    """Scores candidates on the steps of one mask, and remembers what does not depend on the weights."""

    def __init__(self, basis: Basis, among: np.ndarray) -> None:
        self._basis, self._encoded = basis, basis._encoded
        self.n_atoms = self._encoded.n_atoms
        self.row_sets = self._encoded.row_sets(among)
        self._allowed = np.zeros((self._encoded.horizon + 1) * self._encoded.n_atoms, bool)
        self._allowed[basis._slots] = True
        self._parents: dict[Conjunction, Slots] = {}
        self._proper: dict[Slots, tuple[np.ndarray, np.ndarray]] = {}
        self._fingerprints: dict[Slots, Fingerprint] = {}

    def slots(self, conditions: Iterable) -> Slots:
        slots = self._encoded.slots(conditions)
        if not self._allowed[list(slots)].all():
            leak = self._encoded.conditions(slot for slot in slots if not self._allowed[slot])[0]
            raise ValueError(f"{leak} is not in the basis: only `given` channels are known at lag 0.")
        return slots

    def offers(self, extensions: Iterable[Extension]) -> dict[Slots, np.ndarray]:
        offers: dict[Slots, np.ndarray] = {}
        listed: dict[int, tuple[object, np.ndarray]] = {}  # by identity: one tuple often serves every parent
        for conditions_of_parent, conditions in extensions:
            key = tuple(conditions_of_parent)
            if key not in self._parents:
                self._parents[key] = self.slots(key)
            if isinstance(conditions, Basis) and conditions._encoded is self._encoded:
                slots = conditions._slots
            elif isinstance(conditions, tuple) and id(conditions) in listed:
                slots = listed[id(conditions)][1]
            else:
                slots = np.array(self.slots(conditions), np.int32)
                listed[id(conditions)] = conditions, slots
            earlier = offers.get(parent := self._parents[key], slots)
            offers[parent] = slots if earlier is slots else np.union1d(earlier, slots)
        return offers

    def fingerprints(self, conjunctions: Sequence[Slots]) -> list[Fingerprint]:
        """Conjunctions that hold on the same rows have the same fingerprint."""
        if new := list({slots for slots in conjunctions if slots not in self._fingerprints}):
            encoded, packed = self._encoded, pack(new)
            parts = encoded.workers.map(
                lambda n: encoded.shards[n].fingerprint(*packed, self.row_sets[n], encoded.spans[n].start),
                range(len(encoded.shards)),
            )
            self._fingerprints.update(zip(new, map(tuple, np.add.reduce(list(parts)).tolist()), strict=True))
        return [self._fingerprints[slots] for slots in conjunctions]

    def persists(self, slot: int, other: int) -> bool:
        """For one atom at two lags: whether they correlate, as a slow channel's do."""
        atom = slot % self.n_atoms
        (rows, _), (alone, _), (both, _) = self.fingerprints([(), (atom,), (atom, atom + abs(other - slot))])
        return slot == other or both * rows - alone * alone > 0.3 * alone * (rows - alone)

    def implied(self, conjunctions: Sequence[Slots]) -> dict[Slots, list[int]]:
        """The slots that hold wherever each conjunction does."""
        implied: dict[Slots, list[int]] = {slots: [] for slots in conjunctions}
        for batch, table in self._tables(dict.fromkeys(conjunctions, self._basis._slots), self._ones):
            always = np.flatnonzero(
                (table[:, 0] == batch.per_candidate(table[batch.starts[:-1], 0])) & (batch.slots >= 0)
            )
            for owner, slot in zip(batch.owners(always).tolist(), batch.slots[always].tolist(), strict=True):
                implied[batch.parents[owner]].append(slot)
        return implied

    def sums(self, offers: Offers, vectors: RowVectors, min_support: float) -> Iterator[tuple[Batch, np.ndarray]]:
        """Each batch with its table. Candidates on at most `min_support` rows, or all their parent's, may be absent."""
        # Where tables are large, counting rows first rules out most of their cells.
        if vectors.expected.shape[1] > 2 or len(self._basis) > 8_192:
            offers = self._pruned(offers, min_support)
        return self._tables(offers, vectors)

    @cached_property
    def _ones(self) -> RowVectors:
        weights, ranks = self._encoded.weight_ranks()
        return RowVectors.of_steps(self._encoded, ranks, weights[:, None], 1)

    def _pruned(self, offers: Offers, min_support: float) -> Offers:
        every_slot = self._basis._slots
        for batch, table in self._tables({p: every_slot for p in offers if p not in self._proper}, self._ones):
            support = table[:, 0].astype(np.int64)
            proper = np.flatnonzero((support > 0) & (support < batch.per_candidate(support[batch.starts[:-1]])))
            bounds, slots, support = np.searchsorted(proper, batch.starts), batch.slots[proper], support[proper]
            for parent, begin, end in zip(batch.parents, bounds[:-1], bounds[1:], strict=True):
                self._proper[parent] = slots[begin:end], support[begin:end]
        pruned, mask, masked = {}, self._allowed, every_slot
        for parent, offered in offers.items():
            slots, support = self._proper[parent]
            if offered is not masked:
                mask, masked = np.zeros_like(mask), offered
                mask[offered] = True
            pruned[parent] = slots[(support > min_support) & mask[slots]]
        return pruned

    def _tables(self, offers: Offers, vectors: RowVectors) -> Iterator[tuple[Batch, np.ndarray]]:
        shards = self._encoded.shards

        def sum_shard(task: tuple[Batch, int]) -> np.ndarray:
            batch, n = task
            of_row, group, label, weight = vectors.cells[n]
            return candidate_sums(
                shards[n], self.row_sets[n], *pack(batch.parents), batch.starts, batch.slots,
                of_row, group, label, weight, vectors.expected, vectors.observed_columns,
            )  # fmt: skip

        batches = _batches(offers, vectors.expected.shape[1])
        while some := list(islice(batches, 64)):
            tables = self._encoded.workers.map(sum_shard, list(product(some, range(len(shards)))))
            for batch in some:
                total = next(tables)
                for table in islice(tables, len(shards) - 1):
                    total += table
                yield batch, total


def _batches(offers: Offers, width: int) -> Iterator[Batch]:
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
