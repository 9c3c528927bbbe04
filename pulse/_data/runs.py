"""A clock's runs of quiet steps, as one row each or cut short."""

from dataclasses import replace

import numpy as np

from pulse._data.chunk import Chunk
from pulse._data.stretches import Stretches

NO_STEPS = np.empty(0, np.int64)


def in_runs(chunk: Chunk, cuts: np.ndarray = NO_STEPS) -> tuple[Chunk, np.ndarray]:
    """The chunk with each run of quiet steps as one step; and the runs' bounds, in the chunk's steps.

    A run also begins at each of the `cuts`.
    """
    timeline = chunk.timeline
    if (steps := timeline.event_steps) is None:
        return chunk, np.arange(len(chunk) + 1)
    runs = np.cumsum(np.minimum(np.diff(steps, prepend=0), 2))
    bounds = np.empty(runs[-1] + 2, np.int64)
    bounds[runs + 1] = steps + 1
    bounds[runs] = steps
    if len(cuts):
        bounds = np.union1d(bounds, cuts)
        runs = np.searchsorted(bounds, steps)
    lengths = np.diff(np.searchsorted(bounds, timeline.episode_lengths.cumsum()), prepend=0)
    timeline = replace(
        timeline, episode_lengths=lengths, event_steps=runs, stretches=timeline.stretches.in_runs(bounds)
    )
    return replace(chunk, timeline=timeline, run_starts=bounds[:-1]), bounds


def with_short_pauses(chunk: Chunk, horizon: int) -> Chunk:
    """A log in memory, with no more quiet steps in a row than it takes to keep its rows out of each other's sight."""
    timeline = chunk.timeline
    assert timeline.event_steps is not None
    steps = np.cumsum(np.minimum(np.diff(timeline.event_steps, prepend=0), horizon + 1))
    lengths = np.diff(steps[timeline.episode_first_rows], append=steps[-1] + 1)
    return replace(chunk, timeline=replace(timeline, episode_lengths=lengths, event_steps=steps, stretches=Stretches()))
