"""Sums over the rows of every candidate of N+."""

from collections.abc import Container, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np

from pulse._conditions.vocabulary import Ids, Packed
from pulse._search.batches import (
    NOTHING,
    SPARSE_WIDTH,
    Batch,
    Offers,
    Tables,
    batches,
    extended,
    plain_sums,
    sparse_sums,
)
from pulse._search.problem import Key, Problem
from pulse._search.scalar_pairs import gains_with_partners
from pulse._search.scalar_sums import scalar_tables, split_by_scalars
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part
from pulse._shards.vectors import RowVectors, ShardVectors

BATCHES_AT_ONCE = 64  # bounds the memory of the tables that are under way
SUGGESTIONS_ALONE = 32  # conditions beyond the basis that are scored exactly, as features by themselves
SUGGESTIONS_PER_PARENT = 4  # and beside each parent, of which there may be hundreds

Fingerprint = tuple[int, int]  # a conjunction's number of rows, and a hash of them and of its scalars
Identity = tuple[Fingerprint, int]  # features that share it hold on the same rows, and have the same term


class Candidates:
    """Scores candidates on the steps that count, and remembers what does not depend on the weights."""

    def __init__(self, problem: Problem) -> None:
        self.vocabulary = problem.vocabulary
        self.n_events = problem.labels.encoded.source.n_events
        self.max_beam_width = problem.max_beam_width
        self._basis = problem.basis
        self._labels = problem.labels
        self._parts = problem.labels.encoded.parts
        self._workers = problem.labels.encoded.workers
        self._fingerprints: dict[Ids, Fingerprint] = {}
        self._splits: dict[Ids, tuple[np.ndarray, np.ndarray]] = {}  # the conditions that split a parent, and supports

    def fingerprints(self, conjunctions: Sequence[Ids]) -> list[Fingerprint]:
        if new := list({ids for ids in conjunctions if ids not in self._fingerprints}):
            of_shard = partial(_fingerprint, self.vocabulary.pack(new))
            totals = self._workers.total(of_shard, self._parts, self._labels.shards).tolist()
            for ids, (n_rows, code) in zip(new, totals, strict=True):
                self._fingerprints[ids] = n_rows, code + hash(tuple(self.vocabulary.factors(ids)))
        return [self._fingerprints[ids] for ids in conjunctions]

    def supports(self, conjunctions: Sequence[Ids]) -> list[int]:
        """The number of rows on which each conjunction holds."""
        return [n_rows for n_rows, _ in self.fingerprints(conjunctions)]

    def identities(self, keys: Sequence[Key]) -> list[Identity]:
        fingerprints = self.fingerprints([ids for ids, _ in keys])
        return [(fingerprint, term) for fingerprint, (_, term) in zip(fingerprints, keys, strict=True)]

    def distinct(self, keys: Sequence[Key], fitted: Sequence[Key]) -> list[Key]:
        """In order, the simplest of each set of identical features, unless one of the `fitted` is the same."""
        taken = set(self.identities(fitted))
        alike: dict[Identity, list[Key]] = {}
        for key, identity in zip(keys, self.identities(keys), strict=True):
            if identity not in taken:
                alike.setdefault(identity, []).append(key)
        return [self._simplest(same) for same in alike.values()]

    def sums(
        self,
        offers: Offers,
        vectors: RowVectors,
        min_support: float,
        fitted: Container[Ids] = (),
        is_pairs: bool = False,
    ) -> Tables:
        """Each candidate's sum of the `vectors` over its rows, batch by batch.

        Candidates on at most `min_support` rows, or on all their parent's, may be absent. The best conditions beyond
        the basis follow, each with its parent, as parents of their own.
        """
        if self.vocabulary.atoms.scalars:
            offers, with_scalars = split_by_scalars(offers, self.vocabulary)
            yield from scalar_tables(self._labels, with_scalars, vectors, fitted)
        if is_pairs:
            yield from self.tables(offers, vectors)
            return
        suggests = bool(self.vocabulary.domain.kinds)
        # With wide vectors, counting each candidate's rows first rules out more work than it takes.
        if vectors.width > 2 and not self.vocabulary.atoms.on_intervals:
            offers = self._pruned(offers, 0 if suggests else min_support)
        suggested: list[Ids] = []
        for batch, table in self.tables(offers, vectors):
            if suggests:
                suggested += self._suggestions(batch, table, vectors.with_variances)
            yield batch, table
        yield from self.tables({ids: NOTHING for ids in suggested if ids not in offers}, vectors)

    def tables(self, offers: Offers, vectors: RowVectors) -> Tables:
        """As `sums`, but for exactly the candidates on offer, and with any scalar taken as 1."""
        pending = batches(offers, SPARSE_WIDTH if vectors.is_sparse else vectors.width)
        of_shard = sparse_sums if vectors.is_sparse else plain_sums
        while some := list(islice(pending, BATCHES_AT_ONCE)):
            jobs = [partial(of_shard, self.vocabulary.pack(each.parents), each.starts, each.added) for each in some]
            totals = self._workers.totals(jobs, self._parts, self._labels.shards, vectors.shards)
            yield from zip(some, totals, strict=True)

    def gains_with_partners(self, scalars: np.ndarray, residuals: RowVectors) -> np.ndarray:
        return gains_with_partners(self._labels, scalars, residuals)

    def _simplest(self, keys: Sequence[Key]) -> Key:
        return keys[0] if len(keys) == 1 else min(keys, key=lambda key: self.vocabulary.complexity(key[0]))

    def _suggestions(self, batch: Batch, table: np.ndarray, with_variances: bool) -> Iterator[Ids]:
        for parent, span in batch.spans():
            added = batch.added[span][1:]
            if len(added) < 2:
                continue
            most = SUGGESTIONS_PER_PARENT if parent else SUGGESTIONS_ALONE
            best = self.vocabulary.suggestions(
                added, table[span], most, with_variances=with_variances, has_parent=bool(parent)
            )
            yield from (extended(parent, condition) for condition in best)

    @cached_property
    def _ones(self) -> RowVectors:
        return RowVectors(self._workers.hold_map(ShardVectors.ones, self._labels.shards), 1)

    def _pruned(self, offers: Offers, min_support: float) -> Offers:
        """The offers, less the conditions that leave a parent all of its rows, or at most `min_support`."""
        if new := {parent: self._basis for parent in offers if parent not in self._splits}:
            for batch, table in self.tables(new, self._ones):
                for parent, span in batch.spans():
                    supports = table[span, 0].astype(np.int64)
                    splits = (supports > 0) & (supports < supports[0])
                    self._splits[parent] = batch.added[span][splits], supports[splits]
        pruned = {}
        for parent, offered in offers.items():
            conditions, supports = self._splits[parent]
            conditions = conditions[supports > min_support]
            is_whole_basis = len(offered) == len(self._basis)
            pruned[parent] = conditions if is_whole_basis else conditions[np.isin(conditions, offered, kind="table")]
        return pruned


def _fingerprint(packed: Packed, part: Part, labels: ShardLabels) -> np.ndarray:
    return part.fingerprints(packed, labels)
