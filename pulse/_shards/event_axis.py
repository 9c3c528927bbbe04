"""Where a chunk's rows lie in steps and in time, and where its shards of events begin."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from pulse._data import chunk as chunks
from pulse._data.chunk import Chunk
from pulse._data.spacing import ticks_of_rows


@dataclass(frozen=True)
class EventAxis:
    """A *tie* is the rows of an episode that cannot see each other. Each array has a number for each row."""

    chunk: Chunk
    tick: pd.Timedelta | None  # if lags are times between events
    hides_ties: bool  # if lags are rows, but rows that share a time have no order
    sees_own_step: bool = False  # as a forecast does. A tie is then one step

    @cached_property
    def steps(self) -> np.ndarray:
        """Each row's step, counted in the whole log."""
        event_steps = self.chunk.timeline.event_steps
        return self.chunk.first_step + (np.arange(len(self.chunk)) if event_steps is None else event_steps)

    @cached_property
    def times(self) -> np.ndarray:
        """Each row's time, in the ticks that a lag counts."""
        return ticks_of_rows(self.chunk, self.tick) if self.tick else self.steps

    @cached_property
    def episodes(self) -> np.ndarray:
        """Each row's episode, numbered from 0 in this chunk."""
        first_rows = np.searchsorted(self.steps, self.chunk.first_step + self.chunk.timeline.episode_starts)
        return np.repeat(np.arange(len(first_rows), dtype=np.int32), np.diff(first_rows, append=len(self.steps)))

    @cached_property
    def begins_episode(self) -> np.ndarray:
        """Whether a row is its episode's first. A row of context never is: that is for the chunk before to say."""
        return np.r_[self.chunk.n_context == 0, self.episodes[1:] != self.episodes[:-1]]

    @cached_property
    def is_true_start(self) -> np.ndarray:
        """As `begins_episode`, but passing over any rows whose time is stray."""
        if not (stretches := self.chunk.timeline.stretches):
            return self.begins_episode
        steps = self.steps - self.chunk.first_step
        begins_step = np.r_[self.chunk.n_context == 0, np.diff(steps) > 0]
        return begins_step & np.isin(steps, stretches.true_starts(steps[self.begins_episode]))

    @cached_property
    def ends_episode(self) -> np.ndarray:
        return np.r_[self.begins_episode[1:], self.chunk.ends_episode]

    @cached_property
    def tie_starts(self) -> np.ndarray:
        """The first row of each row's tie."""
        times = ticks_of_rows(self.chunk, None) if self.hides_ties and not self.tick else self.times
        is_first = self.begins_episode | np.r_[True, times[1:] != times[:-1]]
        return np.maximum.accumulate(np.where(is_first, np.arange(len(times)), 0))

    @cached_property
    def tie_ends(self) -> np.ndarray:
        """The last row of each row's tie."""
        return np.searchsorted(self.tie_starts, self.tie_starts, side="right") - 1

    @cached_property
    def now(self) -> np.ndarray | None:
        """The time that each row looks back from, unless that is its step. Only a forecast's is its own time."""
        if self.sees_own_step:
            return self.times[self.tie_ends] if self.tick or self.hides_ties else None
        firsts = self.tie_starts
        if self.tick:
            return np.where(self.begins_episode[firsts], self.times, self.times[firsts - 1] + 1)
        return self.times[firsts] if self.hides_ties else None

    @cached_property
    def shard_rows(self) -> list[slice]:
        """Shards begin at fixed rows of the whole log, each moved back to the start of its tie."""
        size = chunks.SHARD_STEPS
        first = self.chunk.n_context
        nominal = np.arange(-self.chunk.first_row % size, len(self.steps), size)
        starts = np.unique(np.maximum(self.tie_starts[nominal], first)).tolist()
        return [slice(*ends) for ends in pairwise([*sorted({first, *starts}), len(self.steps)])]

    def step_range(self, rows: slice) -> range:
        """The steps of a shard with these rows. They include the quiet steps before its first row."""
        start = self.steps[rows.start - 1] + 1 if rows.start else self.steps[0]
        return range(start, self.steps[rows.stop - 1] + 1)
