"""A shard as lists of events. Its work follows them, however many quiet steps lie between."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pulse._conditions.predicate import Clause
from pulse._conditions.vocabulary import Packed
from pulse._data.windows import first_rows
from pulse._shards.outcomes import ShardLabels, merged, runs_at
from pulse._shards.parts import DistinctRows, Runs, indicator
from pulse._shards.vectors import ShardVectors
from swar._kernels.interval_sums import interval_sums
from swar._kernels.intervals import EventShard

COLUMNS_AT_ONCE = 64  # of the vectors, since the kernel holds a running total of each for every run of steps


class Timings(NamedTuple):
    """The templates, as `interval_sums` takes them: without repeats, and in the order in which they share most work."""

    timings: np.ndarray  # a row of (nearest lag, furthest lag, at least, among) for each
    of_templates: np.ndarray  # each template's row there, with its bits inverted if it is negated

    @classmethod
    def of(cls, clauses: Sequence[Clause], n_lags: int) -> "Timings":
        rows = [(each.lags[0], each.lags[-1], each.at_least, each.among) for each in clauses]
        by_family = sorted(set(rows[n_lags:]), key=lambda row: (row[3], row[2], row[0], row[1]))  # lags sort last
        position = {row: n_lags + number for number, row in enumerate(by_family)}
        further = zip(rows[n_lags:], clauses[n_lags:], strict=True)
        numbers = [~position[row] if clause.negated else position[row] for row, clause in further]
        return cls(np.array(rows[:n_lags] + by_family, np.int64), np.array([*range(n_lags), *numbers], np.int32))


class Stretch(NamedTuple):
    """Steps that a stray time adds to a shard, with the events of their episode."""

    start: int
    stop: int
    times: np.ndarray
    atoms: np.ndarray

    def exposure_by_lag(self, atoms: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The part of the shard's exposure to these atoms, in each band of lags, that lies in this stretch."""
        times = self.times[np.isin(self.atoms, atoms)]
        return np.diff(np.clip(times[:, None] + edges, self.start, self.stop)).sum(axis=0, dtype=float)


class EventPart(NamedTuple):
    shard: EventShard
    first_step: int
    timings: Timings
    episode_starts: np.ndarray  # the first steps of the episodes that begin here
    episode_ends: np.ndarray  # and the last steps of those that end here
    n_busy_steps: int  # those that have a row of the log
    stretches: Sequence[Stretch]

    def outside_stretches(self, steps: np.ndarray) -> np.ndarray:
        """Those of these steps that lie in no stretch. They must have a row, as only a stretch's last step does."""
        return steps[~np.isin(steps, [each.stop - 1 for each in self.stretches])] if self.stretches else steps

    def every_step(self) -> ShardLabels:
        return ShardLabels.of_runs(np.array([0, self.shard.n_steps]), np.zeros(1, np.int32))

    def steps_of(self, packed: Packed) -> np.ndarray:
        """The steps on which the one packed conjunction holds."""
        (intervals,) = self.shard.evaluate(packed.starts, packed.items)
        return _listed(intervals)

    def activations(self, packed: Packed) -> sparse.csr_array:
        return _indicator(self.shard.evaluate(packed.starts, packed.items), self.shard.n_steps, float).tocsr()

    def distinct_rows(self, packed: Packed, labels: ShardLabels, n_classes: int) -> DistinctRows:
        """Each conjunction has a random number, and the XOR of those that hold names a cell (Zobrist hashing)."""
        assert labels.bounds is not None
        lists = self.shard.evaluate(packed.starts, packed.items)
        numbers = np.random.default_rng(0).integers(2**64, size=len(lists) + n_classes, dtype=np.uint64)
        of_conjunctions, of_classes = np.split(numbers, [len(lists)])
        changes = np.concatenate([labels.bounds, *lists])
        order = np.argsort(changes, kind="stable")  # the fastest on sorted runs
        changes = changes[order]
        toggles = np.repeat(np.r_[np.uint64(0), of_conjunctions], [len(labels.bounds), *map(len, lists)])
        is_last = np.r_[changes[1:] != changes[:-1], True]
        hashes = np.bitwise_xor.accumulate(toggles[order])[is_last][:-1]
        runs = np.cumsum(order < len(labels.bounds))[is_last][:-1] - 1
        bounds = changes[is_last]
        if labels.values is not None:  # a run that counts is one step, so no run needs cutting
            is_whole = np.r_[True, runs[1:] != runs[:-1]]
            hashes = hashes[is_whole]
        else:
            labels = labels._replace(classes=labels.classes[runs], bounds=bounds)

        counted = np.flatnonzero(labels.classes >= 0)
        cells = pd.factorize(hashes[counted] ^ of_classes[labels.classes[counted] % n_classes])[0]
        cell_of_row = np.full(len(hashes), -1, np.int32)
        cell_of_row[counted] = cells
        firsts = counted[first_rows(cells)]
        first_steps = np.asarray(labels.bounds)[firsts]
        design = _indicator([np.searchsorted(first_steps, each) for each in lists], len(firsts), bool)
        return DistinctRows(labels, cell_of_row, firsts, design)

    def runs(self, packed: Packed, labels: ShardLabels, cuts: np.ndarray) -> Runs:
        assert labels.bounds is not None
        intervals = self.shard.evaluate(packed.starts, packed.items)
        bounds = merged([labels.bounds, cuts, *intervals])
        is_counted = labels.classes[runs_at(labels.bounds, bounds[:-1])] >= 0
        lists = [_listed(np.searchsorted(bounds, each)).astype(np.int32) for each in intervals]
        return Runs(bounds, [each[is_counted[each]] for each in lists], [None] * len(lists))

    def fingerprints(self, packed: Packed, labels: ShardLabels) -> np.ndarray:
        return self.shard.fingerprint(packed.starts, packed.items, labels.among, self.first_step)

    def sums(
        self, parents: Packed, starts: np.ndarray, added: np.ndarray, labels: ShardLabels, vectors: ShardVectors
    ) -> np.ndarray:
        assert vectors.bounds is not None
        candidates = parents.starts, parents.items, starts, added, *self.timings
        of_cells = vectors.of_cells()
        blocks = np.hsplit(of_cells, range(COLUMNS_AT_ONCE, of_cells.shape[1], COLUMNS_AT_ONCE))
        runs = vectors.bounds, vectors.cell_of_row
        return np.hstack([interval_sums(self.shard, *candidates, *runs, np.ascontiguousarray(each)) for each in blocks])


def _listed(intervals: np.ndarray) -> np.ndarray:
    """Every number in these intervals, which are given as alternating starts and stops."""
    lengths = intervals[1::2] - intervals[::2]
    return np.arange(lengths.sum()) + np.repeat(intervals[1::2] - lengths.cumsum(), lengths)


def _indicator(lists: Sequence[np.ndarray], n_rows: int, dtype: type) -> sparse.csc_array:
    """A column for each list of intervals."""
    intervals = np.concatenate([np.empty(0, np.int64), *lists])
    n_before = np.r_[0, np.cumsum(intervals[1::2] - intervals[::2])]
    starts = n_before[np.cumsum([0, *map(len, lists)]) // 2]
    return indicator(starts, _listed(intervals).astype(np.int32), n_rows, dtype)
