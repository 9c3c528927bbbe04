"""Finds stray times on a clock: a few rows that lie far outside the period of all the others, as 1970 does."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pulse._data.chunk import Chunk
from pulse._data.stretches import Stretches
from pulse._data.timeline import Timeline, ticks_of

# At either end of the log. More rows are a part of it, beyond a pause.
MAX_STRAY_SHARE = 0.01
MAX_STRAY_ROWS = 1_000
MIN_PERIODS_AWAY = 3  # in lengths of the others' period. So 1970 is stray in a recent log of up to 13 years
MIN_STEPS_AWAY = 100  # on a coarse clock, a few steps would be several periods

EachChunk = Callable[[Callable[[Chunk], Any]], Iterable[Any]]  # maps over a log's chunks, with one row of context


@dataclass(frozen=True)
class Strays:
    stretches: Stretches = field(default_factory=Stretches)
    example: str = ""  # the time beside the longest stretch, with its episode

    def warn(self) -> None:
        if n_stretches := len(self.stretches):
            others = f" (and {n_stretches - 1:,} more)" if n_stretches > 1 else ""
            warnings.warn(
                f"The time {self.example}{others} lies far from all others, so the fit does not count the "
                f"{self.stretches.n_steps:,} steps between. Correct it, or remove the row.",
                stacklevel=2,
            )


class _Period(NamedTuple):
    """Of the rows that are not stray, in ticks."""

    first: float
    last: float


class _Gap(NamedTuple):
    """Between two rows of an episode, of which one or both are stray."""

    start: int
    stop: int
    is_leading: bool  # it follows a row that is too early
    is_far: bool  # it leaves the period, or is longer than that
    episode: Any
    example: str


def outermost_ticks(timeline: Timeline, n_context: int = 0) -> np.ndarray:
    """Of a chunk's own rows on a clock: all that `find_strays` needs to tell whether the log has any."""
    return _outermost(_row_ticks(timeline)[n_context:])


def joined_ticks(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The outermost ticks of two chunks together."""
    return _outermost(np.concatenate([one, other]))


def find_strays(outermost: np.ndarray, n_rows: int, each_chunk: EachChunk) -> Strays:
    """The chunks are read only if some time is stray."""
    period = _period(np.sort(outermost), min(round(MAX_STRAY_SHARE * n_rows), MAX_STRAY_ROWS))
    if period == (outermost.min(), outermost.max()):
        return Strays()
    gaps = [gap for of_chunk in each_chunk(partial(_gaps, period)) for gap in of_chunk]
    # An episode that lies elsewhere as a whole stretches nothing.
    stretched = {gap.episode for gap in gaps if gap.is_far}
    gaps = [gap for gap in gaps if gap.episode in stretched]
    if not gaps:
        return Strays()
    stretches = Stretches(
        starts=np.array([gap.start for gap in gaps]),
        stops=np.array([gap.stop for gap in gaps]),
        are_leading=np.array([gap.is_leading for gap in gaps]),
    )
    longest = max(gaps, key=lambda gap: gap.stop - gap.start)
    return Strays(stretches, longest.example)


def _outermost(ticks: np.ndarray) -> np.ndarray:
    n_kept = MAX_STRAY_ROWS + 1
    if len(ticks) <= 2 * n_kept:
        return ticks
    parted = np.partition(ticks, [n_kept - 1, -n_kept])
    return np.r_[parted[:n_kept], parted[-n_kept:]]


def _row_ticks(timeline: Timeline) -> np.ndarray:
    assert timeline.step is not None
    assert timeline.event_steps is not None
    offsets = ticks_of(timeline.keys.iloc[:, -1], timeline.step) - timeline.episode_starts
    n_rows = timeline.rows_per_episode
    return timeline.event_steps + np.repeat(offsets, n_rows)


def _period(ordered: np.ndarray, max_strays: int) -> _Period:
    """It grows from the inner rows outward, until the next row is too far away."""
    earliest = ordered[max_strays::-1]
    latest = ordered[-max_strays - 1 :]
    return _Period(_furthest_reached(earliest, latest[0]), _furthest_reached(latest, earliest[0]))


def _furthest_reached(outward: np.ndarray, other_end: float) -> float:
    lengths = np.abs(outward[:-1] - other_end)
    is_far = np.abs(np.diff(outward)) >= np.maximum(MIN_PERIODS_AWAY * lengths, MIN_STEPS_AWAY)
    return outward[int(is_far.argmax()) if is_far.any() else -1]


def _gaps(period: _Period, chunk: Chunk) -> list[_Gap]:
    timeline = chunk.timeline
    steps = timeline.event_steps
    assert steps is not None
    ticks = _row_ticks(timeline)
    is_early = ticks < period.first
    is_stray = is_early | (ticks > period.last)
    episodes = np.searchsorted(timeline.episode_starts, steps, side="right") - 1
    is_gap = (is_stray[:-1] | is_stray[1:]) & (np.diff(episodes) == 0) & (np.diff(steps) > 0)
    names = timeline.keys.get(chunk.schema.episode)
    gaps = []
    for row in np.flatnonzero(is_gap):
        name = None if names is None else str(names.iloc[episodes[row]])
        time = timeline.time_of(steps[row if is_early[row] else row + 1])
        example = str(time) if name is None else f"{time} of episode {name!r}"
        start, stop = chunk.first_step + steps[row : row + 2] + 1
        is_far = is_stray[row] != is_stray[row + 1] or stop - start > max(period.last - period.first, MIN_STEPS_AWAY)
        gaps.append(_Gap(start, stop, is_early[row], is_far, name, example))
    return gaps
