"""Cuts a log into folds, to hold some of it out."""

from typing import NamedTuple

import numpy as np

from pulse._data.chunk import Chunk

N_FOLDS = 5


class Split(NamedTuple):
    """The rows inside one fold, or those outside it."""

    fold: int
    inside: bool


Splits = tuple[Split, ...]  # each cuts the rows that the one before has left


def counted_steps(chunk: Chunk, present: np.ndarray, splits: Splits) -> np.ndarray:
    """Those of the present steps that have a weight, and that the splits leave."""
    counted = present if chunk.weights is None else present & (chunk.weights > 0)
    for level, (fold, inside) in enumerate(splits):
        counted = counted & ((assign_folds(chunk, counted, level) == fold) == inside)
    return counted


def assign_folds(chunk: Chunk, among: np.ndarray, level: int = 0) -> np.ndarray:
    """A fold for each step of the mask: whole episodes in turn, or with few episodes, spans of time.

    `level` counts the splits that made the mask.
    """
    if chunk.fold_digits is not None:
        return chunk.fold_digits // N_FOLDS**level % N_FOLDS
    lengths = chunk.timeline.episode_lengths
    episode = np.repeat(np.arange(len(lengths)), lengths)[among]
    _, rank, sizes = np.unique(episode, return_inverse=True, return_counts=True)
    by_episode = sizes.max(initial=0) * N_FOLDS <= len(episode)
    folds = np.full(len(chunk), -1, np.int8)
    folds[among] = rank % N_FOLDS if by_episode else np.arange(len(episode)) * N_FOLDS // len(episode)
    return folds
