"""Cuts the steps that count into folds, on the shards: whole episodes in turn, or spans of time."""

from functools import partial

import numpy as np

from pulse._data.folds import N_FOLDS, Split
from pulse._data.lengths import Lengths
from pulse._execution.workers import Held, Workers
from pulse._shards.outcomes import ShardLabels, runs_at
from pulse._shards.places import Place


def in_fold(split: Split, labels: Held[ShardLabels], places: Held[Place], workers: Workers) -> Held[ShardLabels]:
    """The labels with only that side of the split counting.

    Folds take episodes in turn, unless one has over a fifth of the steps that count. Those without any take no turn.
    """
    lengths = workers.hold_map(_counted_lengths, labels, places)
    whole = workers.total(_itself, lengths)
    if whole.longest * N_FOLDS > whole.total:
        return in_span(split, whole.total, labels, workers)
    return workers.hold_map(partial(_by_turn, split), labels, places, workers.hold_earlier_sums(lengths, Lengths()))


def in_span(split: Split, n_steps: int, labels: Held[ShardLabels], workers: Workers) -> Held[ShardLabels]:
    """As `in_fold`, where each fold is a fifth of the `n_steps` that count, in a row."""
    first, stop = (-(-fold * n_steps // N_FOLDS) for fold in (split.fold, split.fold + 1))  # rounded up
    n_earlier = workers.hold_earlier_sums(workers.hold_map(_n_counted, labels), 0)
    return workers.hold_map(partial(_by_time, range(first, stop), split.inside), labels, n_earlier)


def in_episodes(split: Split, labels: Held[ShardLabels], places: Held[Place], workers: Workers) -> Held[ShardLabels]:
    """As `in_fold`, where each fold is every fifth of all the log's episodes."""
    return workers.hold_map(partial(_by_number, split), labels, places)


def _by_number(split: Split, labels: ShardLabels, place: Place) -> ShardLabels:
    return _of_episodes(split, labels, place, place.first_episode + np.arange(len(place.starts)))


def _by_turn(split: Split, labels: ShardLabels, place: Place, earlier: Lengths) -> ShardLabels:
    is_filled = _n_counted_by_episode(labels, place) > 0
    had_its_turn = place.starts[0] < 0 and is_filled[0] and earlier.tail > 0
    return _of_episodes(split, labels, place, earlier.n_filled - had_its_turn + np.cumsum(is_filled) - 1)


def _of_episodes(split: Split, labels: ShardLabels, place: Place, turns: np.ndarray) -> ShardLabels:
    return labels.only(place.starts.clip(0), (turns % N_FOLDS == split.fold) == split.inside)


def _by_time(span: range, inside: bool, labels: ShardLabels, n_earlier: int) -> ShardLabels:
    """`span` numbers the steps that count, through the whole log."""
    n_own = _n_counted(labels)
    cuts = [end - n_earlier for end in (span.start, span.stop) if 0 < end - n_earlier < n_own and span]
    are_kept = np.array([(n_earlier + cut in span) == inside for cut in (0, *cuts)])
    if are_kept.all():
        return labels
    return labels.only(np.r_[0, _counted_steps_at(labels, cuts)] if cuts else np.array([0]), are_kept)


def _counted_steps_at(labels: ShardLabels, positions: list[int]) -> np.ndarray:
    """The steps that have these positions among the steps that count."""
    if labels.bounds is None:
        return np.flatnonzero(labels.classes >= 0)[positions]
    n_so_far = np.cumsum(np.diff(labels.bounds) * (labels.classes >= 0))
    rows = np.searchsorted(n_so_far, positions, side="right")
    return labels.bounds[rows + 1] - (n_so_far[rows] - positions)


def _n_counted(labels: ShardLabels) -> int:
    is_counted = labels.classes >= 0
    return int(np.count_nonzero(is_counted) if labels.bounds is None else np.diff(labels.bounds)[is_counted].sum())


def _n_counted_by_episode(labels: ShardLabels, place: Place) -> np.ndarray:
    starts = place.starts.clip(0)
    is_counted = labels.classes >= 0
    if labels.bounds is None:
        return np.add.reduceat(is_counted, starts, dtype=np.int64)
    n_before_row = np.r_[0, np.cumsum(np.diff(labels.bounds) * is_counted)]
    rows = runs_at(labels.bounds, starts)
    return np.diff(n_before_row[rows] + (starts - labels.bounds[rows]) * is_counted[rows], append=n_before_row[-1])


def _counted_lengths(labels: ShardLabels, place: Place) -> Lengths:
    return Lengths.of(_n_counted_by_episode(labels, place), continues=bool(place.starts[0] < 0))


def _itself(lengths: Lengths) -> Lengths:
    return lengths
