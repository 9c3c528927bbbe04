"""A history as shards of events, and the numbering that turns conditions into the kernels' slots."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from pulse._data.alphabet import Alphabet
from pulse._data.history import History
from pulse._data.workers import Workers
from pulse._features import START, Condition, Conjunction
from pulse._limits import MAX_BASIS
from swar._kernels.shard import Shard

SHARD_STEPS = 131_072
DENSE_SHARE = 1 / 64  # an atom this frequent takes no more room as bits than as a list
STARTS = Alphabet((START,))

Slots = tuple[int, ...]  # a conjunction, sorted


@dataclass(frozen=True)
class _Events:
    """One channel: event i has the atom atoms[codes[i] + 1], if that is not negative, at step steps[i] or i."""

    codes: np.ndarray
    atoms: np.ndarray
    steps: np.ndarray | None


class EncodedHistory:
    """An atom is one value of one channel. A slot is an atom at a lag: lag * n_atoms + atom."""

    def __init__(
        self, history: History, alphabets: Mapping[Hashable, Alphabet], horizon: int, workers: Workers
    ) -> None:
        self.alphabets, self.horizon, self.workers = alphabets, horizon, workers
        self.atoms = [(name, label) for name, alphabet in alphabets.items() for label in alphabet.labels]
        self.n_atoms, self.n_steps = len(self.atoms), len(history)
        self.weights = history._weights
        self.channel_of_atom = np.repeat(np.arange(len(alphabets)), [len(a.labels) for a in alphabets.values()])
        if self.n_atoms * horizon > MAX_BASIS:
            raise ValueError(
                f"{self.n_atoms:,} symbols at {horizon:,} lags pass the limit of {MAX_BASIS:,} conditions. "
                "Shorten the horizon, or leave out columns with many symbols."
            )
        self._atom_numbers = {atom: number for number, atom in enumerate(self.atoms)}
        channels, counts = self._events(history)
        dense = counts >= DENSE_SHARE * self.n_steps
        self._n_dense = int(dense.sum())
        self._place = np.argsort(np.argsort(~dense, kind="stable")).astype(np.int32)
        depth = history._timeline.depth(horizon)
        self.spans = [
            slice(first, min(first + SHARD_STEPS, self.n_steps)) for first in range(0, self.n_steps, SHARD_STEPS)
        ]
        self.shards = list(workers.map(lambda span: self._shard(span, depth[span], channels), self.spans))

    def _events(self, history: History) -> tuple[list[_Events], np.ndarray]:
        timeline, channels, counts, first_atom = history._timeline, [], np.zeros(self.n_atoms), 0
        for name, alphabet in self.alphabets.items():
            if alphabet == STARTS:
                starts = timeline.episode_starts
                channels.append(_Events(np.zeros(len(starts), np.int8), np.array([-1, first_atom]), starts))
                counts[first_atom] = len(starts)
            else:
                symbols, positions = alphabet.read(history._columns[history._channel(name)])
                atoms = np.where(positions >= 0, first_atom + positions, -1)
                channels.append(_Events(symbols.codes, atoms, timeline.event_steps))
                counts[atoms[atoms >= 0]] = symbols.counts[atoms[1:] >= 0]
            first_atom += len(alphabet.labels)
        return channels, counts

    def _shard(self, span: slice, depth: np.ndarray, channels: list[_Events]) -> Shard:
        shard, origin = Shard(depth, self.horizon, self._place, self._n_dense), span.start - self.horizon
        rare_rows, rare_atoms = [], []
        for events in channels:
            places = np.append(self._place, -1)[events.atoms].astype(np.int32)
            if events.steps is None:
                codes, rows, first_row = events.codes[max(origin, 0) : span.stop], None, max(-origin, 0)
            else:
                within = slice(*np.searchsorted(events.steps, [origin, span.stop]))
                codes, rows, first_row = events.codes[within], (events.steps[within] - origin).astype(np.int32), 0
            shard.add_dense(codes, places, first_row, rows)
            if places.max() >= self._n_dense:
                atoms = places[codes + 1] - self._n_dense
                rare = np.flatnonzero(atoms >= 0)
                rare_rows.append(first_row + rare if rows is None else rows[rare])
                rare_atoms.append(atoms[rare])
        shard.finish()
        if rare_rows:
            cells = np.concatenate(rare_rows), np.concatenate(rare_atoms)
            shape = span.stop - origin, self.n_atoms - self._n_dense
            by_row = sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape)  # merges repeats within a step
            by_atom = by_row.tocsc()
            shard.set_rare(
                *(a.astype(np.int32) for a in (by_row.indptr, by_row.indices, by_atom.indptr, by_atom.indices))
            )
        return shard

    def slots(self, conditions: Iterable[Condition]) -> Slots:
        slots = set()
        for channel, lag, value in conditions:
            atom = self._atom_numbers.get((channel, value))
            if atom is None or lag not in range(self.horizon + 1):
                raise ValueError(
                    f"{Condition(channel, lag, value)} is not in the basis: check its channel, lag and value."
                )
            slots.add(int(lag) * self.n_atoms + atom)
        return tuple(sorted(slots))

    def conditions(self, slots: Iterable[int]) -> Conjunction:
        located = ((self.atoms[slot % self.n_atoms], slot // self.n_atoms) for slot in slots)
        return tuple(Condition(channel, lag, value) for (channel, value), lag in located)

    def opposite(self, slot: int) -> int | None:
        """The slot of the other value at the same lag, if the channel has just two."""
        atom = slot % self.n_atoms
        first, past = np.searchsorted(self.channel_of_atom, self.channel_of_atom[atom] + np.arange(2))
        return None if past - first != 2 else slot + (1 if atom == first else -1)

    def weight_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct numbers of steps that rows stand for, and each row's position among them."""
        if self.weights is None:
            return np.ones(1), np.zeros(self.n_steps, np.int32)
        weights, ranks = np.unique(self.weights, return_inverse=True)
        return weights.astype(float), ranks.astype(np.int32)

    def row_sets(self, mask: np.ndarray) -> list[np.ndarray]:
        """A mask over the steps as one bitset per shard."""
        padded = np.append(mask, np.zeros(-len(mask) % 64, bool))
        return np.split(np.packbits(padded, bitorder="little").view(np.uint64), [s.start // 64 for s in self.spans[1:]])

    def evaluate(self, conjunctions: Sequence[Slots]) -> sparse.csr_matrix:
        """steps x conjunctions, 1 where they hold."""
        packed, every_row = pack(conjunctions), self.row_sets(np.ones(self.n_steps, bool))

        def evaluate_shard(number: int) -> sparse.csr_array:
            shard = self.shards[number]
            return indicator(*shard.evaluate(*packed, every_row[number]), shard.n_rows).tocsr()

        return sparse.csr_matrix(
            sparse.vstack(list(self.workers.map(evaluate_shard, range(len(self.shards))))), dtype=float
        )


def pack(lists: Sequence[Slots]) -> tuple[np.ndarray, np.ndarray]:
    """Conjunctions in the CSR form that the kernels take."""
    return np.cumsum([0, *map(len, lists)], dtype=np.int64), np.fromiter(chain.from_iterable(lists), np.int32)


def indicator(starts: np.ndarray, rows: np.ndarray, n_rows: int) -> sparse.csc_array:
    if len(rows) < 2**31:
        starts = starts.astype(np.int32)  # else SciPy would copy the rows to 64 bits
    return sparse.csc_array((np.ones(len(rows), bool), rows, starts), (n_rows, len(starts) - 1))
