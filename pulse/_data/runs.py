"""A clock's quiet stretches, as one row each."""

from dataclasses import replace

import numpy as np

from pulse._data.chunk import Chunk


def in_runs(chunk: Chunk) -> tuple[Chunk, np.ndarray]:
    """The chunk with each run of quiet steps as one step; and the runs' bounds, in the chunk's steps."""
    timeline = chunk.timeline
    if (steps := timeline.event_steps) is None:
        return chunk, np.arange(len(chunk) + 1)
    runs = np.cumsum(np.minimum(np.diff(steps, prepend=0), 2))
    bounds = np.empty(runs[-1] + 2, np.int64)
    bounds[runs + 1] = steps + 1
    bounds[runs] = steps
    lengths = np.diff(np.searchsorted(bounds, timeline.episode_lengths.cumsum()), prepend=0)
    folds = chunk.fold_digits
    if folds is not None:  # a quiet run goes with the row after it
        folds = folds[np.searchsorted(runs, np.arange(runs[-1] + 1))]
    timeline = replace(timeline, episode_lengths=lengths, event_steps=runs)
    return replace(chunk, timeline=timeline, fold_digits=folds), bounds
