"""What one pass tells about a history on disk: its channels' values, its episodes, and whether it is in order."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.columns import FEW_FLOATS, Column, Kind, Symbols, sampled_rows, sorted_positions, symbolic_kind
from pulse._data.history import History
from pulse._limits import MAX_SYMBOLS


@dataclass
class ColumnTally:
    kinds: set[Kind] = field(default_factory=set)
    is_float: bool = False
    is_text: set[bool] = field(default_factory=set)
    counts: Counter[Any] = field(default_factory=Counter)
    samples: list[np.ndarray] = field(default_factory=list)

    def add(self, other: "ColumnTally") -> None:
        self.kinds, self.is_float = self.kinds | other.kinds, self.is_float or other.is_float
        self.is_text, self.samples = self.is_text | other.is_text, self.samples + other.samples
        if len(self.counts) <= MAX_SYMBOLS:  # past that, the column is left out or refused
            self.counts.update(other.counts)


class ChunkTally(NamedTuple):
    columns: dict[Hashable, ColumnTally]
    lengths: np.ndarray  # of its episodes, without the context
    continues: bool  # whether the first of them began in the chunk before
    names: np.ndarray  # hashes of the episodes that begin here
    times_in_order: bool


class SummaryColumn(Column):
    """Stands for a column on disk, with its symbols' counts or a sample of its numbers."""

    def __init__(self, name: Hashable, tally: ColumnTally, kind: str | None) -> None:
        if len(tally.is_text) > 1:
            raise ValueError(f"Column {name!r} holds numbers in some files, and not in others. Give it one type.")
        labels = list(tally.counts)
        labels = [labels[position] for position in sorted_positions(labels)]
        counts = np.array([tally.counts[label] for label in labels], np.int64)
        self.name, self.symbols = name, Symbols(np.empty(0, np.int32), labels, counts)
        self._sample = np.concatenate([np.empty(0), *tally.samples])
        if kind:
            self.kind = "numeric" if kind == "numeric" else "symbol"
        elif tally.is_float:
            self.kind = "numeric" if "numeric" in tally.kinds or len(labels) > FEW_FLOATS else "symbol"
        else:
            self.kind = "time" if "time" in tally.kinds else symbolic_kind(self.symbols)

    def sample(self) -> np.ndarray:
        return self._sample


class Survey:
    def __init__(self, chunks: Iterable[ChunkTally], kinds: Mapping[Hashable, str]) -> None:
        tallies: dict[Hashable, ColumnTally] = {}
        self.first_episodes, self.n_episodes, self.longest_episode = list[int](), 0, 0
        names, running, in_order = [], 0, True
        for chunk in chunks:
            for name, tally in chunk.columns.items():
                tallies.setdefault(name, ColumnTally()).add(tally)
            lengths = chunk.lengths + np.r_[running * chunk.continues, 0 * chunk.lengths[1:]]
            self.first_episodes.append(self.n_episodes - chunk.continues)
            self.n_episodes += len(lengths) - chunk.continues
            self.longest_episode, running = max(self.longest_episode, int(lengths.max())), int(lengths[-1])
            names.append(chunk.names)
            in_order &= chunk.times_in_order
        self.in_order = in_order and pd.Index(np.concatenate(names)).is_unique
        self.columns = {name: SummaryColumn(name, tally, kinds.get(name)) for name, tally in tallies.items()}


def tally_chunk(n_steps: int, chunk: History) -> ChunkTally:
    """For a chunk with one row of context, or with none if it is the first."""
    timeline, skipped = chunk._timeline, chunk._timeline.n_context
    sampled, columns = sampled_rows(timeline.first_step + skipped, len(chunk) - skipped, n_steps), {}
    for name, column in chunk._columns.items():
        columns[name] = tally = ColumnTally({column.kind}, column.is_float)
        if column.kind in ("symbol", "identifier"):
            codes, labels = column.symbols.codes, column.symbols.labels
            counts = column.symbols.counts - np.bincount(codes[:skipped][codes[:skipped] >= 0], minlength=len(labels))
            tally.counts.update({labels[i]: counts.item(i) for i in np.flatnonzero(counts)[: MAX_SYMBOLS + 1]})
            tally.is_text = {isinstance(label, str) for label in labels[:1]}
        if column.kind == "numeric" or column.is_float:
            tally.samples.append(column.numbers()[skipped:][sampled].copy())
    lengths, starts = timeline.episode_lengths.copy(), timeline.episode_starts[skipped:]
    lengths[0] -= skipped
    names, in_order = np.empty(0, np.uint64), True
    if chunk.episode is not None:
        names = pd.util.hash_array(timeline.index[chunk.episode].iloc[starts].to_numpy(object))
    if chunk.time is not None:
        times = timeline.index[chunk.time].to_numpy()
        in_order = bool(((times[1:] >= times[:-1]) | (timeline.depth(1)[1:] == 0)).all())
    return ChunkTally(columns, lengths[lengths > 0], bool(skipped and lengths[0]), names, in_order)
