"""Cuts a log into folds, to hold some of it out. A step's fold does not depend on how the log is read.

These folds are cut as chunks are read, before anything is learned: for a fresh fit to a part of a log, and for an
agent's steps. `_shards/folds.py` cuts those of one search, among the rows that count, without reading the log again.
"""

from typing import NamedTuple

import numpy as np

from pulse._data.chunk import Chunk, FoldPlan
from pulse._data.lengths import Lengths
from pulse._data.stretches import Stretches

N_FOLDS = 5


class Split(NamedTuple):
    """The rows inside one fold, or those outside it."""

    fold: int
    inside: bool


Splits = tuple[Split, ...]  # a row must be on the chosen side of each


def counted_steps(chunk: Chunk, present: np.ndarray, splits: Splits) -> np.ndarray:
    """Those of the present steps that have a weight, and that the splits leave."""
    counted = present if chunk.weights is None else present & (chunk.weights > 0)
    for fold, inside in splits:
        counted = counted & ((step_folds(chunk) == fold) == inside)
    return counted


def plan_folds(lengths: Lengths, stretches: Stretches) -> FoldPlan:
    """Of a whole log, whose episodes have these `lengths_without_stretches`."""
    return FoldPlan(lengths.longest * N_FOLDS <= lengths.total, lengths.total, stretches)


def lengths_without_stretches(chunk: Chunk) -> Lengths:
    """Of a chunk with at most one row of context."""
    timeline = chunk.timeline
    lengths = np.diff(timeline.stretches.closed_up(np.r_[0, timeline.episode_lengths.cumsum() - 1]))
    lengths[0] += 1 - chunk.n_context
    return Lengths.of(lengths, continues=chunk.n_context > 0)


def step_folds(chunk: Chunk) -> np.ndarray:
    """Whole episodes in turn, or with few episodes, spans of time. A quiet step goes with the row after it."""
    if chunk.folds is not None:
        return chunk.folds
    fold_plan = chunk.fold_plan
    assert fold_plan is not None
    timeline = chunk.timeline
    if fold_plan.by_episode:
        numbers = chunk.first_episode + np.arange(len(timeline.episode_lengths))
        return np.repeat((numbers % N_FOLDS).astype(np.int8), timeline.episode_lengths)
    steps = np.arange(len(chunk))
    if timeline.event_steps is not None:
        steps = timeline.event_steps[np.searchsorted(timeline.event_steps, steps)]
    in_log = chunk.first_step + (steps if chunk.run_starts is None else chunk.run_starts[steps])
    return (fold_plan.stretches.closed_up(in_log) if fold_plan.stretches else in_log) * N_FOLDS // fold_plan.n_steps


def assign_folds(chunk: Chunk, among: np.ndarray) -> np.ndarray:
    """Of a whole log, before an excerpt is taken: likewise, but as if it had only the steps of the mask."""
    lengths = chunk.timeline.episode_lengths
    episode = np.repeat(np.arange(len(lengths)), lengths)[among]
    _, rank, sizes = np.unique(episode, return_inverse=True, return_counts=True)
    by_episode = sizes.max(initial=0) * N_FOLDS <= len(episode)
    folds = np.full(len(chunk), -1, np.int8)
    folds[among] = rank % N_FOLDS if by_episode else np.arange(len(episode)) * N_FOLDS // len(episode)
    return folds
