"""Targets about the span after each row: whether an event occurs in it, or how much adds up there."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pulse._data.alphabet import MISSING, Alphabet
from pulse._data.chunk import Chunk
from pulse._data.timeline import Step
from pulse._execution.workers import Workers
from pulse._features import Condition
from pulse._shards.event_encoding import Untied
from pulse._targets.classes import ClassTarget
from pulse._targets.future import Future
from pulse._targets.number import NumericTarget
from pulse._targets.outlook import Outlook
from swar._io.labels import label_from_json, label_to_json


@dataclass(frozen=True, eq=False, kw_only=True)
class SpanTarget:
    """Before it can read a log's outcomes, `on` must have listed that log's events."""

    outlook: Outlook
    future_of_log: Future | None = field(default=None, repr=False)

    def on(self, log: Untied, workers: Workers) -> Self:
        return replace(self, future_of_log=Future(self.outlook, log, workers))

    def without_log(self) -> Self:
        return replace(self, future_of_log=None)

    @property
    def future(self) -> Future:
        assert self.future_of_log is not None
        return self.future_of_log

    @property
    def channels(self) -> list[Hashable]:
        """There are none: the future is read ahead, and the past of its events is a channel like any other."""
        return []


@dataclass(frozen=True, eq=False)
class OccurrenceTarget(SpanTarget, ClassTarget):
    """Its one alphabet is that of the question, in words."""

    @classmethod
    def of(cls, outlook: Outlook, step: Step | None) -> Self:
        return cls._named(outlook.in_words(step), outlook)

    @classmethod
    def _named(cls, question: Hashable, outlook: Outlook) -> Self:
        return cls({question: Alphabet((False, True))}, 1, np.array([[0], [1]]), outlook=outlook)

    @property
    def question(self) -> Hashable:
        return next(iter(self.alphabets))

    def read(self, chunk: Chunk) -> tuple[np.ndarray, None]:
        totals = self.future.totals(chunk)
        return np.where(np.isnan(totals), MISSING, totals > 0).astype(np.int32), None

    def changes(self, chunk: Chunk) -> np.ndarray:
        return self.future.changes(chunk)

    def to_stored(self, channels: Sequence[Hashable]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"name": label_to_json(self.question), "outlook": self.outlook.to_json()}, {}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: object, alphabets: Mapping[Hashable, Alphabet]) -> Self:
        return cls._named(label_from_json(stored["name"]), Outlook.from_json(stored["outlook"]))

    def _condition(self, name: Hashable, value: int) -> Condition:
        return Condition(name, None, True)


@dataclass(frozen=True, eq=False)
class TotalTarget(SpanTarget, NumericTarget):
    """Its name is the question, in words."""

    @classmethod
    def of(cls, outlook: Outlook, step: Step | None) -> Self:
        return cls(f"{'total' if outlook.adds_numbers else 'count'} of {outlook.in_words(step)}", outlook=outlook)

    def changes(self, chunk: Chunk) -> np.ndarray:
        return self._every_step(chunk)

    def to_stored(self, channels: Sequence[Hashable]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        stored, arrays = super().to_stored(channels)
        return stored | {"outlook": self.outlook.to_json()}, arrays

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: object, alphabets: Mapping[Hashable, Alphabet]) -> Self:
        plain = NumericTarget.from_stored(stored, arrays, alphabets)
        return cls(plain.name, plain.offset, plain.scale, outlook=Outlook.from_json(stored["outlook"]))

    def _values(self, chunk: Chunk) -> np.ndarray:
        return self.future.totals(chunk)
