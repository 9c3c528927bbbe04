"""Each step's outcome, shard by shard."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from pulse._data.alphabet import MISSING
from pulse._data.chunk import Chunk
from pulse._data.folds import Splits, counted_steps
from pulse._data.runs import in_runs


class Outcome(Protocol):
    """What a fit predicts, as the shards read it."""

    @property
    def channels(self) -> Sequence[Hashable]: ...

    @property
    def n_classes(self) -> int: ...

    def read(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray | None]:
        """Each step's class, MISSING or UNSEEN; and its value, if the outcome is a number."""
        ...


@runtime_checkable
class ChangingOutcome(Protocol):
    """An outcome that may differ between quiet steps of a clock, as a forecast's does."""

    def changes(self, chunk: Chunk) -> np.ndarray:
        """The steps at which it may change."""
        ...


def runs_of(outcome: Outcome, chunk: Chunk) -> tuple[Chunk, np.ndarray]:
    """As `in_runs`, with one outcome in each run."""
    if chunk.schema.step is not None and isinstance(outcome, ChangingOutcome):
        return in_runs(chunk, outcome.changes(chunk))
    return in_runs(chunk)


class ShardLabels(NamedTuple):
    """One shard's outcomes. A row is a step or, with `bounds`, a run of steps."""

    classes: np.ndarray  # negative where the row is only context
    among: np.ndarray  # the other rows, as a bitset; with `bounds`, their steps as intervals
    weights: np.ndarray | None  # the number of times that each row counts, if not once
    values: np.ndarray | None
    bounds: np.ndarray | None = None  # row i has the steps from bounds[i] up to bounds[i + 1]

    @classmethod
    def of_runs(cls, bounds: np.ndarray, classes: np.ndarray, values: np.ndarray | None = None) -> Self:
        """A run that has a value is one step. Runs without values are joined, where they share their class."""
        if values is None:
            is_new = np.r_[True, classes[1:] != classes[:-1]]
            bounds = bounds[np.r_[is_new, True]]
            classes = classes[is_new]
        among = bounds[np.flatnonzero(np.diff(classes >= 0, prepend=False, append=False))]
        return cls(classes.astype(np.int32, copy=False), among, None, values, bounds)

    @property
    def steps(self) -> np.ndarray | None:
        """The number of steps that each row stands for, or None if that is always one."""
        return self.weights if self.bounds is None else np.diff(self.bounds)

    def relabelled(self, steps: np.ndarray, label: int) -> Self:
        """The labels with this class at these steps. They must be runs without values."""
        assert self.bounds is not None
        bounds = merged([self.bounds, steps, steps + 1])
        classes = self.classes[runs_at(self.bounds, bounds[:-1])]
        classes[np.searchsorted(bounds, steps)] = label
        return self.of_runs(bounds, classes)

    def only(self, starts: np.ndarray, is_counted: np.ndarray) -> Self:
        """The labels with only some stretches counting. The first of their `starts` is 0, and each has a flag."""
        if self.bounds is None:
            classes = np.where(np.repeat(is_counted, np.diff(starts, append=len(self.classes))), self.classes, MISSING)
            return self._replace(classes=classes, among=row_set(classes >= 0))
        bounds = merged([self.bounds, starts])
        rows = runs_at(self.bounds, bounds[:-1])
        classes = np.where(is_counted[runs_at(starts, bounds[:-1])], self.classes[rows], MISSING)
        return self.of_runs(bounds, classes, None if self.values is None else self.values[rows])


def runs_at(starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The number of the run that each step lies in, given the runs' sorted first steps."""
    return np.searchsorted(starts, steps, side="right") - 1


def merged(lists: Sequence[np.ndarray]) -> np.ndarray:
    """The distinct numbers of sorted lists, in order."""
    numbers = np.sort(np.concatenate(lists), kind="stable")  # the fastest on sorted runs
    return numbers[np.r_[True, numbers[1:] != numbers[:-1]]]


def counted_outcomes(outcome: Outcome, splits: Splits, chunk: Chunk) -> tuple[np.ndarray, np.ndarray | None]:
    """As `Outcome.read`, with MISSING for the steps that do not count."""
    classes, values = outcome.read(chunk)
    if splits or chunk.weights is not None:
        classes = np.where(counted_steps(chunk, classes != MISSING, splits), classes, MISSING)
    return classes, values


def label_jobs(outcome: Outcome, splits: Splits, chunk: Chunk) -> list[Callable[[], ShardLabels]]:
    """For shards of bits: a job that gives each shard's labels."""
    classes, values = counted_outcomes(outcome, splits, chunk)
    return [partial(_shard_labels, span, classes, chunk.weights, values) for span in chunk.shard_spans]


def _shard_labels(span: slice, classes: np.ndarray, *optional: np.ndarray | None) -> ShardLabels:
    weights, values = (None if array is None else array[span] for array in optional)
    return ShardLabels(classes[span].astype(np.int32, copy=False), row_set(classes[span] >= 0), weights, values)


def row_set(mask: np.ndarray) -> np.ndarray:
    """A mask over a shard's rows as a bitset."""
    return np.packbits(np.append(mask, np.zeros(-len(mask) % 64, bool)), bitorder="little").view(np.uint64)
