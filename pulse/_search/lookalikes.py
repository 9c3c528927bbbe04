"""Screening: the conditions that hold on much the same rows as a given one, on the first part of the log."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.grid import overlap
from pulse._conditions.kinds.number_range import NumberRange
from pulse._conditions.kinds.symbol_set import MAX_SET_SIZE, OneOf, SymbolSet
from pulse._conditions.vocabulary import Ids, Packed
from pulse._execution.workers import Held
from pulse._features import Condition
from pulse._search.batches import Batch, batches, extended
from pulse._search.problem import Problem
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part
from pulse._shards.vectors import ShardVectors

MIN_ROWS = 100  # of each probe: shards are read until they have so many
MAX_MISMATCH = 0.4  # loose, since another channel's bins may be cut elsewhere
MAX_COPY_MISMATCH = 0.1  # a value this close needs no others beside it
MAX_LOOKALIKES = 12  # of one probe
COUNTS_AT_ONCE = 2**22  # bounds the memory


class Probe(NamedTuple):
    """Asks what else holds where `condition` does, among the rows of `context`."""

    context: Ids
    condition: int

    @property
    def ids(self) -> Ids:
        return extended(self.context, self.condition)


def mismatch(n_context: float, n_own: float, n_other: Any, n_both: Any) -> Any:
    """The rows on which two conditions disagree, as a share of those that the first keeps or rules out, if fewer.

    Otherwise any two conditions that nearly always hold would look alike.
    """
    return (n_own + n_other - 2 * n_both) / max(min(n_own, n_context - n_own), 1)


def lookalikes(problem: Problem, probes: Sequence[Probe]) -> dict[Probe, list[Condition]]:
    """For each probe, the closest first, with lags in ticks. They are plain conditions, or unions of such."""
    screen = _Screen(problem, probes)
    found: dict[Probe, list[Condition]] = {}
    at_once = max(COUNTS_AT_ONCE // len(problem.basis), 1)
    pending = iter(dict.fromkeys(probes))
    while some := list(islice(pending, at_once)):
        counts = screen.counts([ids for probe in some for ids in (probe.context, probe.ids)])
        found |= {probe: screen.closest(probe, counts[probe.context], counts[probe.ids]) for probe in some}
    return found


class _Screen:
    """Counts how often each plain condition holds beside a probe, on as few shards as give enough rows."""

    def __init__(self, problem: Problem, probes: Sequence[Probe]) -> None:
        self._vocabulary = problem.vocabulary
        self._atoms = problem.vocabulary.atoms
        self._workers = problem.labels.encoded.workers
        self._shards = problem.labels.encoded.parts, problem.labels.shards
        self._basis = problem.basis[~problem.vocabulary.are_scalars(problem.basis)]
        self._is_read = self._first_shards(probes)
        # The basis is sorted, so the values of one channel in one template make a run.
        runs = self._vocabulary.lagged_channels(self._basis)
        self._run_bounds = np.flatnonzero(np.diff(runs, prepend=-1, append=-1))

    def counts(self, parents: Sequence[Ids]) -> dict[Ids, np.ndarray]:
        """Each parent's rows, and then its rows with each plain condition."""
        pending = list(batches(dict.fromkeys(parents, self._basis), width=1))
        jobs = [partial(_counts, self._vocabulary.pack(batch.parents), batch) for batch in pending]
        tables = self._workers.totals(jobs, *self._shards, self._is_read)
        pairs = zip(pending, tables, strict=True)
        return {parent: table[span] for batch, table in pairs for parent, span in batch.spans()}

    def closest(self, probe: Probe, in_context: np.ndarray, in_own: np.ndarray) -> list[Condition]:
        """The probe's lookalikes, from the `counts` of its context and of its own rows."""
        mismatch_of = partial(mismatch, in_context[0], in_own[0])
        n_other = in_context[1:]
        n_both = in_own[1:]
        # A value brings a union closer if most of its rows are the condition's.
        helps = (2 * n_both > n_other) & ~self._is_own(probe.condition)
        helping = np.flatnonzero(helps)
        of_values = mismatch_of(n_other[helping], n_both[helping])
        is_close = of_values <= MAX_MISMATCH
        found = [(share, each[None]) for share, each in zip(of_values[is_close], helping[is_close], strict=True)]

        # Events of one step may each be a copy, and together would count twice.
        helps[helping[of_values <= MAX_COPY_MISMATCH]] = False
        starts = self._run_bounds[:-1]
        of_unions = mismatch_of(np.add.reduceat(n_other * helps, starts), np.add.reduceat(n_both * helps, starts))
        for run in np.flatnonzero(of_unions <= MAX_MISMATCH):
            start, stop = self._run_bounds[run : run + 2]
            if len(members := start + np.flatnonzero(helps[start:stop])) > 1:
                found.append((of_unions[run], members))

        found.sort(key=lambda each: abs(each[0]))
        conditions = filter(None, (self._union(self._basis[members]) for _, members in found))
        return list(islice(conditions, MAX_LOOKALIKES))

    def _first_shards(self, probes: Sequence[Probe]) -> Held[bool]:
        """Per shard, whether a probe still lacks rows when its turn comes."""
        packed = self._vocabulary.pack(list(dict.fromkeys(probe.ids for probe in probes)))
        supports = self._workers.hold_map(partial(_supports, packed), *self._shards)
        earlier = self._workers.hold_earlier_sums(supports, np.zeros(1, np.uint64))
        return self._workers.hold_map(_is_needed, supports, earlier)

    def _is_own(self, number: int) -> np.ndarray:
        """Per plain condition, whether it is about the same event at any of the same lags."""
        clause = self._vocabulary.predicate(number).clause(self._atoms.alphabets)
        is_own = np.zeros((len(self._atoms.templates), len(self._atoms)), bool)
        overlaps = np.array([overlap(timing.lags, clause.lags) for timing in self._atoms.timings])
        atoms = [self._atoms.spans[clause.channel][position] for position in clause.positions]
        is_own[:, atoms] = overlaps[:, None]
        return is_own.ravel()[self._basis]

    def _union(self, plain: np.ndarray) -> Condition | None:
        """Of plain conditions on one channel in one template. None if the search has no such condition."""
        numbers, atoms = self._atoms.locate(plain)
        template = self._atoms.templates[numbers[0]]
        channel, value = self._atoms.pairs[atoms[0]]
        if len(plain) == 1:
            return template.condition(channel, value)
        alphabet = self._atoms.alphabets[channel]
        positions = (atoms - self._atoms.spans[channel].start).tolist()
        kind = NumberRange if alphabet.numeric else SymbolSet
        is_any_number = alphabet.numeric and len(positions) == len(alphabet.labels)  # which any review may give
        if not template.adds_up or not (is_any_number or kind in self._vocabulary.domain.kinds):
            return None
        if alphabet.numeric:
            return template.condition(channel, alphabet.interval(positions[0], positions[-1] + 1))
        symbols = OneOf(alphabet.labels[position] for position in positions)
        return template.condition(channel, symbols) if len(positions) <= MAX_SET_SIZE else None


def _supports(packed: Packed, part: Part, labels: ShardLabels) -> np.ndarray:
    return part.fingerprints(packed, labels)[:, 0]


def _is_needed(supports: np.ndarray, earlier: np.ndarray) -> bool:
    return bool(((earlier < MIN_ROWS) & (supports > 0)).any())


def _counts(parents: Packed, batch: Batch, part: Part, labels: ShardLabels, is_read: bool) -> np.ndarray:
    if not is_read:
        return np.zeros(len(batch.added))
    return part.sums(parents, batch.starts, batch.added, labels, ShardVectors.ones(labels))[:, 0]
