"""From chunks to shards of events. Each shard gets what its first episode has to remember from the shards before."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pulse._conditions.atoms import Atoms
from pulse._data.chunk import Chunk
from pulse._data.folds import Splits
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._shards.event_axis import EventAxis
from pulse._shards.event_lists import EventList
from pulse._shards.event_parts import EventPart, Stretch, Timings
from pulse._shards.outcomes import Outcome, ShardLabels, counted_outcomes, runs_of
from pulse._shards.parts import Part
from swar._kernels.intervals import FOREVER, EventShard

Events = Sequence[EventList]  # one for each channel


class Untied(NamedTuple):
    """A log in chunks that never split a tie: the rows of an episode that cannot see each other."""

    source: Source
    tick: pd.Timedelta | None = None
    hides_ties: bool = False

    @property
    def in_memory(self) -> bool:
        return self.source.in_memory

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        return self.source.untied_chunks(names, self.tick, self.hides_ties)


class _Ending(NamedTuple):
    """What a chunk or a shard has of its last episode."""

    events: Events
    began_earlier: bool
    last_row: int  # in the whole log
    last_time: int


@dataclass(frozen=True)
class EventEncoder:
    atoms: Atoms
    tick: pd.Timedelta | None  # if lags are times between events
    hides_ties: bool
    carried: Mapping[int, Events] = field(default_factory=dict)  # into each chunk, by its first row

    def surveyed(self, log: Untied, names: Sequence[Hashable], workers: Workers) -> Self:
        """The encoder, knowing what each chunk leaves to the next. That takes a pass over a log on disk."""
        if len(log.chunks(names, 0)) == 1:
            return self
        carried = {}
        remembered = self._nothing()
        for ending in workers.map_chunks(self._ending, log, names):
            earlier = remembered if ending.began_earlier else self._nothing()
            remembered = self._remembered(earlier, ending.events, ending.last_time)
            carried[ending.last_row] = remembered
        return replace(self, carried=carried)

    def part_jobs(self, chunk: Chunk) -> list[Callable[[], Part]]:
        axis = EventAxis(chunk, self.tick, self.hides_ties, self.atoms.domain.timescale.sees_own_step)
        events = self._read(axis)
        timings = Timings.of(self.atoms.timings, len(self.atoms.domain.grid.lags))
        jobs: list[Callable[[], Part]] = []
        remembered = self.carried[chunk.first_row] if chunk.n_context else self._nothing()
        for rows in axis.shard_rows:
            context = self._nothing() if axis.begins_episode[rows.start] else remembered
            own = [each.of_rows(rows.start, rows.stop) for each in events]
            jobs.append(partial(_part, self.atoms, timings, axis, rows, context, own))
            if not axis.ends_episode[rows.stop - 1]:
                ending = _last_episode(axis, own, rows)
                earlier = context if ending.began_earlier else self._nothing()
                remembered = self._remembered(earlier, ending.events, ending.last_time)
        return jobs

    def label_jobs(self, outcome: Outcome, splits: Splits, chunk: Chunk) -> list[Callable[[], ShardLabels]]:
        axis = EventAxis(chunk, self.tick, self.hides_ties)
        runs, bounds = runs_of(outcome, chunk)
        classes, values = counted_outcomes(outcome, splits, runs)

        def labels(steps: range) -> ShardLabels:
            start = steps.start - chunk.first_step
            first, past = np.searchsorted(bounds, [start, start + len(steps)])
            own_values = None if values is None else values[first:past]
            return ShardLabels.of_runs(bounds[first : past + 1] - start, classes[first:past], own_values)

        return [partial(labels, axis.step_range(rows)) for rows in axis.shard_rows]

    def step_ranges(self, chunk: Chunk) -> list[range]:
        axis = EventAxis(chunk, self.tick, self.hides_ties)
        return [axis.step_range(rows) for rows in axis.shard_rows]

    def _read(self, axis: EventAxis) -> Events:
        return [EventList.read(self.atoms, axis, name) for name in self.atoms.alphabets]

    def _ending(self, chunk: Chunk) -> _Ending:
        axis = EventAxis(chunk, self.tick, self.hides_ties)
        ending = _last_episode(axis, self._read(axis), slice(chunk.n_context, len(axis.steps)))
        return ending._replace(events=self._remembered(self._nothing(), ending.events, ending.last_time))

    def _nothing(self) -> Events:
        return [EventList.empty()] * len(self.atoms.alphabets)

    def _remembered(self, earlier: Events, later: Events, last_time: int) -> Events:
        since = last_time - self.atoms.horizon
        return [old.followed_by(new).remembered(since) for old, new in zip(earlier, later, strict=True)]


def _last_episode(axis: EventAxis, events: Events, rows: slice) -> _Ending:
    last = rows.stop - 1
    first = max(int(np.searchsorted(axis.episodes, axis.episodes[last])), rows.start)
    own = [each.of_rows(first, rows.stop) for each in events]
    return _Ending(own, not axis.begins_episode[first], axis.chunk.first_row + last, axis.times[last])


def _part(atoms: Atoms, timings: Timings, axis: EventAxis, rows: slice, context: Events, own: Events) -> EventPart:
    steps = axis.step_range(rows)
    episode_of_row = axis.episodes[rows] - axis.episodes[rows.start]
    shifts, episode_ends = _laid_end_to_end(axis.times[rows], episode_of_row, None if axis.tick else steps.start)
    # The context belongs to the first episode, and to no step of this shard.
    lists = [each for pair in zip(context, own, strict=True) for each in pair] or [EventList.empty()]
    is_own = np.repeat(np.arange(len(lists)) % 2 == 1, [len(each.rows) for each in lists])
    event_rows, times, event_atoms = map(np.concatenate, zip(*lists, strict=True))
    event_rows = np.where(is_own, event_rows - rows.start, -1)
    episodes = episode_of_row[np.maximum(event_rows, 0)]
    channel_starts = np.cumsum([0, *(len(each.rows) for each in lists)], dtype=np.int32)[::2].copy()
    looks_back = () if axis.now is None else (axis.now[rows] + shifts[episode_of_row], event_rows)
    times = times + shifts[episodes]
    if axis.sees_own_step:  # as if each event had come a tick sooner. An attribute is seen in its own step anyway
        is_event = np.array([name not in atoms.attributes for name in atoms.alphabets], int)
        times -= np.repeat(is_event, np.diff(channel_starts))
    shard = EventShard(
        len(steps), times, event_atoms.astype(np.int32), episodes, episode_ends, channel_starts,
        atoms.channel_of_atom.astype(np.int32), *looks_back,
    )  # fmt: skip
    own_steps = axis.steps[rows] - steps.start
    n_busy_steps = 1 + int(np.count_nonzero(np.diff(own_steps)))
    starts = own_steps[axis.begins_episode[rows]]
    ends = own_steps[axis.ends_episode[rows]]
    # The steps that stray times add, each with the events of its episode.
    spans = axis.chunk.timeline.stretches.shifted(axis.chunk.first_step - steps.start)
    stretches = []
    for start, stop in zip(spans.starts.tolist(), spans.stops.tolist(), strict=True):
        if 0 <= start < len(steps):
            in_episode = episodes == np.searchsorted(episode_ends, start, side="right")
            stretches.append(Stretch(start, stop, times[in_episode], event_atoms[in_episode]))
    return EventPart(shard, steps.start, timings, starts, ends, n_busy_steps, stretches)


def _laid_end_to_end(times: np.ndarray, episodes: np.ndarray, origin: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Per episode: what to add to its times so that it follows the one before, and the time after its last then."""
    first_rows = np.flatnonzero(np.diff(episodes, prepend=-1))
    starts = times[first_rows]
    if origin is not None:
        starts[0] = origin
    lengths = times[np.r_[first_rows[1:], len(times)] - 1] - starts + 1
    if lengths.sum(dtype=float) > FOREVER / 2:
        raise ValueError("The episodes are too long for so short a horizon. Lengthen it, or give a step.")
    ends = lengths.cumsum()
    return ends - lengths - starts, ends
