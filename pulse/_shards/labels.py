"""The outcomes of a whole log, and which steps a fit counts."""

import copy
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pulse._data.alphabet import MISSING, UNSEEN
from pulse._data.chunk import Chunk
from pulse._data.folds import N_FOLDS, Split, Splits
from pulse._data.source import n_counted_steps
from pulse._execution.workers import Held, Workers
from pulse._shards.encoded import EncodedLog, require_a_row_for_each_step
from pulse._shards.event_encoding import Untied
from pulse._shards.outcomes import Outcome, ShardLabels
from pulse._shards.places import Place
from swar._kernels.groups import count_codes

Adjustment = Callable[[Any, ShardLabels], ShardLabels]  # of one part's labels


class NoRowsError(ValueError):
    """No row has a value for the target."""


class EveryStep(NamedTuple):
    """All steps count, whatever their outcome."""

    n_classes: int
    channels: tuple[Hashable, ...] = ()

    def read(self, chunk: Chunk) -> tuple[np.ndarray, None]:
        return np.zeros(len(chunk), np.int32), None


class Labels:
    def __init__(
        self,
        encoded: EncodedLog,
        outcome: Outcome,
        splits: Splits = (),
        adjustment: Adjustment | None = None,
    ) -> None:
        workers = encoded.workers
        self.encoded = encoded
        self.outcome = outcome
        self.splits = splits
        self._adjustment = adjustment
        jobs = partial(encoded.encoding.label_jobs, outcome, splits)
        shards = workers.hold_shards(jobs, encoded.chunks, outcome.channels)
        self._hold(workers.hold_map(adjustment, encoded.parts, shards) if adjustment else shards)

    def within(self, fold: int, inside: bool) -> "Labels":
        return Labels(self.encoded, self.outcome, (*self.splits, Split(fold, inside)), self._adjustment)

    def over(self, encoded: EncodedLog) -> "Labels":
        """For the same log, encoded with other alphabets."""
        return Labels(encoded, self.outcome, self.splits, self._adjustment)

    @property
    def holds_out_episodes(self) -> bool:
        return self.encoded.places.longest_episode * N_FOLDS <= n_counted_steps(self.encoded.source)

    def held_out(self, inside: bool) -> "Labels":
        """The fifth that a search leaves out at first, or the rest: every fifth episode, or else the last steps."""
        log = self.encoded
        workers = log.workers
        if self.holds_out_episodes:
            shards = workers.hold_map(partial(_by_episode, inside), self.shards, log.places.shards)
        else:
            n_earlier = np.cumsum([0, *workers.map(_n_counted, self.shards)[:-1]])
            n_kept = self.n_rows - self.n_rows // N_FOLDS - n_earlier
            shards = workers.hold_map(partial(_by_time, inside), self.shards, n_kept.tolist())
        part = copy.copy(self)
        part._hold(shards)  # noqa: SLF001
        return part

    def _hold(self, shards: Held[ShardLabels]) -> None:
        self.shards = shards
        counts = self.encoded.workers.total(partial(_count, self.outcome.n_classes), shards)
        self.n_distinct_rows = int(counts[0])
        self.counts = counts[1:]  # of the steps of each class
        self.n_rows = int(self.counts.sum())


def known_outcomes(outcome: Outcome, log: Untied, workers: Workers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In input order: which steps have an outcome, and those steps' classes and values."""
    source = log.source
    require_a_row_for_each_step(source)
    chunks = workers.map_chunks(partial(_own_outcomes, outcome), log, outcome.channels)
    classes, values = (np.concatenate(arrays)[source.input_order()] for arrays in zip(*chunks, strict=True))
    is_known = classes != MISSING
    if not is_known.any():
        raise NoRowsError("No row has a value for the target, so there is no score.")
    return is_known, classes[is_known], values[is_known]


def _own_outcomes(outcome: Outcome, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    classes, values = outcome.read(chunk)
    return classes[chunk.n_context :], (classes if values is None else values)[chunk.n_context :]


def _by_episode(inside: bool, labels: ShardLabels, place: Place) -> ShardLabels:
    starts = place.starts.clip(0)
    return labels.only(starts, (place.episodes(starts) % N_FOLDS == N_FOLDS - 1) == inside)


def _by_time(inside: bool, labels: ShardLabels, n_kept: int) -> ShardLabels:
    """The first `n_kept` of the steps that count are outside the fifth."""
    if not 0 < n_kept < _n_counted(labels):
        is_inside = n_kept <= 0
        return labels if is_inside == inside else labels.only(np.array([0]), np.array([False]))
    bounds = np.arange(len(labels.classes) + 1) if labels.bounds is None else labels.bounds
    n_so_far = np.cumsum(np.diff(bounds) * (labels.classes >= 0))
    row = np.searchsorted(n_so_far, n_kept, side="right")
    first_inside = bounds[row + 1] - (n_so_far[row] - n_kept)
    return labels.only(np.array([0, first_inside]), np.array([not inside, inside]))


def _n_counted(labels: ShardLabels) -> int:
    counts = labels.classes >= 0
    return int(np.count_nonzero(counts) if labels.steps is None else labels.steps[counts].sum())


def _count(n_classes: int, labels: ShardLabels) -> np.ndarray:
    """The rows that count, and then the steps of each class."""
    if labels.steps is None:
        steps = count_codes(np.maximum(labels.classes, MISSING), n_classes)
    else:
        steps = np.bincount(labels.classes - UNSEEN, labels.steps, n_classes - UNSEEN)[-UNSEEN:]
    return np.r_[float(np.count_nonzero(labels.classes >= 0)), steps]
