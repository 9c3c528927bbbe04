"""Numbers a history's distinct windows, so that equal ones can be counted once."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def joint_ids(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Rows that agree in all columns share a number. Numbers run from 0 by first row; the columns' from -1."""
    ids = np.zeros(1, np.int64)
    size = 1
    for column in columns:
        radix = int(column.max()) + 2
        if size * radix >= 2**63:
            ids = pd.factorize(ids)[0]
            size = int(ids.max()) + 1
        ids = ids * radix + column + 1
        size = size * radix
    return pd.factorize(ids)[0]


def window_ids(row_ids: np.ndarray, depth: np.ndarray, length: int) -> np.ndarray:
    """Numbers the windows of `length` rows that end at each row. A window stops at its episode's start."""
    ids = joint_ids([row_ids])
    covered = 1
    while covered < length and ids.max() + 1 < len(ids):  # two windows make one of up to twice their length
        lag = min(covered, length - covered)
        ids = joint_ids([ids, earlier(ids, depth, lag)])
        covered = covered + lag
    return ids


def earlier(ids: np.ndarray, depth: np.ndarray, lag: int) -> np.ndarray:
    """The id `lag` rows ago, or -1 if that is before the episode."""
    return np.where(depth >= lag, np.roll(ids, lag), -1)


def first_rows(ids: np.ndarray) -> np.ndarray:
    """Where each id first occurs, for ids that are numbered by first row."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(ids), prepend=-1))


def with_context(rows: np.ndarray, episode_lengths: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """These sorted rows, those that they look back on and their episodes' first ones; and the episodes' new lengths."""
    starts = np.cumsum(episode_lengths) - episode_lengths
    own_start = starts[np.searchsorted(starts, rows, side="right") - 1]
    size = int(episode_lengths.sum()) + 1
    covers = np.bincount(np.maximum(rows - horizon, own_start), minlength=size) - np.bincount(rows + 1, minlength=size)
    needed = np.cumsum(covers)[:-1] > 0
    needed[own_start] = True
    lengths = np.add.reduceat(needed, starts, dtype=np.int64)
    return np.flatnonzero(needed), lengths[lengths > 0]
