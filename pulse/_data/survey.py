"""What one pass tells about a log on disk: its channels' values, its episodes, and whether it is in order."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.columns import FEW_FLOATS, Column, Kind, sampled_rows, sorted_positions, symbolic_kind
from pulse._limits import MAX_SYMBOLS


@dataclass
class ColumnTally:
    kinds: set[Kind] = field(default_factory=set)
    is_float: bool = False
    is_text: set[bool] = field(default_factory=set)
    counts: Counter[Any] = field(default_factory=Counter)
    samples: list[np.ndarray] = field(default_factory=list)

    def add(self, other: "ColumnTally") -> None:
        self.kinds |= other.kinds
        self.is_float |= other.is_float
        self.is_text |= other.is_text
        self.samples += other.samples
        if len(self.counts) <= MAX_SYMBOLS:  # past that, the column is left out or refused
            self.counts.update(other.counts)


class ChunkTally(NamedTuple):
    columns: dict[Hashable, ColumnTally]
    lengths: np.ndarray  # of its episodes, without the context
    continues: bool  # whether the first of them began in the chunk before
    names: np.ndarray  # hashes of the episodes that begin here
    times_in_order: bool


class SurveyedColumn:
    """The `ColumnSummary` of a column on disk."""

    def __init__(self, name: Hashable, tally: ColumnTally, kind: str | None) -> None:
        if len(tally.is_text) > 1:
            raise ValueError(f"Column {name!r} holds numbers in some files, and not in others. Give it one type.")
        labels = list(tally.counts)
        self.name = name
        self._counts = {labels[position]: tally.counts[labels[position]] for position in sorted_positions(labels)}
        self._sample = np.concatenate([np.empty(0), *tally.samples])
        self.kind: Kind
        if kind:
            self.kind = "numeric" if kind == "numeric" else "symbol"
        elif tally.is_float:
            self.kind = "numeric" if "numeric" in tally.kinds or len(labels) > FEW_FLOATS else "symbol"
        elif "time" in tally.kinds:
            self.kind = "time"
        else:
            self.kind = symbolic_kind(list(self._counts), np.array(list(self._counts.values())))

    def symbol_counts(self) -> dict[Any, int]:
        return self._counts

    def sample(self) -> np.ndarray:
        return self._sample


class Survey:
    def __init__(self, chunks: Iterable[ChunkTally], kinds: Mapping[Hashable, str]) -> None:
        self.first_episodes: list[int] = []  # per chunk, the number of the episode that it begins in
        self.n_episodes = 0
        self.longest_episode = 0
        tallies: dict[Hashable, ColumnTally] = {}
        episode_names = []
        last_length = 0
        times_in_order = True
        for chunk in chunks:
            for name, tally in chunk.columns.items():
                tallies.setdefault(name, ColumnTally()).add(tally)
            lengths = chunk.lengths.copy()
            if chunk.continues:
                lengths[0] += last_length
            last_length = int(lengths[-1])
            self.first_episodes.append(self.n_episodes - chunk.continues)
            self.n_episodes += len(lengths) - chunk.continues
            self.longest_episode = max(self.longest_episode, int(lengths.max()))
            episode_names.append(chunk.names)
            times_in_order &= chunk.times_in_order
        self.in_order = times_in_order and pd.Index(np.concatenate(episode_names)).is_unique
        self.columns = {name: SurveyedColumn(name, tally, kinds.get(name)) for name, tally in tallies.items()}


def tally_chunk(n_steps: int, chunk: Chunk) -> ChunkTally:
    """For a chunk with one row of context, or with none if it is the first."""
    timeline = chunk.timeline
    n_context = chunk.n_context
    sampled = sampled_rows(chunk.first_step + n_context, len(chunk) - n_context, n_steps)
    columns = {name: _tally_column(column, n_context, sampled) for name, column in chunk.columns.items()}
    lengths = timeline.episode_lengths.copy()
    lengths[0] -= n_context
    names = np.empty(0, np.uint64)
    if chunk.schema.episode is not None:
        starts = timeline.episode_starts[n_context:]
        names = pd.util.hash_array(timeline.index[chunk.schema.episode].iloc[starts].to_numpy(object))
    in_order = True
    if chunk.schema.time is not None:
        times = timeline.index[chunk.schema.time].to_numpy()
        in_order = bool(((times[1:] >= times[:-1]) | (timeline.depth(1)[1:] == 0)).all())
    return ChunkTally(columns, lengths[lengths > 0], bool(n_context and lengths[0]), names, in_order)


def _tally_column(column: Column, n_context: int, sampled: np.ndarray | slice) -> ColumnTally:
    tally = ColumnTally({column.kind}, column.is_float)
    if column.kind in ("symbol", "identifier"):
        labels = column.symbols.labels
        context = column.symbols.codes[:n_context]
        counts = column.symbols.counts - np.bincount(context[context >= 0], minlength=len(labels))
        tally.counts.update({labels[code]: counts.item(code) for code in np.flatnonzero(counts)[: MAX_SYMBOLS + 1]})
        tally.is_text = {isinstance(label, str) for label in labels[:1]}
    if column.kind == "numeric" or column.is_float:
        tally.samples.append(column.numbers()[n_context:][sampled].copy())
    return tally
