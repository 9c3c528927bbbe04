"""Consecutive rows of a log, in memory. Every pass over a log reads it as chunks."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pulse._data.columns import Column
from pulse._data.schema import Schema
from pulse._data.stretches import Stretches
from pulse._data.timeline import Timeline
from pulse._execution.sums import FAN_IN

SHARD_STEPS = 131_072  # a shard's bits then stay in the processor's cache


def steps_per_chunk() -> int:
    """Of a log on disk. A log in memory is one chunk."""
    return FAN_IN * SHARD_STEPS


class FoldPlan(NamedTuple):
    """How a whole log is cut into folds."""

    by_episode: bool  # or else into spans of time
    n_steps: int  # without the stretches
    stretches: Stretches


@dataclass(frozen=True)
class Chunk:
    schema: Schema
    columns: Mapping[Hashable, Column]  # with their rows in the timeline's order
    timeline: Timeline
    first_step: int = 0  # in the whole log
    n_context: int = 0  # leading steps that belong to the chunk before, and are only looked back on
    weights: np.ndarray | None = None  # the number of steps that each row stands for, if not one
    folds: np.ndarray | None = None  # per step, if they are given and do not follow from the `fold_plan`
    first_row: int = 0  # in the whole log. On a clock, rows are events and not steps
    ends_episode: bool = True  # whether its last episode ends here, where that is known
    n_episodes_in_log: int | None = None  # if it is only a part of the log
    run_starts: np.ndarray | None = None  # if each of its steps stands for a run of the clock's, the first of those
    first_episode: int = 0  # its number in the whole log
    fold_plan: FoldPlan | None = None  # a source's chunks have it

    def __len__(self) -> int:
        return self.timeline.n_steps

    @property
    def log_has_several_episodes(self) -> bool:
        return (self.n_episodes_in_log or len(self.timeline.episode_lengths)) > 1

    @property
    def shard_spans(self) -> list[slice]:
        """The steps of each shard."""
        firsts = range(self.n_context, len(self), SHARD_STEPS)
        return [slice(first, min(first + SHARD_STEPS, len(self))) for first in firsts]

    def column(self, name: Hashable) -> Column:
        return self.columns[self.schema.find_channel(name, self.columns)]

    def episode_names(self) -> np.ndarray:
        """In the timeline's order. A log without an episode column is episode 0."""
        timeline = self.timeline
        if self.schema.episode is None:
            return np.zeros(1, int)
        names = timeline.keys[self.schema.episode]
        if timeline.step is None:
            starts = timeline.episode_starts
            names = names.take(starts if timeline.order is None else timeline.order[starts])
        return names.to_numpy(object)

    def step_numbers(self, name: Hashable) -> np.ndarray:
        """A channel's number at each step, or NaN. On a clock, the mean of the step's events."""
        numbers = self.column(name).numbers()
        steps = self.timeline.event_steps
        if steps is None:
            return numbers
        self.timeline.require_few_steps()
        present = ~np.isnan(numbers)
        counts = np.bincount(steps[present], minlength=len(self))
        sums = np.bincount(steps[present], numbers[present], len(self))
        return sums / np.where(counts, counts, np.nan)

    def excerpt(
        self, steps: np.ndarray, episode_lengths: np.ndarray, weights: np.ndarray, folds: np.ndarray | None = None
    ) -> "Chunk":
        """Some steps of a log without a clock, each with a weight."""
        columns = {name: column.take(steps) for name, column in self.columns.items()}
        timeline = Timeline(None, episode_lengths, None, pd.DataFrame(index=pd.RangeIndex(len(steps))))
        return Chunk(self.schema, columns, timeline, weights=weights, folds=folds)
