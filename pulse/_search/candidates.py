"""Sums over the rows of every candidate of N+."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from pulse._basis import Basis
from pulse._data.labels import Labels, ShardLabels
from pulse._data.parts import Part
from pulse._data.vocabulary import Packed, Slots
from pulse._expansion import Extension, checked_extensions
from pulse._features import Conjunction, as_conjunction
from pulse._search.batches import NOTHING, Batch, Offers, Sweep, batches, plain_sums, valued_sums
from pulse._search.unions import Unions
from pulse._search.vectors import RowVectors, ShardVectors

Fingerprint = tuple[int, int]  # a conjunction's number of rows, and a hash of them and of its scalars
Tables = Iterator[tuple[Batch, np.ndarray]]


class Candidates:
    """Scores candidates on the steps that count, and remembers what does not depend on the weights."""

    def __init__(self, basis: Basis, labels: Labels, unions: Unions | None = None) -> None:
        self._basis, self._labels, self._unions = basis, labels, unions
        self.vocabulary, self._workers = basis._vocabulary, basis._encoded.workers
        self._allowed = np.zeros(self.vocabulary.n_slots, bool)
        self._allowed[basis._slots] = True
        self._parents: dict[Conjunction, Slots] = {}
        self._proper: dict[Slots, tuple[np.ndarray, np.ndarray]] = {}
        self._fingerprints: dict[Slots, Fingerprint] = {}

    def slots(self, conditions: Iterable) -> Slots:
        slots = self.vocabulary.slots(as_conjunction(conditions))
        if leaks := [slot for slot in slots if not self._allowed[slot % self.vocabulary.n_slots]]:
            leak = self.vocabulary.conditions(leaks)[0]
            raise ValueError(f"{leak} is not in the basis: only `given` channels are known at lag 0.")
        return slots

    def offers(self, extensions: Iterable[Extension]) -> dict[Slots, np.ndarray]:
        offers: dict[Slots, np.ndarray] = {}
        listed: dict[int, tuple[object, np.ndarray]] = {}  # by identity: one tuple often serves every parent
        for conditions_of_parent, conditions in checked_extensions(extensions):
            key = tuple(conditions_of_parent)
            if key not in self._parents:
                self._parents[key] = self.slots(key)
            if isinstance(conditions, Basis) and conditions._vocabulary is self.vocabulary:
                slots = conditions._slots
            elif isinstance(conditions, tuple) and id(conditions) in listed:
                slots = listed[id(conditions)][1]
            else:
                given = self.slots(conditions)
                slots = np.array([slot for slot in given if slot < self.vocabulary.n_slots], np.int32)
                if len(slots) == len(given):
                    listed[id(conditions)] = conditions, slots
                for union in given[len(slots) :]:  # scored as a parent
                    offers.setdefault(tuple(sorted({*self._parents[key], union})), NOTHING)
            earlier = offers.get(parent := self._parents[key], slots)
            offers[parent] = slots if earlier is slots else np.union1d(earlier, slots)
        return offers

    def fingerprints(self, conjunctions: Sequence[Slots]) -> list[Fingerprint]:
        """Conjunctions that hold on the same rows, with the same scalars, have the same fingerprint."""
        if new := list({slots for slots in conjunctions if slots not in self._fingerprints}):
            of_shard = partial(_fingerprint, self.vocabulary.pack(new))
            prints = self._workers.total(of_shard, self._basis._encoded.parts, self._labels.kept).tolist()
            for slots, (n_rows, code) in zip(new, prints, strict=True):
                self._fingerprints[slots] = n_rows, code + hash(tuple(self.vocabulary.factors(slots)))
        return [self._fingerprints[slots] for slots in conjunctions]

    def correlations(self, pairs: Sequence[tuple[int, int]]) -> list[float]:
        """Of each atom with itself, so many steps earlier."""
        n_atoms = self.vocabulary.n_atoms
        conjunctions = [slots for atom, lag in pairs for slots in [(atom,), (atom, atom + lag * n_atoms)]]
        rows, *counts = (n_rows for n_rows, _ in self.fingerprints([(), *conjunctions]))
        return [
            (both * rows - n * n) / max(n * (rows - n), 1) for n, both in zip(counts[::2], counts[1::2], strict=True)
        ]

    def implied(self, conjunctions: Sequence[Slots]) -> dict[Slots, list[int]]:
        """The plain slots that hold wherever each conjunction does."""
        implied: dict[Slots, list[int]] = {slots: [] for slots in conjunctions}
        for batch, table in self._counts(dict.fromkeys(conjunctions, self._basis._slots)):
            always = np.flatnonzero((table == batch.per_candidate(table[batch.starts[:-1]]))[:, 0] & (batch.slots >= 0))
            for owner, slot in zip(batch.owners(always).tolist(), batch.slots[always].tolist(), strict=True):
                implied[batch.parents[owner]].append(slot)
        return implied

    def sums(self, offers: Offers, vectors: RowVectors, min_support: float, fitted: Container[Slots] = ()) -> Tables:
        """Each batch with its table. Candidates on at most `min_support` rows, or all their parent's, may be absent.

        The best unions that extend a parent follow as parents of their own. A candidate with a scalar is scored for
        what it adds to its parent, if that is among the `fitted`.
        """
        if self.vocabulary.scalars:
            offers, valued = self._without_scalars(offers)
            yield from self._valued_tables(valued, vectors, fitted)
        sweeping = isinstance(offers, Sweep)
        # Counting rows first rules out many cells. For a narrow table, that pays only if its parent comes again.
        if not sweeping and (vectors.width > 2 or (len(self._basis) > 8_192 and not vectors.with_variances)):
            offers = self._pruned(offers, 0 if self._unions else min_support)
        wider: list[Slots] = []
        for batch, table in self.tables(offers, vectors):
            if self._unions and not sweeping:
                wider += self._unions.best(batch, table, vectors.with_variances)
            yield batch, table
        yield from self.tables({slots: NOTHING for slots in wider if slots not in offers}, vectors)

    def tables(self, offers: Offers, vectors: RowVectors) -> Tables:
        """Every candidate's sums, with each scalar taken as 1."""
        pending = batches(offers, vectors.width)
        while some := list(islice(pending, 64)):
            jobs = [partial(plain_sums, self.vocabulary.pack(b.parents), (b.starts, b.slots)) for b in some]
            yield from zip(some, self._totals(jobs, vectors), strict=True)

    def _totals(self, jobs: Sequence[partial], vectors: RowVectors) -> Iterator[np.ndarray]:
        return self._workers.totals(jobs, self._basis._encoded.parts, self._labels.kept, vectors.shards)

    def _counts(self, offers: Offers) -> Tables:
        return self.tables(offers, self._ones) if offers else iter(())

    @cached_property
    def _ones(self) -> RowVectors:
        return RowVectors(self._workers.keep(ShardVectors.ones, self._labels.kept), 1)

    def _pruned(self, offers: Offers, min_support: float) -> Offers:
        every_slot = self._basis._slots
        for batch, table in self._counts({p: every_slot for p in offers if p not in self._proper}):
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

    def _without_scalars(self, offers: Offers) -> tuple[Offers, Offers]:
        """The offers that have no scalar, and the others."""
        plain, valued = Sweep() if isinstance(offers, Sweep) else {}, {}
        for parent, slots in offers.items():
            is_scalar = slots % self.vocabulary.n_atoms >= self.vocabulary.first_scalar
            if self.vocabulary.factors(parent):
                valued[parent] = slots[~np.isin(slots, parent)]
                continue
            plain[parent] = slots[~is_scalar]
            if is_scalar.any():
                valued[parent] = slots[is_scalar]
        return plain, valued

    def _valued_tables(self, offers: Offers, vectors: RowVectors, fitted: Container[Slots]) -> Tables:
        for batch in batches(offers, vectors.width):
            factors = [self.vocabulary.factors(parent) for parent in batch.parents]
            lists = self.vocabulary.pack(batch.parents), (batch.starts, batch.slots)
            (table,) = self._totals([partial(valued_sums, *lists, factors, vectors.with_variances)], vectors)
            if vectors.with_variances:
                gradient, variance, covariance = np.hsplit(table, 3)
                own = batch.per_candidate(batch.starts[:-1])
                adjusted = batch.per_candidate([parent in fitted for parent in batch.parents]) & (batch.slots >= 0)
                slope = covariance / (variance[own] + 1e-300) * adjusted[:, None]
                table = np.hstack([gradient - slope * gradient[own], variance - slope * covariance])
            valued = (batch.slots >= 0) | batch.per_candidate([bool(each) for each in factors])
            yield replace(batch, valued=valued.astype(np.uint8)), table


def _fingerprint(packed: Packed, part: Part, labels: ShardLabels) -> np.ndarray:
    return part.shard.fingerprint(*packed, labels.among, part.first_step)
