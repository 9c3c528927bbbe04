"""What the workers keep of each shard, and how it is made from a history or from a chunk of one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pulse._data.alphabet import STARTS
from pulse._data.history import History
from pulse._data.vocabulary import Packed, Vocabulary
from swar._kernels.shard import Shard

DENSE_SHARE = 1 / 128  # an atom this frequent is counted faster as bits, in at most four times the room of a list
SAMPLE_STRIDE = 17  # in a large shard, frequencies are judged by every so many events

Factors = Sequence[Sequence[tuple[int, int]]]  # per conjunction, the lag and number of each of its scalars


class Part(NamedTuple):
    shard: Shard
    first_step: int
    scalars: np.ndarray  # scalars x (horizon + rows), with 0 for no value

    def evaluate(self, packed: Packed, factors: Factors, among: np.ndarray) -> sparse.csc_array:
        """rows x conjunctions: where a conjunction holds, the product of its scalars, or 1."""
        starts, rows = self.shard.evaluate(*packed, among)
        matrix = indicator(starts, rows, self.shard.n_rows).astype(float)
        for column, of_column in enumerate(factors):
            span = slice(starts[column], starts[column + 1])
            matrix.data[span] = self.product(of_column, rows[span])
        return matrix

    def product(self, factors: Sequence[tuple[int, int]], rows: np.ndarray) -> np.ndarray:
        values = np.ones(len(rows))
        for lag, scalar in factors:
            values *= self.scalars[scalar, rows + self.shard.horizon - lag]
        return values


class _Events(NamedTuple):
    """One channel: event i has the atom atoms[codes[i] + 1], if that is not negative, at step steps[i] or i."""

    codes: np.ndarray
    atoms: np.ndarray
    steps: np.ndarray | None


def part_jobs(vocabulary: Vocabulary, history: History) -> list[Callable[[], Part]]:
    timeline, channels = history._timeline, []
    for (name, alphabet), first in zip(vocabulary.alphabets.items(), vocabulary.channel_starts, strict=False):
        if alphabet == STARTS:
            starts = timeline.episode_starts
            channels.append(_Events(np.zeros(len(starts), np.int8), np.array([-1, first]), starts))
        else:
            symbols, positions = alphabet.read(history._columns[history._channel(name)])
            channels.append(
                _Events(symbols.codes, np.where(positions >= 0, first + positions, -1), timeline.event_steps)
            )
    scalars = np.reshape([source.values(history) for source in vocabulary.scalars], (-1, len(history)))
    for atom, values in enumerate(scalars, start=vocabulary.first_scalar):  # a scalar's atom holds where it has a value
        channels.append(_Events(-np.isnan(values).astype(np.int8), np.array([-1, atom]), None))
    depth = timeline.depth(vocabulary.horizon)
    return [
        partial(_part, vocabulary, span, depth[span], channels, scalars, timeline.first_step + span.start)
        for span in timeline.spans
    ]


def _part(
    vocabulary: Vocabulary,
    span: slice,
    depth: np.ndarray,
    channels: list[_Events],
    scalars: np.ndarray,
    first_step: int,
) -> Part:
    origin = span.start - vocabulary.horizon
    within = [_cut(events, origin, span.stop) for events in channels]
    counts, stride = np.zeros(vocabulary.n_atoms + 1), SAMPLE_STRIDE if len(depth) > 1_000 * SAMPLE_STRIDE else 1
    for events, _ in within:
        counts[events.atoms] += np.bincount(events.codes[::-stride].astype(int) + 1, minlength=len(events.atoms))
    dense = counts[:-1] * stride >= DENSE_SHARE * len(depth)
    place, n_dense = np.argsort(np.argsort(~dense, kind="stable")).astype(np.int32), int(dense.sum())
    shard, rare_rows, rare_atoms = Shard(depth, vocabulary.horizon, place, n_dense), [], []
    for (codes, atoms, rows), first_row in within:
        places = np.append(place, -1)[atoms].astype(np.int32)
        shard.add_dense(codes, places, first_row, rows)
        if places.max() >= n_dense:
            rare = np.flatnonzero((places >= n_dense)[1:][codes] & (codes >= 0))
            rare_rows.append(first_row + rare if rows is None else rows[rare])
            rare_atoms.append(places[1:][codes[rare]] - n_dense)
    shard.finish()
    if rare_rows:
        cells, shape = (
            (np.concatenate(rare_rows), np.concatenate(rare_atoms)),
            (span.stop - origin, len(place) - n_dense),
        )
        by_row = sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape)  # merges repeats within a step
        by_atom = by_row.tocsc()
        shard.set_rare(*(a.astype(np.int32) for a in (by_row.indptr, by_row.indices, by_atom.indptr, by_atom.indices)))
    values = np.pad(np.nan_to_num(scalars[:, max(origin, 0) : span.stop]), ((0, 0), (max(-origin, 0), 0)))
    return Part(shard, first_step, values)


def _cut(events: _Events, origin: int, stop: int) -> tuple[_Events, int]:
    """The events of these steps, with rows counted from `origin`, and the row of the first if each row has one."""
    if events.steps is None:
        return events._replace(codes=events.codes[max(origin, 0) : stop]), max(-origin, 0)
    within = slice(*np.searchsorted(events.steps, [origin, stop]))
    return _Events(events.codes[within], events.atoms, (events.steps[within] - origin).astype(np.int32)), 0


def row_set(mask: np.ndarray) -> np.ndarray:
    """A mask over a shard's rows as a bitset."""
    return np.packbits(np.append(mask, np.zeros(-len(mask) % 64, bool)), bitorder="little").view(np.uint64)


def indicator(starts: np.ndarray, rows: np.ndarray, n_rows: int) -> sparse.csc_array:
    if len(rows) < 2**31:
        starts = starts.astype(np.int32)  # else SciPy would copy the rows to 64 bits
    return sparse.csc_array((np.ones(len(rows), bool), rows, starts), (n_rows, len(starts) - 1))
