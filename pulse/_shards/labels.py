"""The outcomes of a whole log, and which steps a fit counts."""

import copy
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pulse._data.alphabet import MISSING, UNSEEN
from pulse._data.chunk import Chunk
from pulse._data.folds import N_FOLDS, Split, Splits
from pulse._data.source import has_given_folds, n_counted_steps
from pulse._execution.workers import Held, Workers
from pulse._shards.encoded import EncodedLog, require_a_row_for_each_step
from pulse._shards.event_encoding import Untied
from pulse._shards.folds import in_episodes, in_fold, in_span
from pulse._shards.outcomes import Outcome, ShardLabels
from swar._kernels.groups import count_codes

Adjustment = Callable[[Any, ShardLabels], ShardLabels]  # changes one part's labels


class NoRowsError(ValueError):
    """No row has a value for the target."""


class EveryStep(NamedTuple):
    """All steps count, whatever their outcome."""

    n_classes: int
    channels: tuple[Hashable, ...] = ()

    def read(self, chunk: Chunk) -> tuple[np.ndarray, None]:
        return np.zeros(len(chunk), np.int32), None


class Labels:
    """Each shard's `ShardLabels`, held by the workers, and their totals."""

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
        self._folds: Splits = ()  # those that `within` has cut, in turn, so that `over` can cut them again
        jobs = partial(encoded.encoding.label_jobs, outcome, splits)
        shards = workers.hold_shards(jobs, encoded.chunks, outcome.channels)
        self._hold(workers.hold_map(adjustment, encoded.parts, shards) if adjustment else shards)

    def within(self, fold: int, inside: bool) -> "Labels":
        """One of five folds of the steps that count, or the rest."""
        log = self.encoded
        split = Split(fold, inside)
        if has_given_folds(log.source):
            return Labels(log, self.outcome, (*self.splits, split), self._adjustment)
        subset = self._with(in_fold(split, self.shards, log.places.shards, log.workers))
        subset._folds = (*self._folds, split)  # noqa: SLF001
        return subset

    def over(self, encoded: EncodedLog) -> "Labels":
        """The same labels for the same log, encoded with other alphabets."""
        labels = Labels(encoded, self.outcome, self.splits, self._adjustment)
        for split in self._folds:
            labels = labels.within(*split)
        return labels

    @property
    def holds_out_episodes(self) -> bool:
        return self.encoded.places.longest_episode * N_FOLDS <= n_counted_steps(self.encoded.source)

    def held_out(self, inside: bool) -> "Labels":
        """The fifth that a search leaves out at first, or the rest: every fifth episode, or else the last steps."""
        log = self.encoded
        split = Split(N_FOLDS - 1, inside)
        if self.holds_out_episodes:
            return self._with(in_episodes(split, self.shards, log.places.shards, log.workers))
        return self._with(in_span(split, self.n_rows, self.shards, log.workers))

    def _with(self, shards: Held[ShardLabels]) -> "Labels":
        subset = copy.copy(self)
        subset._hold(shards)  # noqa: SLF001
        return subset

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


def _count(n_classes: int, labels: ShardLabels) -> np.ndarray:
    """The rows that count, and then the steps of each class."""
    if labels.steps is None:
        codes = labels.classes.astype(np.int8 if n_classes < 128 else np.int32)  # bytes are counted far faster
        steps = count_codes(np.maximum(codes, MISSING, out=codes), n_classes)
        return np.r_[float(steps.sum()), steps]
    # UNSEEN is the least code. The shift makes all codes countable, and the slice drops those that were negative.
    steps = np.bincount(labels.classes - UNSEEN, labels.steps, n_classes - UNSEEN)[-UNSEEN:]
    return np.r_[float(np.count_nonzero(labels.classes >= 0)), steps]
