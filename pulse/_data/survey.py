"""What one pass tells about a log on disk: its channels' values, its episodes, and whether it is in order."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from pulse._data.attributes import Attributes, without_attributes
from pulse._data.chunk import Chunk
from pulse._data.columns import MAX_FLOAT_SYMBOLS, Column, Kind, sampled_rows, sorted_positions, symbolic_kind
from pulse._data.lengths import Lengths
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
            self.kind = "numeric" if "numeric" in tally.kinds or len(labels) > MAX_FLOAT_SYMBOLS else "symbol"
        elif "time" in tally.kinds:
            self.kind = "time"
        else:
            self.kind = symbolic_kind(list(self._counts), np.array(list(self._counts.values())))

    def symbol_counts(self) -> dict[Any, int]:
        return self._counts

    def sample(self) -> np.ndarray:
        return self._sample


@dataclass
class Survey:
    """Of consecutive chunks. Adding the next ones changes it. Out of order, it tells nothing else."""

    in_order: bool  # whether its episodes come by name, as in memory, and their times never fall
    tallies: dict[Hashable, ColumnTally] = field(default_factory=dict)
    lengths: Lengths = field(default_factory=Lengths)  # in steps
    first_steps: list[int] = field(default_factory=list)  # per chunk, of its first row, counted from the first new one
    first_episodes: list[int] = field(default_factory=list)  # likewise
    n_lacking: int = 0  # episodes without attributes
    first_lacking: list[Any] = field(default_factory=list)
    outermost_ticks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # on a clock

    def __add__(self, later: "Survey") -> Self:
        self.in_order &= later.in_order
        for name, tally in later.tallies.items():
            self.tallies.setdefault(name, ColumnTally()).add(tally)
        self.first_steps += [self.lengths.total + step for step in later.first_steps]
        self.first_episodes += [self.lengths.n_begun + episode for episode in later.first_episodes]
        self.lengths += later.lengths
        self.n_lacking += later.n_lacking
        self.first_lacking = self.first_lacking or later.first_lacking
        self.outermost_ticks = joined_ticks(self.outermost_ticks, later.outermost_ticks)
        return self

    def columns(self, kinds: Mapping[Hashable, Any]) -> dict[Hashable, SurveyedColumn]:
        return {name: SurveyedColumn(name, tally, kinds.get(name)) for name, tally in self.tallies.items()}


def survey_chunk(n_rows: int, attributes: Sequence[Attributes], chunk: Chunk) -> Survey:
    """For a chunk that is not on its clock yet, with one row of context, or with none if it is the first."""
    if not is_in_order(chunk):
        return Survey(in_order=False)
    schema = chunk.schema
    timeline = chunk.timeline
    n_context = chunk.n_context
    sampled = sampled_rows(chunk.first_row + n_context, len(chunk) - n_context, n_rows)
    survey = Survey(True, {name: _tally_column(column, n_context, sampled) for name, column in chunk.columns.items()})

    episodes = timeline.keys.get(schema.episode)
    if episodes is not None:
        lacking = without_attributes(attributes, episodes.take(timeline.episode_starts[n_context:]))
        survey.n_lacking = len(lacking)
        survey.first_lacking = lacking[:1]
    begins_in_earlier_episode = n_context and timeline.episode_lengths[0] > n_context
    survey.first_episodes = [-1 if begins_in_earlier_episode else 0]

    if schema.step is not None:
        timeline = on_clock(None, timeline.episode_lengths, episodes, timeline.keys[schema.time], schema.step)
        survey.outermost_ticks = outermost_ticks(timeline, n_context)
    survey.first_steps = [0 if timeline.event_steps is None else timeline.event_steps.item(n_context) - n_context]
    lengths = timeline.episode_lengths.copy()
    lengths[0] -= n_context
    survey.lengths = Lengths.of(lengths, continues=n_context > 0)
    return survey


def is_in_order(chunk: Chunk) -> bool:
    """If all chunks are, each with a row of context, so is the log."""
    timeline = chunk.timeline
    episodes = timeline.keys.get(chunk.schema.episode)
    if episodes is not None and (np.diff(episode_ranks(episodes.take(timeline.episode_starts))) <= 0).any():
        return False
    if (times := timeline.keys.get(chunk.schema.time)) is None:
        return True
    moments = times.to_numpy()
    return bool(((moments[1:] >= moments[:-1]) | (timeline.depth(1)[1:] == 0)).all())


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
