"""Each step's outcome, and which steps a fit counts."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from pulse._data.alphabet import MISSING, UNSEEN
from pulse._data.encoded import EncodedHistory
from pulse._data.history import History
from pulse._data.parts import row_set

Folds = tuple[tuple[int, bool], ...]
"""Some of the rows: for each (fold, inside), the rows so far are cut into folds, and those in or outside it stay."""


class NoRowsError(ValueError):
    """No row has a value for the target."""


class Outcome(Protocol):
    @property
    def channels(self) -> Sequence[Hashable]: ...

    @property
    def n_classes(self) -> int: ...

    def read(self, history: History) -> tuple[np.ndarray, np.ndarray | None]:
        """Each step's class, MISSING or UNSEEN; and its value, if the outcome is a number."""
        ...


class EveryStep(NamedTuple):
    """For predicting: all steps count, whatever their outcome."""

    n_classes: int
    channels: tuple[Hashable, ...] = ()

    def read(self, history: History) -> tuple[np.ndarray, None]:
        return np.zeros(len(history), np.int32), None


class ShardLabels(NamedTuple):
    classes: np.ndarray  # negative where the step is only context
    among: np.ndarray  # the other steps, as a bitset
    weights: np.ndarray | None  # the number of steps that each row stands for, if not one
    values: np.ndarray | None


class Labels:
    def __init__(self, encoded: EncodedHistory, outcome: Outcome, folds: Folds = ()) -> None:
        self.encoded, self.outcome, self.folds = encoded, outcome, folds
        self.kept = encoded.workers.spread(partial(_jobs, outcome, folds), encoded.history, outcome.channels)
        counts = encoded.workers.total(partial(_count, outcome.n_classes), self.kept)
        self.n_unseen, self.n_distinct_rows, self.counts = int(counts[0]), int(counts[1]), counts[2:]
        self.n_rows = int(self.counts.sum())

    def within(self, fold: int, inside: bool) -> "Labels":
        return Labels(self.encoded, self.outcome, (*self.folds, (fold, inside)))


def counted(history: History, present: np.ndarray, folds: Folds) -> np.ndarray:
    """Those of the present steps that are in the folds."""
    present = present if history._weights is None else present & (history._weights > 0)
    for level, (fold, inside) in enumerate(folds):
        present = present & ((history._timeline.folds(present, level) == fold) == inside)
    return present


def _jobs(outcome: Outcome, folds: Folds, history: History) -> list[Callable[[], ShardLabels]]:
    classes, values = outcome.read(history)
    if folds or history._weights is not None:
        classes = np.where(counted(history, classes != MISSING, folds), classes, MISSING)
    return [partial(_shard_labels, span, classes, history._weights, values) for span in history._timeline.spans]


def _shard_labels(span: slice, classes: np.ndarray, *optional: np.ndarray | None) -> ShardLabels:
    weights, values = (None if array is None else array[span] for array in optional)
    return ShardLabels(classes[span].astype(np.int32, copy=False), row_set(classes[span] >= 0), weights, values)


def _count(n_classes: int, labels: ShardLabels) -> np.ndarray:
    """The unseen steps, the rows that count, and the steps of each class."""
    counts = np.bincount(labels.classes - UNSEEN, labels.weights, n_classes - UNSEEN).astype(float)
    counts[MISSING - UNSEEN] = np.bitwise_count(labels.among).sum()
    return counts
