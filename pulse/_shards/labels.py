"""Each step's outcome, and which steps a fit counts."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from pulse._data.alphabet import MISSING, UNSEEN
from pulse._data.chunk import Chunk
from pulse._data.folds import Split, Splits, counted_steps
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._shards.encoded import EncodedLog
from pulse._shards.parts import row_set


class NoRowsError(ValueError):
    """No row has a value for the target."""


class Outcome(Protocol):
    @property
    def channels(self) -> Sequence[Hashable]: ...

    @property
    def n_classes(self) -> int: ...

    def read(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray | None]:
        """Each step's class, MISSING or UNSEEN; and its value, if the outcome is a number."""
        ...


class EveryStep(NamedTuple):
    """All steps count, whatever their outcome."""

    n_classes: int
    channels: tuple[Hashable, ...] = ()

    def read(self, chunk: Chunk) -> tuple[np.ndarray, None]:
        return np.zeros(len(chunk), np.int32), None


class ShardLabels(NamedTuple):
    classes: np.ndarray  # negative where the step is only context
    among: np.ndarray  # the other steps, as a bitset
    weights: np.ndarray | None  # the number of steps that each row stands for, if not one
    values: np.ndarray | None


class Labels:
    def __init__(self, encoded: EncodedLog, outcome: Outcome, splits: Splits = ()) -> None:
        self.encoded = encoded
        self.outcome = outcome
        self.splits = splits
        jobs = partial(label_jobs, outcome, splits)
        self.shards = encoded.workers.hold_shards(jobs, encoded.source, outcome.channels)
        counts = encoded.workers.total(partial(_count, outcome.n_classes), self.shards)
        self.n_distinct_rows = int(counts[0])
        self.counts = counts[1:]  # of the steps of each class
        self.n_rows = int(self.counts.sum())

    def within(self, fold: int, inside: bool) -> "Labels":
        return Labels(self.encoded, self.outcome, (*self.splits, Split(fold, inside)))


def known_outcomes(outcome: Outcome, source: Source, workers: Workers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In input order: which steps have an outcome, and those steps' classes and values."""
    chunks = list(workers.map_chunks(outcome.read, source, outcome.channels))
    order = source.input_order()
    classes = np.concatenate([classes for classes, _ in chunks])[order]
    values = np.concatenate([classes if values is None else values for classes, values in chunks])[order]
    is_known = classes != MISSING
    if not is_known.any():
        raise NoRowsError("No row has a value for the target, so there is no score.")
    return is_known, classes[is_known], values[is_known]


def label_jobs(outcome: Outcome, splits: Splits, chunk: Chunk) -> list[Callable[[], ShardLabels]]:
    classes, values = outcome.read(chunk)
    if splits or chunk.weights is not None:
        classes = np.where(counted_steps(chunk, classes != MISSING, splits), classes, MISSING)
    return [partial(_shard_labels, span, classes, chunk.weights, values) for span in chunk.shard_spans]


def _shard_labels(span: slice, classes: np.ndarray, *optional: np.ndarray | None) -> ShardLabels:
    weights, values = (None if array is None else array[span] for array in optional)
    return ShardLabels(classes[span].astype(np.int32, copy=False), row_set(classes[span] >= 0), weights, values)


def _count(n_classes: int, labels: ShardLabels) -> np.ndarray:
    """The rows that count, and then the steps of each class."""
    steps = np.bincount(labels.classes - UNSEEN, labels.weights, n_classes - UNSEEN)[-UNSEEN:]
    return np.r_[float(np.bitwise_count(labels.among).sum()), steps]
