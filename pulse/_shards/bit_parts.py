"""A shard as bits, with a row for every step, and how it is made from a chunk."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pulse._conditions.atoms import Atoms
from pulse._conditions.vocabulary import Factor, Packed
from pulse._data.alphabet import STARTS
from pulse._data.chunk import Chunk
from pulse._shards.outcomes import ShardLabels, row_set
from pulse._shards.parts import DistinctRows, Part, Runs, indicator
from pulse._shards.vectors import ShardVectors
from swar._kernels.expansion import candidate_sums
from swar._kernels.groups import count_codes, merge_rows
from swar._kernels.shard import Shard

DENSE_SHARE = 1 / 128  # an atom this frequent is counted faster as bits, in at most four times the room of a list
SAMPLE_STRIDE = 17  # in a large shard, frequencies are judged by every so many events


class BitPart(NamedTuple):
    """A `Part` that has a row for every step."""

    shard: Shard
    first_step: int
    scalars: np.ndarray  # scalars x (horizon + rows), with 0 for no value

    def every_step(self) -> ShardLabels:
        return ShardLabels(np.zeros(self.shard.n_rows, np.int32), row_set(np.ones(self.shard.n_rows, bool)), None, None)

    def evaluate(self, packed: Packed, among: np.ndarray) -> sparse.csc_array:
        """rows x conjunctions: where a conjunction holds, the product of its scalars, or 1."""
        starts, rows = self.shard.evaluate(packed.starts, packed.items, among)
        matrix = indicator(starts, rows, self.shard.n_rows, float)
        for column, factors in enumerate(packed.factors):
            span = slice(starts[column], starts[column + 1])
            matrix.data[span] = self.product(factors, rows[span])
        return matrix

    def activations(self, packed: Packed) -> sparse.csr_array:
        return self.evaluate(packed, self.every_step().among).tocsr()

    def distinct_rows(self, packed: Packed, labels: ShardLabels, n_classes: int) -> DistinctRows:
        strata = labels.classes if n_classes > 1 else np.minimum(labels.classes, 0)
        if packed.factors:
            first_rows = np.flatnonzero(strata >= 0)
            cell_of_row = np.where(strata >= 0, np.cumsum(strata >= 0) - 1, -1).astype(np.int32)
            by_row = self.evaluate(packed, labels.among)
            by_cell = by_row.data, cell_of_row[by_row.indices], by_row.indptr
            design = sparse.csc_array(by_cell, (len(first_rows), by_row.shape[1]))
            return DistinctRows(labels, cell_of_row, first_rows, design)
        n_strata = n_classes
        if labels.weights is not None:
            weights, ranks = np.unique(labels.weights, return_inverse=True)
            strata = np.where(strata >= 0, ranks * n_classes + strata, -1).astype(np.int32)
            n_strata *= len(weights)
        lists = self.shard.evaluate(packed.starts, packed.items, labels.among)
        cell_of_row, first_rows, starts, cells = merge_rows(*lists, strata, n_strata)
        np.maximum(cell_of_row, -1, out=cell_of_row)
        return DistinctRows(labels, cell_of_row, first_rows, indicator(starts, cells, len(first_rows)))

    def runs(self, packed: Packed, labels: ShardLabels, cuts: np.ndarray) -> Runs:
        starts, rows = self.shard.evaluate(packed.starts, packed.items, labels.among)
        lists = np.split(rows, starts[1:-1])
        factors = packed.factors or [()] * len(lists)
        values = [self.product(each, own) if each else None for each, own in zip(factors, lists, strict=True)]
        return Runs(None, lists, values)

    def fingerprints(self, packed: Packed, labels: ShardLabels) -> np.ndarray:
        return self.shard.fingerprint(packed.starts, packed.items, labels.among, self.first_step)

    def sums(
        self, parents: Packed, starts: np.ndarray, added: np.ndarray, labels: ShardLabels, vectors: ShardVectors
    ) -> np.ndarray:
        candidates = parents.starts, parents.items, starts, added
        cells = vectors.cell_of_row, vectors.group, vectors.label, vectors.weight
        return candidate_sums(self.shard, labels.among, *candidates, *cells, vectors.expected, vectors.observed)

    def product(self, factors: Sequence[Factor], rows: np.ndarray) -> np.ndarray:
        """The product of these scalars on each of these rows."""
        values = np.ones(len(rows))
        for lag, scalar in factors:
            values *= self.scalars[scalar, rows + self.shard.horizon - lag]
        return values


class _Events(NamedTuple):
    """One channel: event i has the atom atoms[codes[i] + 1], if that is not negative, at step steps[i] or i."""

    codes: np.ndarray
    atoms: np.ndarray
    steps: np.ndarray | None


def context_read(atoms: Atoms) -> int:
    """The context that a chunk needs: a step more than the lags reach, so its first cannot pass for an episode's."""
    return 1 + max([atoms.horizon, *(scalar.window for scalar in atoms.scalars)])


def part_jobs(atoms: Atoms, chunk: Chunk) -> list[Callable[[], Part]]:
    """A job that makes each of the chunk's shards."""
    channels = [_channel_events(atoms, chunk, name) for name in atoms.alphabets]
    scalars = np.reshape([scalar.values(chunk) for scalar in atoms.scalars], (-1, len(chunk)))
    for atom, values in enumerate(scalars, start=atoms.first_scalar):
        channels.append(_Events(-np.isnan(values).astype(np.int8), np.array([-1, atom]), None))
    depth = chunk.timeline.depth(atoms.horizon)

    def make_part(span: slice) -> BitPart:
        origin = span.start - atoms.horizon  # the step of the context's first row
        shard = _shard(atoms, depth[span], [_cut(events, origin, span.stop) for events in channels])
        values = np.nan_to_num(scalars[:, max(origin, 0) : span.stop])
        before_the_log = np.zeros((len(scalars), max(-origin, 0)))
        return BitPart(shard, chunk.first_step + span.start, np.hstack([before_the_log, values]))

    return [partial(make_part, span) for span in chunk.shard_spans]


def step_ranges(chunk: Chunk) -> list[range]:
    return [range(chunk.first_step + span.start, chunk.first_step + span.stop) for span in chunk.shard_spans]


def _channel_events(atoms: Atoms, chunk: Chunk, name: Hashable) -> _Events:
    first_atom = atoms.spans[name].start
    if atoms.alphabets[name] == STARTS:
        starts = chunk.timeline.stretches.true_starts(chunk.timeline.episode_starts)
        return _Events(np.zeros(len(starts), np.int8), np.array([-1, first_atom]), starts)
    symbols, positions = atoms.alphabets[name].read(chunk.column(name))
    return _Events(symbols.codes, np.where(positions >= 0, first_atom + positions, -1), chunk.timeline.event_steps)


def _cut(events: _Events, origin: int, stop: int) -> tuple[_Events, int]:
    """The events of these steps, with rows counted from `origin`, and the row of the first if each row has one."""
    if events.steps is None:
        return events._replace(codes=events.codes[max(origin, 0) : stop]), max(-origin, 0)
    within = slice(*np.searchsorted(events.steps, [origin, stop]))
    return _Events(events.codes[within], events.atoms, (events.steps[within] - origin).astype(np.int32)), 0


def _shard(atoms: Atoms, depth: np.ndarray, channels: list[tuple[_Events, int]]) -> Shard:
    """Stores the frequent atoms as bits, and the others as lists."""
    is_dense = _frequent_atoms([events for events, _ in channels], len(atoms), len(depth))
    n_dense = int(is_dense.sum())
    position = np.argsort(np.argsort(~is_dense, kind="stable")).astype(np.int32)  # the dense atoms come first
    shard = Shard(depth, atoms.horizon, position, n_dense)
    rare_rows = []
    rare_atoms = []
    position_or_none = np.append(position, np.int32(-1))
    for (codes, atom_of_code, rows), first_row in channels:
        positions = position_or_none[atom_of_code]
        shard.add_dense(codes, positions, first_row, rows)
        if n_dense < len(atoms) and positions.max() >= n_dense:
            rare = np.flatnonzero((positions >= n_dense)[1:][codes] & (codes >= 0))
            rare_rows.append(first_row + rare if rows is None else rows[rare])
            rare_atoms.append(positions[1:][codes[rare]] - n_dense)
    shard.finish()
    if rare_rows:
        cells = np.concatenate(rare_rows), np.concatenate(rare_atoms)
        shape = atoms.horizon + len(depth), len(atoms) - n_dense
        by_row = sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape)  # merges repeats within a step
        by_atom = by_row.tocsc()
        shard.set_rare(*(a.astype(np.int32) for a in (by_row.indptr, by_row.indices, by_atom.indptr, by_atom.indices)))
    return shard


def _frequent_atoms(channels: list[_Events], n_atoms: int, n_rows: int) -> np.ndarray:
    """Per atom, whether it is frequent enough to be stored as bits."""
    stride = SAMPLE_STRIDE if n_rows > 1_000 * SAMPLE_STRIDE else 1
    counts = np.zeros(n_atoms + 1)  # the last takes what is no atom
    for events in channels:
        counts[events.atoms[1:]] += count_codes(np.ascontiguousarray(events.codes[::-stride]), len(events.atoms) - 1)
    return counts[:-1] * stride >= DENSE_SHARE * n_rows
