"""What one pass tells about a log on disk: its channels' values, its episodes, and whether it is in order."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes, without_attributes
from pulse._data.chunk import Chunk
from pulse._data.columns import FEW_FLOATS, Column, Kind, sampled_rows, sorted_positions, symbolic_kind
from pulse._data.strays import joined_ticks, outermost_ticks
from pulse._data.timeline import episode_ranks, on_clock
from pulse._limits import MAX_SYMBOLS


@dataclass
class ColumnTally:
    kinds: set[Kind] = field(default_factory=set)
    is_float: bool = False
    counts: Counter[Any] = field(default_factory=Counter)
    samples: list[np.ndarray] = field(default_factory=list)

    def add(self, other: "ColumnTally") -> None:
        self.kinds |= other.kinds
        self.is_float |= other.is_float
        self.samples += other.samples
        if len(self.counts) <= MAX_SYMBOLS:  # past that, the column is left out or refused
            self.counts.update(other.counts)


class ChunkTally(NamedTuple):
    columns: dict[Hashable, ColumnTally]
    lengths: np.ndarray  # in steps, of the episodes of its own rows, without the context's step
    continues: bool  # whether the first of them began in the chunk before
    first_step: int  # of its first own row, counted from the step after the context's: -1 if they share a step
    names: np.ndarray  # hashes of the episodes that begin here
    in_order: bool  # whether its episodes are each in one piece, and their times never fall
    names_in_order: bool
    lacking: list[Any]  # the episodes that begin here, and have no attributes
    outermost_ticks: np.ndarray  # on a clock


class SurveyedColumn:
    """The `ColumnSummary` of a column on disk."""

    def __init__(self, name: Hashable, tally: ColumnTally, kind: Kind | None) -> None:
        labels = list(tally.counts)
        self.name = name
        self._counts = {labels[position]: tally.counts[labels[position]] for position in sorted_positions(labels)}
        self._sample = np.concatenate([np.empty(0), *tally.samples])
        self.kind: Kind
        if kind:
            self.kind = kind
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
    def __init__(self, chunks: Iterable[ChunkTally], kinds: Mapping[Hashable, Any]) -> None:
        self.first_episodes: list[int] = []  # per chunk, the number of the episode that it begins in
        self.first_steps: list[int] = []  # per chunk, the step of its first row
        self.n_steps = 0
        self.n_episodes = 0
        self.longest_episode = 0
        self.n_lacking = 0  # episodes without attributes
        self.first_lacking: list[Any] = []
        self.names_in_order = True  # as in memory
        self.outermost_ticks = np.empty(0, np.int64)
        tallies: dict[Hashable, ColumnTally] = {}
        episode_names = []
        last_length = 0
        self.in_order = False
        for chunk in chunks:
            if not chunk.in_order:
                return  # the log is sorted, and surveyed again
            for name, tally in chunk.columns.items():
                tallies.setdefault(name, ColumnTally()).add(tally)
            self.first_steps.append(self.n_steps + chunk.first_step)
            self.n_steps += int(chunk.lengths.sum())
            lengths = chunk.lengths.copy()
            if chunk.continues:
                lengths[0] += last_length
            last_length = int(lengths[-1])
            self.first_episodes.append(self.n_episodes - chunk.continues)
            self.n_episodes += len(lengths) - chunk.continues
            self.longest_episode = max(self.longest_episode, int(lengths.max()))
            episode_names.append(chunk.names)
            self.names_in_order &= chunk.names_in_order
            self.n_lacking += len(chunk.lacking)
            self.first_lacking = self.first_lacking or chunk.lacking[:1]
            self.outermost_ticks = joined_ticks(self.outermost_ticks, chunk.outermost_ticks)
        self.in_order = pd.Index(np.concatenate(episode_names)).is_unique
        self.columns = {name: SurveyedColumn(name, tally, kinds.get(name)) for name, tally in tallies.items()}


def tally_chunk(n_rows: int, attributes: Sequence[Attributes], chunk: Chunk) -> ChunkTally:
    """For a chunk that is not on its clock yet, with one row of context, or with none if it is the first."""
    schema = chunk.schema
    timeline = chunk.timeline
    n_context = chunk.n_context
    sampled = sampled_rows(chunk.first_row + n_context, len(chunk) - n_context, n_rows)
    columns = {name: _tally_column(column, n_context, sampled) for name, column in chunk.columns.items()}
    episodes = timeline.keys.get(schema.episode)
    times = timeline.keys.get(schema.time)

    names = np.empty(0, np.uint64)
    names_in_order = True
    lacking = []
    in_order = episodes is None or len(timeline.episode_lengths) == episodes.nunique()
    if episodes is not None and in_order:
        ids = episodes.take(timeline.episode_starts)
        names = pd.util.hash_array(ids.iloc[n_context:].to_numpy(object))
        names_in_order = bool((np.diff(episode_ranks(ids)) > 0).all())
        lacking = without_attributes(attributes, ids.iloc[n_context:])
    if times is not None and in_order:
        moments = times.to_numpy()
        in_order = bool(((moments[1:] >= moments[:-1]) | (timeline.depth(1)[1:] == 0)).all())

    continues = bool(n_context and timeline.episode_lengths[0] > n_context)
    ticks = np.empty(0, np.int64)
    if schema.step is not None and in_order:
        timeline = on_clock(None, timeline.episode_lengths, episodes, times, schema.step)
        ticks = outermost_ticks(timeline, n_context)
    first_step = 0 if timeline.event_steps is None else timeline.event_steps.item(n_context) - n_context
    lengths = timeline.episode_lengths.copy()
    lengths[0] -= n_context
    if n_context and not continues:
        lengths = lengths[1:]
    return ChunkTally(columns, lengths, continues, first_step, names, in_order, names_in_order, lacking, ticks)


def _tally_column(column: Column, n_context: int, sampled: np.ndarray | slice) -> ColumnTally:
    tally = ColumnTally({column.kind}, column.is_float)
    if column.kind in ("symbol", "identifier"):
        labels = column.symbols.labels
        context = column.symbols.codes[:n_context]
        counts = column.symbols.counts - np.bincount(context[context >= 0], minlength=len(labels))
        tally.counts.update({labels[code]: counts.item(code) for code in np.flatnonzero(counts)[: MAX_SYMBOLS + 1]})
    if column.kind == "numeric" or column.is_float:
        tally.samples.append(column.numbers()[n_context:][sampled].copy())
    return tally
