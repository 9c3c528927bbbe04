"""The outcomes of a whole log, and which steps a fit counts."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pulse._data.alphabet import MISSING, UNSEEN
from pulse._data.chunk import Chunk
from pulse._data.folds import Split, Splits
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._shards.encoded import EncodedLog, require_a_row_for_each_step
from pulse._shards.event_encoding import Untied
from pulse._shards.outcomes import Outcome, ShardLabels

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
        self.shards = workers.hold_map(adjustment, encoded.parts, shards) if adjustment else shards
        counts = workers.total(partial(_count, outcome.n_classes), self.shards)
        self.n_distinct_rows = int(counts[0])
        self.counts = counts[1:]  # of the steps of each class
        self.n_rows = int(self.counts.sum())

    def within(self, fold: int, inside: bool) -> "Labels":
        return Labels(self.encoded, self.outcome, (*self.splits, Split(fold, inside)), self._adjustment)


def known_outcomes(outcome: Outcome, source: Source, workers: Workers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In input order: which steps have an outcome, and those steps' classes and values."""
    require_a_row_for_each_step(source)
    chunks = workers.map_chunks(partial(_own_outcomes, outcome), Untied(source), outcome.channels)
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
    steps = np.bincount(labels.classes - UNSEEN, labels.steps, n_classes - UNSEEN)[-UNSEEN:]
    return np.r_[float(np.count_nonzero(labels.classes >= 0)), steps]
