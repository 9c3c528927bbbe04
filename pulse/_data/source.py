"""Where a log's chunks come from. A new kind of storage is a new `Source`, and nothing above it changes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.columns import ColumnSummary, read_small_integers
from pulse._data.folds import lengths_without_stretches, plan_folds
from pulse._data.schema import Schema
from pulse._data.strays import Strays, find_strays, outermost_ticks
from pulse._data.timeline import on_clock
from pulse._execution.workers import Workers


class Source(Protocol):
    """Chunks come in order of episode and time. Users get their results in input order: that of their own rows."""

    @property
    def schema(self) -> Schema: ...

    @property
    def in_memory(self) -> bool:
        """If so, it is one chunk."""
        ...

    @property
    def n_events(self) -> int: ...

    @property
    def n_steps(self) -> int: ...

    @property
    def n_episodes(self) -> int: ...

    @property
    def longest_episode(self) -> int: ...

    @property
    def columns(self) -> Mapping[Hashable, ColumnSummary]: ...

    @property
    def strays(self) -> Strays:
        """On a clock. The timelines of its chunks have their stretches."""
        ...

    def scan(self, workers: Workers) -> None:
        """Find out about the columns and episodes now, on these workers. Otherwise their first use does."""
        ...

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        """A loader for each chunk: with at least these channels, and up to `context` steps before its own."""
        ...

    def untied_chunks(
        self, names: Sequence[Hashable], tick: pd.Timedelta | None = None, hides_ties: bool = False
    ) -> Sequence[Callable[[], Chunk]]:
        """Likewise, with no tie parted, and with one row of context in each chunk but the first.

        A tie is the rows of an episode that share the clock's step; without a clock, a `tick` since 1970; and without
        either, their time, if the log has several tables or the caller `hides_ties`.
        """
        ...

    def on_clock(self, step: pd.Timedelta) -> "Source":
        """The same log, which has timestamps and no clock, with one."""
        ...

    def input_order(self) -> np.ndarray | slice:
        """The index that puts results for all steps into input order."""
        ...

    def in_input_order(self, results: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Likewise for consecutive frames of any lengths, without holding them all. In memory, for one frame."""
        ...

    def indexes(self) -> Iterator[pd.DataFrame]:
        """The episode and time of each step, in input order, in frames as long as those of `in_input_order`."""
        ...


class MemorySource:
    """With `keeps_row_order`, results on a clock follow the user's rows too, where there is one for each step."""

    in_memory = True

    def __init__(self, chunk: Chunk, keeps_row_order: bool = False) -> None:
        timeline = chunk.timeline
        self._steps_of_rows = timeline.steps_of_rows() if keeps_row_order else None
        self.strays = Strays()
        if timeline.event_steps is not None:
            self.strays = find_strays(outermost_ticks(timeline), len(timeline.event_steps), lambda read: [read(chunk)])
        if stretches := self.strays.stretches:
            chunk = replace(chunk, timeline=replace(timeline, stretches=stretches))
        self._chunk = replace(chunk, fold_plan=plan_folds(lengths_without_stretches(chunk), stretches))
        self.schema = chunk.schema
        self.columns = chunk.columns
        self.n_steps = len(chunk)
        self.n_events = timeline.n_rows
        self.n_episodes = len(timeline.episode_lengths)
        self.longest_episode = int(timeline.episode_lengths.max())

    def scan(self, workers: Workers) -> None:
        read_small_integers(self.columns.values(), workers)

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        return [lambda: self._chunk]

    def untied_chunks(
        self, names: Sequence[Hashable], tick: pd.Timedelta | None = None, hides_ties: bool = False
    ) -> Sequence[Callable[[], Chunk]]:
        return self.chunks(names, 0)

    def on_clock(self, step: pd.Timedelta) -> "MemorySource":
        timeline = self._chunk.timeline
        episodes = timeline.keys.get(self.schema.episode)
        clock = on_clock(timeline.order, timeline.episode_lengths, episodes, timeline.keys[self.schema.time], step)
        return MemorySource(replace(self._chunk, schema=replace(self.schema, step=step), timeline=clock))

    def input_order(self) -> np.ndarray | slice:
        return self._chunk.timeline.input_order() if self._steps_of_rows is None else self._steps_of_rows

    def in_input_order(self, results: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (frame.iloc[self.input_order()].reset_index(drop=True) for frame in results)

    def indexes(self) -> Iterator[pd.DataFrame]:
        yield self._chunk.timeline.index.copy()


def n_counted_steps(source: Source) -> int:
    """Without those that stray times add."""
    return source.n_steps - source.strays.stretches.n_steps


def has_given_folds(source: Source) -> bool:
    """As an excerpt may, whose rows stand for those of another log."""
    return source.in_memory and whole_log(source).folds is not None


def find_channel(source: Source, name: Hashable) -> Hashable:
    return source.schema.find_channel(name, source.columns)


def whole_log(source: Source) -> Chunk:
    if not source.in_memory:
        raise ValueError("This needs the history in memory. Read it with in_memory=True.")
    (load,) = source.chunks(list(source.columns), 0)
    return load()
