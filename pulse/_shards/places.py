"""Where each shard's steps lie: in the log, in their episodes and in time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pulse._data.chunk import Chunk
from pulse._data.lengths import Lengths
from pulse._data.spacing import ticks_of_rows
from pulse._data.stretches import Stretches
from pulse._data.timeline import Step
from pulse._execution.workers import Chunked, Workers

STRAY_SHARE = 0.002  # of the times at either end, which a log's range leaves out where no clock finds the stray ones

StepRanges = Callable[[Chunk], Sequence[range]]  # of each of a chunk's shards, in the whole log


class Place(NamedTuple):
    """Where one shard lies. Its methods take steps that are counted from its own first one."""

    steps: range  # in the whole log
    starts: np.ndarray  # of its episodes. The first is negative if that episode began in an earlier shard
    first_episode: int  # its number in the whole log
    times: np.ndarray | None  # in seconds or as given. On a clock, of each episode's first step here; else of all
    step: float | None  # the length of one, in the same unit, if there is a clock
    has_timestamps: bool
    stretches: Stretches  # of the whole log, which stray times add

    def numbers(self, steps: np.ndarray) -> np.ndarray:
        """The steps' numbers in the whole log, without the stretches that stray times add."""
        in_log = self.steps.start + steps
        return self.stretches.closed_up(in_log) if self.stretches else in_log

    def episodes(self, steps: np.ndarray) -> np.ndarray:
        return self.first_episode + self._own_episodes(steps)

    def ages(self, steps: np.ndarray) -> np.ndarray:
        return self.numbers(steps) - self.numbers(self.starts)[self._own_episodes(steps)]

    def times_of(self, steps: np.ndarray) -> np.ndarray:
        assert self.times is not None
        if self.step is None:
            return self.times[steps]
        episodes = self._own_episodes(steps)
        return self.times[episodes] + (steps - self.starts.clip(0)[episodes]) * self.step

    def _own_episodes(self, steps: np.ndarray) -> np.ndarray:
        """For sorted steps, their episodes' positions in `starts`."""
        return np.repeat(np.arange(len(self.starts)), np.diff(np.searchsorted(steps, self.starts), append=len(steps)))


@dataclass(frozen=True)
class _Outline:
    """What `Places` needs to know of the whole log. It adds up over shards."""

    longest_episode: int
    time_range: tuple[float, float] | None
    step: float | None
    has_timestamps: bool

    def __add__(self, other: "_Outline") -> "_Outline":
        ends = [*(self.time_range or ()), *(other.time_range or ())]
        longest = max(self.longest_episode, other.longest_episode)
        return replace(self, longest_episode=longest, time_range=(min(ends), max(ends)) if ends else None)


class Places:
    """Each shard's `Place`. `time_range` is None for a log without times. With `has_timestamps`, times are seconds."""

    def __init__(self, log: Chunked, step_ranges: StepRanges, context: int, workers: Workers) -> None:
        unlinked = workers.hold_shards(partial(_jobs, step_ranges), log, [], context)
        earlier = workers.hold_earlier_sums(workers.hold_map(_lengths, unlinked), Lengths())
        self.shards = workers.hold_map(_linked, unlinked, earlier)
        outline = workers.total(_outline, self.shards)
        self.longest_episode = outline.longest_episode  # without stretches
        self.time_range = outline.time_range
        self.step = outline.step
        self.has_timestamps = outline.has_timestamps


def _jobs(step_ranges: StepRanges, chunk: Chunk) -> list[Callable[[], Place]]:
    timeline = chunk.timeline
    starts = timeline.episode_starts
    times = None
    has_timestamps = False
    if (name := chunk.schema.time) is not None:
        given = ticks_of_rows(chunk, None) if timeline.step is None else timeline.keys[name].to_numpy()
        has_timestamps = given.dtype.kind in "mM"
        times = (given - np.zeros(1, given.dtype)) / np.timedelta64(1, "s") if has_timestamps else given.astype(float)
    step = None if timeline.step is None else _in_seconds(timeline.step)

    def place(steps: range) -> Place:
        own = range(steps.start - chunk.first_step, steps.stop - chunk.first_step)
        first, last = np.searchsorted(starts, [own[0], own[-1]], side="right") - 1
        own_starts = starts[first : last + 1] - own.start
        if times is None or step is None:
            own_times = None if times is None else times[own.start : own.stop]
        else:
            own_times = times[first : last + 1] - own_starts.clip(max=0) * step
        return Place(
            steps, own_starts, 0, own_times, step, has_timestamps, timeline.stretches.shifted(chunk.first_step)
        )

    return [partial(place, steps) for steps in step_ranges(chunk)]


def _in_seconds(step: Step) -> float:
    return step.total_seconds() if isinstance(step, pd.Timedelta) else step


def _outline(place: Place) -> _Outline:
    time_range = None
    if place.times is not None and place.step is None:
        first, last = np.quantile(place.times, [STRAY_SHARE, 1 - STRAY_SHARE], method="nearest")
        time_range = float(first), float(last)
    elif place.times is not None:
        firsts = place.starts.clip(0)
        lasts = _last_steps(place)
        is_sound = place.numbers(lasts) - place.numbers(firsts) == lasts - firsts
        sound = is_sound if is_sound.any() else slice(None)
        time_range = float(place.times_of(firsts)[sound].min()), float(place.times_of(lasts)[sound].max())
    longest_episode = int(place.ages(_last_steps(place)).max()) + 1
    return _Outline(longest_episode, time_range, place.step, place.has_timestamps)


def _last_steps(place: Place) -> np.ndarray:
    return np.r_[place.starts[1:], len(place.steps)] - 1


def _lengths(place: Place) -> Lengths:
    return Lengths.of(np.diff(place.starts.clip(0), append=len(place.steps)), continues=bool(place.starts[0] < 0))


def _linked(place: Place, earlier: Lengths) -> Place:
    """The place, with its first episode's number and start, which a chunk of a log on disk cannot tell by itself."""
    if place.starts[0] == 0:
        return place._replace(first_episode=earlier.n_begun)
    return place._replace(starts=np.r_[-earlier.tail, place.starts[1:]], first_episode=earlier.n_begun - 1)
